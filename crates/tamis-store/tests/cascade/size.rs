//! A filter far beyond its budget, and what its operations read and write.

use tamis_store::CascadeFilter;

use crate::{MIB, keys, matches, small};

#[test]
fn eight_times_the_budget_takes_at_most_one_page_of_each_level_for_a_query() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("big.tamis");
    let total = 3_200_000;
    let mut filter = small(&path, total, 1e-6);
    for start in (0..total).step_by(100_000) {
        filter.insert_many(&keys(start..start + 100_000)).unwrap();
        assert!(filter.stats().memory <= MIB);
    }
    filter.save().unwrap();

    let mut filter = CascadeFilter::open(&path, None).unwrap();
    let stats = filter.stats();
    assert!(stats.disk >= 8 * MIB as u64 && stats.levels >= 3 && stats.pages_read == 0, "{stats:?}");
    assert!(stats.disk * 8 < total * 24, "{stats:?}");
    for key in (0..2 * total).step_by(997) {
        let before = filter.stats().pages_read;
        assert_eq!(filter.contains(key).unwrap(), key < total);
        assert!(filter.stats().pages_read - before <= stats.levels as u64);
    }
    assert!(filter.stats().pages_read > 3000 && filter.stats().memory <= MIB);

    // In a batch, no page is read twice.
    let members = keys(0..total);
    let hashes: Vec<_> = members.iter().map(|key| filter.hashing().hash(key)).collect();
    let (before, mut found) = (filter.stats().pages_read, vec![false; members.len()]);
    filter.contains_hashed(&hashes, |at| members[at], &mut found).unwrap();
    assert!(found.iter().all(|&found| found));
    assert!(filter.stats().pages_read - before <= stats.disk / 4096);

    // A few more keys make a page of their own, and the rest is only copied.
    filter.compact().unwrap();
    let before = filter.stats().bytes_written;
    filter.insert_many(&keys(total..total + 100)).unwrap();
    filter.save().unwrap();
    assert_eq!(filter.stats().bytes_written - before, 4096 + filter.stats().disk);
    assert_eq!(
        matches(&CascadeFilter::open(&path, None).unwrap(), &keys(total - 100..total + 100)).unwrap(),
        200
    );
}
