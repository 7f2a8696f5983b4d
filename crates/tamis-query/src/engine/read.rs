//! Fills a question's summaries from raw inputs and from saved summaries.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use tamis::sketch::{Budgeted, Distinct};
use tamis::table::Table;
use tamis::{AnySummary, GroupKey, Summary};
use tamis_input::{Input, Tally};

use super::worker::{Shared, Worker};
use super::{Layout, Parts, Pool, Question, SHARDS};
use crate::period::Extent;
use crate::{Data, Error, Result, Settings, pass};

/// Everything that has been read.
pub(crate) struct Gathered<S> {
    pub tally: Tally,
    pub missing: u64,
    /// If the question has no groups, exactly one without a name.
    pub groups: BTreeMap<GroupKey, Parts<S>>,
    pub extent: Extent,
    /// Some records may have been left out for want of a group.
    pub partial: bool,
    /// Every saved summary said how many records it had seen.
    pub counts_known: bool,
    /// At most how many different keys there are in all groups. Zero if that is not known.
    keys: f64,
}

impl<S: Budgeted> Gathered<S> {
    pub fn empty(layout: &Layout) -> Self {
        let groups = (!layout.is_grouped()).then(Default::default).into_iter().collect();
        Self {
            tally: Tally::default(),
            missing: 0,
            groups,
            extent: Extent::default(),
            partial: false,
            counts_known: true,
            keys: 0.0,
        }
    }

    /// A budget with room to spare for exact state.
    pub fn enough_memory<Q: Question>(
        &self,
        question: &Q,
        layout: &Layout,
        settings: &Settings,
    ) -> Option<usize> {
        let periods = self.extent.0.map_or(0, |(first, last)| last.abs_diff(first));
        let bytes = self.keys * question.bytes_per_key(self.tally.records as f64 / self.keys, periods);
        // A group's table may be a quarter full, and is charged double or held to half the budget.
        let bytes = if layout.is_grouped() { 6.0 * bytes + 2048.0 * self.groups.len() as f64 } else { bytes };
        let bytes = (bytes as usize).saturating_add(4 << 20).max(settings.memory.saturating_add(1));
        // Without groups, such sketches keep their stated accuracy under any budget.
        bytes.checked_next_power_of_two().filter(|_| layout.is_grouped() || !Q::MERGES_WITHOUT_LOSS)
    }
}

/// Reads the raw inputs once, and merges the saved summaries in.
pub(crate) fn everything<Q: Question>(
    question: &Q,
    layout: &Layout,
    data: &Data,
    settings: &Settings,
) -> Result<Gathered<Q::Summary>> {
    let raw = |settings| {
        data.input().map_or(Ok(Gathered::empty(layout)), |raw| input(question, layout, raw, settings, None))
    };
    if data.saved().is_empty() {
        return raw(settings);
    }
    // The union exists side by side with the shards, and then with each saved summary.
    let settings = Settings { memory: settings.memory / 2, ..settings.clone() };
    let mut gathered = raw(&settings)?;
    let pool = if layout.is_grouped() {
        pool_for(question, layout, settings.memory)?
    } else {
        Pool::new(question.blank(layout, settings.memory.max(Q::LEAST_PER_SHARD))?, None)
    };
    let hash = |group: &GroupKey| layout.group_hash((group.period, group.name.as_deref()));
    for (group, Parts { records, summaries }) in std::mem::take(&mut gathered.groups) {
        let join = |all: &mut _| summaries.into_iter().try_for_each(|part| question.join(all, &part));
        pool.visit(hash(&group), || group, records, join)??;
    }
    data.each_saved(|group, groups, saved| {
        let (saved, group) = (expect::<Q>(saved)?, layout.regroup(group, groups)?);
        gathered.partial |= groups.is_some_and(tamis::Groups::is_partial);
        let records = question.records_in(saved);
        gathered.counts_known &= records.is_some();
        gathered.tally.records = gathered.tally.records.saturating_add(records.unwrap_or(0));
        gathered.extent.join(question.extent_of(saved));
        gathered.extent.cover(group.period);
        Ok(pool.visit(hash(&group), || group, records.unwrap_or(0), |all| all.merge(saved))??)
    })?;
    Ok(Gathered { groups: pool.into_groups(), ..gathered })
}

fn expect<Q: Question>(saved: &dyn AnySummary) -> Result<&Q::Summary> {
    saved.downcast_ref().ok_or_else(|| {
        Error::Usage(format!(
            "its kind is {}, and this {} question needs {}",
            saved.kind(),
            Q::NAME,
            Q::Summary::KIND
        ))
    })
}

/// Groups share the budget, and one alone leaves room for its table to double. Otherwise each shard has its part.
fn pool_for<Q: Question>(question: &Q, layout: &Layout, memory: usize) -> Result<Pool<Q::Summary>> {
    Ok(match (layout.is_grouped(), question.starts_apart()) {
        (true, _) => Pool::new(question.blank(layout, memory / 2)?, Some(memory)),
        (false, true) => Pool::new(question.blank(layout, memory)?, None),
        (false, false) => {
            Pool::new(question.blank_shard(layout, (memory / SHARDS).max(Q::LEAST_PER_SHARD))?, None)
        }
    })
}

/// One pass over `input`, which counts all keys or `only` some.
pub(crate) fn input<Q: Question>(
    question: &Q,
    layout: &Layout,
    input: &Input,
    settings: &Settings,
    only: Option<&Table<()>>,
) -> Result<Gathered<Q::Summary>> {
    let pool = pool_for(question, layout, settings.memory)?;
    let shared = Shared { question, layout, pool, only, apart: AtomicBool::new(question.starts_apart()) };
    let (tally, workers) =
        pass::run(input, &layout.request, pass::Order::Any, settings, Worker::new, |worker, batch| {
            worker.take(&shared, batch)
        })?;
    let mut gathered = Gathered { tally, ..Gathered::empty(layout) };
    gathered.groups.append(&mut shared.pool.into_groups());
    let mut sample = Distinct::new();
    for worker in workers {
        gathered.extent.join(worker.extent);
        gathered.partial |= worker.partial;
        sample.merge(&worker.sample)?;
        if let Some(all) = gathered.groups.get_mut(&GroupKey::default()) {
            all.records += worker.own.records;
            all.summaries.extend(worker.own.summaries);
        }
    }
    gathered.keys = (sample.estimate().upper + 64.0) * SHARDS as f64;
    gathered.missing =
        gathered.tally.records - gathered.groups.values().map(|parts| parts.records).sum::<u64>();
    Ok(gathered)
}
