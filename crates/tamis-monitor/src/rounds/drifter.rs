//! A site in a round. It never waits for the coordinator: what arrives meanwhile is the start of its next drift.

use std::sync::Arc;

use tamis::Result;
use tamis::format::{Decoder, Encoder, check};

use super::{Zone, drift_body, negated, read_vector, vector_body};
use crate::coding::{self, SMALL, sparse};
use crate::event::{Change, Update};
use crate::function::{Count, add_cells, cells_of};
use crate::message::{Down, Up, Uplink, at_most};
use crate::site::Local;
use crate::window::Pane;
use crate::{Function, Goal, Monitor, Protocol};

/// What is left of a drift after rounding may use up this much of the zone, at twice a site's usual scale.
const ROUNDING_LOSS: f64 = 0.15;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// It has sent a snapshot, and has no reference yet.
    Fresh,
    /// It has answered, and waits to be told more.
    Quiet,
    Watching,
    Raw,
}

pub(crate) struct Drifter {
    function: Arc<dyn Function>,
    terms: (Goal, Protocol),
    /// What the coordinator has of its vector, and the rest.
    sent: Vec<Count>,
    drift: Vec<Count>,
    /// The updates that make up the drift, while they are few.
    updates: Option<Vec<(Update, i64)>>,
    /// The drift may not be zero.
    has_drifted: bool,
    mode: Mode,
    reference: Vec<Count>,
    zone: Option<Zone>,
    sites: u32,
    /// Its weighted safe function at the start of the subround.
    start: f64,
    quantum: f64,
    counter: u32,
    /// The value of the safe function at which the counter rises, and how many updates it takes to fall by 1.
    floor: f64,
    updates_per_unit: f64,
    /// How many more updates cannot raise the counter.
    safe_updates: u32,
    /// How many low bits the last flush kept back.
    rounded_bits: u32,
}

impl Drifter {
    pub fn new(function: Arc<dyn Function>, monitor: &Monitor) -> Self {
        let zeros = vec![0; function.size()];
        Self {
            function,
            terms: (monitor.goal, monitor.protocol),
            sent: zeros.clone(),
            drift: zeros.clone(),
            updates: Some(Vec::new()),
            has_drifted: false,
            mode: Mode::Fresh,
            reference: zeros,
            zone: None,
            sites: 1,
            start: 0.0,
            quantum: 0.0,
            counter: 0,
            floor: 0.0,
            updates_per_unit: 0.0,
            safe_updates: 0,
            rounded_bits: 8,
        }
    }

    #[inline]
    fn shift(&mut self, &Change { update, sign, cells, .. }: &Change) {
        match &mut self.zone {
            Some(zone) => zone.gauge.shift(&mut self.drift, cells),
            None => add_cells(&mut self.drift, cells),
        }
        self.has_drifted = true;
        match &mut self.updates {
            Some(updates) if updates.len() < self.drift.len().div_ceil(4) => updates.push((update, sign)),
            updates => *updates = None,
        }
    }

    /// Its safe function times its weight, which is one over the scale.
    fn weighted(&mut self) -> f64 {
        self.zone.as_mut().map_or(f64::MIN, |zone| zone.at(&self.drift) / zone.scale)
    }

    /// Speaks if it must.
    #[inline]
    fn check(&mut self, link: &mut Uplink) {
        if self.mode == Mode::Watching && link.is_connected {
            let value = self.zone.as_mut().map_or(f64::MIN, |zone| zone.at(&self.drift));
            if value <= self.floor {
                self.raise_counter(link);
            }
            if self.updates_per_unit > 0.0 {
                self.safe_updates = ((value - self.floor) * self.updates_per_unit) as u32;
            }
        }
    }

    #[cold]
    fn raise_counter(&mut self, link: &mut Uplink) {
        let fallen = ((self.start - self.weighted()) / self.quantum) as u32;
        self.count_from(fallen.clamp(self.counter + 1, self.sites + 1));
        link.send(Up::Counter(self.counter));
        if self.counter > self.sites || !matches!(self.terms.1, Protocol::Fgm { .. }) {
            self.mode = Mode::Quiet;
        }
    }

    fn count_from(&mut self, counter: u32) {
        let (scale, steepness) = self
            .zone
            .as_ref()
            .map_or((1.0, f64::INFINITY), |zone| (zone.scale, zone.unit * zone.gauge.steepness()));
        (self.counter, self.safe_updates) = (counter, 0);
        self.floor = scale * (self.start - f64::from(counter + 1) * self.quantum);
        self.updates_per_unit = 0.999 / (scale * steepness);
    }

    /// Starts a subround from `start`.
    fn watch(&mut self, start: f64, quantum: f64, link: &mut Uplink) {
        (self.mode, self.start, self.quantum) = (Mode::Watching, start, quantum);
        self.count_from(0);
        self.check(link);
    }

    /// Starts afresh with a weight of one over `scale`. Under the geometric method, the one quantum is all of it.
    fn watch_at(&mut self, scale: f64, quantum: f64, link: &mut Uplink) {
        self.zone.iter_mut().for_each(|zone| _ = zone.restart(&self.drift, scale));
        let is_pooled = matches!(self.terms.1, Protocol::Fgm { .. });
        self.watch(scale.recip(), if is_pooled { quantum } else { scale.recip() }, link);
    }

