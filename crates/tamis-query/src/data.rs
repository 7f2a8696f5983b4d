//! What a question is asked of: raw inputs, and saved summaries that stand in for more.

use std::path::{Path, PathBuf};

use tamis::format::{self, Reader};
use tamis::{AnySummary, GroupKey, Groups, Hashing, Registry, Secret, Summary};
use tamis_input::{Input, Options};

use crate::period::Clock;
use crate::{Error, Every, Result, Settings};

/// Logs, tables and saved summaries.
pub struct Data {
    input: Option<Input>,
    /// Opened one at a time, so that memory does not grow with their number.
    saved: Vec<PathBuf>,
    first: Option<Outline>,
    secret: Option<Secret>,
    /// Records are picked by `--where` or `--pattern`, which a summary cannot do.
    selective: bool,
}

/// What the first saved summary says about the question, where the user says nothing.
struct Outline {
    hashing: Hashing,
    kind: &'static str,
    period: Option<String>,
}

impl Data {
    /// Sorts `paths` into saved summaries and raw inputs. None, or `-`, is standard input.
    pub fn open(paths: &[PathBuf], options: &Options, secret: Option<&Secret>) -> Result<Self> {
        let (mut saved, mut raw) = (Vec::new(), Vec::new());
        for path in paths {
            match summaries_in(path) {
                Some(files) => saved.extend(files),
                None => raw.push(path.clone()),
            }
        }
        let input = (saved.is_empty() || !raw.is_empty()).then(|| Input::open(&raw, options)).transpose()?;
        let first = saved
            .first()
            .map(|path| Outline::of(path, secret).map_err(|error| error.in_file(path)))
            .transpose()?;
        let selective = !options.conditions.is_empty();
        Ok(Self { input, saved, first, secret: secret.copied(), selective })
    }

    /// The raw inputs, unless all are saved summaries.
    pub fn input(&self) -> Option<&Input> {
        self.input.as_ref()
    }

    /// The saved summaries.
    pub fn saved(&self) -> &[PathBuf] {
        &self.saved
    }

    /// The kind of the first saved summary, or of its members.
    pub(crate) fn saved_kind(&self) -> Option<&'static str> {
        self.first.as_ref().map(|first| first.kind)
    }

    pub(crate) fn hashing(&self, settings: &Settings) -> Hashing {
        settings.hashing.or(self.first.as_ref().map(|first| first.hashing)).unwrap_or_default()
    }

    /// The clock for periods of `every`. Saved summaries supply what raw inputs and `every` do not.
    pub(crate) fn clock(&self, every: Option<Every>) -> Option<Clock> {
        let saved = self.first.as_ref().and_then(|first| Clock::named(first.period.as_deref()?));
        match (&self.input, every) {
            (Some(input), Some(every)) => Some(Clock::new(every, input.timezone())),
            (None, Some(every)) if saved.as_ref().is_none_or(|saved| saved.every != every) => {
                Some(Clock::new(every, &jiff::tz::TimeZone::UTC))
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
            let taken = match summary.downcast_ref::<Groups>() {
                _ if self.selective => {
                    Err(Error::Usage("a summary has no records for --where to test".into()))
                }
                Some(groups) => groups.iter().try_for_each(|member| {
                    let (group, member) = member?;
                    take(group, Some(groups), &*member)
                }),
                None => take(&GroupKey::default(), None, &*summary),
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
        Ok(Self { hashing, kind, period })
    }
}

/// The saved summaries that `path` stands for: itself, or those of a folder that holds nothing else.
/// A file named `.tamis` is one whatever it holds, so that a damaged one is not read as a log.
fn summaries_in(path: &Path) -> Option<Vec<PathBuf>> {
    let is_saved = |path: &Path| {
        path.extension().is_some_and(|extension| extension == "tamis") || format::is_summary(path)
    };
    let Ok(entries) = path.read_dir() else { return is_saved(path).then(|| vec![path.into()]) };
    let mut files = Vec::new();
    for entry in entries {
        let file = entry.ok()?.path();
        if file.extension().is_none_or(|extension| extension != "lock") {
            files.push(Some(file).filter(|file| file.is_file() && is_saved(file))?);
        }
    }
    files.sort();
    (!files.is_empty()).then_some(files)
}
