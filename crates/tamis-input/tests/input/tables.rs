//! Tables as people save them.

use tamis_input::{Column, FieldKind, Format};

use crate::support::{file, float, text};

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let forms = [
        "host,n\na,1\nb,2\n",
        "\u{feff}host,n\r\na,1\r\nb,2\r\n",
        "host,n\ra,1\rb,2",
        "host;n\na;1,0\nb;2,0\n",
        "host\tn\na\t1\nb\t2\n",
        "host|n\na|1\nb|2\n",
        "\"host\",\"n\"\n\"a\",\"1\"\n\"\",\"\"\n\"b\",\"2\"\n",
        "host, n\na, 1\nb, \"2\"\n",
        "HOST ,N \na,1\nb,2\n",
        "n,host\n1,a\n2,b\n",
        "host,n,\na,1,\nb,2,\n,,\n",
        "host,n\na,1,\nb,2,\n",
        "host,n,note\na,1\nb,2,x\n",
        "\n\nhost,n\n\na,1\n  \n,\nb,2\n\n",
        "Visits\n\nhost,n\na,1\nb,2\n",
        "Visits,\n,\nhost,n\na,1\nb,2\n",
        "Visits, March\n\nhost,n\na,1\nb,2\n",
        "Exported,2024-03-01\nBy,me\n\nhost,n,x\na,1,y\nb,2,y\nhost,n,x\n",
        "sep=;\nhost;n\na;1\nb;2\n",
        "Who,,How many\nhost,x,n\na,y,1\nb,y,2\n",
        "host,n\na,1\nhost,n\nb,2\n",
        "host,n\r\na,1\r\n\u{feff}host,n\r\nb,2\r\n",
    ];
    for form in forms {
        for name in ["t.csv", "T.CSV", "t.txt"] {
            assert_eq!(file(name, form).ask([text("host"), float("n")]).rows(), ["a|1", "b|2"], "{form:?}");
        }
    }
}

#[test]
fn a_clear_header_needs_no_name() {
    for form in
        ["host,n\na,1\nb,2\n", "Visits\n\nhost;n\na;1,5\nb;2,5\n", "host,mail\na,a@x.org\nb,b@x.org\n"]
    {
        assert_eq!(file("t.csv", form).ask([text("1")]).rows(), ["a", "b"], "{form:?}");
    }
    let case = file("t.csv", "\u{feff}host,n\r\na,1\r\n").ask([Column::Record]);
    assert_eq!(case.rows(), ["a,1"]);
    assert_eq!(case.open().schema().header.as_deref(), Some("\u{feff}host,n\r\n".as_bytes()));
}

#[test]
fn a_doubtful_header_is_an_error_that_a_flag_settles() {
    for form in ["ann,paris\nbob,rome\n", "ann,7\nbob,8\n"] {
        let case = || file("t.csv", form).ask([text("1")]);
        case().fails(&["t.csv", "--header", "--no-header"]);
        assert_eq!(case().with(|options| options.header = Some(true)).rows(), ["bob"]);
        assert_eq!(case().with(|options| options.header = Some(false)).rows(), ["ann", "bob"]);
    }
}

#[test]
fn content_makes_a_table_only_for_scan_or_a_name() {
    let case = || file("data", "host,n\na,1\n");
    assert_eq!(case().ask([Column::Record]).rows(), ["host,n", "a,1"]);
    assert_eq!(case().ask([text("1")]).rows(), ["host,n", "a,1"]);
    assert_eq!(case().with(|options| options.tables = true).open().schema().format, Format::Csv);
    assert_eq!(file("data", "host\na\nb\n").ask([text("host")]).rows(), ["a", "b"]);
    assert_eq!(file("t.csv", "tags\na;b\nc;d\n").ask([text("tags")]).rows(), ["a;b", "c;d"]);
    let prose = file("data", "Well, yes\nNo, not at all\nPerhaps\n").with(|options| options.tables = true);
    assert_eq!(prose.open().schema().format, Format::Lines);
}

#[test]
fn logs_that_hold_delimiters_are_not_taken_for_tables() {
    let zeek = "#separator \\x09\n#fields\tts\thost\n#types\ttime\tstring\n1\ta\n2\tb\n";
    let stamped = "2024-03-01 10:00:00 start;now\n2024-03-01 10:00:01 took;5\n2024-03-01 10:00:02 took;6\n";
    for log in [zeek, stamped] {
        assert_eq!(
            file("log", log).with(|options| options.tables = true).open().schema().format,
            Format::Lines
        );
    }
    file("log", zeek).ask([text("ts")]).fails(&["no field \"ts\""]);
}

