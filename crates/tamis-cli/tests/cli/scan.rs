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
