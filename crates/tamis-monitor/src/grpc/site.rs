//! A site's process: it reads on whether or not the coordinator is there.

use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::dial::{Dialer, Incoming};
use super::wire::{Config, Empty, FromSite, Heartbeat, Hello, Input, from_site::Kind};
use super::{Address, GREETING, TICK, VERSION, check_id, clock, millis};
use crate::Site;

/// How long to wait when there was nothing to read: at the end of the input, and short of it.
const IDLE: Duration = Duration::from_millis(50);
const STARVED: Duration = Duration::from_millis(1);

/// How far a [`Feed`] has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// It has read to the end of its input.
    pub is_caught_up: bool,
    /// Some events that belong in the figure could not be read any more.
    pub is_partial: bool,
    /// How far it is behind its input.
    pub lag: Duration,
    /// The events that it has counted.
    pub events: u64,
    /// The lines that it could not use.
    pub bad_lines: u64,
}

/// One monitor's [`Site`], with the input that feeds it.
pub trait Feed {
    /// Why it cannot go on.
    type Error: From<tamis::Error>;

    /// Moves the window on to `now`, in seconds since the Unix epoch, and counts at most one batch of events,
    /// without waiting for any. True if there was one.
    fn step(&mut self, now: i64) -> Result<bool, Self::Error>;

    /// What it feeds.
    fn site(&mut self) -> &mut Site;

    /// Saves its events together with its place in the input.
    fn checkpoint(&mut self) -> Result<(), Self::Error>;

    /// How far it has come.
    fn progress(&self) -> Progress;
}

/// A site that takes its monitors from a coordinator.
pub struct Attendant {
    /// Its name on the roster.
    pub id: String,
    /// Its coordinator.
    pub address: Address,
    /// How often it saves a checkpoint, besides when it stops.
    pub checkpoint_every: Duration,
    /// Whether it leaves the roster when it stops.
    pub retires: bool,
}

struct Fed<F> {
    definition: String,
    feed: F,
    /// Until it has once read to the end, a snapshot would put an older state in place of a later one.
    is_ready: bool,
    is_connected: bool,
}

struct Stream {
    outbox: mpsc::Sender<FromSite>,
    heartbeat: Duration,
    last_beat: Option<Instant>,
}

impl Stream {
    fn send(&self, monitor: usize, kind: Kind) -> Result<(), String> {
        let sent = self.outbox.try_send(FromSite { monitor: monitor as u32, kind: Some(kind) });
        let is_full = matches!(sent, Err(mpsc::error::TrySendError::Full(_)));
        if is_full { Err("too many messages wait for the coordinator".into()) } else { Ok(()) }
    }

    /// Sends all that is due. A heartbeat goes before a snapshot, so that one which is partial is known as such.
    fn speak<F: Feed>(&mut self, feeds: &mut [Fed<F>]) -> Result<(), String> {
        let joins = feeds.iter().any(|fed| fed.is_ready && !fed.is_connected);
        if joins || self.last_beat.is_none_or(|last| last.elapsed() >= self.heartbeat) {
            let inputs = feeds.iter_mut().map(|fed| (fed.feed.progress(), fed.feed.site().unsent())).map(
                |(progress, unsent_bytes)| Input {
                    unsent_bytes,
                    lag_ms: millis(progress.lag),
                    events: progress.events,
                    bad_lines: progress.bad_lines,
                    partial: progress.is_partial,
                },
            );
            self.send(0, Kind::Heartbeat(Heartbeat { clock_ms: millis(clock()), inputs: inputs.collect() }))?;
            self.last_beat = Some(Instant::now());
        }
        for (monitor, fed) in feeds.iter_mut().enumerate().filter(|(_, fed)| fed.is_ready) {
            if !std::mem::replace(&mut fed.is_connected, true) {
                fed.feed.site().connect();
            }
            fed.feed.site().messages().try_for_each(|bytes| self.send(monitor, Kind::Message(bytes)))?;
        }
        Ok(())
    }
}

struct Running<F, N> {
    feeds: Vec<Fed<F>>,
    stream: Option<Stream>,
    note: N,
    /// The last thing noted, which is not noted again at every attempt.
    noted: String,
}

impl<F: Feed, N: FnMut(&str)> Running<F, N> {
    fn note(&mut self, note: String) {
        if note != self.noted {
            (self.note)(&note);
            self.noted = note;
        }
    }

    fn hang_up(&mut self, cause: &str) {
        self.stream = None;
        for fed in &mut self.feeds {
            fed.is_connected = false;
            fed.feed.site().disconnect();
        }
        self.note(format!("{cause}; trying again"));
    }

