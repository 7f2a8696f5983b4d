//! The kind `on-disk`, through every command that takes a filter.

use crate::support::{Folder, seq};

const BUILD: &str = "filter build --kind on-disk --memory 1MiB";

fn count(folder: &Folder, keys: String) -> u64 {
    String::from_utf8(folder.pipe(keys, "filter query f.tamis -c").bytes).unwrap().trim().parse().unwrap()
}

#[test]
fn a_pipe_and_a_file_give_the_same_filter_which_answers_with_every_flag() {
    let keys = seq(1..=200_000) + &seq(1..=100_000) + "7\n";
    let folder = Folder::with("keys.txt", &keys);
    folder.run(&format!("{BUILD} keys.txt -o g.tamis --threads 1")).exits(0);
    folder.pipe(keys, &format!("{BUILD} -o f.tamis")).exits(0).says(&["300,001 keys"]);
    assert!(folder.read("f.tamis") == folder.read("g.tamis"));
    assert_eq!(count(&folder, seq(1..=200_000)), 200_000);
    assert!((100..300).contains(&count(&folder, seq(200_001..=400_000))));

    assert_eq!(folder.pipe("5\nx\n\n199999\n", "filter query f.tamis").text(), "5\n199999\n");
    assert_eq!(folder.pipe("5\nx\n", "filter query f.tamis -v").text(), "x\n");
    assert_eq!(folder.pipe("7\nx\n150000\n", "filter query f.tamis --counts").text(), "3\t7\n1\t150000\n");
    assert_eq!(folder.pipe("a,id\np,x\nq,9\n", "filter query f.tamis -k id").text(), "a,id\nq,9\n");
    folder.pipe("x\n", "filter query f.tamis").exits(1);
    let facts = folder.run("inspect f.tamis --output json").json();
    assert!(
        facts["kind"] == "on-disk" && facts["levels"] == 1 && facts["memory_budget"] == 1 << 20,
        "{facts}"
    );
    assert!((199_800..=200_000).contains(&facts["keys"].as_u64().unwrap()), "{facts}");
}

#[test]
fn records_that_wait_for_a_large_filter_come_out_whole_and_in_order() {
    let rows = |ids: std::ops::RangeInclusive<u64>| ids.map(|id| format!("p,\"{id}\"\n")).collect::<String>();
    let folder = Folder::with("a.csv", format!("a,id\n{}", rows(1..=400_000)));
    folder.write("b.csv", "id,b\n7,q\nx,q\n");
    folder.write("hosts", "0.0.0.0 x 5 6\n0.0.0.0 y\n");
    folder.pipe(seq(1..=300_000), &format!("{BUILD} --fpr 1e-9 -o f.tamis")).exits(0);
    for threads in [1, 3] {
        let query = format!("filter query f.tamis a.csv b.csv -k id --threads {threads}");
        assert!(folder.run(&query).text() == format!("a,id\n{}id,b\n7,q\n", rows(1..=300_000)));
        assert_eq!(folder.run(&format!("{query} -vc")).text(), "100001\n");
    }
    assert_eq!(folder.run("filter query f.tamis hosts --format list").text(), "0.0.0.0 x 5 6\n");
}

