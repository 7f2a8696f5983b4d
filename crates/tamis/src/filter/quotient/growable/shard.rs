//! The table for one region of the hashes, and how a prefix is kept in it.

use fearless_simd::{Level, Simd};

use super::super::LOAD;
use super::super::compiled::compiled;
use super::super::fill::Fill;
use super::super::table::{Lanes, Table, union};
use super::prefix::{Prefix, share};
use super::probe::Probe;
use crate::Result;
use crate::bits::reduce;
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader};

/// How hashes map to the quotients and slots of a table. A slot holds the part of a prefix that
/// its region and quotient do not imply, in the same form: the bits, then a 1 (the *marker*), then zeros.
///
/// The prefixes of a first table all have one length, so its slots are *bare*: they leave the marker
/// out. As only a free slot may hold 0, a bare 1 stands for 0 as well, and so for a prefix one bit shorter.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub region: Prefix,
    pub quotients: u64,
    /// The bits of a hash that the region fixes.
    depth: u32,
    /// The bits of a hash that a slot leaves out.
    pub implied: u32,
    /// The bits of a hash that choose its quotient. No stored prefix is shorter.
    pub deciding: u32,
    deciding_mask: u64,
}

impl Grid {
    /// What `deciding` exceeds `implied` by, unless the quotients number a power of two. It evens
    /// out their shares of the hashes to within an eighth.
    const EVENING_BITS: u32 = 4;

    pub fn new(region: Prefix, quotients: u64) -> Self {
        let (depth, implied) = (region.len(), region.len() + quotients.ilog2());
        let deciding = implied + if quotients.is_power_of_two() { 0 } else { Self::EVENING_BITS };
        Self { region, quotients, depth, implied, deciding, deciding_mask: !(u64::MAX >> deciding) }
    }

    #[inline(always)]
    pub fn quotient(&self, hash: u64) -> usize {
        reduce((hash & self.deciding_mask) << self.depth, self.quotients) as usize
    }

    /// The `width` bits of a prefix or a hash after those implied.
    #[inline(always)]
    pub fn slot(&self, hash: u64, width: u32) -> u64 {
        hash << self.implied >> (64 - width)
    }

    /// The prefix that a slot stands for.
    #[inline(always)]
    fn prefix(&self, quotient: usize, slot: u64, width: u32) -> Prefix {
        let rest = slot << (64 - width) >> self.implied;
        let at = |cell: u64| Prefix(self.region.first().wrapping_add(cell << (64 - self.implied)) | rest);
        if self.deciding == self.implied {
            return at(quotient as u64);
        }
        // A quotient's hashes begin with one of two values of the implied bits.
        let cell = ((quotient as u64) << (self.implied - self.depth)) / self.quotients;
        at(cell + u64::from(self.quotient(at(cell).0) != quotient))
    }
}

#[derive(Clone, Debug)]
pub struct Shard {
    pub grid: Grid,
    pub table: Table,
    /// The 1 that ends the slot of a new key, or 0 if its slots are bare.
    marker: u64,
    /// The bits above that marker.
    pub kept: u64,
    /// Whether every slot has that marker, so that a match is an equality.
    pub uniform: bool,
    /// How many more keys it takes before it is rebuilt.
    pub room: u64,
    /// See [`unspent`](Self::unspent).
    spare: f64,
}

/// What a file says of a shard besides its table.
pub struct Head {
    depth: u32,
    quotients: u64,
    width: u32,
    marker: u32,
    room: u64,
    spare: f64,
}

impl Head {
    pub fn decode(from: &mut Decoder) -> Result<Self> {
        let (depth, quotients, width) = (from.number()?, from.number()?, from.number()?);
        let (marker, room, spare) = (from.number()?, from.number()?, f64::from_bits(from.word()?));
        Ok(Self { depth, quotients, width, marker, room, spare })
    }
}

impl Shard {
    pub const MIN_QUOTIENTS: u64 = 64;
    /// The most bits that a region fixes.
    pub const MAX_DEPTH: u32 = 20;

    /// `marker` is the plane of a new key's marker, or the table's width if its slots are bare.
    pub fn new(grid: Grid, table: Table, marker: u32, room: u64, spare: f64) -> Self {
        if marker == table.width() {
            return Self { grid, table, marker: 0, kept: u64::MAX, uniform: true, room, spare };
        }
        let plane = marker as usize;
        let uniform =
            table.planes().all(|planes| union(&planes[..plane]) == 0 && union(planes) == planes[plane]);
        Self { grid, table, marker: 1 << marker, kept: u64::MAX << marker << 1, uniform, room, spare }
    }

    fn is_bare(&self) -> bool {
        self.marker == 0
    }

    /// [`add_one`](Fill::add_one), for a hash.
    #[inline]
    pub fn insert(&mut self, level: Level, hash: u64) -> Result<()> {
        let place = self.place(hash);
        self.table.fetch_around(place.0);
        compiled!(level, self.table, lanes => self.add_one(lanes, place))
    }

