//! A summary as one goal ranks it.

use super::bounded::{Bounded, Tracked};
use super::goal::{Goal, Score};
use super::{Persistent, PersistentItem, State};
use crate::sketch::ranked::{Candidate, Ranked};

pub(super) struct View<'a> {
    of: &'a Persistent,
    goal: Goal,
    noise: f64,
}

impl<'a> View<'a> {
    pub fn new(of: &'a Persistent, goal: Goal) -> Self {
        let noise = if let State::Bounded(bounded) = &of.state { bounded.gate.noise() } else { 0.0 };
        Self { of, goal, noise }
    }

    pub fn item(&self, hash: u64, key: &[u8]) -> Option<PersistentItem> {
        let (history, whole, [lower, periods, upper]) = match &self.of.state {
            State::Exact(exact) => exact
                .history(hash)
                .map(|history| (history.periods.len(), history))
                .map(|(len, history)| (history, true, [len; 3]))?,
            State::Bounded(bounded) => {
                let tracked = bounded.get(hash)?;
                (tracked.history.clone(), tracked.missed.periods == 0, self.periods(bounded, hash, tracked))
            }
        };
        let (count, seen) = (whole.then_some(history.count), history.periods);
        let (first, last) = (seen.first().filter(|_| whole), seen.last().filter(|_| whole));
        Some(PersistentItem { key: key.into(), periods, lower, upper, count, first, last, seen })
    }

    /// The lower bound, the best guess and the upper bound. The guess trusts the gate as far as it is empty.
    fn periods(&self, bounded: &Bounded, hash: u64, tracked: &Tracked) -> [u64; 3] {
        let (lower, upper) = (tracked.history.periods.len(), bounded.most(hash, tracked).periods);
        [lower, upper - ((upper - lower) as f64 * self.noise).round() as u64, upper]
    }
}

impl Ranked for View<'_> {
    type Score = Score;

    fn order(score: Score) -> i128 {
        score.into()
    }

    fn candidates(&self) -> Vec<Candidate<'_, Score>> {
        let candidate = |hash, key, [lower, guess, upper]: [u64; 3], count, most: u64| {
            let [lower, score, upper] =
                [(lower, count), (guess, count), (upper, most)].map(|(p, c)| self.goal.score(p, c));
            Candidate { hash, key, score, lower, upper }
        };
        match &self.of.state {
            State::Exact(exact) => exact
                .named()
                .map(|(hash, (periods, count), key)| candidate(hash, key, [periods; 3], count, count))
                .collect(),
            State::Bounded(bounded) => {
                let candidates = bounded.tracked().map(|(hash, key, tracked)| {
                    let count = tracked.history.count;
                    candidate(
                        hash,
                        key,
                        self.periods(bounded, hash, tracked),
                        count,
                        count.saturating_add(tracked.missed.count),
                    )
                });
                candidates.collect()
            }
        }
    }

    fn unnamed(&self) -> impl Iterator<Item = (u64, Score)> {
        let unnamed = self.of.exact().into_iter().flat_map(|exact| exact.unnamed());
        unnamed.map(|(hash, (periods, count))| (hash, self.goal.score(periods, count)))
    }

    fn covers(&self, score: Score, key: &[u8]) -> bool {
        self.of
            .exact()
            .is_none_or(|exact| self.goal.weight == self.of.goal.weight && exact.roster.covers(score, key))
    }

    fn ceiling(&self) -> Option<Score> {
        match &self.of.state {
            State::Exact(_) => None,
            State::Bounded(bounded) => Some(self.goal.score(bounded.ceiling.periods, bounded.ceiling.count)),
        }
    }
}
