//! Invertible Bloom filters with room for 1,000 differences.

use anyhow::Result;
use tamis::sketch::{Iblt, RatelessIblt};

use super::BATCH;
use crate::keys::BenchKey;
use crate::measure::{Plan, Samples, print_table};

const KEYS: u32 = 1_000_000;
const DIFFERENCES: u64 = 1000;

/// A key as `riblt` takes it: always of one length.
#[derive(Clone, Copy, Debug)]
struct Padded<const N: usize>([u8; N]);

impl<const N: usize> riblt::Symbol for Padded<N> {
    const BYTE_ARRAY_LENGTH: usize = N;

    fn encode_to_bytes(&self) -> Vec<u8> {
        self.0.into()
    }

    fn decode_from_bytes(bytes: &Vec<u8>) -> Self {
        Self(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
    }
}

pub fn run(plan: &Plan) -> Result<()> {
    case::<u64, 8>(plan, |key| Padded(key.to_le_bytes()))?;
    case::<String, 16>(plan, |key| riblt::Symbol::decode_from_bytes(&key.clone().into()))
}

fn case<K: BenchKey, const N: usize>(plan: &Plan, pad: impl Fn(&K) -> Padded<N>) -> Result<()> {
    let title = format!("Set difference, 1M {}", K::NAME);
    if !plan.includes(&title) {
        return Ok(());
    }
    let keys: Vec<_> = (0..KEYS).map(K::numbered).collect();
    let padded: Vec<_> = keys.iter().map(pad).collect();
    let (mut times, mut bytes): ([Samples; 3], _) = Default::default();
    for _ in 0..plan.rounds {
        let (mut rateless, mut fixed) = (RatelessIblt::new(DIFFERENCES)?, <Iblt>::new(DIFFERENCES)?);
        times[0].time(keys.len(), || keys.chunks(BATCH).for_each(|keys| rateless.add_many(keys)));
        times[1].time(keys.len(), || keys.chunks(BATCH).for_each(|keys| fixed.add_many(keys)));
        let cells = rateless.memory() / 32;
        let peer = times[2].time(keys.len(), || {
            let mut peer = riblt::RatelessIBLT::new(padded.iter().copied());
            peer.extend_coded_symbols(cells - 1);
            peer.coded_symbols
        });
        bytes = [rateless.memory(), fixed.memory(), peer.len() * (size_of_val(&peer[0]) + N)];
    }
    let rows = ["Tamis, rateless", "Tamis, fixed", "riblt"].iter().zip(&times).zip(bytes).map(
        |((name, time), bytes)| {
            vec![name.to_string(), time.beside(&times[0]), format!("{:.0}", bytes as f64 / 1e3)]
        },
    );
    print_table(&title, &["", "ns per key", "kB"], rows);
    Ok(())
}
