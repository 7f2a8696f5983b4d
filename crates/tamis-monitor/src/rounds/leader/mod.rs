//! The coordinator of rounds.
//!
//! Under functional geometric monitoring it gives each site a *quantum*, a `2k`-th of the sum of the safe
//! functions, and sites count the quanta that they lose. While the counts add up to at most `k`, the sum is
//! positive. Beyond, it polls and goes on with what is left, or fetches the drifts. If those are still safe
//! at twice their size, they take half the weight and the round goes on.

mod geometric;
mod inbox;

use std::sync::Arc;

use super::guard::Guard;
use super::{Zone, difference, vector_body};
use crate::coding::{SMALL, sparse};
use crate::coordinator::Downlink;
use crate::function::{Count, add_cells};
use crate::message::{BATCH, Down, STEPS, at_most};
use crate::{Function, Goal, Monitor, Protocol, Reading};

/// With less of the zone left than this, a poll leads to a flush, and a flush to a new round. The figures
/// are those of the method's authors.
const LEAST_AFTER_POLL: f64 = 0.01;
const LEAST_AFTER_FLUSH: f64 = 0.1;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Watching,
    Polling,
    /// Under the geometric method: fetching drifts one by one, until their mean is safe.
    Balancing,
    /// With whether the round may go on afterwards.
    Flushing(bool),
    Raw,
}

#[derive(Clone, Default)]
struct Peer {
    /// Its vector as far as it has sent it. Empty if it is not on the roster.
    known: Vec<Count>,
    is_live: bool,
    /// Nothing has been sent to it since its snapshot.
    is_fresh: bool,
    has_reference: bool,
    is_asked: bool,
    counter: u32,
}

pub(crate) struct Leader {
    function: Arc<dyn Function>,
    terms: (Goal, Protocol),
    peers: Vec<Peer>,
    /// The sum of what is known of them.
    total: Vec<Count>,
    reference: Vec<Count>,
    zone: Option<Zone>,
    /// The sites of the round.
    sites: Vec<usize>,
    phase: Phase,
    step: u16,
    /// How many are yet to answer.
    asked: usize,
    counters: u64,
    /// The part of the safe function that the fetched drifts have, and the sum so far in a poll.
    balance: f64,
    polled: f64,
    /// The sites whose drifts are being balanced, and how many have been in this round.
    members: Vec<usize>,
    balanced: usize,
    random: fastrand::Rng,
    guard: Guard,
    roster_changed: bool,
    total_changed: bool,
    /// What the updates had come to when the round began.
    earned_before: u64,
    reading: Reading,
}

impl Leader {
    pub fn new(function: Arc<dyn Function>, monitor: &Monitor) -> Self {
        Self {
            terms: (monitor.goal, monitor.protocol),
            peers: Vec::new(),
            total: vec![0; function.size()],
            reference: vec![0; function.size()],
            function,
            zone: None,
            sites: Vec::new(),
            phase: Phase::Raw,
            step: 0,
            asked: 0,
            counters: 0,
            balance: 0.0,
            polled: 0.0,
            members: Vec::new(),
            balanced: 0,
            random: fastrand::Rng::with_seed(0),
            guard: Guard::default(),
            roster_changed: false,
            total_changed: false,
            earned_before: 0,
            reading: Reading::NONE,
        }
    }

    fn is_guarded(&self) -> bool {
        matches!(self.terms.1, Protocol::Fgm { guard: true, .. })
    }

    fn add(&mut self, site: usize, cells: &[(usize, Count)]) {
        add_cells(&mut self.peers[site].known, cells);
        add_cells(&mut self.total, cells);
        self.total_changed = true;
    }

    /// What a vector that stands for updates of `earned` bytes would take at a fixed width.
    fn plain(&self, earned: u64) -> u64 {
        let size = self.total.len();
        if size <= SMALL { 8 * size as u64 } else { earned.min(4 * size as u64) }
    }

    /// Moves to the next step, after which every earlier count and question is out of date.
    fn enter(&mut self, phase: Phase) {
        (self.phase, self.step, self.asked, self.counters) = (phase, (self.step + 1) % STEPS, 0, 0);
        self.peers.iter_mut().for_each(|peer| (peer.is_asked, peer.counter) = (false, 0));
    }

    fn ask(&mut self, sites: Vec<usize>, question: Down, link: &mut Downlink) {
        sites.iter().for_each(|&site| self.peers[site].is_asked = true);
        self.asked += sites.len();
        link.send(sites, self.step, question);
    }

    fn flush(&mut self, may_go_on: bool, link: &mut Downlink) {
        let done = std::mem::take(&mut self.members);
        self.enter(Phase::Flushing(may_go_on));
        let due =
            self.sites.iter().copied().filter(|site| !self.peers[*site].is_fresh && !done.contains(site));
        self.ask(due.collect(), Down::Flush, link);
    }

    fn subround(&mut self, sum: f64, rebalanced: bool, link: &mut Downlink) {
        self.enter(Phase::Watching);
        link.traffic.subrounds += 1;
        let quantum = at_most(sum / (2 * self.sites.len()) as f64);
        link.send(self.sites.iter().copied(), self.step, Down::Quantum { quantum, rebalanced });
    }

