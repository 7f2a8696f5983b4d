//! The plain quotient filter and the five that learn, behind one interface, with their maps' traffic counted.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::rc::Rc;

use tamis::filter::{
    Adapt, Adaptive, AdaptiveCuckooFilter, AdaptiveQuotientFilter, BroomFilter, MemoryMap, MemorySlots,
    QuotientFilter, Report, ReverseMap, SlotMap, TelescopingFilter,
};
use tamis::{Hashing, Result};

/// About the rate of 9-bit remainders in a table that is 90% full.
pub const FPR: f64 = 0.00177;

pub trait Learner {
    fn add(&mut self, keys: &[u64]) -> Result<()>;
    fn take(&mut self, key: u64) -> Result<bool>;
    fn query(&self, keys: &[u64], found: &mut [bool]);
    /// Reports a false positive, and says whether that changed the filter.
    fn learn(&mut self, key: u64) -> Result<bool>;
    /// All its bits without its map, and those that hold fixes.
    fn bits(&self) -> (u64, u64);
}

impl Learner for QuotientFilter {
    fn add(&mut self, keys: &[u64]) -> Result<()> {
        tamis::filter::Insert::insert_many(self, keys)
    }

    fn take(&mut self, key: u64) -> Result<bool> {
        Ok(tamis::filter::Remove::remove(self, key))
    }

    fn query(&self, keys: &[u64], found: &mut [bool]) {
        tamis::filter::Filter::contains_many(self, keys, found);
    }

    fn learn(&mut self, _: u64) -> Result<bool> {
        Ok(false)
    }

    fn bits(&self) -> (u64, u64) {
        (8 * tamis::filter::Filter::memory(self) as u64, 0)
    }
}

/// A filter that learns, and the call that gives its bytes.
struct Learning<F>(F, fn(&F) -> usize);

impl<F: Adapt> Learner for Learning<F> {
    fn add(&mut self, keys: &[u64]) -> Result<()> {
        self.0.insert_many(keys)
    }

    fn take(&mut self, key: u64) -> Result<bool> {
        self.0.remove(key)
    }

    fn query(&self, keys: &[u64], found: &mut [bool]) {
        self.0.contains_many(keys, found);
    }

    fn learn(&mut self, key: u64) -> Result<bool> {
        Ok(self.0.report_false_positive(key)? == Report::Fixed)
    }

    fn bits(&self) -> (u64, u64) {
        (8 * self.1(&self.0) as u64, self.0.stats().bits)
    }
}

/// The calls that read a map, and the records written to it.
#[derive(Default)]
pub struct Traffic {
    pub reads: Cell<u64>,
    pub writes: Cell<u64>,
}

struct Counted<M>(M, Rc<Traffic>);

impl<M: Default> Counted<M> {
    fn new(traffic: &Rc<Traffic>) -> Self {
        Self(M::default(), traffic.clone())
    }

    fn reading(&self) -> &M {
        self.1.reads.update(|reads| reads + 1);
        &self.0
    }

    fn writing(&mut self, records: usize) -> &mut M {
        self.1.writes.update(|writes| writes + records as u64);
        &mut self.0
    }
}

impl ReverseMap for Counted<MemoryMap> {
    fn put(&mut self, hashes: &[u64]) -> Result<()> {
        self.writing(hashes.len()).put(hashes)
    }

    fn remove(&mut self, hash: u64) -> Result<bool> {
        self.writing(1).remove(hash)
    }

    fn scan(&self, range: RangeInclusive<u64>, visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
        self.reading().scan(range, visit)
    }
}

impl SlotMap for Counted<MemorySlots> {
    fn read(&self, first: u64, hashes: &mut [u64]) -> Result<()> {
        self.reading().read(first, hashes)
    }

    fn write(&mut self, records: &[(u64, u64)]) -> Result<()> {
        self.writing(records.len()).write(records)
    }
}

/// Makes an empty filter for a number of keys.
pub type Make = fn(u64, Hashing, &Rc<Traffic>) -> Result<Box<dyn Learner>>;

macro_rules! mapped {
    ($filter:ident<$map:ty>) => {
        |keys, hashing, traffic| {
            let filter = $filter::with_map(keys, FPR, Counted::<$map>::new(traffic))?.with_hashing(hashing);
            Ok(Box::new(Learning(filter, $filter::memory)))
        }
    };
}

fn plain(keys: u64, hashing: Hashing) -> Result<QuotientFilter> {
    Ok(QuotientFilter::new(keys, FPR)?.with_hashing(hashing))
}

/// The first does not learn, and is the base of the ratios.
pub const LEARNERS: [(&str, Make); 6] = [
    ("plain quotient", |keys, hashing, _| Ok(Box::new(plain(keys, hashing)?))),
    ("exception list", |keys, hashing, _| {
        Ok(Box::new(Learning(Adaptive::new(plain(keys, hashing)?), |list| {
            list.base().memory() + list.stats().bits as usize / 8
        })))
    }),
    ("adaptive quotient", |keys, hashing, traffic| {
        let filter =
            AdaptiveQuotientFilter::with_map(Counted::<MemoryMap>::new(traffic), keys, FPR, hashing)?;
        Ok(Box::new(Learning(filter, AdaptiveQuotientFilter::memory)))
    }),
    ("adaptive cuckoo", mapped!(AdaptiveCuckooFilter<MemorySlots>)),
    ("telescoping", mapped!(TelescopingFilter<MemorySlots>)),
    ("broom", mapped!(BroomFilter<MemoryMap>)),
];

/// Asks about `keys`, which are all outside the set, and returns those that matched. Each is
/// reported before the next is asked about: a fix voids the rest of its batch.
pub fn ask(filter: &mut dyn Learner, mut keys: &[u64]) -> Result<Vec<u64>> {
    let (mut found, mut wrong) = ([false; 256], Vec::new());
    while !keys.is_empty() {
        let mut len = keys.len().min(found.len());
        filter.query(&keys[..len], &mut found[..len]);
        for at in (0..len).filter(|&at| found[at]) {
            wrong.push(keys[at]);
            if filter.learn(keys[at])? {
                len = at + 1;
                break;
            }
        }
        keys = &keys[len..];
    }
    Ok(wrong)
}
