//! Fills filters in turns, then queries them.

use std::ops::Range;

use anyhow::{Result, ensure};
use tamis::prelude::*;

use crate::keys::BenchKey;
use crate::measure::{Plan, Samples, percent, print_table};

/// How many keys a contender handles in one turn.
pub const TURN: u32 = 1_000_000;

pub trait Contender<K> {
    fn insert(&mut self, keys: &[K]);
    fn query(&self, keys: &[K], found: &mut [bool]);
    /// `None` if it is not a filter.
    fn bytes(&self) -> Option<usize>;
}

pub type Named<K> = (&'static str, Box<dyn Contender<K>>);

#[derive(Clone, Default)]
struct Figures {
    insert: Samples,
    hit: Samples,
    miss: Samples,
    false_positives: usize,
}

/// Times inserts, hits and misses. `contenders` makes them for a number of keys; the first is the base of the ratios.
pub fn case<K: BenchKey>(
    plan: &Plan,
    family: &str,
    millions: u32,
    contenders: impl Fn(usize) -> Result<Vec<Named<K>>>,
) -> Result<()> {
    case_in_turns(plan, family, millions, TURN, contenders)
}

/// As [`case`], with `turns` times `size` keys.
pub fn case_in_turns<K: BenchKey>(
    plan: &Plan,
    family: &str,
    turns: u32,
    size: u32,
    contenders: impl Fn(usize) -> Result<Vec<Named<K>>>,
) -> Result<()> {
    filled_case(plan, family, turns, size, 1, contenders)
}

/// As [`case`], for static filters: one call of `insert` gets all the keys.
pub fn built_case<K: BenchKey>(
    plan: &Plan,
    family: &str,
    millions: u32,
    contenders: impl Fn(usize) -> Result<Vec<Named<K>>>,
) -> Result<()> {
    filled_case(plan, family, millions, TURN, millions, contenders)
}

/// Each call of `insert` gets the keys of `step` turns.
pub fn filled_case<K: BenchKey>(
    plan: &Plan,
    family: &str,
    turns: u32,
    size: u32,
    step: u32,
    contenders: impl Fn(usize) -> Result<Vec<Named<K>>>,
) -> Result<()> {
    let millions = (f64::from(turns * size) / 1e6).round();
    let title = format!("{family}, {millions}M {}, ns per key", K::NAME);
    if !plan.includes(&title) {
        return Ok(());
    }
    let keys = turns * size;
    let numbered = |ids: Range<u32>| ids.map(K::numbered).collect::<Vec<_>>();
    let mut filters = contenders(keys as usize)?;
    let mut figures = vec![Figures::default(); filters.len()];

    // A large filter takes many turns to fill. A small one is filled afresh in each round.
    for turn in (0..plan.rounds.next_multiple_of(turns)).step_by(step as usize) {
        let start = turn % turns * size;
        if start == 0 && turn > 0 {
            filters = contenders(keys as usize)?;
        }
        let batch = numbered(start..start + step * size);
        for ((_, filter), figures) in filters.iter_mut().zip(&mut figures) {
            figures.insert.time(batch.len(), || filter.insert(&batch));
        }
    }

    let mut found = vec![true; size as usize];
    for round in 0..plan.rounds {
        let (present, absent) = (round % turns * size, keys + round % 1000 * size);
        let (present, absent) = (numbered(present..present + size), numbered(absent..absent + size));
        for ((name, filter), figures) in filters.iter().zip(&mut figures) {
            figures.hit.time(found.len(), || filter.query(&present, &mut found));
            ensure!(found.iter().all(|&found| found), "{name} lost a key");
            figures.miss.time(found.len(), || filter.query(&absent, &mut found));
            figures.false_positives += found.iter().filter(|&&found| found).count();
        }
    }

    // Inserts slow down as some filters fill, so the figure is that of a whole filling.
    for figures in &mut figures {
        figures.insert = figures.insert.means_of((turns / step) as usize);
    }
    let base = &figures[0];
    let rows = filters.iter().zip(&figures).map(|((name, filter), ours)| {
        let mut row = vec![name.to_string(), ours.insert.beside(&base.insert)];
        row.extend([ours.hit.beside(&base.hit), ours.miss.beside(&base.miss)]);
        if let Some(bytes) = filter.bytes() {
            row.push(format!("{:.2}", 8.0 * bytes as f64 / f64::from(keys)));
            row.push(percent(ours.false_positives as f64 / f64::from(plan.rounds) / f64::from(size)));
        }
        row
    });
    print_table(&title, &["", "insert", "hit", "miss", "bits per key", "false positives"], rows);
    Ok(())
}

#[inline(always)]
pub fn answer_each<K>(keys: &[K], found: &mut [bool], contains: impl Fn(&K) -> bool) {
    for (found, key) in found.iter_mut().zip(keys) {
        *found = contains(key);
    }
}

/// A Tamis filter through its batch calls, and through its single ones.
pub struct Batch<F>(pub F);

impl<K: Key, F: Insert> Contender<K> for Batch<F> {
    fn insert(&mut self, keys: &[K]) {
        self.0.insert_many(keys).expect("the keys are within the capacity");
    }

    fn query(&self, keys: &[K], found: &mut [bool]) {
        self.0.contains_many(keys, found);
    }

    fn bytes(&self) -> Option<usize> {
        Some(self.0.memory())
    }
}

pub struct Single<F>(pub F);

impl<K: Key, F: Insert> Contender<K> for Single<F> {
    fn insert(&mut self, keys: &[K]) {
        for key in keys {
            self.0.insert(key).expect("the keys are within the capacity");
        }
    }

    fn query(&self, keys: &[K], found: &mut [bool]) {
        answer_each(
            keys,
            found,
            #[inline(always)]
            |key| self.0.contains(key),
        );
    }

    fn bytes(&self) -> Option<usize> {
        Some(self.0.memory())
    }
}
