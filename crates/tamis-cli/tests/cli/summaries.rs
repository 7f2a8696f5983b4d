//! Saved summaries: standing in for data, `merge` and `inspect`.

use serde_json::json;

use crate::support::{Folder, VISITS, gzip, seq};

const QUESTIONS: [(&str, &str); 5] = [
    ("distinct", "-k host"),
    ("top", "-k host"),
    ("top", "-k host --value ms"),
    ("persistent", "-k host --every 1h"),
    ("quantiles", "--value ms"),
];

/// The table of visits whole, and in two halves.
fn halves() -> Folder {
    let lines: Vec<_> = VISITS.split_inclusive('\n').collect();
    let folder = Folder::with("all.csv", VISITS);
    folder.write("a.csv", lines[..4].concat());
    folder.write("b.csv", [lines[0], &lines[4..].concat()].concat());
    folder
}

#[test]
fn summaries_answer_as_their_data_would() {
    let folder = halves();
    for (command, flags) in QUESTIONS {
        let whole = folder.run(&format!("{command} all.csv {flags} --output csv")).text();
        for half in ["a", "b"] {
            folder.run(&format!("{command} {half}.csv {flags} --save {half}.tamis")).exits(0);
        }
        folder.run("merge a.tamis b.tamis -o both.tamis").exits(0);
        for input in ["a.tamis b.tamis", "both.tamis", &format!("a.tamis b.csv {flags}")] {
            assert_eq!(
                folder.run(&format!("{command} {input} --output csv")).text(),
                whole,
                "{command} {input}"
            );
        }
    }
}

#[test]
fn a_summary_can_be_updated_in_place() {
    let folder = Folder::new();
    folder.pipe("a\nb\n", "top --save sum.tamis").exits(0);
    folder.pipe("b\n", "top sum.tamis - --save sum.tamis").exits(0);
    folder.pipe("c\n", "top --save more.tamis").exits(0);
    folder.run("merge sum.tamis more.tamis -o sum.tamis").exits(0);
    assert_eq!(folder.run("top sum.tamis").text(), "2\tb\n1\ta\n1\tc\n");
}

#[test]
fn merges_into_one_file_take_turns() {
    let folder = Folder::new();
    folder.pipe("a\n", "top --save sum.tamis").exits(0);
    folder.pipe("a\n", "top --save one.tamis").exits(0);
    let merges: Vec<_> =
        (0..8).map(|_| folder.command("merge sum.tamis one.tamis -o sum.tamis").spawn()).collect();
    assert!(merges.into_iter().all(|merge| merge.unwrap().wait().unwrap().success()));
    assert_eq!(folder.run("top sum.tamis").text(), "9\ta\n");
}

#[test]
fn a_refused_merge_names_the_difference_and_the_way_out() {
    let folder = halves();
    let refused = |first: &str, second: &str, phrases: &[&str]| {
        folder.run(&format!("{first} a.csv --save mon.tamis")).exits(0);
        folder.run(&format!("{second} b.csv --save tue.tamis")).exits(0);
        let before = folder.read("mon.tamis");
        folder
            .run("merge mon.tamis tue.tamis -o mon.tamis")
            .says(&["tue.tamis into mon.tamis"])
            .fails(phrases);
        assert_eq!(folder.read("mon.tamis"), before);
    };
    refused(
        "top -k host --seed 7",
        "top -k host --seed 42",
        &["(7 and 42)", "Rebuild tue.tamis with --seed 7"],
    );
    refused("top -k host", "distinct -k host", &["kinds differ", "same command"]);
    refused("top -k host", "top -k host --value ms", &["weighted-top", "Rebuild tue.tamis"]);
    refused(
        "persistent -k host --every 2h",
        "persistent -k host --every 3h",
        &["2h", "3h", "Rebuild tue.tamis"],
    );
}

