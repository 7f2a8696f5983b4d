//! `persistent --window`, against exact answers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::support::{Folder, VISITS};

/// A log of 300 hours whose records come up to 5 hours late, and each key's hours among the last 70.
fn log() -> (String, BTreeMap<String, BTreeSet<u64>>) {
    let (mut log, mut truth) = (String::from("time,key\n"), BTreeMap::<_, BTreeSet<_>>::new());
    for row in 0..150_000 {
        let draw = tamis::key::mix(row);
        let hour = (row / 500).saturating_sub(draw % 6);
        let key = format!("k{}", if row % 4 == 0 { (draw >> 8) % (1 + (draw >> 40) % 300) } else { row });
        writeln!(log, "{},{key}", (480_000 + hour) * 3600).unwrap();
        if hour >= 230 {
            truth.entry(key).or_default().insert(hour);
        }
    }
    (log, truth)
}

#[test]
fn only_the_last_periods_count_in_a_file_and_on_a_pipe() {
    let (log, truth) = log();
    let mut rows = Vec::from_iter(truth.iter().filter(|(_, hours)| hours.len() >= 20));
    rows.sort_by_key(|(_, hours)| std::cmp::Reverse(hours.len()));
    let expected: String = rows.iter().map(|(key, hours)| format!("{}\t{key}\n", hours.len())).collect();
    let (folder, line) = (Folder::with("log.csv", &log), "persistent -k key --every 1h --window 70 --min 20");
    assert!(rows.len() > 50);
    assert_eq!(folder.run(&format!("{line} log.csv")).text(), expected);
    assert_eq!(folder.pipe(&log, &format!("{line} --threads 1")).text(), expected);

    let tight = folder.pipe(&log, &format!("{line} --memory 1MiB --output json")).json();
    assert!(tight["rows"].as_array().unwrap().len() >= rows.len() * 9 / 10);
    for row in tight["rows"].as_array().unwrap() {
        let hours = truth[row["key"].as_str().unwrap()].len() as u64;
        assert!((row["lower"].as_u64().unwrap()..=row["upper"].as_u64().unwrap()).contains(&hours), "{row}");
    }
}

#[test]
fn what_a_window_cannot_serve_is_refused_by_name() {
    let (folder, line) = (Folder::with("visits.csv", VISITS), "persistent visits.csv -k host --every 1h");
    for flag in ["--by ms", "--weight 1", "--save s.tamis", "--min 3"] {
        folder
            .run(&format!("{line} --window 2 {flag}"))
            .fails(&[flag.split(' ').next().unwrap(), "--window"]);
    }
    folder.run(&format!("{line} --window 100001")).fails(&["1 to 100000 periods"]);
    folder.run(&format!("{line} --save s.tamis")).exits(0);
    folder.run("persistent s.tamis --window 2").fails(&["s.tamis", "--window"]);
}

#[test]
fn the_other_questions_answer_for_the_last_periods() {
    let folder = Folder::with("visits.csv", crate::support::VISITS);
    let ask = |question: &str| folder.run(&format!("{question} visits.csv -t time --every 1h --window 2"));
    assert_eq!(ask("distinct -k host").text(), "2\n");
    assert_eq!(ask("top -k host").text(), "2\ta\n1\tc\n");
    assert_eq!(ask("top -k host --value ms --save last.tamis").text(), "600\tc\n90\ta\n");
    assert_eq!(folder.run("top last.tamis").text(), "600\tc\n90\ta\n");
    assert_eq!(ask("quantiles --value ms -q 0.5").text(), "0.5\t50\n");
    let noise = |hour| (0..20_000).map(move |key| format!("k{hour}_{key} {}\n", 1_700_002_800 + 3600 * hour));
    let hours = (0..4).flat_map(|hour| noise(hour).chain([format!("z {}\n", 1_700_002_800 + 3600 * hour)]));
    folder.write("noisy", String::from_iter(hours));
    assert_eq!(folder.run("top noisy -k 1 -t 2 --every 1h --window 3 -n 1 --memory 4MiB").text(), "3\tz\n");
    folder.run("distinct noisy -k 1 -t 2 --every 1s --window 8000 --kind hyperloglog").fails(&["--memory"]);
    ask("distinct last.tamis").fails(&["--window needs the records"]);
    folder.run("distinct visits.csv --window 2").fails(&["--every"]);
}
