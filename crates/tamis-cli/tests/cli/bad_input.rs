//! Bad input ends in status 2 and an error that names the cause, and leaves files whole.

use crate::support::{Folder, VISITS, gzip, seq};

#[test]
fn an_unknown_column_lists_the_known_ones() {
    let folder = Folder::with("v.csv", VISITS);
    for line in [
        "distinct -k hots",
        "top -k host --value hots",
        "top -k host --by hots",
        "quantiles --value hots",
        "persistent -k host -t hots --every 1h",
        "scan -k hots",
        "filter build -k hots -o f.tamis",
    ] {
        folder.run(&format!("{line} v.csv")).fails(&["v.csv", "hots", "host", "ms"]);
    }
}

#[test]
fn a_bad_flag_is_named() {
    let folder = Folder::with("v.csv", VISITS);
    folder.run("top nowhere.log").fails(&["nowhere.log"]);
    folder.run("top v.csv --memory lots").fails(&["--memory"]);
    folder.run("top v.csv --format xml").fails(&["--format", "jsonl"]);
    folder.run("top v.csv --pattern '('").fails(&["--pattern"]);
    folder.run("top v.csv -n 0").fails(&["--rows"]);
    folder.run("quantiles v.csv --value ms -q 50").fails(&["from 0 to 1"]);
    folder.run("persistent v.csv -k host").fails(&["--every"]);
    folder.run("persistent v.csv -k host --every often").fails(&["--every"]);
    folder.run("quantiles v.csv --value host").fails(&["v.csv:2:"]);
    folder.run("").fails(&["Usage"]);
}

#[test]
fn a_truncated_archive_gives_no_answer_and_changes_no_file() {
    let folder = Folder::new();
    folder.pipe("a\n", "distinct --save d.tamis").exits(0);
    folder.pipe("a\n", "filter build --capacity 1000000 -o f.tamis").exits(0);
    let before = (folder.read("d.tamis"), folder.read("f.tamis"));
    let keys = seq(1..=100_000);
    for (name, archive) in [("a.gz", gzip(&keys)), ("a.zst", zstd::encode_all(keys.as_bytes(), 1).unwrap())] {
        folder.write(name, &archive[..archive.len() * 3 / 4]);
        for command in ["distinct --save d.tamis", "scan", "filter build -o f.tamis", "filter add f.tamis"] {
            assert_eq!(
                folder.run(&format!("{command} {name}")).exits(2).says(&[name, "truncated"]).bytes,
                b""
            );
        }
    }
    assert!((folder.read("d.tamis"), folder.read("f.tamis")) == before);
}

#[test]
fn a_damaged_or_foreign_summary_is_never_an_answer() {
    let folder = Folder::with("keys", seq(1..=2_000));
    folder.run("distinct keys --save d.tamis").exits(0);
    folder.run("filter build keys -o f.tamis").exits(0);
    let distinct = ["distinct bad.tamis", "inspect bad.tamis", "merge d.tamis bad.tamis -o d.tamis"];
    let filter =
        ["filter query bad.tamis keys", "filter add bad.tamis keys", "merge f.tamis bad.tamis -o f.tamis"];
    for (name, commands) in [("d.tamis", distinct), ("f.tamis", filter)] {
        let whole = folder.read(name);
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        let cut = whole[..whole.len() / 2].to_vec();
        for (bytes, cause) in
            [(flipped, "damaged"), (cut, "damaged"), (b"PK\x03\x04zip".into(), "not a Tamis file")]
        {
            folder.write("bad.tamis", &bytes);
            commands.iter().for_each(|line| folder.run(line).fails(&["bad.tamis", cause]));
            assert!(folder.read("bad.tamis") == bytes && folder.read(name) == whole);
        }
    }
}

#[test]
fn a_summary_answers_only_its_own_question() {
    let folder = Folder::new();
    folder.pipe("1\n", "quantiles --save q.tamis").exits(0);
    folder.run("top q.tamis").fails(&["q.tamis"]);
    folder.run("scan q.tamis").fails(&["q.tamis"]);
}

