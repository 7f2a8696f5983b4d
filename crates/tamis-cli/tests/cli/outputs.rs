//! The four forms of an answer, and that keys stay text in each.

use serde_json::json;

use crate::support::{Folder, VISITS};

fn visits(line: &str) -> String {
    Folder::with("visits.csv", VISITS).run(&format!("{line} visits.csv")).text()
}

#[test]
fn plain_is_the_default_in_a_pipe() {
    assert_eq!(visits("distinct -k host"), "3\n");
    assert_eq!(visits("top -k host"), "4\tb\n3\ta\n1\tc\n");
    assert_eq!(visits("persistent -k host --every 1h"), "3\ta\n1\tb\n1\tc\n");
    assert_eq!(visits("quantiles --value ms -q 0,0.5,1"), "0\t1.5\n0.5\t30\n1\t600\n");
}

#[test]
fn csv_has_the_bounds() {
    assert_eq!(visits("distinct -k host --output csv"), "distinct,lower,upper\n3,3,3\n");
    assert_eq!(visits("top -k host -n 1 --output csv"), "key,count,lower,upper\nb,4,4,4\n");
    assert_eq!(
        visits("persistent -k host --every 1h --min 2 --output csv"),
        "key,periods,lower,upper,count,first,last\na,3,3,3,3,2025-01-01T00:00:00Z,2025-01-01T02:00:00Z\n"
    );
    assert_eq!(
        visits("quantiles --value ms -q 0.5 --output csv"),
        "quantile,value,lower,upper\n0.5,30,30,30\n"
    );
}

#[test]
fn json_is_one_object() {
    let expected = r#"{"records":8,"missing":1,"skipped":0,"exact":true,"rows":[{"key":"c","count":600,"lower":600,"upper":600}]}"#;
    assert_eq!(visits("top -k host --value ms -n 1 --output json").trim_end(), expected);
}

#[test]
fn a_table_has_bars_and_timelines() {
    let top = visits("top -k host --output table");
    let bars: Vec<_> = top.lines().map(|line| line.matches('━').count()).collect();
    assert_eq!(bars, [0, 40, 30, 10], "{top}");
    assert!(top.lines().nth(1).unwrap().starts_with("b         4    50%"), "{top}");
    let persistent = visits("persistent -k host --every 1h --output table");
    let timelines: Vec<_> = persistent.lines().skip(1).map(|line| line.rsplit(' ').next().unwrap()).collect();
    assert_eq!(timelines, ["▆▆▆▆▆▆▆▆▆▆▆▆", "▆▆▆▆········", "········▆▆▆▆"]);
    assert_eq!(visits("distinct -k host --output table"), "distinct\n       3\n");
    assert!(visits("quantiles --value ms --output table").contains("\nmedian     30"));
}

#[test]
fn a_table_marks_estimates() {
    let table =
        Folder::new().pipe(crate::support::seq(1..=50_000), "distinct --error 0.05 --output table").text();
    assert!(table.contains('~') && table.contains("99% bounds"), "{table}");
}

#[test]
fn colour_obeys_the_environment() {
    let folder = Folder::with("visits.csv", VISITS);
    let is_coloured = |no_color: &str| {
        let mut command = folder.command("top visits.csv -k host --output table");
        command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output().unwrap().stdout.contains(&0x1b)
    };
    assert!(is_coloured(""));
    assert!(!is_coloured("1"));
}

#[test]
fn periods_and_groups_come_first() {
    let rows = visits("top -k host --by host --every 1h --where host=c --output csv");
    assert_eq!(rows, "period,group,key,count,lower,upper\n2025-01-01T02:00:00Z,c,c,1,1,1\n");
    let none = visits("distinct -k ms --by host --where host=z --output csv");
    assert_eq!(none, "group,distinct,lower,upper\n");
}

#[test]
fn a_table_escapes_what_a_terminal_would_obey() {
    let folder = Folder::with("a.csv", "na\x1b[1mme\nred\x1b[31m\u{202e}txt\n");
    for line in ["top a.csv -k 1 --header --output table", "scan a.csv --header --output table"] {
        let table = folder.run(line).text();
        assert!(table.contains(r"red\x1b[31m\u202etxt") && !table.contains(['\x1b', '\u{202e}']), "{table}");
    }
}

#[test]
fn errors_escape_it_too() {
    let folder = Folder::with("a.csv", "na\x1b[1mme,\u{202e}b\n1,2\n");
    for line in ["top a.csv -k other", "top no\x1b[2Jfile", "top --no\u{202e}flag"] {
        let notes = folder.run(line).exits(2).notes;
        assert!(!notes.contains(['\x1b', '\u{202e}']), "{notes:?}");
    }
}

#[test]
fn csv_keeps_formulas_as_text() {
    let csv = Folder::new()
        .pipe("=1+1\n'=1+1\n@a\n+1\n-5\n-5+x\na,\"b\n", "top --format lines --output csv")
        .text();
    let keys: Vec<_> = csv.lines().skip(1).map(|line| line.strip_suffix(",1,1,1").unwrap()).collect();
    assert_eq!(keys, ["''=1+1", "'+1", "-5", "'-5+x", "'=1+1", "'@a", r#""a,""b""#]);
}

#[test]
fn json_keeps_keys_apart_that_are_not_utf8() {
    let answer = Folder::new().pipe(b"caf\xE9\ncaf\xE8\ncaf\\xe9\n", "top --output json").json();
    let keys: Vec<_> =
        answer["rows"].as_array().unwrap().iter().map(|row| json!([row["key"], row["key_hex"]])).collect();
    assert_eq!(
        keys,
        [json!([r"caf\xe9", null]), json!([r"caf\xe8", "636166e8"]), json!([r"caf\xe9", "636166e9"])]
    );
}

#[test]
fn a_line_break_in_a_key_makes_no_second_row() {
    let folder = Folder::with("a.csv", "note\n\"one\n9\ttwo\"\n");
    assert_eq!(folder.run("top a.csv -k note").text(), "1\tone\\n9\ttwo\n");
    assert_eq!(folder.run("top a.csv -k note --output json").json()["rows"][0]["key"], "one\n9\ttwo");
}

#[test]
fn sums_keep_every_digit() {
    let sums =
        Folder::new().pipe("a 9007199254740993\na 0.1\na 0.2\n", "top -k 1 --value 2 --output json").text();
    assert!(sums.contains(r#""count":9007199254740993.3,"#), "{sums}");
}

#[test]
fn completions_and_manual_pages_come_from_the_flags() {
    let folder = Folder::new();
    assert!(folder.run("completions bash").text().contains("--bits-per-key"));
    assert!(folder.run("man").text().contains("persistent"));
    assert!(folder.run("man filter build").text().contains(r"\-\-capacity"));
    folder.run("man nothing").fails(&["no command"]);
    assert!(folder.run("--help").text().contains("quantiles"));
}

#[test]
fn a_group_name_does_not_shift_plain_columns() {
    let top = Folder::new().pipe(r#"{"g":"a\tb\nc","k":"x","l":"y"}"#, "top -k k,l --by g");
    assert_eq!(top.text(), "a\\tb\\nc\t1\tx\ty\n");
}
