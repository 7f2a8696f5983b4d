//! Filters with a yes list and a no list.

use crate::support::{Folder, seq};

const EXACT: [&str; 2] = ["", "--static"];

fn count(folder: &Folder, keys: impl AsRef<[u8]>) -> u64 {
    String::from_utf8(folder.pipe(keys, "filter query f.tamis -c").bytes).unwrap().trim().parse().unwrap()
}

#[test]
fn both_lists_hold_and_other_keys_keep_to_the_rate() {
    let folder = Folder::with("yes.txt", seq(1..=5000));
    for (flags, kind) in EXACT.into_iter().zip(["dynamic-yes-no", "yes-no"]) {
        for fpr in [0.02, 1.0] {
            let build = format!("filter build yes.txt --no - -o f.tamis --fpr {fpr} {flags}");
            folder
                .pipe(seq(5001..=105_000), &build)
                .exits(0)
                .says(&["0% of the no list", "of unlisted keys"]);
            assert_eq!((count(&folder, seq(1..=5000)), count(&folder, seq(5001..=105_000))), (5000, 0));
            assert!(count(&folder, seq(200_001..=300_000)) as f64 <= 100_000.0 * fpr);
            let facts = folder.run("inspect f.tamis --output json").json();
            assert!(
                facts["kind"] == kind && facts["listed_fpr"] == 0 && facts["no_keys"] == 100_000,
                "{facts}"
            );
        }
    }
    folder.run("filter build yes.txt -o f.tamis --fpr 1").fails(&["--no"]);
    folder.run("filter build yes.txt --no yes.txt -o f.tamis --kind bloom").fails(&["takes no --no"]);
    folder.pipe("a\n", "filter build --no - -o f.tamis").fails(&["standard input"]);
}

#[test]
fn a_key_in_both_lists_is_named_unless_one_is_preferred() {
    let folder = Folder::with("no.txt", "c\nshared\nshared\n");
    for flags in ["", "--static", "--kind habf", "--kind fast-habf"] {
        let build =
            |more| folder.pipe("a\nshared\n", &format!("filter build --no no.txt -o f.tamis {flags} {more}"));
        build("").fails(&["no.txt", "`shared`", "--prefer"]);
        build("--prefer yes").exits(0).says(&["1 key in both lists went to the yes list"]);
        assert_eq!(count(&folder, "a\nshared\nc\n"), 2);
        build("--prefer no").exits(0);
        assert_eq!((count(&folder, "a\n"), count(&folder, "shared\nc\n")), (1, 0));
    }
}

#[test]
fn both_lists_change() {
    let folder = Folder::with("no.txt", seq(1001..=50_000));
    folder.pipe(seq(1..=1000), "filter build --no no.txt -o f.tamis --fpr 0.05").exits(0);
    folder.pipe(seq(100_001..=150_000), "filter add f.tamis").exits(0);
    folder.pipe(seq(50_001..=100_000), "filter add f.tamis --no -").exits(0).says(&["the no list of"]);
    assert_eq!((count(&folder, seq(1..=150_000)), count(&folder, seq(1001..=100_000))), (51_000, 0));

    folder.pipe("200000\n1001\n", "filter add f.tamis").fails(&["`1001`", "--prefer"]);
    folder.pipe("1001\n", "filter add f.tamis --prefer no").exits(0).says(&["went to the no list"]);
    folder.pipe("1002\n", "filter add f.tamis --prefer yes").exits(0);
    folder.pipe("1\n", "filter add f.tamis --no - --prefer no").exits(0);
    assert_eq!((count(&folder, "1\n1001\n"), count(&folder, "2\n1002\n")), (0, 2));

    folder.run("filter remove f.tamis --no no.txt").exits(0).says(&["removed 48,999"]);
    folder.pipe(seq(1..=500), "filter remove f.tamis").exits(0).says(&["removed 499"]);
    folder.run("filter add f.tamis no.txt").exits(0);
    folder.pipe(seq(149_991..=250_000), "filter learn f.tamis").exits(0).says(&["10 still do"]);
    assert_eq!((count(&folder, seq(501..=100_000)), count(&folder, seq(150_001..=250_000))), (49_500, 0));

    folder.pipe("a\n", "filter build -o f.tamis").exits(0);
    folder.run("filter add f.tamis --no no.txt").fails(&["no no list"]);
}

