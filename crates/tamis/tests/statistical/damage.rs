//! Alters the sections of saved summaries, repairs the checksums, and uses whatever still loads.

use fastrand::Rng;
use tamis::filter::BloomFilter;
use tamis::format::{Reader, Tag, Writer};
use tamis::prelude::*;
use tamis::sketch::Distinct;

fn alter(rng: &mut Rng, bytes: &mut Vec<u8>) {
    // The fields that matter most come first.
    let at = rng.usize(..bytes.len()).min(rng.usize(..48));
    match rng.u8(..5) {
        0 => bytes[at] = rng.u8(..),
        1 => bytes[at] ^= 1 << rng.u8(..8),
        2 => drop(bytes.splice(at..at, vec![0xff; rng.usize(1..10)])),
        3 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff * u8::from(at.is_multiple_of(2))),
        _ => bytes.truncate(rng.usize(..bytes.len()) & !(63 * rng.usize(..2))),
    }
}

/// Calls `exercise` on each altered copy of `sample` that loads.
fn each_survivor<S: Summary>(sample: &S, tags: &[&Tag], exercise: impl Fn(S)) {
    let mut file = Reader::from_bytes(&sample.to_bytes(), None).unwrap();
    let sections: Vec<_> = tags.iter().map(|&&tag| file.take::<u8>(tag).unwrap().to_vec()).collect();
    let (mut rng, mut loaded) = (Rng::with_seed(0), 0);
    for _ in 0..2_000 {
        let (mut writer, mut bytes) = (Writer::new(S::KIND, sample.hashing()), Vec::new());
        let mut sections = sections.clone();
        let which = rng.usize(..tags.len());
        alter(&mut rng, &mut sections[which]);
        tags.iter().zip(sections).for_each(|(&&tag, section)| writer.section(tag, section));
        writer.finish(&mut bytes).unwrap();
        if let Ok(summary) = S::from_bytes(&bytes) {
            loaded += 1;
            summary.facts();
            exercise(summary);
        }
    }
    assert!((100..1_900).contains(&loaded), "{loaded} loaded");
}

#[test]
fn an_altered_filter_never_panics_or_forgets() {
    let mut sample = BloomFilter::new(200, 0.01).unwrap();
    sample.insert_many(&Vec::from_iter(0..150)).unwrap();
    each_survivor(&sample, &[b"head", b"bits"], |mut filter| {
        let _ = (sample.clone().merge(&filter), filter.merge(&sample), filter.insert_many(&[7; 40]));
        for key in 140..300 {
            assert_eq!(filter.insert(key).is_ok(), filter.contains(key));
        }
        assert!(BloomFilter::from_bytes(&filter.to_bytes()).is_ok());
    });
}

#[test]
fn an_altered_count_never_panics() {
    for (len, merged, tag) in [(20, false, b"hash"), (5_000, false, b"regs"), (5_000, true, b"regs")] {
        let mut sample = Distinct::with_error(0.05).unwrap();
        sample.add_many(&Vec::from_iter(0..len));
        if merged {
            sample.forget_order();
        }
        each_survivor(&sample, &[tag], |mut count| {
            count.add_many(&Vec::from_iter(0..500));
            count.add_hashes(&[0, 1, u64::MAX, 3 << 40]);
            for estimate in [count.estimate(), count.register_estimate()] {
                assert!(estimate.lower <= estimate.value && estimate.value <= estimate.upper, "{estimate:?}");
            }
            sample.clone().merge(&count).unwrap();
            count.merge(&sample).unwrap();
            assert!(Distinct::from_bytes(&count.with_memory(0).to_bytes()).is_ok());
        });
    }
}
