//! The streams that monitors are run on. Event `t` is a function of `t` alone, so the window need not be kept.

use anyhow::Result;
use tamis::Hashing;
use tamis_monitor::{Event, Monitor, Outcome, Simulation};

use crate::keys::SplitMix;

/// Sites tick after this many events.
pub const TICK: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    /// Keys by Zipf's law.
    Steady,
    /// The popular keys change gradually.
    Drift,
    /// For a while, a fifth of the events are one key at one site.
    Burst,
    /// As `Drift`, with sites of very different rates.
    Skew,
    /// As `Drift`, in a window of 20,000.
    Hostile,
    /// Requests with an incident: the first test is an error, and the second a slow request.
    Requests,
    /// The same, where half the slow requests of the incident fail.
    SlowErrors,
    /// A million keys, evenly, with no window.
    Visitors,
}

/// The random number `j` of event `t`, from 0 to 1.
fn random(t: u64, j: u64) -> f64 {
    (SplitMix::output(8 * t + j) >> 11) as f64 / (1u64 << 53) as f64
}

impl Stream {
    /// The events that fill the window, and those that are then measured.
    pub fn lengths(self) -> (u64, u64) {
        match self {
            Self::Hostile => (20_000, 10_000_000),
            Self::Requests | Self::SlowErrors | Self::Visitors => (200_000, 2_000_000),
            _ => (1_000_000, 10_000_000),
        }
    }

    /// The site, the key, and the rest of event `t`.
    pub fn event(self, t: u64, sites: usize) -> (usize, u64, Event<'static>) {
        let (site, rank) = ((sites as f64 * random(t, 0)) as usize, (16.0 * random(t, 1)).exp2() as u64);
        let drifting = || 65_536 * (t as f64 / 4e6 + random(t, 2)) as u64 + rank;
        let event = Event::default().with_tests([random(t, 3) < 0.5, false]);
        match self {
            Self::Burst if (5_000_000..5_500_000).contains(&t) && random(t, 4) < 0.2 => (0, 0, event),
            Self::Steady | Self::Burst => (site, rank, event),
            Self::Drift | Self::Hostile => (site, drifting(), event),
            Self::Skew => ((sites as f64 + 1.0).powf(random(t, 0)) as usize - 1, drifting(), event),
            Self::Visitors => (site, (f64::from(1 << 20) * random(t, 5)) as u64, event),
            Self::Requests | Self::SlowErrors => {
                let is_incident = (1_000_000..1_300_000).contains(&t);
                let latency = (if is_incident { -100.0 } else { -50.0 } * (1.0 - random(t, 3)).ln()).ceil();
                let rate = match is_incident {
                    true if self == Self::SlowErrors && latency > 100.0 => 0.5,
                    true => 0.04,
                    false => 0.01,
                };
                let (value, tests) = ((latency * Event::UNIT) as i64, [random(t, 2) < rate, latency > 100.0]);
                (
                    site,
                    if is_incident && random(t, 4) < 0.2 { 0 } else { rank },
                    Event { value, tests, ..event },
                )
            }
        }
    }

    /// Runs `monitor` with a tick every `period` events. It stops at the first violation.
    pub fn run(self, monitor: &Monitor, sites: usize, period: u64) -> Result<Outcome> {
        let ((window, measured), hashing) = (self.lengths(), Hashing::default());
        let mut simulation = Simulation::unconnected(monitor, sites);
        for t in 0..window + measured {
            if t == window {
                simulation.connect()?;
            }
            let expired = t.checked_sub(window).filter(|_| self != Self::Visitors);
            for (t, is_new) in expired.map(|t| (t, false)).into_iter().chain([(t, true)]) {
                let (site, key, event) = self.event(t, sites);
                let event = Event { hash: hashing.hash(key), key: &key.to_le_bytes(), ..event };
                if is_new { simulation.add(site, &event, 0) } else { simulation.remove(site, &event, 0) }?;
            }
            if t % period == period - 1 {
                simulation.tick()?;
            }
            if simulation.violations() > 0 {
                break;
            }
        }
        Ok(simulation.outcome())
    }
}
