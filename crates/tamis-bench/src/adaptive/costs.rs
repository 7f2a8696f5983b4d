//! What learning costs in memory: the time of inserts and queries, and the traffic to the map.

use std::rc::Rc;

use anyhow::Result;
use tamis::Hashing;

use super::learners::{LEARNERS, Traffic, ask};
use super::queries::{self, QUERIES};
use crate::measure::{Plan, Samples, print_table};

/// 90% of 2^22 slots.
const KEYS: u64 = 3_774_873;

pub fn run(plan: &Plan) -> Result<()> {
    let title = "Learning, costs, 3.8M integers, per key";
    if !plan.includes(title) {
        return Ok(());
    }
    let (keys, streams) = (Vec::from_iter(0..KEYS), [queries::zipfian(), queries::uniform()]);
    let mut figures = LEARNERS.map(|_| <[Samples; 6]>::default());
    for round in 0..plan.rounds {
        for ((_, make), [insert, reads, writes, zipfian, uniform, bits]) in LEARNERS.iter().zip(&mut figures)
        {
            let traffic = Rc::<Traffic>::default();
            let mut filter = make(KEYS, Hashing::with_seed(round.into()), &traffic)?;
            insert.time(keys.len(), || {
                filter.add(&keys)?;
                // A map may put off its sorting until it is next read. That is a cost of the inserts.
                filter.take(0)?;
                filter.add(&[0])
            })?;
            for (samples, total) in
                [(reads, traffic.reads.get()), (writes, traffic.writes.get()), (bits, filter.bits().0)]
            {
                samples.push(total as f64 / KEYS as f64);
            }
            for (samples, stream) in [zipfian, uniform].into_iter().zip(&streams) {
                samples.time(QUERIES, || ask(&mut *filter, stream))?;
            }
        }
    }
    let rows = LEARNERS.iter().zip(&figures).map(|((name, _), figures)| {
        let shown = figures
            .iter()
            .zip([0, 2, 2, 1, 1, 2])
            .map(|(samples, digits)| format!("{:.digits$}", samples.median()));
        [name.to_string()].into_iter().chain(shown).collect()
    });
    let header =
        ["", "insert, ns", "map reads", "records written", "Zipf query, ns", "uniform query, ns", "bits"];
    print_table(title, &header, rows);
    Ok(())
}
