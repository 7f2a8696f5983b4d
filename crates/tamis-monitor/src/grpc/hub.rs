//! The roster: who joins, who is lost and who leaves, and the messages between them and the monitors.

use std::time::{Duration, Instant};

use tamis::{Error, Result};
use tonic::Status;

use super::member::{Link, Member, Part};
use super::state::State;
use super::watched::{Roster, Watched};
use super::wire::{Config, Empty, FromSite, Heartbeat, Hello, from_coordinator, from_site};
use super::{Watch, clock, millis};
use crate::report;

const SITE_LIMIT: usize = 10_000;
/// The most notes in one tick.
const NOTE_LIMIT: usize = 1000;

/// When a site counts as stale. These times are part of the guarantee: until they pass, a site that has
/// died without closing its connection looks like one with nothing to say.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How often each end says that it is there.
    pub heartbeat: Duration,
    /// How long a site may be silent, or leave a question unanswered.
    pub stale_after: Duration,
    /// How far a site may be behind its input.
    pub max_lag: Duration,
    /// How far a site's clock may be from the coordinator's, for a monitor with a window.
    pub max_skew: Duration,
}

impl Timing {
    pub(super) fn check(&self) -> Result<()> {
        let refusal = match self.heartbeat {
            heartbeat if heartbeat < super::TICK => "--heartbeat is at least 100ms",
            heartbeat if self.stale_after / 2 < heartbeat => "--stale-after is at least two heartbeats",
            _ => return Ok(()),
        };
        Err(Error::Invalid(refusal.into()))
    }
}

/// What a coordinator has to tell.
pub enum News {
    /// An alert or the guarantee has changed its state.
    Transition(Box<report::Transition>),
    /// A line for the operator's log.
    Note(String),
}

pub(super) struct Hub {
    monitors: Vec<Watched>,
    /// By the numbers that the monitors know them by.
    members: Vec<Option<Member>>,
    timing: Timing,
    epoch: u64,
    started: Instant,
    last_beat: Instant,
    news: Vec<News>,
}

impl Hub {
    pub fn new(watches: Vec<Watch>, timing: Timing, state: State) -> Self {
        let members =
            state.roster.iter().map(|id| Some(Member::new(id.clone(), true, watches.len()))).collect();
        let monitors = watches.into_iter().map(|watch| Watched::new(watch, &state)).collect();
        let now = Instant::now();
        Self { monitors, members, timing, epoch: state.epoch, started: now, last_beat: now, news: Vec::new() }
    }

    pub fn note(&mut self, note: String) {
        if self.news.len() < NOTE_LIMIT {
            self.news.push(News::Note(note));
        }
    }

    fn find(&self, id: &str) -> Option<usize> {
        self.members.iter().position(|member| member.as_ref().is_some_and(|member| member.id == id))
    }

    /// Gives a site its number and its configuration.
    pub fn admit(&mut self, hello: Hello, link: Link) -> Result<usize, Status> {
        let id = hello.site;
        if let Some((site, Some(rival))) = self.find(&id).map(|site| (site, &self.members[site])) {
            if rival.link.is_some() && rival.incarnation >= hello.incarnation {
                return Err(Status::already_exists(format!("another process is connected as site {id}")));
            }
            self.close(site, Status::aborted(format!("a later process has connected as site {id}")));
        }
        let vacant = || self.members.iter().position(Option::is_none);
        let site = self.find(&id).or_else(vacant).unwrap_or(self.members.len());
        if site >= SITE_LIMIT {
            return Err(Status::resource_exhausted(format!("the roster is full, at {SITE_LIMIT} sites")));
        }
        self.note(format!("site {id} has connected"));
        self.members.resize_with(self.members.len().max(site + 1), || None);
        let member = self.members[site].get_or_insert_with(|| Member::new(id, false, self.monitors.len()));
        let now = Instant::now();
        (member.link, member.incarnation, member.greeted, member.heard) =
            (Some(link), hello.incarnation, now, now);
        let config = Config {
            monitors: self.monitors.iter().map(|monitor| monitor.watch.definition.clone()).collect(),
            epoch: self.epoch,
            heartbeat_ms: millis(self.timing.heartbeat),
            stale_after_ms: millis(self.timing.stale_after),
        };
        member.send(0, from_coordinator::Kind::Config(config));
        self.settle();
        Ok(site)
    }

