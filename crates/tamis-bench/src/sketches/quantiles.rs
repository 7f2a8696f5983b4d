//! Quantiles of latencies, at one bound on the relative error.

use anyhow::{Context, Result};
use sketches_ddsketch::{Config, DDSketch};
use tamis::prelude::*;
use tamis::sketch::Quantiles;

use super::{BATCH, STREAM};
use crate::keys::latency;
use crate::measure::{Plan, Samples, percent, print_table};

pub fn run(plan: &Plan) -> Result<()> {
    let title = "Quantiles, 10M values";
    if !plan.includes(title) {
        return Ok(());
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut values: Vec<_> = (0..STREAM).map(|_| latency(&mut random)).collect();
    let mut times: [Samples; 3] = Default::default();
    let (mut batch, mut single, mut peer) = (Quantiles::new(), Quantiles::new(), DDSketch::default());
    for _ in 0..plan.rounds {
        (batch, single) = (Quantiles::new(), Quantiles::new());
        times[0].time(values.len(), || values.chunks(BATCH).try_for_each(|values| batch.add_many(values)))?;
        times[1].time(values.len(), || values.iter().try_for_each(|&value| single.add(value)))?;
        peer = DDSketch::new(Config::new(batch.relative_error(), 4096, 1e-9));
        times[2].time(values.len(), || values.iter().for_each(|&value| peer.add(value)));
    }

    values.sort_unstable_by(f64::total_cmp);
    let worst_error = |quantile: &dyn Fn(f64) -> Result<f64>| {
        (1..1000).try_fold(0.0, |worst: f64, step| {
            let truth = values[step * values.len() / 1000 - 1];
            anyhow::Ok(worst.max((quantile(step as f64 / 1e3)? / truth - 1.0).abs()))
        })
    };
    let results = [
        ("Tamis, batch", batch.memory(), worst_error(&|q| Ok(batch.quantile(q)?.value))?),
        ("Tamis, single", single.memory(), worst_error(&|q| Ok(single.quantile(q)?.value))?),
        ("sketches-ddsketch", 8 * peer.length(), worst_error(&|q| peer.quantile(q)?.context("it is empty"))?),
    ];
    let rows = results.into_iter().zip(&times).map(|((name, bytes, error), time)| {
        vec![name.into(), time.beside(&times[0]), format!("{:.0}", bytes as f64 / 1e3), percent(error)]
    });
    print_table(title, &["", "ns per value", "kB", "worst error of 999 quantiles"], rows);
    Ok(())
}
