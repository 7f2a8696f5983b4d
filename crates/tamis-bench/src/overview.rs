//! Every kind of filter at one rate: a table, and a plot of speed against size.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use plotters::prelude::*;
use tamis::Hashing;
use tamis::filter::{Filter, KINDS, Kind, Maker};

use crate::measure::{Plan, Samples, percent, print_table};
use crate::plot;

/// How many keys are looked up in a turn.
const PROBES: u64 = 1_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// How many keys each filter holds
    #[arg(long, default_value_t = 10_000_000, value_parser = clap::value_parser!(u64).range(PROBES..))]
    keys: u64,
    /// The false-positive rate that each is asked for
    #[arg(long, default_value_t = 0.004)]
    fpr: f64,
    /// Draw the plot into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

struct Entry {
    filter: Box<dyn Filter>,
    bits_per_key: f64,
    build: Samples,
    hit: Samples,
    miss: Samples,
    false_positives: usize,
}

fn build(kind: &Kind, keys: &[u64], fpr: f64) -> Result<Box<dyn Filter>> {
    let mut hashes = [0; 1024];
    Ok(match kind.maker {
        Maker::Static(make) => {
            make(keys.iter().map(|key| Hashing::default().hash(key)).collect(), fpr, Hashing::default())?
        }
        Maker::Dynamic(make) => {
            let mut filter = make(keys.len() as u64, fpr, Hashing::default())?;
            for keys in keys.chunks(hashes.len()) {
                filter.insert_hashes(filter.any_hashing().hash_many(keys, &mut hashes))?;
            }
            filter
        }
    })
}

fn count_found(filter: &dyn Filter, keys: &[u64]) -> usize {
    let (mut hashes, mut found) = ([0; 1024], [false; 1024]);
    let count = |keys: &[u64]| {
        let found = &mut found[..keys.len()];
        filter.contains_hashes(filter.any_hashing().hash_many(keys, &mut hashes), found);
        found.iter().filter(|&&found| found).count()
    };
    keys.chunks(1024).map(count).sum()
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    let keys = Vec::from_iter(0..options.keys);
    let mut entries = Vec::new();
    for kind in KINDS {
        let (mut time, hit, miss): (Samples, _, _) = Default::default();
        let filter = time.time(keys.len(), || build(kind, &keys, options.fpr))?;
        let bits_per_key = 8.0 * filter.memory() as f64 / keys.len() as f64;
        entries.push(Entry { filter, bits_per_key, build: time, hit, miss, false_positives: 0 });
    }
    for round in 0..u64::from(plan.rounds) {
        let present = &keys[(round % (options.keys / PROBES) * PROBES) as usize..][..PROBES as usize];
        let absent = Vec::from_iter((options.keys + round * PROBES..).take(PROBES as usize));
        for Entry { filter, hit, miss, false_positives, .. } in &mut entries {
            let found = hit.time(present.len(), || count_found(&**filter, present));
            ensure!(found == present.len(), "{} lost a key", filter.kind());
            *false_positives += miss.time(absent.len(), || count_found(&**filter, &absent));
        }
    }
    let rows = entries.iter().map(|entry| {
        let figures = [entry.bits_per_key, entry.build.median(), entry.hit.median(), entry.miss.median()];
        let rate = percent(entry.false_positives as f64 / f64::from(plan.rounds) / PROBES as f64);
        [entry.filter.kind().into(), rate]
            .into_iter()
            .chain(figures.map(|figure| format!("{figure:.1}")))
            .collect()
    });
    let title = format!("{} million keys at a rate of {}%", options.keys as f64 / 1e6, 100.0 * options.fpr);
    print_table(&title, &["", "false positives", "bits per key", "build, ns", "hit, ns", "miss, ns"], rows);
    options
        .plot
        .as_ref()
        .map_or(Ok(()), |path| plot::page(path, (860, 560), |page| draw(page, &title, &entries)))
}

fn draw(page: &plot::Area, title: &str, entries: &[Entry]) -> Result<()> {
    let point = |entry: &Entry| (entry.bits_per_key, entry.hit.median().midpoint(entry.miss.median()));
    let (bits, times): (Vec<_>, Vec<_>) = entries.iter().map(point).unzip();
    let most = |figures: &[f64]| figures.iter().copied().fold(0.0, f64::max);
    let least_bits = bits.iter().copied().fold(f64::MAX, f64::min);
    let sizes = (0.85 * least_bits..1.5 * most(&bits))
        .log_scale()
        .with_key_points(vec![4.0, 6.0, 8.0, 10.0, 12.0, 16.0, 24.0, 32.0, 48.0, 64.0]);
    let times_axis = (0.0..1.1 * most(&times), "ns per look-up, half of them hits");
    let mut chart = plot::chart(page, title, (sizes, "bits per key"), times_axis)?;
    chart.draw_series(entries.iter().map(|entry| {
        // A name stands to the right of its point, or above it if another point is in the way.
        let (x, y) = point(entry);
        let crowded = entries
            .iter()
            .map(point)
            .any(|other| x < other.0 && other.0 < 1.3 * x && (other.1 - y).abs() < 0.03 * most(&times));
        let name = Text::new(entry.filter.kind(), if crowded { (-24, -22) } else { (8, -6) }, plot::FONT);
        EmptyElement::at(point(entry)) + Circle::new((0, 0), 4, plot::BLUE.filled()) + name
    }))?;
    Ok(())
}
