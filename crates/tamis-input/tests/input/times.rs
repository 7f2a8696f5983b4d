//! Times in every spelling.

use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tamis_input::Column;

use crate::support::{Case, file, text, time};

/// A table whose column `t` holds `cells`.
fn column(cells: &[impl AsRef<str>]) -> Case {
    let rows: String = cells.iter().map(|cell| format!("x,\"{}\"\n", cell.as_ref())).collect();
    file("t.csv", format!("k,t\n{rows}")).ask([time("t")])
}

#[test]
fn stamps_are_read_unaided() {
    let spellings = [
        "2024-03-21T14:05:09Z",
        "2024-03-21 14:05:09,123",
        "2024-03-21T16:05:09.123456789+02:00",
        "2024-03-21 09:05:09-05",
        "2024-03-21T15:05:09+01:00[Europe/Paris]",
        "2024-03-21 14:05:09.5 +0000 UTC",
        "2024/3/21 14:05:09",
        "2024.03.21 14:05:09",
        "20240321T140509Z",
        "20240321140509",
        "21/Mar/2024:17:35:09 +0330",
        "[21/MAR/2024:14:05:09 +0000]",
        "21-Mar-24 14:05:09",
        "Thu Mar 21 14:05:09 2024",
        "Thu Mar 21 10:05:09 EDT 2024",
        "Thu, 21 Mar 2024 14:05:09 GMT",
        "Thu Mar 21 2024 15:05:09 GMT+0100 (Central European Standard Time)",
        "March 21st, 2024 at 2:05:09\u{202f}PM",
        "21.03.2024 14:05:09",
        "21/03/2024 14:05:09",
        "3/21/24 2:05:09 pm",
        "1711029909",
        "1711029909.857",
        "1711029909857",
        "1711029909857123",
        "1711029909857123456",
        "1.711029909e9",
        " 1711029909 ",
    ];
    for spelling in spellings {
        assert_eq!(
            column(&[spelling, "", spelling]).rows(),
            ["2024-03-21T14:05:09Z", "", "2024-03-21T14:05:09Z"],
            "{spelling}"
        );
    }
    for day in ["2024-03-01", "20240301", "1 March 2024", "01.03.2024", "Mar 1, 2024 12:00 AM", "2024-03"] {
        assert_eq!(column(&[day]).rows(), ["2024-03-01T00:00:00Z"], "{day}");
    }
    assert_eq!(column(&["86500", "-0.5"]).rows(), ["1970-01-02T00:01:40Z", "1969-12-31T23:59:59Z"]);
}

#[test]
fn random_times_come_back_in_any_order_and_zone() {
    let zone = TimeZone::get("Europe/Paris").unwrap();
    let formats =
        ["%Y-%m-%dT%H:%M:%S%.f%:z", "%F %T", "%d/%b/%Y:%T %z", "%a %b %e %T %Y", "%F %I:%M:%S %p", "%s%3f"];
    for (seed, format) in formats.into_iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        // The clocks go forward on the third of these days.
        let mut draw = |_| {
            Timestamp::new(1_711_670_400 + rng.i64(..).rem_euclid(5 * 86_400), rng.i32(0..1000) * 1_000_000)
                .unwrap()
        };
        let times: Vec<_> = (0..2000).map(&mut draw).collect();
        let cells: Vec<_> = times
            .iter()
            .map(|time| time.to_zoned_datetime(zone.clone()).strftime(format).to_string())
            .collect();
        let expected: Vec<_> = times.iter().map(|time| format!("{time:.0}")).collect();
        assert_eq!(
            column(&cells).with(|options| options.timezone = Some("Europe/Paris".into())).rows(),
            expected,
            "{format}"
        );
    }
}

#[test]
fn a_bad_time_is_skipped_even_next_to_a_good_one() {
    let good = "2024-03-21 14:05:09.250";
    for bad in [
        "2024-03-21 25:05:09.250",
        "2024-03-21 14:65:09.250",
        "2024-03-21 14:05:09.2x0",
        "2024-02-30 14:05:09.250",
        "192.0.2.1",
        "soon",
    ] {
        let (rows, tally) = column(&[good, bad, good]).read();
        assert_eq!((rows.len(), tally.skipped), (2, 1), "{bad}");
        assert!(tally.examples[0].contains("--time-format"));
    }
}

#[test]
fn the_order_of_day_and_month_is_settled_or_asked_for() {
    assert_eq!(column(&["01/02/2024", "13/02/2024"]).rows()[0], "2024-02-01T00:00:00Z");
    assert_eq!(column(&["01/02/2024", "01/13/2024"]).rows()[0], "2024-01-02T00:00:00Z");
    let case = || column(&["01/01/2024", "01/02/2024"]);
    case().fails(&["t.csv:3:", "\"01/02/2024\"", "--time-format"]);
    assert_eq!(
        case().with(|options| options.time_format = Some("%d/%m/%Y".into())).rows()[1],
        "2024-02-01T00:00:00Z"
    );
    column(&["17/06/09 20:10:40"]).fails(&["--time-format"]);
    column(&["45352", "45353.5"]).fails(&["spreadsheet", "--time-format %s"]);
}

#[test]
fn syslog_runs_across_new_year_in_any_order() {
    let lines = ["Dec 31 23:59:58 host a", "Jan  1 00:00:03 host a", "Dec 31 23:59:59 host a"];
    for start in 0..2 {
        for column in [Column::Time(None), time("1,2,3")] {
            let rows = file("messages", lines[start..].join("\n")).ask([column]).rows();
            let seconds: Vec<_> =
                rows.iter().map(|row| row.parse::<Timestamp>().unwrap().as_second()).collect();
            assert_eq!(seconds[1 - start] - seconds[2 - start], 4);
        }
    }
}

#[test]
fn a_line_may_start_with_its_time() {
    let log = "[Sun Dec 04 04:47:44 2005] [notice] ok\n\tat Main.run\n2005-12-04 04:47:45,120 - 12 done\n";
    assert_eq!(
        file("log", log).ask([Column::Time(None)]).rows(),
        ["2005-12-04T04:47:44Z", "", "2005-12-04T04:47:45Z"]
    );
    for column in [Column::Time(None), time("1,2")] {
        let case = file("log", "081109 203615 148 INFO\n").ask([column, text("4")]);
        let case = case.with(|options| options.time_format = Some("%y%m%d %H%M%S".into()));
        assert_eq!(case.rows(), ["2008-11-09T20:36:15Z|INFO"]);
    }
    file("log", "a\nb\n").ask([Column::Time(None)]).fails(&["--time"]);
}
