//! Runs a monitor over recorded files, each a site, by one protocol or several side by side.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;

use tamis_input::{Source, Tally};
use tamis_monitor::{Monitor, Outcome, Simulation, TopKey};

use super::merge::merge;
use super::{Definition, Length, ProtocolName};
use crate::{Control, Error, Result};

/// How often sites tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// At each multiple of this since the Unix epoch.
    Time(Length),
    /// After so many records, all sites together.
    Records(NonZeroU64),
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self::Records).or_else(|_| text.parse().map(Self::Time)).map_err(|_| {
            Error::Usage("a period is a length of time such as 30s or 5m, or a number of records".into())
        })
    }
}

/// What to replay.
#[derive(Clone, Debug)]
pub struct Replay {
    /// The monitor.
    pub definition: Definition,
    /// Also run every other protocol that applies to its function.
    pub compare: bool,
    /// Give up one of those once it has had 1,000 rounds and sent ten times what shipping every update takes.
    /// A round for each record makes a sketch a hundred times slower.
    pub gives_up: bool,
    /// That of the periodic protocol. The default, and that of all others, is a second, or 1,000 records
    /// without times.
    pub period: Option<Period>,
}

/// What a replay found.
pub struct Replayed {
    /// How many files there were.
    pub sites: usize,
    /// Their records.
    pub tally: Tally,
    /// Those that lacked a key, a value or a time.
    pub missing: u64,
    /// See [`Monitor::sketch_error`].
    pub sketch_error: Option<f64>,
    /// The definition's protocol, then the others.
    pub runs: Vec<Run>,
    /// Those that were given up, each after so many records.
    pub given_up: Vec<(ProtocolName, u64)>,
}

/// How one protocol did.
pub struct Run {
    /// Which one.
    pub protocol: ProtocolName,
    /// Its costs, and its last reading.
    pub outcome: Outcome,
    /// The leading keys at the end.
    pub keys: Vec<TopKey>,
    /// The first 10,000 changes of the alert's state.
    pub alerts: Vec<Alert>,
    /// How many there were in all.
    pub transitions: u64,
}

/// The moment at which an alert began or ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alert {
    /// Whether it began.
    pub firing: bool,
    /// In Unix seconds, if records have times.
    pub time: Option<i64>,
    /// How many records had been replayed.
    pub record: u64,
    /// The figure that was published.
    pub value: Option<f64>,
}

const MOST_ALERTS: usize = 10_000;

impl Replay {
    /// Replays the files that `paths` name.
    pub fn run(&self, paths: &[PathBuf], control: &Control) -> Result<Replayed> {
        let (definition, monitor) = (&self.definition, self.definition.monitor()?);
        let sources = Source::list(paths)?;
        let sites = sources.len();
        let mut players = vec![self.player(definition.protocol, &monitor, sites)?];
        for protocol in ProtocolName::ALL.into_iter().filter(|&it| self.compare && it != definition.protocol)
        {
            // The definition is sound, so this fails only if the protocol does not apply.
            if let Ok(monitor) = (Definition { protocol, ..definition.clone() }).monitor() {
                players.push(self.player(protocol, &monitor, sites)?);
            }
        }
        let window = definition.pane_seconds().zip(monitor.panes());
        let mut given_up = Vec::new();
        let (tally, missing) = merge(sources, definition, control, |site, event, time| {
            if self.gives_up && players[0].records.is_multiple_of(1000) {
                let wasteful = players.extract_if(1.., Player::is_wasteful);
                given_up.extend(wasteful.map(|player| (player.run.protocol, player.records)));
            }
            let pane = time.zip(window).map_or(0, |(time, (length, _))| time.div_euclid(length));
            players.iter_mut().try_for_each(|player| {
                player.reach(time, window)?;
                player.records += 1;
                player.act(|sites| sites.add(site, event, pane))
            })
        })?;
        let runs = players.into_iter().map(Player::finish).collect::<Result<_>>()?;
        Ok(Replayed { sites, tally, missing, sketch_error: monitor.sketch_error(), runs, given_up })
    }

    fn player(&self, protocol: ProtocolName, monitor: &Monitor, sites: usize) -> Result<Player> {
        let mut sites = Simulation::new(monitor, sites)?;
        let run =
            Run { protocol, outcome: sites.outcome(), keys: Vec::new(), alerts: Vec::new(), transitions: 0 };
        let period = self.period.filter(|_| protocol == ProtocolName::Periodic);
        Ok(Player { sites, period, now: None, records: 0, run })
    }
}

/// A run under way.
struct Player {
    sites: Simulation,
    period: Option<Period>,
    /// The latest time so far.
    now: Option<i64>,
    records: u64,
    run: Run,
}

impl Player {
    /// Does all that comes before a record at `time`. `window` is the length of a pane, and their number.
    fn reach(&mut self, time: Option<i64>, window: Option<(i64, u32)>) -> Result<()> {
        let every = match (self.period, time) {
            (Some(Period::Time(_)), None) => {
                let rule =
                    "the records have no time; name one with --time, or give --period a number of records";
                return Err(Error::Usage(rule.into()));
            }
            (Some(Period::Records(records)), _) => Some(records.get()),
            (None, None) => Some(1000),
            _ => None,
        };
        if every.is_some_and(|every| self.records.is_multiple_of(every)) {
            self.act(Simulation::tick)?;
        }
        let Some(time) = time.filter(|_| time > self.now) else { return Ok(()) };
        if let Some((now, (length, panes))) = self.now.zip(window) {
            // Panes also leave while no record comes, and that may start or end an alert.
            for pane in (now.div_euclid(length) + 1..=time.div_euclid(length)).take(panes as usize + 1) {
                self.set_time(pane * length)?;
                self.act(|sites| sites.advance(pane))?;
            }
        }
        self.set_time(time)
    }

    fn set_time(&mut self, time: i64) -> Result<()> {
        let length = match self.period {
            Some(Period::Records(_)) => None,
            Some(Period::Time(length)) => Some(length.seconds()),
            None => Some(1),
        };
        if let Some((now, length)) =
            self.now.zip(length).filter(|&(now, by)| now.div_euclid(by) < time.div_euclid(by))
        {
            // The tick comes in the period's last second.
            self.now = Some((now.div_euclid(length) + 1) * length - 1);
            self.act(Simulation::tick)?;
        }
        self.now = Some(time);
        Ok(())
    }

    /// Does `step`, and notes whether the alert changed its state.
    #[inline]
    fn act(&mut self, step: impl FnOnce(&mut Simulation) -> tamis::Result<()>) -> Result<()> {
        step(&mut self.sites)?;
        let (reading, Run { alerts, transitions, .. }) = (self.sites.reading(), &mut self.run);
        if reading.firing != (*transitions % 2 == 1) {
            *transitions += 1;
            let alert =
                Alert { firing: reading.firing, time: self.now, record: self.records, value: reading.value };
            alerts.extend((alerts.len() < MOST_ALERTS).then_some(alert));
        }
        Ok(())
    }

    fn is_wasteful(&mut self) -> bool {
        let Outcome { traffic, centralized, .. } = self.sites.outcome();
        traffic.rounds >= 1000 && traffic.bytes() / 10 > centralized
    }

    fn finish(mut self) -> Result<Run> {
        self.act(Simulation::tick)?;
        Ok(Run { outcome: self.sites.outcome(), keys: self.sites.keys(), ..self.run })
    }
}
