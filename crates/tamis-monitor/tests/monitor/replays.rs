//! With instant delivery, no step breaks the guarantee.

use std::collections::HashMap;

use fastrand::Rng;
use tamis::sketch::CounterGrid;
use tamis_monitor::function::{Count, Gauge, Linear, Sketch, Update};
use tamis_monitor::{Event, Function, Goal, Interval, Monitor, Outcome, Protocol, Simulation};

use crate::{Record, figure_of, figures, track};

/// Skewed sites, bursts at one of them, deletions, late events and a gap. `check` sees the events in the window.
fn replay(
    monitor: &Monitor,
    seed: u64,
    steps: i64,
    mut check: impl FnMut(&mut Simulation, Vec<&Record>),
) -> Outcome {
    let rng = &mut Rng::with_seed(seed);
    let (sites, mut held) = (rng.usize(1..9), Vec::<(usize, i64, Record)>::new());
    let mut simulation = Simulation::new(monitor, sites).unwrap();
    for step in 0..steps {
        let (now, is_burst) =
            (step / 150 + if step > steps * 3 / 4 { 1000 } else { 0 }, step / 1500 % 3 == 1);
        simulation.advance(now).unwrap();
        if rng.u8(..5) == 0 && !held.is_empty() {
            let (site, pane, record) = held.swap_remove(rng.usize(..held.len()));
            simulation.remove(site, &record.event(), pane).unwrap();
        } else {
            let site = if is_burst && rng.bool() { 0 } else { (sites as f64 * rng.f64().powi(2)) as usize };
            let (pane, record) =
                (now - rng.i64(0..40) / 30 * rng.i64(0..30), Record::random(rng, f64::from(is_burst)));
            simulation.add(site, &record.event(), pane).unwrap();
            held.push((site, pane, record));
        }
        if step % 25 == 24 {
            simulation.tick().unwrap();
        }
        if step % 1000 == 999 {
            held.retain(|(_, pane, _)| monitor.panes().is_none_or(|panes| *pane > now - i64::from(panes)));
            check(&mut simulation, held.iter().map(|(.., record)| record).collect());
        }
    }
    simulation.outcome()
}

#[test]
fn no_step_breaks_the_guarantee() {
    let unguarded = Protocol::Fgm { guard: false, rounding: true };
    for (seed, (name, make)) in (0..).step_by(100).zip(figures()) {
        let mut middle = Vec::new();
        let tracked = make(track(0.2)).unwrap().with_window(20).unwrap();
        replay(&tracked, seed, 5000, |sites, _| middle.extend(sites.outcome().truth));
        middle.sort_by(f64::total_cmp);
        let threshold = middle[middle.len() / 2];
        let band = 0.05 * threshold.abs();
        let goals = [track(0.2), Goal::Above { threshold, band }, Goal::Below { threshold, band }];
        let protocols = [Protocol::default(), unguarded, Protocol::Geometric, Protocol::Spheres];
        let (mut checked, mut firing) = (0, [false; 2]);
        for (seed, (goal, protocol)) in
            (seed..).zip(goals.into_iter().flat_map(|goal| protocols.map(|p| (goal, p))))
        {
            let Ok(whole) = make(goal).unwrap().with_protocol(protocol) else { continue };
            for monitor in [whole.clone(), whole.clone().with_window(20).unwrap()] {
                let outcome = replay(&monitor, seed, 6000, |sites, records| {
                    let (truth, found) = (figure_of(&whole, records), sites.outcome().truth);
                    assert!(truth == found || (truth.unwrap() - found.unwrap()).abs() < 1e-9, "{name}");
                    firing[usize::from(sites.reading().firing)] = true;
                });
                assert_eq!(outcome.violations, 0, "{name}, {goal:?}, {protocol:?}");
                checked += outcome.steps - outcome.deferred;
            }
        }
        assert!(checked > 5000 && firing == [true; 2], "{name}: {checked} {firing:?}");
    }
}

/// A function whose sites forget to scale their drift by the number of sites.
struct Unscaled(Linear);

impl Function for Unscaled {
    fn size(&self) -> usize {
        self.0.size()
    }

    fn update(&self, event: &Event) -> Update {
        self.0.update(event)
    }

    fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>) {
        self.0.cells(update, cells);
    }

    fn value(&self, state: &[Count]) -> Option<f64> {
        self.0.value(state)
    }

    fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        let zone = std::sync::Mutex::new(self.0.zone(reference, bounds)?);
        Some(Box::new(move |drift: &[Count], scale: f64| zone.lock().unwrap().at(drift, scale.min(1.0))))
    }
}

