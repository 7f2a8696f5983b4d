//! JSON lines, also against `serde_json`.

use fastrand::Rng;
use serde_json::{Value, json};
use tamis_input::Format;

use crate::support::{file, float, text};

#[test]
fn a_dotted_name_is_found_flat_or_nested_and_flat_wins() {
    let lines = r#"{"id.orig_h":"a"}
{"id":{"orig_h":"b"}}
{"id.orig_h":"c","id":{"orig_h":"x"}}
{"id":{"orig_h":"x"},"id.orig_h":"d"}
{"other":{"id":{"orig_h":"x"}},"id":[{"orig_h":"x"}]}"#;
    assert_eq!(file("conn.log", lines).ask([text("id.orig_h")]).rows(), ["a", "b", "c", "d", ""]);
    assert_eq!(file("log", r#"{"z":{"a.org":{"n":7}}}"#).ask([float("z.a.org.n")]).rows(), ["7"]);
}

#[test]
fn values_are_their_text() {
    let values = [
        r#""a\"\u00e9\ud83d\ude00\n""#,
        r#""\ud800""#,
        "1.50",
        "true",
        "null",
        "NaN",
        "[1, 2]",
        "[3]",
        r#"{"x":1}"#,
    ];
    let lines = values.map(|value| format!("{{ \"\\u006b\" : {value} }}\r\n")).concat();
    let texts = ["a\"é😀\n", "\\ud800", "1.50", "true", "", "", "[1, 2]", "[3]", r#"{"x":1}"#];
    assert_eq!(file("log", lines).ask([text("K")]).rows(), texts);
}

#[test]
fn a_key_in_no_record_is_an_error() {
    let log = format!("{}{{\"late\":null}}\n", "{\"a\":1,\"b\":{\"c\":2}}\n".repeat(5000));
    file("log", &log).ask([text("never")]).fails(&["no field \"never\"", "\"a\", \"b.c\""]);
    assert_eq!(file("log", &log).ask([text("late")]).read().1.records, 5001);
}

#[test]
fn a_json_document_is_refused_with_a_way_out() {
    for document in ["[{\"a\":1},{\"a\":2}]", "[\n{\"a\":1},\n{\"a\":2}\n]\n", "{\n  \"a\": 1\n}\n"] {
        file("data.json", document).ask([text("a")]).fails(&["data.json", "jq -c"]);
    }
}

fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => json!(rng.i64(..) >> rng.u8(..64)),
        1 => json!(f64::from(rng.i16(..)) * 1e-9),
        2 => json!([json!(null), json!(true), json!(false)][rng.usize(..3)]),
        3 | 4 => json!(
            (0..rng.usize(..40))
                .map(|_| ['a', 'a', 'é', '"', '\\', '\n', '}'][rng.usize(..7)])
                .collect::<String>()
        ),
        5 => Value::Array((0..rng.usize(..3)).map(|_| value(rng, depth - 1)).collect()),
        _ => Value::Object(
            (0..rng.usize(..3)).map(|at| (["k", "x"][at].into(), value(rng, depth - 1))).collect(),
        ),
    }
}

#[test]
fn damaged_records_are_those_that_serde_json_refuses() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let (mut lines, mut expected, mut skipped) = (Vec::new(), Vec::new(), 0);
        for _ in 0..300 {
            let (depth, key) = (seed as u32 % 3, value(&mut rng, 0).to_string());
            let record = json!({"a": value(&mut rng, depth), "o": {"k": key}, "z": value(&mut rng, depth)});
            let mut line = record.to_string().into_bytes();
            let at = rng.usize(1..line.len());
            match rng.u8(..6) {
                0 if line[at].is_ascii() => line[at] = b"{}[]\":,\\0-. "[rng.usize(..12)],
                1 if line[at].is_ascii() => _ = line.remove(at),
                _ => {}
            }
            match serde_json::from_slice::<Value>(&line) {
                Ok(record) => expected.push(record["o"]["k"].as_str().unwrap_or("").to_owned()),
                Err(error) if error.to_string().contains("out of range") => continue,
                Err(_) => skipped += 1,
            }
            lines.push(line);
        }
        let case = file("log", lines.join(&b'\n')).with(|options| options.format = Some(Format::Jsonl));
        let (rows, tally) = case.ask([text("o.k")]).read();
        assert_eq!((rows, tally.skipped), (expected, skipped), "seed {seed}");
    }
}
