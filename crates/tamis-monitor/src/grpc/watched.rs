//! One monitor at the coordinator: when its guarantee holds, and when its alert may change.

use std::time::Duration;

use tamis::{Error, Result};

use super::member::Member;
use super::{Timing, clock, state};
use crate::report::{MonitorStatus, State, Transition};
use crate::{Coordinator, Monitor, Reading};

/// A monitor for a [`Server`](super::Server) to run.
pub struct Watch {
    /// No other has it.
    pub name: String,
    /// What the figure is, in words.
    pub figure: String,
    /// The text from which a site makes the same `monitor`.
    pub definition: String,
    /// What is watched.
    pub monitor: Monitor,
    /// The length of its window, after which a lost site's events are dropped.
    pub window: Option<Duration>,
}

impl Watch {
    pub(super) fn check_all(watches: &[Self]) -> Result<()> {
        let mut names = std::collections::HashSet::new();
        match watches.iter().find(|watch| !names.insert(&watch.name)) {
            Some(Self { name, .. }) => {
                Err(Error::Invalid(format!("two monitors are called {name}; give each a `name`")))
            }
            None if watches.is_empty() => Err(Error::Invalid("there is no monitor to run".into())),
            None => Ok(()),
        }
    }
}

pub(super) struct Watched {
    pub watch: Watch,
    pub coordinator: Coordinator,
    pub is_firing: bool,
    is_guaranteed: bool,
    /// A suspension has been told, and its end has not. Having had no site yet is none.
    is_suspended: bool,
    /// It has not had the guarantee since the coordinator started.
    is_new: bool,
    /// With the start's time, since an epoch comes again if the state file is lost.
    id_prefix: String,
    transitions: u64,
}

/// The sites that a monitor is reviewed against, and its place among each one's parts.
#[derive(Clone, Copy)]
pub(super) struct Roster<'a> {
    pub members: &'a [Option<Member>],
    pub timing: &'a Timing,
    pub monitor: usize,
}

impl<'a> Roster<'a> {
    fn enrolled(self) -> impl Iterator<Item = &'a Member> {
        self.members.iter().flatten().filter(|member| member.is_enrolled)
    }

    fn stale(self, watch: &Watch) -> impl Iterator<Item = &'a Member> {
        self.enrolled().filter(move |member| member.trouble(self.monitor, watch, self.timing).is_some())
    }
}

impl Watched {
    pub fn new(watch: Watch, state: &state::State) -> Self {
        Self {
            coordinator: Coordinator::new(&watch.monitor),
            is_firing: state.firing.contains(&watch.name),
            is_guaranteed: false,
            is_suspended: false,
            is_new: true,
            id_prefix: format!("{}-{}-{}", watch.name, clock().as_secs(), state.epoch),
            transitions: 0,
            watch,
        }
    }

    /// Brings the guarantee and the alert up to date, once the monitor's messages are sent.
    /// While `is_starting`, sites that are missing may just not have found the coordinator yet.
    pub fn review(&mut self, roster: Roster, is_starting: bool) -> Vec<Transition> {
        let (has_sites, has_stale) =
            (roster.enrolled().next().is_some(), roster.stale(&self.watch).next().is_some());
        // A site's return leads to a flush, and until that is answered the reading is the one without it.
        let is_current =
            || roster.members.iter().flatten().all(|member| member.parts[roster.monitor].question.is_none());
        self.is_guaranteed = has_sites && !has_stale && (self.is_guaranteed || is_current());
        self.is_new &= !self.is_guaranteed;

        let is_suspended = !self.is_guaranteed && (has_stale || !self.is_new || self.is_suspended);
        let is_firing = match self.coordinator.reading().firing {
            reads_firing if self.is_guaranteed => reads_firing,
            // The first few sites are no sample of all, and must not raise an alarm at every restart.
            reads_firing => self.is_firing || reads_firing && !(self.is_new && is_starting),
        };
        let changes = [
            (is_suspended != self.is_suspended).then_some(if is_suspended {
                State::Suspended
            } else {
                State::Resumed
            }),
            (is_firing != self.is_firing).then_some(if is_firing { State::Firing } else { State::Resolved }),
        ];
        (self.is_suspended, self.is_firing) = (is_suspended, is_firing);
        let transitions = changes.into_iter().flatten().map(|state| {
            self.transitions += 1;
            Transition::new(format!("{}-{}", self.id_prefix, self.transitions), state, &self.status(roster))
        });
        transitions.collect()
    }

    pub fn status(&self, roster: Roster) -> MonitorStatus {
        let mut stale_sites = Vec::from_iter(roster.stale(&self.watch).map(|member| member.id.clone()));
        stale_sites.sort();
        let mut traffic = self.coordinator.traffic();
        let unsent = roster.enrolled().map(|member| member.parts[roster.monitor].input.unsent_bytes);
        traffic.centralized = unsent.fold(traffic.centralized, u64::saturating_add);
        MonitorStatus {
            reading: Reading { firing: self.is_firing, ..self.coordinator.reading() },
            guaranteed: self.is_guaranteed,
            stale_sites,
            keys: self.coordinator.keys(),
            traffic,
            ..MonitorStatus::new(&self.watch.name, &self.watch.figure, self.watch.monitor.goal())
        }
    }
}
