//! How two inputs overlap: the keys in each, in both and in either, and the size of their join.

mod counts;

use counts::{Counts, Outcome, Sketches};
use tamis::prelude::*;
use tamis::sketch::{Theta, Top};
use tamis::{AnySummary, Hashing};
use tamis_input::{Batch, Request};

use crate::engine::{Lanes, Picked, SHARDS, STRIDE, key_column};
use crate::{Answer, Data, Error, Group, Result, Settings, pass};

/// One figure of a comparison.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompareRow {
    /// `a`, `b`, `both`, `either`, `jaccard` or `join`.
    pub measure: &'static str,
    /// The figure, with bounds that hold 99% of the time.
    pub estimate: Estimate,
    /// Every digit of an exact join, which a float may not hold.
    pub digits: Option<u128>,
}

/// Compares the keys of two inputs. A saved exact top summary stands in for data, and so does a
/// theta sketch, which leaves out the join.
#[derive(Clone, Debug, Default)]
pub struct CompareQuery {
    /// The key's fields in each input. `None` is the whole record.
    pub keys: [Option<String>; 2],
}

impl CompareQuery {
    /// Gives one group, with a row for each measure.
    pub fn run(&self, inputs: [&Data; 2], settings: &Settings) -> Result<Answer<CompareRow>> {
        let hashing = Data::shared_hashing(inputs, settings);
        let (mut counts, mut answer) = (Counts::new(settings.memory, hashing)?, Answer::empty());
        let mut records = [0; 2];
        for (side, data) in inputs.iter().enumerate() {
            data.each_saved(|_, groups, saved| {
                if groups.is_some_and(tamis::Groups::is_partial) {
                    return Err(Error::Usage("some of its records were in no group".into()));
                }
                let seen = add_saved(&mut counts, (side, records[side]), saved, hashing)?;
                records[side] += seen;
                answer.tally.records += seen;
                Ok(())
            })?;
            let Some(input) = data.input() else { continue };
            let request =
                Request { columns: vec![key_column(self.keys[side].as_ref())], ..Request::default() };
            let init = || (Picked::default(), Lanes::new(), 0);
            let count = |(picked, lanes, counted): &mut (Picked, Lanes, u64), batch: &Batch| {
                for start in (0..batch.len()).step_by(STRIDE) {
                    picked.pick_keys(batch.texts(0), start..batch.len().min(start + STRIDE), hashing, &[]);
                    *counted += picked.rows.len() as u64;
                    lanes.deal(picked);
                    (0..SHARDS).try_for_each(|shard| counts.add_many(side, shard, lanes.lane(shard).0))?;
                }
                Ok(())
            };
            let (tally, threads) = pass::run(input, &request, pass::Order::Any, settings, init, count)?;
            let counted: u64 = threads.iter().map(|thread| thread.2).sum();
            records[side] += counted;
            let missing = tally.records - counted;
            answer.count_in(tally, missing, true);
        }
        answer.records_known = counts.has_counts();
        let rows = match counts.finish()? {
            Outcome::Exact { keys, both, join } => exact_rows(keys, both, join),
            Outcome::Sketched(sketches) => {
                estimated_rows(&sketches, answer.records_known.then_some(records))?
            }
        };
        answer.exact = rows.iter().all(|row| row.estimate.is_exact());
        answer.enough_memory =
            Counts::enough_for(rows[3].estimate.upper).filter(|_| !answer.exact && answer.records_known);
        answer.groups.push(Group { period: None, name: None, records: records[0] + records[1], rows });
        Ok(answer)
    }
}

/// Adds a summary to a side that has so many `records`, and returns the records that it is known to have seen.
fn add_saved(
    counts: &mut Counts,
    (side, records): (usize, u64),
    saved: &dyn AnySummary,
    hashing: Hashing,
) -> Result<u64> {
    hashing.check_same(saved.any_hashing())?;
    if let Some(set) = saved.downcast_ref::<Theta>() {
        return counts.add_set(side, set).map(|()| 0);
    }
    let fault = match saved.downcast_ref::<Top>() {
        Some(top) if records + top.total() > 1 << 62 => "the counts add up to more than 2^62".into(),
        Some(top) if top.is_exact() => {
            top.known().try_for_each(|(hash, _)| counts.add(side, hash, top.bounds_of(hash).0))?;
            return Ok(top.total());
        }
        Some(_) => "it holds only its leading keys, and a comparison needs them all".into(),
        None => {
            format!("its kind is {}, and a comparison needs theta, or top with exact counts", saved.kind())
        }
    };
    Err(Error::Usage(fault))
}

fn rows_of(estimates: impl IntoIterator<Item = Estimate>) -> Vec<CompareRow> {
    let measures = ["a", "b", "both", "either", "jaccard", "join"].into_iter();
    measures
        .zip(estimates)
        .map(|(measure, estimate)| CompareRow { measure, estimate, digits: None })
        .collect()
}

fn exact_rows([a, b]: [u64; 2], both: u64, join: u128) -> Vec<CompareRow> {
    let [a, b, both, either] = [a, b, both, a + b - both].map(|keys| keys as f64);
    let jaccard = if either == 0.0 { 1.0 } else { both / either };
    let mut rows = rows_of([a, b, both, either, jaccard, join as f64].map(Estimate::exact));
    rows[5].digits = Some(join);
    rows
}

/// There is a join only if the `records` of both sides are known.
fn estimated_rows(sketches: &Sketches, records: Option<[u64; 2]>) -> Result<Vec<CompareRow>> {
    let Sketches { sets: [a, b], counts } = sketches;
    let [most_a, most_b] =
        records.map_or([f64::INFINITY; 2], |records| records.map(|records| records as f64));
    let [keys_a, keys_b] = [whole(a.estimate(), most_a), whole(b.estimate(), most_b)];
    let mut both = whole(a.intersection(b)?.estimate(), most_a.min(most_b));
    let mut either = whole(a.union(b)?.estimate(), most_a + most_b);
    // Each figure has its own sample, and together they must still make sense.
    both.value = both.value.min(keys_a.value).min(keys_b.value).max(both.lower);
    either.value = either.value.max(keys_a.value).max(keys_b.value).min(either.upper);
    let join =
        records.map(|_| counts[0].join(&counts[1])).transpose()?.map(|join| whole(join, most_a * most_b));
    let join = join.map(|mut join| {
        join.value = join.value.max(both.value);
        join.upper = join.upper.max(join.value);
        join
    });
    Ok(rows_of([keys_a, keys_b, both, either, a.jaccard(b)?].into_iter().chain(join)))
}

/// In whole numbers from zero to `most`.
fn whole(Estimate { value, lower, upper, certainty, .. }: Estimate, most: f64) -> Estimate {
    // Adding zero turns -0.0 into 0.0.
    let [value, lower, upper] =
        [value.round(), lower.floor(), upper.ceil()].map(|x| x.clamp(0.0, most) + 0.0);
    Estimate::new(value, lower, upper, certainty)
}
