//! Judges estimates and rates. Every tolerance is 4.5 standard deviations of the figure being
//! judged, so it comes from the number of trials. Seeds are fixed, so a failure repeats.

use std::ops::Range;

use tamis::{Certainty, Estimate, Hashing};

pub const SEEDS: u64 = 1_000;
const TOLERANCE: f64 = 4.5;

/// The hashing of each trial.
pub fn hashings() -> impl Iterator<Item = Hashing> {
    (0..SEEDS).map(Hashing::with_seed)
}

/// Keys that differ in as little as they can, which is what shows up a weak hash.
#[derive(Clone, Copy, Debug)]
pub enum Keys {
    Counters,
    /// Integers that differ only in their high bits.
    Strides,
    SharedPrefix,
}

impl Keys {
    pub const ALL: [Self; 3] = [Self::Counters, Self::Strides, Self::SharedPrefix];

    /// The hashes of the keys with these numbers.
    pub fn hashes(self, hashing: &Hashing, ids: Range<u64>) -> Vec<u64> {
        let mut text = *b"/users/00000000";
        let hash = |id: u64| match self {
            Self::Counters => hashing.hash(id),
            Self::Strides => hashing.hash(id << 32),
            Self::SharedPrefix => {
                for (place, letter) in text[7..].iter_mut().rev().enumerate() {
                    *letter = b'a' + (id >> (4 * place) & 15) as u8;
                }
                hashing.hash(text)
            }
        };
        ids.map(hash).collect()
    }
}

/// Independent estimates of one known figure.
pub struct Trials {
    name: String,
    truth: f64,
    estimates: Vec<Estimate>,
}

impl Trials {
    pub fn new(name: impl Into<String>, truth: f64, estimates: impl IntoIterator<Item = Estimate>) -> Self {
        Self { name: name.into(), truth, estimates: estimates.into_iter().collect() }
    }

    fn len(&self) -> f64 {
        self.estimates.len() as f64
    }

    fn mean_error(&self, power: i32) -> f64 {
        self.estimates.iter().map(|e| (e.value / self.truth - 1.0).powi(power)).sum::<f64>() / self.len()
    }

    /// The relative root-mean-square error.
    pub fn rmse(&self) -> f64 {
        self.mean_error(2).sqrt()
    }

    /// Checks the bias and the bounds, and that the relative error is no more than `sigma`.
    #[track_caller]
    pub fn assert_error_at_most(&self, sigma: f64) {
        let (name, bias, rmse) = (&self.name, self.mean_error(1), self.rmse());
        assert!(bias.abs() <= TOLERANCE * sigma / self.len().sqrt(), "{name}: bias {bias}, sigma {sigma}");
        assert!(rmse <= sigma * (1.0 + self.rmse_tolerance()), "{name}: error {rmse}, sigma {sigma}");
        self.assert_bounds_hold();
    }

    /// Also checks that the error is no less than `sigma`, which would be a fault too.
    #[track_caller]
    pub fn assert_error_is(&self, sigma: f64) {
        self.assert_error_at_most(sigma);
        let (name, rmse) = (&self.name, self.rmse());
        assert!(rmse >= sigma * (1.0 - self.rmse_tolerance()), "{name}: error {rmse}, sigma {sigma}");
    }

    fn rmse_tolerance(&self) -> f64 {
        TOLERANCE / (2.0 * self.len()).sqrt()
    }

    /// How many estimates leave the truth outside their bounds.
    pub fn misses(&self) -> u64 {
        self.estimates.iter().filter(|e| !(e.lower..=e.upper).contains(&self.truth)).count() as u64
    }

    /// Checks that the bounds hold as often as each estimate says.
    #[track_caller]
    pub fn assert_bounds_hold(&self) {
        let mut doubt = 0.0;
        for estimate in &self.estimates {
            assert!(
                (estimate.lower..=estimate.upper).contains(&estimate.value),
                "{}: {estimate:?}",
                self.name
            );
            match estimate.certainty {
                Certainty::Confidence(confidence) => doubt += 1.0 - confidence,
                _ => assert!((estimate.lower..=estimate.upper).contains(&self.truth), "{}", self.name),
            }
        }
        assert_rate_at_most(&self.name, self.misses(), self.estimates.len() as u64, doubt / self.len());
    }
}

fn deviations(events: u64, tries: u64, rate: f64) -> f64 {
    let expected = tries as f64 * rate;
    (events as f64 - expected) / (expected * (1.0 - rate)).sqrt().max(f64::MIN_POSITIVE)
}

/// A binomial test that `events` in `tries` come at no more than `rate`.
#[track_caller]
pub fn assert_rate_at_most(name: &str, events: u64, tries: u64, rate: f64) {
    assert!(deviations(events, tries, rate) <= TOLERANCE, "{name}: {events} in {tries} is above {rate}");
}

/// The same test on both sides.
#[track_caller]
pub fn assert_rate_is(name: &str, events: u64, tries: u64, rate: f64) {
    assert!(deviations(events, tries, rate).abs() <= TOLERANCE, "{name}: {events} in {tries} is not {rate}");
}

#[test]
fn the_harness_notices_small_faults() {
    let passes = |bias: f64, spread: f64, reach: f64| {
        let mut rng = fastrand::Rng::with_seed(0);
        let estimates = (0..SEEDS).map(|_| {
            let normal = (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
            let value = 100.0 + bias + spread * normal;
            Estimate::new(value, value - reach, value + reach, Certainty::Confidence(0.99))
        });
        let trials = Trials::new("made up", 100.0, estimates);
        std::panic::catch_unwind(|| trials.assert_error_is(0.01)).is_ok()
    };
    assert!(passes(0.0, 1.0, 2.58));
    assert!(
        !passes(0.25, 1.0, 9.0)
            && !passes(0.0, 1.2, 9.0)
            && !passes(0.0, 0.8, 9.0)
            && !passes(0.0, 1.0, 1.96)
    );
}
