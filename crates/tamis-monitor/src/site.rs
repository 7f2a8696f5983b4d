//! One machine's part in a monitor, whatever the figure.

use tamis::Result;
use tamis::format::{Decoder, Encoder};

use crate::event::Change;
use crate::function::Count;
use crate::message::{self, BATCH, Down, Up, Uplink};
use crate::monitor::Figure;
use crate::push::{distinct, top};
use crate::window::{Pane, Window};
use crate::{Event, Monitor, rounds};

/// What a site does for one kind of figure.
pub(crate) trait Local: Send {
    fn update(&mut self, change: &Change, link: &mut Uplink);

    /// Takes out the events of `pane`.
    fn expire(&mut self, pane: &Pane, link: &mut Uplink);

    /// Whether it has something to send at the next tick.
    fn is_holding(&self) -> bool;

    /// Sends that.
    fn release(&mut self, link: &mut Uplink);

    /// The body of a snapshot, after which the coordinator knows all that it need.
    fn snapshot(&mut self) -> Vec<u8>;

    fn receive(&mut self, _: Down, _: &mut Uplink) -> Result<()> {
        tamis::format::check(false, "this figure takes no message from the coordinator")
    }

    fn write(&self, to: &mut Encoder);

    /// Fills a new one from what [`write`](Self::write) wrote.
    fn read(&mut self, from: &mut Decoder) -> Result<()>;
}

/// One machine's events, and its end of the protocol. It does no input or output and reads no clock.
///
/// Give it events, the coordinator's messages and a [`tick`](Self::tick) about every 100 ms, and after each
/// deliver its [`messages`](Self::messages) in order. If one is lost, [`connect`](Self::connect) again.
pub struct Site {
    monitor: Monitor,
    window: Window,
    local: Box<dyn Local>,
    link: Uplink,
    cells: Vec<(usize, Count)>,
    cost: Cost,
}

/// What shipping each update at the next tick would have cost.
#[derive(Default)]
struct Cost {
    /// There has been an update since the last tick.
    is_busy: bool,
    bytes: u64,
}

impl Cost {
    #[inline]
    fn add(&mut self, bytes: u64, link: &mut Uplink) {
        let bytes = bytes.saturating_add(if std::mem::replace(&mut self.is_busy, true) { 0 } else { BATCH });
        link.earned = link.earned.saturating_add(bytes);
        self.bytes = self.bytes.saturating_add(bytes);
    }
}

impl Site {
    /// A site without events, not yet connected.
    pub fn new(monitor: &Monitor) -> Self {
        let local: Box<dyn Local> = match &monitor.figure {
            Figure::Vector(function) => Box::new(rounds::Drifter::new(function.clone(), monitor)),
            Figure::Top(tolerance) => Box::new(top::Counts::new(*tolerance, monitor)),
            Figure::Distinct(precision) => Box::new(distinct::Marks::new(*precision)),
        };
        let (window, link) = (Window::new(monitor), Uplink::default());
        Self { monitor: monitor.clone(), window, local, link, cells: Vec::new(), cost: Cost::default() }
    }

    /// Counts `event`, which happened in `pane`; without a window that is ignored. A later pane than any so
    /// far moves the window on. Returns false, and counts nothing, if the pane has left the window.
    #[inline]
    pub fn add(&mut self, event: &Event, pane: i64) -> bool {
        self.change(event, 1, pane)
    }

    /// Takes back an event that [`add`](Self::add) has counted.
    #[inline]
    pub fn remove(&mut self, event: &Event, pane: i64) -> bool {
        self.change(event, -1, pane)
    }

    #[inline]
    pub(crate) fn change(&mut self, event: &Event, sign: i64, pane: i64) -> bool {
        if self.window.is_behind(pane) {
            self.advance(pane);
        }
        let change = self.monitor.change(event, sign, &mut self.cells);
        let bytes = match self.monitor.figure {
            Figure::Top(_) => 1 + event.key.len() as u64,
            _ => change.update.size(),
        };
        let is_counted = self.window.record(&change, bytes, pane);
        if is_counted {
            self.cost.add(bytes, &mut self.link);
            self.local.update(&change, &mut self.link);
        }
        is_counted
    }

    /// Moves the window on so that it ends in `pane`, unless it is there already.
    pub fn advance(&mut self, pane: i64) {
        for pane in self.window.advance(pane) {
            self.cost.add(pane.bytes, &mut self.link);
            self.local.expire(&pane, &mut self.link);
        }
    }

    /// Sends what it has held back to send in one message.
    pub fn tick(&mut self) {
        self.cost.is_busy = false;
        if self.is_holding() {
            self.local.release(&mut self.link);
        }
    }

    /// Whether the guarantee waits for its next tick.
    pub fn is_holding(&self) -> bool {
        self.link.is_connected && self.local.is_holding()
    }

    /// Starts on a new connection: drops the messages that wait, and sends its whole state.
    pub fn connect(&mut self) {
        self.link = Uplink { is_connected: true, ..Uplink::default() };
        self.link.send(Up::Snapshot { body: &self.local.snapshot() });
    }

    /// Makes it keep counting in silence.
    pub fn disconnect(&mut self) {
        self.link = Uplink::default();
    }

    /// Takes a message from the coordinator. After an error, it must connect again.
    pub fn receive(&mut self, message: &[u8]) -> Result<()> {
        let taken = Down::decode(message).and_then(|(step, message)| {
            self.link.step = step;
            if self.link.is_connected { self.local.receive(message, &mut self.link) } else { Ok(()) }
        });
        taken.map_err(message::malformed)
    }

    /// Takes the messages for the coordinator.
    #[inline]
    pub fn messages(&mut self) -> impl ExactSizeIterator<Item = Vec<u8>> {
        self.link.messages.drain(..)
    }

    #[inline]
    pub(crate) fn has_messages(&self) -> bool {
        !self.link.messages.is_empty()
    }

    /// What shipping each update at the next tick would have cost, since it was made or restored.
    pub fn centralized(&self) -> u64 {
        self.cost.bytes
    }

    /// The part of that which no drift has reported yet.
    #[cfg(feature = "grpc")]
    pub(crate) fn unsent(&self) -> u64 {
        if self.link.is_connected { self.link.earned } else { 0 }
    }

    /// Its events, for a checkpoint. The bytes have no checksum, and do not say which monitor they are of.
    pub fn save(&self) -> Vec<u8> {
        message::body(|to| {
            self.window.write(to);
            self.local.write(to);
        })
    }

    /// A site of `monitor` with the events that [`save`](Self::save) gave, not yet connected.
    pub fn restore(monitor: &Monitor, bytes: &[u8]) -> Result<Self> {
        message::whole(bytes, |from| {
            let mut site = Self { window: Window::read(monitor, from)?, ..Self::new(monitor) };
            site.local.read(from).map(|()| site)
        })
    }
}
