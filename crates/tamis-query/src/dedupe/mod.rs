//! Writes the first record of each key, in input order.
//!
//! Threads parse and hash side by side, then take turns: a batch's keys are remembered and its new records
//! written in one turn. So between turns the memory holds no key whose record is unwritten, and only then
//! is it saved.

mod memory;

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use memory::{Maker, Memory, Prints};
use tamis::{Hashing, Secret};
use tamis_input::{Batch, Input, Request, Tally, TextEncoding};

use crate::engine::key_column;
use crate::sink::Sink;
use crate::turns::Turns;
use crate::{Result, Settings, pass};

/// A stream's state is saved this often, or so that saving takes a tenth of the time if that is rarer.
const CHECKPOINT: Duration = Duration::from_secs(10);

/// When two keys count as the same.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sameness {
    /// When they are equal.
    #[default]
    Equal,
    /// When a filter says so, which it does for this share of new keys.
    Filtered(f64),
    /// When their Jaccard similarity is at least this.
    Similar(f64),
}

/// Drops the records whose key has come before.
#[derive(Clone, Copy)]
pub struct Dedupe<'a> {
    /// The key's fields. `None` is the whole record.
    pub key: Option<&'a str>,
    /// When two keys count as the same.
    pub sameness: Sameness,
    /// The file that remembers keys across runs. A run that fails leaves it as it was last saved.
    pub state: Option<&'a Path>,
    /// Makes what has been flushed durable. It is called before each save of the state.
    pub sync: fn() -> io::Result<()>,
    /// The secret that keys are hashed with.
    pub secret: Option<&'a Secret>,
    /// The most bytes that the keys may take.
    pub limit: Option<usize>,
    /// Write UTF-8, whatever the encoding of the input.
    pub decoded: bool,
}

/// What the threads take turns at.
struct Shared<W> {
    memory: Memory,
    sink: Sink<W>,
    /// When the state is next saved, if it is saved before the end.
    due: Option<Instant>,
}

/// What one thread holds about its batch.
#[derive(Default)]
struct Worker {
    prints: Prints,
    /// The rows that have no key.
    keyless: Vec<usize>,
    /// The rows to write.
    rows: Vec<usize>,
    text: Vec<u8>,
    missing: u64,
}

impl Dedupe<'_> {
    /// Writes the records to `out`, and returns their tally and how many had no key. Those are passed on.
    ///
    /// If `input` was opened as [`verbatim`](tamis_input::Options::verbatim), a record's key is every byte
    /// before its line feed.
    pub fn run(&self, input: &Input, settings: &Settings, out: impl Write + Send) -> Result<(Tally, u64)> {
        let hashing = settings.hashing.unwrap_or_default();
        let hashing: Hashing = self.secret.map_or(hashing, |&secret| hashing.with_secret(secret));
        let memory = Memory::open(self, hashing)?;
        if settings.hashing.is_some() || self.secret.is_some() {
            memory.check_hashing(&hashing, self.state)?;
        }
        let (maker, verbatim) = (memory.maker(), input.is_verbatim());
        let columns =
            if verbatim { Vec::new() } else { vec![key_column(self.key.map(String::from).as_ref())] };
        let due = (self.state.is_some() && !input.rereadable()).then(|| Instant::now() + CHECKPOINT);
        let turns = Turns::new(Shared { memory, sink: Sink::new(out), due });
        let (tally, workers) = pass::run(
            input,
            &Request { columns, raw: true, ..Request::default() },
            pass::Order::Input,
            settings,
            || (turns.seat(), Worker::default()),
            |(seat, worker), batch| {
                worker.prepare(&maker, batch, verbatim);
                seat.take(batch.sequence(), |shared| self.take_turn(shared, worker, batch, verbatim))
            },
        )?;
        let missing = workers.into_iter().map(|(_, worker)| worker.missing).sum::<u64>();
        self.save(&turns.into_inner().memory)?;
        // Records that could not be parsed are rows without a key too.
        let missing = missing.saturating_sub(tally.skipped);
        Ok((tally, missing))
    }

    fn take_turn(
        &self,
        shared: &mut Shared<impl Write>,
        own: &mut Worker,
        batch: &Batch,
        verbatim: bool,
    ) -> Result<()> {
        let line_end = batch.line_end();
        if let Some(header) = batch.header().filter(|_| verbatim) {
            // Where files were joined, the header comes again among the records.
            let lines = header.split_inclusive(|&byte| byte == line_end).map(|line| bare(line, line_end));
            shared.memory.note_equal(lines)?;
        }
        own.rows.clear();
        let kept = shared.memory.sift(&mut own.prints, &mut own.rows, self.limit);
        own.gather(batch, kept.is_ok());
        let encoding = if self.decoded { TextEncoding::default() } else { batch.encoding() };
        shared
            .sink
            .send(batch.header(), &encoding.encode(&own.text), encoding)
            .map_err(tamis::Error::from)?;
        kept?;
        if let Some(due) = shared.due.as_mut().filter(|due| **due <= Instant::now()) {
            let start = Instant::now();
            self.save(&shared.memory)?;
            *due = Instant::now() + CHECKPOINT.max(10 * start.elapsed());
        }
        Ok(())
    }

    fn save(&self, memory: &Memory) -> Result<()> {
        let Some(path) = self.state else { return Ok(()) };
        (self.sync)().map_err(tamis::Error::from)?;
        Ok(memory.summary().save(path)?)
    }
}

#[inline(always)]
fn bare(line: &[u8], line_end: u8) -> &[u8] {
    &line[..line.len() - usize::from(line.last() == Some(&line_end))]
}

impl Worker {
    fn prepare(&mut self, maker: &Maker, batch: &Batch, verbatim: bool) {
        self.keyless.clear();
        if verbatim {
            let line_end = batch.line_end();
            return maker.fill(&mut self.prints, batch.raw().iter().map(|line| bare(line, line_end)));
        }
        let keys = batch.texts(0);
        self.keyless.extend((0..keys.len()).filter(|&row| keys.get(row).is_empty()));
        self.missing += self.keyless.len() as u64;
        maker.fill(&mut self.prints, keys.iter().filter(|key| !key.is_empty()));
    }

    /// Collects the records of the new keys and of the rows without one: all those, or the ones before the
    /// last new key.
    fn gather(&mut self, batch: &Batch, is_whole: bool) {
        let (records, line_end, mut last) = (batch.raw(), batch.line_end(), &[][..]);
        self.text.clear();
        let mut push = |row: usize| {
            let record = records.get(row);
            // A line of a hosts file is a row for each of its names.
            if !std::ptr::eq(last, record) {
                last = record;
                self.text.extend_from_slice(record);
                self.text.extend((record.last() != Some(&line_end)).then_some(line_end));
            }
        };
        let mut passed = 0;
        for &key in &self.rows {
            while let Some(&row) = self.keyless.get(passed).filter(|&&row| row <= key + passed) {
                push(row);
                passed += 1;
            }
            push(key + passed);
        }
        self.keyless[passed..].iter().filter(|_| is_whole).for_each(|&row| push(row));
    }
}
