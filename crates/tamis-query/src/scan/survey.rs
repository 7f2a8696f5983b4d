//! One pass that feeds the summaries of every field. Fields share a budget as groups do.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tamis::key::mix;
use tamis::sketch::{Budgeted, Distinct, Goal, Persistent, Quantiles, Shortlist, Top};
use tamis::table::Table;
use tamis::{GroupKey, Hashing};
use tamis_input::{
    Batch, Column, Field, FieldKind, Input, MISSING_TIME, Request, Tally, Texts, is_missing_number,
};

use crate::engine::{Parts, Picked, Pool};
use crate::period::{Clock, Extent};
use crate::questions::distinct::DEFAULT_ERROR;
use crate::{Error, Every, Result, Settings, pass};

/// The lengths of period that are tried, shortest first.
const LENGTHS: [i64; 3] = [60, 3600, 86_400];
/// A length is chosen if the data spans this many periods of it.
const ENOUGH_PERIODS: u64 = 20;

/// The columns of a scan: each field as text, in order, and then the others.
pub(super) struct Plan<'a> {
    input: &'a Input,
    request: Request,
    /// For each field, the column that has it as numbers.
    numbers: Vec<Option<usize>>,
    time: Option<usize>,
    /// The key, with its column.
    key: Option<(String, usize)>,
    clocks: [Clock; 3],
    rows: usize,
    hashing: Hashing,
}

/// The summaries of each field, and those of the keys' periods at the chosen length.
pub(super) struct Findings {
    pub tally: Tally,
    pub span: Extent,
    pub distinct: Vec<Parts<Distinct>>,
    pub top: Vec<Parts<Top>>,
    pub numbers: Vec<Parts<Quantiles>>,
    /// For each field of numbers, how many records have text in it.
    pub not_numbers: Vec<u64>,
    pub periods: Parts<Persistent>,
}

/// The only keys that a second pass counts.
pub(super) struct Shortlists {
    top: Vec<Table<()>>,
    periods: Table<()>,
    span: Extent,
}

impl Shortlists {
    pub fn new<'a>(
        top: impl Iterator<Item = Option<&'a Shortlist>>,
        periods: Option<&Shortlist>,
        span: Extent,
    ) -> Self {
        let table = |shortlist: Option<&Shortlist>| {
            let mut table = Table::with_limit(usize::MAX);
            for &hash in shortlist.iter().flat_map(|shortlist| &shortlist.hashes) {
                table.entry(hash);
            }
            table
        };
        Self { top: top.map(table).collect(), periods: table(periods), span }
    }
}

struct Pools {
    distinct: Pool<Distinct>,
    top: Pool<Top>,
    numbers: Pool<Quantiles>,
    not_numbers: Vec<AtomicU64>,
    /// One for each length. The span only grows, so one that has become too short is dropped.
    periods: [std::sync::RwLock<Option<Pool<Persistent>>>; 3],
    span: Mutex<Extent>,
}

#[derive(Default)]
struct Scratch {
    picked: Picked,
    lacking: Vec<bool>,
    values: Vec<f64>,
    periods: Vec<i64>,
}

impl<'a> Plan<'a> {
    pub fn new(
        input: &'a Input,
        fields: Vec<Field>,
        time: Option<String>,
        key: Option<String>,
        rows: usize,
        hashing: Hashing,
    ) -> Self {
        let mut columns: Vec<_> = fields.iter().map(|field| Column::Text(field.name.clone())).collect();
        let mut add = |column| {
            columns.push(column);
            columns.len() - 1
        };
        let numbers = fields
            .iter()
            .map(|field| (field.kind == FieldKind::Number).then(|| add(Column::Float(field.name.clone()))));
        let numbers = numbers.collect();
        let time = time.map(|time| add(Column::Time(Some(time))));
        let key = key.map(|key| (key.clone(), add(Column::Text(key))));
        let clocks = LENGTHS.map(|length| Clock::new(Every::Seconds(length), input.timezone()));
        Self {
            input,
            request: Request { columns, raw: false, lenient: true, survey: Some(fields) },
            numbers,
            time,
            key,
            clocks,
            rows,
            hashing,
        }
    }

