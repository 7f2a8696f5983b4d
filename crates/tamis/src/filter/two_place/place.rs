//! From a hash to a tag and its two buckets.

/// A tag, and the two buckets that may hold it. They can be the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub first: u32,
    pub second: u32,
    pub tag: u32,
}

impl Place {
    /// The same number for all keys that the filter cannot tell apart, and for no others.
    #[inline(always)]
    pub fn id(self) -> u64 {
        u64::from(self.first.min(self.second)) << 32 | u64::from(self.tag)
    }
}

/// The ranges of buckets and tags. Every product is of two 32-bit numbers, so a loop over hashes
/// compiles to vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    pub buckets: u32,
    pub least_tag: u32,
    /// How many different tags there are.
    pub tags: u32,
}

#[inline(always)]
fn product(a: u32, b: u32) -> u64 {
    u64::from(a) * u64::from(b)
}

impl Grid {
    #[inline(always)]
    pub fn locate(self, hash: u64) -> Place {
        self.place(self.first(hash), self.tag(hash))
    }

    #[inline(always)]
    pub fn first(self, hash: u64) -> u32 {
        let (high, low) = ((hash >> 32) as u32, hash as u32);
        ((product(high, self.buckets) + (product(low, self.buckets) >> 32)) >> 32) as u32
    }

    /// The lowest bits weigh most in the tag, as they weigh least in the bucket.
    #[inline(always)]
    pub fn tag(self, hash: u64) -> u32 {
        self.least_tag + (product((hash as u32).rotate_left(16), self.tags) >> 32) as u32
    }

    /// The place of `tag`, seen from one of its buckets. The two add up to a hash of the tag, modulo
    /// the number of buckets, so each leads to the other in a table of any size.
    #[inline(always)]
    pub fn place(self, first: u32, tag: u32) -> Place {
        let mixed = tag.wrapping_mul(0x9e37_79b1);
        let sum = (product((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b), self.buckets) >> 32) as u32;
        let wrap = std::hint::select_unpredictable(sum < first, self.buckets, 0);
        Place { first, second: sum.wrapping_sub(first).wrapping_add(wrap), tag }
    }

    /// The place whose [`Place::id`] is `id`, if there is one.
    pub fn identify(self, id: u64) -> Option<Place> {
        let place = self.place((id >> 32) as u32, id as u32);
        let in_range = place.first < self.buckets && place.tag.wrapping_sub(self.least_tag) < self.tags;
        (in_range && place.id() == id).then_some(place)
    }

    /// The share of all hashes that have one given bucket and tag.
    pub fn share(self) -> f64 {
        1.0 / product(self.buckets, self.tags) as f64
    }
}
