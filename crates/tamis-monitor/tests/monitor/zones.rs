//! The figures are right, and their safe functions are safe and concave.

use std::collections::HashMap;

use fastrand::Rng;
use tamis::sketch::{CounterGrid, HyperLogLog};
use tamis_monitor::function::{Count, Gauge, Information, Linear, Quantile, Sketch, Variance};
use tamis_monitor::{Event, Function, Goal, Interval, Monitor, Simulation};

use crate::{Record, figure_of, functions, track};

fn cells(function: &dyn Function, record: &Record) -> Vec<(usize, Count)> {
    let mut cells = Vec::new();
    function.cells(function.update(&record.event()), &mut cells);
    cells
}

fn state(function: &dyn Function, rng: &mut Rng, len: usize, mood: f64) -> Vec<Count> {
    let mut state = vec![0; function.size()];
    (0..len)
        .flat_map(|_| cells(function, &Record::random(rng, mood)))
        .for_each(|(at, amount)| state[at] += amount);
    state
}

fn at(gauge: &mut Box<dyn Gauge>, drift: &[Count], scale: f64) -> f64 {
    gauge.restart(drift, scale);
    gauge.at(drift, scale)
}

fn assert_near(found: f64, expected: f64, error: f64) {
    assert!((found - expected).abs() <= error * expected.abs().max(1.0), "{found} is not {expected}");
}

#[test]
fn a_safe_function_is_concave_and_positive_only_within_bounds() {
    for (name, function) in functions() {
        let (rng, function, mut outcomes) = (&mut Rng::with_seed(1), &*function, [0; 2]);
        for _ in 0..150 {
            let (len, mood) = (1 << rng.u32(2..10), rng.f64());
            let reference = state(function, rng, len, mood);
            let value = function.value(&reference).unwrap();
            let mut width = || {
                if rng.u8(..5) == 0 { f64::INFINITY } else { (value.abs() + 0.1) * 1.5 * rng.f64().powi(2) }
            };
            let bounds = Interval { lower: value - width(), upper: value + width() };
            let Some(mut zone) = function.zone(&reference, bounds) else { continue };
            let mut spheres = function.spheres(&reference, bounds);
            assert!(at(&mut zone, &reference, 0.0) > 0.0, "{name}");
            for _ in 0..10 {
                let [real, other] = [(); 2].map(|()| {
                    let (len, mood) = (rng.usize(len * 3 / 4..len * 5 / 4), mood + 0.3 * (rng.f64() - 0.5));
                    state(function, rng, len, mood)
                });
                let drift =
                    |state: &[Count]| Vec::from_iter(state.iter().zip(&reference).map(|(x, e)| x - e));
                let (a, b) = (drift(&real), drift(&other));
                let is_within = function.value(&real).is_some_and(|value| bounds.contains(value));
                let is_safe = at(&mut zone, &a, 1.0) > 0.0;
                assert!(is_within || !is_safe, "{name}");
                outcomes[usize::from(is_safe)] += 1;
                // A join's zone takes its tangent at the reference, not at the nearest point.
                let has_sphere = spheres.as_mut().is_some_and(|spheres| at(spheres, &a, 1.0) > 1e-9);
                assert!(!has_sphere || is_within && (is_safe || name == "join"), "{name}");

                let (scale, sum) =
                    ((rng.f64() - 0.5) * 40f64.powf(rng.f64()), a.iter().zip(&b).map(|(a, b)| a + b));
                let ends = [at(&mut zone, &a, scale), at(&mut zone, &b, scale)];
                let middle = at(&mut zone, &Vec::from_iter(sum), scale / 2.0);
                let fuzz = 1e-7 * (1.0 + ends[0].abs() + ends[1].abs());
                assert!(middle.is_finite() && middle >= (ends[0] + ends[1]) / 2.0 - fuzz, "{name}");
            }
        }
        assert!(outcomes.iter().all(|&count| count > 50), "{name}: {outcomes:?}");
    }
}

