use std::collections::BTreeSet;

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{LshIndex, MinHash, NearDuplicates, SimHash, Tokenizer};
use tamis::{AnySummary, Fact, Hashing};

pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    let (mut bins, mut classic) = (MinHash::with_slots(16).unwrap(), MinHash::classic(16).unwrap());
    let (mut index, mut vector) = (LshIndex::like(&bins, 0.8, 0.9).unwrap(), SimHash::new());
    let mut seen = NearDuplicates::with_tokenizer(0.8, Hashing::default(), Tokenizer::Words(2)).unwrap();
    for (id, text) in (0..).zip(["a rose is a rose", "GET /index.html 200", "a rose is a rose", ""]) {
        let words = Vec::from_iter(text.split_whitespace());
        bins.add_many(&words);
        classic.add_many(&words);
        vector.add_many(&words);
        index.add(id, &index.minhash(&words)).unwrap();
        seen.add(text).unwrap();
    }
    let all: [Box<dyn AnySummary>; 4] = [Box::new(bins), Box::new(index), Box::new(vector), Box::new(seen)];
    let named = all.into_iter().map(|summary| (summary.kind().into(), summary));
    named.chain([("minhash-classic".into(), Box::new(classic) as _)]).collect()
}

fn near(threshold: f64) -> NearDuplicates {
    NearDuplicates::new(threshold, Hashing::default()).unwrap()
}

#[test]
fn a_text_is_dropped_only_for_a_kept_one_at_the_threshold() {
    let rng = &mut Rng::with_seed(1);
    for threshold in [0.3, 0.5, 0.8, 1.0] {
        let (mut seen, mut kept) = (near(threshold), Vec::<BTreeSet<u8>>::new());
        let (mut repeats, mut missed) = (0, 0);
        for line in 0..1000 {
            let mut words = BTreeSet::from_iter((0..rng.usize(1..14)).map(|_| rng.u8(..)));
            if let Some(earlier) = rng.choice(&kept).filter(|_| line % 2 == 0) {
                words = earlier.iter().copied().chain(words.into_iter().take(line % 3)).collect();
            }
            let alike = |old: &BTreeSet<u8>| {
                old.intersection(&words).count() as f64 / old.union(&words).count() as f64 >= threshold
            };
            let is_repeat = kept.iter().any(alike);
            let is_new = seen.add(String::from_iter(words.iter().map(|word| format!("w{word} ")))).unwrap();
            assert!(is_new || is_repeat);
            (repeats, missed) = (repeats + u32::from(is_repeat), missed + u32::from(is_repeat && is_new));
            kept.extend(is_new.then_some(words));
            if line == 500 {
                seen = NearDuplicates::from_bytes(&seen.to_bytes()).unwrap();
            }
        }
        assert!(repeats > 100 && missed * 100 <= repeats, "{threshold}: {missed} of {repeats}");
    }
}

#[test]
fn near_copies_are_found_among_lines_of_one_template() {
    let line = |id: u32, time: u32| {
        format!(
            "t{time} the user u{id} has signed in from host h{id} with a key that was seen before on port 22"
        )
    };
    let mut seen = near(0.8);
    assert!((0..20_000).all(|id| seen.add(line(id, id)).unwrap()));
    assert!((0..1000).all(|id| !seen.add(line(id, id)).unwrap()));
    let missed = (0..1000).filter(|&id| seen.add(line(id, id + 50_000)).unwrap()).count();
    assert!(missed <= 10, "{missed}");
}

