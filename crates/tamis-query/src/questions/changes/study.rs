//! The readings behind a list of changes: count every side, count a shortlist again if counts are
//! not exact, and fetch the bytes of keys that are known only by their hashes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tamis::GroupKey;
use tamis::table::Table;
use tamis_input::{Batch, Input};

use super::ChangeRow;
use super::pair::{Leaders, Pair, Shortlist, Side, Verdict};
use crate::engine::{Layout, Parts, listed, read};
use crate::period::Extent;
use crate::questions::top::{self, Measure};
use crate::{Answer, Data, Group, Periods, Result, Settings, pass};

/// A shortlist has a key for so many bytes of the budget, which leaves room to count it exactly.
const BYTES_PER_LISTED: usize = 512;

/// An input, by its position, and a group in it.
type Place = (usize, GroupKey);

struct Comparison {
    /// The answer goes by the group of the second.
    places: [Place; 2],
    records: u64,
    only: Option<Shortlist>,
    verdict: Verdict,
}

struct Study<'a, W: Measure> {
    rows: usize,
    layout: &'a Layout,
    inputs: &'a [Data],
    settings: &'a Settings,
    sides: BTreeMap<Place, Side<W>>,
    empty: Side<W>,
}

pub(super) fn run<W: Measure>(
    rows: usize,
    layout: &Layout,
    inputs: &[Data],
    settings: &Settings,
) -> Result<Answer<ChangeRow>> {
    let mut study =
        Study { rows, layout, inputs, settings, sides: BTreeMap::new(), empty: Side::new(Vec::new()) };
    let (question, mut answer) = (top::Leaders::<W>::new(rows), Answer::empty());
    let (mut records, mut extent) = (BTreeMap::new(), Extent::default());
    for (at, data) in inputs.iter().enumerate() {
        let gathered = read::everything(&question, layout, data, settings)?;
        let enough = gathered.enough_memory(&question, layout, settings);
        answer.enough_memory =
            answer.enough_memory.max(enough.map(|bytes| bytes.saturating_mul(inputs.len())));
        answer.count_in(gathered.tally, gathered.missing, gathered.counts_known);
        extent.join(gathered.extent);
        for (group, parts) in gathered.groups {
            records.insert((at, group.clone()), parts.records);
            study.sides.insert((at, group), Side::new(parts.summaries));
        }
    }
    let all_fitted = study.sides.values().all(Side::is_exact);
    let mut comparisons = Vec::new();
    for places in pairs(records.keys(), extent.0.filter(|_| layout.by_period)) {
        let records = places.iter().filter_map(|place| records.get(place)).sum();
        let mut comparison = Comparison { places, records, only: None, verdict: Verdict::default() };
        comparison.verdict = study.pair(&comparison).verdict([], false);
        comparisons.push(comparison);
    }
    if study.recount(&mut comparisons)? {
        study.name(&mut comparisons)?;
    }

    answer.complete = comparisons.iter().all(|c| !c.verdict.uncertain && !c.verdict.unnamed);
    answer.exact = answer.complete && comparisons.iter().all(|c| c.verdict.has_exact_rows());
    if answer.exact || all_fitted || inputs.iter().any(|data| !data.saved().is_empty()) {
        answer.enough_memory = None;
    }
    let periods = |(clock, extent)| Periods::new(clock, extent, inputs[0].input());
    answer.periods = layout.clock.clone().zip(extent.0).map(periods);
    let group = |Comparison { places: [_, (_, GroupKey { period, name })], records, verdict, .. }| Group {
        period,
        name,
        records,
        rows: verdict.rows,
    };
    Ok(Answer { groups: comparisons.into_iter().map(group).collect(), ..answer })
}

/// Each group before and after or, within `periods`, beside its neighbours. One of the two may have no records.
fn pairs<'a>(places: impl Iterator<Item = &'a Place>, periods: Option<(i64, i64)>) -> BTreeSet<[Place; 2]> {
    let mut pairs = BTreeSet::new();
    for (_, group) in places {
        let Some((period, (first, last))) = group.period.zip(periods) else {
            pairs.insert([0, 1].map(|at| (at, group.clone())));
            continue;
        };
        let place = |period| (0, GroupKey { period: Some(period), ..group.clone() });
        pairs.extend((period > first).then(|| [period - 1, period].map(place)));
        pairs.extend((period < last).then(|| [period, period + 1].map(place)));
    }
    pairs
}

