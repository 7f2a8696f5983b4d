//! Kinds of input that have tripped other tools for logs and tables.

use serde_json::json;

use crate::support::{Folder, access_line, gzip, seq};

#[test]
fn a_total_does_not_move_with_the_period() {
    let folder =
        Folder::with("a.csv", "t,ip\n2024-03-01 09:00:00,192.0.2.1\n2024-03-01 10:00:00,192.0.2.1\n");
    let hourly = folder.run("distinct a.csv -k ip -t t --every 1h").text();
    assert_eq!(hourly, "2024-03-01T09:00:00Z\t1\n2024-03-01T10:00:00Z\t1\n");
    assert_eq!(folder.run("distinct a.csv -k ip").text(), "1\n");
}

#[test]
fn a_client_need_not_be_a_plain_address() {
    let log =
        ["fe80::1%eth0", "192.0.2.7.pool.example.net", "192.0.2.7"].map(|client| access_line(client, 1, "/"));
    let answer = Folder::new().pipe(log.concat(), "distinct -k ip --output json").json();
    assert_eq!((&answer["rows"][0]["distinct"], &answer["skipped"]), (&json!(3), &json!(0)));
}

#[test]
fn an_escaped_quote_does_not_end_a_field() {
    let line = r#"192.0.2.1 - - [01/Mar/2024:10:00:00 +0000] "GET /a\"b HTTP/1.1" 404 17 "-" "x \"y\" z""#;
    assert_eq!(Folder::new().pipe(line, "top -k status,bytes").text(), "1\t404\t17\n");
}

#[test]
fn a_dot_may_be_in_a_json_name_or_between_two() {
    let folder =
        Folder::with("a.log", "{\"id.orig_h\":\"192.0.2.1\"}\n{\"id\":{\"orig_h\":\"192.0.2.2\"}}\n");
    assert_eq!(folder.run("top a.log -k id.orig_h").text(), "1\t192.0.2.1\n1\t192.0.2.2\n");
    folder.run("distinct a.log -k id.resp_h").fails(&["id.resp_h", "id.orig_h"]);
}

#[test]
fn a_count_is_never_above_the_records() {
    let folder = Folder::new();
    let answer = folder.pipe(seq(1..=500), "distinct --output json").json();
    assert_eq!((&answer["rows"][0]["distinct"], &answer["exact"]), (&json!(500), &json!(true)));
    for seed in 0..8 {
        let line = format!("distinct --error 0.05 --seed {seed} --output json");
        assert!(folder.pipe(seq(1..=5_000), &line).json()["rows"][0]["upper"].as_u64().unwrap() <= 5_000);
    }
}

#[test]
fn groups_cannot_escape_the_budget() {
    Folder::with("a", seq(1..=500_000)).run("distinct a --by 1 --memory 1MiB").fails(&["--memory"]);
}

#[test]
fn flat_data_is_not_passed_off_as_a_ranking() {
    let folder = Folder::with("a", seq(1..=200_000).repeat(2) + "7\n");
    let run = folder
        .run("top a -n 1 --memory 64KiB --one-pass --output json")
        .says(&["rank is not assured", "--memory"]);
    let budget = run.notes.split("--memory ").nth(1).unwrap().split(' ').next().unwrap().to_owned();
    let answer = run.json();
    let row = &answer["rows"][0];
    let truth = if row["key"] == "7" { 3 } else { 2 };
    assert!((row["lower"].as_u64().unwrap()..=row["upper"].as_u64().unwrap()).contains(&truth), "{answer}");
    assert_eq!(answer["exact"], false);

    let answer = folder.run(&format!("top a -n 1 --memory {budget} --one-pass --output json")).json();
    assert_eq!(answer["rows"], json!([{"key": "7", "count": 3, "lower": 3, "upper": 3}]));
    assert_eq!(answer["exact"], true);
}

#[test]
fn a_table_says_that_it_stops() {
    let folder = Folder::new();
    assert_eq!(folder.pipe(seq(1..=12), "top").says(&["10 of 12 records"]).text().lines().count(), 10);
    assert_eq!(folder.pipe(seq(1..=10), "top").exits(0).notes, "");
    folder.pipe(seq(1..=12), "top -k 1 --value 1").exits(0).says(&["stop at 10 keys"]);
    folder.pipe(seq(1..=12), "persistent --every file").exits(0).says(&["10 of 12 records"]);
}

#[test]
fn a_byte_order_mark_is_not_part_of_a_name() {
    let folder = Folder::with("a.csv", b"\xEF\xBB\xBFhost,n\r\na,1\r\na,2\r\n");
    assert_eq!(folder.run("distinct a.csv -k host").text(), "1\n");
    assert_eq!(folder.run("top a.csv -k n").text(), "1\t1\n1\t2\n");
}

#[test]
fn every_gzip_member_is_read() {
    let both = [gzip("a\n"), gzip("b\n")].concat();
    let folder = Folder::with("a.gz", &both);
    assert_eq!(folder.run("distinct a.gz").text(), "2\n");
    folder.pipe(&both[..both.len() - 4], "distinct").fails(&["standard input"]);
}

#[test]
fn bytes_need_not_be_utf8() {
    let top = Folder::new().pipe(b"caf\xE9\ncaf\xE8\ncaf\xE9\n", "top").exits(0);
    assert_eq!(top.bytes, b"2\tcaf\xE9\n1\tcaf\xE8\n");
}

#[test]
fn late_records_count() {
    let top = Folder::new().pipe("a 86500\nb 86600\na 86300\n", "persistent -k 1 -t 2 --every 1d");
    assert_eq!(top.text(), "2\ta\n1\tb\n");
}

#[test]
fn stamps_without_a_year_cross_new_year() {
    let log = "Dec 31 23:59:58 a x\nJan  1 00:00:03 a x\nDec 31 23:59:59 a x\n";
    let answer = Folder::new().pipe(log, "persistent -k 4 --every 1d --output json").json();
    let row = &answer["rows"][0];
    let [first, last] =
        ["first", "last"].map(|end| row[end].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert_eq!((&row["periods"], last.as_second() - first.as_second()), (&json!(2), 86_400));
}

#[test]
fn a_hosts_file_gives_its_names() {
    let hosts = "0.0.0.0 a.example # note\n#0.0.0.0 b.example\n0.0.0.0\tc.example d.example\r\n";
    let folder = Folder::with("hosts.txt", hosts);
    folder.run("filter build hosts.txt -o f.tamis").exits(0).says(&["3 keys as list"]);
    let found =
        folder.pipe("a.example\nb.example\nc.example\nd.example\n0.0.0.0\nnote\n", "filter query f.tamis");
    assert_eq!(found.text(), "a.example\nc.example\nd.example\n");
}

#[test]
fn a_filter_is_never_overfilled() {
    let folder = Folder::new();
    folder
        .pipe(seq(1..=100_000), "filter build --kind bloom --capacity 1000 -o f.tamis")
        .fails(&["full", "--capacity"]);
    assert!(!folder.path("f.tamis").exists());
    folder.pipe(seq(1..=100_000), "filter build --capacity 1000 -o f.tamis").exits(0);
    let matched: u64 =
        folder.pipe(seq(1..=300_000), "filter query f.tamis -c").text().trim().parse().unwrap();
    assert!((100_000..100_250).contains(&matched), "{matched}");
}
