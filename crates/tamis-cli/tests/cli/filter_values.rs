//! What only a quotient filter does: values, `filter list` and `filter resize`.

use crate::support::{Folder, seq};

const AGES: &str = "name,age\nada,36\nbob,0\nada,7\nada,36\n";
const BUILD: &str = "filter build -o f.tamis --kind quotient -k name --value age";

fn ages() -> Folder {
    let folder = Folder::with("ages.csv", AGES);
    folder.run(&format!("{BUILD} ages.csv")).exits(0);
    folder
}

fn values(folder: &Folder) -> String {
    folder.pipe("ada\nbob\neve\n", "filter query f.tamis --values").text()
}

#[test]
fn values_are_stored_added_and_removed() {
    let folder = ages();
    assert_eq!(values(&folder), "7,36\tada\n0\tbob\n");
    let both = folder.pipe("name,x\nada,1\n", "filter query f.tamis -k name --values --counts").text();
    assert_eq!(both, "3\t7,36\tada,1\n");

    let edit = |verb: &str, rows: &str| {
        folder
            .pipe(format!("name,age\n{rows}"), &format!("filter {verb} f.tamis -k name --value age"))
            .exits(0)
    };
    edit("add", "eve,63\n");
    edit("remove", "ada,7\nada,36\nbob,1\n").says(&["removed 2"]);
    assert_eq!(values(&folder), "36\tada\n0\tbob\n63\teve\n");

    folder.pipe("bob\n", "filter learn f.tamis").exits(0);
    edit("remove", "bob,0\n").says(&["removed 0"]);
    assert_eq!(values(&folder), "36\tada\n63\teve\n");
    edit("add", "bob,2\n");
    assert_eq!(values(&folder), "36\tada\n0,2\tbob\n63\teve\n");
}

#[test]
fn the_bits_follow_the_input_unless_it_is_read_once() {
    let folder = ages();
    for (flags, bits) in [("", 6), ("--value-bits 9", 9), ("--capacity 10", 32)] {
        folder.pipe(AGES, &format!("{BUILD} {flags}")).exits(0);
        assert_eq!(folder.run("inspect f.tamis --output json").json()["value_bits"], bits);
        assert_eq!(values(&folder), "7,36\tada\n0\tbob\n");
    }
    for value in [0, u32::MAX] {
        folder.pipe(format!("name,age\nada,{value}\n"), BUILD).exits(0);
        assert_eq!(values(&folder), format!("{value}\tada\n"));
    }
}

#[test]
fn a_stream_and_a_file_of_repeated_pairs_give_one_filter() {
    let rows: String = (0..60_000).map(|row| format!("k{},{}\n", row % 5000, row % 20_000)).collect();
    let folder = Folder::with("many.csv", format!("name,age\n{rows}"));
    folder.run(&format!("{BUILD} many.csv --fpr 1e-7")).exits(0);
    let from_file = folder.read("f.tamis");
    folder.pipe(folder.read("many.csv"), &format!("{BUILD} --fpr 1e-7")).exits(0);
    assert!(from_file == folder.read("f.tamis"));
    let found = folder.pipe("k7\n", "filter query f.tamis --counts --values").text();
    assert_eq!(found, "12\t7,5007,10007,15007\tk7\n");
}

#[test]
fn a_bad_or_forgotten_value_changes_nothing() {
    let folder = ages();
    let before = folder.read("f.tamis");
    for (value, phrases) in [
        ("64", ["`eve`", "--value-bits 7"]),
        ("1.5", ["`eve`", "whole number"]),
        ("-1", ["`eve`", "whole number"]),
        ("4294967296", ["`eve`", "whole number"]),
        ("", ["`eve`", "no value"]),
        ("old", ["bad.csv:4", "old"]),
    ] {
        folder.write("bad.csv", format!("name,age\nada,7\nbob,0\neve,{value}\n"));
        let build = format!("{BUILD} --value-bits 6");
        for command in
            [&build, "filter add f.tamis -k name --value age", "filter remove f.tamis -k name --value age"]
        {
            folder.run(&format!("{command} bad.csv")).says(&["bad.csv"]).fails(&phrases);
        }
    }
    for verb in ["add", "remove"] {
        folder.pipe("bob\n", &format!("filter {verb} f.tamis")).fails(&["f.tamis", "--value"]);
    }
    assert!(before == folder.read("f.tamis"));
}

#[test]
fn other_filters_say_what_to_build() {
    let folder = ages();
    folder.run("filter build ages.csv -o g.tamis -k name --value age").fails(&["--kind quotient"]);
    for kind in ["quotient", "cuckoo"] {
        folder.run(&format!("filter build ages.csv -o g.tamis -k name --kind {kind}")).exits(0);
        folder.run("filter add g.tamis ages.csv -k name --value age").fails(&["--kind quotient"]);
        folder.run("filter query g.tamis ages.csv --values").fails(&["--kind quotient"]);
    }
    folder.run("filter list g.tamis").fails(&["cuckoo", "--kind quotient"]);
    folder.run("filter resize g.tamis --capacity 9").fails(&["cuckoo", "--kind quotient"]);
}

#[test]
fn entries_are_listed_in_order_in_every_form() {
    let folder = ages();
    let plain = folder.run("filter list f.tamis").text();
    let rows: Vec<Vec<u64>> =
        plain.lines().map(|line| line.split('\t').map(|cell| cell.parse().unwrap()).collect()).collect();
    let mut pairs: Vec<_> = rows.iter().map(|row| (row[1], row[2])).collect();
    pairs.sort_unstable();
    assert!(rows.is_sorted() && pairs == [(0, 1), (7, 1), (36, 2)], "{plain}");
    let csv = folder.run("filter list f.tamis --output csv").text();
    assert_eq!(csv, format!("fingerprint,value,count\n{}", plain.replace('\t', ",")));
    let json = folder.run("filter list f.tamis --output json").json();
    assert!(json["entries"] == 3 && json["rows"][2]["fingerprint"] == rows[2][0], "{json}");

    folder.pipe(seq(1..=1500), "filter build -o f.tamis --kind quotient --fpr 1e-7").exits(0);
    assert_eq!(folder.run("filter list f.tamis").text().lines().count(), 1500);
    assert!(folder.run("filter list f.tamis --output table").text().contains("and 500 more"));
}

#[test]
fn a_full_filter_is_resized_with_its_entries_and_exceptions() {
    let folder = Folder::new();
    folder.pipe(seq(1..=1000), "filter build -o f.tamis --kind quotient --capacity 1000").exits(0);
    folder.pipe("5\n", "filter learn f.tamis").exits(0);
    let (before, entries) = (folder.read("f.tamis"), folder.run("filter list f.tamis").text());
    folder.pipe(seq(1001..=4000), "filter add f.tamis").fails(&["tamis filter resize f.tamis --capacity"]);
    folder.run("filter resize f.tamis --capacity 100").fails(&["f.tamis", "unchanged"]);
    folder.run("filter resize f.tamis --capacity 1000000000").fails(&["f.tamis", "too short"]);
    assert!(before == folder.read("f.tamis"));

    folder.run("filter resize f.tamis --capacity 4000").exits(0).says(&["4,000 keys", "full is 0.00"]);
    assert_eq!(folder.run("filter list f.tamis").says(&["1 learnt key"]).text(), entries);
    folder.pipe(seq(1001..=4000), "filter add f.tamis").exits(0);
    assert_eq!(folder.pipe(seq(1..=4000), "filter query f.tamis -v").text(), "5\n");
}
