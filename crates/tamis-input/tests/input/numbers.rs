//! Values: floats, amounts and decimal marks.

use fastrand::Rng;

use crate::support::{Case, amount, file, float, text};

/// A table whose column `v` holds `cells`.
fn column(delimiter: char, cells: &[&str]) -> Case {
    let rows: String = cells.iter().map(|cell| format!("x{delimiter}\"{cell}\"\n")).collect();
    file("t.csv", format!("k{delimiter}v\n{rows}")).ask([float("v")])
}

#[test]
fn random_numbers_are_the_nearest_float_and_the_exact_amount() {
    let mut rng = Rng::with_seed(7);
    let mut number = |_| {
        let longest = [4, 10, 18][rng.usize(..3)];
        let [whole, fraction] =
            [0, 1].map(|_| (0..rng.usize(..longest)).map(|_| rng.digit(10)).collect::<String>());
        let sign = if rng.u8(..5) == 0 { "-" } else { "" };
        let point = if fraction.is_empty() && rng.bool() { "" } else { "." };
        let whole = if whole.is_empty() && fraction.is_empty() { "1".into() } else { whole };
        let units: i128 = format!("{sign}{whole}{fraction:0<18}").parse().unwrap();
        (format!("{sign}{whole}{point}{fraction}"), tamis::Amount::from_units(units))
    };
    let numbers: Vec<_> = (0..5000).map(&mut number).collect();
    let expected =
        numbers.iter().map(|(text, exact)| format!("{}|{exact}", text.parse::<f64>().unwrap() + 0.0));
    let cells: Vec<_> = numbers.iter().map(|number| number.0.as_str()).collect();
    assert_eq!(column(',', &cells).ask([float("v"), amount("v")]).rows(), expected.collect::<Vec<_>>());
}

#[test]
fn numbers_may_be_written_in_many_ways() {
    let cells = [
        "010",
        " +7 ",
        "1.5e3",
        "2E-2",
        "1,234.5",
        "1,234",
        "12,34,567",
        "1\u{a0}234",
        "1'234",
        "−3",
        "-",
        "",
        "NA",
        "null",
    ];
    let values =
        ["10", "7", "1500", "0.02", "1234.5", "1234", "1234567", "1234", "1234", "-3", "", "", "", ""];
    assert_eq!(column(',', &cells).rows(), values);
    assert_eq!(column(',', &cells).ask([amount("v")]).rows(), values);
}

#[test]
fn what_is_no_number_skips_its_record_unless_lenient() {
    for bad in ["x", ".", "1.2.3", "1e", "--1", "0x10", "1 2", "inf", "1e999", "12:30", "1/2"] {
        let mut case = column(',', &["1.5", bad, "3"]).ask([text("k"), float("v")]);
        let (rows, tally) = case.read();
        assert_eq!((rows, tally.skipped), (vec!["x|1.5".into(), "x|3".into()], 1), "{bad}");
        assert!(tally.examples[0].starts_with(&format!("t.csv:3: {bad:?} in field \"v\"")), "{tally:?}");
        case.request.lenient = true;
        assert_eq!(case.rows(), ["x|1.5", "x|", "x|3"]);
    }
}

#[test]
fn the_decimal_mark_is_settled_per_column() {
    assert_eq!(
        column(';', &["1.234", "2,5", "1.234.567,25", "1,500"]).rows(),
        ["1234", "2.5", "1234567.25", "1.5"]
    );
    assert_eq!(column(';', &["1.234", "2.5", "1,500"]).rows(), ["1.234", "2.5", "1500"]);
    assert_eq!(column(';', &["1.234", "0.125"]).rows(), ["1.234", "0.125"]);
    assert_eq!(column('\t', &["1,234", "2,5"]).rows(), ["1.234", "2.5"]);
    assert_eq!(column('\t', &["1.234"]).rows(), ["1.234"]);
    let two = file("t.csv", "a;b\n1,5;1.5\n1.000;1.000\n").ask([float("a"), float("b")]);
    assert_eq!(two.rows(), ["1.5|1.5", "1000|1"]);
}

#[test]
fn a_column_that_reads_either_way_needs_the_flag() {
    let case = || column(';', &["12", "1.234"]);
    case().fails(&["t.csv:3:", "\"1.234\"", "--decimal"]);
    assert_eq!(case().with(|options| options.decimal = Some(b',')).rows(), ["12", "1234"]);
    assert_eq!(case().with(|options| options.decimal = Some(b'.')).rows(), ["12", "1.234"]);
}

#[test]
fn lost_precision_is_told() {
    for (cell, rounded) in [("9007199254740992", false), ("9007199254740993", true), ("0.1", false)] {
        let case = column(',', &[cell]);
        let input = case.open();
        let pass = input.pass(&case.request).unwrap();
        assert_eq!(pass.reader().next().unwrap().unwrap().rounded(0), rounded);
    }
    column(',', &["1", "2e20"]).ask([amount("v")]).fails(&["t.csv:3:", "too large"]);
}
