//! What a question is asked of: raw inputs, and saved summaries that stand in for more.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use tamis::format::Reader;
use tamis::{AnySummary, Fact, Facts, GroupKey, Groups, Hashing, Registry, Secret, Summary};
use tamis_input::{Input, Options, Source};

use crate::period::Clock;
use crate::{Error, Every, Result, Settings};

/// Logs, tables and saved summaries.
pub struct Data {
    input: Option<Input>,
    /// Opened one at a time, so that memory does not grow with their number.
    saved: Vec<PathBuf>,
    first: Option<Outline>,
    secret: Option<Secret>,
    /// The flag that picks records, which a summary cannot do.
    selector: Option<&'static str>,
    /// The zone that was asked for.
    zone: Option<TimeZone>,
}

/// What the first saved summary says about the question, where the user says nothing.
struct Outline {
    hashing: Hashing,
    kind: &'static str,
    facts: Facts,
    period: Option<String>,
}

impl Data {
    /// Sorts the files of `paths` into saved summaries and raw inputs. None, or `-`, is standard input.
    ///
    /// `secret` opens the summaries, and keys are hashed with it.
    pub fn open(paths: &[PathBuf], options: &Options, secret: Option<&Secret>) -> Result<Self> {
        let (mut saved, mut raw) = (Vec::new(), Vec::new());
        for source in Source::list(paths)? {
            match source.summary() {
                Some(path) => saved.push(path.to_owned()),
                None => raw.push(source),
            }
        }
        let input = (!raw.is_empty()).then(|| Input::from_sources(raw, options)).transpose()?;
        let first = saved
            .first()
            .map(|path| Outline::of(path, secret).map_err(|error| error.in_file(path)))
            .transpose()?;
        let selector = (!options.conditions.is_empty())
            .then_some("--where")
            .or(options.pattern.as_ref().map(|_| "--pattern"));
        Ok(Self { input, saved, first, secret: secret.copied(), selector, zone: options.zone()? })
    }

    /// The raw inputs, unless all are saved summaries.
    pub fn input(&self) -> Option<&Input> {
        self.input.as_ref()
    }

    /// The saved summaries.
    pub fn saved(&self) -> &[PathBuf] {
        &self.saved
    }

    /// The raw inputs, for what `flag` asks, which no saved summary can answer.
    pub(crate) fn only_records(&self, flag: &str) -> Result<&Input> {
        self.input().filter(|_| self.saved.is_empty()).ok_or_else(|| Error::Saved {
            path: self.saved.first().cloned().unwrap_or_default(),
            cause: format!("{flag} needs the records themselves"),
        })
    }

    pub(crate) fn secret(&self) -> Option<&Secret> {
        self.secret.as_ref()
    }

    /// The flag that picks records, if one was given.
    pub(crate) fn selector(&self) -> Option<&'static str> {
        self.selector
    }

    /// The kind of the first saved summary, or of its members.
    pub(crate) fn saved_kind(&self) -> Option<&'static str> {
        self.first.as_ref().map(|first| first.kind)
    }

    /// A figure among the facts of that summary.
    pub(crate) fn saved_figure(&self, name: &str) -> Option<f64> {
        Fact::figure(&self.first.as_ref()?.facts, name)
    }

    pub(crate) fn hashing(&self, settings: &Settings) -> Hashing {
        let hashing = settings.hashing.or(self.first.as_ref().map(|first| first.hashing)).unwrap_or_default();
        self.secret.map_or(hashing, |secret| hashing.with_secret(secret))
    }

    /// The one hashing of several inputs, which the first with a saved summary decides.
    pub(crate) fn shared_hashing<'a>(
        inputs: impl IntoIterator<Item = &'a Self>,
        settings: &Settings,
    ) -> Hashing {
        let first = inputs.into_iter().min_by_key(|data| data.saved.is_empty());
        first.map(|data| data.hashing(settings)).unwrap_or_default()
    }

    /// The clock for periods of `every`. Saved summaries supply what raw inputs, `every` and the zone do not.
    pub(crate) fn clock(&self, every: Option<Every>) -> Option<Clock> {
        let saved = self.first.as_ref().and_then(|first| Clock::named(first.period.as_deref()?));
        if let Some(zone) = &self.zone {
            return Some(Clock::new(every.or(saved.map(|saved| saved.every))?, zone));
        }
        match (&self.input, every) {
            (Some(input), Some(every)) => Some(Clock::new(every, input.timezone())),
            (None, Some(every)) if saved.as_ref().is_none_or(|saved| saved.every != every) => {
                Some(Clock::new(every, &TimeZone::UTC))
            }
            _ => saved,
        }
    }

    /// Hands each saved summary, or each of its members, to `take` with its group and the whole.
    pub(crate) fn each_saved(
        &self,
        mut take: impl FnMut(&GroupKey, Option<&Groups>, &dyn AnySummary) -> Result<()>,
    ) -> Result<()> {
        for path in &self.saved {
            let summary = Registry::default().load(path, self.secret.as_ref())?;
            let taken = match (self.selector, summary.downcast_ref::<Groups>()) {
                (Some(flag), _) => Err(Error::Usage(format!("a summary has no records for {flag} to test"))),
                (None, Some(groups)) => groups.iter().try_for_each(|member| {
                    let (group, member) = member?;
                    take(group, Some(groups), &*member)
                }),
                (None, None) => take(&GroupKey::default(), None, &*summary),
            };
            taken.map_err(|cause| Error::Saved { path: path.clone(), cause: cause.to_string() })?;
        }
        Ok(())
    }
}

impl Outline {
    fn of(path: &Path, secret: Option<&Secret>) -> tamis::Result<Self> {
        let file = Reader::load(path, secret)?;
        let (hashing, mut period) = (file.hashing(), file.setting("period").map(String::from));
        let mut summary = Registry::default().read(file)?;
        if let Some(member) = summary
            .downcast_ref::<Groups>()
            .and_then(|groups| Some(groups.iter().next()?.map(|(_, member)| member)))
        {
            summary = member?;
            let persistent = summary.downcast_ref::<tamis::sketch::Persistent>();
            period = period.or_else(|| persistent?.period().map(String::from));
        }
        let kind = Some(summary.kind()).filter(|&kind| kind != Groups::KIND).unwrap_or_default();
        Ok(Self { hashing, kind, facts: summary.any_facts(), period })
    }
}
