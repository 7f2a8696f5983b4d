//! Keys with a whole number each, which only a quotient filter stores.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use tamis::filter::QuotientFilter;
use tamis::sketch::Distinct;
use tamis::{Amount, Estimate, Hashing};
use tamis_input::{Batch, MISSING_AMOUNT};
use tempfile::SpooledTempFile;

use super::keys::{COUNT_ERROR, Keys, Part, spool_failed};
use super::{AnyFilter, Intake};
use crate::{Error, Result};

/// The bits of the largest value.
pub(super) const MOST_BITS: u32 = u32::BITS;

/// The quotient filter in `filter`, if it has values.
pub(super) fn with_values(filter: &AnyFilter) -> Result<&QuotientFilter> {
    let (_, base) = filter.quotient("hold values")?;
    if base.value_bits() == 0 {
        return Err(Error::Usage(
            "this filter holds no values; build it with --kind quotient --value FIELD".into(),
        ));
    }
    Ok(base)
}

/// `amount` as a value of `bits` bits, or what is wrong with it.
fn value_of(amount: Amount, bits: u32) -> Result<u32, String> {
    if amount == MISSING_AMOUNT {
        return Err("has no value".into());
    }
    let (units, one) = (amount.units(), Amount::from(1).units());
    match u32::try_from(units / one).ok().filter(|_| units % one == 0) {
        None => Err(format!("has the value {amount}, which is not a whole number from 0 to {}", u32::MAX)),
        Some(value) if bits_of(value) > bits => Err(format!(
            "has the value {value}, which does not fit in {bits} bits\nBuild the filter with --value-bits {} or more.",
            bits_of(value)
        )),
        Some(value) => Ok(value),
    }
}

/// At least 1, since a filter with values of no bits is one without values.
fn bits_of(value: u32) -> u32 {
    value.max(1).ilog2() + 1
}

impl Keys<'_> {
    /// Hands each key and its value, which must fit in `bits`, to `take` in order.
    pub(super) fn each_pair(
        &self,
        bits: u32,
        mut take: impl FnMut(&[u8], u32) -> Result<()> + Send,
    ) -> Result<Intake> {
        let read_values = |batch: &Batch, _: &Part, values: &mut Vec<u32>| {
            values.clear();
            for (key, &amount) in
                batch.texts(0).iter().zip(batch.amounts(1)).filter(|(key, _)| !key.is_empty())
            {
                values.push(value_of(amount, bits).map_err(|fault| {
                    let name = self.input.sources()[batch.source()].name();
                    tamis::Error::Invalid(format!(
                        "{name}: the key `{}` {fault}",
                        String::from_utf8_lossy(key)
                    ))
                })?);
            }
            Ok(())
        };
        self.each(read_values, |part, values| {
            part.keys.iter().zip(values).try_for_each(|(key, &value)| take(key, value))
        })
    }
}

/// Pairs of a key and a value that have been counted, and can be gone through again.
pub(super) struct Pairs<'a> {
    keys: Keys<'a>,
    /// For each pair of a stream: its value, the length of its key, and the key.
    spool: Option<SpooledTempFile>,
    /// The bits asked for, or else those of the largest value.
    pub bits: u32,
    pub distinct: Estimate,
    pub intake: Intake,
}

impl<'a> Pairs<'a> {
    pub fn new(keys: Keys<'a>, bits: Option<u32>, hashing: Hashing) -> Result<Self> {
        let (mut distinct, mut largest) = (Distinct::with_error(COUNT_ERROR)?, 0);
        let mut spool = keys.spool().map(BufWriter::new);
        let intake = keys.each_pair(bits.unwrap_or(MOST_BITS), |key, value| {
            largest = value.max(largest);
            distinct.add_hash(hashing.hash(key) ^ hashing.hash(u64::from(value)).rotate_left(1));
            let Some(spool) = &mut spool else { return Ok(()) };
            let head = [u64::from(value), key.len() as u64];
            spool
                .write_all(bytemuck::bytes_of(&head))
                .and_then(|()| spool.write_all(key))
                .map_err(spool_failed)
        })?;
        let spool =
            spool.map(BufWriter::into_inner).transpose().map_err(|error| spool_failed(error.into()))?;
        Ok(Self {
            keys,
            spool,
            bits: bits.unwrap_or(bits_of(largest)),
            distinct: distinct.register_estimate(),
            intake,
        })
    }

    pub fn replay(&mut self, mut take: impl FnMut(&[u8], u32) -> Result<()> + Send) -> Result<()> {
        let Some(spool) = &mut self.spool else { return self.keys.each_pair(self.bits, take).map(drop) };
        spool.rewind().map_err(spool_failed)?;
        let (mut spool, mut key) = (BufReader::new(spool), Vec::new());
        while let Some(value) = next_pair(&mut spool, &mut key).map_err(spool_failed)? {
            take(&key, value)?;
        }
        Ok(())
    }
}

fn next_pair(spool: &mut BufReader<impl Read>, key: &mut Vec<u8>) -> io::Result<Option<u32>> {
    if spool.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut head = [0u64; 2];
    spool.read_exact(bytemuck::bytes_of_mut(&mut head))?;
    key.resize(head[1] as usize, 0);
    spool.read_exact(key)?;
    Ok(Some(head[0] as u32))
}
