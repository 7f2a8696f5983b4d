//! What a window adds to the summary in its panes.

use anyhow::{Context, Result};
use tamis::sketch::{Distinct, ExponentialHistogram, Window};

use super::{BATCH, STREAM};
use crate::keys::BenchKey;
use crate::measure::{Plan, Samples, print_table};

pub fn run(plan: &Plan) -> Result<()> {
    case::<u64>(plan)?;
    case::<String>(plan)
}

/// Time is the number of the key: the window has 10 panes of 500,000.
fn case<K: BenchKey>(plan: &Plan) -> Result<()> {
    let title = format!("Windows, 10M {}", K::NAME);
    if !plan.includes(&title) {
        return Ok(());
    }
    let keys: Vec<_> = (0..STREAM).map(K::numbered).collect();
    let mut times: [Samples; 3] = Default::default();
    for _ in 0..plan.rounds {
        let mut whole = Distinct::with_error(0.01)?;
        let (mut window, mut count) =
            (Window::new(whole.clone(), 500_000, 10)?, ExponentialHistogram::new(5_000_000, 0.01)?);
        times[0].time(keys.len(), || keys.chunks(BATCH).for_each(|keys| whole.add_many(keys)));
        let mut batches = (0..).step_by(BATCH).zip(keys.chunks(BATCH));
        times[1]
            .time(keys.len(), || {
                batches.try_for_each(|(time, keys)| window.at(time).map(|pane| pane.add_many(keys)))
            })
            .context("a batch came late")?;
        times[2].time(keys.len(), || (0..STREAM).try_for_each(|time| count.add(time.into(), 1)))?;
    }
    let names = ["Distinct, no window", "Window of Distinct", "ExponentialHistogram, single"];
    let rows = names.iter().zip(&times).map(|(name, time)| vec![name.to_string(), time.beside(&times[0])]);
    print_table(&title, &["", "ns per key"], rows);
    Ok(())
}
