//! A batch of fingerprints in ascending order, so that those on one page share its read.

/// One fingerprint of a batch.
#[derive(Clone, Copy, Default)]
pub(super) struct Probe {
    pub fingerprint: u64,
    /// The copies that have been found.
    pub count: i64,
    /// Its place in the batch.
    pub at: u32,
}

/// The fingerprints of `hashes`, which are their top `bits` bits. Equal ones keep their order.
pub(super) fn sorted(hashes: &[u64], bits: u32) -> Vec<Probe> {
    // Hashes are even, so dealing them by their top bits leaves little to sort.
    let top = hashes.len().max(2).ilog2().min(bits).min(18);
    let bucket = |hash: u64| (hash >> (64 - top)) as usize;
    let mut next = vec![0u32; 1 << top];
    hashes.iter().for_each(|&hash| next[bucket(hash)] += 1);
    next.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
    let mut probes = vec![Probe::default(); hashes.len()];
    for (&hash, at) in hashes.iter().zip(0..) {
        let place = &mut next[bucket(hash)];
        probes[*place as usize] = Probe { fingerprint: hash >> (64 - bits), count: 0, at };
        *place += 1;
    }
    let mut start = 0;
    for end in next {
        probes[start..end as usize].sort_unstable_by_key(|probe| (probe.fingerprint, probe.at));
        start = end as usize;
    }
    probes
}
