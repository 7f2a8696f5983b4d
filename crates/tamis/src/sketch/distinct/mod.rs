//! How many different keys: a set of hashes while that fits, then ExaLogLog.
//!
//! With `m` registers of 32 bits the standard error is `0.344 / sqrt(m)`, about 40% less memory than
//! HyperLogLog for the same error. The sketch is from Ertl, "ExaLogLog: Space-Efficient and
//! Practical Approximate Distinct Counting up to the Exa-Scale". Here a register draws on 42 bits of
//! the hash whatever the precision, so the error holds up to about 10^11 keys for each register.

mod coding;
mod estimator;
mod register;
mod sketch;

use self::estimator::Running;
use self::register::Register;
use self::sketch::Sketch;
use super::Budgeted;
use crate::batch::CHUNK;
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::table::Table;
use crate::{Error, Estimate, Fact, Facts, Hashing, Key, Result, Summary};

/// A sketch has `2^precision` registers.
const MIN_PRECISION: u32 = 4;
const DEFAULT_PRECISION: u32 = 10;
const MAX_PRECISION: u32 = 20;
const MAX_EXACT: usize = 6_000_000;

const HASHES: Tag = *b"hash";
const REGISTERS: Tag = *b"regs";

/// Counts different keys: exactly while they fit its memory, then within bounds.
///
/// ```
/// use tamis::sketch::Distinct;
///
/// let mut users = Distinct::with_error(0.01)?;
/// users.add_many(&["ada", "grace", "ada"]);
/// assert_eq!(users.exact_len(), Some(2));
///
/// (0..1_000_000).for_each(|id| users.add(id));
/// let count = users.estimate();
/// assert!(count.lower <= 1_000_002.0 && 1_000_002.0 <= count.upper);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Distinct {
    state: State,
    hashing: Hashing,
}

#[derive(Clone, Debug)]
enum State {
    Exact(Exact),
    Sketch(Sketch),
}

#[derive(Clone, Debug)]
struct Exact {
    hashes: Table<()>,
    /// The precision that was asked for, and the highest that the budget has room for.
    wanted: u32,
    affordable: u32,
}

impl Exact {
    fn precision(&self) -> u32 {
        self.wanted.min(self.affordable)
    }

    fn iter(&self) -> impl Iterator<Item = u64> {
        self.hashes.iter().map(|(hash, ())| hash)
    }

    #[cold]
    fn to_sketch(&self) -> Sketch {
        let mut sketch = Sketch::new(self.precision());
        self.iter().for_each(|hash| sketch.add(hash));
        sketch.running = Some(Running::starting_at(self.hashes.len() as u64));
        sketch
    }
}

fn register_bytes(precision: u32) -> usize {
    size_of::<Register>() << precision
}

/// The smallest limit under which a table takes `hashes`.
fn table_bytes(hashes: usize) -> usize {
    (hashes * 8).div_ceil(7) * size_of::<u64>()
}

impl Default for Distinct {
    fn default() -> Self {
        Self::with_precision(DEFAULT_PRECISION)
    }
}

impl Distinct {
    /// The largest count that is called exact: up to here, the chance that any two keys share a hash
    /// is under one in a million.
    pub const MAX_EXACT: usize = MAX_EXACT;

    /// A count in 4 KiB: exact up to 448 keys, then with a standard error of 1.07%.
    pub fn new() -> Self {
        Self::default()
    }

    /// The smallest count whose relative standard error is at most `error`.
    pub fn with_error(error: f64) -> Result<Self> {
        let enough = |&precision: &u32| error < 1.0 && estimator::standard_error(precision) <= error;
        (MIN_PRECISION..=MAX_PRECISION).find(enough).map(Self::with_precision).ok_or_else(|| {
            let least = estimator::standard_error(MAX_PRECISION);
            Error::Invalid(format!(
                "the error of a distinct count must be at least {least:.5} and below 1, not {error:?}"
            ))
        })
    }

    fn with_precision(precision: u32) -> Self {
        let hashes = Table::with_limit(register_bytes(precision));
        let exact = Exact { hashes, wanted: precision, affordable: precision };
        Self { state: State::Exact(exact), hashing: Hashing::default() }
    }