impl<W: Measure> Study<'_, W> {
    fn pair<'a>(&'a self, comparison: &'a Comparison) -> Pair<'a, W> {
        let sides = comparison.places.each_ref().map(|place| self.sides.get(place).unwrap_or(&self.empty));
        Pair { sides, rows: self.rows, only: comparison.only.as_ref() }
    }

    fn group_hash(&self, group: &GroupKey) -> u64 {
        self.layout.group_hash((group.period, group.name.as_deref()))
    }

    /// The records of an input, if they are all of it and can be read again.
    fn again(&self, at: usize) -> Option<&Input> {
        let data = &self.inputs[at];
        data.input().filter(|input| data.saved().is_empty() && pass::is_allowed_again(input, self.settings))
    }

    /// Counts the leading keys again where counts are not exact. Returns whether the sides are still whole.
    fn recount(&mut self, comparisons: &mut [Comparison]) -> Result<bool> {
        let is_inexact = |at| self.sides.iter().any(|(place, side)| place.0 == at && !side.is_exact());
        let loose: Vec<_> =
            (0..self.inputs.len()).filter(|&at| is_inexact(at) && self.again(at).is_some()).collect();
        if loose.is_empty() || comparisons.iter().all(|c| !c.verdict.uncertain && c.verdict.has_exact_rows())
        {
            return Ok(true);
        }
        let len =
            (self.settings.memory / BYTES_PER_LISTED / comparisons.len()).max(self.rows.saturating_mul(4));
        let mut only = Table::with_limit(usize::MAX);
        for comparison in &mut *comparisons {
            let shortlist = self.pair(comparison).shortlist(&comparison.verdict, len);
            for group in comparison.places.iter().map(|(_, group)| self.group_hash(group)) {
                shortlist.hashes.iter().for_each(|(hash, ())| _ = only.entry(listed(group, hash)));
            }
            comparison.only = Some(shortlist);
        }
        let question = top::Leaders::<W>::new(self.rows);
        for &at in &loose {
            self.sides.retain(|place, _| place.0 != at);
            let recount = |input: &_| read::input(&question, self.layout, input, self.settings, Some(&only));
            let Some(gathered) = pass::again(self.again(at), self.settings, recount)? else {
                return Ok(false);
            };
            let side = |(group, Parts { summaries, .. })| ((at, group), Side::new(summaries));
            self.sides.extend(gathered.groups.into_iter().map(side));
        }
        for comparison in comparisons {
            let pair = self.pair(comparison);
            if (0..2).all(|side| pair.sides[side].is_exact() || !loose.contains(&comparison.places[side].0)) {
                comparison.verdict = pair.verdict([&comparison.verdict.leaders], false);
            }
        }
        Ok(true)
    }

    /// Offers the key of every record to the comparisons that may lack one for want of its bytes.
    fn name(&self, comparisons: &mut [Comparison]) -> Result<()> {
        let mut wanting: Vec<_> = comparisons.iter_mut().filter(|c| c.verdict.unnamed).collect();
        if wanting.is_empty() {
            return Ok(());
        }
        let (mut found, mut all_named) = (vec![Vec::<Leaders>::new(); wanting.len()], true);
        let mut by_group = HashMap::<_, Vec<_>>::new();
        for (index, comparison) in wanting.iter().enumerate() {
            for (at, group) in &comparison.places {
                by_group
                    .entry((*at, self.group_hash(group)))
                    .or_default()
                    .push((index, self.pair(comparison)));
            }
        }
        for at in 0..self.inputs.len() {
            let layout = self.layout;
            let offer = |(found, periods): &mut (HashMap<usize, Leaders>, Vec<i64>), batch: &Batch| {
                layout.periods(batch, periods);
                for (row, key) in batch.texts(0).iter().enumerate().filter(|(_, key)| !key.is_empty()) {
                    let group = layout.group_hash(layout.group(batch, periods, row));
                    for (index, pair) in by_group.get(&(at, group)).into_iter().flatten() {
                        pair.offer(found.entry(*index).or_default(), layout.hashing.hash(key), key);
                    }
                }
                Ok(())
            };
            let read = |input: &_| {
                pass::run(input, &layout.request, pass::Order::Any, self.settings, Default::default, offer)
            };
            let threads = pass::again(self.again(at), self.settings, read)?;
            all_named &= threads.is_some();
            for (index, leaders) in
                threads.into_iter().flat_map(|(_, threads)| threads).flat_map(|thread| thread.0)
            {
                found[index].push(leaders);
            }
        }
        for (comparison, found) in wanting.iter_mut().zip(found) {
            let earlier = found.iter().chain([&comparison.verdict.leaders]);
            comparison.verdict = self.pair(comparison).verdict(earlier, all_named);
        }
        Ok(())
    }
}
