//! Pipes that close, pipes that stay open, and Ctrl-C.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::support::{Folder, Run, seq};

fn start(folder: &Folder, line: &str) -> Child {
    folder.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::with("keys", seq(1..=100_000));
    folder.run("filter build keys -o f.tamis").exits(0);
    let tops = ["plain", "csv", "json", "table"].map(|form| format!("top keys -n 50000 --output {form}"));
    for line in tops.iter().map(String::as_str).chain(["filter query f.tamis keys"]) {
        let mut child = start(&folder, line);
        drop(child.stdout.take());
        assert_eq!(Run::new(line, child.wait_with_output().unwrap()).exits(0).notes, "");
    }
}

#[test]
fn a_match_shows_while_the_stream_is_open() {
    let folder = Folder::new();
    folder.pipe("b\n", "filter build -o f.tamis").exits(0);
    let mut child = start(&folder, "filter query f.tamis");
    child.stdin.as_ref().unwrap().write_all(b"a\nb\n").unwrap();
    assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "b");
    assert!(child.wait().unwrap().success());
}

#[test]
fn ctrl_c_on_an_open_stream_prints_the_answer_so_far() {
    let window = "persistent --format csv -k key --every 1h --window 2";
    let hours = "time,key\n1700000000,a\n1700003600,a\n";
    for (line, head, body, answer) in
        [("distinct", "", "a\nb\nc\n", "3\n"), (window, hours, "1700007200,a\n", "2\ta\n")]
    {
        let mut child = start(&Folder::new(), line);
        // This is far more than pipes and buffers hold, so once it is written the counting has begun.
        let mut stream = child.stdin.take().unwrap();
        stream.write_all([head, &body.repeat(2_000_000)].concat().as_bytes()).unwrap();
        assert!(
            Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
        );
        let run = Run::new(line, child.wait_with_output().unwrap());
        assert_eq!(run.says(&["answer so far"]).text(), answer);
    }
}
