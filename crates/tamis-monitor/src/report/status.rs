//! The state of a coordinator, and its changes, as plain data.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use crate::{Goal, Interval, Reading, TopKey, Traffic};

/// All that a coordinator knows at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// Each figure that it watches.
    pub monitors: Vec<MonitorStatus>,
    /// Each site on its roster.
    pub sites: Vec<SiteStatus>,
}

/// One watched figure.
#[derive(Clone, Debug, PartialEq)]
pub struct MonitorStatus {
    /// No other monitor has it.
    pub name: String,
    /// What the figure is, in words.
    pub figure: String,
    /// Why it is watched.
    pub goal: Goal,
    /// The figure, its interval and the state of the alert.
    pub reading: Reading,
    /// Whether the figure is sure to be in its interval. If not, the guarantee is suspended.
    pub guaranteed: bool,
    /// The sites that the guarantee waits for.
    pub stale_sites: Vec<String>,
    /// The leading keys, if it watches top keys.
    pub keys: Vec<TopKey>,
    /// What it has cost.
    pub traffic: Traffic,
}

impl MonitorStatus {
    /// A monitor that has heard from no site, and so guarantees nothing.
    pub fn new(name: impl Into<String>, figure: impl Into<String>, goal: Goal) -> Self {
        Self {
            name: name.into(),
            figure: figure.into(),
            goal,
            reading: Reading::NONE,
            guaranteed: false,
            stale_sites: Vec::new(),
            keys: Vec::new(),
            traffic: Traffic::default(),
        }
    }

    /// The threshold, if it is an alert.
    pub fn threshold(&self) -> Option<f64> {
        match self.goal {
            Goal::Track { .. } => None,
            Goal::Above { threshold, .. } | Goal::Below { threshold, .. } => Some(threshold),
        }
    }
}

/// One site, as of its last heartbeat.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SiteStatus {
    /// No other site has it.
    pub name: String,
    /// Whether it is connected and not stale.
    pub up: bool,
    /// How far it is behind the end of its input.
    pub lag_seconds: f64,
    /// The events that it has read.
    pub events: u64,
    /// The lines that it could not read.
    pub bad_lines: u64,
}

/// What a monitor has just become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The alert has begun.
    Firing,
    /// The alert is over.
    Resolved,
    /// The guarantee has ceased to hold.
    Suspended,
    /// The guarantee holds again.
    Resumed,
}

/// A change of a monitor's state. Its JSON has these members, with `null` for a side without a bound.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Transition {
    /// No other transition has it, so a receiver can tell one that is delivered twice.
    pub id: String,
    /// When it happened, in Unix seconds.
    pub time: u64,
    /// The monitor's name.
    pub monitor: String,
    /// What the monitor has become.
    pub state: State,
    /// What the figure is, in words.
    pub figure: String,
    /// The figure, if there is data for it.
    pub value: Option<f64>,
    /// Where the figure is.
    #[serde(with = "Bounds")]
    pub interval: Interval,
    /// The threshold, if the monitor is an alert.
    pub threshold: Option<f64>,
    /// The sites that the guarantee waits for.
    pub stale_sites: Vec<String>,
}

#[derive(Serialize)]
#[serde(remote = "Interval")]
struct Bounds {
    lower: f64,
    upper: f64,
}

impl Transition {
    /// `monitor` has entered `state` just now.
    pub fn new(id: String, state: State, monitor: &MonitorStatus) -> Self {
        Self {
            id,
            time: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
            monitor: monitor.name.clone(),
            state,
            figure: monitor.figure.clone(),
            value: monitor.reading.value,
            interval: monitor.reading.interval,
            threshold: monitor.threshold(),
            stale_sites: monitor.stale_sites.clone(),
        }
    }

    /// One line of JSON, with its line end.
    pub fn json_line(&self) -> String {
        serde_json::to_string(self).expect("it holds only text and numbers") + "\n"
    }
}
