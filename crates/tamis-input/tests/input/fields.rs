//! Composite keys, `--pattern`, `--where`, and options that make no sense.

use tamis_input::{Column, Options};

use crate::support::{file, float, text};

#[test]
fn a_composite_key_is_joined_by_tabs_and_escaped() {
    let long = "y".repeat(100);
    let table = format!("a,b,\"c,d\"\nx,{long},1\n\"x\ty\",z\\,2\nx,,3\n");
    let case = file("t.csv", table).ask([text("a,b"), text("c,d"), text("2,c,d"), text("a")]);
    assert_eq!(case.rows(), [&format!("x\t{long}|1|{long}\t1|x"), "x\\ty\tz\\\\|2|z\\\\\t2|x\ty", "|3||x"]);
}

#[test]
fn a_pattern_adds_fields_and_leaves_out_other_records() {
    let log = b"fail from caf\xe9 port 22\nok\nfail from \xc3\xa9t\xc3\xa9\n";
    let case = file("log", log)
        .with(|options| options.pattern = Some(r"from (?<who>\S+)( port (?<port>\d+))?".into()));
    let (rows, tally) = case.ask([text("who"), float("port"), text("1")]).read();
    assert_eq!(rows, ["caf\\xe9|22|fail", "été||fail"]);
    assert_eq!((tally.records, tally.unmatched, tally.skipped), (2, 1, 0));
}

#[test]
fn conditions_compare_text_numbers_and_times() {
    let table = "k,n,day\na,9,2024-03-01\nb,10,2024-03-02\nab,,2024-03-03\na-long-key,200,\n";
    let cases: [(&[&str], &[&str]); 12] = [
        (&["k=a"], &["a"]),
        (&["k = a-long-key"], &["a-long-key"]),
        (&["k!=a"], &["b", "ab", "a-long-key"]),
        (&["n="], &["ab"]),
        (&["k~^a.$"], &["ab"]),
        (&["k!~a"], &["b"]),
        (&["n>9"], &["b", "a-long-key"]),
        (&["n<=10"], &["a", "b"]),
        (&["k>ab"], &["b"]),
        (&["day>=2 March 2024"], &["b", "ab"]),
        (&["day<2024-03-03", "n>9"], &["b"]),
        (&["k=none"], &[]),
    ];
    for (conditions, kept) in cases {
        let case = file("t.csv", table)
            .with(|options| options.conditions = conditions.iter().map(|&text| text.into()).collect());
        let (rows, tally) = case.ask([text("k")]).read();
        assert_eq!(rows, kept, "{conditions:?}");
        assert_eq!(tally.unmatched, 4 - kept.len() as u64);
    }
}

#[test]
fn a_test_is_a_column_and_leaves_no_record_out() {
    let table = "k,n\na,9\nb,10\nab,\nc,x\nd,11\n";
    let case = file("t.csv", table).with(|options| options.conditions = vec!["k!=d".into()]);
    let (rows, tally) = case.ask([text("k"), Column::Test("n>9".into()), Column::Test("k~a".into())]).read();
    assert_eq!(rows, ["a|false|true", "b|true|false", "ab|false|true"]);
    assert_eq!((tally.unmatched, tally.skipped), (1, 1));
    file("t.csv", table).ask([Column::Test("n".into())]).fails(&["--if \"n\" compares nothing"]);
}

#[test]
fn a_bad_value_in_a_record_that_is_left_out_is_no_fault() {
    let table = "k,n\na,1\nb,x\nb,y\n";
    for conditions in [vec!["k=a"], vec!["n>0", "k=a"]] {
        let case = file("t.csv", table)
            .with(|options| options.conditions = conditions.iter().map(|&text| text.into()).collect());
        assert_eq!(case.with(|options| options.strict = true).ask([float("n")]).rows(), ["1"]);
    }
}

#[test]
fn a_bad_option_is_named() {
    let check =
        |flag, change: fn(&mut Options)| file("log", "a\n").with(change).ask([Column::Record]).fails(&[flag]);
    check("--pattern", |options| options.pattern = Some("(".into()));
    check("--where", |options| options.conditions = vec!["status".into()]);
    check("--encoding", |options| options.encoding = Some("klingon".into()));
    check("--timezone", |options| options.timezone = Some("Mars/Olympus".into()));
    check("--time-format", |options| options.time_format = Some("yyyy-MM-dd".into()));
    check("--decimal", |options| options.decimal = Some(b'x'));
    check("--delimiter", |options| options.delimiter = Some(b'"'));
}
