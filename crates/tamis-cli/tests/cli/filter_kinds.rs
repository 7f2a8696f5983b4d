//! Every kind of filter through the command, and the commands that change one.

use tamis::filter::{KINDS, Maker};

use crate::support::{Folder, seq};

fn count(folder: &Folder, keys: impl AsRef<[u8]>) -> u64 {
    String::from_utf8(folder.pipe(keys, "filter query f.tamis -c").bytes).unwrap().trim().parse().unwrap()
}

#[test]
fn every_kind_builds_from_repeated_keys_learns_and_removes() {
    let folder = Folder::with("keys.txt", seq(1..=5000) + &seq(2501..=5000).repeat(4));
    for kind in KINDS {
        folder.run(&format!("filter build keys.txt -o f.tamis --fpr 0.01 --kind {}", kind.name)).exits(0);
        let facts = folder.run("inspect f.tamis --output json").json();
        assert!(
            facts["kind"] == kind.name && facts["fpr"].as_f64().unwrap() <= 0.01 && facts["keys"].is_u64(),
            "{facts}"
        );
        assert_eq!(count(&folder, seq(1..=5000)), 5000, "{}", kind.name);

        let mistakes = folder.pipe(seq(5001..=105_000), "filter query f.tamis").text();
        assert!(mistakes.lines().count() < 1130, "{}", kind.name);
        folder.pipe(&mistakes, "filter learn f.tamis").exits(0).says(&["no longer"]);
        assert_eq!(count(&folder, seq(1..=105_000)), 5000, "{}", kind.name);

        folder.pipe(seq(1..=1000), "filter remove f.tamis").exits(0).says(&["removed 1,000"]);
        assert!(
            count(&folder, seq(1..=1000)) < 30 && count(&folder, seq(1001..=5000)) == 4000,
            "{}",
            kind.name
        );
        folder.pipe(seq(1..=1000), "filter add f.tamis").exits(0);
        assert_eq!(count(&folder, seq(1..=5000)), 5000, "{}", kind.name);
    }
}

#[test]
fn every_kind_merges_or_says_why_not() {
    let folder = Folder::new();
    for kind in KINDS {
        let is_static = matches!(kind.maker, Maker::Static(_));
        let flags = format!("--kind {} {}", kind.name, if is_static { "" } else { "--capacity 2000" });
        folder.pipe(seq(1..=900), &format!("filter build -o f.tamis {flags}")).exits(0);
        folder.pipe(seq(901..=1800), &format!("filter build -o g.tamis {flags}")).exits(0);
        folder.pipe("1000\n", "filter learn g.tamis").exits(0);
        let merge = folder.run("merge f.tamis g.tamis -o f.tamis");
        if is_static {
            merge.fails(&["all the lists"]);
            folder.pipe(seq(901..=1800), "filter add f.tamis").fails(&["static", "unchanged"]);
        } else {
            merge.exits(0);
            // One kind knows that the key is a member.
            let kept = 1799 + u64::from(kind.name == "adaptive-quotient");
            assert_eq!(count(&folder, seq(1..=1800)), kept, "{}", kind.name);
        }
    }
}

#[test]
fn the_default_grows_and_removing_strangers_harms_nothing() {
    let folder = Folder::new();
    folder.pipe(seq(1..=100), "filter build -o f.tamis --fpr 0.02").exits(0);
    folder.pipe(seq(101..=100_000), "filter add f.tamis").exits(0);
    assert_eq!(folder.run("inspect f.tamis --output json").json()["kind"], "growable");
    assert!(count(&folder, seq(100_001..=200_000)) < 2180);
    folder.pipe(seq(100_001..=200_000), "filter remove f.tamis").exits(0);
    assert_eq!(count(&folder, seq(1..=200_000)), 100_000);
}

#[test]
fn an_adaptive_quotient_filter_learns_in_its_table_and_knows_its_members() {
    let folder = Folder::new();
    folder.pipe(seq(1..=5000), "filter build -o f.tamis --kind adaptive-quotient --fpr 0.02").exits(0);
    folder.pipe(seq(4001..=105_000), "filter learn f.tamis").exits(0).says(&["1,000 still do", "members"]);
    folder.pipe(seq(200_001..=300_000), "filter remove f.tamis").exits(0).says(&["removed 0"]);
    folder.pipe(seq(1..=5000), "filter add f.tamis").exits(0);
    assert_eq!(count(&folder, seq(1..=105_000)), 5000);
    let facts = folder.run("inspect f.tamis --output json").json();
    assert!(
        facts["fixes"].as_u64().unwrap() > 500 && facts["exceptions"].as_u64().unwrap_or(0) == 0,
        "{facts}"
    );
    assert!(
        facts["keys"] == 5000 && facts["map_bytes"] == 120_000 && facts["filter_bytes"].is_u64(),
        "{facts}"
    );
}

#[test]
fn static_picks_a_static_kind_and_counts_are_printed() {
    let folder = Folder::with("keys.txt", "a\nb\na\na\n");
    folder.run("filter build keys.txt -o f.tamis --static").exits(0);
    let kind = folder.run("inspect f.tamis --output json").json()["kind"].clone();
    assert!(kind == "fuse" || kind == "ribbon");
    folder.run("filter query f.tamis keys.txt --counts").fails(&["does not count"]);
    folder.run("filter build keys.txt -o f.tamis --kind fuse --capacity 9").fails(&["--capacity"]);
    folder.run("filter build keys.txt -o f.tamis --kind quotient").exits(0);
    assert_eq!(folder.pipe("a\nb\n", "filter query f.tamis --counts").text(), "3\ta\n1\tb\n");
}

#[test]
fn a_merge_says_what_it_cost() {
    let folder = Folder::new();
    folder.pipe(seq(1..=100), "filter build -o f.tamis").exits(0);
    folder.pipe(seq(1..=10), "filter remove f.tamis").exits(0);
    folder.pipe(seq(9..=5000), "filter build -o g.tamis --fpr 0.0001").exits(0);
    folder
        .run("merge f.tamis g.tamis -o f.tamis")
        .exits(0)
        .says(&["2 removed or learnt keys", "built for 0.0001"]);
    assert_eq!(count(&folder, seq(1..=5000)), 4992);
}

#[test]
fn a_stuck_counter_is_not_printed_as_a_number() {
    let folder = Folder::with("keys.txt", "a\n".repeat(20));
    folder.run("filter build keys.txt -o f.tamis --kind counting-bloom").exits(0);
    assert_eq!(folder.pipe("a\n", "filter query f.tamis --counts").text(), "many\ta\n");
}

#[test]
fn bits_per_key_agree_with_the_size_of_the_file() {
    for keys in [seq(1..=30_000), seq(1..=30_000).repeat(3)] {
        let folder = Folder::with("keys.txt", keys);
        for kind in KINDS {
            folder.run(&format!("filter build keys.txt -o f.tamis --kind {}", kind.name)).exits(0);
            let facts = folder.run("inspect f.tamis --output json").json();
            let number = |name: &str| facts[name].as_f64();
            let room = number("capacity").or(number("keys")).unwrap();
            let map = number("map_bytes").unwrap_or_default();
            let framing = number("bytes").unwrap() - map - number("bits_per_key").unwrap() * room / 8.0;
            assert!(framing.abs() < 1024.0, "{facts}");
        }
    }
}
