//! The reverse map on disk, alone and under a filter.

use tamis::filter::{AdaptiveQuotientFilter, Report, ReverseMap};
use tamis_store::{DiskMap, Options, Traffic};

use crate::scratch;

#[test]
fn it_counts_copies_and_scans_in_order() {
    let (_folder, path) = scratch();
    let mut map = DiskMap::open(&path).unwrap();
    map.put(&[u64::MAX, 256, 0, 256, 1, 256]).unwrap();
    assert_eq!([256, 1, 1, 9].map(|hash| map.remove(hash).unwrap()), [true, true, false, false]);
    drop(map);
    let map = DiskMap::open(&path).unwrap();
    let scan = |range| {
        let mut seen = Vec::new();
        map.scan(range, &mut |hash, copies| seen.push((hash, copies))).unwrap();
        seen
    };
    assert_eq!(scan(0..=u64::MAX), [(0, 1), (256, 2), (u64::MAX, 1)]);
    assert_eq!(scan(1..=256), [(256, 2)]);
}

#[test]
fn a_filter_writes_once_a_key_reads_once_a_fix_and_is_rebuilt() {
    let (_folder, path) = scratch();
    let open = || {
        let map = DiskMap::open_with(&path, &Options { seed: Some(7), ..Options::default() }).unwrap();
        let hashing = map.hashing();
        AdaptiveQuotientFilter::with_map(map, 3000, 0.01, hashing).unwrap()
    };
    let mut filter = open();
    let opened = filter.map().traffic().reads;
    filter.insert_many(&Vec::from_iter(0..3000)).unwrap();
    let mistakes: Vec<_> = (3000..8000).filter(|key| filter.contains(key)).collect();
    let fixed =
        mistakes.iter().filter(|key| filter.report_false_positive(key).unwrap() == Report::Fixed).count();
    assert!(fixed > 10 && !mistakes.iter().any(|key| filter.contains(key)));
    assert_eq!(filter.map().traffic(), Traffic { reads: opened + fixed as u64, writes: 3000 });
    drop(filter);
    let filter = open();
    assert!((0..3000).all(|key| filter.contains(key)));
}
