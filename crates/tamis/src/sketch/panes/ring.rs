//! A sliding window over any summary: one for each pane of time, merged when asked.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::sketch::{Distinct, Quantiles, Top, WeightedTop};
use crate::{AnySummary, Error, Fact, Facts, Hashing, Result, Summary};

pub(crate) const KIND: &str = "window";
const PANES: Tag = *b"pane";
/// Merges are kept for aligned runs of 8, 64, 512 ... panes. They add a seventh to the memory, and an
/// answer takes at most 14 merges for each level.
const FAN_BITS: u32 = 3;

/// A summary of the latest `panes x width` units of time, for any kind that merges.
///
/// The summary's own guarantee holds for the [`span`](Self::span), whose start is up to one pane later than
/// the window's length alone would put it. The caller supplies time, in any unit. The window ends in the
/// pane of the latest time that it has been told, and never moves back.
///
/// ```
/// use tamis::sketch::{Distinct, Window};
///
/// let mut last_hour = Window::new(Distinct::new(), 60, 60)?;
/// for (second, user) in [(0, "ann"), (3000, "bo"), (3700, "cy"), (3100, "bo")] {
///     if let Some(users) = last_hour.at(second) {
///         users.add(user);
///     }
/// }
/// assert_eq!(last_hour.summary(3700)?.estimate().value, 2.0);
/// assert_eq!(last_hour.summary(9000)?.estimate().value, 0.0);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Window<S> {
    blank: S,
    width: i64,
    len: u32,
    /// The number of the latest pane.
    now: Option<i64>,
    panes: BTreeMap<i64, S>,
    /// The merges of runs of panes, by level and number.
    runs: BTreeMap<(u32, i64), S>,
}

impl<S: Summary + Clone> Window<S> {
    /// A window of so many `panes`, each a copy of the empty summary `blank` and `width` units long. Panes
    /// start at multiples of `width`, and take memory only once they are used.
    pub fn new(blank: S, width: i64, panes: u32) -> Result<Self> {
        if width < 1 || panes < 1 {
            return Err(Error::Invalid("a window needs at least one pane, at least one unit long".into()));
        }
        Ok(Self { blank, width, len: panes, now: None, panes: BTreeMap::new(), runs: BTreeMap::new() })
    }

    /// The pane to add to for `time`, or `None` if that has already left the window.
    pub fn at(&mut self, time: i64) -> Option<&mut S> {
        let pane = time.div_euclid(self.width);
        self.advance(pane);
        if !self.held()?.contains(&pane) {
            return None;
        }
        if !self.runs.is_empty() {
            (1..=self.levels()).for_each(|level| _ = self.runs.remove(&(level, pane >> (FAN_BITS * level))));
        }
        Some(self.panes.entry(pane).or_insert_with(|| self.blank.clone()))
    }

    /// Moves the window on to `now`, and merges what is in it.
    pub fn summary(&mut self, now: i64) -> Result<S> {
        self.advance(now.div_euclid(self.width));
        let mut all = self.blank.clone();
        let (Some(&first), Some(held)) = (self.panes.keys().next(), self.held()) else { return Ok(all) };
        let top = FAN_BITS * self.levels();
        for run in first >> top..=held.end() >> top {
            self.merge_run(&mut all, self.levels(), run)?;
        }
        Ok(all)
    }

    /// The times that it covers, once it has been told one.
    pub fn span(&self) -> Option<Range<i64>> {
        let (first, last) = self.held()?.into_inner();
        Some(first.saturating_mul(self.width)..last.saturating_add(1).saturating_mul(self.width))
    }

    /// Each pane that has been used, with the time at which it starts.
    pub fn panes(&self) -> impl Iterator<Item = (i64, &S)> {
        self.panes.iter().map(|(pane, summary)| (pane.saturating_mul(self.width), summary))
    }

    fn held(&self) -> Option<RangeInclusive<i64>> {
        self.now.map(|now| now.saturating_sub(i64::from(self.len) - 1)..=now)
    }

    fn levels(&self) -> u32 {
        self.len.ilog2() / FAN_BITS
    }

    fn advance(&mut self, pane: i64) {
        if self.now < Some(pane) {
            self.now = Some(pane);
            let first = pane.saturating_sub(i64::from(self.len) - 1);
            self.panes = self.panes.split_off(&first);
            self.runs.retain(|&(level, run), _| run << (FAN_BITS * level) >= first);
        }
    }