#[test]
fn texts_without_words_are_compared_whole_and_settings_must_match() {
    let mut seen = near(0.5);
    assert_eq!(seen.add_many(&["", "!", "?", "", "!"]).unwrap(), [true, true, true, false, false]);
    let mut other = seen.empty_like();
    other.add_many(&["!", "x y z"]).unwrap();
    seen.merge(&other).unwrap();
    assert_eq!(Fact::figure(&seen.facts(), "keys"), Some(4.0));
    assert_eq!(seen.similarity(&other.prepare("x y")).unwrap(), Some(2.0 / 3.0));

    let bytes = NearDuplicates::with_tokenizer(0.5, Hashing::default(), Tokenizer::Bytes(3)).unwrap();
    let mut bytes = NearDuplicates::from_bytes(&bytes.to_bytes()).unwrap();
    assert_eq!(bytes.add_many(&["abcdefgh", "abcdefgx"]).unwrap(), [true, false]);
    assert_eq!(
        seen.merge(&bytes).unwrap_err().to_string(),
        "their tokens differ (words and runs of 3 bytes)"
    );
    assert!(seen.add_prepared(&near(0.9).prepare("x")).is_err());
    for threshold in [f64::NAN, f64::INFINITY, -1.0, 0.0, 0.01, 1.1] {
        assert!(NearDuplicates::new(threshold, Hashing::default()).is_err());
        assert!(LshIndex::new(threshold, 0.9).is_err());
    }
    assert!(NearDuplicates::new(0.04, Hashing::default()).is_ok());
}

#[test]
fn merged_minhashes_and_simhashes_equal_those_of_one_stream() {
    let tokens = Vec::from_iter(0..5000);
    for empty in [MinHash::new(), MinHash::with_slots(77).unwrap(), MinHash::classic(77).unwrap()] {
        let [mut whole, mut left, mut right] = [(); 3].map(|()| empty.clone());
        assert_eq!(whole.jaccard(&left).unwrap(), Estimate::exact(1.0));
        assert!(whole.signature().iter().all(|&slot| slot == 0));
        whole.add_many(&tokens);
        assert_eq!(whole.jaccard(&left).unwrap(), Estimate::exact(0.0));
        tokens[..40].iter().for_each(|token| left.add(token));
        right.add_many(&tokens[30..]);
        left.merge(&MinHash::from_bytes(&right.to_bytes()).unwrap()).unwrap();
        assert_eq!(left, whole);
        assert!((3000.0..8000.0).contains(&Fact::figure(&whole.facts(), "keys").unwrap()));
    }
    assert!(MinHash::new().jaccard(&MinHash::classic(128).unwrap()).is_err());
    assert!(MinHash::with_slots(0).is_err() && SimHash::with_bits(100).is_err());

    let [mut whole, mut left, mut right] = [(); 3].map(|()| SimHash::with_bits(128).unwrap());
    whole.add_many(&tokens);
    tokens[..40].iter().for_each(|token| left.add_weighted(token, 1.0).unwrap());
    right.add_many(&tokens[40..]);
    left.merge(&SimHash::from_bytes(&right.to_bytes()).unwrap()).unwrap();
    assert_eq!(left, whole);
}

#[test]
fn simhash_takes_any_finite_weight_and_a_zero_vector_has_no_angle() {
    let (mut up, mut down) = (SimHash::new(), SimHash::new());
    up.add("x");
    for weight in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e101] {
        assert!(down.add_weighted("x", weight).is_err());
    }
    down.add_weighted("x", 0.0).unwrap();
    assert!(up.angle(&down).is_err());
    down.add_weighted("x", -2.0).unwrap();
    (0..40).for_each(|_| down.merge(&down.clone()).unwrap());
    assert_eq!(up.cosine(&down).unwrap().value, -1.0);
    assert_eq!(down.facts()[0].1, Fact::Count(2 << 40));
}

#[test]
fn identical_sets_are_one_entry_of_an_index() {
    let mut index = LshIndex::new(0.8, 0.9).unwrap();
    let set = index.minhash(&["a", "b", "c"]);
    assert!(index.query(&set).unwrap().is_empty());
    (0..20_000).for_each(|id| index.add(id, &set).unwrap());
    index.merge(&LshIndex::from_bytes(&index.to_bytes()).unwrap()).unwrap();
    let found = index.query(&set).unwrap();
    assert_eq!((found.len(), found[0].ids.len()), (1, 40_000));
    assert!(index.add_many(&[1, 2], &[set, MinHash::classic(128).unwrap()]).is_err());
    assert_eq!(Fact::figure(&index.facts(), "keys"), Some(40_000.0));
    assert!(LshIndex::new(0.8, 1.0).is_err() && LshIndex::new(0.8, f64::NAN).is_err());
}
