//! Sites and their coordinator in one process, with instant delivery and a check of the guarantee.

use tamis::{Error, Result};

use crate::function::Count;
use crate::truth::Truth;
use crate::window::Window;
use crate::{Coordinator, Event, Monitor, Protocol, Reading, Site, TopKey, Traffic};

/// How a [`Simulation`] has gone.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The events added and removed since the sites connected.
    pub steps: u64,
    /// The events that came after their pane had left the window.
    pub late: u64,
    /// The steps, ticks and moves of the window after which the true figure was outside the interval.
    pub violations: u64,
    /// The steps after which a site held updates for its next tick. They are checked at that tick.
    pub deferred: u64,
    /// The messages of the protocol.
    pub traffic: Traffic,
    /// The bytes that shipping every update at the next tick would have taken, in the same encoding.
    pub centralized: u64,
    /// What the coordinator publishes.
    pub reading: Reading,
    /// The figure of all events together.
    pub truth: Option<f64>,
}

/// Runs a monitor over events, through the very messages that a network would carry, and after each compares
/// the coordinator's interval with the figure of all events together. The crate's front page has an example.
pub struct Simulation {
    monitor: Monitor,
    sites: Vec<Site>,
    coordinator: Coordinator,
    window: Window,
    truth: Truth,
    cells: Vec<(usize, Count)>,
    is_connected: bool,
    /// The sites that may have something to do at the next tick, and whether each is among them.
    busy: Vec<usize>,
    is_busy: Vec<bool>,
    /// How many sites hold updates.
    holding: usize,
    /// What shipping would have cost before the sites connected.
    before: u64,
    outcome: Outcome,
}

impl Simulation {
    /// So many `sites` without events, connected to their coordinator.
    pub fn new(monitor: &Monitor, sites: usize) -> Result<Self> {
        let mut simulation = Self::unconnected(monitor, sites);
        simulation.connect().map(|()| simulation)
    }

    /// Sites that take events in silence, and at no cost, until they [`connect`](Self::connect).
    pub fn unconnected(monitor: &Monitor, sites: usize) -> Self {
        let (traffic, reading) = (Traffic::default(), Reading::NONE);
        Self {
            monitor: monitor.clone(),
            sites: (0..sites).map(|_| Site::new(monitor)).collect(),
            coordinator: Coordinator::new(monitor),
            window: Window::new(monitor),
            truth: Truth::new(monitor),
            cells: Vec::new(),
            is_connected: false,
            busy: Vec::new(),
            is_busy: vec![false; sites],
            holding: 0,
            before: 0,
            outcome: Outcome {
                steps: 0,
                late: 0,
                violations: 0,
                deferred: 0,
                traffic,
                centralized: 0,
                reading,
                truth: None,
            },
        }
    }

    /// Has every site send its whole state.
    pub fn connect(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_connected, true) {
            self.before = self.sites.iter().map(Site::centralized).sum();
        }
        self.with_each(0..self.sites.len(), Site::connect)
    }

    /// [`Site::add`] at `site`. All windows move together.
    #[inline]
    pub fn add(&mut self, site: usize, event: &Event, pane: i64) -> Result<()> {
        self.change(site, event, 1, pane)
    }

    /// [`Site::remove`] at `site`.
    #[inline]
    pub fn remove(&mut self, site: usize, event: &Event, pane: i64) -> Result<()> {
        self.change(site, event, -1, pane)
    }

    fn change(&mut self, site: usize, event: &Event, sign: i64, pane: i64) -> Result<()> {
        if site >= self.sites.len() {
            return Err(Error::Invalid(format!("there is no site {site} among {}", self.sites.len())));
        }
        self.advance(pane)?;
        let change = self.monitor.change(event, sign, &mut self.cells);
        if !self.window.record(&change, 0, pane) {
            self.outcome.late += 1;
            return Ok(());
        }
        self.truth.update(change.update, sign);
        self.with_each([site], |site| _ = site.change(event, sign, pane))?;
        self.outcome.steps += u64::from(self.is_connected);
        self.outcome.deferred += u64::from(self.is_deferred());
        Ok(())
    }

    /// [`Site::advance`] at every site.
    #[inline]
    pub fn advance(&mut self, pane: i64) -> Result<()> {
        if !self.window.is_behind(pane) {
            return Ok(());
        }
        self.window.advance(pane).for_each(|pane| self.truth.expire(&pane));
        self.with_each(0..self.sites.len(), |site| site.advance(pane))
    }

    /// [`Site::tick`] at every site, until none holds anything.
    pub fn tick(&mut self) -> Result<()> {
        loop {
            let busy = self.busy.clone();
            self.with_each(busy, Site::tick)?;
            if self.holding == 0 {
                self.busy.drain(..).for_each(|site| self.is_busy[site] = false);
                return Ok(());
            }
        }
    }

    fn is_deferred(&self) -> bool {
        self.holding > 0 && self.monitor.protocol != Protocol::Periodic
    }

    /// Does `act` at `sites`, delivers messages until there are none, and checks the guarantee.
    #[inline]
    fn with_each(&mut self, sites: impl IntoIterator<Item = usize>, act: impl Fn(&mut Site)) -> Result<()> {
        let mut has_spoken = false;
        for site in sites {
            has_spoken |= self.with_site(site, |site| {
                act(site);
                Ok(())
            })?;
        }
        while std::mem::take(&mut has_spoken) {
            for (site, message) in self.coordinator.messages() {
                has_spoken |= self.with_site(site, |site| site.receive(&message))?;
            }
            self.outcome.reading = self.coordinator.reading();
        }
        if self.is_connected && !self.is_deferred() {
            let Reading { value, interval, .. } = self.outcome.reading;
            let is_wrong = |truth| value.is_none() || !interval.contains(truth);
            self.outcome.violations += u64::from(self.truth.value().is_some_and(is_wrong));
        }
        Ok(())
    }

    /// Whether the site had something to say.
    #[inline]
    fn with_site(&mut self, number: usize, act: impl FnOnce(&mut Site) -> Result<()>) -> Result<bool> {
        let site = &mut self.sites[number];
        self.holding -= usize::from(site.is_holding());
        act(site)?;
        self.holding += usize::from(site.is_holding());
        if !std::mem::replace(&mut self.is_busy[number], true) {
            self.busy.push(number);
        }
        if !site.has_messages() {
            return Ok(false);
        }
        site.messages().try_for_each(|message| self.coordinator.receive(number, &message)).map(|()| true)
    }

    /// What the coordinator publishes now.
    #[inline]
    pub fn reading(&self) -> Reading {
        self.outcome.reading
    }

    /// How many violations there have been.
    #[inline]
    pub fn violations(&self) -> u64 {
        self.outcome.violations
    }

    /// See [`Coordinator::keys`].
    pub fn keys(&self) -> Vec<TopKey> {
        self.coordinator.keys()
    }

    /// How it has gone so far.
    pub fn outcome(&mut self) -> Outcome {
        let centralized = self.sites.iter().map(Site::centralized).sum::<u64>() - self.before;
        Outcome {
            traffic: self.coordinator.traffic(),
            centralized,
            truth: self.truth.value(),
            ..self.outcome
        }
    }
}
