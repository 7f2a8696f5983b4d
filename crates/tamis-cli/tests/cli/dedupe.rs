//! `tamis dedupe`.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::{Folder, VISITS, gzip, real_data, seq};

/// What `awk '!seen[$0]++'` prints.
fn awk(text: &[u8]) -> Vec<u8> {
    let mut seen = HashSet::new();
    let lines =
        text.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line));
    lines.filter(|line| seen.insert(*line)).flat_map(|line| [line, b"\n"].concat()).collect()
}

#[test]
fn prints_what_awk_prints() {
    let many: String =
        (0..200_000u64).map(|line| format!("{}\n", "x ".repeat((line * line % 47) as usize))).collect();
    let numbers: String = (0..300_000u64).map(|line| format!("{}\n", line * line % 100_003)).collect();
    let texts: [&[u8]; 11] = [
        b"",
        b"\n\n",
        b"\n \nb\n\na\n \n\t\nb",
        b"a\r\na\n\r\na\r\nb\r",
        b"caf\xe9\ncaf\xe8\ncaf\xe9\n\0\n",
        b"\xef\xbb\xbfa\nb\na\n",
        b"42\n042\n42.0\n42\n-0\n0\n",
        b"{\"a\":1}\n{\"a\":1}\nx\ny\nz\nx\n",
        b"# list\n# list\n0.0.0.0 a b\n",
        many.as_bytes(),
        numbers.as_bytes(),
    ];
    for text in texts {
        let folder = Folder::with("in.log", text);
        assert!(
            folder.run("dedupe in.log in.log").exits(0).bytes == awk(text),
            "{:?}",
            text.escape_ascii().take(60).map(char::from).collect::<String>()
        );
        assert!(folder.pipe(text, "dedupe --threads 3").exits(0).bytes == awk(text));
    }
    let table = b"Report\n\nhost,n\na,1\n\nhost,n\nb,2\nbad\nbad\na,1\nc,3\nd,4\n";
    for table in [&table[..], b"name,city\nann,paris\nann,paris\n", b"\n\nid,n\n1,2\n\n,\n,\nk,m,x\n1,2\n"] {
        assert_eq!(Folder::with("in.csv", table).run("dedupe in.csv").exits(0).bytes, awk(table));
    }
    let folder = Folder::with("in.csv", "id,n\n\"a\nb\",1\n\"a\nc\",1\n\"a\nb\",1\n");
    assert_eq!(folder.run("dedupe in.csv --state s").text(), "id,n\n\"a\nb\",1\n\"a\nc\",1\n");
    assert_eq!(folder.run("dedupe in.csv --state s").text(), "id,n\n");
}

#[test]
fn a_key_keeps_the_header_and_passes_on_what_has_none() {
    let folder = Folder::with(
        "in.csv",
        "host,n\r\na,1\r\n,2\r\n\"b\nb\",3\r\na,4\r\nbad\r\n,2\r\n\"b\nb\",5\r\nc,6\r\n",
    );
    let run = folder.run("dedupe in.csv -k host").says(&["2 records without a key", "in.csv:7"]);
    assert_eq!(run.text(), "host,n\r\na,1\r\n,2\r\n\"b\nb\",3\r\nbad\r\n,2\r\nc,6\r\n");
    folder.write("visits.csv.gz", gzip(VISITS));
    assert_eq!(folder.run("dedupe visits.csv.gz -k host --where 'ms>20'").text().lines().count(), 4);
}

#[test]
fn a_state_remembers_across_runs_in_one_meaning() {
    let folder = Folder::new();
    for (flags, state) in [("", "exact"), ("--fpr 0.000001", "filter"), ("--similar 0.9", "similar")] {
        let line = format!("dedupe --state {state} {flags}");
        assert_eq!(folder.pipe("a\nb\na\n", &line).text(), "a\nb\n");
        assert_eq!(folder.pipe("b\nc\n", &line).text(), "c\n");
    }
    folder.pipe("a\n", "dedupe --state filter").fails(&["filter", "--fpr 0.000001"]);
    folder.pipe("a\n", "dedupe --state similar --similar 0.5").fails(&["--similar 0.9"]);
    folder.pipe("a\n", "dedupe --state exact --seed 3").fails(&["seeds differ"]);
    assert_eq!(folder.pipe("c\nd\n", "dedupe --state exact --fpr 0.001").text(), "d\n");
    folder.write("notes", "mine");
    folder.pipe("a\n", "dedupe --state notes").fails(&["not a Tamis file"]);
}

#[test]
fn a_run_that_is_killed_or_fails_remembers_no_unwritten_record() {
    let folder = Folder::with("all", seq(1..=300_000));
    assert_eq!(folder.pipe("1\n", "dedupe --state s").text(), "1\n");
    let mut child =
        folder.command("dedupe --state s").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"1\n2\n3\n").unwrap();
    assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "2");
    child.kill().and_then(|()| child.wait()).unwrap();
    let stopped = folder.run("dedupe all --state s --memory 1MiB").exits(2).says(&["--fpr", "--memory"]);
    assert!(seq(2..=300_000).as_bytes().starts_with(&stopped.bytes) && stopped.bytes.len() > 100_000);
    if cfg!(target_os = "linux") {
        folder.shell("tamis dedupe all --state s > /dev/full").fails(&["standard output"]);
        assert_eq!(folder.shell("tamis dedupe all --state s | head -n 1").text(), "2\n");
    }
    assert!(folder.run("dedupe all --state s").text() == seq(2..=300_000));
}

#[test]
fn similar_records_are_dropped() {
    let lines = [
        "09:00 disk sda1 on host alpha is nearly full, please act now\n",
        "09:05 disk sda1 on host alpha is nearly full, please act now\n",
        "09:07 host beta is down\n",
    ];
    assert_eq!(
        Folder::new().pipe(lines.concat(), "dedupe --similar 0.8").text(),
        [lines[0], lines[2]].concat()
    );
}

#[test]
fn real_files_give_what_awk_gives() {
    let Some(data) = real_data() else { return };
    let script = format!(
        r#"for f in {data}/logs/*.log {data}/web/iis*.log; do tamis dedupe "$f" > ours && LC_ALL=C awk '!seen[$0]++' "$f" | cmp - ours || exit 1; done"#
    );
    Folder::new().shell(&script).exits(0);
}