    /// Sends its drift, but for `kept`.
    fn flush(&mut self, kept: Option<Vec<Count>>, link: &mut Uplink) {
        let cells = match &kept {
            Some(kept) => sparse(super::difference(&self.drift, kept)),
            None => sparse(self.drift.iter().copied()),
        };
        let updates =
            std::mem::replace(&mut self.updates, kept.is_none().then(Vec::new)).filter(|_| kept.is_none());
        link.send_drift(&drift_body(&cells, self.drift.len(), updates.as_deref()));
        add_cells(&mut self.sent, &cells);
        add_cells(&mut self.drift, &negated(&cells));
        self.has_drifted = kept.is_some();
    }

    /// The most low bits of its drift that it can keep back at little cost in the zone. Rounding errors point
    /// in no particular direction, so in a sketch they cost only their square.
    ///
    /// An alert must change its state on exact figures. And a site that has had no update since its last
    /// flush keeps nothing, so that what it kept cannot end round after round.
    fn remainder(&mut self, has_updates: bool) -> Option<Vec<Count>> {
        let is_allowed = matches!(self.terms, (Goal::Track { .. }, Protocol::Fgm { rounding: true, .. }));
        let may_round =
            is_allowed && has_updates && self.function.tolerates_rounding() && self.drift.len() > SMALL;
        let (zone, scale) = (self.zone.as_mut().filter(|_| may_round)?, 2.0 * f64::from(self.sites));
        let highest = std::mem::take(&mut self.rounded_bits).min(40) + 2;
        (1..=highest).rev().find_map(|bits| {
            let kept = Vec::from_iter(self.drift.iter().map(|&count| count << (128 - bits) >> (128 - bits)));
            let is_cheap =
                [scale, -scale].iter().all(|&scale| zone.restart(&kept, scale) > 1.0 - ROUNDING_LOSS);
            is_cheap.then_some(kept).inspect(|_| self.rounded_bits = bits)
        })
    }

    fn total(&self) -> coding::Sparse {
        sparse(self.sent.iter().zip(&self.drift).map(|(sent, drift)| sent.wrapping_add(*drift)))
    }
}

impl Local for Drifter {
    #[inline]
    fn update(&mut self, change: &Change, link: &mut Uplink) {
        self.shift(change);
        match self.safe_updates.checked_sub(1) {
            Some(left) => self.safe_updates = left,
            None => self.check(link),
        }
    }

    fn expire(&mut self, pane: &Pane, link: &mut Uplink) {
        let mut cells = Vec::new();
        for &(update, sign) in &pane.updates {
            cells_of(&*self.function, update, -sign, &mut cells);
            self.shift(&Change { update, sign: -sign, key: &[], cells: &cells });
        }
        if !pane.cells.is_empty() {
            add_cells(&mut self.drift, &negated(&sparse(pane.cells.iter().copied())));
            (self.updates, self.has_drifted) = (None, true);
            self.zone.iter_mut().for_each(|zone| _ = zone.restart(&self.drift, zone.scale));
        }
        self.check(link);
    }

    fn is_holding(&self) -> bool {
        self.mode == Mode::Raw && self.has_drifted
    }

    fn release(&mut self, link: &mut Uplink) {
        self.flush(None, link);
    }

    fn snapshot(&mut self) -> Vec<u8> {
        let total = self.total();
        self.drift.fill(0);
        self.sent.fill(0);
        self.reference.fill(0);
        add_cells(&mut self.sent, &total);
        (self.mode, self.zone, self.updates, self.has_drifted) = (Mode::Fresh, None, Some(Vec::new()), false);
        vector_body(&total, self.sent.len())
    }

    fn receive(&mut self, message: Down, link: &mut Uplink) -> Result<()> {
        let (size, sites) = (self.drift.len(), f64::from(self.sites));
        match message {
            Down::Round { sites, firing, whole, body } => {
                let cells = read_vector(body, size)?;
                check(whole || self.mode != Mode::Fresh, "a round builds on one that was never sent")?;
                if whole {
                    self.reference.fill(0);
                }
                add_cells(&mut self.reference, &cells);
                (self.sites, self.zone) =
                    (sites, Zone::agreed(&*self.function, self.terms, &self.reference, firing));
                self.watch_at(sites.into(), 0.5 / f64::from(sites), link);
            }
            Down::Quantum { quantum, rebalanced: true } => self.watch_at(2.0 * sites, quantum.into(), link),
            Down::Quantum { quantum, rebalanced: false } => self.watch(self.start, quantum.into(), link),
            Down::Poll => {
                let value = at_most(self.weighted());
                (self.mode, self.start) = (Mode::Quiet, value.into());
                link.send(Up::Value(value));
            }
            Down::Flush => {
                let kept = self.remainder(link.earned > 0);
                self.flush(kept, link);
                self.mode = Mode::Quiet;
            }
            Down::Raw => (self.mode, self.zone) = (Mode::Raw, None),
            Down::Shift { body } => {
                let cells = read_vector(body, size)?;
                add_cells(&mut self.drift, &cells);
                add_cells(&mut self.sent, &negated(&cells));
                (self.updates, self.has_drifted) = (None, true);
                self.watch_at(sites, 0.0, link);
            }
        }
        Ok(())
    }

    fn write(&self, to: &mut Encoder) {
        coding::write(&self.total(), self.sent.len(), to);
    }

    fn read(&mut self, from: &mut Decoder) -> Result<()> {
        coding::read(from, self.sent.len()).map(|cells| add_cells(&mut self.sent, &cells))
    }
}
