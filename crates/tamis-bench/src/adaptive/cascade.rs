//! The cascade filter at several times its memory budget: times, and the traffic that they hide.

use anyhow::{Result, ensure};
use tamis_store::{CascadeFilter, CascadeOptions};

use crate::measure::{Plan, Samples, percent, print_table};

const TITLE: &str = "Cascade filter of 42M keys at 0.1%, in 8 MiB";
const KEYS: u64 = 42_000_000;
const MEMORY: usize = 8 << 20;
const QUERIES: u64 = 1 << 18;

/// One step's time, and its pages read and bytes written, for each key.
#[derive(Default)]
struct Step {
    name: String,
    time: Samples,
    figures: Vec<String>,
}

#[derive(Default)]
struct Steps(Vec<Step>);

impl Steps {
    /// Times `work` on `keys` keys. It may return how many of them matched.
    fn measure(
        &mut self,
        name: &str,
        filter: &mut CascadeFilter,
        keys: u64,
        work: impl FnOnce(&mut CascadeFilter) -> Result<Option<usize>>,
    ) -> Result<()> {
        let at = self.0.iter().position(|step| step.name == name).unwrap_or_else(|| {
            self.0.push(Step { name: name.into(), ..Step::default() });
            self.0.len() - 1
        });
        let before = filter.stats();
        let matched = self.0[at].time.time(keys as usize, || work(filter))?;
        let after = filter.stats();
        ensure!(after.memory <= MEMORY, "{name} took {} bytes", after.memory);
        let each = |total: u64| total as f64 / keys as f64;
        self.0[at].figures = vec![
            format!("{:.4}", each(after.pages_read - before.pages_read)),
            format!("{:.1}", each(after.bytes_written - before.bytes_written)),
            matched.map_or(String::new(), |matched| percent(each(matched as u64))),
            after.levels.to_string(),
            format!("{:.2}", 8.0 * after.disk as f64 / KEYS as f64),
            format!("{:.1}", after.disk as f64 / MEMORY as f64),
        ];
        Ok(())
    }

    fn query(&mut self, form: &str, filter: &mut CascadeFilter) -> Result<()> {
        for (what, first) in [("hit", 0), ("miss", KEYS)] {
            let keys: Vec<_> = (0..QUERIES).map(|at| first + at * (KEYS / QUERIES)).collect();
            for (how, batch) in [("single", 1), ("batch", keys.len())] {
                let mut found = vec![false; keys.len()];
                self.measure(&format!("{form}: {what}, {how}"), filter, QUERIES, |filter| {
                    let mut batches = keys.chunks(batch).zip(found.chunks_mut(batch));
                    batches.try_for_each(|(keys, found)| filter.contains_many(keys, found))?;
                    Ok(Some(found.iter().filter(|&&found| found).count()))
                })?;
            }
        }
        Ok(())
    }
}

pub fn run(plan: &Plan) -> Result<()> {
    if !plan.includes(TITLE) {
        return Ok(());
    }
    let (folder, mut steps) = (tempfile::tempdir()?, Steps::default());
    let options = CascadeOptions { memory: MEMORY, ..CascadeOptions::new(KEYS, 0.001) };
    for _ in 0..plan.rounds {
        let filter = &mut CascadeFilter::create(folder.path().join("cascade.tamis"), &options)?;
        steps.measure("insert and save", filter, KEYS, |filter| {
            for start in (0..KEYS).step_by(10_000) {
                filter.insert_many(&Vec::from_iter(start..start + 10_000))?;
            }
            Ok(filter.save().map(|()| None)?)
        })?;
        steps.query("levels", filter)?;
        steps.measure("compact and save", filter, KEYS, |filter| {
            Ok(filter.compact().and_then(|()| filter.save()).map(|()| None)?)
        })?;
        steps.query("compact", filter)?;
    }
    let header = ["", "ns", "pages read", "bytes written", "matched", "levels", "bits per key", "x budget"];
    let row = |step: Step| [vec![step.name, format!("{:.0}", step.time.median())], step.figures].concat();
    print_table(TITLE, &header, steps.0.into_iter().map(row));
    Ok(())
}