    /// Merges into `all` the panes of one run. A run is kept only if it lies inside the window and has ended.
    fn merge_run(&mut self, all: &mut S, level: u32, run: i64) -> Result<()> {
        let first = run << (FAN_BITS * level);
        let last = first | ((1 << (FAN_BITS * level)) - 1);
        match (self.runs.get(&(level, run)), self.panes.range(first..=last).next()) {
            (_, None) => return Ok(()),
            (Some(kept), _) => return all.merge(kept),
            (None, Some((_, pane))) if level == 0 => return all.merge(pane),
            (None, Some(_)) => {}
        }
        let is_settled = self.held().is_some_and(|held| *held.start() <= first && last < *held.end());
        let mut own = is_settled.then(|| self.blank.clone());
        for part in 0..1 << FAN_BITS {
            self.merge_run(own.as_mut().unwrap_or(all), level - 1, run << FAN_BITS | part)?;
        }
        own.map_or(Ok(()), |own| all.merge(self.runs.entry((level, run)).or_insert(own)))
    }
}

impl<S: Summary + Clone> Summary for Window<S> {
    const KIND: &'static str = KIND;

    fn hashing(&self) -> &Hashing {
        self.blank.hashing()
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.panes.len() as u64)),
            ("of", Fact::Text(S::KIND.into())),
            ("panes", Fact::Count(self.len.into())),
            ("width", Fact::Count(self.width as u64)),
        ]
    }

    /// Pane by pane, up to the later of the two ends.
    fn merge(&mut self, other: &Self) -> Result<()> {
        if (self.len, self.width) != (other.len, other.width) {
            let [ours, theirs] = [self, other].map(|window| format!("{} of {}", window.len, window.width));
            return Err(Error::Mismatch(format!("their panes differ ({ours} and {theirs})")));
        }
        self.blank.clone().merge(&other.blank)?;
        let mut both = Self { runs: BTreeMap::new(), ..self.clone() };
        for (&pane, theirs) in &other.panes {
            both.panes.entry(pane).or_insert_with(|| self.blank.clone()).merge(theirs)?;
        }
        both.now = None;
        self.now.max(other.now).into_iter().for_each(|now| both.advance(now));
        *self = both;
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.bytes(&self.blank.to_bytes()).signed(self.width).number(self.len);
        to.number(self.now.is_some()).signed(self.now.unwrap_or(0)).size(self.panes.len());
        for (&pane, summary) in &self.panes {
            to.signed(pane).bytes(&summary.to_bytes());
        }
        file.section(PANES, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        Stored::read(file)?.open()
    }
}

/// A saved window whose members have not been opened.
struct Stored {
    blank: Reader,
    width: i64,
    len: u32,
    now: Option<i64>,
    panes: Vec<(i64, Reader)>,
}

impl Stored {
    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        let member = |from: &mut Decoder| Reader::from_bytes(from.bytes()?, hashing.secret());
        file.decode(PANES, |from| {
            let (blank, width, len) = (member(from)?, from.signed()?, from.number()?);
            let now = from.flag()?.then_some(from.signed()?);
            let panes = (0..from.count()?).map(|_| Ok((from.signed()?, member(from)?)));
            Ok(Self { blank, width, len, now, panes: panes.collect::<Result<_>>()? })
        })
    }

    fn open<S: Summary + Clone>(self) -> Result<Window<S>> {
        let member = |mut file: Reader| match file.kind() {
            kind if kind == S::KIND => S::read(&mut file),
            kind => Err(Error::Mismatch(format!("it is a window of {kind}, not of {}", S::KIND))),
        };
        let mut window = Window { now: self.now, ..Window::new(member(self.blank)?, self.width, self.len)? };
        for (pane, file) in self.panes {
            check(window.held().is_some_and(|held| held.contains(&pane)), "a pane is outside the window")?;
            window.panes.insert(pane, member(file)?);
        }
        Ok(window)
    }
}

/// Reads a window of one of the questions' default kinds.
pub(crate) fn read_any(file: &mut Reader) -> Result<Box<dyn AnySummary>> {
    let stored = Stored::read(file)?;
    Ok(match stored.blank.kind() {
        Distinct::KIND => Box::new(stored.open::<Distinct>()?),
        Quantiles::KIND => Box::new(stored.open::<Quantiles>()?),
        <Top>::KIND => Box::new(stored.open::<Top>()?),
        WeightedTop::KIND => Box::new(stored.open::<WeightedTop>()?),
        other => return Err(Error::Mismatch(format!("a window of {other} opens only as its own Rust type"))),
    })
}
