//! Gathers the no list, builds the filter and measures it.

use super::Habf;
use super::repair::{NoList, repair};
use super::shape::{Shape, Size};
use super::sort::sort_by_hash;
use super::tables::Tables;
use crate::batch::CHUNK;
use crate::filter::yes_list::check_costs;
use crate::filter::{BloomFilter, Exclude, Filter, Insert, Side, YesList};
use crate::{Error, Hashing, Key, Result};

/// Builds a [`HabfFilter`](super::HabfFilter), which has an example.
///
/// It holds 8 bytes for each key that it is told to exclude, or 16 with a cost, repeats included.
pub type HabfBuilder = Builder<false>;

/// Builds a [`FastHabfFilter`](super::FastHabfFilter), as [`HabfBuilder`] does.
pub type FastHabfBuilder = Builder<true>;

/// What [`HabfBuilder`] and [`FastHabfBuilder`] are made of.
#[derive(Debug)]
pub struct Builder<const FAST: bool> {
    yes: YesList,
    /// Spares most keys of the no list a search of the yes list.
    screen: BloomFilter,
    /// The hashes of the no list, without costs and with the bits of theirs. Repeats are kept to the end,
    /// so that costs add up in one order however they came.
    plain: Vec<u64>,
    costed: Vec<[u64; 2]>,
    size: Size,
}

impl<const FAST: bool> Builder<FAST> {
    /// As [`with_bits_per_key`](Exclude::with_bits_per_key), with the setting of the paper: three hash
    /// functions, and a fifth of the bits for the table of swaps. It is for comparisons.
    pub fn as_published(yes: YesList, bits: f64) -> Result<Self> {
        Self::new(yes, Size::Published(Size::checked_bits(bits)?))
    }

    fn new(yes: YesList, size: Size) -> Result<Self> {
        let hashes = yes.hashes();
        let mut screen = BloomFilter::new(hashes.len().max(1) as u64, 0.002)?;
        screen.insert_hashes(&hashes)?;
        Ok(Self { yes, screen, plain: Vec::new(), costed: Vec::new(), size })
    }
}

impl<const FAST: bool> Exclude for Builder<FAST> {
    type Filter = Habf<FAST>;

    fn with_rate(yes: YesList, fpr: f64) -> Result<Self> {
        Self::new(yes, Size::rate(fpr)?)
    }

    fn with_bits_per_key(yes: YesList, bits: f64) -> Result<Self> {
        Self::new(yes, Size::Bits(Size::checked_bits(bits)?))
    }

    fn yes(&self) -> &YesList {
        &self.yes
    }

    fn exclude_many<K: Key>(&mut self, keys: &[K], costs: Option<&[f64]>) -> Result<()> {
        check_costs(costs, keys.len())?;
        let (mut hashes, mut near) = ([0; CHUNK], [false; CHUNK]);
        for (start, keys) in (0..).step_by(CHUNK).zip(keys.chunks(CHUNK)) {
            let hashes = self.yes.hashing().hash_many(keys, &mut hashes);
            self.screen.contains_hashes(hashes, &mut near[..keys.len()]);
            for (index, &hash) in hashes.iter().enumerate() {
                if near[index] && self.yes.settle(hash, &keys[index])? == Side::Yes {
                    continue;
                }
                match costs {
                    Some(costs) => self.costed.push([hash, costs[start + index].abs().to_bits()]),
                    None => self.plain.push(hash),
                }
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Habf<FAST>> {
        build(&self.yes.hashes(), &no_list(self.plain, self.costed), self.size, *self.yes.hashing())
    }
}

fn no_list(mut plain: Vec<u64>, mut costed: Vec<[u64; 2]>) -> NoList {
    if costed.is_empty() {
        sort_by_hash(&mut plain, |&hash| hash);
        if plain.is_sorted_by(|a, b| a < b) {
            return NoList { hashes: plain, costs: Vec::new() };
        }
    }
    costed.extend(plain.into_iter().map(|hash| [hash, 1f64.to_bits()]));
    sort_by_hash(&mut costed, |&[hash, _]| hash);
    let total = |same: &[[u64; 2]]| same.iter().map(|&[_, cost]| f64::from_bits(cost)).sum::<f64>();
    let (hashes, costs) = costed.chunk_by(|a, b| a[0] == b[0]).map(|same| (same[0][0], total(same))).unzip();
    NoList { hashes, costs }
}

/// The filter of the different hashes `yes`.
pub(super) fn build<const FAST: bool>(
    yes: &[u64],
    no: &NoList,
    size: Size,
    hashing: Hashing,
) -> Result<Habf<FAST>> {
    let no_keys = no.hashes.len();
    let all_costs: f64 = (0..no_keys).map(|key| no.cost(key)).sum();
    if all_costs.is_infinite() {
        return Err(Error::Invalid(format!("the costs add up to more than {:e}; scale them down", f64::MAX)));
    }
    let mut shape = Shape::new::<FAST>(size, yes.len(), no_keys);
    let (tables, queued, fpr) = loop {
        let mut tables = Tables::new(yes, shape)?;
        let queued = repair(&mut tables, yes, no)?;
        let fpr = tables.unlisted_rate();
        match size {
            Size::Rate(most) if fpr > most => shape = shape.grown(),
            _ => break (tables, queued, fpr),
        }
    };
    // No other key of the no list passes round one than those that were queued.
    let mut matched = tables.in_round_two(&no.hashes);
    matched.extend(queued.into_iter().filter(|&key| tables.passes_round_one(no.hashes[key])));
    matched.sort_unstable();
    matched.dedup();
    let (count, cost) =
        matched.into_iter().fold((0.0, 0.0), |(count, cost), key| (count + 1.0, cost + no.cost(key)));
    let share = |part: f64, whole: f64| if part == 0.0 { 0.0 } else { part / whole };
    let (listed_fpr, weighted_fpr) = (share(count, no_keys as f64), share(cost, all_costs));
    Ok(Habf {
        tables,
        keys: yes.len() as u64,
        no_keys: no_keys as u64,
        fpr,
        listed_fpr,
        weighted_fpr,
        hashing,
    })
}
