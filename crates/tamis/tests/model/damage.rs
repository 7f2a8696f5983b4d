//! Alters the sections of saved summaries, repairs the checksums, and uses whatever still loads.

use fastrand::Rng;
use tamis::AnySummary;
use tamis::format::{Reader, Writer};
use tamis::sketch::{Distinct, GatedTable, Persistent, Quantiles, Top, WeightedTop};
use tamis::sketch::{Iblt, RatelessIblt, Window};

use crate::container::{read, samples};

fn alter(rng: &mut Rng, bytes: &mut Vec<u8>) {
    // The fields that matter most come first.
    let at = rng.usize(..bytes.len()).min(if rng.bool() { rng.usize(..48) } else { usize::MAX });
    match rng.u8(..5) {
        0 => bytes[at] = rng.u8(..),
        1 => bytes[at] ^= 1 << rng.u8(..8),
        2 => drop(bytes.splice(at..at, vec![0xff; rng.usize(1..19)])),
        3 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff * u8::from(at.is_multiple_of(2))),
        _ => bytes.truncate(rng.usize(..bytes.len()) & !(63 * rng.usize(..2))),
    }
}

#[test]
fn altered_contents_with_good_checksums_never_panic() {
    let rng = &mut Rng::with_seed(0);
    for (name, sample) in samples() {
        let mut file = Reader::from_bytes(&sample.to_bytes(), None).unwrap();
        let tags: Vec<_> = file.tags().collect();
        let sections: Vec<_> = tags.iter().map(|&tag| file.take::<u8>(tag).unwrap().to_vec()).collect();
        let mut refused = 0;
        for _ in 0..2000 {
            let (mut writer, mut bytes) = (Writer::new(sample.kind(), sample.any_hashing()), Vec::new());
            let mut sections = sections.clone();
            alter(
                rng,
                rng.clone()
                    .choice(sections.iter_mut().filter(|bytes| !bytes.is_empty()).collect::<Vec<_>>())
                    .unwrap(),
            );
            tags.iter().zip(sections).for_each(|(&tag, section)| writer.section(tag, section));
            writer.finish(&mut bytes).unwrap();
            let (Ok(mut summary), Ok(twin)) = (read(&bytes), read(&bytes)) else {
                refused += 1;
                continue;
            };
            exercise(&mut *summary);
            let _ = (summary.merge_any(&*twin), summary.merge_any(&*sample));
            exercise(&mut *summary);
        }
        assert!((1..2000).contains(&refused), "{name}: {refused} refused");
    }
}

fn exercise(summary: &mut dyn AnySummary) {
    let hashes: Vec<_> = (0..100).map(|key| summary.any_hashing().hash(key)).collect();
    if let Some(filter) = summary.as_insert() {
        hashes[..40].iter().for_each(|&hash| drop(filter.insert_hash(hash)));
        let _ = filter.insert_hashes(&hashes);
    }
    summary.as_filter().inspect(|filter| filter.contains_hashes(&hashes, &mut [false; 100]));
    summary.as_count().map(|filter| hashes.iter().map(|&hash| filter.count_hash(hash)).max());
    summary.as_remove().map(|filter| filter.remove_hashes(&hashes));
    crate::frequency::exercise(summary);
    if let Some(count) = summary.downcast_mut::<Distinct>() {
        count.add_hashes(&[&hashes[..], &[0, 1, u64::MAX, 3 << 40]].concat());
        for estimate in [count.estimate(), count.register_estimate()] {
            assert!(estimate.lower <= estimate.value && estimate.value <= estimate.upper, "{estimate:?}");
        }
    } else if let Some(top) = summary.downcast_mut::<Top>() {
        (0..100).for_each(|key| top.add(key));
        top.items();
    } else if let Some(top) = summary.downcast_mut::<WeightedTop>() {
        let _ = (0..100).try_for_each(|key| top.add_weighted(key, key.into()));
        top.items();
    } else if let Some(persistent) = summary.downcast_mut::<Persistent>() {
        (0..100).for_each(|key| persistent.add(key, key));
        persistent.items();
    } else if let Some(table) = summary.downcast_mut::<GatedTable>() {
        (0..300).for_each(|key| drop(table.add(&(key % 50), 10 + key as u32 / 20)));
    } else if let Some(table) = summary.downcast_mut::<GatedTable<[u8]>>() {
        (0..300).for_each(|key| drop(table.add(&[key as u8 % 50; 3], 10 + key / 20)));
    } else if let Some(quantiles) = summary.downcast_mut::<Quantiles>() {
        quantiles.add(1.0).unwrap();
        quantiles.quantile(0.5).unwrap();
    }
    crate::sets::exercise(summary, &hashes);
    summary.downcast_ref::<Iblt>().map(|table| table.difference(&table.blank()));
    summary.downcast_ref::<RatelessIblt>().map(|table| table.difference(&table.blank()));
    summary.downcast_mut::<Window<Top>>().map(|window| (window.at(70).is_some(), window.summary(90)));
    crate::ranks::exercise(summary);
    summary.any_facts();
    summary.to_bytes();
}
