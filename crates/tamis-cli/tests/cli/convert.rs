//! Sketches of a named kind, and their exchange with Apache DataSketches.

use std::process::Command;

use crate::support::{Folder, Run, TAMIS, VISITS, real_data, seq, skip};

const COUNTS: [&str; 4] = ["hyperloglog", "theta", "datasketches-hll", "datasketches-theta"];

#[track_caller]
fn assert_holds(run: Run, truth: f64) {
    let row = &run.json()["rows"][0];
    let (lower, upper) = (row["lower"].as_f64().unwrap(), row["upper"].as_f64().unwrap());
    assert!((lower..=upper).contains(&truth) && upper - lower <= 0.12 * truth + 1.0, "{row} for {truth}");
}

#[test]
fn counts_of_every_kind_save_merge_and_stand_in() {
    let folder = Folder::with("a", seq(1..=30_000).repeat(2));
    folder.write("b", seq(20_001..=50_000));
    folder.write("visits.csv", VISITS);
    for kind in COUNTS {
        let count = folder.run(&format!("distinct a --kind {kind} --save a.tamis")).text();
        assert_eq!(folder.run("distinct a.tamis").text(), count);
        folder.run(&format!("distinct b --kind {kind} --error 0.005 --save b.tamis")).exits(0);
        folder.run("merge a.tamis b.tamis -o all.tamis").exits(0);
        assert_eq!(folder.run("inspect all.tamis --output json").json()["kind"], kind);
        let typed = if kind.starts_with("datasketches") { "--key-type text" } else { "" };
        for input in ["all.tamis", "b.tamis a.tamis", &format!("a.tamis b {typed}")] {
            assert_holds(folder.run(&format!("distinct {input} --output json")), 50_000.0);
        }
        folder.run(&format!("distinct visits.csv -k ms --by host --kind {kind} --save hosts.tamis")).exits(0);
        assert_eq!(folder.run("distinct hosts.tamis --by host").text(), "a\t3\nb\t3\nc\t1\n");
        folder.run("distinct a --save own.tamis").exits(0);
        folder.run("distinct a.tamis own.tamis").fails(&["own.tamis", kind]);
        folder.run("merge own.tamis a.tamis -o all.tamis").fails(&["kinds differ"]);
    }
    folder.run("distinct a.tamis b").fails(&["--key-type"]);
    folder.run("distinct a.tamis --seed 3").fails(&["hash", "fixed"]);
    folder.run("distinct a --key-type integer").fails(&["no effect"]);
    folder.run("distinct a --kind theta --error 0.001 --memory 1MB").fails(&["--memory"]);
    folder.pipe("1\nx\n", "distinct --kind datasketches-hll --key-type integer").fails(&["\"x\"", "integer"]);
}

#[test]
fn quantiles_of_every_kind_save_merge_and_stand_in() {
    let folder = Folder::with("a", seq(1..=30_000));
    folder.write("b", seq(30_001..=50_000));
    for kind in ["t-digest", "kll --rank-error 0.002"] {
        let found = folder.run(&format!("quantiles a --kind {kind} --save a.tamis --threads 1")).text();
        assert_eq!(folder.run("quantiles a.tamis").text(), found);
        folder.run(&format!("quantiles b --kind {kind} --save b.tamis")).exits(0);
        folder.run("merge a.tamis b.tamis -o all.tamis").exits(0);
        assert_eq!(folder.run("inspect all.tamis --output json").json()["values"], 50_000);
        for input in ["all.tamis", "a.tamis b"] {
            let found = folder.run(&format!("quantiles {input} -q 0.5,1 --output json")).json();
            assert!((found["rows"][0]["value"].as_f64().unwrap() - 25_000.0).abs() < 500.0, "{found}");
            assert_eq!(found["rows"][1]["lower"], 50_000);
        }
    }
    folder.run("quantiles a --rank-error 0.01").fails(&["--kind kll"]);
}

#[test]
fn convert_says_what_stands_in_the_way() {
    let folder = Folder::with("a", seq(1..=1000));
    folder.run("distinct a --save own.tamis").exits(0);
    folder.run("convert own.tamis --to datasketches -o x").fails(&[
        "own.tamis",
        "datasketches-hll",
        "--kind",
    ]);
    folder.run("convert own.tamis --to tamis -o x").fails(&["already"]);
    folder.run("convert a --to tamis -o x").fails(&["cannot convert a", "not an HLL"]);
    folder.run("convert nothing --to tamis -o x").fails(&["nothing"]);
    folder.run("quantiles a --kind kll --save kll.tamis").exits(0);
    folder.run("convert kll.tamis --to datasketches -o a").fails(&["would destroy"]);
    for named in ["float", "long"] {
        folder.run(&format!("convert kll.tamis --to datasketches -o kll.sk --value-type {named}")).exits(0);
        folder.run("convert kll.sk --to tamis -o x").fails(&["kll.sk", "--value-type"]);
    }
    folder.write("cut.sk", &folder.read("kll.sk")[..100]);
    folder.run("convert cut.sk --to tamis -o x").fails(&["cut.sk", "damaged"]);
    assert!(!folder.path("x").exists());
}

#[test]
fn the_files_of_the_java_library_convert() {
    let (Some(data), folder) = (real_data(), Folder::new()) else { return };
    let convert =
        |name: &str| folder.run(&format!("convert {data}sketches/{name}_java.sk --to tamis -o it.tamis"));
    let sizes =
        [("hll4", 0), ("hll4", 10), ("hll8", 100), ("hll4", 1000), ("theta", 1000), ("hll4", 1_000_000)];
    for (kind, len) in sizes.into_iter().chain(["hll6", "hll8", "theta"].map(|kind| (kind, 100_000))) {
        convert(&format!("{kind}_n{len}")).exits(0);
        let same =
            if len <= 100_000 { seq(1..=len).replace(&format!("\n{len}\n"), "\n0\n") } else { "1".into() };
        assert_holds(folder.pipe(same, "distinct it.tamis - --key-type integer --output json"), len as f64);
    }
    for len in [1000, 1_000_000] {
        convert(&format!("kll_double_n{len}")).exits(0);
        assert_holds(folder.run("quantiles it.tamis -q 0.5 --output json"), f64::from(len / 2));
    }
    for other in ["cpc_n20000", "tdigest_double_n100000", "frequent_string_utf8"] {
        convert(other).fails(&["not an HLL"]);
    }
}

/// `TAMIS_TEST_PYTHON` names a Python that must have the package.
#[test]
fn the_python_package_agrees_in_both_directions() {
    let named = std::env::var_os("TAMIS_TEST_PYTHON");
    let python = || Command::new(named.as_deref().unwrap_or("python3".as_ref()));
    if named.is_none() && !python().args(["-c", "import datasketches"]).output().unwrap().status.success() {
        return skip("Python has no `datasketches`; set TAMIS_TEST_PYTHON to one that has");
    }
    let (folder, script) = (Folder::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/exchange.py"));
    Run::new(script, python().args([script, TAMIS]).current_dir(folder.path("")).output().unwrap()).exits(0);
}