    /// The same empty count under another seed or secret.
    ///
    /// # Panics
    /// If it has already seen keys, since it would count them again.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        assert!(self.estimate().upper == 0.0, "the hashing of a count is chosen before its first key");
        Self { hashing, ..self }
    }

    /// Counts `key`, unless it has been seen.
    #[inline(always)]
    pub fn add(&mut self, key: impl Key) {
        self.add_hash(self.hashing.hash(key));
    }

    /// Counts each key, faster than one by one.
    pub fn add_many<K: Key>(&mut self, keys: &[K]) {
        self.hashing.in_chunks(keys, |hashes| self.add_hashes(hashes));
    }

    /// Counts the key that has this hash under [`hashing`](Summary::hashing).
    #[inline(always)]
    pub fn add_hash(&mut self, hash: u64) {
        match &mut self.state {
            State::Sketch(sketch) => sketch.add(hash),
            State::Exact(exact) => {
                if exact.hashes.entry(hash).is_none() {
                    self.sketch().add(hash);
                }
            }
        }
    }

    /// Counts each hash, faster than one by one.
    ///
    /// Counts that were each given a share of the hashes, chosen by some of their bits, must be
    /// merged before they are read, unless they are exact.
    pub fn add_hashes(&mut self, hashes: &[u64]) {
        for mut hashes in hashes.chunks(CHUNK) {
            if let State::Exact(exact) = &mut self.state {
                hashes = exact.hashes.insert_all(hashes);
            }
            if !hashes.is_empty() {
                self.sketch().add_hashes(hashes);
            }
        }
    }

    /// The count: exact, or with bounds that hold 99% of the time.
    ///
    /// A sketch that was never merged also draws on the order in which its registers changed, which
    /// makes the error 11% smaller, and far smaller just after it stops being exact.
    pub fn estimate(&self) -> Estimate {
        match &self.state {
            State::Exact(exact) => Estimate::exact(exact.hashes.len() as f64),
            State::Sketch(sketch) => sketch.estimate(),
        }
    }

    /// Like [`estimate`](Self::estimate), but the same for every order and split of the same keys.
    pub fn register_estimate(&self) -> Estimate {
        match &self.state {
            State::Exact(_) => self.estimate(),
            State::Sketch(sketch) => estimator::from_registers(sketch.registers()),
        }
    }

    /// Makes a sketch's estimate and saved bytes depend on its registers alone, as a merge does.
    /// An exact count has no order to forget.
    pub fn forget_order(&mut self) {
        if let State::Sketch(sketch) = &mut self.state {
            sketch.running = None;
        }
    }

    /// The relative standard error that its registers have, or will have once it is not exact.
    pub fn standard_error(&self) -> f64 {
        estimator::standard_error(self.precision())
    }

    /// The count, while it is exact.
    pub fn exact_len(&self) -> Option<usize> {
        match &self.state {
            State::Exact(exact) => Some(exact.hashes.len()),
            State::Sketch(_) => None,
        }
    }

    /// Gives up exactness now, and keeps only registers from here on.
    pub fn fold(&mut self) {
        self.sketch();
    }

    fn sketch(&mut self) -> &mut Sketch {
        if let State::Exact(exact) = &self.state {
            self.state = State::Sketch(exact.to_sketch());
        }
        match &mut self.state {
            State::Sketch(sketch) => sketch,
            State::Exact(_) => unreachable!("it has just been folded"),
        }
    }

    fn precision(&self) -> u32 {
        match &self.state {
            State::Exact(exact) => exact.precision(),
            State::Sketch(sketch) => sketch.precision(),
        }
    }

    fn limit_precision(&mut self, precision: u32) {
        match &mut self.state {
            State::Exact(exact) => exact.wanted = exact.wanted.min(precision),
            State::Sketch(sketch) => sketch.reduce(precision),
        }
    }

    fn read_exact(from: &mut Decoder) -> Result<Self> {
        let precision = read_precision(from)?;
        let hashes = (0..from.count()?).map(|_| from.word()).collect::<Result<Vec<_>>>()?;
        check(hashes.len() <= MAX_EXACT, "it has too many hashes to be exact")?;
        check(hashes.is_sorted_by(|a, b| a < b), "its hashes are out of order")?;
        let budget = table_bytes(hashes.len()).max(register_bytes(precision));
        let mut count = Self::with_precision(precision).with_memory(budget);
        count.add_hashes(&hashes);
        Ok(count)
    }

    fn read_sketch(from: &mut Decoder) -> Result<Sketch> {
        let precision = read_precision(from)?;
        let mut running = None;
        if from.flag()? {
            let (value, variance) = (f64::from_bits(from.word()?), f64::from_bits(from.word()?));
            running = Some(Running { value, variance, certain: from.number()? });
        }
        check(running.is_none_or(|running| running.is_sound()), "its estimate is out of range")?;
        Ok(Sketch::from_registers(coding::decode(precision, from)?, running))
    }
}

