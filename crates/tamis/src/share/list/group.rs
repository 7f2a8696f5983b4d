//! Rebuilds keys from the entries that have one prefix, some of which are other keys'.
//!
//! A trial solves the equations of a random few parts. Its key is believed only on *evidence*: the
//! share bits that it matches, less the bits that were free to choose in it and in the set of matching
//! parts. A key that nobody listed reaches `e` bits of that about once in `2^e` groups, however many are tried.

use super::super::code::Draws;
use super::super::solver::Solver;
use super::super::spelling::Class;
use super::block::Part;
use super::plan::{TRIALS, clean_draw};

/// Logarithms are in 256ths of a bit, so that all platforms agree.
const BIT: i64 = 256;
const PROOF: i64 = 16 * BIT;
/// A plain group gets the trials that miss its key less often than this.
const MISS: f64 = 1e-6;

fn log2(number: usize) -> i64 {
    let whole = number.ilog2();
    let mut fraction = (number as u128) << 32 >> whole;
    (0..8).fold(i64::from(whole), |log, _| {
        fraction = (fraction * fraction) >> 32;
        let bit = fraction >> 33;
        fraction >>= bit;
        2 * log + bit as i64
    })
}

/// One part's entries in a group.
#[derive(Clone, Copy)]
struct Member<'a> {
    part: &'a Part<'a>,
    /// Where its shares start in the group's words, and how many they are.
    start: usize,
    len: usize,
}

impl Member<'_> {
    fn stride(&self) -> usize {
        self.part.list.widths.share.div_ceil(64) as usize
    }

    fn shares<'w>(&self, words: &'w [u64]) -> std::slice::ChunksExact<'w, u64> {
        words[self.start..][..self.len * self.stride()].chunks_exact(self.stride())
    }

    /// Whether no other list of its share is among those `counted`, to which it adds itself.
    #[inline]
    fn is_first(&self, counted: &mut Vec<u32>) -> bool {
        let is_first = !self.part.is_split || !counted.contains(&self.part.position);
        counted.extend((is_first && self.part.is_split).then_some(self.part.position));
        is_first
    }

    /// Which of its entries is that of `key`.
    #[inline]
    fn find(&self, words: &[u64], key: &[u64]) -> Option<usize> {
        self.shares(words).position(|share| self.part.code.share(key).eq(share.iter().copied()))
    }

    /// Adds the equations that hold whichever of its entries is the key's. Says whether they fit the earlier ones.
    fn constrain(&self, words: &[u64], solver: &mut Solver) -> bool {
        let mut shares = self.shares(words);
        let Some(first) = shares.next() else { return true };
        let second = shares.clone().find(|share| *share != first).unwrap_or(first);
        if shares.any(|share| share != first && share != second) {
            return true;
        }
        let bit_of = |share: &[u64], bit: u32| share[bit as usize / 64] >> (bit % 64) & 1 == 1;
        let (code, mut pivot) = (&self.part.code, None);
        (0..self.part.list.widths.share).all(|bit| {
            if bit_of(first, bit) == bit_of(second, bit) {
                return solver.add(code.row(bit).iter().copied(), bit_of(first, bit));
            }
            // Where two shares differ, the sums of pairs of bits are still the same in both.
            let other = *pivot.get_or_insert(bit);
            solver.add(
                code.row(bit).iter().zip(code.row(other)).map(|(a, b)| a ^ b),
                bit_of(first, bit) ^ bit_of(first, other),
            )
        })
    }
}

/// The entries that agree with one prefix.
#[derive(Clone, Default)]
struct Entries<'a> {
    members: Vec<Member<'a>>,
    words: Vec<u64>,
}

impl Entries<'_> {
    /// Takes an entry of `key` from each member that has one.
    fn peel(&mut self, key: &[u64]) {
        self.members.retain_mut(|member| {
            if let Some(at) = member.find(&self.words, key) {
                member.len -= 1;
                let (last, stride) = (member.start + member.len * member.stride(), member.stride());
                self.words.copy_within(last..last + stride, member.start + at * stride);
            }
            member.len > 0
        });
    }
}

pub struct Group<'a> {
    class: Class,
    min: u32,
    /// The bits of a key's first word that are known, and their values.
    given: (u64, u64),
    entries: Entries<'a>,
    solver: Solver,
    /// The logarithms of the factorials, as far as they have been needed.
    factorials: Vec<i64>,
}

impl<'a> Group<'a> {
    pub fn new(class: Class, min: u32) -> Self {
        let solver = Solver::new(class.words());
        Self { class, min, given: (0, 0), entries: Entries::default(), solver, factorials: vec![0] }
    }

    /// Empties it for the entries of a `prefix` of so many `bits`.
    pub fn start(&mut self, prefix: u64, bits: u32) {
        self.given = (!(u64::MAX >> bits) | u64::MAX.unbounded_shr(self.class.bits()), prefix << (64 - bits));
        self.entries.members.clear();
        self.entries.words.clear();
    }

