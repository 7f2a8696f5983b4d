//! Every filter in one budget: its rates on listed and unlisted keys, and its times.

use anyhow::{Result, ensure};
use tamis::{Hashing, Key};

use super::contenders::{self, Contender, Job, LEARNED};
use super::workloads::{self, BITS_PER_KEY, Workload};
use crate::measure::{Plan, Samples, percent, print_table};

pub fn run(plan: &Plan) -> Result<()> {
    let with_learned = [contenders::all(), vec![LEARNED]].concat();
    case(plan, "Workload A, integers", workloads::a, &contenders::all())?;
    case(plan, "Workload A, URLs", workloads::a_as_urls, &contenders::all()[..3])?;
    case(plan, "Workload B", workloads::b, &contenders::all())?;
    case(plan, "Workload C, patterned", || workloads::c(90), &with_learned)?;
    case(plan, "Workload C, no pattern", || workloads::c(50), &[with_learned[0], LEARNED])
}

#[derive(Clone, Default)]
struct Figures {
    /// On the no list, the same by cost, on unlisted keys, and on look-alikes.
    rates: [Samples; 4],
    bits: Samples,
    build: Samples,
    /// Single hits and misses, then the same in batches.
    queries: [Samples; 4],
    batches: bool,
}

fn case<K: Key>(
    plan: &Plan,
    name: &str,
    load: fn() -> Workload<K>,
    contenders: &[Contender<K>],
) -> Result<()> {
    for (skewed, costs) in [(false, "uniform"), (true, "skewed")] {
        let title = format!("{name}, {costs} costs, {BITS_PER_KEY} bits per key");
        if !plan.includes(&title) {
            continue;
        }
        let load = load();
        let cost = |rank: usize| if skewed { 1.0 / rank as f64 } else { 1.0 };
        let costs = Vec::from_iter((1..=load.no.len()).map(cost));
        let (mut figures, mut listing) = (vec![Figures::default(); contenders.len()], Samples::default());
        // Each round has its own seed, since a few keys decide the rate by cost.
        for hashing in (0..plan.rounds).map(|round| Hashing::with_seed(round.into())) {
            let job = Job { yes: &load.yes, no: &load.no, costs: skewed.then_some(&costs), hashing };
            listing.time(load.yes.len(), || job.yes_list());
            for (contender, figures) in contenders.iter().zip(&mut figures) {
                figures.add(contender, &job, &load, &costs)?;
            }
        }
        let rates = 3 + usize::from(!load.look_alikes.is_empty());
        let base = &figures[0];
        let rows = contenders.iter().zip(&figures).map(|((name, _), ours)| {
            let mut row = vec![name.to_string(), format!("{:.2}", ours.bits.mean())];
            row.extend(ours.rates[..rates].iter().map(|rate| percent(rate.mean())));
            row.push(ours.build.beside(&base.build));
            let queries = ours.queries.iter().zip(base.queries[..2].iter().cycle());
            row.extend(queries.take(if ours.batches { 4 } else { 2 }).map(|(ours, base)| ours.beside(base)));
            row
        });
        let header = ["", "bits", "listed", "by cost", "unlisted", "look-alikes"];
        let header =
            [&header[..2 + rates], &["build, ns", "hit", "miss", "batch hit", "batch miss"]].concat();
        print_table(&title, &header, rows);
        println!("The YesList takes {:.1} ns of each build that starts from one.\n", listing.median());
    }
    Ok(())
}

impl Figures {
    fn add<K>(
        &mut self,
        (name, build): &Contender<K>,
        job: &Job<K>,
        load: &Workload<K>,
        costs: &[f64],
    ) -> Result<()> {
        let filter = self.build.time(load.yes.len(), || build(job))?;
        self.bits.push(filter.bits() as f64 / load.yes.len() as f64);
        let [hit, miss, batch_hit, batch_miss] = &mut self.queries;
        let mut ask = |keys: &[K], single: &mut Samples, batch: &mut Samples| {
            let (mut found, mut again) = (vec![true; keys.len()], vec![true; keys.len()]);
            single.time(keys.len(), || filter.single(keys, &mut found));
            self.batches = batch.time(keys.len(), || filter.batch(keys, &mut again));
            ensure!(!self.batches || found == again, "{name}: batch and single calls differ");
            Ok(found)
        };
        ensure!(!ask(&load.yes, hit, batch_hit)?.contains(&false), "{name} lost a key");
        let listed = ask(&load.no, miss, batch_miss)?;
        let mut untimed = |keys| ask(keys, &mut Samples::default(), &mut Samples::default());
        let share = |found: &[bool]| found.iter().filter(|&&found| found).count() as f64 / found.len() as f64;
        let paid: f64 = listed.iter().zip(costs).map(|(&found, cost)| f64::from(found) * cost).sum();
        let rates = [
            share(&listed),
            paid / costs.iter().sum::<f64>(),
            share(&untimed(&load.unlisted)?),
            share(&untimed(&load.look_alikes)?),
        ];
        self.rates.iter_mut().zip(rates).for_each(|(samples, rate)| samples.push(rate));
        Ok(())
    }
}
