use tamis_query::{DistinctQuery, Every, PersistentQuery, QuantileQuery, ScanQuery, TopQuery};

use super::*;

fn top(rows: usize) -> TopQuery {
    TopQuery { key: field("key"), value: None, rows, grouping: Default::default() }
}

fn daily(min: u64) -> PersistentQuery {
    PersistentQuery {
        key: field("key"),
        every: Some(Every::Seconds(DAY)),
        min: Some(min),
        ..Default::default()
    }
}

#[test]
fn bounds_hold_in_one_mebibyte_for_any_order_and_threads() {
    let mut records = traffic(1_000_000);
    let copy = records.clone();
    let truth = truth(&copy);
    let mut values: Vec<_> = records.iter().map(|record| f64::from(record.value)).collect();
    values.sort_by(f64::total_cmp);
    let mut counts = Vec::new();
    for (order, threads) in [("time", 1), ("files reversed", 2), ("shuffled", 5)] {
        if order == "shuffled" {
            Rng::with_seed(1).shuffle(&mut records);
        }
        let (_folder, mut paths) = tables(&records, 4);
        if order == "files reversed" {
            paths.reverse();
        }
        let (data, settings) = (open(&paths), settings(1 << 20, threads, true));

        let answer = DistinctQuery { key: field("key"), ..Default::default() }.run(&data, &settings).unwrap();
        let count = answer.groups[0].rows[0];
        assert!(!answer.exact && (count.lower..=count.upper).contains(&(truth.len() as f64)));
        assert!(count.upper - count.lower < 2.0 * 2.6 * 0.0025 * count.value);
        counts.push(count);

        let answer = top(20).run(&data, &settings).unwrap();
        assert!(answer.complete && answer.groups[0].rows.len() == 20);
        for row in &answer.groups[0].rows {
            assert!(
                (row.lower.to_f64()..=row.upper.to_f64()).contains(&(truth[&row.key[..]].0 as f64)),
                "{order}"
            );
        }

        let answer = PersistentQuery { rows: Some(50), ..daily(1) }.run(&data, &settings).unwrap();
        assert!(!answer.exact && answer.enough_memory.is_some() && answer.groups[0].rows.len() == 50);
        for row in &answer.groups[0].rows {
            assert!((row.lower..=row.upper).contains(&(truth[&row.key[..]].1.len() as u64)), "{order}");
        }

        let question =
            QuantileQuery { value: field("value"), quantiles: vec![0.01, 0.5, 0.999], ..Default::default() };
        for row in &question.run(&data, &settings).unwrap().groups[0].rows {
            let (found, rank) = (row.estimate, (row.quantile * values.len() as f64).ceil() as usize);
            assert!(
                (found.lower..=found.upper).contains(&values[rank - 1]) && found.upper < 1.02 * found.lower
            );
        }
    }
    assert_eq!(counts, [counts[0]; 3]);
}

#[test]
fn a_second_pass_makes_the_rows_exact() {
    let records = traffic(200_000);
    let (truth, (_folder, paths)) = (truth(&records), tables(&records, 2));
    let (data, settings) = (open(&paths), settings(2 << 20, 2, false));
    let answer = top(10).run(&data, &settings).unwrap();
    assert!(answer.exact);
    assert_eq!(listed(&answer.groups[0].rows), leaders(&truth, 10));

    let answer = daily(25).run(&data, &settings).unwrap();
    assert!(answer.exact && answer.groups[0].rows.len() == 20);
    assert!(answer.groups[0].rows.iter().all(|row| row.key.starts_with(b"beacon") && row.count == Some(30)));
    assert_eq!(answer.periods.unwrap().span(), 30);

    let scan =
        ScanQuery { key: None, time: None, rows: 3 }.run(&data, &self::settings(16 << 20, 2, false)).unwrap();
    assert_eq!(listed(&scan.fields[1].top), leaders(&truth, 3));
    let (key, persistent) = scan.persistent.unwrap();
    assert_eq!((&key[..], persistent.periods.unwrap().every()), ("key", Every::Seconds(DAY)));
    assert!(persistent.exact && persistent.groups[0].rows.iter().all(|row| row.periods == 30));
}

#[test]
fn flat_data_is_not_passed_off_as_a_ranking_and_the_advised_budget_is_enough() {
    let records: Vec<_> =
        traffic(300_000).into_iter().filter(|record| record.key.starts_with("rare")).collect();
    let (_folder, paths) = tables(&records, 1);
    let answer = top(5).run(&open(&paths), &settings(1 << 20, 2, false)).unwrap();
    assert!(!answer.complete && !answer.exact);
    for threads in [1, 3] {
        let answer =
            top(5).run(&open(&paths), &settings(answer.enough_memory.unwrap(), threads, true)).unwrap();
        assert!(answer.exact);
        assert_eq!(listed(&answer.groups[0].rows), leaders(&truth(&records), 5));
    }
}

#[test]
fn every_key_can_be_listed() {
    let records = traffic(300_000);
    let (_folder, paths) = tables(&records, 1);
    let answer = top(usize::MAX).run(&open(&paths), &Settings::default()).unwrap();
    assert!(answer.exact);
    assert!(listed(&answer.groups[0].rows) == leaders(&truth(&records), usize::MAX));
}

#[test]
fn saved_summaries_are_small_and_stand_in_for_data() {
    for (rare, exact) in [(20_000, true), (400_000, false)] {
        let records = traffic(rare);
        let (truth, (folder, mut paths)) = (truth(&records), tables(&records, 2));
        let saving = Settings { save: true, ..Settings::default() };
        let summary = top(10).run(&open(&paths[..1]), &saving).unwrap().summary.unwrap();
        paths[0] = folder.path().join("first.tamis");
        summary.save(&paths[0]).unwrap();
        assert!(summary.to_bytes().len() <= 1 << 20);

        let answer = top(20).run(&open(&paths), &Settings::default()).unwrap();
        assert_eq!((answer.tally.records, answer.complete), (records.len() as u64, true));
        for row in &answer.groups[0].rows {
            assert!((row.lower.to_f64()..=row.upper.to_f64()).contains(&(truth[&row.key[..]].0 as f64)));
        }
        assert_eq!(top(1000).run(&open(&paths), &Settings::default()).unwrap().exact, exact);
        let error = daily(2).run(&open(&paths), &Settings::default()).err().unwrap().to_string();
        assert!(error.contains("first.tamis") && error.contains("its kind is top"), "{error}");
    }
}
