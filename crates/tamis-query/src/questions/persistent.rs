//! The keys seen in the most periods.

use tamis::sketch::{Budgeted, Goal, Persistent, PersistentItem, Ranking, Shortlist};

use super::top::rows_per_shard;
use crate::engine::{self, Context, Layout, Question, Rows, Verdict, key_column};
use crate::period::{Clock, Extent};
use crate::share::{self, Method};
use crate::{Answer, Data, Error, Every, Grouping, Result, Settings, pass};

/// A key, its number of periods, and bounds that always hold.
pub type PersistentRow = PersistentItem;

/// Finds the keys that keep coming back.
#[derive(Clone, Debug, Default)]
pub struct PersistentQuery {
    /// The key's fields. `None` is the client's address if the format has one, else the whole record.
    pub key: Option<String>,
    /// The field that holds the time, if not the format's own.
    pub time: Option<String>,
    /// The length of a period. Saved summaries know theirs.
    pub every: Option<Every>,
    /// The fewest periods that a listed key is in.
    pub min: Option<u64>,
    /// The most keys to list: by default 10, or with `min` all of them.
    pub rows: Option<usize>,
    /// Keys rank by periods + `weight` x count.
    pub weight: f64,
    /// One answer for each value of this field.
    pub by: Option<String>,
    /// Count only so many periods, up to that of the latest record.
    pub window: Option<u32>,
}

impl PersistentQuery {
    /// Gives the rows of each group, highest first and then by key.
    pub fn run(&self, data: &Data, settings: &Settings) -> Result<Answer<PersistentRow>> {
        if let Some(method) = data.saved_kind().and_then(Method::of_kind) {
            return share::recover(self, method, data, settings);
        }
        let clock = data.clock(self.every);
        if clock.is_none() && data.input().is_some() {
            return Err(Error::Usage("say how long a period is, for example with --every 1h".into()));
        }
        let key = self.key.as_ref().or_else(|| data.input()?.schema().client.as_ref());
        let grouping = Grouping { by: self.by.clone(), time: self.time.clone(), ..Grouping::default() };
        let layout = Layout::with_clock(vec![key_column(key)], clock, &grouping, data.hashing(settings));
        let rows = self.rows.unwrap_or(if self.min.is_some() { usize::MAX } else { Goal::default().rows });
        let goal = Goal { rows, min_periods: self.min.unwrap_or(0), weight: self.weight };
        match self.window {
            Some(periods) => super::window::run(periods, goal, &layout, data, settings),
            None => engine::run(&Regulars(goal), &layout, data, settings),
        }
    }
}

pub(crate) struct Regulars(pub Goal);

impl Question for Regulars {
    type Summary = Persistent;
    type Row = PersistentRow;

    const NAME: &'static str = "persistent";

    fn blank(&self, layout: &Layout, memory: usize) -> Result<Persistent> {
        let blank = Persistent::new(self.0)?.with_hashing(layout.hashing).with_memory(memory);
        Ok(match layout.clock.as_ref().map(Clock::name) {
            Some(period) => blank.with_period(period),
            None => blank,
        })
    }

    fn blank_shard(&self, layout: &Layout, memory: usize) -> Result<Persistent> {
        Self(Goal { rows: rows_per_shard(self.0.rows), ..self.0 }).blank(layout, memory)
    }

    fn feed(&self, summary: &mut Persistent, rows: Rows) -> Result<()> {
        let keys = rows.batch.texts(0);
        summary.add_hashed(rows.hashes, |at| keys.get(rows.row(at)), |at| rows.periods[rows.row(at)]);
        Ok(())
    }

    fn join(&self, all: &mut Persistent, part: &Persistent) -> tamis::Result<()> {
        all.merge_disjoint(part)
    }

    fn records_in(&self, summary: &Persistent) -> Option<u64> {
        Some(summary.records())
    }

    fn keys_in(&self, summary: &Persistent) -> Option<usize> {
        summary.exact_len()
    }

    fn extent_of(&self, summary: &Persistent) -> Extent {
        let periods = summary.periods();
        Extent(periods.first().zip(periods.last()))
    }

    /// Past 64 periods a key may need a chain: a slot for its start, and one for each 64 periods.
    fn bytes_per_key(&self, records_per_key: f64, periods: u64) -> f64 {
        32.0 * if periods < 64 { 1.0 } else { 2.0 + records_per_key.min(periods as f64 / 64.0 + 2.0) }
    }

    fn verdict(&self, summaries: Vec<Persistent>, context: Context) -> Result<Verdict<PersistentRow>> {
        if self.0.rows < usize::MAX || self.0.weight > 0.0 || summaries.len() < 2 {
            return Ok(self.together(&summaries, context, false));
        }
        // Without a limit the shards do not compete. Each is freed as its rows, which can be many, are made.
        let any_inexact = summaries.iter().any(|summary| !summary.is_exact());
        let verdicts = pass::spread(summaries, context.threads, |summary| {
            self.together(&[summary], context, any_inexact)
        });
        let rows = Vec::with_capacity(verdicts.iter().map(|verdict| verdict.rows.len()).sum());
        let mut all = Verdict { rows, exact: true, complete: true, shortlist: None };
        for Verdict { rows, exact, complete, shortlist } in verdicts {
            all.rows.extend(rows);
            (all.exact, all.complete) = (all.exact && exact, all.complete && complete);
            all.shortlist = all.shortlist.into_iter().chain(shortlist).reduce(Shortlist::join);
        }
        all.rows.sort_unstable_by(|a, b| b.periods.cmp(&a.periods).then_with(|| a.key.cmp(&b.key)));
        Ok(all)
    }
}

impl Regulars {
    /// `recount` asks for a shortlist even if these rows need none, because others do.
    fn together(&self, summaries: &[Persistent], context: Context, recount: bool) -> Verdict<PersistentRow> {
        let parts: Vec<_> = summaries.iter().collect();
        let Ranking { items, complete } = Persistent::rank(&parts, self.0, context.recounted);
        let whole = items.iter().all(|item| item.count.is_some());
        let exact = whole || self.0.weight == 0.0 && items.iter().all(|item| item.lower == item.upper);
        let shortlist = (context.recounted.is_none() && (recount || !(whole && complete)))
            .then(|| Persistent::shortlist(&parts, self.0));
        Verdict { rows: items, exact, complete, shortlist }
    }
}
