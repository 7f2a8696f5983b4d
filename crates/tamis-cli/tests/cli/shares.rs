//! `share`, and `persistent` on shares.

use std::collections::BTreeMap;

use crate::support::{Folder, Run, access_line, real_data, seq};

/// The periods, lower and upper bound of each key.
fn rows(run: Run) -> BTreeMap<String, [u64; 3]> {
    let row = |row: &serde_json::Value| {
        (
            row["key"].as_str().unwrap().into(),
            ["periods", "lower", "upper"].map(|name| row[name].as_u64().unwrap()),
        )
    };
    run.json()["rows"].as_array().unwrap().iter().map(row).collect()
}

/// Site `s` of 12 has its own visitors, and the scanner `n` if `s < n`.
fn sites(flags: &str) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("shares")).unwrap();
    for site in 0..12 {
        let scanners: String = (site + 1..=12).map(|scanner| format!("203.0.113.{scanner}\n")).collect();
        let keys = seq(site * 10_000..=site * 10_000 + (5 << site.min(9))) + &scanners;
        let share = format!("share --name site-{site} --min 9 -o shares/{site}.tamis {flags}");
        folder.pipe(keys, &share).exits(0).says(&["wrote 1 share", "predicted"]);
    }
    folder
}

#[test]
fn sites_of_any_size_agree_only_on_the_threshold() {
    let folder = sites("");
    let answer = folder.run("persistent shares --output json");
    let found = rows(answer);
    assert_eq!(Vec::from_iter(found.keys()), ["203.0.113.10", "203.0.113.11", "203.0.113.12", "203.0.113.9"]);
    assert_eq!((found["203.0.113.9"][0], found["203.0.113.12"][2]), (9, 12));
    assert_eq!(folder.run("persistent shares --output json").json()["exact"], false);
    assert_eq!(folder.run("persistent shares --min 11 -n 1").text(), "12\t203.0.113.12\n");

    let facts = folder.run("inspect shares/9.tamis --output json").json();
    assert!(
        facts["name"] == "site-9" && facts["miss_rate"].is_f64() && facts["false_report_rate"].is_f64(),
        "{facts}"
    );

    std::fs::remove_file(folder.path("shares/0.tamis")).unwrap();
    assert_eq!(
        folder.run("persistent shares").text(),
        "11\t203.0.113.12\n10\t203.0.113.11\n9\t203.0.113.10\n"
    );
    folder.run("persistent shares/1.tamis shares/2.tamis").exits(0).says(&["only 2 shares"]);
}

#[test]
fn pie_and_disperse_take_numbers_and_addresses_up_to_a_capacity() {
    for method in ["pie", "disperse"] {
        let folder = sites(&format!("--method {method} --capacity 3000"));
        assert_eq!(folder.run("persistent shares --min 11").text(), "12\t203.0.113.12\n11\t203.0.113.11\n");
        assert_eq!(rows(folder.run("persistent shares --output json")).len(), 4);
        let share = |keys: &str, flags| {
            folder.pipe(keys, &format!("share --name x --min 9 -o x.tamis --method {method} {flags}"))
        };
        share("1\n", "").fails(&["capacity"]);
        share("1\n2\n3\n", "--capacity 2").fails(&["capacity of 2"]);
        share("1\nexample.org\n", "--capacity 2").fails(&["example.org"]);
        share("1\n", "--capacity 2").exits(0);
        folder.run("persistent shares x.tamis").fails(&["x.tamis", "capacities"]);
    }
}

#[test]
fn shares_that_do_not_belong_are_named() {
    let folder = sites("");
    folder.run("persistent shares --min 8").fails(&["at least 9"]);
    folder.run("persistent shares shares/3.tamis").fails(&["3.tamis", "site-3", "once"]);
    folder.run("persistent shares --every 1h").fails(&["--every"]);
    folder.write("raw.txt", "a\n");
    folder.run("persistent shares raw.txt").fails(&["raw.txt"]);
    for (flags, cause) in [("--min 8", "in 9 and in 8"), ("--min 9 --seed 1", "seeds")] {
        folder.run(&format!("share raw.txt --name other -o other.tamis {flags}")).exits(0);
        folder.run("persistent shares other.tamis").fails(&["other.tamis", cause]);
    }
    let mut bytes = folder.read("shares/9.tamis");
    bytes[500] ^= 1;
    folder.write("shares/9.tamis", bytes);
    folder.run("persistent shares").fails(&["9.tamis", "damaged"]);
}

