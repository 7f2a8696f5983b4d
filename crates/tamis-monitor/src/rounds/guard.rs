//! Keeps rounds from costing more than shipping every update would.
//!
//! Each update earns 1.05 times its own bytes, and each byte sent is charged. A round starts only if the
//! credit pays for it, so traffic is at most 1.05 times that of shipping, plus the first credit. And after
//! two flushes in a row that lost, sites ship for a time that doubles with each further loss. So a monitor that
//! starts empty, when rounds are short, does not use up its credit.

use crate::Traffic;

const EARNING: f64 = 1.05;
/// The pause is at most 2 to this power times the cost of a round.
const LONGEST_PAUSE: u32 = 5;

#[derive(Default)]
pub(super) struct Guard {
    /// How far the credit is below its cap, which is four times `full`.
    debt: f64,
    /// What a whole vector for every site costs.
    full: f64,
    /// The traffic when it last looked, and when the round began.
    seen: Traffic,
    began: Traffic,
    last_cost: u64,
    losses: u32,
    /// What the updates must have come to before the next round.
    pause_until: u64,
}

impl Guard {
    /// Books the traffic so far, for `sites` with vectors of `size` numbers.
    pub fn book(&mut self, now: Traffic, sites: usize, size: usize) {
        let (spent, earned) = (now.bytes() - self.seen.bytes(), now.centralized - self.seen.centralized);
        self.debt = (self.debt + spent as f64 - EARNING * earned as f64).max(0.0);
        (self.seen, self.full) = (now, (sites * (4 * size).max(1024)) as f64);
    }

    /// Leaves `bytes` that are about to be booked uncharged.
    pub fn forgive(&mut self, bytes: u64) {
        self.debt -= bytes as f64;
    }

    fn credit(&self) -> f64 {
        4.0 * self.full - self.debt
    }

    pub fn is_solvent(&self) -> bool {
        self.credit() > 0.0
    }

    pub fn begin_round(&mut self) {
        self.began = self.seen;
    }

    /// Judges the time since the round began, or since the last flush within it.
    pub fn judge(&mut self) {
        self.last_cost = self.seen.bytes() - self.began.bytes();
        self.losses =
            if self.last_cost > self.seen.centralized - self.began.centralized { self.losses + 1 } else { 0 };
        if let Some(doublings) = self.losses.checked_sub(2) {
            self.pause(self.last_cost << doublings.min(LONGEST_PAUSE));
        }
        self.began = self.seen;
    }

    /// Allows no round until further updates have come to `bytes`.
    pub fn pause(&mut self, bytes: u64) {
        self.pause_until = self.pause_until.max(self.seen.centralized.saturating_add(bytes));
    }

    pub fn is_paused(&self) -> bool {
        self.seen.centralized < self.pause_until
    }

    /// Whether it can pay for the start of a round.
    pub fn affords(&self, bytes: usize) -> bool {
        !self.is_paused() && self.credit() >= (bytes as f64).min(2.0 * self.full)
    }

    /// Whether it has saved enough to stop shipping.
    pub fn has_recovered(&self) -> bool {
        self.affords(2 * self.last_cost as usize)
    }
}
