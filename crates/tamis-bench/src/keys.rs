//! The keys and values that the suites use.

use std::hash::Hash;
use std::net::Ipv4Addr;

use tamis::Key;

/// A type of key that Tamis and every peer accept.
pub trait BenchKey: Key + Hash + Ord + Clone + 'static {
    const NAME: &'static str;

    /// The key numbered `id`. Different numbers give different keys.
    fn numbered(id: u32) -> Self;

    /// The memory that a copy of it holds beyond its own size.
    fn heap_bytes(&self) -> usize;
}

impl BenchKey for u64 {
    const NAME: &'static str = "integers";

    fn numbered(id: u32) -> Self {
        id.into()
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

impl BenchKey for String {
    const NAME: &'static str = "strings";

    fn numbered(id: u32) -> Self {
        address(id).to_string()
    }

    fn heap_bytes(&self) -> usize {
        self.len()
    }
}

/// The address numbered `id`, scattered one to one over all addresses: 13.3 characters on average.
pub fn address(id: u32) -> Ipv4Addr {
    let spread = id.wrapping_add(1).wrapping_mul(0x9e37_79b1);
    Ipv4Addr::from_bits((spread ^ spread >> 15).wrapping_mul(0x85eb_ca6b))
}

/// A number below `keys`, where the chance of `n` falls off about as `(n + 1)^-exponent`.
pub fn zipf(random: &mut fastrand::Rng, keys: u32, exponent: f64) -> u32 {
    // Inverts the integral of x^-exponent from 1 to keys + 1.
    let (end, power, share) = (f64::from(keys) + 1.0, 1.0 - exponent, random.f64());
    let rank = if power == 0.0 {
        end.powf(share)
    } else {
        (1.0 + share * (end.powf(power) - 1.0)).powf(power.recip())
    };
    (rank as u32).clamp(1, keys) - 1
}

/// A latency in milliseconds: log-logistic around 80.
pub fn latency(random: &mut fastrand::Rng) -> f64 {
    let share = random.f64();
    80.0 * (share / (1.0 - share)).sqrt()
}

/// The SplitMix64 generator, by which the published workloads are defined.
pub struct SplitMix(pub u64);

impl SplitMix {
    const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

    /// Output number `index`, from 0, of the generator that starts at 0.
    pub fn output(index: u64) -> u64 {
        Self(index.wrapping_mul(Self::STEP)).word()
    }

    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(Self::STEP);
        tamis::key::mix(self.0)
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.word() % bound
    }
}
