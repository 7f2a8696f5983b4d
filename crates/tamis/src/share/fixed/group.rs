//! Rebuilds a key from a *group*: the entries of all parts that have one place and one print.

use super::super::Terms;
use super::super::code::{Code, Draws};
use super::super::solver::Solver;
use super::{Layout, Word};

/// The bits of evidence that a key needs. There are 2^64 keys, so even a decoder that tried them all
/// would accept a false one in one decoding of 4,000. These try a few for each group.
pub const PROOF: u32 = 64 + 12;

/// In their order, the entries of a place fall into groups, and each group into parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub print: u64,
    pub part: u32,
    pub share: u64,
}

impl Entry {
    /// The entries of each part in the sorted `group`.
    pub fn by_part(group: &[Self]) -> impl Iterator<Item = &[Self]> {
        group.chunk_by(|a, b| a.part == b.part)
    }
}

pub struct Rebuilder {
    layout: Layout,
    codes: Vec<Code>,
}

impl Rebuilder {
    pub fn new<'a>(layout: Layout, parts: impl Iterator<Item = &'a Terms>) -> Self {
        Self { layout, codes: parts.map(|terms| layout.code(terms)).collect() }
    }

    /// The share that `word` has in `part`.
    pub fn share(&self, word: Word, part: u32) -> u64 {
        word.share(&self.codes[part as usize])
    }

    /// The first solution of `group` to `accept`. Parts with two different shares in it are left out.
    pub fn rebuild(&self, group: &[Entry], mut accept: impl FnMut(Word) -> bool) -> Option<Word> {
        let Layout { share_bits, trials, .. } = self.layout;
        if group.len() < 64u32.div_ceil(share_bits) as usize {
            return None;
        }
        let clear = Entry::by_part(group).filter(|part| part[0] == part[part.len() - 1]);
        let mut order: Vec<_> = clear.map(|part| part[0]).collect();
        let (mut solver, mut draws, mut bits) = (Solver::new(1), Draws(group[0].print), [0]);
        (0..trials).find_map(|_| {
            solver.reset(0, 0);
            for at in 0..order.len() {
                draws.pick(&mut order, at);
                let (code, share) = (&self.codes[order[at].part as usize], order[at].share);
                if !(0..share_bits).all(|bit| solver.add([code.row(bit)[0]], share >> bit & 1 == 1)) {
                    return None;
                } else if trials > 1 && solver.is_full() {
                    break;
                }
            }
            solver.solve(&mut draws, &mut bits);
            Word::readings(bits[0]).find(|&word| accept(word))
        })
    }

    /// How unlikely it is, in bits, that a false key would fit `group` as well as `word` does.
    pub fn evidence(&self, group: &[Entry], word: Word) -> f64 {
        let (parts, mut matches, mut evidence) = (Entry::by_part(group).count(), 0, 0.0);
        for part in Entry::by_part(group) {
            let share = self.share(word, part[0].part);
            if part.iter().any(|entry| entry.share == share) {
                evidence += f64::from(self.layout.share_bits) - (part.len() as f64).log2();
                matches += 1;
            }
        }
        // Any other choice of so many parts would have served as well.
        let choices = (0..matches.min(parts - matches)).map(|nth| (parts - nth) as f64 / (nth + 1) as f64);
        evidence - choices.map(f64::log2).sum::<f64>()
    }
}
