//! Sorts records whose order starts with a hash, by counting: hashes are spread evenly.

use bytemuck::Pod;

use crate::bits::locate;
use crate::buffer::Buffer;

/// Few enough places to write to at once, and parts that then fit in the cache.
const PARTS: usize = 1024;
/// More records than this in one place are repeats, which insertion would sort slowly.
const CROWDED: usize = 24;

/// It takes as much memory again, and sorts in place if there is none.
pub(in crate::filter) fn sort_by_hash<T: Pod + Ord>(records: &mut [T], hash: impl Fn(&T) -> u64) {
    let Ok(mut parts) = Buffer::try_zeroed(records.len()) else { return records.sort_unstable() };
    let (mut ends, mut inner) = (Vec::new(), Vec::new());
    deal(records, &mut parts, &mut ends, PARTS, &hash);
    let mut start = 0;
    for end in ends {
        let (from, part) = (&parts[start..end], &mut records[start..end]);
        start = end;
        if deal(from, part, &mut inner, 2 * from.len(), |record| hash(record) << PARTS.ilog2()) > CROWDED {
            part.sort_unstable();
            continue;
        }
        for next in 1..part.len() {
            let mut at = next;
            while at > 0 && part[at] < part[at - 1] {
                part.swap(at, at - 1);
                at -= 1;
            }
        }
    }
}

/// Copies records in the order of `places` equal ranges of the hash, and returns the most in one range.
fn deal<T: Copy>(
    from: &[T],
    to: &mut [T],
    ends: &mut Vec<usize>,
    places: usize,
    hash: impl Fn(&T) -> u64,
) -> usize {
    ends.clear();
    ends.resize(places, 0);
    from.iter().for_each(|record| ends[locate(hash(record), places)] += 1);
    let (mut start, mut most) = (0, 0);
    for count in ends.iter_mut() {
        (most, start, *count) = (most.max(*count), start + *count, start);
    }
    for record in from {
        let end = &mut ends[locate(hash(record), places)];
        to[*end] = *record;
        *end += 1;
    }
    most
}
