//! `tamis changes`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::read_to_string;

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::support::{Folder, VISITS, real_data, real_file, seq};

#[test]
fn lists_rises_and_falls_in_every_form() {
    let folder = Folder::with("before", "a\na\na\nb\nsame\n");
    folder.write("after", "b\nb\nc\nsame\n");
    assert_eq!(folder.run("changes before after").text(), "-3\ta\n1\tb\n1\tc\n");
    assert_eq!(
        folder.run("changes before after -n 1 --output csv").text(),
        "key,before,after,change\na,3,0,-3\n"
    );
    let json = folder.pipe("b\n", "changes - after -n 1 --output json").json();
    let row = serde_json::json!([{"key": "b", "before": 1, "after": 2, "change": 1, "lower": 1, "upper": 1}]);
    assert_eq!((&json["records"], &json["exact"], &json["rows"]), (&5.into(), &true.into(), &row));
    let table = folder.run("changes before after --output table").text();
    assert!(table.starts_with("key  before  after  change") && table.contains("+1"), "{table}");
    assert_eq!(folder.run("changes after after").says(&["no key has changed"]).text(), "");
    folder.run("changes before").fails(&["two inputs", "--every"]);
    folder.run("changes before --every 1h --window 2").fails(&["no --window"]);
    folder.run("changes - -").fails(&["standard input"]);
    folder.run("changes before absent").fails(&["absent"]);
}

#[test]
fn compares_neighbouring_periods_and_groups() {
    let folder = Folder::with("visits.csv", VISITS);
    let run = |flags| folder.run(&format!("changes visits.csv -k host -t time {flags}"));
    let hourly = "2025-01-01T01:00:00Z\t-4\tb\n2025-01-01T02:00:00Z\t1\tc\n";
    assert_eq!(run("--every 1h").text(), hourly);
    assert_eq!(
        run("--every 1h --value ms -n 1").text(),
        hourly.replace("-4", "-51.5").replace("\t1\t", "\t600\t")
    );
    // No record falls between 01:30 and 02:00.
    assert!(run("--every 30m").text().contains("01:30:00Z\t-1\ta\n2025-01-01T02:00:00Z\t1\ta\n"));
    assert_eq!(run("--every 1d").says(&["one period"]).text(), "");
    folder.run("top visits.csv -k host -t time --every 1h --save hours.tamis").exits(0);
    assert_eq!(folder.run("changes hours.tamis --every 1h").text(), hourly);
    folder.write("later.csv", "time,host,ms\n,c,600\n,d,7\n");
    let by_host = folder.run("changes visits.csv later.csv -k ms --by host -n 1").text();
    assert_eq!(by_host, "a\t-1\t10\nb\t-1\t1.5\nd\t1\t7\n");
}

/// Two inputs with large steady keys, planted changes and many rare keys, and each key's change.
fn planted() -> (Folder, BTreeMap<String, i64>) {
    let heavy = [
        ("steady", 9000, 9000),
        ("rise", 1000, 4000),
        ("fall", 5000, 3000),
        ("new", 0, 1500),
        ("gone", 900, 0),
    ];
    let (mut before, mut after) = (seq(1..=40_000), seq(20_001..=60_000));
    for (key, old, new) in heavy {
        before += &format!("{key}\n").repeat(old);
        after.insert_str(0, &format!("{key}\n").repeat(new));
    }
    let folder = Folder::with("before", before);
    folder.write("after", after);
    (folder, heavy.map(|(key, old, new)| (key.into(), new as i64 - old as i64)).into())
}

#[test]
fn beyond_the_budget_a_second_pass_is_exact_and_one_pass_has_bounds() {
    let (folder, truth) = planted();
    let exact = "3000\trise\n-2000\tfall\n1500\tnew\n-900\tgone\n";
    assert_eq!(folder.run("changes before after -n 4").text(), exact);
    let again = folder.run("changes before after -n 4 --memory 200KiB");
    assert_eq!((again.notes.clone(), again.text()), (String::new(), exact.into()));
    assert!(
        folder
            .run("changes before after --every file -n 4 --memory 200KiB")
            .text()
            .ends_with("after\t-900\tgone\n")
    );
    folder.run("top before --memory 200KiB --save before.tamis").exits(0);
    for inputs in ["before after --one-pass", "before.tamis after"] {
        let json = folder.run(&format!("changes {inputs} -n 4 --memory 200KiB --output json")).json();
        let rows = json["rows"].as_array().unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["key"])), ["rise", "fall", "new", "gone"]);
        assert_eq!(json["exact"], false);
        for row in rows {
            let [lower, upper] = [&row["lower"], &row["upper"]].map(|bound| Value::as_i64(bound).unwrap());
            assert!((lower..=upper).contains(&truth[row["key"].as_str().unwrap()]), "{row}");
        }
    }
    let doubted =
        folder.run("changes before after -n 6 --memory 200KiB").says(&["rank is not assured", "would do"]);
    let enough = doubted.notes.split_whitespace().rev().nth(2).unwrap();
    let all = folder.run(&format!("changes before after -n 6 --memory {enough}")).text();
    assert_eq!(all, format!("{exact}-1\t1\n-1\t10\n"));
}

#[test]
fn finds_small_changes_among_more_keys_than_can_be_named() {
    let steady: String = (0..8000).map(|key| format!("{key:x>150}\n").repeat(2)).collect();
    let folder = Folder::with("before", format!("rare\n{steady}{steady}"));
    folder.write("after", format!("{steady}{steady}zz\n"));
    let run = folder.run("changes before after --memory 1MiB");
    assert_eq!((run.notes.clone(), run.text()), (String::new(), "-1\trare\n1\tzz\n".into()));
    folder.run("changes before after --memory 1MiB --one-pass").says(&["rank is not assured"]);
}

#[test]
fn real_files_against_answers_from_other_tools() {
    if real_data().is_none() {
        return;
    }
    let check = |file, header, is_before: fn(&str) -> bool, key, rows: &str| {
        let text = read_to_string(GzDecoder::new(File::open(real_file(file)).unwrap())).unwrap();
        let (folder, lines) = (Folder::new(), Vec::from_iter(text.split_inclusive('\n')));
        let (head, body) = lines.split_at(header);
        for (name, before) in [("before", true), ("after", false)] {
            let side = body.iter().filter(|line| is_before(line) == before);
            folder.write(name, head.iter().chain(side).copied().collect::<String>());
        }
        let csv = folder.run(&format!("changes before after -k {key} -n 3 --output csv")).text();
        assert_eq!(csv.lines().skip(1).collect::<Vec<_>>().join(" "), rows);
    };
    let early = |line: &str| line.contains("[17/May/2015") || line.contains("[18/May/2015");
    let clients = "130.237.218.86,0,357,357 75.97.9.59,206,67,-139 65.55.213.73,58,2,-56";
    check("web/apache_combined.log.gz", 0, early, "ip", clients);
    let zones = "Lincoln Square East,104,73,-31 Midtown North,83,58,-25 East Village,64,88,24";
    check("csv/taxis.csv.gz", 1, |line| line < "2019-03-16", "pickup_zone", zones);
}
