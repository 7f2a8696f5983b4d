//! Reads the input once, and writes the share of each of its periods, or one for all of it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use tamis::format::Lock;
use tamis::share::{Recorder, Share, Terms};
use tamis::{Facts, Hashing};
use tamis_input::{Batch, Input, Tally};

use super::{Method, read, with_share};
use crate::engine::{Layout, key_column};
use crate::period::Clock;
use crate::{Error, Every, Grouping, Periods, Result, Settings, pass};

/// The most shares that one run writes.
const MOST_PERIODS: usize = 100_000;

/// The shares to write.
#[derive(Clone, Debug, Default)]
pub struct ShareQuery {
    /// The key's fields. `None` is the client's address if the format has one, else the whole record.
    pub key: Option<String>,
    /// The field that holds the time, if not the format's own.
    pub time: Option<String>,
    /// A share for each period of this length, named after `name` and the period.
    pub every: Option<Every>,
    /// The name of the part.
    pub name: Option<String>,
    /// See [`Terms::min`].
    pub min: u32,
    /// See [`Terms::parts`]. By default it is that of [`Terms::new`], or the number of periods if that is more.
    pub parts: Option<u32>,
    /// See [`Terms::capacity`].
    pub capacity: Option<u64>,
    /// How keys are coded.
    pub method: Method,
    /// How they are hashed.
    pub hashing: Hashing,
}

/// What was read and written.
#[derive(Debug)]
pub struct Written {
    /// The records.
    pub tally: Tally,
    /// Those that lack the key or the time.
    pub missing: u64,
    /// The facts of each share.
    pub shares: Vec<Facts>,
    /// The bytes of their files.
    pub bytes: u64,
    /// How many were joined to a share of the same period that was there before.
    pub joined: usize,
}

struct Worker<R> {
    recorders: BTreeMap<i64, R>,
    periods: Vec<i64>,
    lacking: Vec<bool>,
    missing: u64,
}

impl ShareQuery {
    /// Writes the file `out`, or with periods, a file for each in the folder `out`.
    pub fn run(&self, input: &Input, settings: &Settings, out: &Path) -> Result<Written> {
        with_share!(self.method, S => self.write::<S>(input, settings, out))
    }

    fn write<S: Share>(&self, input: &Input, settings: &Settings, out: &Path) -> Result<Written> {
        let clock = self.every.map(|every| Clock::new(every, input.timezone()));
        let key = key_column(self.key.as_ref().or(input.schema().client.as_ref()));
        let grouping = Grouping { time: self.time.clone(), ..Grouping::default() };
        let layout = Layout::with_clock(vec![key], clock.clone(), &grouping, self.hashing);
        let labels = clock.clone().map(|clock| Periods::new(clock, (0, 0), Some(input)));
        let recorder = |period| {
            let label = labels.as_ref().map(|labels| labels.label(period));
            // A file is the same part however its path is typed.
            let whole_path = label
                .as_ref()
                .filter(|_| self.every == Some(Every::File))
                .and_then(|path| std::fs::canonicalize(path).ok());
            let label = whole_path.map(|path| path.display().to_string()).or(label);
            let usual =
                Terms::new(Vec::from_iter(self.name.iter().cloned().chain(label)).join(" "), self.min);
            let period = clock.as_ref().filter(|clock| clock.every != Every::File).map(Clock::name);
            let parts = self.parts.unwrap_or(usual.parts);
            S::Recorder::new(Terms { parts, period, capacity: self.capacity, hashing: self.hashing, ..usual })
        };
        // Bad settings are refused before the input is read, and a whole input has a share even without a key.
        let mut all = BTreeMap::from_iter(Some((0, recorder(0)?)).filter(|_| clock.is_none()));

        let worker =
            || Worker { recorders: BTreeMap::new(), periods: Vec::new(), lacking: Vec::new(), missing: 0 };
        let (tally, workers) =
            pass::run(input, &layout.request, pass::Order::Any, settings, worker, |worker, batch| {
                let file = input.sources()[batch.source()].name();
                worker.take(batch, &layout, recorder).map_err(|error| error.in_file(file.as_ref()).into())
            })?;
        let missing = workers.iter().map(|worker| worker.missing).sum();
        for (period, recorder) in workers.into_iter().flat_map(|worker| worker.recorders) {
            match all.entry(period) {
                Entry::Occupied(ours) => ours.into_mut().absorb(recorder)?,
                Entry::Vacant(place) => _ = place.insert(recorder),
            }
        }
        check_periods(all.len())?;

        let periods = all.len().max(shares_in(out).take(MOST_PERIODS).count()) as u32;
        let finished = pass::spread(all.into_values().collect(), settings.threads, |mut recorder| {
            recorder.expect_parts(periods);
            recorder.finish()
        });
        let mut shares = finished.into_iter().collect::<tamis::Result<Vec<S>>>()?;
        let (paths, joined, _lock) = match clock {
            Some(_) => place(&mut shares, out)?,
            None => (vec![out.into()], 0, None),
        };
        let saved = pass::spread(shares.iter().zip(&paths).collect(), settings.threads, |(share, path)| {
            share.save(path)
        });
        saved.into_iter().collect::<tamis::Result<()>>()?;
        let bytes = paths.iter().flat_map(|path| path.metadata()).map(|file| file.len()).sum();
        Ok(Written { tally, missing, shares: shares.iter().map(S::facts).collect(), bytes, joined })
    }
}

