//! `tamis monitor replay`, against figures that are worked out here.

use std::collections::HashMap;
use std::fmt::Write;

use serde_json::{Value, json};
use tamis::key::mix;

use crate::support::{Folder, gzip};

/// 2023-11-14T22:00:00Z.
const START: u64 = 1_699_999_200;

struct Row {
    second: u64,
    key: u64,
    ms: f64,
    failed: bool,
}

/// Four sites in `logs`, with 100 records a second for five minutes. The third minute is slow and fails often.
fn logs() -> (Folder, Vec<Row>) {
    let (mut files, mut rows) = ([0; 4].map(|_| String::from("time,key,ms,status\n")), Vec::new());
    for at in 0..30_000 {
        let random = |which: u64| (mix(8 * at + which + 1) >> 11) as f64 / 2f64.powi(53);
        let (second, is_bad) = (at / 100, (12_000..18_000).contains(&at));
        let ms = (-(1.0 - random(1)).ln() * if is_bad { 200.0 } else { 50.0 }).ceil();
        let failed = random(2) < if is_bad { 0.3 } else { 0.01 } || ms > 200.0;
        let (key, status) = (2f64.powf(7.0 * random(3)) as u64, if failed { 500 } else { 200 });
        writeln!(files[(4.0 * random(0)) as usize], "{},{key},{ms},{status}", START + second).unwrap();
        rows.push(Row { second, key, ms, failed });
    }
    let folder = Folder::with("logs/0.csv.gz", gzip(&files[0]));
    (1..4).for_each(|site| folder.write(&format!("logs/{site}.csv"), &files[site]));
    (folder, rows)
}

fn replay(folder: &Folder, flags: &str) -> Value {
    folder.run(&format!("monitor replay logs --output json --function {flags}")).json()
}

fn number(found: &Value, name: &str) -> f64 {
    found[name].as_f64().unwrap_or_else(|| panic!("{name} is not a number in {found}"))
}

fn counts<'a>(rows: impl IntoIterator<Item = &'a Row>, key: fn(&Row) -> u64) -> HashMap<u64, f64> {
    let mut counts = HashMap::new();
    rows.into_iter().for_each(|row| *counts.entry(key(row)).or_default() += 1.0);
    counts
}

