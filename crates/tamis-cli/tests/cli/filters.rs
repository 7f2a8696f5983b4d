//! `tamis filter build`, `query` and `add`.

use crate::support::{Folder, access_line, seq};

/// A folder in which `f.tamis` holds `keys`.
fn filter_of(keys: &str) -> Folder {
    let folder = Folder::new();
    folder.pipe(keys, "filter build -o f.tamis --fpr 1e-7").exits(0);
    folder
}

fn fact(folder: &Folder, name: &str) -> f64 {
    folder.run("inspect f.tamis --output json").json()[name].as_f64().unwrap()
}

#[test]
fn every_key_is_found_and_others_at_the_stated_rate() {
    let folder = Folder::with("keys", seq(1..=100_000));
    folder.run("filter build keys -o f.tamis").exits(0).says(&["100,000 keys as lines"]);
    assert_eq!(folder.run("filter query f.tamis keys -c").text(), "100000\n");
    let wrong: f64 =
        folder.pipe(seq(100_001..=1_100_000), "filter query f.tamis -c").text().trim().parse().unwrap();
    let expected = 1e6 * fact(&folder, "fpr");
    assert!(
        expected < 1_000.0 && (wrong - expected).abs() < 4.5 * expected.sqrt(),
        "{wrong} against {expected}"
    );
}

#[test]
fn the_size_follows_the_distinct_keys_however_they_come() {
    // More hashes than a stream keeps in memory.
    let keys = seq(1..=20_000).repeat(30);
    let folder = Folder::with("keys", &keys);
    folder.run("filter build keys -o f.tamis --kind bloom --threads 1").exits(0);
    assert!((22_000.0..24_000.0).contains(&fact(&folder, "capacity")));
    folder.run("filter build keys -o threads.tamis --kind bloom --threads 4").exits(0);
    folder.pipe(&keys, "filter build -o pipe.tamis --kind bloom").exits(0);
    assert!(
        folder.read("threads.tamis") == folder.read("f.tamis")
            && folder.read("pipe.tamis") == folder.read("f.tamis")
    );
}

#[test]
fn bits_per_key_set_the_size() {
    let folder = Folder::with("keys", seq(1..=100_000));
    for flags in ["", "--capacity 100000"] {
        folder.run(&format!("filter build keys -o f.tamis --bits-per-key 8 {flags}")).exits(0);
        assert!((fact(&folder, "bytes") / 100_000.0 - 1.0).abs() < 0.02);
    }
    folder.run("filter build keys -o f.tamis --bits-per-key 8 --fpr 0.01").fails(&["--fpr"]);
    folder.run("filter build keys -o f.tamis --fpr 1.5").fails(&["at most 1"]);
}

#[test]
fn records_keep_their_bytes_and_their_order() {
    let folder = filter_of(&(0..50_000).map(|n| format!("{}\n", 3 * n)).collect::<String>());
    let record = |n: u32| [format!("{n},\"two\r\nlines\", caf").as_bytes(), b"\xE9\r\n"].concat();
    let table = |keep: fn(&u32) -> bool| {
        [b"id,note,place\r\n".to_vec(), (0..150_000).filter(keep).flat_map(record).collect()].concat()
    };
    folder.write("t.csv", table(|_| true));
    let query = |flags: &str| folder.run(&format!("filter query f.tamis t.csv -k id {flags}")).exits(0).bytes;
    assert!(query("--threads 4") == table(|n| n % 3 == 0));
    assert!(query("--threads 4 -v") == table(|n| n % 3 != 0));
    assert_eq!(query("-v -c"), b"100000\n");
}

#[test]
fn files_share_one_header_and_never_a_line() {
    let folder = filter_of("a\n");
    folder.write("1.csv", "k,n\na,1");
    folder.write("2.csv", "k,n\nb,2\na,3");
    assert_eq!(folder.run("filter query f.tamis 1.csv 2.csv -k k").text(), "k,n\na,1\na,3\n");
}

#[test]
fn an_access_log_is_matched_by_its_client() {
    let (listed, other) = (access_line("192.0.2.1", 1, "/"), access_line("192.0.2.2", 1, "/"));
    assert_eq!(filter_of("192.0.2.1\n").pipe(other + &listed, "filter query f.tamis").text(), listed);
}

#[test]
fn a_hosts_line_is_printed_once() {
    let line = "0.0.0.0 a.example b.example\n";
    assert_eq!(
        filter_of("a.example\nb.example\n").pipe(line, "filter query f.tamis --format list").text(),
        line
    );
}

#[test]
fn no_match_is_status_one() {
    let folder = filter_of("a\n");
    assert_eq!(folder.pipe("b\n", "filter query f.tamis").exits(1).bytes, b"");
    assert_eq!(folder.pipe("a\n", "filter query f.tamis -v -c").exits(1).bytes, b"0\n");
    assert_eq!(filter_of("").pipe("a\n", "filter query f.tamis").exits(1).bytes, b"");
}

