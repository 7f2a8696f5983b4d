//! Min-max placement: each key in one of its two buckets, so that the fullest bucket is least full.
//!
//! A key goes in along the shortest path of moves that ends at a free slot. If there is none, the
//! buckets that it can reach are full of keys that can go nowhere else, so no placement has this depth.

use crate::{Error, Result};

pub struct Placement {
    /// The slots in a bucket.
    pub depth: usize,
    /// A bucket after another. Each slot is 0, or 1 more than the position of its key.
    pub slots: Vec<u32>,
}

/// Places the keys that have these `choices` of `buckets`.
pub fn place(buckets: usize, choices: &[[usize; 2]]) -> Result<Placement> {
    let mut depth = choices.len().div_ceil(buckets);
    loop {
        if let Some(slots) = fill(buckets, depth, choices)? {
            return Ok(Placement { depth, slots });
        }
        depth += 1;
    }
}

fn zeros(len: usize) -> Result<Vec<u32>> {
    let mut all = Vec::new();
    all.try_reserve_exact(len).map_err(|_| Error::OutOfMemory(4 * len as u128))?;
    all.resize(len, 0);
    Ok(all)
}

fn fill(buckets: usize, depth: usize, choices: &[[usize; 2]]) -> Result<Option<Vec<u32>>> {
    // For each bucket, the last key whose search reached it.
    let (mut slots, mut reached) = (zeros(buckets * depth)?, zeros(buckets.min(buckets * depth))?);
    // Each bucket of a search, with the step that led to it and the slot whose key would move there.
    let mut steps: Vec<(usize, Option<(usize, usize)>)> = Vec::new();
    for (key, own) in (1..).zip(choices) {
        steps.clear();
        steps.extend(own.map(|bucket| (bucket, None)));
        own.iter().for_each(|&bucket| reached[bucket] = key);
        let mut step = 0;
        let mut free = loop {
            let Some(&(bucket, _)) = steps.get(step) else { return Ok(None) };
            let held = bucket * depth..(bucket + 1) * depth;
            if let Some(free) = held.clone().find(|&slot| slots[slot] == 0) {
                break free;
            }
            for slot in held {
                let [first, second] = choices[slots[slot] as usize - 1];
                let other = first ^ second ^ bucket;
                if std::mem::replace(&mut reached[other], key) != key {
                    steps.push((other, Some((step, slot))));
                }
            }
            step += 1;
        };
        while let Some((before, slot)) = steps[step].1 {
            slots[free] = slots[slot];
            (step, free) = (before, slot);
        }
        slots[free] = key;
    }
    Ok(Some(slots))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_fullest_bucket_is_as_light_as_brute_force_makes_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (buckets, keys) = (random.usize(1..=6), random.usize(0..=10));
            let choices = (0..keys).map(|_| [(); 2].map(|()| random.usize(..buckets))).collect_vec();
            let fullest = |sides: usize| {
                let mut loads = [0; 6];
                (0..keys).for_each(|key| loads[choices[key][sides >> key & 1]] += 1);
                loads.into_iter().max()
            };
            let Placement { depth, slots } = place(buckets, &choices).unwrap();
            assert_eq!(Some(depth), (0..1 << keys).filter_map(fullest).min(), "{choices:?}");
            for (key, own) in (1..).zip(&choices) {
                let slot = slots.iter().positions(|&held| held == key).exactly_one().unwrap();
                assert!(own.contains(&(slot / depth)));
            }
        }
    }
}