fn read_precision(from: &mut Decoder) -> Result<u32> {
    let precision = from.number()?;
    check((MIN_PRECISION..=MAX_PRECISION).contains(&precision), "its precision is out of range")?;
    Ok(precision)
}

impl Budgeted for Distinct {
    fn memory(&self) -> usize {
        match &self.state {
            State::Exact(exact) => exact.hashes.memory(),
            State::Sketch(sketch) => size_of_val(sketch.registers()),
        }
    }

    /// An exact key takes a little over 9 bytes. A budget too small for the registers makes them
    /// fewer, down to 64 bytes and a standard error of 8.6%.
    fn set_memory(&mut self, bytes: usize) {
        let affordable = (bytes / size_of::<Register>()).max(1).ilog2().max(MIN_PRECISION);
        match &mut self.state {
            State::Exact(exact) => {
                exact.affordable = affordable;
                let least = register_bytes(MIN_PRECISION);
                if !exact.hashes.set_limit(bytes.clamp(least, table_bytes(MAX_EXACT))) {
                    self.fold();
                }
            }
            State::Sketch(sketch) => sketch.reduce(affordable),
        }
    }

    fn is_exact(&self) -> bool {
        self.exact_len().is_some()
    }
}

impl Summary for Distinct {
    const KIND: &'static str = "distinct";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let mut facts = self.estimate().count_facts();
        facts.push((
            "standard_error",
            Fact::Number(if self.is_exact() { 0.0 } else { self.standard_error() }),
        ));
        facts
    }

    /// The result has the lower of the two precisions. It is exact if both were and its budget allows.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        match (&self.state, &other.state) {
            (State::Sketch(ours), State::Sketch(theirs))
                if ours.running == theirs.running && ours.registers() == theirs.registers() => {}
            (_, State::Sketch(theirs)) => {
                self.limit_precision(theirs.precision());
                let ours = self.sketch();
                *ours = Sketch::union(ours.precision(), &[ours, theirs]);
            }
            (_, State::Exact(theirs)) => {
                self.limit_precision(theirs.wanted);
                let (mut hashes, mut chunk) = (theirs.iter().peekable(), Vec::new());
                while hashes.peek().is_some() {
                    chunk.clear();
                    chunk.extend(hashes.by_ref().take(CHUNK));
                    self.add_hashes(&chunk);
                }
                self.forget_order();
            }
        }
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        match &self.state {
            State::Exact(exact) => {
                let mut hashes: Vec<_> = exact.iter().collect();
                hashes.sort_unstable();
                to.number(exact.wanted).size(hashes.len());
                hashes.into_iter().fold(&mut to, Encoder::word);
                file.section(HASHES, to.finish());
            }
            State::Sketch(sketch) => {
                to.number(sketch.precision()).number(sketch.running.is_some());
                if let Some(Running { value, variance, certain }) = sketch.running {
                    to.word(value.to_bits()).word(variance.to_bits()).number(certain);
                }
                coding::encode(sketch.registers(), &mut to);
                file.section(REGISTERS, to.finish());
            }
        }
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let state = if file.has(HASHES) {
            file.decode(HASHES, Self::read_exact)?.state
        } else {
            State::Sketch(file.decode(REGISTERS, Self::read_sketch)?)
        };
        Ok(Self { state, hashing: file.hashing() })
    }
}