    /// Takes the next thing on a site's stream. Anything amiss ends that stream, and no other.
    pub fn receive(&mut self, site: usize, message: Result<Option<FromSite>, Status>) {
        let taken = match message {
            Ok(Some(message)) => self.take(site, message),
            Ok(None) => Err(Status::unavailable("its stream has ended")),
            Err(status) if std::error::Error::source(&status).is_some() => {
                Err(Status::unavailable("its connection has ended"))
            }
            Err(status) => {
                Err(Status::invalid_argument(format!("a message is malformed: {}", status.message())))
            }
        };
        if let Err(status) = taken {
            self.close(site, status);
        }
        self.settle();
    }

    fn take(&mut self, site: usize, message: FromSite) -> Result<(), Status> {
        let Some(member) = &mut self.members[site] else { return Ok(()) };
        let monitor = message.monitor as usize;
        member.heard = Instant::now();
        match message.kind {
            Some(from_site::Kind::Message(bytes)) if monitor < self.monitors.len() => {
                let taken = self.monitors[monitor].coordinator.receive(site, &bytes);
                taken.map_err(|error| Status::invalid_argument(error.to_string()))?;
                member.parts[monitor].note_received(&bytes);
                member.is_enrolled |= member.parts.iter().all(|part| part.is_live);
            }
            Some(from_site::Kind::Heartbeat(Heartbeat { clock_ms, inputs }))
                if inputs.len() == self.monitors.len() =>
            {
                member.skew = clock().abs_diff(Duration::from_millis(clock_ms));
                member.parts.iter_mut().zip(inputs).for_each(|(part, input)| part.input = input);
            }
            Some(from_site::Kind::Goodbye(_)) => self.forget(site, Status::not_found("it has retired")),
            _ => {
                return Err(Status::invalid_argument(
                    "a message is malformed: it has no place on this stream",
                ));
            }
        }
        Ok(())
    }

    /// Ends a site's stream, if it has one. Its events stay as it last reported them.
    fn close(&mut self, site: usize, status: Status) {
        let Some(member) = &mut self.members[site] else { return };
        let Some(link) = member.link.take() else { return };
        for (part, monitor) in member.parts.iter_mut().zip(&mut self.monitors) {
            let frozen = if part.is_live { Some(Instant::now()) } else { part.frozen };
            *part = Part { frozen, input: part.input, ..Part::default() };
            monitor.coordinator.lose(site);
        }
        let (note, is_enrolled) =
            (format!("site {} is cut off: {}", member.id, status.message()), member.is_enrolled);
        self.note(note);
        // With a full queue the stream just ends.
        let _ = link.outbox.try_send(Err(status.clone()));
        if !is_enrolled {
            self.forget(site, status);
        }
    }

    /// Takes a site off the roster, and its events out of every figure.
    fn forget(&mut self, site: usize, status: Status) {
        let Some(member) = self.members[site].take() else { return };
        self.monitors.iter_mut().for_each(|monitor| monitor.coordinator.remove(site));
        if member.is_enrolled {
            self.note(format!("site {} is removed: {}", member.id, status.message()));
        }
        if let Some(link) = member.link {
            let _ = link.outbox.try_send(Err(status));
        }
    }

    /// Removes a site at an operator's word.
    pub fn remove(&mut self, id: &str) -> Result<(), Status> {
        let site = self.find(id).ok_or_else(|| Status::not_found(format!("no site is called {id}")))?;
        self.forget(site, Status::aborted("an operator has removed the site"));
        self.settle();
        Ok(())
    }

