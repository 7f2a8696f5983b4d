//! The coordinator of a monitor, whatever the figure: who is there, and what their messages have cost.

use std::sync::Arc;

use tamis::Result;
use tamis::format::check;

use crate::message::{self, Down, FRAME, Up};
use crate::monitor::Figure;
use crate::push::{distinct, top};
use crate::{Goal, Interval, Monitor, rounds};

/// What the coordinator publishes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The figure when the sites last spoke, or `None` if there is no data for it.
    pub value: Option<f64>,
    /// Where the figure is now.
    pub interval: Interval,
    /// Whether the alert fires.
    pub firing: bool,
    /// Whether sites send at every tick, so that the reading may be a tick behind.
    pub raw: bool,
}

impl Reading {
    pub(crate) const NONE: Self = Self { value: None, interval: Interval::ALL, firing: false, raw: true };

    /// The next reading of a figure that is known at every tick.
    pub(crate) fn followed_by(self, value: Option<f64>, goal: Goal) -> Self {
        let Some(figure) = value else { return Self::NONE };
        let firing = if self.value.is_some() {
            goal.still_fires_at(figure, self.firing)
        } else {
            goal.fires_at(figure)
        };
        Self { value, interval: goal.around(figure, firing), firing, raw: true }
    }
}

/// A key that has a large share of the events.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TopKey {
    /// The key. One of more than 256 bytes is cut, and ends in its hash.
    pub key: Vec<u8>,
    /// Its share as the sites have reported it.
    pub share: f64,
    /// Where its share is now.
    pub interval: Interval,
}

/// What a monitor has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The bytes from the sites, with 14 for each message's frames.
    pub up: u64,
    /// The bytes to the sites, likewise.
    pub down: u64,
    /// The messages in both directions.
    pub messages: u64,
    /// The part of the bytes that is vectors, updates or keys.
    pub payload: u64,
    /// What that part would take at four bytes for a counter or an update, and eight in a small vector.
    pub plain_payload: u64,
    /// What shipping the updates that have reached the coordinator would have cost.
    pub centralized: u64,
    /// How often a new reference was sent.
    pub rounds: u64,
    /// How often the sites were given new slack within a round.
    pub subrounds: u64,
}

impl Traffic {
    /// The bytes in both directions.
    pub fn bytes(&self) -> u64 {
        self.up + self.down
    }
}

/// The coordinator's messages, and the count of all.
#[derive(Default)]
pub(crate) struct Downlink {
    messages: Vec<(usize, Arc<[u8]>)>,
    pub traffic: Traffic,
}

impl Downlink {
    pub fn send(&mut self, sites: impl IntoIterator<Item = usize>, step: u16, message: Down) {
        let bytes: Arc<[u8]> = message.encode(step).into();
        for site in sites {
            if let Down::Round { body, .. } | Down::Shift { body } = message {
                self.traffic.payload += body.len() as u64;
            }
            self.traffic.down += FRAME + bytes.len() as u64;
            self.traffic.messages += 1;
            self.messages.push((site, bytes.clone()));
        }
    }
}

/// What the coordinator does for one kind of figure. A call that fails changes nothing.
pub(crate) trait Central: Send {
    /// Takes a message from `site`. Any but a snapshot comes from a site that has sent one and is not lost.
    fn receive(&mut self, site: usize, step: u16, message: Up, link: &mut Downlink) -> Result<()>;

    /// Carries on without `site`, and keeps what it has reported.
    fn lose(&mut self, _site: usize) {}

    /// Forgets `site` and its events.
    fn remove(&mut self, site: usize);

    /// Acts on the changes since the last call.
    fn settle(&mut self, link: &mut Downlink);

    fn reading(&self) -> Reading;

    fn keys(&self) -> Vec<TopKey> {
        Vec::new()
    }
}

/// The other end of every [`Site`](crate::Site). It does no input or output and reads no clock.
///
/// Sites are numbered by the caller, from zero up. After any change, take its [`messages`](Self::messages)
/// and deliver each site's in order; only then is its [`reading`](Self::reading) up to date.
pub struct Coordinator {
    central: Box<dyn Central>,
    link: Downlink,
    /// The number of the last drift of each site that is connected.
    sequences: Vec<Option<u8>>,
}

impl Coordinator {
    /// A coordinator without sites. One joins with its first message.
    pub fn new(monitor: &Monitor) -> Self {
        let central: Box<dyn Central> = match &monitor.figure {
            Figure::Vector(function) => Box::new(rounds::Leader::new(function.clone(), monitor)),
            Figure::Top(tolerance) => Box::new(top::Ledger::new(*tolerance, monitor.goal)),
            Figure::Distinct(precision) => Box::new(distinct::Union::new(*precision, monitor.goal)),
        };
        Self { central, link: Downlink::default(), sequences: Vec::new() }
    }

    /// Takes a message from `site`. If it is malformed or out of sequence, the site is [lost](Self::lose)
    /// until it connects again, and nothing else changes.
    pub fn receive(&mut self, site: usize, message: &[u8]) -> Result<()> {
        self.sequences.resize(self.sequences.len().max(site + 1), None);
        self.link.traffic.up += FRAME + message.len() as u64;
        self.link.traffic.messages += 1;
        self.take(site, message).inspect_err(|_| self.lose(site)).map_err(message::malformed)
    }

    fn take(&mut self, site: usize, message: &[u8]) -> Result<()> {
        let ((step, message), last) = (Up::decode(message)?, self.sequences[site]);
        let (sequence, earned, body) = match message {
            Up::Snapshot { body } => (Some(0), 0, body),
            Up::Drift { sequence, earned, body } => {
                check(last.map(message::next_sequence) == Some(sequence), "it is out of sequence")?;
                (Some(sequence), earned, body)
            }
            Up::Counter(_) | Up::Value(_) => (last, 0, &[][..]),
        };
        check(sequence.is_some(), "it came before the site's snapshot")?;
        self.central.receive(site, step, message, &mut self.link)?;
        self.sequences[site] = sequence;
        self.link.traffic.payload += body.len() as u64;
        self.link.traffic.centralized = self.link.traffic.centralized.saturating_add(earned);
        Ok(())
    }

    /// Carries on without `site`, whose events stay as it last reported them. Until it is back, the guarantee
    /// does not hold: the caller must say so.
    pub fn lose(&mut self, site: usize) {
        if self.sequences.get_mut(site).and_then(Option::take).is_some() {
            self.link.messages.retain(|&(to, _)| to != site);
            self.central.lose(site);
        }
    }

    /// Takes `site` and its events out of the figure.
    pub fn remove(&mut self, site: usize) {
        self.lose(site);
        self.central.remove(site);
    }

    /// Acts on all that it has been told, and takes the messages for the sites.
    pub fn messages(&mut self) -> Vec<(usize, Arc<[u8]>)> {
        self.central.settle(&mut self.link);
        std::mem::take(&mut self.link.messages)
    }

    /// The figure, as of the last call of [`messages`](Self::messages).
    pub fn reading(&self) -> Reading {
        self.central.reading()
    }

    /// The leading keys of a monitor of top keys, the largest first.
    pub fn keys(&self) -> Vec<TopKey> {
        self.central.keys()
    }

    /// What it has cost so far.
    pub fn traffic(&self) -> Traffic {
        self.link.traffic
    }
}
