//! Cuts one source into chunks of whole records, for several threads.
//!
//! A thread takes a ticket for the next stretch of the source and, if that is a plain file, reads it at
//! once. It then waits for its turn, puts the unfinished record that the stretch before left (the carry)
//! in front of its own bytes, and leaves its own unfinished record for the next. A turn only looks at the
//! end of the stretch, so it is short, and the parsing that follows runs in parallel.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::batch::Buffer;
use crate::content::{Content, Supply};
use crate::formats::Cut;
use crate::plan::Plan;
use crate::source::FilePart;
use crate::vector::count_lines;
use crate::{Error, MAX_RECORD, Result, Source, TextEncoding};

/// The room in front of a stretch. A longer carry makes the stretch move instead.
const HEADROOM: usize = 4096;
/// How often the next thread in line looks whether its turn has come before it sleeps.
const SPINS: usize = 1000;
const BELLS: usize = 64;

/// Locks `mutex`. A panic elsewhere already ends the run, so poison adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One open source in a pass.
pub(crate) struct Feed<'a> {
    pub source: &'a Source,
    pub index: usize,
    pub plan: Plan,
    pub encoding: TextEncoding,
    /// Whether threads would queue to decompress it, and so do better with a source each.
    pub is_packed: bool,
    plain: Option<FilePart>,
    /// The next ticket's number, and the part of a plain file that no ticket covers yet.
    unclaimed: Mutex<(u64, Range<u64>)>,
    exhausted: AtomicBool,
    turn: AtomicU64,
    relay: Mutex<Relay>,
    /// Tickets wait by their number, so that a turn wakes the next thread and not all.
    bells: [Condvar; BELLS],
}

/// What passes from one turn to the next.
struct Relay {
    content: Content,
    carry: Vec<u8>,
    state: Cut,
    /// The line on which the carry starts.
    line: u64,
    failed: bool,
    sleepers: usize,
}

/// The right to one stretch of a feed. Every ticket must be read, since later ones wait for it.
pub(crate) struct Ticket {
    number: u64,
    offset: u64,
    len: usize,
}

/// Facts about the whole records that were left in a buffer.
#[derive(Clone, Copy, Default)]
pub(crate) struct Chunk {
    pub first_line: u64,
    /// Whether the last line end is not in the source.
    pub added_eol: bool,
}

impl<'a> Feed<'a> {
    /// A feed of the text that follows the plan's preamble.
    pub fn new(
        source: &'a Source,
        index: usize,
        mut content: Content,
        plan: Plan,
        progress: &AtomicU64,
    ) -> Self {
        let preamble = plan.layout.preamble;
        let line = 1 + count_lines(&content.head[..preamble], plan.layout.eol);
        content.head.drain(..preamble);
        let (mut plain, mut range) = (None, 0..0);
        if let Supply::Plain(part) = &content.supply {
            range = part.range.start - content.head.len() as u64..part.range.end;
            plain = Some(part.clone());
            content.head = Vec::new();
            progress.fetch_add(preamble as u64, Ordering::Relaxed);
        }
        Self {
            source,
            index,
            plan,
            encoding: content.encoding.get().copied().unwrap_or_default(),
            is_packed: matches!(content.supply, Supply::Packed(_)),
            plain,
            unclaimed: Mutex::new((0, range)),
            exhausted: AtomicBool::new(false),
            turn: AtomicU64::new(0),
            relay: Mutex::new(Relay {
                content,
                carry: Vec::new(),
                state: Cut::default(),
                line,
                failed: false,
                sleepers: 0,
            }),
            bells: [const { Condvar::new() }; BELLS],
        }
    }

    /// Whether further tickets would bring nothing.
    pub fn is_exhausted(&self) -> bool {
        self.exhausted.load(Ordering::Relaxed)
    }

    /// A ticket for the next `len` bytes at most.
    pub fn ticket(&self, mut len: usize) -> Ticket {
        let (number, rest) = &mut *lock(&self.unclaimed);
        let offset = rest.start;
        if self.plain.is_some() {
            // Stretches end at multiples of their size, so that no page is read twice.
            let end = rest.end.min((offset / len as u64 + 1) * len as u64);
            len = (end - offset) as usize;
            rest.start = end;
            self.exhausted.fetch_or(rest.is_empty(), Ordering::Relaxed);
        }
        *number += 1;
        Ticket { number: *number - 1, offset, len }
    }

