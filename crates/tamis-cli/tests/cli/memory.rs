//! The process stays within its budget plus 32 MiB.

use std::fmt::Write;

use crate::support::{Folder, TAMIS, seq};

/// Runs a command and prints its peak memory in KiB. A child starts with its parent's peak, and
/// this parent is far smaller than the test runner.
const PEAK: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

#[test]
fn millions_of_keys_keep_to_the_budget_with_and_without_groups() {
    let mut table = String::from("time,key,value\n");
    for row in 0..2_000_000u64 {
        let key = if row % 3 == 0 { row % 1000 } else { row };
        writeln!(table, "{},k{key},{row}.5", 1_700_000_000 + row / 10).unwrap();
    }
    let folder = Folder::with("big.csv", table);
    for (question, mebibytes) in [
        ("top -k key", 1),
        ("persistent -k key --every 1s", 16),
        ("persistent -k key --every 1m --window 100", 4),
        ("persistent -k key --every 1h --window 50", 64),
        ("top -k key --every 1m", 48),
        ("quantiles --value value --every 1m", 48),
        ("distinct -k key --every 1h --save saved.tamis", 8),
        ("scan", 16),
    ] {
        let line =
            format!("python3 -c '{PEAK}' '{TAMIS}' {question} big.csv --threads 2 --memory {mebibytes}MiB");
        let peak: u64 = folder.shell(&line).text().trim().parse().unwrap();
        assert!(peak <= (mebibytes + 32) << 10, "{question}: {peak} KiB");
    }
}

#[test]
fn an_on_disk_filter_of_eight_times_its_budget_keeps_to_it() {
    // At this rate a key takes 4.5 bytes, so few keys make a file that would not fit the allowance.
    let folder = Folder::with("keys.txt", seq(1..=9_000_000));
    folder.write("some.txt", seq(8_950_001..=9_300_000));
    for command in [
        "filter build --kind on-disk --memory 4MiB --fpr 1e-10 -o f.tamis --threads 2",
        "filter query f.tamis some.txt --threads 2",
        "filter add f.tamis some.txt --threads 2",
        "filter remove f.tamis some.txt --threads 2",
        "merge f.tamis f.tamis -o f.tamis",
        "inspect f.tamis",
    ] {
        let feed = if command.contains("build") { "cat keys.txt |" } else { "" };
        let peak = folder.shell(&format!("{feed} python3 -c '{PEAK}' '{TAMIS}' {command}")).text();
        assert!(peak.trim().parse::<u64>().unwrap() <= (4 + 32) << 10, "{command}: {peak} KiB");
    }
    assert!(folder.path("f.tamis").metadata().unwrap().len() > (4 + 32) << 20);
}

#[test]
fn a_replay_of_a_thousand_files_holds_little_of_each() {
    let (folder, padding) = (Folder::new(), "x".repeat(1000));
    let rows: String = (0..100).map(|second| format!("{},{padding}\n", 1_700_000_000 + second)).collect();
    (0..1000).for_each(|site| folder.write(&format!("logs/{site}.csv"), format!("time,text\n{rows}")));
    let replay = "monitor replay logs --function count --error 0.1";
    let peak = folder.shell(&format!("python3 -c '{PEAK}' '{TAMIS}' {replay}")).text();
    assert!(peak.trim().parse::<u64>().unwrap() <= 64 << 10, "{peak} KiB");
}
