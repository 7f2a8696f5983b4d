//! How often a table of the stated size gives up every difference.

use tamis::sketch::{Iblt, RatelessIblt};

use crate::harness::{SEEDS, hashings};

macro_rules! recovers {
    ($name:ident, $table:ty) => {
        #[test]
        fn $name() {
            for (differences, seeds) in
                [(0, SEEDS), (2, SEEDS), (9, SEEDS), (40, SEEDS), (300, SEEDS), (1000, SEEDS), (1_000_000, 1)]
            {
                let fails = |&hashing: &_| {
                    let mut ours = <$table>::new(differences).unwrap().with_hashing(hashing);
                    let mut theirs = ours.blank();
                    ours.add_many(&Vec::from_iter(0..differences / 2 + 50));
                    theirs.add_many(&Vec::from_iter(differences / 2..differences + 50));
                    let found = ours.difference(&theirs).unwrap();
                    !(found.complete
                        && found.ours.len() as u64 == differences / 2
                        && found.estimate == differences)
                };
                let failures = hashings().take(seeds as usize).filter(fails).count() as u64;
                assert!(100 * failures <= seeds, "{differences} differences: {failures} failures");
            }
        }
    };
}
recovers!(a_fixed_table_recovers_99_times_in_100, Iblt);
recovers!(a_rateless_table_recovers_99_times_in_100, RatelessIblt);

#[test]
fn a_table_that_is_too_small_tells_about_how_many_differ() {
    for hashing in hashings().take(20) {
        let mut ours = RatelessIblt::new(300).unwrap().with_hashing(hashing);
        let mut theirs = ours.blank();
        ours.add_many(&Vec::from_iter(0..6000));
        theirs.add_many(&Vec::from_iter(3000..8000));
        let found = ours.difference(&theirs).unwrap();
        assert!(!found.complete && (3500..7000).contains(&found.estimate), "{}", found.estimate);
        ours.add_many(&Vec::from_iter(10_000..200_000));
        assert!((190_000..400_000).contains(&ours.difference(&theirs).unwrap().estimate));
    }
}
