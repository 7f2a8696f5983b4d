//! PIE and DISPERSE, beside their baselines and their own predictions.

use anyhow::Result;
use tamis::share::{DisperseRecorder, DisperseShare, Layout, PieRecorder, PieShare, Recorder, Terms};

use super::files::{Baseline, INVERTIBLE_CELL};
use super::score::{self, COLUMNS, Score};
use super::workloads::{BASE, CROWD, EDGE, LONG, LOW, Workload, integer};
use crate::measure::{Plan, percent, print_table};

#[derive(Clone, Copy)]
enum Method {
    /// With 3 hashes, and the cells, the bits of share and of print, and the trials of a [`Layout`].
    Pie(usize, u32, u32, u32),
    Disperse(usize, u32, u32, u32),
    /// With the sizes that the library chooses for this capacity.
    UsualPie(u64),
    UsualDisperse(u64),
    Other(Baseline),
}
use Method::*;

impl Method {
    fn score(self, workload: &Workload, seeds: u64) -> Result<Score> {
        let sized = |terms, keys| Terms { capacity: Some(keys), ..terms };
        match self {
            Pie(places, share_bits, print_bits, trials) => {
                score::shares::<PieShare>(workload, seeds, integer, |terms| {
                    let layout = Layout { places, share_bits, print_bits, trials };
                    PieRecorder::with_layout(sized(terms, CAPACITY), 3, layout)
                })
            }
            Disperse(places, share_bits, print_bits, trials) => {
                score::shares::<DisperseShare>(workload, seeds, integer, |terms| {
                    let layout = Layout { places, share_bits, print_bits, trials };
                    DisperseRecorder::with_layout(sized(terms, CAPACITY), layout)
                })
            }
            UsualPie(keys) => {
                score::shares::<PieShare>(workload, seeds, integer, |terms| Recorder::new(sized(terms, keys)))
            }
            UsualDisperse(keys) => score::shares::<DisperseShare>(workload, seeds, integer, |terms| {
                Recorder::new(sized(terms, keys))
            }),
            Other(baseline) => Ok(baseline.score(workload, seeds)),
        }
    }

    fn name(self) -> String {
        let decoder = |trials| if trials == 1 { "plain" } else { "tuned" };
        match self {
            Pie(m, r, p, trials) => format!("PIE {}, m {m}, r {r}, p {p}", decoder(trials)),
            Disperse(m, r, p, trials) => format!("DISPERSE {}, m {m}, r {r}, p {p}", decoder(trials)),
            UsualPie(keys) => format!("PIE, capacity {keys}"),
            UsualDisperse(keys) => format!("DISPERSE, capacity {keys}"),
            Other(Baseline::Sorted) => "sorted list".into(),
            Other(Baseline::Invertible(cells)) => format!("invertible Bloom, {cells} cells"),
            Other(Baseline::KBloom(cells)) => format!("k-Bloom, {cells} cells"),
            Other(Baseline::CountMin(bits)) => format!("count-min with Bloom, {} Kb", bits / 1000),
        }
    }
}

/// No part of the base workload has more keys.
const CAPACITY: u64 = 4400;

fn table(plan: &Plan, title: &str, runs: impl IntoIterator<Item = (Method, Workload, u64)>) -> Result<()> {
    if plan.includes(title) {
        let row = |(method, workload, seeds): (Method, Workload, u64)| {
            let names = [method.name(), workload.name.into(), seeds.to_string()];
            Ok(names.into_iter().chain(method.score(&workload, seeds)?.cells()).collect())
        };
        let rows = runs.into_iter().map(row).collect::<Result<Vec<_>>>()?;
        print_table(title, &[&["method", "workload", "seeds"], &COLUMNS[..]].concat(), rows);
    }
    Ok(())
}

/// With the threshold raised by one, the persistent keys of `edge` are a part short of it.
fn promises(plan: &Plan) -> Result<()> {
    let (title, mut rows) = ("False reports and lower bounds", Vec::new());
    if !plan.includes(title) {
        return Ok(());
    }
    for method in [UsualPie(CAPACITY), UsualDisperse(CAPACITY)] {
        for (mut workload, min) in [(EDGE, 41), (BASE, 40), (LOW, 10)] {
            workload.min = min;
            let figures = method.score(&workload, 5)?.promises().map(percent);
            rows.push(
                [method.name(), workload.name.into(), min.to_string()].into_iter().chain(figures).collect(),
            );
        }
    }
    print_table(
        title,
        &["method", "workload", "min", "reported of those a part short", "predicted", "lower too high"],
        rows,
    );
    Ok(())
}

pub fn run(plan: &Plan) -> Result<()> {
    let published = [
        Disperse(1100, 2, 12, 1),
        Disperse(1100, 3, 9, 32),
        Pie(40_000, 4, 10, 1),
        Pie(20_000, 4, 6, 1),
        Pie(20_000, 4, 3, 16),
        Other(Baseline::Sorted),
        Other(Baseline::Invertible(5400)),
        Other(Baseline::KBloom(12_000)),
    ];
    table(plan, "PIE, DISPERSE and their baselines", published.map(|method| (method, BASE, 10)))?;

    let loads =
        [(BASE, CAPACITY, 10), (EDGE, 4100, 10), (CROWD, 4200, 3), (LOW, CAPACITY, 3), (LONG, 2500, 1)];
    let usual = [UsualPie, UsualDisperse]
        .into_iter()
        .flat_map(|method| loads.map(|(workload, capacity, seeds)| (method(capacity), workload, seeds)));
    table(plan, "PIE and DISPERSE with their usual sizes", usual)?;

    promises(plan)?;

    // A smaller filter loses more cells, so each holds more of the code.
    let sizes = [(100_000, 8), (200_000, 5), (300_000, 4), (400_000, 4), (500_000, 4), (600_000, 4)];
    let alike = sizes.into_iter().flat_map(|(bits, share_bits)| {
        let pie = Pie(bits / (share_bits as usize + 7), share_bits, 6, 1);
        [pie, Other(Baseline::Invertible(bits / INVERTIBLE_CELL)), Other(Baseline::CountMin(bits))]
    });
    table(plan, "PIE and its baselines at 100 to 600 Kb", alike.map(|method| (method, BASE, 5)))?;

    let title = "The least that misses 3.5% and reports 3.5% falsely";
    let mut least = Vec::new();
    let ladders: [fn(usize) -> Baseline; 3] = [
        |step| Baseline::CountMin(25_000 * step),
        |step| Baseline::KBloom(250 * step),
        |step| Baseline::Invertible(100 * step),
    ];
    for ladder in ladders.into_iter().filter(|_| plan.includes(title)) {
        let steps = Vec::from_iter((10..100).map(ladder));
        let falls_short = |baseline: &Baseline| {
            let score = baseline.score(&BASE, 3);
            score.missed().max(score.below()) > 0.035
        };
        least.extend(
            steps.get(steps.partition_point(falls_short)).map(|&baseline| (Other(baseline), BASE, 3)),
        );
    }
    table(plan, title, least)
}
