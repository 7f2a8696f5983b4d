//! What the summaries that rank keys share: names, the counter gate, and picking the leading rows.
//!
//! Keys rank by score, highest first, and then by their bytes. A stream may be split by key among
//! several summaries, so each function here takes a list of parts that have no key in common.

mod gate;
mod names;
pub(crate) mod saved;

use std::cmp::Reverse;

pub(crate) use gate::CounterGate;
pub(crate) use names::{Names, Roster};

/// The leading keys of a summary.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking<I> {
    /// The keys with their figures, highest first and then in byte order.
    pub items: Vec<I>,
    /// Whether it is certain that no other key belongs among them.
    pub complete: bool,
}

/// The keys to count again, exactly, in a second reading of the same data.
#[derive(Clone, Debug)]
pub struct Shortlist {
    /// The hashes of the known keys that could belong in the ranking.
    pub hashes: Vec<u64>,
    /// The most that a key can score of which nothing is known, as [`Ranked::order`] gives it.
    ceiling: Option<i128>,
}

impl Shortlist {
    /// The shortlist of both, which are for different keys.
    pub fn join(mut self, other: Self) -> Self {
        self.hashes.extend(other.hashes);
        Self { ceiling: self.ceiling.max(other.ceiling), ..self }
    }
}

/// The rows that a question asks for.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<S> {
    pub(crate) rows: usize,
    /// No key with a lower score is listed.
    pub(crate) least: Option<S>,
}

impl<S: Ord> Wanted<S> {
    fn admits(&self, score: S) -> bool {
        self.least.as_ref().is_none_or(|least| score >= *least)
    }
}

/// A key whose bytes a summary holds.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a, S> {
    pub(crate) hash: u64,
    pub(crate) key: &'a [u8],
    /// The best guess at its score, by which it ranks.
    pub(crate) score: S,
    pub(crate) lower: S,
    pub(crate) upper: S,
}

/// A summary that ranks keys.
pub trait Ranked {
    type Score: Copy + Ord;

    /// A number that sorts as `score` does.
    fn order(score: Self::Score) -> i128;

    fn candidates(&self) -> Vec<Candidate<'_, Self::Score>>;

    /// The keys whose score is known and whose bytes are not.
    fn unnamed(&self) -> impl Iterator<Item = (u64, Self::Score)>;

    /// Whether every unnamed key is known to rank below this one, without looking at them.
    fn covers(&self, score: Self::Score, key: &[u8]) -> bool;

    /// The most that a key can score of which nothing is known. `None` if there is no such key.
    fn ceiling(&self) -> Option<Self::Score>;
}

/// The leading candidates, each with the position of its part. `recounted` says that the parts
/// have seen only the keys of that shortlist.
pub(crate) fn select<'a, R: Ranked>(
    parts: &[&'a R],
    wanted: Wanted<R::Score>,
    recounted: Option<&Shortlist>,
) -> Ranking<(usize, Candidate<'a, R::Score>)> {
    let mut all = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let mut candidates = part.candidates();
        candidates.retain(|candidate| wanted.admits(candidate.upper));
        // Of those that cannot be listed, the strongest alone decides whether the list is complete.
        if candidates.len() > wanted.rows {
            candidates.select_nth_unstable_by_key(wanted.rows, |c| (Reverse(c.score), c.key));
            let strongest = candidates.drain(wanted.rows..).min_by_key(|c| (Reverse(c.upper), c.key));
            candidates.extend(strongest);
        }
        all.extend(candidates.into_iter().map(|candidate| (index, candidate)));
    }
    all.sort_unstable_by_key(|(_, c)| (Reverse(c.score), c.key));
    let listed = all.iter().take(wanted.rows).take_while(|(_, c)| wanted.admits(c.score)).count();
    let others = all.split_off(listed);

    // The weakest that a listed key can be. While the list has room, any wanted key would join it.
    let weakest = all.iter().map(|(_, c)| (Reverse(c.lower), c.key)).max().filter(|_| listed == wanted.rows);
    let could_join = |order: i128| {
        wanted.least.is_none_or(|least| order >= R::order(least))
            && weakest.is_none_or(|(score, _)| order >= R::order(score.0))
    };
    let hides_a_key = |part: &&R| {
        part.ceiling().is_some_and(|ceiling| could_join(R::order(ceiling)))
            || !weakest.is_some_and(|(score, key)| part.covers(score.0, key))
                && part.unnamed().any(|(_, score)| could_join(R::order(score)))
    };
    let complete = wanted.rows == 0
        || others.iter().all(|(_, c)| weakest.is_some_and(|weakest| (Reverse(c.upper), c.key) > weakest))
            && !parts.iter().any(hides_a_key)
            && !recounted.and_then(|shortlist| shortlist.ceiling).is_some_and(could_join);
    all.shrink_to_fit();
    Ranking { items: all, complete }
}

/// Every key that the parts know of and that could be among the rows wanted.
pub(crate) fn shortlist<R: Ranked>(parts: &[&R], wanted: Wanted<R::Score>) -> Shortlist {
    let listed = if wanted.rows < usize::MAX { select(parts, wanted, None).items } else { Vec::new() };
    let bar = listed.iter().map(|(_, c)| c.lower).min().filter(|_| listed.len() == wanted.rows);
    let known = parts
        .iter()
        .flat_map(|part| part.candidates().into_iter().map(|c| (c.hash, c.upper)).chain(part.unnamed()));
    Shortlist {
        hashes: known
            .filter(|&(_, upper)| wanted.admits(upper) && Some(upper) >= bar)
            .map(|(hash, _)| hash)
            .collect(),
        ceiling: parts.iter().filter_map(|part| part.ceiling()).max().map(R::order),
    }
}
