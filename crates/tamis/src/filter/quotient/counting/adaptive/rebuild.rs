//! Builds a table from its keys' hashes in order: in bulk, to grow, and to merge.

use fearless_simd::Fallback;

use super::super::multiset::Multiset;
use super::super::shape::Shape;
use super::minirun::{Entry, Minirun};
use crate::Result;
use crate::filter::quotient::table::Builder;

/// Calls its argument with each hash in rising order, and its copies.
pub type Scan<'a> = &'a dyn Fn(&mut dyn FnMut(u64, u64)) -> Result<()>;

/// The least that the new table must offer.
pub struct Plan<'a> {
    pub capacity: u64,
    pub fpr: f64,
    pub slots: u64,
    /// The tables that the keys come from. No key's entry gets shorter, so every fix is kept.
    pub old: &'a [&'a Multiset],
}

/// What the keys came to in a table of some shape.
#[derive(Default)]
struct Needs {
    items: u64,
    slots: u64,
}

impl Plan<'_> {
    /// The table of the keys in `scan`, which is read again if they need a larger one than planned.
    pub fn build(mut self, scan: Scan) -> Result<Multiset> {
        let bits = self.old.iter().map(|set| set.shape.bits()).max().unwrap_or(0);
        loop {
            let shape = Shape::extensible(self.capacity, self.fpr, bits, self.slots)?;
            let (mut table, mut outcome) = (Builder::new(shape.quotients, shape.width)?, Ok(()));
            let needs = self.each_slot(&shape, scan, |quotient, slot| {
                if outcome.is_ok() {
                    outcome = table.push(quotient, slot);
                }
            })?;
            if needs.items > self.capacity {
                self.capacity = needs.items + needs.items / 8;
            } else if needs.slots > shape.slots {
                self.slots = needs.slots;
            } else {
                match outcome.and_then(|()| table.finish()) {
                    Ok(table) => return Multiset::over(shape, table),
                    // In a table this empty, the hashes are not random, and no size will do.
                    Err(crowded) if needs.slots < shape.quotients / 2 => return Err(crowded),
                    Err(_) => self.slots = shape.quotients,
                }
            }
        }
    }

    fn each_slot(&self, shape: &Shape, scan: Scan, mut push: impl FnMut(usize, u64)) -> Result<Needs> {
        let (mut needs, mut slots) = (Needs::default(), Vec::new());
        let mut flush = |(quotient, item), minirun: &mut Minirun| {
            minirun.encode(item, shape, &mut slots);
            needs.items += u64::from(!slots.is_empty());
            needs.slots += slots.len() as u64;
            slots.drain(..).for_each(|slot| push(quotient, slot));
            minirun.0.clear();
        };
        let (mut place, mut minirun) = ((0, 0), Minirun::default());
        scan(&mut |hash, count| {
            if shape.locate(hash) != place {
                flush(std::mem::replace(&mut place, shape.locate(hash)), &mut minirun);
            }
            minirun.0.push(Entry { extension: shape.extension(hash, self.old_len(hash)), count });
        })?;
        flush(place, &mut minirun);
        Ok(needs)
    }

    /// How many bits of `hash` the old tables hold, if that is more than a fingerprint.
    #[inline]
    fn old_len(&self, hash: u64) -> u32 {
        let longest = |set: &&Multiset| {
            set.covering(Fallback::new(), hash).next().map(|entry| set.shape.bits() + entry.extension.len)
        };
        self.old.iter().filter(|set| set.extended > 0).filter_map(longest).max().unwrap_or(0)
    }
}