    /// Adds an entry. Those of a part must come together.
    #[inline]
    pub fn push(&mut self, part: &'a Part<'a>, share: impl Iterator<Item = u64>) {
        let Entries { members, words } = &mut self.entries;
        match members.last_mut() {
            Some(last) if std::ptr::eq(last.part, part) => last.len += 1,
            _ => members.push(Member { part, start: words.len(), len: 1 }),
        }
        words.extend(share);
    }

    /// How many parts have an entry in it.
    pub fn parts(&self) -> u32 {
        let mut counted = Vec::new();
        self.entries.members.iter().filter(|member| member.is_first(&mut counted)).count() as u32
    }

    /// Whether enough entries are left for another persistent key.
    pub fn is_stuck(&self) -> bool {
        self.parts() >= self.min
    }

    fn unknown(&self) -> u32 {
        64 * self.class.words() as u32 - self.given.0.count_ones()
    }

    /// The keys that it gives, whose entries it then drops.
    pub fn solve(&mut self) -> Vec<Vec<u64>> {
        while self.factorials.len() <= self.entries.members.len() {
            self.factorials.push(self.factorials[self.factorials.len() - 1] + log2(self.factorials.len()));
        }
        let (mut keys, mut draws) = (Vec::new(), Draws(self.given.1));
        // Another key's entry may have passed for one that is left, so fewer than `min` parts are still tried.
        while 4 * self.parts() >= 3 * self.min {
            let Some((evidence, key)) = self.best(&mut draws, &keys) else { break };
            if evidence >= PROOF {
                self.entries.peel(&key);
                keys.push(key);
                continue;
            }
            // Two keys in one group weaken each other's evidence. Together, and each without the
            // other's entries, they may have enough.
            let mut before = self.entries.clone();
            self.entries.peel(&key);
            let other = self
                .best(&mut draws, &keys)
                .filter(|(more, other)| *other != key && evidence.min(0) + more >= PROOF);
            let Some((_, other)) = other else {
                self.entries = before;
                break;
            };
            before.peel(&other);
            self.entries = before;
            keys.push(other);
        }
        keys
    }

    /// The first key with proof, or else the best that is in `min` parts, with its evidence. None is among `known`.
    fn best(&mut self, draws: &mut Draws, known: &[Vec<u64>]) -> Option<(i64, Vec<u64>)> {
        let (mut key, mut best) = (vec![0; self.class.words()], None);
        for trial in 0..self.trials() {
            let Entries { members, words } = &mut self.entries;
            // A part with several entries is likely to have the key's among them.
            let crowded =
                if trial % 2 == 0 { itertools::partition(&mut *members, |member| member.len > 1) } else { 0 };
            self.solver.reset(self.given.0, self.given.1);
            let mut fits = true;
            for at in 0..members.len() {
                let end = if at < crowded { crowded } else { members.len() };
                draws.pick(&mut members[..end], at);
                fits = members[at].constrain(words, &mut self.solver);
                if !fits || self.solver.is_full() {
                    break;
                }
            }
            // Two keys that are in the same parts leave a bit open, until a stranger contradicts both.
            if !fits && !self.solver.is_nearly_full() {
                continue;
            }
            self.solver.solve(draws, &mut key);
            let (evidence, matches) = self.weigh(&key);
            if known.contains(&key) {
                continue;
            } else if evidence >= PROOF {
                return Some((evidence, key));
            } else if matches >= self.min as usize {
                best = best.max(Some((evidence, key.clone())));
            }
        }
        best
    }

    fn trials(&self) -> u32 {
        let members = &self.entries.members;
        let bits: u64 = members.iter().map(|member| u64::from(member.part.list.widths.share)).sum();
        if bits < u64::from(self.unknown()) + (PROOF / BIT) as u64 {
            return 0;
        }
        let needed = (u64::from(self.unknown() + 2) * members.len() as u64).div_ceil(bits) as u32;
        let (parts, crowded) = (self.parts(), members.iter().any(|member| member.len > 1));
        // A key that is a little short of `min` parts is worth finding too, as it explains the group.
        let luck = clean_draw((self.min - self.min / 8).min(parts), parts, needed + u32::from(crowded))
            / if crowded { 2.0 } else { 1.0 };
        let mut misses = std::iter::successors(Some(1.0), |miss| Some(miss * (1.0 - luck)));
        misses.by_ref().take(TRIALS as usize).take_while(|&miss| miss > MISS).count() as u32
    }

    /// The evidence for `key`, and how many parts it matches.
    fn weigh(&self, key: &[u64]) -> (i64, usize) {
        let (Entries { members, words }, mut evidence, mut matches) = (&self.entries, 0, 0);
        let (mut counted, mut echoed) = (Vec::new(), 0);
        for member in members.iter().filter(|member| member.find(words, key).is_some()) {
            // Two lists of one share give the same equations.
            if !member.is_first(&mut counted) {
                echoed += 1;
                continue;
            }
            evidence += i64::from(member.part.list.widths.share) * BIT
                - if member.len > 1 { log2(member.len) } else { 0 };
            matches += 1;
        }
        let all = members.len() - echoed;
        let choices = self.factorials[all] - self.factorials[matches] - self.factorials[all - matches];
        (evidence - choices - i64::from(self.unknown()) * BIT, matches)
    }
}