    pub fn fields(&self) -> &[Field] {
        self.request.survey.as_deref().unwrap_or_default()
    }

    /// The field whose keys are followed over time.
    pub fn key(&self) -> Option<&str> {
        self.key.as_ref().map(|(name, _)| name.as_str())
    }

    /// The budgets of all distinct counts, all top keys, all quantiles, and the periods of each length.
    /// What the input has no use for goes to the others, and so does more as there are more fields.
    fn shares(&self, memory: usize) -> [usize; 4] {
        let fields = self.numbers.len().max(1);
        let follows_keys = self.time.is_some() && self.key.is_some();
        let periods = if follows_keys { memory / (8 + fields / 32) } else { 0 };
        let weights = [2 * fields, 2 * fields, fields.min(4 * self.numbers.iter().flatten().count())];
        let unit = (memory - LENGTHS.len() * periods) / weights.iter().sum::<usize>();
        [unit * weights[0], unit * weights[1], unit * weights[2], periods]
    }

    pub fn clock_for(&self, span: Extent) -> Clock {
        self.clocks[self.length_for(span)].clone()
    }

    /// The position of the longest length that gives enough periods, or of the shortest.
    fn length_for(&self, span: Extent) -> usize {
        let ((first, last), mut ends) = (span.0.unwrap_or_default(), Vec::new());
        let enough = |clock: &Clock| {
            clock.periods_of(&[first, last], &mut ends);
            ends[1].abs_diff(ends[0]) >= ENOUGH_PERIODS - 1
        };
        self.clocks.iter().rposition(enough).unwrap_or(0)
    }

    pub fn survey(&self, settings: &Settings, only: Option<&Shortlists>) -> Result<Findings> {
        fn pool<S: Budgeted>(blank: S, budget: usize) -> Pool<S> {
            Pool::new(blank.with_memory(budget / 2), Some(budget))
        }
        let (hashing, [distinct, top, numbers, periods]) = (self.hashing, self.shares(settings.memory));
        let regulars = Persistent::new(Goal { rows: self.rows, ..Goal::default() })?
            .with_hashing(hashing)
            .with_memory(periods);
        let pools = Pools {
            distinct: pool(Distinct::with_error(DEFAULT_ERROR)?.with_hashing(hashing), distinct),
            top: pool(Top::new(self.rows).with_hashing(hashing), top),
            numbers: pool(Quantiles::new(), numbers),
            not_numbers: self.numbers.iter().map(|_| AtomicU64::new(0)).collect(),
            periods: LENGTHS.map(|_| Some(Pool::new(regulars.clone(), None)).into()),
            span: Mutex::new(only.map(|only| only.span).unwrap_or_default()),
        };
        let take = |scratch: &mut Scratch, batch: &Batch| {
            let fields = self.numbers.len();
            // Threads start at different fields, so that they seldom wait for one another.
            let start = mix(batch.sequence()) as usize % fields.max(1);
            (start..fields)
                .chain(0..start)
                .try_for_each(|field| self.take_field(&pools, scratch, batch, field, only))?;
            self.take_times(&pools, scratch, batch, only)
        };
        let (tally, _) =
            pass::run(self.input, &self.request, pass::Order::Any, settings, Scratch::default, take)
                .map_err(|error| match error {
                    Error::Memory(_) => Error::Memory(match self.numbers.len() {
                        1 => "the field does not fit the memory budget".into(),
                        fields => format!("{fields} fields do not fit the memory budget"),
                    }),
                    other => other,
                })?;
        let span = pools.span.into_inner().expect("another thread panicked");
        let periods =
            pools.periods.into_iter().nth(self.length_for(span)).and_then(|pool| pool.into_inner().ok()?);
        Ok(Findings {
            tally,
            span,
            distinct: by_position(pools.distinct, self.numbers.len()),
            top: by_position(pools.top, self.numbers.len()),
            numbers: by_position(pools.numbers, self.numbers.len()),
            not_numbers: pools.not_numbers.into_iter().map(AtomicU64::into_inner).collect(),
            periods: periods.and_then(|pool| by_position(pool, 1).pop()).unwrap_or_default(),
        })
    }