#[test]
fn the_longest_listed_name_or_range_decides() {
    let folder = Folder::with("no.txt", "good.bad.org\nfine.net\n");
    let matches =
        |keys: &str| folder.pipe(keys.replace(' ', "\n"), "filter query f.tamis").text().replace('\n', " ");
    for flags in EXACT {
        let build = format!("filter build --no no.txt -o f.tamis --match domain {flags}");
        folder.pipe("bad.org\nads.good.bad.org\nads.fine.net\n", &build).exits(0);
        let keys = "bad.org x.bad.org good.bad.org x.good.bad.org x.ads.good.bad.org fine.net x.fine.net ads.fine.net";
        assert_eq!(matches(keys), "bad.org x.bad.org x.ads.good.bad.org ads.fine.net ");
    }
    folder.write("no.txt", "10.1.0.0/16\n");
    for flags in EXACT {
        let build = |yes| folder.pipe(yes, &format!("filter build --no no.txt -o f.tamis {flags}"));
        build("10.1.0.0/16\n").fails(&["`10.1.0.0/16`"]);
        build("10.0.0.0/8\n10.1.2.3\n").exits(0);
        assert_eq!(matches("10.0.0.1 10.1.0.1 10.1.2.3"), "10.0.0.1 10.1.2.3 ");
    }
}

#[test]
fn no_name_of_the_no_list_matches_through_a_parent() {
    let no: String = (0..30_000).map(|key| format!("www.a.good{key}.org\n")).collect();
    let yes: String = (0..3000).map(|key| format!("{}bad{key}.org\n", "x.".repeat(key % 4))).collect();
    let folder = Folder::with("no.txt", &no);
    for flags in EXACT {
        folder
            .pipe(&yes, &format!("filter build --no no.txt -o f.tamis --match domain --fpr 1 {flags}"))
            .exits(0);
        assert_eq!((count(&folder, &yes), count(&folder, &no)), (3000, 0));
    }
}

#[test]
fn a_budget_goes_to_the_dearest_keys() {
    let costs: String = (1..=200_000).map(|rank| format!("k{rank},{}\n", 1e6 / f64::from(rank))).collect();
    let folder = Folder::with("no.csv", format!("name,visits\n{costs}"));
    let dearest: String = (1..=100).map(|rank| format!("k{rank}\n")).collect();
    let build = |flags| {
        folder.pipe(seq(1..=10_000), &format!("filter build --no no.csv --cost visits -o f.tamis {flags}"))
    };
    let mut rates = Vec::new();
    for flags in ["--bits-per-key 5", "--bits-per-key 5 --kind habf", "--bits-per-key 5 --kind fast-habf"] {
        build(flags).exits(0).says(&["of its cost", "of unlisted keys"]);
        let facts = folder.run("inspect f.tamis --output json").json();
        let listed = count(
            &folder,
            costs.lines().map(|line| line.split(',').next().unwrap().to_string() + "\n").collect::<String>(),
        );
        assert!(
            (facts["listed_fpr"].as_f64().unwrap() * 2e5 - listed as f64).abs() <= 0.05 * listed as f64,
            "{listed} {facts}"
        );
        assert!(
            facts["bytes"].as_u64().unwrap() <= 10_000 * 5 / 8 + 1024
                && count(&folder, seq(1..=10_000)) == 10_000,
            "{facts}"
        );
        rates.push((facts["weighted_fpr"].as_f64().unwrap(), count(&folder, &dearest)));
    }
    assert!(rates[0].1 == 0 && rates[0].0 < rates[1].0.min(rates[2].0), "{rates:?}");
    folder.write("no.csv", "name,visits\nk1,-3\n");
    build("--bits-per-key 5").fails(&["no.csv", "`k1`", "-3"]);
}

#[test]
fn nothing_in_a_range_of_the_no_list_matches_but_what_is_listed_there() {
    let addresses = |first: u32| {
        (0..20_000).map(|key| format!("{first}.0.{}.{}\n", key >> 8, key & 255)).collect::<String>()
    };
    let folder = Folder::with("no.txt", format!("20.0.0.0/16\n{}", addresses(30).replace('\n', ":80\n")));
    for flags in EXACT {
        let build = format!("filter build --no no.txt -o f.tamis --fpr 1 {flags}");
        folder.pipe(addresses(10) + "junk\n20.0.0.7\n40.0.0.0/20\n", &build).exits(0);
        assert_eq!([10, 20, 30].map(|first| count(&folder, addresses(first))), [20_000, 1, 0]);
    }
    (0..20)
        .for_each(|key| folder.pipe(format!("2a00:{key}::/48\n"), "filter add f.tamis").fails(&["static"]));
    folder.write("no.csv", "rank,name\n1,a\n");
    folder.pipe("b\n", "filter build --no no.csv -o f.tamis").fails(&["--no-key", "rank"]);
}
