use tamis::AnySummary;
use tamis::prelude::*;
use tamis::sketch::{Coreset, PrioritySample, Reservoir, WeightedReservoir};

pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    let mut uniform = Reservoir::new(5).unwrap().with_seed(1);
    let mut priority = PrioritySample::new(5).unwrap().with_seed(1);
    let mut successive = WeightedReservoir::new(5).unwrap().with_seed(1);
    let mut coreset = Coreset::new(2, 2, 6).unwrap().with_seed(1);
    uniform.set_heading(b"id");
    for id in 0..100 {
        uniform.add(id).and(priority.add(id, id.into())).and(successive.add(id, id.into())).unwrap();
        coreset.add(&[f64::from(id % 7), f64::from(id)]).unwrap();
    }
    let all: [Box<dyn AnySummary>; 4] =
        [Box::new(uniform), Box::new(priority), Box::new(successive), Box::new(coreset)];
    all.map(|summary| (summary.kind().into(), summary)).into()
}

#[test]
fn batches_draw_what_single_calls_draw() {
    let (items, weights) = (Vec::from_iter(0..5000), Vec::from_iter((0..5000).map(|id| f64::from(id % 9))));
    let [mut single, mut batch] = [(); 2].map(|()| Reservoir::new(20).unwrap().with_seed(3));
    items.iter().for_each(|item| single.add(item).unwrap());
    items.chunks(77).for_each(|items| batch.add_many(items).unwrap());
    assert_eq!(single.to_bytes(), batch.to_bytes());
    assert!(batch.items().iter().all(|item| item.item == item.position.to_string().as_bytes()));

    let [mut single, mut batch] = [(); 2].map(|()| WeightedReservoir::new(20).unwrap().with_seed(3));
    items.iter().zip(&weights).for_each(|(item, &weight)| single.add(item, weight).unwrap());
    batch.add_many(&items, &weights).unwrap();
    assert_eq!(single.to_bytes(), batch.to_bytes());

    let [mut single, mut batch] = [(); 2].map(|()| Coreset::new(2, 3, 30).unwrap().with_seed(3));
    weights.chunks(2).for_each(|point| single.add(point).unwrap());
    batch.add_many(&weights).unwrap();
    assert_eq!(single.to_bytes(), batch.to_bytes());
}

#[test]
fn bad_numbers_change_nothing_and_small_samples_are_exact() {
    let (mut sample, mut coreset) = (PrioritySample::new(3).unwrap(), Coreset::new(1, 2, 8).unwrap());
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1e60, 1e101] {
        assert!(sample.add_many(&["a", "b"], &[1.0, bad]).is_err());
        assert!(coreset.add_weighted(&[1.0], bad).is_err() && coreset.add_many(&[1.0, bad]).is_err());
    }
    assert!(sample.add_many(&["a"], &[]).is_err() && coreset.add(&[1.0, 2.0]).is_err());
    assert!(Reservoir::new(0).is_err() && Coreset::new(0, 1, 8).is_err());
    assert_eq!((sample.seen(), sample.sum(|_| true)), (0, Estimate::exact(0.0)));
    assert_eq!(Reservoir::new(1).unwrap().count(|_| true), Estimate::exact(0.0));
    coreset.add_weighted(&[9.0], 0.0).unwrap();
    assert!(coreset.centres().is_empty() && coreset.points().is_empty());

    sample.add_many(&["a", "b", "c", "d"], &[1e-100, 0.0, 2.0, 4.0]).unwrap();
    assert_eq!((sample.items().len(), sample.sum(|item| item != b"d")), (3, Estimate::exact(2.0)));
    coreset.add_many(&[1.0, 3.0, 50.0]).unwrap();
    assert_eq!(coreset.cost(&coreset.centres()).unwrap(), Estimate::exact(2.0));
    coreset.add_many(&[50.0; 1000]).unwrap();
    assert!(coreset.cost(&[[50.0]]).unwrap().value.is_finite());
}

#[test]
fn a_sample_counts_beyond_32_bits_and_never_wraps() {
    let mut sample = Reservoir::new(400).unwrap().with_seed(1);
    sample.add_each(1 << 50, |index| index >> 48).unwrap();
    let quarter = Reservoir::from_bytes(&sample.to_bytes()).unwrap().count(|item| item == b"3");
    assert!((quarter.lower..quarter.upper).contains(&2f64.powi(48)) && quarter.upper < 1.5 * 2f64.powi(48));
    assert!(sample.add_each(u64::MAX, |index| index).is_err() && sample.seen() == 1 << 50);
}

#[test]
fn a_merge_keeps_headings_and_refuses_shared_draws() {
    let part = |heading: &str, item: &str| {
        let mut part = Reservoir::new(9).unwrap().with_seed(1);
        part.set_heading(heading.as_bytes());
        part.add(item).map(|()| part).unwrap()
    };
    let mut all = part("x", "a");
    all.merge(&part("", "b")).and(all.merge(&part("y", "c"))).unwrap();
    assert!(all.merge(&part("x", "a")).is_err());
    let lines = Vec::from_iter(all.items().iter().map(|item| [item.heading, item.item].concat()));
    assert_eq!(lines, [&b"xa"[..], b"b", b"yc"]);
}
