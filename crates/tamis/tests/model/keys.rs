use std::collections::HashSet;

use fastrand::Rng;
use tamis::{Hashing, Secret};

fn hashings() -> [Hashing; 3] {
    [
        Hashing::default(),
        Hashing::with_seed(42),
        Hashing::default().with_secret(Secret::new(b"sixteen bytes...").unwrap()),
    ]
}

#[test]
fn an_integer_is_the_same_key_as_its_text() {
    let rng = &mut Rng::with_seed(0);
    let edges =
        (0..20).flat_map(|digits| [10u64.pow(digits) - 1, 10u64.pow(digits)]).chain([u64::MAX, 1 << 63]);
    let values: Vec<_> = edges.chain((0..20_000).map(|_| rng.u64(..) >> rng.u32(..64))).collect();
    for hashing in hashings() {
        for &value in &values {
            assert_eq!(hashing.hash(value), hashing.hash(value.to_string()), "{value}");
            let signed = value.wrapping_neg() as i64;
            assert_eq!(hashing.hash(signed), hashing.hash(signed.to_string()), "{signed}");
        }
        let same = [
            hashing.hash(42u8),
            hashing.hash(42i16),
            hashing.hash(42u128),
            hashing.hash(42f32),
            hashing.hash(b"42"),
        ];
        assert_eq!(same, [hashing.hash(42.0); 5]);
        assert_eq!(hashing.hash(-0.0), hashing.hash(0));
        assert_eq!(hashing.hash(2f64.powi(63)), hashing.hash(1u64 << 63));
        assert_eq!(
            [hashing.hash(0.1), hashing.hash(0.1f32), hashing.hash(true)],
            ["0.1", "0.1", "true"].map(|text| hashing.hash(text))
        );
    }
}

#[test]
fn text_that_only_resembles_an_integer_is_another_key() {
    let mut texts: HashSet<Vec<u8>> =
        ["", "-", "-0", "0", "00", "+42", "42", "042", "-42", "--42", "42.0", "-1"].map(Vec::from).into();
    texts.extend(
        [
            "18446744073709551615",
            "18446744073709551616",
            "18446744073709551658",
            "-9223372036854775809",
            "9223372036854775807",
        ]
        .map(Vec::from),
    );
    for len in 1..=21 {
        for (at, byte) in (0..len).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut text = vec![b'1'; len];
            text[at] = byte;
            texts.insert(text);
        }
    }
    for hashing in hashings() {
        assert_eq!(texts.iter().map(|text| hashing.hash(text)).collect::<HashSet<_>>().len(), texts.len());
    }
}

#[test]
fn fields_join_without_ambiguity() {
    let mut key = Vec::new();
    tamis::key::join([&b"a\tb"[..], b"", b"c\\t"], &mut key);
    assert_eq!(key, b"a\\tb\t\tc\\\\t");
}

/// Saved files depend on these for ever.
#[test]
fn hashes_are_pinned() {
    let keys = ["0", "42", "-42", "18446744073709551615", "", "042", "example.org", &"long ".repeat(60)];
    let found = hashings().map(|hashing| keys.map(|key| format!("{:016x}", hashing.hash(key))).join(" "));
    assert_eq!(found.join("\n"), include_str!("../golden/hashes.txt").trim_end());
}