#[test]
fn an_unknown_column_lists_the_known_ones() {
    for name in ["t.csv", "data"] {
        file(name, "host,n\na,1\n").ask([text("hots")]).fails(&[name, "\"hots\"", "\"host\", \"n\""]);
    }
    file("t.csv", "host,n\na,1\n").ask([text("3")]).fails(&["no field \"3\""]);
    file("a.csv", "host,n\na,1\n")
        .and("b.csv", "x,n\nb,2\n")
        .ask([text("host")])
        .fails(&["b.csv has no field"]);
}

#[test]
fn a_name_that_is_a_number_wins_over_the_position() {
    let case = file("t.csv", ",1,2019\nx,y,z\n").with(|options| options.header = Some(true));
    assert_eq!(case.ask([text("1"), text("2019"), text("column 1")]).rows(), ["y|z|x"]);
}

#[test]
fn a_latin_1_header_needs_its_encoding() {
    let case = || file("t.csv", b"C\xf4te;n\ncaf\xe9;1\n").ask([text("Côte")]);
    case().fails(&["--encoding"]);
    assert_eq!(case().with(|options| options.encoding = Some("latin1".into())).rows(), ["café"]);
}

#[test]
fn files_may_order_and_separate_their_columns_differently() {
    let case = file("a.csv", "host,n\na,1\n")
        .and("b.csv", "")
        .and("c.csv", "n;host\n2;b\n")
        .and("d.csv", "n,host\n");
    assert_eq!(
        case.and("e.jsonl", r#"{"n":3,"host":"c"}"#).ask([text("host"), float("n")]).rows(),
        ["a|1", "b|2", "c|3"]
    );
}

#[test]
fn rows_whose_cells_have_shifted_are_skipped_with_their_line() {
    let case = || file("t.csv", "a,b\n\"x\ny\",1\nx,y,2\nz,3\njunk\nw,4\n").ask([text("b")]);
    let (rows, tally) = case().read();
    assert_eq!(rows, ["1", "3", "4"]);
    assert_eq!((tally.records, tally.skipped), (3, 2));
    assert!(tally.examples[0].starts_with("t.csv:4: \"x,y,2\" has 3 fields where the header has 2"));
    assert!(tally.examples[1].starts_with("t.csv:6:"));
    case().with(|options| options.strict = true).fails(&["t.csv:4:", "3 fields"]);
    assert_eq!(case().raw().read().0, ["1|\"x\ny\",1\n", "|x,y,2\n", "3|z,3\n", "|junk\n", "4|w,4\n"]);
}

#[test]
fn quotes_that_swallow_rows_are_reported() {
    file("t.csv", "a,b\n1,x\n2,\"y\n3,z\n").ask([text("a")]).fails(&["t.csv:3:", "never closed"]);
    let (rows, tally) = file("t.csv", "a,b\n1,x\n2,\"y\n3,\"z\"\n4,w\n5,v\n").ask([text("a")]).read();
    assert_eq!((rows, tally.skipped), (vec!["1".into(), "4".into(), "5".into()], 2));
    assert!(tally.examples[0].contains("t.csv:3:") && tally.examples[0].contains("stray quote"));
}

#[test]
fn tab_separated_files_may_quote_or_not() {
    let read = |bytes| file("t.tsv", bytes).ask([text("a"), text("b")]).rows();
    assert_eq!(read("a\tb\n\"x\t1\n\"Al\" Y\t2\n5\"\t3\n"), ["\"x|1", "\"Al\" Y|2", "5\"|3"]);
    assert_eq!(read("a\tb\n\"x\ty\n\"\"z\"\"\"\t1\n"), ["x\ty\n\"z\"|1"]);
    assert_eq!(read("a,b\nx,1\n"), ["x|1"]);
}

#[test]
fn the_schema_tells_kinds_and_the_time() {
    let table = "id,ts,day,size,,id\nx,1709287200,2024-03-01,1709287200,y,1\nz,1709287260,2024-03-02,-,y,2\n";
    let input = file("t.csv", table).open();
    let fields: Vec<_> =
        input.schema().fields.iter().map(|field| (field.name.as_str(), field.kind)).collect();
    let (text, number, time) = (FieldKind::Text, FieldKind::Number, FieldKind::Time);
    assert_eq!(
        fields,
        [("id", text), ("ts", time), ("day", time), ("size", number), ("5", text), ("6", number)]
    );
    assert_eq!(input.schema().time.as_deref(), Some("ts"));
}