/// Each function's flags, its figure of `rows`, its sketch's allowance, and how many protocols it has.
fn figures(rows: &[Row]) -> [(&'static str, f64, f64, usize); 14] {
    let all = rows.len() as f64;
    let mean = |of: &dyn Fn(&Row) -> f64| rows.iter().map(of).sum::<f64>() / all;
    let entropy = |key| counts(rows, key).values().map(|count| count / all * (all / count).ln()).sum::<f64>();
    let (keys, ms) = (counts(rows, |row| row.key), mean(&|row| row.ms));
    let slow = counts(rows.iter().filter(|row| row.ms > 50.0), |row| row.key);
    let mut sorted: Vec<_> = rows.iter().map(|row| row.ms).collect();
    sorted.sort_by(f64::total_cmp);
    let information = entropy(|row| row.failed.into()) + entropy(|row| (row.ms > 100.0).into())
        - entropy(|row| u64::from(row.failed) + 2 * u64::from(row.ms > 100.0));
    let join = slow.iter().map(|(key, slow)| slow * (keys[key] - slow)).sum();
    [
        ("count", all, 0.0, 4),
        ("sum --value ms", ms * all, 0.0, 4),
        ("mean --value ms", ms, 0.0, 4),
        ("ratio --value ms", ms, 0.0, 4),
        ("ratio --if status>=500", mean(&|row| row.failed.into()), 0.0, 4),
        ("variance --value ms", mean(&|row| (row.ms - ms).powi(2)), 0.0, 3),
        ("quantile --value ms -q 0.9", sorted[rows.len() * 9 / 10 - 1], 0.016, 3),
        ("distinct -k key", keys.len() as f64, 0.043, 2),
        ("entropy -k key --buckets 4096", entropy(|row| row.key), 0.01, 3),
        ("top -k key --min-share 0.05", keys[&1] / all, 0.0, 2),
        ("self-join -k key --width 128 --depth 3", keys.values().map(|count| count * count).sum(), 0.1, 4),
        ("join -k key --if ms>50 --width 128 --depth 3", join, 0.1, 4),
        ("range -k key --range 2..5", all * mean(&|row| (2..=5).contains(&row.key).into()), 0.02, 4),
        ("mutual-information --if status=500 --if ms>100", information, 0.0, 3),
    ]
}

#[test]
fn every_function_is_tracked_by_every_protocol_with_and_without_a_window() {
    let (folder, rows) = logs();
    let last_minute = rows.iter().position(|row| row.second >= 240).unwrap();
    for (window, rows) in [("", &rows[..]), ("--window 1m", &rows[last_minute..])] {
        for (function, expected, allowance, protocols) in figures(rows) {
            let found = replay(&folder, &format!("{function} {window} --error 0.1 --protocol all"));
            let runs = found["protocols"].as_array().unwrap();
            assert_eq!((runs.len(), &found["protocol"]), (protocols, &json!("fgm")), "{function}");
            for run in runs {
                let [estimate, truth, lower, upper] =
                    ["estimate", "true_value", "lower", "upper"].map(|name| number(run, name));
                assert!((truth / expected - 1.0).abs() <= allowance + 1e-9, "{expected}: {run}");
                assert!(lower <= truth && truth <= upper && (estimate / truth - 1.0).abs() <= 0.1, "{run}");
                assert!(run["violations"] == 0 || run["protocol"] == "periodic", "{run}");
                assert!(run["records"] == 30_000 && number(run, "bytes_sent") > 0.0, "{run}");
            }
        }
    }
}

#[test]
fn one_protocol_costs_what_it_does_among_all_and_periodic_shipping_misses_steps() {
    let (folder, flags) = (logs().0, "count --error 0.05");
    let all = replay(&folder, &format!("{flags} --protocol all"));
    for (at, protocol) in ["fgm", "geometric", "spheres", "periodic"].into_iter().enumerate() {
        assert_eq!(replay(&folder, &format!("{flags} --protocol {protocol}")), all["protocols"][at]);
    }
    let [fgm, geometric] = [0, 1].map(|at| number(&all["protocols"][at], "bytes_sent"));
    assert!(fgm < geometric && fgm < number(&all, "bytes_centralized"), "{all}");
    let [by_time, by_records] = ["1m", "6000"]
        .map(|period| replay(&folder, &format!("{flags} --protocol periodic --period {period}")));
    assert_eq!(by_time, by_records);
    assert!(number(&by_time, "violations") > 20_000.0 && by_time["messages"] == 4 * (2 + 5), "{by_time}");
}

#[test]
fn an_alert_fires_in_the_bad_minute_and_is_resolved_after_it() {
    let folder = logs().0;
    for alert in [
        "ratio --if status=500 --above 0.2",
        "ratio --if status=200 --below 0.8",
        "quantile --value ms -q 0.9 --above 250",
        "variance --value ms --above 15000",
    ] {
        let found = replay(&folder, &format!("{alert} --window 20s"));
        let alerts = found["alerts"].as_array().unwrap().iter().filter(|it| number(it, "record") > 100.0);
        let shown =
            |it: &Value| format!("{} {:.16}", it["state"].as_str().unwrap(), it["time"].as_str().unwrap());
        let expected = ["firing 2023-11-14T22:02", "resolved 2023-11-14T22:03"];
        assert_eq!(alerts.map(shown).collect::<Vec<_>>(), expected, "{found}");
        assert_eq!(found["violations"], 0);
    }
}

#[test]
fn an_alert_on_a_quantile_says_what_its_figure_is() {
    let folder = Folder::with("logs/a", "1\n2\n3\n3\n");
    let found = replay(&folder, "quantile --value 1 -q 0.7 --above 2");
    assert_eq!(found["figure"], "share of records with 1<=2 (under 0.7 when the 0.7 quantile is above 2)");
    assert_eq!((number(&found, "true_value"), &found["alerts"][0]["state"]), (0.5, &json!("firing")));
    assert_eq!(replay(&folder, "quantile --value 1 -q 0.7 --below 3")["transitions"], 0);
    assert_eq!(replay(&folder, "quantile --value 1 -q 0.7 --below 3.5")["transitions"], 1);
}

#[test]
fn a_window_empties_while_no_record_comes_and_late_records_are_counted() {
    let times = [0; 50].into_iter().chain([600, 10]).map(|second| format!("{}\n", START + second));
    let folder = Folder::with("logs/a", times.collect::<String>());
    let run = folder.run("monitor replay logs -t 1 --function count --above 20 --window 1m --output json");
    let found = run.says(&["1 late record not counted"]).json();
    assert_eq!(
        found["alerts"][1],
        json!({"time": "2023-11-14T22:01:00Z", "record": 50, "state": "resolved", "value": 0})
    );
    assert_eq!([&found["late"], &found["true_value"]], [1, 1]);
}

#[test]
fn files_without_times_go_in_turn() {
    let folder = Folder::with("logs/a.csv", format!("n,k\n{}", "5,a\n".repeat(3000)));
    folder.write("logs/b.csv", format!("n,k\n{},b\nx,b\n", "-5,b\n".repeat(3000)));
    folder.write("logs/empty.csv", "");
    let found = replay(&folder, "sum --value n --above 20");
    let names = ["sites", "records", "missing", "skipped", "transitions", "true_value"];
    assert_eq!(names.map(|name| number(&found, name)), [3.0, 6001.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn every_form_has_the_costs_the_alerts_and_the_keys() {
    let folder = Folder::with("logs/a", "=x\x1b\n".repeat(20));
    let shown =
        |form| folder.run(&format!("monitor replay logs --function top --above 0.5 --output {form}")).text();
    for (form, parts) in [
        ("plain", &["\nrecords\t20\n", "\nviolations\t0\n", "\nfiring\t1\t", "\nkey\t1\t=x\x1b\n"][..]),
        ("csv", &["name,value,detail\n", "\nrecords,20,\n", "\nfiring,1,", "\nkey,1,'=x\x1b\n"]),
        ("json", &[r#""state":"firing""#, r#""keys":[{"key":"=x\u001b","share":1,"#]),
        ("table", &["20 at 1 site", "\nfgm ", "\nperiodic ", "\nfiring ", r"=x\x1b"]),
        ("plain --protocol all", &["\nfgm\trecords\t20\n", "\nperiodic\trecords\t20\n"]),
    ] {
        let text = shown(form);
        assert!(parts.iter().all(|part| text.contains(part)), "{form}:\n{text}");
    }
}

#[test]
fn the_table_gives_up_a_wasteful_protocol_unless_it_was_asked_for() {
    let folder = logs().0;
    let line =
        "monitor replay logs --function join -k key --if ms>300 --width 16 --error 0.01 --output table";
    let table = folder.run(line).says(&["spheres was given up after"]).text();
    assert!(table.contains("\nfgm ") && !table.contains("spheres"), "{table}");
    assert!(folder.run(&format!("{line} --protocol spheres")).text().contains("\nspheres "));
}

#[test]
fn a_monitor_that_makes_no_sense_is_refused() {
    let folder = Folder::with("logs/a.csv", "key,ms\na,1e13\n");
    for (flags, phrase) in [
        ("count", "give one goal"),
        ("count --error 0.1 --above 5", "give one goal"),
        ("count --above 0", "needs --band"),
        ("count --error 0.1 --if ms>1", "takes no --if"),
        ("count --error 0.1 --window 1h", "a.csv: no time was found"),
        ("count --error 0.1 --protocol periodic --period 1m", "have no time"),
        ("sum --error 0.1", "needs --value"),
        ("sum --error 0.1 --value ms", "a.csv: a monitored value must be"),
        ("ratio --error 0.1", "takes one --if"),
        ("ratio --error 0.1 --if ms", "--if \"ms\" compares nothing"),
        ("ratio --error 0.1 --if size>1", "size"),
        ("ratio --above 5 --if ms>1", "the threshold is a share"),
        ("quantile --value ms -q 0.99 --above 300 --band 10", "a share of the records"),
        ("mutual-information --error 0.1 --if ms>1", "--if twice"),
        ("range --error 0.1", "needs --range"),
        ("range --error 0.1 --range 5..1", "LO..HI"),
        ("self-join --error 0.1 --depth 4", "odd"),
        ("top --error 0.1 --protocol spheres", "does not apply"),
    ] {
        folder.run(&format!("monitor replay logs --function {flags}")).fails(&[phrase]);
    }
    folder
        .run("monitor replay logs --function count --error 0.1 -k key")
        .says(&["--key has no effect"])
        .exits(0);
    folder.write("logs/b.csv", "time,ms\n2024-01-01T00:00:00Z,1\n");
    folder.run("monitor replay logs --function count --error 0.1").fails(&["a.csv", "other files have one"]);
}
