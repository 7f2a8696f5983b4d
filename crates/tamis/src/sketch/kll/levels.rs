//! The stack of compactors. A value on level `h` stands for `2^h` values of the stream.

use std::mem::take;

use crate::key::mix;

/// The least capacity of a level.
pub(crate) const MIN_CAPACITY: u16 = 8;

/// The values that so many levels hold together before one is compacted.
#[cfg(feature = "datasketches")]
pub(crate) fn capacity(k: u16, levels: usize) -> usize {
    (0..levels).map(|depth| level_capacity(k, depth)).sum()
}

/// `k` times 2/3 for each level from the top, rounded: the rule of Apache DataSketches' files.
fn level_capacity(k: u16, depth: usize) -> usize {
    let depth = depth.min(30) as u32;
    ((u64::from(k) << (depth + 1)) / 3u64.pow(depth)).div_ceil(2).max(MIN_CAPACITY.into()) as usize
}

#[derive(Clone, Debug)]
pub(super) struct Levels<S> {
    /// All but the first are sorted.
    levels: Vec<Vec<S>>,
    /// The capacity of each level, and their sum.
    capacities: Vec<usize>,
    capacity: usize,
    len: usize,
    k: u16,
    /// The state of a SplitMix64 generator.
    pub random: u64,
}

impl<S: Ord + Default> Levels<S> {
    pub fn new(k: u16, random: u64) -> Self {
        let mut empty =
            Self { levels: vec![Vec::new()], capacities: Vec::new(), capacity: 0, len: 0, k, random };
        empty.set_k(k);
        empty
    }

    pub fn k(&self) -> u16 {
        self.k
    }

    pub fn set_k(&mut self, k: u16) {
        self.k = k;
        self.capacities = (0..self.levels.len()).rev().map(|depth| level_capacity(k, depth)).collect();
        self.capacity = self.capacities.iter().sum();
    }

    pub fn all(&self) -> &[Vec<S>] {
        &self.levels
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn draw(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.random)
    }

    /// Adds values of the weight 1.
    #[inline(always)]
    pub fn extend(&mut self, values: impl ExactSizeIterator<Item = S>) {
        self.len += values.len();
        self.levels[0].extend(values);
    }

    /// Adds values of the weight `2^level`.
    pub fn insert(&mut self, level: usize, mut values: Vec<S>) {
        self.reach(level);
        self.len += values.len();
        if level == 0 {
            return self.levels[0].append(&mut values);
        }
        values.sort_unstable();
        merge_into(&mut self.levels[level], &mut values, 0, 1);
    }

    /// Compacts the lowest full levels until all fit together.
    #[inline(always)]
    pub fn settle(&mut self) {
        let mut from = 0;
        while self.len > self.capacity {
            from = self.compact_from(from);
        }
    }

    pub fn shrink(&mut self) {
        self.levels.iter_mut().for_each(Vec::shrink_to_fit);
    }

    fn reach(&mut self, level: usize) {
        if level >= self.levels.len() {
            self.levels.resize_with(level + 1, Vec::new);
            self.set_k(self.k);
        }
    }

    /// Moves every other value of the lowest full level up, and returns a level below which none is full.
    fn compact_from(&mut self, from: usize) -> usize {
        let height = self.levels.len();
        let is_full = |&level: &usize| self.levels[level].len() >= self.capacities[level];
        let level = (from..height).find(is_full).expect("they are over their capacity together");
        self.reach(level + 1);
        let mut values = take(&mut self.levels[level]);
        if level == 0 {
            values.sort_unstable();
        }
        let (odd, coin) = (values.len() % 2, self.draw() as usize % 2);
        merge_into(&mut self.levels[level + 1], &mut values[odd..], coin, 2);
        self.len -= values.len() / 2;
        values.truncate(odd);
        // Any level may swell while others are short, and together they would keep four times the room.
        values.shrink_to(MIN_CAPACITY.into());
        self.levels[level] = values;
        if level + 1 == height { 0 } else { level + 1 }
    }
}

/// Moves `from[first]` and each `step`th value after it into `into`. Both are sorted.
#[inline(always)]
fn merge_into<S: Ord + Default>(into: &mut Vec<S>, from: &mut [S], first: usize, step: usize) {
    let (mut old, mut new) = (into.len(), from.len() / step);
    into.reserve_exact(new);
    into.resize_with(old + new, S::default);
    while new > 0 && old > 0 {
        let (ours, theirs) = (&mut into[old - 1], &mut from[first + step * (new - 1)]);
        let is_ours = ours > theirs;
        into[old + new - 1] = take(std::hint::select_unpredictable(is_ours, ours, theirs));
        old -= usize::from(is_ours);
        new -= usize::from(!is_ours);
    }
    (0..new).for_each(|at| into[at] = take(&mut from[first + step * at]));
}
