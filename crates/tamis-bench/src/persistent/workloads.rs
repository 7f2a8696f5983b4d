//! Keys whose persistence falls with their rank.

use crate::keys::SplitMix;

/// Key `i` of `keys` is in `scale / i` of the parts, but in at least one and at most `cap`.
#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub parts: u32,
    /// The parts that make a key persistent.
    pub min: u32,
    keys: u64,
    scale: u64,
    cap: u64,
    /// A key's parts are consecutive.
    runs: bool,
    /// Each part has up to so many times the usual number of keys, by keys of its own.
    spread: f64,
}

pub const BASE: Workload = Workload {
    name: "base",
    parts: 60,
    min: 40,
    keys: 100_000,
    scale: 40_000,
    cap: 60,
    runs: false,
    spread: 1.0,
};
/// Every persistent key is in just enough parts.
pub const EDGE: Workload = Workload { name: "edge", cap: 40, ..BASE };
/// Every key is persistent, and in just enough parts.
pub const CROWD: Workload = Workload { name: "crowd", keys: 6000, scale: 240_000, ..EDGE };
pub const RUNS: Workload = Workload { name: "runs", runs: true, ..BASE };
pub const LOW: Workload = Workload { name: "low", min: 10, ..BASE };
pub const BIG: Workload = Workload { name: "big", keys: 1_000_000, scale: 400_000, ..BASE };
pub const LONG: Workload =
    Workload { name: "long", parts: 1000, min: 400, keys: 1_000_000, scale: 200_000, cap: 1000, ..BASE };
pub const LONG_RUNS: Workload = Workload { name: "long-runs", runs: true, ..LONG };
pub const UNEVEN: Workload = Workload { name: "uneven", spread: 100.0, ..BASE };

/// The keys of each part, by rank, and the generator that made them.
pub struct Drawn {
    pub parts: Vec<Vec<u64>>,
    pub draws: SplitMix,
}

impl Workload {
    pub fn draw(&self, seed: u64) -> Drawn {
        let (mut draws, all) = (SplitMix(seed), u64::from(self.parts));
        let mut parts = vec![Vec::new(); self.parts as usize];
        for rank in 1..=self.keys {
            let (key, mut left) = (draws.word(), (self.scale / rank).clamp(1, self.cap));
            if self.runs {
                parts[draws.below(all - left + 1) as usize..][..left as usize]
                    .iter_mut()
                    .for_each(|part| part.push(key));
            }
            while !self.runs && left > 0 {
                let part = &mut parts[draws.below(all) as usize];
                if part.last() != Some(&key) {
                    part.push(key);
                    left -= 1;
                }
            }
        }
        for (at, part) in parts.iter_mut().enumerate() {
            let len = part.len() as f64 * self.spread.powf(at as f64 / (all - 1) as f64);
            part.resize_with(len as usize, || draws.word());
        }
        Drawn { parts, draws }
    }
}

/// A string of 24 to 86 letters that stands for `key`.
pub fn url(key: u64) -> Vec<u8> {
    let mut draws = SplitMix(key);
    let len = 24 + draws.below(32) + draws.below(32);
    (0..len).map(|_| b'a' + draws.below(26) as u8).collect()
}

pub fn integer(key: u64) -> Vec<u8> {
    key.to_string().into()
}
