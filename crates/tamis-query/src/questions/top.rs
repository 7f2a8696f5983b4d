//! The most frequent keys, or those with the largest sums.

use std::marker::PhantomData;

use tamis::sketch::{Budgeted, Ranking, Top, TopItem, Weight, WeightedTop};
use tamis::{Amount, Summary};
use tamis_input::Column;

use crate::engine::{self, Context, Layout, Question, Rows, SHARDS, Verdict, key_column};
use crate::{Answer, Data, Error, Grouping, Result, Settings};

/// A key, its count or sum, and bounds that always hold.
pub type TopRow = TopItem<Amount>;

/// Finds the keys with the most records, or with the largest sums of a value.
#[derive(Clone, Debug)]
pub struct TopQuery {
    /// The key's fields. `None` is the whole record.
    pub key: Option<String>,
    /// The field to add up. `None` counts records.
    pub value: Option<String>,
    /// How many keys to list.
    pub rows: usize,
    /// One answer for each group or period.
    pub grouping: Grouping,
}

impl TopQuery {
    /// Gives the rows of each group, largest first and then by key.
    pub fn run(&self, data: &Data, settings: &Settings) -> Result<Answer<TopRow>> {
        let columns =
            [key_column(self.key.as_ref())].into_iter().chain(self.value.clone().map(Column::Amount));
        let layout = Layout::new(columns.collect(), &self.grouping, data, data.hashing(settings));
        if self.value.is_some() || data.input().is_none() && data.saved_kind() == Some(WeightedTop::KIND) {
            Ok(Answer {
                sums: true,
                ..engine::run(&Leaders::<Amount>::new(self.rows), &layout, data, settings)?
            })
        } else {
            engine::run(&Leaders::<u64>::new(self.rows), &layout, data, settings)
        }
    }
}

/// What a record adds to its key.
pub(crate) trait Measure: Weight {
    fn feed(top: &mut Top<Self>, rows: Rows) -> tamis::Result<()>;

    /// The number of records behind a total.
    fn records(self) -> Option<u64>;
}

impl Measure for u64 {
    fn feed(top: &mut Top, rows: Rows) -> tamis::Result<()> {
        let keys = rows.batch.texts(0);
        top.add_hashed(rows.hashes, |at| keys.get(rows.row(at)), |_| 1)
    }

    fn records(self) -> Option<u64> {
        Some(self)
    }
}

impl Measure for Amount {
    fn feed(top: &mut WeightedTop, rows: Rows) -> tamis::Result<()> {
        let (keys, amounts) = (rows.batch.texts(0), rows.batch.amounts(1));
        top.add_hashed(rows.hashes, |at| keys.get(rows.row(at)), |at| amounts[rows.row(at)])
    }

    fn records(self) -> Option<u64> {
        None
    }
}

pub(crate) struct Leaders<W> {
    rows: usize,
    weight: PhantomData<W>,
}

impl<W> Leaders<W> {
    pub fn new(rows: usize) -> Self {
        Self { rows, weight: PhantomData }
    }
}

/// How many of the `rows` leading keys one shard must be able to name: twice its share and a
/// margin. If chance ever puts more there, the ranking says that it is not complete.
pub(crate) fn rows_per_shard(rows: usize) -> usize {
    rows.min(rows / SHARDS * 2 + 64)
}

impl<W: Measure> Question for Leaders<W> {
    type Summary = Top<W>;
    type Row = TopRow;

    const NAME: &'static str = "top";

    fn blank(&self, layout: &Layout, memory: usize) -> Result<Top<W>> {
        Ok(Top::weighted(self.rows).with_hashing(layout.hashing).with_memory(memory))
    }

    fn blank_shard(&self, layout: &Layout, memory: usize) -> Result<Top<W>> {
        Self::new(rows_per_shard(self.rows)).blank(layout, memory)
    }

    fn feed(&self, summary: &mut Top<W>, rows: Rows) -> Result<()> {
        W::feed(summary, rows).map_err(|error| match error {
            tamis::Error::Full(cause) => Error::Memory(cause),
            other => other.into(),
        })
    }

    fn join(&self, all: &mut Top<W>, part: &Top<W>) -> tamis::Result<()> {
        all.merge_disjoint(part)
    }

    fn records_in(&self, summary: &Top<W>) -> Option<u64> {
        summary.total().records()
    }

    fn keys_in(&self, summary: &Top<W>) -> Option<usize> {
        summary.exact_len()
    }

    fn bytes_per_key(&self, _: f64, _: u64) -> f64 {
        1.3 * (8 + size_of::<W>()) as f64
    }

    fn verdict(&self, summaries: Vec<Top<W>>, context: Context) -> Result<Verdict<TopRow>> {
        let parts: Vec<_> = summaries.iter().collect();
        let Ranking { items, complete } = Top::rank(&parts, self.rows, context.recounted);
        let exact = items.iter().all(|item| item.lower == item.upper);
        let shortlist =
            (context.recounted.is_none() && !(exact && complete)).then(|| Top::shortlist(&parts, self.rows));
        let row = |TopItem::<W> { key, count, lower, upper }| TopRow {
            key,
            count: count.amount(),
            lower: lower.amount(),
            upper: upper.amount(),
        };
        Ok(Verdict { rows: items.into_iter().map(row).collect(), exact, complete, shortlist })
    }
}