    /// Leaves in `buffer` the records that end in the ticket's stretch, each with a line end.
    pub fn read(
        &self,
        ticket: Ticket,
        buffer: &mut Buffer,
        progress: &AtomicU64,
        stopped: &AtomicBool,
    ) -> Result<Chunk> {
        let eol = self.plan.layout.eol;
        buffer.reset(HEADROOM, ticket.offset, ticket.len);
        let room = buffer.room(ticket.len);
        let early = self.plain.as_ref().map(|part| {
            part.read_at(room, ticket.offset)?;
            progress.fetch_add(ticket.len as u64, Ordering::Relaxed);
            Ok((ticket.len, count_lines(room, eol), ticket.offset + ticket.len as u64 == part.range.end))
        });

        let mut relay = self.await_turn(ticket.number);
        let chunk = if relay.failed {
            Ok(Chunk::default())
        } else {
            let read = early.unwrap_or_else(|| {
                let len = relay.content.fill(room, || stopped.load(Ordering::Relaxed))?;
                progress.fetch_add(relay.content.taken.swap(0, Ordering::Relaxed), Ordering::Relaxed);
                Ok((len, count_lines(&room[..len], eol), relay.content.is_exhausted()))
            });
            read.map_err(|cause| self.source.error(cause)).and_then(|(len, lines, is_last)| {
                buffer.end += len;
                self.exhausted.fetch_or(is_last, Ordering::Relaxed);
                self.exchange(&mut relay, buffer, lines, is_last)
            })
        };
        relay.failed |= chunk.is_err();
        self.turn.store(ticket.number + 1, Ordering::Release);
        if relay.sleepers > 0 {
            self.bell(ticket.number + 1).notify_all();
        }
        chunk
    }

    fn bell(&self, number: u64) -> &Condvar {
        &self.bells[number as usize % BELLS]
    }

    fn await_turn(&self, number: u64) -> MutexGuard<'_, Relay> {
        let waiting = || self.turn.load(Ordering::Acquire) != number;
        let is_next = || self.turn.load(Ordering::Relaxed) + 1 == number;
        (0..SPINS).take_while(|_| is_next()).for_each(|_| std::hint::spin_loop());
        let mut relay = lock(&self.relay);
        relay.sleepers += 1;
        relay = self.bell(number).wait_while(relay, |_| waiting()).unwrap_or_else(PoisonError::into_inner);
        relay.sleepers -= 1;
        relay
    }

    /// Takes the carry into `buffer`, which holds `lines` line ends, and leaves its tail as the next.
    fn exchange(&self, relay: &mut Relay, buffer: &mut Buffer, lines: u64, is_last: bool) -> Result<Chunk> {
        let (eol, splitter) = (self.plan.layout.eol, &self.plan.splitter);
        let mut chunk = Chunk { first_line: relay.line, added_eol: false };
        let before = relay.state;
        let mut cut = splitter.cut(buffer.text(), &mut relay.state);
        if relay.carry.len() + buffer.text().len() > MAX_RECORD {
            let fitting =
                &buffer.text()[..(MAX_RECORD + 2).saturating_sub(relay.carry.len()).min(buffer.text().len())];
            let mut state = before;
            if splitter.cut(fitting, &mut state).is_none() {
                let limit = MAX_RECORD >> 20;
                return Err(self.fault(
                    relay.line,
                    match state {
                        Cut::Quoted => {
                            format!("a quote is still open after {limit} MiB, the limit for one record")
                        }
                        _ => format!("the record is longer than the limit of {limit} MiB (see --format)"),
                    },
                ));
            }
        }
        if is_last && relay.state == Cut::Quoted {
            let before =
                cut.map_or(0, |cut| count_lines(&relay.carry, eol) + count_lines(&buffer.text()[..cut], eol));
            return Err(self.fault(relay.line + before, "a quote in this record is never closed".into()));
        }
        if is_last {
            chunk.added_eol = buffer.text().last().or(relay.carry.last()).is_some_and(|&last| last != eol);
            if chunk.added_eol {
                buffer.append(&[eol]);
            }
            cut = Some(buffer.text().len());
        }
        let Some(cut) = cut else {
            relay.carry.extend_from_slice(buffer.text());
            buffer.end = buffer.start;
            return Ok(chunk);
        };

        let (tail, carried) = (buffer.start + cut..buffer.end, relay.carry.len());
        relay.line += count_lines(&relay.carry, eol) + lines - count_lines(&buffer.bytes[tail.clone()], eol);
        if carried <= HEADROOM {
            (buffer.start, buffer.end) = (buffer.start - carried, tail.start);
            buffer.bytes[buffer.start..][..carried].copy_from_slice(&relay.carry);
            relay.carry.clear();
            relay.carry.extend_from_slice(&buffer.bytes[tail]);
        } else {
            let bytes = std::mem::replace(&mut relay.carry, buffer.bytes[tail].to_vec());
            let stretch = std::mem::replace(buffer, Buffer { bytes, start: 0, end: carried });
            buffer.append(&stretch.text()[..cut]);
        }
        Ok(chunk)
    }

    pub fn fault(&self, line: u64, cause: String) -> Error {
        Error::Record { name: self.source.name().into(), line, cause }
    }
}
