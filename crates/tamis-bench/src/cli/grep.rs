//! `tamis filter query` beside `grep -Fxf`, against a list of a million keys.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::process;
use crate::keys::address;
use crate::measure::{Plan, Samples, print_table};

pub const TITLE: &str = "tamis filter query, lines";
const LISTED: u32 = 1_000_000;

/// The list holds every other one of the first two million keys.
pub fn case(plan: &Plan, tamis: &Path, lines: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (list, filter) = (folder.path().join("list.txt"), folder.path().join("list.tamis"));
    tamis::format::replace(&list, |out| {
        (0..LISTED).try_for_each(|id| writeln!(out, "{}", address(2 * id + 1)))
    })?;
    let mut commands = [tamis, Path::new("grep"), tamis].map(Command::new);
    commands[0].args(["filter", "query", "-c"]).args([&filter, lines]);
    commands[1].env("LC_ALL", "C").arg("-cFxf").args([&list, lines]);
    commands[2].args(["filter", "build", "-o"]).args([&filter, &list]);
    process::run(&mut commands[2])?;

    let mut figures: [(Samples, u64, String); 3] = Default::default();
    for _ in 0..plan.rounds {
        for (command, (seconds, peak_bytes, output)) in commands.iter_mut().zip(&mut figures) {
            let run = process::run(command)?;
            seconds.push(run.seconds);
            (*peak_bytes, *output) = (run.peak_bytes.max(*peak_bytes), run.output.trim().into());
        }
    }
    ensure!(figures[0].2.parse::<u64>()? >= figures[1].2.parse()?, "the filter missed some lines");
    let rows = ["tamis filter query", "grep -Fxf", "tamis filter build"].iter().zip(&figures).map(
        |(name, (seconds, peak_bytes, lines))| {
            vec![
                name.to_string(),
                seconds.beside(&figures[0].0),
                format!("{:.0}", *peak_bytes as f64 / 1e6),
                lines.clone(),
            ]
        },
    );
    print_table(TITLE, &["", "seconds", "peak MB", "lines matched"], rows);
    Ok(())
}