    /// The safe function at the reference plus `scale` times the drifts that have been fetched.
    fn fetched(&mut self, scale: f64) -> f64 {
        let drift = Vec::from_iter(difference(&self.total, &self.reference));
        self.zone.as_mut().map_or(f64::MIN, |zone| zone.restart(&drift, scale))
    }

    /// The reading and the zone of a round that would start now.
    fn plan(&self) -> Option<(Reading, Zone)> {
        let (value, goal) = (self.function.value(&self.total)?, self.terms.0);
        let firing = goal.fires_at(value);
        let reading =
            Reading { value: Some(value), interval: goal.around(value, firing), firing, raw: false };
        Some((reading, Zone::new(&*self.function, self.terms.1, &self.total, reading.interval)?))
    }

    /// Starts a round, or else has the sites ship their updates.
    fn renew(&mut self, link: &mut Downlink) {
        let (size, sites) = (self.total.len(), self.sites.len());
        self.sites.iter().for_each(|&site| self.peers[site].is_fresh = false);
        let change = vector_body(&sparse(difference(&self.total, &self.reference)), size);
        let is_affordable = !self.is_guarded() || self.guard.affords(sites * (change.len() + BATCH as usize));
        let Some((reading, zone)) = self.plan().filter(|_| is_affordable && sites > 0) else {
            self.enter(Phase::Raw);
            self.total_changed = true;
            self.wait();
            return link.send(self.sites.iter().copied(), self.step, Down::Raw);
        };
        self.enter(Phase::Watching);
        self.guard.begin_round();
        self.reference.clone_from(&self.total);
        (self.reading, self.zone, self.balance, self.balanced) = (reading, Some(zone), 0.0, 0);
        let earned =
            link.traffic.centralized - std::mem::replace(&mut self.earned_before, link.traffic.centralized);
        let (known, new): (Vec<_>, Vec<_>) =
            self.sites.iter().partition(|&&site| self.peers[site].has_reference);
        link.traffic.rounds += 1;
        link.traffic.plain_payload +=
            known.len() as u64 * self.plain(earned) + new.len() as u64 * self.plain(u64::MAX);
        let round = |whole, body| Down::Round { sites: sites as u32, firing: reading.firing, whole, body };
        link.send(known, self.step, round(false, &change));
        let whole =
            if new.is_empty() { Vec::new() } else { vector_body(&sparse(self.total.iter().copied()), size) };
        new.iter().for_each(|&site| self.peers[site].has_reference = true);
        link.send(new, self.step, round(true, &whole));
    }

    /// Tries no round until the updates have come to what one costs at the least.
    fn wait(&mut self) {
        self.guard.pause(4 * BATCH * self.sites.len() as u64 + self.total.len() as u64 / 8);
    }

    /// Does the next thing that needs no further message. False if there is none.
    fn advance(&mut self, link: &mut Downlink) -> bool {
        let is_pooled = matches!(self.terms.1, Protocol::Fgm { .. });
        let is_solvent = !self.is_guarded() || self.guard.is_solvent();
        let is_small = self.total.len() <= SMALL;
        match self.phase {
            _ if self.asked > 0 => return false,
            Phase::Watching if !is_pooled && self.counters > 0 => {
                let Some(&site) = self.sites.iter().find(|&&site| self.peers[site].counter > 0) else {
                    return false;
                };
                self.fetch(site, link);
            }
            Phase::Watching if self.counters <= self.sites.len() as u64 => return false,
            // The drift of a small vector costs little more than its safe function.
            Phase::Watching if is_small || !is_solvent => self.flush(true, link),
            Phase::Watching => {
                self.enter(Phase::Polling);
                self.polled = self.balance;
                self.ask(self.sites.clone(), Down::Poll, link);
            }
            Phase::Polling if self.polled >= LEAST_AFTER_POLL => self.subround(self.polled, false, link),
            Phase::Polling => self.flush(true, link),
            Phase::Balancing => self.balance(link),
            Phase::Flushing(true) => {
                self.guard.judge();
                let is_over = is_small || !is_solvent || self.is_guarded() && self.guard.is_paused();
                self.balance = if is_over { f64::MIN } else { 0.5 * self.fetched(2.0) };
                if 0.5 + self.balance >= LEAST_AFTER_FLUSH {
                    self.subround(0.5 + self.balance, true, link);
                } else {
                    self.renew(link);
                }
            }
            Phase::Flushing(false) => self.renew(link),
            Phase::Raw if !std::mem::take(&mut self.total_changed) => return false,
            Phase::Raw => {
                // Periodic shipping needs the whole band as a margin, so it never clings to a state.
                let last = if self.terms.1 == Protocol::Periodic { Reading::NONE } else { self.reading };
                self.reading = last.followed_by(self.function.value(&self.total), self.terms.0);
                let is_due =
                    if self.is_guarded() { self.guard.has_recovered() } else { !self.guard.is_paused() };
                if is_due && !self.sites.is_empty() {
                    if self.plan().is_some() { self.flush(false, link) } else { self.wait() }
                }
            }
        }
        true
    }
}
