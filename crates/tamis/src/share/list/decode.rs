//! Decodes share lists: a class at a time, and each class a stretch of prefixes at a time, on all threads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;

use super::super::code::Code;
use super::super::spelling::Class;
use super::super::{Recovered, RecoveredKey};
use super::ListShare;
use super::block::{Blocks, Part};
use super::plan::{LEAST_PREFIX, is_whole};
use super::rice::{Cursor, List};

/// The stretches into which the prefixes are divided.
const STRETCHES: usize = 1 << LEAST_PREFIX;

pub fn decode(shares: &[&ListShare], min: u32, threads: usize) -> Recovered {
    let (terms, mut long) = (&shares[0].terms, BTreeMap::<_, Vec<u32>>::new());
    for (position, share) in (0..).zip(shares) {
        share.long.iter().for_each(|key| long.entry(key).or_default().push(position));
    }
    let long = long.into_iter().filter(|(_, parts)| parts.len() >= min as usize);
    let keys = long
        .map(|(key, parts)| RecoveredKey { key: key.clone(), lower: parts.len() as u32, parts })
        .collect();
    let mut all = Recovered { keys, unsolved: 0, exact: true };
    for class in BTreeSet::from_iter(shares.iter().flat_map(|share| share.lists.keys().map(|key| key.0))) {
        let whole = is_whole(class, terms.min);
        let parts = (0..).zip(shares).flat_map(|(position, share)| {
            let is_split = share.lists_of(class).count() > 1;
            share.lists_of(class).map(move |list| {
                let code =
                    Code::new(share.terms.index(), class.words(), if whole { 0 } else { list.widths.share });
                Part { position, is_split, list, code }
            })
        });
        let parts = parts.sorted_by_key(|part| part.list.widths.prefix).collect_vec();
        if parts.len() < min as usize {
            continue;
        }
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut blocks, mut found) = (Blocks::new(class, &parts, min), Recovered::default());
            let mut report = |mut words: Vec<u64>, parts: Vec<u32>, lower| {
                class.unscramble(terms.salt(), &mut words);
                found.keys.extend(class.read(&words).map(|key| RecoveredKey { key, parts, lower }));
            };
            for stretch in
                std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&at| at < STRETCHES)
            {
                if whole {
                    count_whole(class, &parts, stretch, min, &mut report)
                } else {
                    blocks.decode(stretch, &mut report)
                }
            }
            Recovered { unsolved: blocks.unsolved, ..found }
        };
        let few = parts.iter().map(|part| part.list.len).sum::<usize>() / 10_000;
        std::thread::scope(|scope| {
            let others = (1..threads.min(few)).map(|_| scope.spawn(work)).collect_vec();
            let joined = others
                .into_iter()
                .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            for found in [work()].into_iter().chain(joined) {
                all.keys.extend(found.keys);
                all.unsolved += found.unsolved;
            }
        });
        all.exact &= whole;
    }
    all
}

/// The scrambled key of an entry in a list of whole keys.
pub fn whole_key(class: Class, list: &List, entry: Cursor) -> Vec<u64> {
    let mut key: Vec<_> = list.share(entry.at, list.widths.share).collect();
    key.rotate_right(1);
    key[0] = entry.prefix << (64 - list.widths.prefix) | key[0] << (64 * class.words() as u32 - class.bits());
    key
}

fn count_whole(
    class: Class,
    parts: &[Part],
    stretch: usize,
    min: u32,
    report: &mut dyn FnMut(Vec<u64>, Vec<u32>, u32),
) {
    let mut held = Vec::new();
    for &Part { position, list, .. } in parts {
        let (mut entry, end) =
            (list.start(stretch), (stretch as u64 + 1) << (list.widths.prefix - LEAST_PREFIX));
        while entry.prefix < end {
            held.push((whole_key(class, list, entry), position));
            entry = list.after(entry);
        }
    }
    held.sort_unstable();
    held.dedup();
    for same in held.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() >= min as usize) {
        report(same[0].0.clone(), same.iter().map(|(_, position)| *position).collect(), same.len() as u32);
    }
}
