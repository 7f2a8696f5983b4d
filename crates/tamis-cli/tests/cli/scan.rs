//! `tamis scan`, and the sample log that it is first tried on.

use serde_json::json;

use crate::support::{Folder, VISITS, sample, seq};

const BEACON: &str = "203.0.113.77";

#[test]
fn the_sample_hides_a_beacon_that_only_persistence_finds() {
    let folder = sample();
    assert!(!folder.run("top access.log -k ip").text().contains(BEACON));
    assert_eq!(folder.run("persistent access.log --every 1h --min 24").text(), format!("48\t{BEACON}\n"));

    let screen = folder.run("scan access.log --output table").text();
    assert!(screen.lines().all(|line| line.chars().count() <= 100), "{screen}");
    assert!(
        screen.lines().any(|line| line.starts_with(BEACON) && line.ends_with(&"▆".repeat(48))),
        "{screen}"
    );
    assert!(screen.contains("read as access") && !screen.contains('~'), "{screen}");

    let documentation = ["192.0.2.", "198.51.100.", "203.0.113.", "2001:db8:"];
    let log = String::from_utf8(folder.read("access.log")).unwrap();
    assert!(log.lines().all(|line| documentation.iter().any(|range| line.starts_with(range))));
}

#[test]
fn json_describes_every_field() {
    let scan = Folder::new().pipe(VISITS, "scan -k host -n 1 --output json").json();
    assert_eq!(json!([scan["format"], scan["records"], scan["exact"]]), json!(["csv", 8, true]));
    assert_eq!([&scan["first"], &scan["last"]], ["2025-01-01T00:10:00Z", "2025-01-01T02:20:00Z"]);
    let field =
        |name: &str| scan["rows"].as_array().unwrap().iter().find(|row| row["field"] == name).unwrap();
    assert_eq!(field("host")["distinct"], 3);
    assert_eq!(field("host")["top"], json!([{"key": "b", "count": 4, "lower": 4, "upper": 4}]));
    assert_eq!(json!([field("ms")["kind"], field("ms")["missing"]]), json!(["number", 1]));
    assert_eq!(field("ms")["quantiles"][1], json!({"quantile": 0.5, "value": 30, "lower": 30, "upper": 30}));
    assert_eq!([&scan["persistent"]["every"], &scan["persistent"]["rows"][0]["key"]], ["1m", "b"]);
}

#[test]
fn plain_and_csv_have_a_row_for_each_figure() {
    let folder = Folder::with("v.csv", VISITS);
    let (plain, csv) =
        (folder.run("scan v.csv -k host").text(), folder.run("scan v.csv -k host --output csv").text());
    for row in ["\trecords\t8\t", "host\tdistinct\t3\t", "host\ttop\t4\tb", "ms\tquantile\t30\t0.5"] {
        assert!(plain.lines().any(|line| line == row), "{row:?} is not in:\n{plain}");
    }
    assert!(csv.starts_with("field,measure,key,value,lower,upper\n,format,,csv,,\n"), "{csv}");
    assert!(csv.contains("\nhost,persistent,a,3,3,3\n"), "{csv}");
}

#[test]
fn estimates_are_marked_and_explained() {
    let screen = Folder::new().pipe(seq(1..=300_000), "scan --memory 1MiB --output table").text();
    assert!(screen.contains(" ~") && screen.contains("~ marks an estimate"), "{screen}");
}