#[test]
fn inspect_describes_a_summary_in_every_form() {
    let folder = Folder::new();
    folder.pipe(seq(1..=300), "distinct --seed 5 --save d.tamis").exits(0);
    let facts = folder.run("inspect d.tamis --output json").json();
    let expected = json!(["distinct", folder.read("d.tamis").len(), 300, 5]);
    assert_eq!(json!([facts["kind"], facts["bytes"], facts["keys"], facts["seed"]]), expected);
    assert!(folder.run("inspect d.tamis").text().contains("\nkeys\t300\n"));
    assert!(folder.run("inspect d.tamis --output csv").text().starts_with("name,value\nkind,distinct\n"));
    assert!(folder.run("inspect d.tamis --output table").text().starts_with("kind  "));
}

#[test]
fn a_secret_is_needed_to_open_what_it_hashed() {
    let folder = Folder::with("secret", "sixteen bytes or more");
    folder.write("other", "another sixteen bytes");
    folder.pipe("a\nb\n", "distinct --secret-file secret --save d.tamis").exits(0);
    assert_eq!(folder.pipe("b\nc\n", "distinct d.tamis - --secret-file secret").text(), "3\n");
    for command in ["distinct d.tamis", "inspect d.tamis", "merge d.tamis -o e.tamis"] {
        folder.run(command).fails(&["d.tamis", "--secret-file"]);
        folder.run(&format!("{command} --secret-file other")).fails(&["different secret"]);
    }
    folder.run("distinct --secret-file nowhere").fails(&["--secret-file nowhere"]);
}

#[test]
fn summaries_count_anywhere_in_a_folder() {
    let folder = Folder::with("in/today.log", "a\nb\n");
    folder.write("in/.DS_Store", "junk\n");
    folder.write("in/old/mon.tamis.lock", "");
    folder.pipe("a\na\n", "top --save in/old/mon.tamis").exits(0);
    folder.pipe("c\n", "top --save in/tue").exits(0);
    assert_eq!(folder.run("top in").says(&["2 saved summary files"]).text(), "3\ta\n1\tb\n1\tc\n");
    assert_eq!(folder.run("top in/old").text(), "2\ta\n");
    folder.run("top in --save in/old/all.tamis").fails(&["in a folder that is read"]);
    folder.run("filter build in -o f.tamis").fails(&["mon.tamis is a saved summary"]);
}

#[test]
fn a_summary_is_never_read_as_text() {
    let folder = Folder::new();
    folder.pipe("a\n", "distinct --save d.tamis").exits(0);
    folder.write("d.tamis.gz", gzip(folder.read("d.tamis")));
    folder.run("distinct d.tamis.gz").fails(&["it is a saved summary"]);
    folder.pipe(folder.read("d.tamis"), "distinct").fails(&["it is a saved summary"]);
    #[cfg(unix)]
    folder.shell("tamis distinct < d.tamis").fails(&["it is a saved summary"]);
}

#[test]
fn no_flag_is_ignored_beside_a_summary() {
    let folder = halves();
    folder.run("persistent all.csv -k host --every 1d --save p.tamis").exits(0);
    for every in ["", "--every 1d"] {
        folder.run(&format!("persistent p.tamis {every} --timezone +01:00")).fails(&["1d +01:00"]);
    }
    assert_eq!(folder.run("persistent p.tamis --timezone UTC -n 1").text(), "1\ta\n");
    folder.run("persistent p.tamis --pattern a").fails(&["no records for --pattern"]);

    folder.write("secret", "sixteen bytes or more");
    folder.pipe("a\nb\n", "distinct --secret-file secret --seed 7 --save d.tamis").exits(0);
    assert_eq!(folder.pipe("b\nc\n", "distinct d.tamis - --secret-file secret").text(), "3\n");
}

#[test]
fn records_that_a_summary_did_not_count_are_null() {
    let folder = halves();
    for ((command, flags), records) in QUESTIONS.into_iter().zip([json!(null), json!(8), json!(null)]) {
        folder.run(&format!("{command} all.csv {flags} --save s.tamis")).exits(0);
        assert_eq!(
            folder.run(&format!("{command} s.tamis --output json")).json().get("records"),
            Some(&records)
        );
    }
    assert!(folder.run("top s.tamis --output table").text().contains(" sum"));
}