impl<R: Recorder> Worker<R> {
    fn take(
        &mut self,
        batch: &Batch,
        layout: &Layout,
        new: impl Fn(i64) -> tamis::Result<R>,
    ) -> tamis::Result<()> {
        self.periods.resize(batch.len(), 0);
        layout.periods(batch, &mut self.periods);
        layout.find_lacking(batch, &mut self.lacking);
        let (keys, mut next) = (batch.texts(0), 0);
        for run in self.periods.chunk_by(|a, b| a == b) {
            let rows = next..next + run.len();
            next = rows.end;
            let mut present = rows
                .filter(|&row| self.lacking.get(row) != Some(&true))
                .map(|row| keys.get(row))
                .filter(|key| !key.is_empty())
                .peekable();
            self.missing += run.len() as u64;
            if present.peek().is_some() {
                check_periods(self.recorders.len())?;
                let recorder = match self.recorders.entry(run[0]) {
                    Entry::Occupied(recorder) => recorder.into_mut(),
                    Entry::Vacant(place) => place.insert(new(run[0])?),
                };
                present.try_for_each(|key| recorder.add(key).map(|()| self.missing -= 1))?;
            }
        }
        Ok(())
    }
}

fn check_periods(periods: usize) -> tamis::Result<()> {
    if periods > MOST_PERIODS {
        return Err(tamis::Error::Invalid(format!(
            "there are more than {MOST_PERIODS} periods\nGive a longer --every."
        )));
    }
    Ok(())
}

/// Gives each share a file in `folder`. One that is there already may hold other records of its
/// period, as when a log was rotated, so it is joined in. Returns how many had any.
fn place<S: Share>(shares: &mut [S], folder: &Path) -> Result<(Vec<PathBuf>, usize, Option<Lock>)> {
    std::fs::create_dir_all(folder).map_err(|error| tamis::Error::from(error).in_file(folder))?;
    let lock = Lock::acquire(&folder.join(".shares"))?;
    let (mut paths, mut taken, mut joined) = (Vec::new(), HashSet::new(), 0);
    let refuse = |path: &Path, cause: String| {
        Error::Usage(format!("cannot add to {}: {cause}\nOr name another folder.", path.display()))
    };
    if let (Some(new), Some(path)) = (shares.first(), shares_in(folder).next())
        && let Ok(old) = read::load::<S>(&path, new.hashing().secret())
    {
        old.check_fits(new).map_err(|cause| refuse(&path, cause.to_string()))?;
    }
    for share in shares {
        let path = folder.join(file_name(&share.terms().name));
        if !taken.insert(path.clone()) {
            return Err(Error::Usage(format!("two of the shares would be written to {}", path.display())));
        }
        if path.exists() {
            let mut both = read::load::<S>(&path, share.hashing().secret())?;
            if both.to_bytes() != share.to_bytes() {
                if share.terms().period.is_none() {
                    return Err(refuse(
                        &path,
                        "it is the share of that file when it held other keys; remove it, or give a --name"
                            .into(),
                    ));
                }
                both.merge(share).map_err(|cause| refuse(&path, cause.to_string()))?;
                joined += usize::from(both.to_bytes() != share.to_bytes());
                *share = both;
            }
        }
        paths.push(path);
    }
    Ok((paths, joined, Some(lock)))
}

fn shares_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "tamis"))
}

/// A name that every system allows. Of a long one, the end is kept.
fn file_name(name: &str) -> String {
    let is_safe = |letter: char| letter.is_alphanumeric() || "-+._".contains(letter);
    let safe: String = name.chars().map(|letter| if is_safe(letter) { letter } else { '_' }).collect();
    format!(
        "{}.tamis",
        safe[safe.ceil_char_boundary(safe.len().saturating_sub(200))..].trim_start_matches(['.', '-'])
    )
}