    /// Appends its prefixes, as far as they lie in `region`, in the order of their first hashes.
    pub fn list(&self, region: Prefix, prefixes: &mut Vec<Prefix>) {
        let (start, width) = (prefixes.len(), self.table.width());
        let last = self.grid.quotient(region.last());
        prefixes.reserve(self.table.used() >> (region.len() - self.grid.depth));
        let slots = self.table.slots_from(self.grid.quotient(region.first()));
        for (quotient, slot) in slots.take_while(|&(quotient, _)| quotient <= last) {
            let (slot, width) = match self.is_bare() {
                true => (slot << 1 | u64::from(slot != 1), width + 1),
                false => (slot, width),
            };
            prefixes.extend(self.grid.prefix(quotient, slot, width).within(region));
        }
        // Only the slots of one run can be out of order.
        for sorted in start + 1..prefixes.len() {
            let (prefix, mut at) = (prefixes[sorted], sorted);
            while at > start && prefixes[at - 1].first() > prefix.first() {
                prefixes[at] = prefixes[at - 1];
                at -= 1;
            }
            prefixes[at] = prefix;
        }
    }

    /// The share of all hashes that a slot stands for if its marker is in `plane`.
    fn share_at(&self, plane: u32) -> f64 {
        share(self.grid.implied + self.table.width() - 1 - plane)
    }

    /// The share of all hashes that the slot of a new key stands for, but for a bare 1.
    fn key_share(&self) -> f64 {
        share(self.grid.implied + (self.kept & !(u64::MAX << self.table.width())).count_ones())
    }

    /// The share of all hashes that bare slots match because their 1 stands for 0 as well.
    fn excess(&self) -> f64 {
        let ones = |planes: &[u64]| f64::from((planes[0] & !union(&planes[1..])).count_ones());
        if self.is_bare() { self.table.planes().map(ones).sum::<f64>() * self.key_share() } else { 0.0 }
    }

    /// The false-positive rate, within the region, that is left for the keys after those of its room.
    pub fn unspent(&self) -> f64 {
        self.spare - self.excess() / share(self.grid.depth)
    }

    /// The share of all hashes that it matches.
    pub fn rate(&self) -> f64 {
        if self.is_bare() {
            return self.table.used() as f64 * self.key_share() + self.excess();
        }
        let mut markers = [0; 64];
        for planes in self.table.planes() {
            let mut begun = 0;
            for (markers, plane) in markers.iter_mut().zip(planes) {
                *markers += u64::from((plane & !begun).count_ones());
                begun |= plane;
            }
        }
        (0..self.table.width()).map(|plane| markers[plane as usize] as f64 * self.share_at(plane)).sum()
    }

    /// What all keys to come may add to [`rate`](Self::rate).
    pub fn reserve(&self) -> f64 {
        self.room as f64 * self.key_share() + self.unspent() * share(self.grid.depth)
    }

    pub fn encode(&self, head: &mut Encoder) {
        head.number(self.grid.depth).number(self.grid.quotients).number(self.table.width());
        let marker = self.marker.checked_ilog2().unwrap_or(self.table.width());
        head.number(marker).number(self.room).word(self.spare.to_bits());
    }

    /// Reads the shard whose region begins at the hash `first`.
    pub fn read(file: &mut Reader, head: Head, first: u64) -> Result<Self> {
        let Head { depth, quotients, width, marker, room, spare } = head;
        let size = (Self::MIN_QUOTIENTS..=super::plan::MAX_QUOTIENTS).contains(&quotients);
        check(size && depth <= Self::MAX_DEPTH, "the size of a shard is out of range")?;
        let grid = Grid::new(Prefix::of(first, depth), quotients);
        check(grid.region.first() == first, "its shards overlap")?;
        let table = Table::read(file, quotients, width)?;
        // A marker lies below the bits that choose the quotient, and within the hash.
        let planes = width.saturating_sub(grid.deciding - grid.implied);
        let bare = marker == width;
        let fits = grid.implied + width + u32::from(bare) <= 64 && planes > if bare { 0 } else { marker };
        check(fits, "the width of a shard is out of range")?;
        let sound = bare || table.planes().all(|all| union(all) == union(&all[..planes as usize]));
        check(sound, "a fingerprint is too short for its table")?;
        check(room as f64 <= LOAD * quotients as f64, "its counts disagree")?;
        check(spare > 0.0 && spare < 1.0, "its rate is out of range")?;
        Ok(Self::new(grid, table, marker, room, spare))
    }
}

impl Fill for Shard {
    #[inline(always)]
    fn table(&self) -> &Table {
        &self.table
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> (usize, u64) {
        (self.grid.quotient(hash), self.grid.slot(hash, self.table.width()).max(1))
    }

    /// Stores a key unless it matches already. There must be room.
    #[inline(always)]
    fn add_one(&mut self, lanes: Lanes<impl Simd>, (quotient, bits): (usize, u64)) -> Result<()> {
        let probe = Probe::new(self, lanes);
        let (block, home) = probe.view.home(quotient);
        if probe.matches(block, bits) & home.run != 0 {
            return Ok(());
        }
        let (slot, used) = (bits & self.kept | self.marker, block.used());
        if self.table.insert_at_home(lanes, quotient, (home, used), home.run, slot) {
            self.room -= 1;
            return Ok(());
        }
        lanes.apart(
            #[inline(always)]
            move |lanes| {
                let probe = Probe::new(self, lanes);
                let run = probe.view.run(quotient);
                if home.leaves && probe.holds(run.clone(), bits) {
                    return Ok(());
                }
                self.table.insert(lanes, quotient, run.clone(), run.end, slot)?;
                self.room -= 1;
                Ok(())
            },
        )
    }
}