#[test]
fn two_collectors_of_one_part_merge() {
    let folder = sites("");
    folder.pipe("203.0.113.8\n", "share --name site-11 --min 9 -o late.tamis").exits(0);
    folder.run("merge shares/11.tamis late.tamis -o shares/11.tamis").exits(0);
    assert_eq!(rows(folder.run("persistent shares --output json"))["203.0.113.8"][0], 9);
    folder
        .run("merge shares/1.tamis shares/2.tamis -o both.tamis")
        .fails(&["different parts", "tamis persistent"]);
}

#[test]
fn a_rotated_log_adds_to_the_periods_that_it_shares() {
    let folder = Folder::new();
    let log = |client: &str, hours: std::ops::Range<u32>| {
        hours.map(|hour| access_line(client, hour, "/")).collect::<String>()
    };
    let share = |log: String| folder.pipe(log, "share --every 1h --min 6 -o hours").exits(0);
    share(log("192.0.2.1", 0..6)).says(&["wrote 6 shares"]);
    share(log("192.0.2.2", 5..11)).says(&["1 of them also"]);
    share(log("192.0.2.2", 5..12));
    assert_eq!(folder.run("persistent hours").text(), "7\t192.0.2.2\n6\t192.0.2.1\n");
    let crowd = (0..20_000).map(|key| log(&format!("10.0.{}.{}", key >> 8, key & 255), 0..1));
    share(crowd.collect()).says(&["1 of them also"]);
    assert_eq!(folder.run("persistent hours").text(), "7\t192.0.2.2\n6\t192.0.2.1\n");
    folder.pipe(log("192.0.2.3", 0..6), "share --every 1h --min 5 -o hours").fails(&["cannot add to"]);
    folder.pipe(log("192.0.2.3", 0..6), "share --every 2h --min 6 --name b -o hours").fails(&["1h and 2h"]);
    folder.pipe(log("192.0.2.3", 0..6), "share --every 2h --min 6 --name b -o longer").exits(0);
    folder.run("persistent hours longer").fails(&["1h and 2h"]);
}

#[test]
fn a_file_is_one_part_however_it_is_named() {
    let folder = Folder::with("a.txt", "key\n");
    for path in ["a.txt", "./a.txt"] {
        folder.run(&format!("share {path} --every file --min 1 -o shares")).exits(0);
    }
    assert_eq!(folder.run("persistent shares").text(), "1\tkey\n");
    folder.run("persistent shares --window 3").fails(&["--window"]);
    folder.write("a.txt", "other\n");
    folder.run("share a.txt --every file --min 1 -o shares").fails(&["other keys", "--name"]);
}

#[test]
fn shares_of_real_logs_give_the_keys_that_the_logs_do() {
    let Some(data) = real_data() else { return };
    for (log, min) in [
        ("web/apache_combined.log.gz --every 1h", 20),
        ("web/apache_combined.log.gz --every 1h -k path", 40),
        ("web/apache_combined.log.gz --every 1h -k ip,agent", 10),
        ("web/apache_combined.log.gz --every 1d", 2),
        ("web/apache_combined.log.gz --every 1d -k referrer", 3),
        ("web/shop_access.log.gz --every 1m", 4),
        ("logs/mac_system.log -k 5 --every 1h", 10),
        ("csv/earthquakes.csv.gz -k Source -t DateTime --every 1d", 100),
        ("csv/taxis.csv.gz -k pickup_zone -t pickup --every 1h", 150),
        ("csv/birdstrikes.csv.gz -k 'Airport Name' -t 'Flight Date' --every 7d", 200),
    ] {
        let folder = Folder::new();
        let truth = rows(folder.run(&format!("persistent {data}/{log} --min 1 --output json")));
        folder.run(&format!("share {data}/{log} --min {min} -o shares")).exits(0);
        let found = rows(folder.run("persistent shares --output json"));
        assert!(
            truth.iter().all(|(key, row)| row[0] < min || found.contains_key(key)) && !found.is_empty(),
            "{log}"
        );
        assert!(found.iter().all(|(key, row)| (row[1]..=row[2]).contains(&truth[key][0])), "{log}");
    }
}
