//! The flags of the four questions reach the engine.

use crate::support::{Folder, VISITS, access_line, gzip, seq};

#[test]
fn files_folders_archives_and_pipes_are_one_input() {
    let folder = Folder::with("logs/a.gz", gzip(seq(1..=3)));
    folder.write("logs/old/b.zst", zstd::encode_all(seq(3..=5).as_bytes(), 1).unwrap());
    folder.write("c", seq(5..=6));
    assert_eq!(folder.pipe("7\n", "distinct logs c -").text(), "7\n");
}

#[test]
fn each_file_can_be_a_period() {
    let folder = Folder::with("mon", "a\nb\nb\nb\n");
    folder.write("tue", "a\nc\n");
    assert_eq!(folder.run("persistent mon tue --every file --min 2").text(), "2\ta\n");
    assert_eq!(folder.run("top mon tue --every file -n 1").text(), "mon\t3\tb\ntue\t1\ta\n");
}

#[test]
fn weight_lets_the_count_decide() {
    let folder = Folder::with("v.csv", VISITS);
    assert_eq!(folder.run("persistent v.csv -k host --every 1h -n 1").text(), "3\ta\n");
    assert_eq!(folder.run("persistent v.csv -k host --every 1h -n 1 --weight 5").text(), "1\tb\n");
}

#[test]
fn only_persistent_defaults_to_the_client() {
    let log = [access_line("192.0.2.1", 1, "/a"), access_line("192.0.2.1", 2, "/b")].concat();
    let folder = Folder::with("access.log", log);
    assert_eq!(folder.run("persistent access.log --every 1h").text(), "2\t192.0.2.1\n");
    assert_eq!(folder.run("distinct access.log").text(), "2\n");
}

#[test]
fn a_time_zone_moves_the_periods() {
    let folder = Folder::with("v.csv", VISITS);
    assert_eq!(folder.run("persistent v.csv -k host --every 1d -n 1").text(), "1\ta\n");
    assert_eq!(folder.run("persistent v.csv -k host --every 1d -n 1 --timezone -01:00").text(), "2\ta\n");
}

#[test]
fn conditions_and_groups_narrow_an_answer() {
    let folder = Folder::with("v.csv", VISITS);
    assert_eq!(folder.run("top v.csv -k host --where 'ms>15' --where host!=c").text(), "2\ta\n2\tb\n");
    let medians = folder.run("quantiles v.csv --value ms -q 0.5 --by host").text();
    assert_eq!(medians, "a\t0.5\t40\nb\t0.5\t20\nc\t0.5\t600\n");
    folder.run("top v.csv -k host --where host=z").exits(0).says(&["left out all 8 records"]);
}

#[test]
fn a_table_can_be_described_by_flags() {
    let folder = Folder::with("t.txt", "x|1,5\ny|2,25\nx|1\n");
    let sums = folder.run("top t.txt -k 1 --value 2 --delimiter '|' --no-header --decimal ,");
    assert_eq!(sums.text(), "2.5\tx\n2.25\ty\n");
    assert_eq!(folder.run("distinct t.txt -k 1 --delimiter '|' --header").text(), "2\n");
    assert_eq!(folder.pipe("a b\tc\n", r"top -k 1 --delimiter '\t' --no-header").text(), "1\ta b\n");
}

#[test]
fn missing_and_skipped_records_are_told() {
    let folder = Folder::with("a.jsonl", "{\"k\":1}\n{\"k\":null}\n{\"k\":\n{\"k\":2}\n");
    let run = folder.run("distinct a.jsonl -k k --output json");
    let answer = run.says(&["1 record not counted", "skipped 1 record", "a.jsonl:3:"]).json();
    assert_eq!([&answer["records"], &answer["missing"], &answer["skipped"]], [3, 1, 1]);
    folder.run("distinct a.jsonl -k k --strict").fails(&["a.jsonl:3:"]);
}

#[test]
fn empty_input_has_an_empty_answer() {
    let folder = Folder::new();
    assert_eq!(folder.run("distinct").text(), "0\n");
    for question in ["top", "quantiles", "persistent --every 1h"] {
        assert_eq!(folder.run(question).text(), "");
        assert_eq!(folder.run(&format!("{question} --output table")).text(), "");
        assert_eq!(folder.run(&format!("{question} --output json")).json()["records"], 0);
    }
    assert!(folder.run("scan --output table").text().starts_with("0 records"));
}

#[test]
fn a_second_pass_makes_counts_exact() {
    let noise = |from: u64| seq(from..=from + 99) + "often\n";
    let folder = Folder::with("a", (0..2_000).map(|block| noise(block * 100)).collect::<String>());
    for threads in [1, 3] {
        let answer =
            folder.run(&format!("top a -n 1 --memory 256KiB --threads {threads} --output csv")).text();
        assert_eq!(answer, "key,count,lower,upper\noften,2000,2000,2000\n");
    }
}

#[test]
fn a_line_of_blanks_is_no_record() {
    assert_eq!(Folder::new().pipe("a\n \t\n\n a\n  \r\na\n", "top").text(), "2\ta\n1\t a\n");
}