#[test]
fn the_check_catches_a_zone_that_is_not_safe_and_periodic_shipping() {
    let violations =
        |monitor: Monitor| (0..3).map(|seed| replay(&monitor, seed, 6000, |_, _| ()).violations).sum::<u64>();
    assert!(violations(Monitor::new(Unscaled(Linear::count()), track(0.2)).unwrap()) > 1000);
    let tight = Monitor::new(Linear::count(), track(0.001)).unwrap();
    assert!(
        violations(tight.clone().with_protocol(Protocol::Periodic).unwrap()) > 1000 && violations(tight) == 0
    );
}

#[test]
fn top_keys_lists_all_above_its_share_and_none_far_below() {
    let monitor = Monitor::top(0.06, Goal::Track { relative: 0.0, absolute: 0.03 }).unwrap();
    for monitor in [monitor.clone(), monitor.with_window(40).unwrap()] {
        let outcome = replay(&monitor, 1, 40_000, |sites, records| {
            let (mut shares, listed) = (HashMap::<_, f64>::new(), sites.keys());
            records.iter().for_each(|record| {
                *shares.entry(record.key.as_bytes()).or_default() += 1.0 / records.len() as f64
            });
            let is_listed = |key: &[u8]| listed.iter().any(|row| row.key == key);
            assert!(shares.iter().all(|(key, &share)| share <= 0.06 || is_listed(key)) && !listed.is_empty());
            assert!(
                listed
                    .iter()
                    .all(|row| shares[&row.key[..]] >= 0.03 && row.interval.contains(shares[&row.key[..]]))
            );
        });
        assert!(outcome.violations == 0 && outcome.steps - outcome.deferred > 10_000, "{outcome:?}");
    }
}

#[test]
fn top_keys_holds_a_bounded_number_of_keys_over_all_time() {
    let monitor = Monitor::top(0.2, track(0.5)).unwrap();
    let (mut sites, mut site) = (Simulation::new(&monitor, 1).unwrap(), tamis_monitor::Site::new(&monitor));
    for at in 0..100_000 {
        let record = Record {
            key: if at % 4 == 0 { "x".repeat(300) } else { at.to_string() },
            event: Event::default(),
        };
        sites.add(0, &record.event(), 0).and_then(|()| sites.tick()).unwrap();
        site.add(&record.event(), 0);
    }
    assert_eq!((sites.violations(), sites.keys().len()), (0, 1));
    assert!(site.save().len() < 30_000, "{}", site.save().len());
}

#[test]
fn the_guard_keeps_a_hostile_stream_near_the_cost_of_shipping() {
    let sketch = Sketch::self_join(CounterGrid::new(64, 7).unwrap()).unwrap();
    let cost = |protocol| {
        let monitor = Monitor::new(sketch.clone(), track(0.01)).unwrap().with_window(3).unwrap();
        let outcome = replay(&monitor.with_protocol(protocol).unwrap(), 5, 20_000, |_, _| ());
        assert_eq!(outcome.violations, 0);
        outcome.traffic.bytes() as f64 / (1.05 * outcome.centralized as f64 + 5.0 * 8.0 * 4.0 * 448.0)
    };
    assert!(cost(Protocol::default()) <= 1.0 && cost(Protocol::Fgm { guard: false, rounding: false }) > 2.0);
}

#[test]
fn a_thousand_sites_keep_the_guarantee_in_silence() {
    let (rng, monitor) = (&mut Rng::with_seed(1), Monitor::new(Linear::share(), track(0.1)).unwrap());
    let mut sites = Simulation::unconnected(&monitor, 1000);
    for step in 0..1_200_000 {
        let event = Event::default().with_tests([rng.u32(..4_000_000) < 800_000 + step; 2]);
        sites.add(rng.usize(..1000), &event, 0).unwrap();
        match step {
            200_000 => sites.connect().unwrap(),
            _ if step % 1000 == 0 => sites.tick().unwrap(),
            _ => {}
        }
    }
    let outcome = sites.outcome();
    assert!(outcome.violations == 0 && outcome.traffic.rounds > 2 && outcome.deferred == 0, "{outcome:?}");
    assert!(outcome.traffic.bytes() < outcome.centralized / 10, "{outcome:?}");
}
