//! The bytes of Apache DataSketches. The command's tests hold them against their Python package.

use fastrand::Rng;
use tamis::AnySummary;
use tamis::prelude::*;
use tamis::sketch::datasketches::{Hll, Theta, ValueType, export, import};
use tamis::sketch::{HyperLogLog, Kll};

fn counts(precision: u8, len: i64) -> [Box<dyn AnySummary>; 2] {
    let (mut count, mut set) =
        (Hll::with_precision(precision).unwrap(), Theta::with_precision(precision).unwrap());
    count.add_many(0..len);
    set.add_many(0..len);
    [Box::new(count), Box::new(set)]
}

fn kll(values: impl Iterator<Item = f64>) -> Kll {
    let mut sketch = Kll::with_size(20).unwrap().with_random_seed(0);
    sketch.add_many(&Vec::from_iter(values)).unwrap();
    sketch
}

pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    counts(5, 2000).map(|count| (count.kind().into(), count)).into()
}

#[test]
fn a_kll_sketch_comes_back_the_same_in_every_type() {
    for len in [0, 1, 2, 20, 21, 100_000] {
        let sketch = kll((0..len).map(|at| f64::from(at * 7 % 1000 + 5)));
        for named in ValueType::ALL {
            let bytes = export(&sketch, Some(named)).unwrap();
            let again = import(&bytes, Some(named)).unwrap();
            assert_eq!(again.any_facts(), sketch.facts());
            assert_eq!(again.downcast_ref::<Kll>().unwrap().quantile(0.4).ok(), sketch.quantile(0.4).ok());
            assert_eq!(import(&bytes, None).is_ok(), named == ValueType::Double || len == 0);
        }
    }
    for (value, named) in [(0.5, ValueType::Long), (3e9, ValueType::Int), (1e300, ValueType::Float)] {
        assert!(export(&kll([value].into_iter()), Some(named)).is_err());
    }
}

#[test]
fn keys_keep_their_types_and_kinds_stay_apart() {
    let mut set = Theta::new();
    set.add_many(["42", "", "42"]);
    set.add(42i64);
    set.add_many([42.0, 0.0, -0.0, f64::NAN, -f64::NAN]);
    let mut set = Theta::from_bytes(&set.to_bytes()).unwrap();
    set.add_many([42i64, 43]);
    assert_eq!(set.estimate(), Estimate::exact(6.0));
    assert!(Hll::new().merge_any(&HyperLogLog::new()).is_err() && export(&HyperLogLog::new(), None).is_err());
    assert!(set.merge_any(&tamis::sketch::Theta::new()).is_err());
}

#[test]
fn damaged_bytes_never_panic() {
    let rng = &mut Rng::with_seed(0);
    let mut sketches = Vec::from_iter([0, 1, 6, 20, 100, 30_000].into_iter().flat_map(|len| counts(8, len)));
    sketches.extend([0, 1, 10, 1000].map(|len| Box::new(kll((0..len).map(f64::from))) as _));
    for sound in sketches {
        let bytes = export(&*sound, None).unwrap();
        assert!((0..bytes.len()).all(|len| import(&bytes[..len], None).is_err()), "{}", sound.kind());
        for _ in 0..2000 {
            let mut bytes = bytes.clone();
            for _ in 0..rng.u8(1..4) {
                let at = rng.usize(..bytes.len().min(if rng.clone().u8(..3) > 0 { 48 } else { usize::MAX }));
                bytes[at] = if rng.bool() { rng.u8(..) } else { bytes[at] ^ 1 << rng.u8(..8) };
            }
            if let Ok(mut read) = import(&bytes, None) {
                read.any_facts();
                read.merge_any(&*import(&bytes, None).unwrap()).and(read.merge_any(&*sound)).unwrap();
                crate::sets::exercise(&mut *read, &[]);
                read.any_facts();
                export(&*read, None).unwrap();
            }
        }
    }
}