    /// Delivers the monitors' messages, and then looks at what they read.
    fn settle(&mut self) {
        let now = Instant::now();
        loop {
            let mut clogged = Vec::new();
            for (number, monitor) in self.monitors.iter_mut().enumerate() {
                for (site, bytes) in monitor.coordinator.messages() {
                    let Some(member) = &mut self.members[site] else { continue };
                    member.parts[number].note_sent(&bytes, now);
                    if !member.send(number, from_coordinator::Kind::Message(bytes.to_vec())) {
                        clogged.push(site);
                    }
                }
            }
            if clogged.is_empty() {
                break;
            }
            clogged.into_iter().for_each(|site| self.close(site, Status::unavailable("its queue is full")));
        }
        let is_starting = now - self.started < self.timing.stale_after;
        for (number, monitor) in self.monitors.iter_mut().enumerate() {
            let transitions = monitor.review(
                Roster { members: &self.members, timing: &self.timing, monitor: number },
                is_starting,
            );
            self.news
                .extend(transitions.into_iter().map(|transition| News::Transition(Box::new(transition))));
        }
    }

    /// Does what is due by the clock, and hands over the news since the last tick.
    pub fn tick(&mut self) -> Vec<News> {
        let (now, limit) = (Instant::now(), self.timing.stale_after);
        let is_beat = now - self.last_beat + super::TICK / 2 >= self.timing.heartbeat;
        if is_beat {
            self.last_beat = now;
        }
        for site in 0..self.members.len() {
            let Some(member) = &mut self.members[site] else { continue };
            for (part, monitor) in member.parts.iter_mut().zip(&mut self.monitors) {
                let has_aged =
                    |since: &mut Instant| monitor.watch.window.is_some_and(|window| now - *since > window);
                if part.frozen.take_if(has_aged).is_some() {
                    monitor.coordinator.remove(site);
                }
            }
            if let Some(fault) = member.overdue(now, limit) {
                self.close(site, Status::unavailable(fault));
                continue;
            }
            member.is_enrolled |= now - member.greeted > limit;
            if is_beat {
                member.send(0, from_coordinator::Kind::Heartbeat(Empty {}));
            }
        }
        self.settle();
        self.note_troubles();
        std::mem::take(&mut self.news)
    }

    /// Says why a site that is connected has become stale.
    fn note_troubles(&mut self) {
        for member in self.members.iter_mut().flatten() {
            let mut monitors = self.monitors.iter().enumerate();
            let trouble =
                monitors.find_map(|(number, monitor)| member.trouble(number, &monitor.watch, &self.timing));
            let is_new = std::mem::replace(&mut member.latest_trouble, trouble) != trouble;
            if let Some(trouble) = trouble.filter(|_| is_new && member.is_enrolled && member.link.is_some()) {
                self.news.push(News::Note(format!("site {} {trouble}", member.id)));
            }
        }
    }

    pub fn state(&self) -> State {
        let roster = self.members.iter().flatten().filter(|member| member.is_enrolled);
        let firing = self.monitors.iter().filter(|monitor| monitor.is_firing);
        State {
            epoch: self.epoch,
            roster: roster.map(|member| member.id.clone()).collect(),
            firing: firing.map(|monitor| monitor.watch.name.clone()).collect(),
        }
    }

    pub fn status(&self) -> report::Status {
        let roster = |monitor| Roster { members: &self.members, timing: &self.timing, monitor };
        let monitors =
            self.monitors.iter().enumerate().map(|(number, monitor)| monitor.status(roster(number)));
        let mut sites = Vec::from_iter(self.members.iter().flatten().map(Member::status));
        sites.sort_by(|one, other| one.name.cmp(&other.name));
        report::Status { monitors: monitors.collect(), sites }
    }
}
