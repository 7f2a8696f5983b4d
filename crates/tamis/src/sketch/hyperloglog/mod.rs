//! The classic distinct count of Flajolet, Fusy, Gandouet and Meunier, with a byte for each register.
//!
//! The low bits of a hash choose a register, which keeps the highest *rank*: one more than the
//! leading zeros of the top 46 bits. The rank does not depend on the precision, so a sketch is reduced
//! by merging its registers.

mod estimator;

use super::{Budgeted, sift};
use crate::batch::CHUNK;
use crate::error::check;
use crate::format::{Reader, Tag, Writer};
use crate::{Error, Estimate, Fact, Facts, Hashing, Key, Result, Summary};

const REGISTERS: Tag = *b"regs";
const MIN_PRECISION: u32 = 4;
const MAX_PRECISION: u32 = 18;
const MAX_RANK: u8 = (u64::BITS - MAX_PRECISION + 1) as u8;
/// From this floor on, so few hashes pass it that picking them out beats taking all.
const SIFTING_FLOOR: u8 = 5;

/// Counts different keys in `m` bytes, with a standard error of `1.04 / sqrt(m)` and bounds that hold
/// 99% of the time. [`Distinct`](super::Distinct) needs less memory for the same error.
///
/// ```
/// let mut users = tamis::sketch::HyperLogLog::new();
/// (0..100_000).for_each(|id| users.add(id));
/// let count = users.estimate();
/// assert!(count.lower <= 100_000.0 && 100_000.0 <= count.upper);
/// ```
#[derive(Clone, Debug)]
pub struct HyperLogLog {
    registers: Box<[u8]>,
    /// No register is lower.
    floor: u8,
    /// How many more hashes of batches until `floor` is worked out again.
    countdown: usize,
    hashing: Hashing,
}

impl Default for HyperLogLog {
    fn default() -> Self {
        Self::holding(vec![0; 1 << 14].into(), Hashing::default())
    }
}

#[inline(always)]
fn raise(registers: &mut [u8], hash: u64) {
    let register = &mut registers[hash as usize & (registers.len() - 1)];
    let zeros = (hash | 1 << (MAX_PRECISION - 1)).leading_zeros() as u8;
    // Few keys raise a register, so a branch is faster than a store of the maximum.
    if zeros >= *register {
        *register = zeros + 1;
    }
}

impl HyperLogLog {
    /// A count in 16 KiB, with a standard error of 0.81%.
    pub fn new() -> Self {
        Self::default()
    }

    /// A count with `2^precision` registers, for a precision from 4 to 18.
    pub fn with_precision(precision: u32) -> Result<Self> {
        if !(MIN_PRECISION..=MAX_PRECISION).contains(&precision) {
            return Err(Error::Invalid(format!(
                "the precision of a HyperLogLog is from {MIN_PRECISION} to {MAX_PRECISION}, not {precision}"
            )));
        }
        Ok(Self::holding(vec![0; 1 << precision].into(), Hashing::default()))
    }

    /// The smallest count whose relative standard error is at most `error`.
    pub fn with_error(error: f64) -> Result<Self> {
        let precisions = MIN_PRECISION..=MAX_PRECISION;
        Self::with_precision(super::bounds::precision_for(error, precisions, estimator::standard_error)?)
    }

    /// The same empty count under another seed or secret.
    ///
    /// # Panics
    /// If it has already seen keys, since it would count them again.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        assert!(self.is_exact(), "the hashing of a count is chosen before its first key");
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
        raise(&mut self.registers, hash);
    }

    /// Counts each hash, faster than one by one.
    pub fn add_hashes(&mut self, hashes: &[u64]) {
        let registers = &mut *self.registers;
        for hashes in hashes.chunks(CHUNK) {
            if self.floor >= SIFTING_FLOOR {
                sift::each_up_to(u64::MAX >> self.floor, hashes, |hash| raise(registers, hash));
            } else {
                fearless_simd::dispatch!(crate::simd::level(), _ => for &hash in hashes {
                    raise(registers, hash);
                });
            }
            self.countdown = self.countdown.saturating_sub(hashes.len());
            if self.countdown == 0 {
                self.floor = registers.iter().fold(MAX_RANK, |floor, &rank| floor.min(rank));
                self.countdown = registers.len() << self.floor.clamp(2, 8);
            }
        }
    }

    /// The count, with bounds that hold 99% of the time. It does not depend on the order of the keys.
    pub fn estimate(&self) -> Estimate {
        estimator::estimate(&self.registers)
    }

    /// The logarithm of the number of registers.
    pub fn precision(&self) -> u32 {
        self.registers.len().ilog2()
    }

    /// The relative standard error at large counts. At small ones it is lower.
    pub fn standard_error(&self) -> f64 {
        estimator::standard_error(self.precision())
    }

    fn holding(registers: Box<[u8]>, hashing: Hashing) -> Self {
        Self { countdown: registers.len(), registers, floor: 0, hashing }
    }

    /// Becomes the sketch of `precision` that has also seen `others`. Neither has a lower one.
    fn join(&mut self, precision: u32, others: &[u8]) {
        let mut registers = vec![0; 1 << precision];
        for stretch in self.registers.chunks(1 << precision).chain(others.chunks(1 << precision)) {
            registers.iter_mut().zip(stretch).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
        }
        *self = Self::holding(registers.into(), self.hashing);
    }
}

impl Budgeted for HyperLogLog {
    fn memory(&self) -> usize {
        self.registers.len()
    }

    /// Lowers the precision until it fits, down to 16 bytes.
    fn set_memory(&mut self, bytes: usize) {
        self.join(bytes.max(1).ilog2().clamp(MIN_PRECISION, self.precision()), &[]);
    }

    /// Only while it is empty.
    fn is_exact(&self) -> bool {
        self.registers.iter().all(|&rank| rank == 0)
    }
}

impl Summary for HyperLogLog {
    const KIND: &'static str = "hyperloglog";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let mut facts = self.estimate().count_facts();
        facts.push(("standard_error", Fact::Number(self.standard_error())));
        facts.push(("precision", Fact::Count(self.precision().into())));
        facts
    }

    /// The result has the lower of the two precisions.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        self.join(self.precision().min(other.precision()), &other.registers);
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let packed = self.registers.chunks(4).flat_map(|ranks| {
            let [bytes @ .., _] =
                ranks.iter().rfold(0, |bits, &rank| bits << 6 | u32::from(rank)).to_le_bytes();
            bytes
        });
        file.section(REGISTERS, Vec::from_iter(packed));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let packed = file.take::<[u8; 3]>(REGISTERS)?;
        let fits = (MIN_PRECISION..=MAX_PRECISION).any(|precision| 4 * packed.len() == 1 << precision);
        check(fits, "its precision is out of range")?;
        let unpack = |&[a, b, c]: &[u8; 3]| {
            [0, 6, 12, 18].map(|at| (u32::from_le_bytes([a, b, c, 0]) >> at) as u8 & 63)
        };
        let registers: Box<[u8]> = packed.iter().flat_map(unpack).collect();
        check(registers.iter().all(|&rank| rank <= MAX_RANK), "a register is out of range")?;
        Ok(Self::holding(registers, file.hashing()))
    }
}
