//! `tamis persistent` on 60 shares of a million keys each, and on the lists that they were made of.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::process;
use crate::keys::address;
use crate::measure::{Plan, Samples, print_table};

pub const TITLE: &str = "tamis persistent, shares";
const PARTS: u32 = 60;
const KEYS: u32 = 1_000_000;
/// The keys of a part that are in 50 of the parts. The others are in it alone.
const REGULARS: u32 = 100_000;

pub fn case(plan: &Plan, tamis: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (lists, shares) = (folder.path().join("lists"), folder.path().join("shares"));
    std::fs::create_dir(&lists)?;
    for part in 0..PARTS {
        let regulars = (0..REGULARS / 5 * 6).filter(|id| id % 6 != part % 6);
        let mut ids = regulars.chain((part + 1) * KEYS..).take(KEYS as usize);
        tamis::format::replace(&lists.join(format!("{part}.txt")), |out| {
            ids.try_for_each(|id| writeln!(out, "{}", address(id)))
        })?;
    }
    let mut commands = [tamis; 4].map(Command::new);
    commands[0].arg("persistent").arg(&shares);
    commands[1].args(["persistent", "--every", "file", "--min", "40"]).arg(&lists);
    commands[2].args(["persistent", "--every", "file", "--min", "40", "--memory", "4GiB"]).arg(&lists);
    commands[3].args(["share", "--every", "file", "--min", "40", "-o"]).args([&shares, &lists]);
    let written = process::run(&mut commands[3])?;

    let mut figures: [(Samples, u64, usize); 3] = Default::default();
    for _ in 0..plan.rounds {
        for (command, (seconds, peak_bytes, keys)) in commands.iter_mut().zip(&mut figures) {
            let run = process::run(command)?;
            seconds.push(run.seconds);
            (*peak_bytes, *keys) = (run.peak_bytes.max(*peak_bytes), run.output.lines().count());
        }
    }
    ensure!(figures[0].2 <= figures[2].2, "the shares gave keys that the lists do not");
    let megabytes = |bytes: u64| format!("{:.0}", bytes as f64 / 1e6);
    let rows = ["the shares", "the lists", "the lists, --memory 4GiB"].iter().zip(&figures).map(
        |(name, (seconds, peak, keys))| {
            vec![name.to_string(), seconds.beside(&figures[0].0), megabytes(*peak), keys.to_string()]
        },
    );
    let making = vec![
        "making the shares, once".into(),
        format!("{:.2}", written.seconds),
        megabytes(written.peak_bytes),
    ];
    print_table(TITLE, &["", "seconds", "peak MB", "keys found"], rows.chain([making]));
    Ok(())
}