    /// Keeps the feeds whose definitions are still the same, and opens the others.
    fn configure(
        &mut self,
        config: Config,
        open: impl Fn(&str) -> Result<F, F::Error>,
    ) -> Result<(), F::Error> {
        let mut old = std::mem::take(&mut self.feeds);
        for mut gone in old.extract_if(.., |fed| !config.monitors.contains(&fed.definition)) {
            gone.feed.checkpoint()?;
        }
        for definition in config.monitors {
            self.feeds.push(match old.iter().position(|fed| fed.definition == definition) {
                Some(place) => old.swap_remove(place),
                None => Fed { feed: open(&definition)?, definition, is_ready: false, is_connected: false },
            });
        }
        Ok(())
    }

    fn deliver(&mut self, monitor: usize, bytes: &[u8]) {
        match self.feeds.get_mut(monitor).map(|fed| fed.feed.site().receive(bytes)) {
            Some(Ok(())) => {}
            Some(Err(error)) => self.hang_up(&format!("from the coordinator, {error}")),
            None => self.hang_up("the coordinator speaks of a monitor that it has not defined"),
        }
    }

    /// Reads a batch for each monitor, and says how long to wait before the next.
    fn read(&mut self) -> Result<Duration, F::Error> {
        let (now, mut pause) = (clock().as_secs() as i64, IDLE);
        for fed in &mut self.feeds {
            let (has_read, is_caught_up) = (fed.feed.step(now)?, fed.feed.progress().is_caught_up);
            fed.is_ready |= is_caught_up;
            pause = pause.min(match (has_read, is_caught_up) {
                (true, _) => Duration::ZERO,
                (false, false) => STARVED,
                (false, true) => IDLE,
            });
        }
        Ok(pause)
    }

    fn checkpoint(&mut self) -> Result<(), F::Error> {
        self.feeds.iter_mut().try_for_each(|fed| fed.feed.checkpoint())
    }
}

impl Attendant {
    /// Runs until `stop`, or until the coordinator refuses it for good. `open` makes the feed for a
    /// definition that the coordinator has sent, and `note` takes lines for the operator's log.
    pub async fn run<F: Feed>(
        self,
        open: impl Fn(&str) -> Result<F, F::Error>,
        stop: impl Future<Output = ()>,
        note: impl FnMut(&str),
    ) -> Result<(), F::Error> {
        let refuse = |fault: String| F::Error::from(tamis::Error::Invalid(fault));
        check_id(&self.id).map_err(|fault| refuse(fault.into()))?;
        let hello =
            Hello { version: VERSION, site: self.id.clone(), incarnation: clock().as_micros() as u64 };
        let (mut incoming, mut stop) = (Dialer::spawn(self.address.clone(), hello), pin!(stop));
        let mut site = Running { feeds: Vec::new(), stream: None, note, noted: String::new() };
        let (mut last_tick, mut last_checkpoint, mut pause) = (Instant::now(), Instant::now(), IDLE);
        loop {
            // The connection's tasks share this thread, so even a busy site lets them run between batches.
            let rest =
                async { if pause.is_zero() { tokio::task::yield_now().await } else { sleep(pause).await } };
            tokio::select! {
                biased;
                () = &mut stop => break,
                Some(incoming) = incoming.recv() => match incoming {
                    Incoming::Opened(config, outbox) => {
                        let heartbeat = Duration::from_millis(config.heartbeat_ms);
                        site.configure(config, &open)?;
                        site.stream = Some(Stream { outbox, heartbeat, last_beat: None });
                        site.note(format!("connected to {} as site {}", self.address.name, self.id));
                    }
                    Incoming::Message(monitor, bytes) => site.deliver(monitor, &bytes),
                    Incoming::Lost(cause) => site.hang_up(&cause),
                    // No checkpoint: it may be another process's by now.
                    Incoming::Refused(cause) => return Err(refuse(cause)),
                    Incoming::Retired => break,
                },
                () = rest => {}
            }
            pause = site.read()?;
            if last_tick.elapsed() >= TICK {
                last_tick = Instant::now();
                site.feeds.iter_mut().for_each(|fed| fed.feed.site().tick());
            }
            if let Some(Err(cause)) = site.stream.as_mut().map(|stream| stream.speak(&mut site.feeds)) {
                site.hang_up(&cause);
            }
            if last_checkpoint.elapsed() >= self.checkpoint_every {
                site.checkpoint()?;
                last_checkpoint = Instant::now();
            }
        }
        site.checkpoint()?;
        if self.retires && !retire(site.stream, incoming).await {
            let id = self.id;
            return Err(refuse(format!("the coordinator took no goodbye; run `tamis monitor remove {id}`")));
        }
        Ok(())
    }
}

/// Says goodbye. True if the coordinator has taken it.
async fn retire(stream: Option<Stream>, mut incoming: mpsc::Receiver<Incoming>) -> bool {
    let Some(stream) = stream else { return false };
    let answer = async {
        loop {
            match incoming.recv().await {
                Some(Incoming::Message(..)) => {}
                end => return matches!(end, Some(Incoming::Retired)),
            }
        }
    };
    stream.send(0, Kind::Goodbye(Empty {})).is_ok() && timeout(GREETING, answer).await == Ok(true)
}