#[test]
fn inverting_passes_on_records_without_a_key() {
    let (folder, others) = (filter_of("a\n"), "{\"k\":\"b\"}\n{\"j\":1}\n{\"k\":\n");
    folder.write("a.jsonl", format!("{{\"k\":\"a\"}}\n{others}"));
    assert_eq!(folder.run("filter query f.tamis a.jsonl -k k -v").text(), others);
}

#[test]
fn a_failure_on_one_thread_releases_the_others() {
    let folder = filter_of("a\n");
    let good = "{\"k\":\"a\"}\n".repeat(100_000);
    folder.write("a.jsonl", format!("{good}{{broken\n{good}"));
    folder.run("filter query f.tamis a.jsonl -k k --strict --threads 4").fails(&["a.jsonl:100001:"]);
    folder.run("filter add f.tamis a.jsonl -k k --strict --threads 4").fails(&["a.jsonl:100001:"]);
}

#[test]
fn add_takes_a_modest_number_of_keys_and_refuses_too_many() {
    let folder = Folder::new();
    folder.pipe(seq(1..=5_000), "filter build --kind bloom -o f.tamis").exits(0);
    folder.pipe(seq(1..=6_000), "filter add f.tamis").exits(0);
    assert_eq!(folder.pipe(seq(1..=7_000), "filter query f.tamis -c").text(), "6000\n");
    let before = folder.read("f.tamis");
    folder.pipe(seq(1..=50_000), "filter add f.tamis").fails(&["full", "f.tamis is unchanged", "--capacity"]);
    assert_eq!(folder.read("f.tamis"), before);
}

#[test]
fn adds_at_the_same_time_lose_no_key() {
    let folder = filter_of("0\n");
    (1..=8).for_each(|key| folder.write(&format!("{key}.txt"), format!("{key}\n")));
    std::thread::scope(|scope| {
        for key in 1..=8 {
            let folder = &folder;
            scope.spawn(move || folder.run(&format!("filter add f.tamis {key}.txt")).exits(0));
        }
    });
    assert_eq!(folder.pipe(seq(0..=20), "filter query f.tamis").text(), seq(0..=8));
}

#[test]
fn filters_of_one_capacity_merge() {
    let folder = Folder::new();
    folder.pipe("x\n", "filter build --kind bloom -o f.tamis").exits(0);
    folder.pipe("a\n", "filter build --kind bloom --capacity 100 -o a.tamis").exits(0);
    folder.pipe("b\n", "filter build --kind bloom --capacity 100 -o b.tamis").exits(0);
    folder.run("merge a.tamis b.tamis -o both.tamis").exits(0);
    assert_eq!(folder.pipe("a\nb\nc\n", "filter query both.tamis").text(), "a\nb\n");
    folder.run("merge a.tamis f.tamis -o both.tamis").fails(&["sizes differ", "--capacity"]);
}

#[test]
fn a_filter_keeps_its_seed_and_needs_its_secret() {
    let folder = Folder::with("secret", "sixteen bytes or more");
    folder.pipe("a\n", "filter build -o f.tamis --seed 9 --secret-file secret").exits(0);
    folder.pipe("b\n", "filter add f.tamis --secret-file secret").exits(0);
    assert_eq!(folder.pipe("a\nb\nc\n", "filter query f.tamis --secret-file secret").text(), "a\nb\n");
    folder.pipe("a\n", "filter query f.tamis").fails(&["f.tamis", "--secret-file"]);
}

#[test]
fn a_summary_is_neither_a_filter_nor_records() {
    let folder = filter_of("a\n");
    folder.pipe("a\n", "top --save top.tamis").exits(0);
    folder.pipe("a\n", "filter query top.tamis").fails(&["top.tamis", "not a filter"]);
    folder.pipe("a\n", "filter add top.tamis").fails(&["top.tamis", "not a filter"]);
    folder.run("filter add f.tamis top.tamis").fails(&["top.tamis is a saved summary"]);
}

#[test]
fn a_header_is_written_again_when_it_differs() {
    let folder = Folder::with("a.csv", "host,ms\nx,1\n");
    folder.write("b.csv", "ms,host\n2,x\n");
    folder.pipe("x\n", "filter build -o f.tamis").exits(0);
    let found = folder.run("filter query f.tamis a.csv b.csv b.csv a.csv -k host").text();
    assert_eq!(found, "host,ms\nx,1\nms,host\n2,x\n2,x\nhost,ms\nx,1\n");
    folder.run("filter query f.tamis a.csv").exits(1).says(&["whole record", "\"host\", \"ms\""]);
}

#[test]
fn records_keep_their_encoding() {
    let folder = Folder::with("latin", b"caf\xe9\nother\n");
    folder.pipe("café\n", "filter build -o f.tamis").exits(0);
    assert_eq!(folder.run("filter query f.tamis latin --encoding latin1").exits(0).bytes, b"caf\xe9\n");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16 = |text: &str| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
        let found =
            folder.pipe(utf16("\u{feff}name,n\r\nother,1\r\ncafé,2\r\n"), "filter query f.tamis -k name");
        assert_eq!(found.exits(0).bytes, utf16("\u{feff}name,n\r\ncafé,2\r\n"));
    }
}