#[test]
fn an_input_is_never_overwritten() {
    let folder = Folder::with("logs/a.log", "a\n");
    for line in [
        "top logs/a.log --save ./logs/a.log",
        "distinct logs --save logs/a.log",
        "filter build logs -o logs/a.log",
    ] {
        folder.run(line).fails(&["a.log is not a Tamis file"]);
    }
    #[cfg(unix)]
    folder.shell("tamis top --save logs/a.log < logs/a.log").fails(&["a.log is not a Tamis file"]);
    assert_eq!(folder.read("logs/a.log"), b"a\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let folder = Folder::with("keys", seq(1..=50_000));
    folder.run("filter build keys -o f.tamis").exits(0);
    for command in
        ["top keys", "top keys --output table", "top keys -n 9000 --output csv", "scan keys --output json"]
            .into_iter()
            .chain(["filter query f.tamis keys", "inspect f.tamis", "completions bash", "man"])
    {
        folder.shell(&format!("tamis {command} > /dev/full")).fails(&["standard output", "No space left"]);
    }
    folder.run("distinct keys --save /dev/full").fails(&["/dev/full", "No space left"]);
}

#[test]
#[cfg(unix)]
fn a_save_that_runs_out_of_room_leaves_the_old_file() {
    let folder = Folder::with("keys", seq(1..=50_000));
    folder.run("filter build keys -o f.tamis").exits(0);
    let before = folder.read("f.tamis");
    for command in ["filter build keys -o", "filter add", "distinct keys --save", "merge f.tamis -o"] {
        folder.shell(&format!("ulimit -f 8; tamis {command} f.tamis")).fails(&["f.tamis", "File too large"]);
        assert!(folder.read("f.tamis") == before);
    }
    let mut left: Vec<_> =
        folder.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["f.tamis", "f.tamis.lock", "keys"]);
}

#[test]
fn a_summary_replaces_only_a_tamis_file() {
    let folder = Folder::with("keys", "a\n");
    folder.run("top keys --save t.tamis").exits(0);
    for command in ["top keys --save", "filter build keys -o", "merge t.tamis -o"] {
        for name in ["other.log", "damaged.tamis"] {
            folder.write(name, "precious\n");
        }
        let refused = folder.run(&format!("{command} other.log")).exits(2).says(&["not a Tamis file"]);
        assert_eq!((refused.bytes, folder.read("other.log")), (vec![], b"precious\n".to_vec()));
        assert!(
            folder.run(&format!("{command} no/x.tamis")).exits(2).says(&["no folder no"]).bytes.is_empty()
        );
        folder.run(&format!("{command} -")).fails(&["Name a file"]);
        assert!(!folder.path("-").exists() && !folder.path("other.log.lock").exists());
        folder.run(&format!("{command} damaged.tamis")).exits(0);
        folder.run("inspect damaged.tamis").exits(0);
    }
    folder.run("distinct keys --save d.tamis").exits(0);
    for inputs in ["t.tamis nowhere", "t.tamis d.tamis"] {
        folder.run(&format!("merge {inputs} -o t.tamis")).exits(2);
        assert!(!folder.path("t.tamis.lock").exists());
    }
}

#[test]
fn messages_blame_what_is_at_fault() {
    let folder = Folder::with("a.log", crate::support::access_line("192.0.2.1", 1, "/x"));
    folder.run("top a.log -k ip --value path").fails(&["not the number or time", "in field \"path\""]);
    folder.run("top a.log -t nonesuch").fails(&["--time has no effect", "--every"]);
    for flag in ["--threads", "-n"] {
        folder.run(&format!("top a.log {flag} 0")).fails(&["1 or more"]);
    }
    folder.pipe("a\n", "scan --memory 1").fails(&["the field does not fit"]);
}