#[test]
fn running_sums_equal_a_fresh_start_and_keep_to_their_steepness() {
    for (name, function) in functions() {
        let (rng, function) = (&mut Rng::with_seed(2), &*function);
        let reference = state(function, rng, 5001, 0.3);
        let value = function.value(&reference).unwrap();
        let bounds = Interval { lower: value - 0.5 * value.abs(), upper: value + 0.5 * value.abs() };
        let make =
            || [function.zone(&reference, bounds), function.spheres(&reference, bounds), function.gauge()];
        assert!(make()[0].is_some(), "{name}");
        for (mut running, mut fresh) in make().into_iter().flatten().zip(make().into_iter().flatten()) {
            let mut drift = reference.clone();
            let mut last = at(&mut running, &drift, 1.0);
            for _ in 0..300 {
                running.shift(&mut drift, &cells(function, &Record::random(rng, 1.0)));
                let now = running.at(&drift, 1.0);
                assert_near(now, at(&mut fresh, &drift, 1.0), 1e-9);
                assert!(
                    (now - std::mem::replace(&mut last, now)).abs() <= running.steepness() * 1.000_001,
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn each_figure_is_what_its_name_says() {
    let rng = &mut Rng::with_seed(3);
    let records = Vec::from_iter((0..5000).map(|_| Record::random(rng, 0.2)));
    let figure = |monitor: tamis::Result<Monitor>| figure_of(&monitor.unwrap(), &records).unwrap();
    let (goal, mut values) =
        (track(0.1), Vec::from_iter(records.iter().map(|record| record.event.value as f64 / 1e6)));
    values.sort_by(f64::total_cmp);
    let mean = values.iter().sum::<f64>() / 5000.0;
    assert_near(figure(Monitor::new(Linear::mean(), goal)), mean, 1e-9);
    assert_near(figure(Monitor::new(Linear::sum(), goal)), 5000.0 * mean, 1e-9);
    assert_near(
        figure(Monitor::new(Variance, goal)),
        values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 5000.0,
        1e-9,
    );
    for (rank, at) in [(0.01, 49), (0.5, 2499), (0.99, 4949)] {
        assert_near(figure(Monitor::new(Quantile::new(rank, 0.01).unwrap(), goal)), values[at], 0.01);
    }

    let (mut counts, mut sketch) = (HashMap::<_, [f64; 2]>::new(), HyperLogLog::with_error(0.05).unwrap());
    for record in &records {
        counts.entry(&record.key).or_default()[usize::from(record.event.tests[0])] += 1.0;
        sketch.add(&record.key);
    }
    let sum = |term: fn([f64; 2]) -> f64| counts.values().copied().map(term).sum::<f64>();
    let grid = CounterGrid::new(4096, 7).unwrap();
    assert_near(
        figure(Monitor::new(Sketch::self_join(grid).unwrap(), goal)),
        sum(|[a, b]| (a + b).powi(2)),
        0.01,
    );
    assert_near(figure(Monitor::new(Sketch::join(grid).unwrap(), goal)), sum(|[a, b]| a * b), 0.01);
    let range = Sketch::range(grid, [tamis::Hashing::default().hash(1)]).unwrap();
    assert_near(figure(Monitor::new(range, goal)), counts[&"1".to_string()].iter().sum(), 0.01);
    let entropy = sum(|[a, b]| (a + b) / 5000.0 * (5000.0 / (a + b)).ln());
    assert_near(figure(Monitor::new(Information::entropy(1 << 18).unwrap(), goal)), entropy, 1e-3);
    assert_eq!(figure(Monitor::distinct(0.05, goal)), sketch.estimate().value);
    let most = counts.values().map(|[a, b]| a + b).fold(0.0, f64::max);
    assert_eq!(figure(Monitor::top(0.1, goal)), most / 5000.0);
}

#[test]
fn a_variance_keeps_its_digits_far_from_zero_and_at_the_limits() {
    for (values, variance) in [([8e12, 8e12 + 2.0], 1.0), ([-8e12, 8e12], 64e24)] {
        let record = |at: usize| Record {
            key: String::new(),
            event: Event::default().with_value(values[at % 2]).unwrap(),
        };
        let records = Vec::from_iter((0..1000).map(record));
        assert_near(
            figure_of(&Monitor::new(Variance, track(0.1)).unwrap(), &records).unwrap(),
            variance,
            1e-3,
        );
    }
}

#[test]
fn two_calm_sites_can_hide_a_high_mutual_information() {
    let tables = [[90, 3, 2, 5], [4, 2, 3, 91]];
    let local = tables.map(|table| Information::mutual().value(&table).unwrap());
    assert_eq!(local.map(|value| (1e3 * value) as u32), [104, 82]);

    let monitor = Monitor::new(Information::mutual(), Goal::Above { threshold: 0.4, band: 0.01 }).unwrap();
    let mut sites = Simulation::new(&monitor, 2).unwrap();
    for (site, table) in tables.into_iter().enumerate() {
        assert!(!sites.reading().firing);
        for _ in 0..100 {
            for (cell, count) in table.into_iter().enumerate() {
                let event = Event::default().with_tests([cell > 1, cell % 2 == 1]);
                (0..count).for_each(|_| sites.add(site, &event, 0).unwrap());
            }
            sites.tick().unwrap();
        }
    }
    let outcome = sites.outcome();
    assert_eq!(
        (outcome.reading.firing, (1e3 * outcome.truth.unwrap()) as u32, outcome.violations),
        (true, 494, 0)
    );
}

#[test]
fn senseless_settings_are_refused() {
    let goals = [track(0.0), track(1.0), track(f64::NAN), Goal::Above { threshold: 1.0, band: 0.0 }];
    assert!(goals.iter().all(|&goal| Monitor::new(Variance, goal).is_err()));
    assert!(Sketch::self_join(CounterGrid::new(8, 4).unwrap()).is_err() && Information::entropy(1).is_err());
    assert!(Quantile::new(1.0, 0.01).is_err() && Monitor::top(f64::NAN, track(0.1)).is_err());
    assert!(
        Monitor::new(Variance, track(0.1)).unwrap().with_protocol(tamis_monitor::Protocol::Spheres).is_err()
    );
}
