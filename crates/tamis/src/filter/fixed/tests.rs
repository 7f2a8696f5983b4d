use super::*;
use crate::Hashing;
use crate::filter::{Filter, Kind, Static};
use crate::format::{Reader, Writer};
use crate::key::mix;

const BYTE: f64 = 1.0 / 256.0;

pub(super) fn hashes(ids: std::ops::Range<u64>) -> Vec<u64> {
    ids.map(|id| Hashing::default().hash(id)).collect()
}

fn build<F: Static>(hashes: &[u64], fpr: f64) -> F {
    F::from_hashes(hashes.to_vec(), fpr, Hashing::default()).unwrap()
}

/// How many of the hashes it finds, on which the batch and the single call must agree.
pub(super) fn found(filter: &impl Filter, hashes: &[u64]) -> usize {
    let mut found = vec![false; hashes.len()];
    filter.contains_hashes(hashes, &mut found);
    assert!(hashes.iter().zip(&found).all(|(&hash, &found)| filter.contains_hash(hash) == found));
    found.iter().filter(|&&found| found).count()
}

pub(super) fn assert_rate(wrong: usize, asked: usize, rate: f64) {
    let expected = asked as f64 * rate;
    assert!((wrong as f64 - expected).abs() <= 5.0 * expected.sqrt() + 1.0, "{wrong}, not {expected}");
}

macro_rules! for_each_kind {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn fuse() {
                super::$test::<super::FuseFilter>();
            }

            #[test]
            fn xor() {
                super::$test::<super::XorFilter>();
            }

            #[test]
            fn ribbon() {
                super::$test::<super::RibbonFilter>();
            }
        }
    )*};
}
for_each_kind!(
    small_sets,
    every_width,
    sharded_sets,
    repeats_and_order,
    uneven_hashes,
    altered_heads,
    refusals
);

fn small_sets<F: Static>() {
    let absent = hashes(1 << 40..(1 << 40) + 2_000);
    assert_eq!(found(&F::from_bytes(&build::<F>(&[], 0.5).to_bytes()).unwrap(), &absent), 0);
    let mut wrong = 0;
    for len in 1..=500 {
        let keys = hashes(len * len..len * len + len);
        let filter = build::<F>(&keys, BYTE);
        assert_eq!(found(&filter, &keys), keys.len());
        wrong += found(&filter, &hashes(len << 32..(len << 32) + 2_000));
    }
    assert_rate(wrong, 1_000_000, BYTE);
}

fn every_width<F: Static>() {
    let (keys, absent) = (hashes(0..5_003), hashes(10_000..210_000));
    for bits in 1..=MAX_BITS {
        let filter = F::from_bytes(&build::<F>(&keys, rate_of(bits) * 1.5).to_bytes()).unwrap();
        assert_eq!((found(&filter, &keys), filter.fpr()), (keys.len(), rate_of(bits)));
        assert_rate(found(&filter, &absent), absent.len(), rate_of(bits));
    }
}

fn sharded_sets<F: Static>() {
    let (mut keys, absent) = (hashes(0..2_200_000), hashes(3_000_000..4_000_000));
    let bytes = build::<F>(&keys, 0.002).to_bytes();
    let filter = F::from_bytes(&bytes).unwrap();
    assert_eq!(found(&filter, &keys), keys.len());
    assert_rate(found(&filter, &absent), absent.len(), rate_of(9));
    keys.push(*keys.iter().max().unwrap());
    keys.reverse();
    assert!(build::<F>(&keys, 0.002).to_bytes() == bytes);
}

fn repeats_and_order<F: Static>() {
    let keys = hashes(0..20_000);
    let bytes = build::<F>(&keys, BYTE).to_bytes();
    for repeats in [&[][..], &keys[..1], &keys[..10_000], &[keys[7]; 256], &[keys[7]; 5_000]] {
        let mut list = [&keys, repeats].concat();
        fastrand::Rng::with_seed(1).shuffle(&mut list);
        assert!(build::<F>(&list, BYTE).to_bytes() == bytes);
    }
    assert!(
        build::<F>(&vec![keys[0]; 3_000_000], BYTE).to_bytes() == build::<F>(&keys[..1], BYTE).to_bytes()
    );
}

fn uneven_hashes<F: Static>() {
    for shift in [0, 20, 44] {
        let keys: Vec<u64> = (0..300_000).map(|id| id << shift).collect();
        assert_eq!(found(&build::<F>(&keys, BYTE), &keys), keys.len());
    }
}

/// Whatever loads must answer without reading past its table, which debug builds assert.
fn altered_heads<F: Static>() {
    let (keys, mut refused) = (hashes(0..700), 0);
    for fpr in [BYTE, 1e-4] {
        let mut file = Reader::from_bytes(&build::<F>(&keys, fpr).to_bytes(), None).unwrap();
        let head = file.take::<u8>(*b"head").unwrap();
        let tables =
            [*b"cell", *b"bump", *b"rows"].map(|tag| (tag, file.take::<u8>(tag).unwrap_or_default()));
        for (at, byte) in (0..head.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let (mut altered, mut bytes) = (head.to_vec(), Vec::new());
            altered[at] = byte;
            let mut file = Writer::new(F::KIND, &Hashing::default());
            file.section(*b"head", altered);
            tables.iter().for_each(|(tag, table)| file.section(*tag, &**table));
            file.finish(&mut bytes).unwrap();
            match F::from_bytes(&bytes) {
                Ok(filter) => assert!(found(&filter, &keys) == keys.len() || byte != head[at]),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 1_000);
}

fn refusals<F: Static>() {
    for fpr in [0.0, -1.0, 1.0, 2e-10, f64::NAN] {
        assert!(matches!(F::from_keys(&[1], fpr), Err(Error::Invalid(_))));
    }
    let mut filter = F::from_keys(&[1], 0.01).unwrap();
    let error = filter.merge(&filter.clone()).unwrap_err();
    assert!(error.to_string().contains("from both lists"));
}

#[test]
fn large_filters_are_near_the_bound() {
    let keys: Vec<u64> = (0..1_000_000).map(mix).collect();
    assert!(build::<RibbonFilter>(&keys, BYTE).memory() < 1_010_000);
    assert!(build::<FuseFilter>(&keys, BYTE).memory() < 1_140_000);
    assert!(build::<XorFilter>(&keys, BYTE).memory() < 1_240_000);
}

#[test]
fn fuse_is_best_unless_its_whole_bits_waste_much() {
    for (fpr, name) in [(0.5, "fuse"), (0.1, "ribbon"), (0.03, "ribbon"), (0.01, "fuse"), (1e-9, "fuse")] {
        assert_eq!(Kind::best_static(fpr).name, name, "{fpr}");
    }
}