#[test]
fn it_takes_changes_and_merges() {
    let folder = Folder::with("secret", "sixteen bytes or more");
    let build = format!("{BUILD} --capacity 100000 --fpr 0.01");
    folder.pipe(seq(1..=50_000), &format!("{build} -o f.tamis")).exits(0);
    let pages = folder.read("f.tamis").split_off(4096);
    folder.pipe(seq(50_001..=50_100), "filter add f.tamis").exits(0);
    assert!(folder.read("f.tamis")[4096..].starts_with(&pages));
    folder.pipe(seq(1..=100), "filter remove f.tamis").exits(0).says(&["removed 100"]);
    assert!(count(&folder, seq(1..=100)) < 5);

    let strangers = || seq(100_001..=200_000);
    let mistakes = folder.pipe(strangers(), "filter query f.tamis").text();
    let learnt = mistakes.lines().count();
    folder.pipe(strangers(), "filter learn f.tamis").exits(0).says(&[&format!("{learnt} matched")]);
    folder.pipe(&mistakes, "filter remove f.tamis").exits(0).says(&["removed 0"]);
    assert_eq!((count(&folder, strangers()), count(&folder, seq(101..=50_100))), (0, 50_000));
    let mut mistakes = mistakes.lines();
    folder.pipe(mistakes.next().unwrap(), "filter add f.tamis").exits(0);
    assert_eq!(count(&folder, strangers()), 1);

    folder.pipe(seq(60_001..=60_010) + mistakes.next().unwrap(), &format!("{build} -o g.tamis")).exits(0);
    folder.run("merge g.tamis f.tamis -o f.tamis").exits(0).says(&["matches 1 removed or learnt key"]);
    assert_eq!(count(&folder, seq(101..=50_100) + &seq(60_001..=60_010)), 50_010);
    assert_eq!(folder.run("inspect f.tamis --output json").json()["exceptions"], learnt - 2);

    folder.pipe("a\n", &format!("{build} -o s.tamis --seed 7 --secret-file secret")).exits(0);
    folder.pipe("b\n", "filter add s.tamis").fails(&["secret"]);
    folder.pipe("b\n", "filter add s.tamis --secret-file secret").exits(0);
    assert_eq!(folder.pipe("a\nb\nc\n", "filter query s.tamis --secret-file secret").text(), "a\nb\n");
    folder.run("merge f.tamis s.tamis -o m.tamis --secret-file secret").fails(&["same --secret-file"]);
}

#[test]
fn a_refusal_says_why_and_changes_nothing() {
    let folder = Folder::with("keys.txt", seq(1..=100_000));
    folder.run(&format!("{BUILD} keys.txt -o f.tamis")).exits(0);
    folder.run("filter build keys.txt -o growable.tamis").exits(0);
    folder.pipe(seq(100_001..=200_000), &format!("{BUILD} -o g.tamis")).exits(0);
    let before = folder.read("f.tamis");
    folder.pipe(seq(1..=400_000), "filter add f.tamis").fails(&["full", "unchanged", "larger --capacity"]);
    for (line, phrase) in [
        ("filter learn f.tamis keys.txt", "more --memory"),
        ("merge f.tamis g.tamis -o f.tamis", "--capacity that holds all"),
        ("merge f.tamis growable.tamis -o f.tamis", "kinds differ"),
        ("filter query f.tamis keys.txt --values", "an on-disk filter cannot hold values"),
        ("filter list f.tamis", "cannot list"),
        ("filter resize f.tamis --capacity 9", "cannot be resized"),
        ("distinct f.tamis", "on-disk filter"),
        ("filter build keys.txt -o f.tamis --memory 8MiB", "--memory is for --kind on-disk"),
        ("filter build keys.txt -o f.tamis --kind on-disk --memory 8KiB", "at least 1MiB"),
        ("filter build keys.txt -o f.tamis --kind on-disk --capacity 100", "larger --capacity"),
        ("filter build keys.txt -o f.tamis --kind on-disk --bits-per-key 9", "sized by --fpr"),
    ] {
        folder.run(line).fails(&[phrase]);
    }
    // A limit on the size of files stands in for a full disk.
    #[cfg(unix)]
    folder.shell("trap '' XFSZ; ulimit -f 64; echo new | tamis filter add f.tamis").fails(&["f.tamis"]);
    assert!(folder.read("f.tamis") == before);

    let mut damaged = before;
    damaged[9000] ^= 1;
    folder.write("f.tamis", damaged);
    for line in [
        "filter query f.tamis keys.txt -v",
        "filter add f.tamis keys.txt",
        "inspect f.tamis",
        "merge g.tamis f.tamis -o m.tamis",
    ] {
        folder.run(line).fails(&["f.tamis", "damaged", "page at byte 8192"]);
    }
}
