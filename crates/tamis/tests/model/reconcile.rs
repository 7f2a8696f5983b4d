use std::collections::BTreeSet;

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{Iblt, RatelessIblt, Seen};
use tamis::{AnySummary, Hashing};

pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    let keys = ["42", "", "a key of more than sixteen bytes", "\0"];
    let (mut fixed, mut rateless, mut seen) =
        (<Iblt>::new(0).unwrap(), RatelessIblt::with_cells(0..12).unwrap(), Seen::new());
    fixed.add_many(&keys);
    rateless.add_many(&keys);
    keys.iter().for_each(|key| assert!(seen.add(key).unwrap()));
    let all: [Box<dyn AnySummary>; 3] = [Box::new(fixed), Box::new(rateless), Box::new(seen)];
    all.map(|summary| (summary.kind().into(), summary)).into()
}

/// Keys of any length, among them some that differ only in the zeros at their end.
fn set(rng: &mut Rng, len: usize) -> BTreeSet<Vec<u8>> {
    (0..len).map(|_| [crate::name(rng.u32(..400)), vec![0; rng.usize(..3)]].concat()).collect()
}

macro_rules! lists_only_true_differences {
    ($name:ident, $table:ty) => {
        #[test]
        fn $name() {
            let (rng, mut outcomes) = (&mut Rng::with_seed(1), [0; 2]);
            for seed in 0..400 {
                let [ours, theirs] = [rng.usize(..200), rng.usize(..200)].map(|len| set(rng, len));
                let blank = <$table>::new(rng.u64(..200)).unwrap().with_hashing(Hashing::with_seed(seed));
                let [a, b] = [&ours, &theirs].map(|keys| {
                    let mut parts = [(); 3].map(|()| blank.clone());
                    keys.iter().for_each(|key| parts[rng.usize(..3)].add(key));
                    parts[0].add("gone again, and longer than a head");
                    parts[2].remove("gone again, and longer than a head");
                    rng.shuffle(&mut parts);
                    let [mut all, second, third] = parts;
                    all.merge(&second).and(all.merge(&third)).unwrap();
                    <$table>::from_bytes(&all.to_bytes()).unwrap()
                });
                let found = a.difference(&b).unwrap();
                let mut is_all = true;
                for (found, own, other) in [(&found.ours, &ours, &theirs), (&found.theirs, &theirs, &ours)] {
                    assert!(found.iter().all(|key| own.contains(key) && !other.contains(key)));
                    is_all &= found.iter().eq(own.difference(other));
                }
                assert_eq!(found.complete, is_all);
                outcomes[usize::from(is_all)] += 1;
            }
            assert!(outcomes.iter().all(|&count| count > 50), "{outcomes:?}");
        }
    };
}
lists_only_true_differences!(a_fixed_table_lists_only_true_differences, Iblt);
lists_only_true_differences!(a_rateless_table_lists_only_true_differences, RatelessIblt);

#[test]
fn stretches_make_the_table_of_their_whole_length() {
    let keys = Vec::from_iter(set(&mut Rng::with_seed(2), 100));
    let table = |cells| {
        let mut table = RatelessIblt::with_cells(cells).unwrap();
        table.add_many(&keys);
        table
    };
    let mut sent = table(0..7);
    assert!(sent.append(&table(8..20)).is_err() && table(7..20).difference(&table(7..20)).is_err());
    sent.append(&table(7..300)).unwrap();
    assert_eq!(sent.to_bytes(), table(0..300).to_bytes());
    assert_eq!(table(0..5000).difference(&sent.blank()).unwrap().ours, keys);
}

#[test]
fn a_key_added_twice_is_never_a_silent_match() {
    let mut table = RatelessIblt::new(10).unwrap();
    assert!(table.difference(&table).unwrap().complete);
    table.add_many(&["a", "a"]);
    assert!(!table.difference(&table.blank()).unwrap().complete);
}

#[test]
fn tables_of_other_shapes_and_impossible_sizes_are_refused() {
    let table = |differences| <Iblt>::new(differences);
    assert!(table(10).unwrap().difference(&table(100).unwrap()).is_err());
    assert!(table(u64::MAX).is_err() && RatelessIblt::with_cells(0..0).is_err());
    assert!(
        [0, 1, 7, 1000, 123_456].iter().all(|&room| (room..room + 4).contains(&table(room).unwrap().room()))
    );
}
