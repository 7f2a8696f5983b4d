//! What sites and the coordinator say to each other. `docs/monitor/protocols.md` gives the layout.
//!
//! Each message starts with its kind and the *step* that it belongs to, so that a late one is known as such.

use tamis::format::{Decoder, Encoder, check};
use tamis::{Error, Result};

/// What HTTP/2 and gRPC add to a message.
pub(crate) const FRAME: u64 = 14;
/// What a batch of updates takes beside them.
pub(crate) const BATCH: u64 = FRAME + 6;
/// Steps are numbered modulo this. The coordinator is never more than a few ahead of a site.
pub(crate) const STEPS: u16 = 1 << 11;

/// From a site. A body is its monitor's own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Up<'a> {
    /// Its whole state, which replaces what is known of it.
    Snapshot { body: &'a [u8] },
    /// Its change since the last of either. `earned` is what shipping the updates would have cost.
    Drift { sequence: u8, earned: u64, body: &'a [u8] },
    /// By how many quanta its safe function has fallen, or under the geometric method that it has left the zone.
    Counter(u32),
    /// Its safe function.
    Value(f32),
}

/// From the coordinator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Down<'a> {
    /// A new reference, `whole` or as its change.
    Round {
        sites: u32,
        firing: bool,
        whole: bool,
        body: &'a [u8],
    },
    /// A new subround. After a rebalance each site has half its weight, and starts afresh.
    Quantum {
        quantum: f32,
        rebalanced: bool,
    },
    Poll,
    Flush,
    /// Send the drift at every tick.
    Raw,
    /// Take this vector as your drift.
    Shift {
        body: &'a [u8],
    },
}

/// The nearest `f32` that is not above `value`, and the least for NaN.
pub(crate) fn at_most(value: f64) -> f32 {
    let near = value as f32;
    (if f64::from(near) > value { near.next_down() } else { near }).max(f32::MIN)
}

fn float(from: &mut Decoder) -> Result<f32> {
    let bytes = from.rest().try_into().map_err(|_| Error::Damaged("a number is cut short".into()))?;
    Some(f32::from_le_bytes(bytes)).filter(|value| value.is_finite()).ok_or_else(unknown)
}

fn unknown() -> Error {
    Error::Damaged("it is no message of this protocol".into())
}

/// Reads a whole message with `read`, which is given its kind.
fn parse<'a, T>(bytes: &'a [u8], read: impl FnOnce(u16, &mut Decoder<'a>) -> Result<T>) -> Result<(u16, T)> {
    whole(bytes, |from| {
        let head: u16 = from.number()?;
        Ok(((head >> 3) % STEPS, read(head & 7, from)?))
    })
}

/// `error`, as said of a message and not of a file.
pub(crate) fn malformed(error: Error) -> Error {
    match error {
        Error::Damaged(cause) => Error::Invalid(format!("a message is malformed: {cause}")),
        other => other,
    }
}

impl<'a> Up<'a> {
    pub fn encode(self, step: u16) -> Vec<u8> {
        let (kind, numbers, body): (_, &[u64], &[u8]) = match self {
            Self::Snapshot { body } => (0, &[], body),
            Self::Drift { sequence, earned, body } => (1, &[sequence.into(), earned], body),
            Self::Counter(count) => (2, &[count.into()], &[]),
            Self::Value(value) => (3, &[], &value.to_le_bytes()),
        };
        encode(kind, step, numbers, body)
    }

    pub fn decode(bytes: &'a [u8]) -> Result<(u16, Self)> {
        parse(bytes, |kind, from| {
            Ok(match kind {
                0 => Self::Snapshot { body: from.rest() },
                1 => Self::Drift { sequence: from.number()?, earned: from.number()?, body: from.rest() },
                2 => Self::Counter(from.number()?),
                3 => Self::Value(float(from)?),
                _ => return Err(unknown()),
            })
        })
    }
}

impl<'a> Down<'a> {
    pub fn encode(self, step: u16) -> Vec<u8> {
        let (kind, numbers, body): (_, &[u64], &[u8]) = match self {
            Self::Round { sites, firing, whole, body } => {
                (0, &[u64::from(sites) << 2 | u64::from(firing) << 1 | u64::from(whole)], body)
            }
            Self::Quantum { quantum, rebalanced } => (1 + u8::from(rebalanced), &[], &quantum.to_le_bytes()),
            Self::Poll => (3, &[], &[]),
            Self::Flush => (4, &[], &[]),
            Self::Raw => (5, &[], &[]),
            Self::Shift { body } => (6, &[], body),
        };
        encode(kind, step, numbers, body)
    }

    pub fn decode(bytes: &'a [u8]) -> Result<(u16, Self)> {
        parse(bytes, |kind, from| {
            Ok(match kind {
                0 => {
                    let flags: u32 = from.number()?;
                    check(flags >> 2 > 0, "a round has no sites")?;
                    Self::Round {
                        sites: flags >> 2,
                        firing: flags & 2 != 0,
                        whole: flags & 1 != 0,
                        body: from.rest(),
                    }
                }
                1 | 2 => Self::Quantum { quantum: float(from)?, rebalanced: kind == 2 },
                3 => Self::Poll,
                4 => Self::Flush,
                5 => Self::Raw,
                6 => Self::Shift { body: from.rest() },
                _ => return Err(unknown()),
            })
        })
    }
}

fn encode(kind: u8, step: u16, numbers: &[u64], body: &[u8]) -> Vec<u8> {
    let mut to = Encoder::default();
    numbers.iter().copied().fold(to.number(step << 3 | u16::from(kind)), Encoder::number);
    [&to.finish(), body].concat()
}

/// The bytes that `write` produces.
pub(crate) fn body(write: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    let mut to = Encoder::default();
    write(&mut to);
    to.finish()
}

/// Reads the whole of `body` with `read`.
pub(crate) fn whole<'a, T>(body: &'a [u8], read: impl FnOnce(&mut Decoder<'a>) -> Result<T>) -> Result<T> {
    let mut from = Decoder::new(body);
    let value = read(&mut from)?;
    from.finish().map(|()| value)
}

/// A site's messages, with what numbers them.
#[derive(Default)]
pub(crate) struct Uplink {
    pub messages: Vec<Vec<u8>>,
    pub is_connected: bool,
    pub step: u16,
    pub sequence: u8,
    /// What shipping the updates since the last drift would have cost.
    pub earned: u64,
}

impl Uplink {
    pub fn send(&mut self, message: Up) {
        self.messages.push(message.encode(self.step));
    }

    pub fn send_drift(&mut self, body: &[u8]) {
        self.sequence = next_sequence(self.sequence);
        let earned = std::mem::take(&mut self.earned);
        self.send(Up::Drift { sequence: self.sequence, earned, body });
    }
}

pub(crate) fn next_sequence(sequence: u8) -> u8 {
    (sequence + 1) % 128
}
