//! Saved filters: the golden file, damage, and failed writes.

use std::fs;
use std::path::Path;

use tamis::filter::{Adaptive, BloomFilter};
use tamis::{Error, Hashing, Registry, Secret, Summary};
use tamis_store::{CascadeFilter, CascadeOptions};

use crate::{keys, matches, small};

const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/on-disk.tamis");

/// Two levels, with repeats and removals. The keys 10 to 17,009 remain.
fn sample(path: &Path) -> CascadeFilter {
    let mut filter = small(path, 20_000, 0.001);
    filter.insert_many(&keys(0..17_000)).unwrap();
    filter.insert_many(&[77; 300]).unwrap();
    filter.compact().unwrap();
    assert_eq!(filter.remove_many(&keys(0..10)).unwrap(), 10);
    filter.insert_many(&keys(17_000..17_010)).unwrap();
    filter.save().unwrap();
    filter
}

#[test]
fn the_golden_file_opens_and_is_still_what_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sample.tamis");
    sample(&path);
    if std::env::var_os("TAMIS_WRITE_GOLDEN").is_some() && !Path::new(GOLDEN).exists() {
        fs::copy(&path, GOLDEN).unwrap();
    }
    assert!(fs::read(path).unwrap() == fs::read(GOLDEN).unwrap());
    let golden = CascadeFilter::open(GOLDEN, None).unwrap();
    assert_eq!(golden.stats().levels, 2);
    assert_eq!(matches(&golden, &keys(0..17_010)).unwrap(), 17_000);
    assert_eq!(golden.count_hashes(&[golden.hashing().hash(77)]).unwrap(), [301]);
}

#[test]
fn any_damage_is_an_error_that_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, whole) = (folder.path().join("damaged.tamis"), fs::read(GOLDEN).unwrap());
    let members = keys(0..17_010);
    let fails = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let error =
            CascadeFilter::open(&path, None).and_then(|filter| matches(&filter, &members)).unwrap_err();
        assert!(error.to_string().contains("damaged.tamis"), "{error}");
        assert!(CascadeFilter::open(&path, None).and_then(|mut filter| filter.save()).is_err());
        assert!(CascadeFilter::open(&path, None).and_then(|mut filter| filter.verify()).is_err());
    };
    for at in (0..400).chain((400..whole.len()).step_by(211)) {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        fails(&bytes);
        fails(&whole[..at]);
    }
    fails(&[&whole[..], &[0]].concat());
    let mut swapped = whole.clone();
    swapped[4096..3 * 4096].rotate_left(4096);
    fails(&swapped);

    // Cut short after it was opened.
    fs::write(&path, &whole).unwrap();
    let filter = CascadeFilter::open(&path, None).unwrap();
    fs::File::options().write(true).open(&path).unwrap().set_len(8192).unwrap();
    assert!(matches!(matches(&filter, &members).unwrap_err().cause(), Error::Damaged(_)));
}

#[test]
fn nonsense_under_a_right_checksum_never_panics() {
    let folder = tempfile::tempdir().unwrap();
    let (path, whole) = (folder.path().join("f"), fs::read(GOLDEN).unwrap());
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..400 {
        let mut bytes = whole.clone();
        let page = &mut bytes[random.usize(1..whole.len() / 4096) * 4096..][..4096];
        let at = if random.bool() { random.usize(4..24) } else { random.usize(4..4000) };
        page[at..at + random.usize(1..3).pow(6)].fill([0, 255, random.u8(..64)][random.usize(..3)]);
        let checksum = crc32fast::hash(&page[4..]);
        page[..4].copy_from_slice(&checksum.to_le_bytes());
        fs::write(&path, bytes).unwrap();
        let mut filter = CascadeFilter::open(&path, None).unwrap();
        let results =
            [matches(&filter, &keys(0..3000)).err(), filter.compact().err(), filter.insert(1).err()];
        refused += u32::from(results.iter().any(Option::is_some));
    }
    assert!(refused > 200, "{refused}");
}

#[test]
fn a_failed_write_loses_nothing_and_unsaved_changes_leave_no_trace() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f.tamis");
    let mut filter = small(&path, 300_000, 1e-6);
    filter.insert_many(&keys(0..100_000)).unwrap();
    filter.save().unwrap();
    let saved = fs::read(&path).unwrap();

    filter.insert_many(&keys(100_000..200_000)).unwrap();
    filter.set_path(folder.path().join("missing/f.tamis"));
    assert!(filter.insert_many(&keys(200_000..300_000)).unwrap_err().to_string().contains("missing/f.tamis"));
    assert!(filter.save().is_err());
    assert!(fs::read(&path).unwrap() == saved && fs::read_dir(&folder).unwrap().count() == 1);

    filter.set_path(&path);
    filter.save().unwrap();
    assert_eq!(matches(&CascadeFilter::open(&path, None).unwrap(), &keys(0..200_000)).unwrap(), 200_000);
}

#[test]
fn hidden_keys_stay_hidden_through_a_save_and_a_merge() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f");
    let (mut filter, strangers) = (sample(&path), keys(100_000..200_000));
    let mistakes = matches(&filter, &strangers).unwrap();
    assert!(mistakes > 0 && filter.hide_many(&strangers).unwrap() == mistakes);
    assert!(filter.hide(500).unwrap() && filter.hide(501).unwrap() && !filter.remove(500).unwrap());
    filter.save().unwrap();

    let mut union = small(&folder.path().join("g"), 20_000, 0.001);
    union.insert(500).unwrap();
    assert_eq!(union.merge(&CascadeFilter::open(&path, None).unwrap()).unwrap(), 1);
    assert_eq!(matches(&union, &strangers).unwrap(), 0);
    assert!(union.contains(500).unwrap() && !union.contains(501).unwrap());
    union.insert(501).unwrap();
    assert_eq!(matches(&union, &keys(10..17_010)).unwrap(), 17_000);
}

#[test]
fn the_wrong_way_to_open_a_file_names_the_right_one() {
    for error in [
        Adaptive::load(GOLDEN, None).err(),
        Adaptive::open(GOLDEN, None).err(),
        Registry::default().load(Path::new(GOLDEN), None).err(),
        BloomFilter::from_bytes(&fs::read(GOLDEN).unwrap()).err(),
    ] {
        assert!(error.unwrap().to_string().contains("tamis_store::CascadeFilter::open"));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f");
    BloomFilter::new(10, 0.01).unwrap().save(&path).unwrap();
    assert!(CascadeFilter::open(&path, None).err().unwrap().to_string().contains("its kind is bloom"));

    let secret = Secret::new(b"sixteen bytes or more").unwrap();
    let hashing = Hashing::with_seed(7).with_secret(secret);
    let mut filter =
        CascadeFilter::create(&path, &CascadeOptions { hashing, ..CascadeOptions::new(10, 0.01) }).unwrap();
    filter.insert("a").and_then(|()| filter.save()).unwrap();
    assert!(matches!(CascadeFilter::open(&path, None).err().unwrap().cause(), Error::SecretNeeded));
    assert!(CascadeFilter::open(&path, Some(&secret)).unwrap().contains("a").unwrap());
    assert!(matches!(sample(&path).merge(&filter), Err(Error::Mismatch(_))));
}
