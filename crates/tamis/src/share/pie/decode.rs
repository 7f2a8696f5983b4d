//! Decodes a *line* at a time: the cells of all parts at one place.

use std::collections::BTreeSet;

use super::super::fixed::{Entry, PROOF, Rebuilder, Word, chance};
use super::super::{Recovered, RecoveredKey};
use super::{PieShare, Shape};

struct Lines<'a> {
    shares: &'a [&'a PieShare],
    shape: Shape,
    rebuilder: Rebuilder,
}

pub fn decode(shares: &[&PieShare], min: u32) -> Recovered {
    let shape = shares[0].shape;
    let rebuilder = Rebuilder::new(shape.layout, shares.iter().map(|share| &share.terms));
    let lines = Lines { shares, shape, rebuilder };
    // Each key found so far, under each of its places.
    let (mut found, mut keys) = (BTreeSet::new(), Vec::new());
    let mut crowded = Vec::new();
    for at in 0..shape.layout.places {
        let (mut line, collided) = lines.singletons(at);
        if line.len() + collided < min as usize {
            continue;
        }
        crowded.push(at);
        loop {
            lines.peel(&mut line, at, &found);
            let mut groups = line.chunk_by(|a, b| a.print == b.print);
            let new = groups.find_map(|group| {
                let accept = |word| !found.contains(&(at, Some(word))) && lines.proves(word, at, group);
                (group.len() + collided >= min as usize).then(|| lines.rebuilder.rebuild(group, accept))?
            });
            let Some(word) = new else { break };
            found.extend(shape.places(word).map(|at| (at, Some(word))));
            keys.extend(Some(lines.count(word)).filter(|key| key.parts.len() >= min as usize));
        }
    }
    let may_hide = |&&at: &&usize| {
        let (mut line, collided) = lines.singletons(at);
        lines.peel(&mut line, at, &found);
        collided + line.chunk_by(|a, b| a.print == b.print).map(<[_]>::len).max().unwrap_or(0) >= min as usize
    };
    // A key that is missing has a line in every range.
    let hiding =
        shape.ranges().map(|range| crowded.iter().filter(move |at| range.contains(at)).filter(may_hide));
    Recovered { keys, unsolved: hiding.map(Iterator::count).min().unwrap_or(0) as u64, exact: false }
}

impl Lines<'_> {
    /// The sorted entries of a line, and how many of its cells are collided.
    fn singletons(&self, at: usize) -> (Vec<Entry>, usize) {
        let (mut line, mut collided) = (Vec::new(), 0);
        for (part, cell) in (0..).zip(self.shares.iter().map(|share| share.cells.get(at))) {
            collided += usize::from(cell == self.shape.collided());
            if cell >= self.shape.flag() {
                line.push(self.shape.layout.split(part, cell));
            }
        }
        line.sort_unstable();
        (line, collided)
    }

    /// Drops the entries of the keys that were `found`.
    fn peel(&self, line: &mut Vec<Entry>, at: usize, found: &BTreeSet<(usize, Option<Word>)>) {
        for word in found.range((at, None)..(at + 1, None)).filter_map(|&(_, word)| word) {
            let print = self.shape.print(word);
            line.retain(|entry| {
                entry.print != print || entry.share != self.rebuilder.share(word, entry.part)
            });
        }
    }

    /// Whether `word` belongs to `group`, and its lines together hold enough evidence for it.
    fn proves(&self, word: Word, at: usize, group: &[Entry]) -> bool {
        let evidence = |at| {
            let mut line = self.singletons(at).0;
            line.retain(|entry| entry.print == group[0].print);
            self.rebuilder.evidence(&line, word).max(0.0)
        };
        self.shape.print(word) == group[0].print
            && self.shape.places(word).any(|place| place == at)
            && self.shape.places(word).map(evidence).sum::<f64>() >= f64::from(PROOF)
    }

    /// A key counts in a part where each of its cells is collided, or is its own.
    fn count(&self, word: Word) -> RecoveredKey {
        let (mut parts, mut shown, mut echo) = (Vec::new(), 0u32, 0f64);
        for (part, share) in (0..).zip(self.shares) {
            let own = self.shape.singleton(word, self.rebuilder.share(word, part));
            let cells = || self.shape.places(word).map(|at| share.cells.get(at));
            if cells().all(|cell| cell == own || cell == self.shape.collided()) {
                parts.push(part);
                shown += u32::from(cells().any(|cell| cell == own));
                let (counted, blind) = self.shape.false_presence(share.keys);
                echo = echo.max(counted - blind);
            }
        }
        // Collided cells prove nothing, and a stranger may have left the same print and share.
        let echoes = chance::at_most(echo * f64::from(self.shares.len() as u32 - shown + 1));
        RecoveredKey {
            key: word.key(&self.shares[0].terms),
            parts,
            lower: shown.saturating_sub(echoes).max(1),
        }
    }
}
