//! `tamis diff`.

use serde_json::{Value, json};

use crate::support::{Folder, seq};

fn sides() -> Folder {
    let folder = Folder::with("a", seq(1..=100_000) + &seq(1..=10) + &"long".repeat(100));
    folder.write("b", seq(3..=100_001).replace('\n', "\r\n"));
    folder
}

fn expected() -> String {
    format!("<\t1\n<\t2\n<\t{}\n>\t100001\n", "long".repeat(100))
}

#[test]
fn lists_each_sides_keys_in_order_on_any_budget() {
    let folder = sides();
    for flags in ["", "--memory 1KiB --threads 3"] {
        assert_eq!(folder.run(&format!("diff a b {flags}")).exits(1).bytes, expected().as_bytes());
        let mut keys: Vec<_> = (4..=100_001).map(|key| format!(">\t{key}\n")).collect();
        keys.sort_by(|a, b| a.trim_end().cmp(b.trim_end()));
        assert!(folder.pipe("3\n", &format!("diff - b {flags}")).exits(1).bytes == keys.concat().as_bytes());
    }
    assert_eq!(folder.run("diff a a").text(), "");
    folder.run("diff a").fails(&["two inputs"]);
    folder.run("diff - -").fails(&["standard input"]);
}

#[test]
fn keys_come_from_any_format_and_go_to_any_form() {
    let folder = Folder::with("a.csv", "id,n\n=x,1\ny,2\n,3\n");
    folder.write("b.jsonl", "{\"id\":\"y\"}\n{\"id\":7}\n");
    let run = |form| folder.run(&format!("diff a.csv b.jsonl -k id --output {form}")).exits(1).bytes;
    assert_eq!(run("csv"), b"side,key\n<,'=x\n>,7\n");
    let rows = json!([{"side": "<", "key": "=x"}, {"side": ">", "key": "7"}]);
    let object = json!({"records": 5, "missing": 1, "skipped": 0, "exact": true, "rows": rows});
    assert_eq!(serde_json::from_slice::<Value>(&run("json")).unwrap(), object);
    assert!(run("table").ends_with(b"1 key only in the first, 1 only in the second\n"));
}

#[test]
fn a_small_summary_stands_in_for_either_side() {
    let folder = sides();
    folder.run("diff a --save a.tamis --expect 10").exits(0);
    folder.run("diff b --save b.tamis").exits(0);
    assert!(folder.read("a.tamis").len() < 10_000 && folder.read("b.tamis").len() < 60_000);
    for sides in ["a.tamis b", "a b.tamis", "a.tamis b.tamis"] {
        assert_eq!(folder.run(&format!("diff {sides}")).exits(1).bytes, expected().as_bytes());
    }
    let run = folder.pipe(seq(1..=90_000), "diff a.tamis -").exits(2);
    assert!(run.says(&["a.tamis", "too small", "--expect"]).bytes.is_empty());
    folder.run("distinct a --save count.tamis").exits(0);
    folder.run("diff count.tamis b").fails(&["count.tamis", "diff --save"]);
}

#[test]
fn a_key_in_two_merged_summaries_is_no_difference() {
    let folder = Folder::with("all", "a\nb\nd\n");
    folder.pipe("a\nb\n", "diff --save 1.tamis").exits(0);
    folder.pipe("b\nc\n", "diff --save 2.tamis").exits(0);
    folder.run("merge 1.tamis 2.tamis -o both.tamis").exits(0);
    assert_eq!(folder.run("diff both.tamis all").exits(1).bytes, b"<\tc\n>\td\n");
    folder.run("diff both.tamis 1.tamis").exits(1).says(&["merged"]);
    folder.pipe("a\nc\n", "diff both.tamis -").fails(&["keys in common"]);
    folder.run("diff 1.tamis all --seed 3").fails(&["seeds differ"]);
    folder.run("diff all --save big.tamis --expect 2000000").fails(&["--memory"]);
}