    fn take_field(
        &self,
        pools: &Pools,
        scratch: &mut Scratch,
        batch: &Batch,
        field: usize,
        only: Option<&Shortlists>,
    ) -> Result<()> {
        let keys = batch.texts(field);
        self.pick(&mut scratch.picked, keys, only.map(|only| &only.top[field]), &[]);
        let Scratch { picked: Picked { hashes, rows }, values, .. } = scratch;
        visit(&pools.top, field, hashes.len(), |top| {
            top.add_hashed(hashes, |at| keys.get(rows[at] as usize), |_| 1)
        })??;
        if only.is_some() {
            return Ok(());
        }
        visit(&pools.distinct, field, hashes.len(), |distinct| distinct.add_hashes(hashes))?;
        if let Some(column) = self.numbers[field] {
            values.clear();
            values.extend(batch.floats(column).iter().filter(|value| !value.is_nan()));
            visit(&pools.numbers, field, values.len(), |numbers| {
                if batch.rounded(column) {
                    numbers.mark_rounded();
                }
                numbers.add_many(values)
            })??;
            if values.len() < hashes.len() {
                let is_text = |(value, text): &(&f64, &[u8])| {
                    value.is_nan() && !text.is_empty() && !is_missing_number(text)
                };
                let texts = batch.floats(column).iter().zip(keys.iter()).filter(is_text).count();
                pools.not_numbers[field].fetch_add(texts as u64, Relaxed);
            }
        }
        Ok(())
    }

    fn take_times(
        &self,
        pools: &Pools,
        scratch: &mut Scratch,
        batch: &Batch,
        only: Option<&Shortlists>,
    ) -> Result<()> {
        let Some(times) = self.time.map(|time| batch.times(time)) else { return Ok(()) };
        let mut here = Extent::default();
        here.cover(times.iter().copied().filter(|&time| time != MISSING_TIME));
        let shortest = {
            let mut span = pools.span.lock().expect("another thread panicked");
            span.join(here);
            self.length_for(*span)
        };
        let Some(keys) = self.key.as_ref().map(|key| batch.texts(key.1)) else { return Ok(()) };
        scratch.lacking.clear();
        scratch.lacking.extend(times.iter().map(|&time| time == MISSING_TIME));
        self.pick(&mut scratch.picked, keys, only.map(|only| &only.periods), &scratch.lacking);
        let Scratch { picked: Picked { hashes, rows }, periods, .. } = scratch;
        for (length, (pool, clock)) in pools.periods.iter().zip(&self.clocks).enumerate() {
            if length < shortest {
                *pool.write().expect("another thread panicked") = None;
            } else if let Some(pool) = &*pool.read().expect("another thread panicked") {
                clock.periods_of(times, periods);
                visit(pool, 0, hashes.len(), |regulars| {
                    regulars.add_hashed(
                        hashes,
                        |at| keys.get(rows[at] as usize),
                        |at| periods[rows[at] as usize],
                    )
                })?;
            }
        }
        Ok(())
    }

    /// Picks the rows that have a key and lack nothing else.
    fn pick(&self, picked: &mut Picked, keys: Texts, only: Option<&Table<()>>, lacking: &[bool]) {
        let len = if only.is_some_and(Table::is_empty) { 0 } else { keys.len() };
        picked.pick_keys(keys, 0..len, self.hashing, lacking);
        if let Some(only) = only {
            picked.keep_only(only);
        }
    }
}

/// Feeds the summary at `position`, which serves as the period of its group.
fn visit<S: Budgeted, T>(
    pool: &Pool<S>,
    position: usize,
    records: usize,
    feed: impl FnOnce(&mut S) -> T,
) -> Result<T> {
    pool.visit(
        mix(!(position as u64)),
        || GroupKey { period: Some(position as i64), name: None },
        records as u64,
        feed,
    )
}

fn by_position<S: Budgeted>(pool: Pool<S>, len: usize) -> Vec<Parts<S>> {
    let mut groups = pool.into_groups();
    (0..len as i64)
        .map(|position| groups.remove(&GroupKey { period: Some(position), name: None }).unwrap_or_default())
        .collect()
}
