//! The baselines that write a file for each part. Each gives its size, and the keys that it lists.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use tamis::bits::locate;
use tamis::key::mix;

use super::score::Score;
use super::workloads::{Workload, integer};

/// A baseline, with the cells or the bits of each part.
#[derive(Clone, Copy)]
pub enum Baseline {
    Sorted,
    Invertible(usize),
    KBloom(usize),
    CountMin(usize),
}

/// A count, the XOR of the keys, and the XOR of their checksums.
pub const INVERTIBLE_CELL: usize = 8 + 64 + 16;
const K_BLOOM_CELL: usize = 4 + 64;

impl Baseline {
    pub fn score(self, workload: &Workload, seeds: u64) -> Score {
        let (mut score, min) = (Score::default(), workload.min as usize);
        let spell = |keys: &Vec<u64>| Vec::from_iter(keys.iter().copied().map(integer));
        for parts in (1..=seeds).map(|seed| workload.draw(seed).parts) {
            let start = Instant::now();
            let (bits, keys) = match self {
                Self::Sorted => (parts.iter().map(|part| rice_bits(part)).sum(), often(parts.concat(), min)),
                Self::Invertible(len) => {
                    let listed = parts.iter().flat_map(|part| peel(cells(part, len)));
                    (parts.len() * len * INVERTIBLE_CELL, often(listed, min))
                }
                Self::KBloom(len) => (parts.len() * len * K_BLOOM_CELL, k_bloom(&parts, len, min)),
                Self::CountMin(bits) => (parts.len() * bits, count_min(&parts, bits, min)),
            };
            let (seconds, parts) = (start.elapsed().as_secs_f64(), Vec::from_iter(parts.iter().map(spell)));
            score.add(&parts, workload.min, bits as f64, &spell(&keys), seconds);
        }
        score
    }
}

fn often(keys: impl IntoIterator<Item = u64>, min: usize) -> Vec<u64> {
    let mut counts = HashMap::<_, usize>::new();
    keys.into_iter().for_each(|key| *counts.entry(key).or_default() += 1);
    counts.into_iter().filter(|&(_, count)| count >= min).map(|(key, _)| key).collect()
}

/// The length of the sorted keys' gaps in the best Rice code.
fn rice_bits(keys: &[u64]) -> usize {
    let sorted = Vec::from_iter(BTreeSet::from_iter(keys.iter().copied().chain([0])));
    let size = |low: u64| sorted.windows(2).map(|pair| ((pair[1] - pair[0]) >> low) + 1 + low).sum::<u64>();
    (32..64).map(size).min().unwrap_or(0) as usize
}

/// A place in each of `N` equal ranges of `len`.
fn places<const N: usize>(key: u64, len: usize) -> [usize; N] {
    std::array::from_fn(|nth| nth * (len / N) + locate(mix(mix(key) ^ (N + 8 * nth) as u64), len / N))
}

#[derive(Clone, Copy, Default)]
struct Cell {
    count: u8,
    keys: u64,
    checksums: u16,
}

fn toggle(cells: &mut [Cell], key: u64, change: i8) {
    for at in places::<3>(key, cells.len()) {
        let Cell { count, keys, checksums } = cells[at];
        let count = count.wrapping_add_signed(change);
        cells[at] = Cell { count, keys: keys ^ key, checksums: checksums ^ mix(key) as u16 };
    }
}

fn cells(keys: &[u64], len: usize) -> Vec<Cell> {
    let mut cells = vec![Cell::default(); len];
    keys.iter().for_each(|&key| toggle(&mut cells, key, 1));
    cells
}

fn peel(mut cells: Vec<Cell>) -> Vec<u64> {
    let (mut keys, mut open) = (Vec::new(), Vec::from_iter(0..cells.len()));
    while let Some(cell) = open.pop().map(|at| cells[at]) {
        if cell.count == 1 && cell.checksums == mix(cell.keys) as u16 {
            toggle(&mut cells, cell.keys, -1);
            open.extend(places::<3>(cell.keys, cells.len()));
            keys.push(cell.keys);
        }
    }
    keys
}

/// It asks only whether a count is 0, 1 or more, which 4 bits tell as well as 8.
fn k_bloom(parts: &[Vec<u64>], len: usize, min: usize) -> Vec<u64> {
    let filters = Vec::from_iter(parts.iter().map(|part| cells(part, len)));
    let alone = filters.iter().flatten().filter(|cell| cell.count == 1).map(|cell| cell.keys);
    let is_persistent = |&key: &u64| {
        let own = places::<3>(key, len);
        let may_hold = |cell: Cell| cell.count > 1 || cell.count == 1 && cell.keys == key;
        filters.iter().filter(|cells| own.iter().all(|&at| may_hold(cells[at]))).count() >= min
    };
    BTreeSet::from_iter(alone).into_iter().filter(is_persistent).collect()
}

/// A quarter of each part is a Bloom filter that drops repeats, and the rest three rows of bytes. The
/// parts' rows are added up. They cannot list keys, so every key that occurred is asked for, at no charge.
fn count_min(parts: &[Vec<u64>], bits: usize, min: usize) -> Vec<u64> {
    let len = 3 * bits / 4 / 8;
    let mut sums = vec![0; len];
    for part in parts {
        let (mut seen, mut counts) = (vec![false; bits / 4], vec![0u8; len]);
        for &key in part {
            if places::<4>(key, seen.len()).map(|at| std::mem::replace(&mut seen[at], true)).contains(&false)
            {
                places::<3>(key, len).into_iter().for_each(|at| counts[at] = counts[at].saturating_add(1));
            }
        }
        sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += usize::from(count));
    }
    let is_persistent = |&key: &u64| places::<3>(key, len).iter().all(|&at| sums[at] >= min);
    BTreeSet::from_iter(parts.concat()).into_iter().filter(is_persistent).collect()
}
