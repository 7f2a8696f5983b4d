//! What the coordinator knows of one site, and whether that is enough for the guarantee.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};
use tonic::Status;

use super::wire::{FromCoordinator, Input, from_coordinator::Kind};
use super::{Timing, Watch};
use crate::message::{Down, Up};
use crate::report::SiteStatus;

const ABSENT: &str = "is not connected";

/// The coordinator's end of a stream.
pub(super) struct Link {
    pub outbox: mpsc::Sender<Result<FromCoordinator, Status>>,
    /// Dropping this stops the task that reads the stream.
    pub _open: oneshot::Sender<()>,
}

/// A poll or a flush that the whole round waits for.
#[derive(Clone, Copy)]
pub(super) struct Question {
    step: u16,
    is_poll: bool,
    pub asked: Instant,
}

/// A site's part in one monitor.
#[derive(Clone, Default)]
pub(super) struct Part {
    /// It has sent its snapshot on the present stream.
    pub is_live: bool,
    /// When its events stopped being kept up to date, as long as they are in the figure.
    pub frozen: Option<Instant>,
    pub question: Option<Question>,
    /// From its latest heartbeat.
    pub input: Input,
}

impl Part {
    pub fn note_sent(&mut self, message: &[u8], now: Instant) {
        if let Ok((step, question @ (Down::Poll | Down::Flush))) = Down::decode(message) {
            self.question = Some(Question { step, is_poll: question == Down::Poll, asked: now });
        }
    }

    /// Notes a message that the monitor has accepted.
    pub fn note_received(&mut self, message: &[u8]) {
        let answer = match Up::decode(message) {
            Ok((step, Up::Value(_))) => (step, true),
            Ok((step, Up::Drift { .. })) => {
                self.input.unsent_bytes = 0;
                (step, false)
            }
            Ok((_, Up::Snapshot { .. })) => {
                return *self = Self {
                    is_live: true,
                    input: Input { unsent_bytes: 0, ..self.input },
                    ..Self::default()
                };
            }
            _ => return,
        };
        self.question.take_if(|question| (question.step, question.is_poll) == answer);
    }
}

pub(super) struct Member {
    pub id: String,
    pub incarnation: u64,
    /// A newcomer is on the roster from its first snapshot, or once it has taken too long over that.
    pub is_enrolled: bool,
    pub link: Option<Link>,
    /// When its stream began, and when that last brought anything.
    pub greeted: Instant,
    pub heard: Instant,
    pub skew: Duration,
    pub parts: Vec<Part>,
    /// In any monitor, as of the last tick.
    pub latest_trouble: Option<&'static str>,
}

impl Member {
    pub fn new(id: String, is_enrolled: bool, monitors: usize) -> Self {
        let (now, parts) = (Instant::now(), vec![Part::default(); monitors]);
        Self {
            id,
            incarnation: 0,
            is_enrolled,
            link: None,
            greeted: now,
            heard: now,
            skew: Duration::ZERO,
            parts,
            latest_trouble: Some(ABSENT),
        }
    }

    /// False if its queue is full.
    pub fn send(&self, monitor: usize, kind: Kind) -> bool {
        let message = FromCoordinator { monitor: monitor as u32, kind: Some(kind) };
        let sent = self.link.as_ref().map(|link| link.outbox.try_send(Ok(message)));
        !matches!(sent, Some(Err(mpsc::error::TrySendError::Full(_))))
    }

    /// Why the guarantee of a monitor cannot cover it, if it cannot.
    pub fn trouble(&self, monitor: usize, watch: &Watch, timing: &Timing) -> Option<&'static str> {
        let part = &self.parts[monitor];
        let troubles = [
            (self.link.is_none(), ABSENT),
            (!part.is_live, "is catching up with its input"),
            (
                Duration::from_millis(part.input.lag_ms) > timing.max_lag,
                "is further behind its input than --max-lag",
            ),
            (
                watch.window.is_some() && self.skew > timing.max_skew,
                "has a clock that is further off than --max-skew",
            ),
            (part.input.partial, "has lost some of its events"),
        ];
        troubles.into_iter().find_map(|(holds, trouble)| holds.then_some(trouble))
    }

    /// Its monitors read the same lines, so each figure is the largest of theirs.
    pub fn status(&self) -> SiteStatus {
        let most = |of: fn(&Input) -> u64| self.parts.iter().map(|part| of(&part.input)).max().unwrap_or(0);
        SiteStatus {
            name: self.id.clone(),
            up: self.latest_trouble.is_none(),
            lag_seconds: Duration::from_millis(most(|input| input.lag_ms)).as_secs_f64(),
            events: most(|input| input.events),
            bad_lines: most(|input| input.bad_lines),
        }
    }

    /// Why its stream must be given up, if it must.
    pub fn overdue(&self, now: Instant, limit: Duration) -> Option<&'static str> {
        let mut questions = self.parts.iter().filter_map(|part| part.question);
        match self.link {
            Some(_) if now - self.heard > limit => Some("its heartbeats have stopped"),
            Some(_) if questions.any(|question| now - question.asked > limit) => {
                Some("it has left a poll or a flush unanswered")
            }
            _ => None,
        }
    }
}