/// The members `names` of each field in a scan.
fn of_fields(scan: &serde_json::Value, names: &[&str]) -> serde_json::Value {
    let row = |row: &serde_json::Value| names.iter().map(|&name| row[name].clone()).collect::<Vec<_>>();
    scan["rows"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn json_names_that_turn_up_late_are_listed_or_owned_up_to() {
    let late = "{\"a\":2,\"err\":\"x\",\"A\":{\"ms\":5}}\n".repeat(300);
    let records = "{\"a\":1}\n".repeat(20_000) + &late + "{\"a\":{\"b\":1},\"Err\":\"y\"}\n";
    let folder = Folder::with("late.jsonl", &records);
    let scan = folder.run("scan late.jsonl --output json").json();
    let expected = json!([
        ["a", "number", 0],
        ["err", "text", 20_001],
        ["A.ms", "number", 20_001],
        ["a.b", "number", 20_300],
        ["Err", "text", 20_300]
    ]);
    assert_eq!((of_fields(&scan, &["field", "kind", "missing"]), &scan["exact"]), (expected, &json!(true)));
    let piped = folder.pipe(&records, "scan --output json").says(&["left out: \"err\", \"A.ms\""]);
    assert_eq!(piped.json()["exact"], false);
}

#[test]
fn many_json_names_are_listed_up_to_a_limit() {
    let scan = |names: usize| {
        let members: Vec<_> = (0..names).map(|name| format!("\"n{name}\":1")).collect();
        Folder::with("wide.jsonl", format!("{{{}}}\n", members.join(",")))
            .run("scan wide.jsonl --output json")
    };
    let all = scan(1500).json();
    assert_eq!(json!([all["rows"][1499]["field"], all["exact"]]), json!(["n1499", true]));
    assert_eq!(scan(7000).says(&["\"n1000\"", "too many"]).json()["exact"], false);
}

#[test]
fn the_columns_of_every_file_are_listed() {
    let folder = Folder::with("a.csv", "host,ms\na,1\nb,2\n");
    folder.write("b.csv", "host,ms,size\na,3,70\n");
    for files in ["a.csv b.csv", "b.csv a.csv"] {
        let scan = folder.run(&format!("scan {files} --output json")).json();
        assert_eq!(of_fields(&scan, &["field", "missing"]), json!([["host", 0], ["ms", 0], ["size", 2]]));
    }
}

#[test]
fn text_among_numbers_is_not_missing() {
    let scan = |tail: &str| {
        Folder::with("t.csv", format!("id\n{}{tail}", seq(1..=20_000))).run("scan t.csv --output json")
    };
    let facts = ["kind", "missing"];
    assert_eq!(of_fields(&scan(&"abc\n".repeat(50_000)).json(), &facts), json!([["text", 0]]));
    assert_eq!(
        of_fields(&scan("abc\nNA\n").says(&["leave out 1 record"]).json(), &facts),
        json!([["number", 1]])
    );
}

#[test]
fn the_key_is_the_field_in_which_most_values_come_back() {
    let rows = (0..60).map(|row| format!("2025-01-01T00:{row:02}:00Z,c{},t{row},z{}\n", row % 2, row % 9));
    let folder = Folder::with("t.csv", "time,color,trip,zone\n".to_owned() + &rows.collect::<String>());
    assert_eq!(folder.run("scan t.csv --output json").json()["persistent"]["key"], "zone");
}

#[test]
fn an_unknown_key_is_an_error_without_times_too() {
    for records in ["host,ms\na,1\nb,2\n", "{\"host\":\"a\"}\n"] {
        Folder::new().pipe(records, "scan -k nonesuch").fails(&["nonesuch"]);
    }
}

#[test]
fn a_lone_value_is_not_all_different() {
    let screen = Folder::with("t.csv", "a,b\n1,4\n2,\n").run("scan t.csv --output table").text();
    assert!(screen.contains("4 50%"), "{screen}");
}

#[test]
fn thousands_of_columns_fit_the_default_budget() {
    let line = |cell: &dyn Fn(usize) -> String| (0..5000).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let rows: String = (0..200).map(|row| line(&|column| ((row * 7 + column) % 1000).to_string())).collect();
    let folder = Folder::with("wide.csv", line(&|column| format!("c{column}")) + &rows);
    let scan = folder.run("scan wide.csv --output json").json();
    assert_eq!(json!([scan["records"], scan["rows"][4999]["distinct"]]), json!([200, 200]));
}
