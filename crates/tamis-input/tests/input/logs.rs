//! Lines, words, lists and access logs.

use fastrand::Rng;
use tamis_input::{Column, Format};

use crate::support::{file, float, text};

#[test]
fn a_line_is_its_bytes_without_the_line_end() {
    let case = || file("keys", b"\xef\xbb\xbfcaf\xe9\r\n\n\r\ncaf\xe8\n a\rb \nlast").ask([Column::Record]);
    assert_eq!(case().rows(), ["caf\\xe9", "caf\\xe8", " a\rb ", "last"]);
    assert_eq!(case().ask([]).raw().rows(), ["caf\\xe9\r\n", "caf\\xe8\n", " a\rb \n", "last"]);
}

#[test]
fn numbered_fields_are_those_of_awk() {
    let mut rng = Rng::with_seed(1);
    let mut line = |_| {
        let piece = |_| ["a", "bc", " ", "\t", "  ", "0123456789012345678901234567890123"][rng.usize(..6)];
        (0..20).map(piece).collect::<String>()
    };
    let lines: Vec<_> = (0..300).map(&mut line).collect();
    for number in [1, 2, 5] {
        let expected = lines.iter().map(|line| line.split_ascii_whitespace().nth(number - 1).unwrap_or(""));
        let case = file("log", lines.join("\n")).ask([text(&number.to_string())]);
        assert_eq!(case.rows(), expected.collect::<Vec<_>>());
    }
    file("log", "a,b\nc,d\n").ask([text("2")]).fails(&["no field \"2\"", "--format"]);
}

#[test]
fn words_have_a_length_in_characters() {
    let case = || file("book", "  naïve\tcat.\r\n\nsat").with(|options| options.format = Some(Format::Words));
    assert_eq!(
        case().ask([Column::Record, text("word"), float("length")]).rows(),
        ["naïve|naïve|5", "cat.|cat.|4", "sat|sat|3"]
    );
    assert_eq!(case().raw().rows(), ["naïve\n", "cat.\n", "sat\n"]);
}

#[test]
fn hosts_files_and_commented_lists_give_their_names() {
    let list = |bytes| file("list", bytes).with(|options| options.lists = true).ask([Column::Record]);
    let hosts = "0.0.0.0 a.example # note\n#0.0.0.0 b.example\n0.0.0.0\tc.example d.example\r\n";
    assert_eq!(list(hosts).rows(), ["a.example", "c.example", "d.example"]);
    assert_eq!(list(hosts).ask([text("2")]).rows(), ["a.example", "c.example"]);
    assert_eq!(list("# feed\n192.0.2.1\t7\n  x.example/#top\n").rows(), ["192.0.2.1", "x.example/#top"]);
    assert_eq!(list("two words\nkey # kept\n").rows(), ["two words", "key # kept"]);
    assert_eq!(list("#rust\n#go\n").rows(), ["#rust", "#go"]);
    assert_eq!(file("list", "# feed\na\n").ask([Column::Record]).rows(), ["# feed", "a"]);
}

const STAMP: &str = "[01/Mar/2024:10:00:00 +0100]";

#[test]
fn access_logs_give_every_field() {
    let line = format!(r#"192.0.2.1 - ann lee {STAMP} "GET /a\"b HTTP/1.1" 404 17 "-" "x \"y\" z\\" 0.003"#);
    let names = ["ip", "user", "method", "path", "protocol", "status", "bytes", "referrer", "agent"];
    let case = file("access.log", line).ask(names.map(text).into_iter().chain([Column::Time(None)]));
    assert_eq!(
        case.rows(),
        [r#"192.0.2.1|ann lee|GET|/a\"b|HTTP/1.1|404|17|-|x \"y\" z\\|2024-03-01T09:00:00Z"#]
    );
    assert_eq!(case.open().schema().client.as_deref(), Some("ip"));
}

#[test]
fn any_client_is_a_client() {
    let starts = [
        "fe80::1%eth0",
        "192.0.2.7.pool.example.net",
        "[::1]",
        "example.org:443 192.0.2.7",
        "192.0.2.8, 10.0.0.1",
    ];
    let log = starts.map(|start| format!("{start} - - {STAMP} \"GET / HTTP/1.1\" 200 5\n")).concat();
    let clients = ["fe80::1%eth0", "192.0.2.7.pool.example.net", "[::1]", "192.0.2.7", "192.0.2.8"];
    assert_eq!(file("log", log).ask([text("ip")]).rows(), clients);
}

#[test]
fn junk_requests_are_records_without_a_path() {
    let ends = [
        r#""-" 408 -"#,
        r#""" 400 0"#,
        r#""\x16\x03\x01" 400 9"#,
        r#""GET /a b HTTP/1.1" 400 9"#,
        r#""GET /"x" HTTP/1.1" 200 1 "-" "cut"#,
    ];
    let log = ends.map(|end| format!("192.0.2.1 - - {STAMP} {end}\r\n")).concat();
    let case = file("log", log).ask([text("path"), text("status"), float("bytes"), text("agent")]);
    assert_eq!(case.rows(), ["|408||", "|400|0|", "|400|9|", "|400|9|", "/\"x\"|200|1|cut"]);
}

#[test]
fn other_lines_in_an_access_log_are_skipped_unless_they_are_most() {
    let good = format!("192.0.2.1 - - {STAMP} \"GET / HTTP/1.1\" 200 5\n");
    let (rows, tally) =
        file("log", format!("{good}\n192.0.2.1 - - {STAMP} \"GET\n{good}")).ask([text("ip")]).read();
    assert_eq!((rows.len(), tally.skipped), (2, 1));
    assert!(tally.examples[0].starts_with("log:3: "));
    file("log", format!("{good}x\ny\n")).ask([text("ip")]).fails(&["2 of 3 records", "access", "log:2:"]);
}
