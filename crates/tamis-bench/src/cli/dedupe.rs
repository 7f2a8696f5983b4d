//! `tamis dedupe` beside `huniq` and `awk`, each reading the file as its standard input.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::process;
use crate::measure::{Plan, Samples, print_table};

pub const TITLE: &str = "tamis dedupe, lines";

pub fn case(plan: &Plan, tamis: &Path, lines: &Path) -> Result<()> {
    let mut commands = [tamis, Path::new("huniq"), Path::new("awk")].map(Command::new);
    commands[0].arg("dedupe");
    commands[2].env("LC_ALL", "C").arg("!seen[$0]++");
    let mut figures: [(Samples, u64); 3] = Default::default();
    for round in 0..plan.rounds {
        let mut outputs = Vec::new();
        // Once is enough for awk.
        for (command, (seconds, peak)) in
            commands.iter_mut().zip(&mut figures).take(if round == 0 { 3 } else { 2 })
        {
            let run = process::run(command.stdin(File::open(lines)?))?;
            seconds.push(run.seconds);
            *peak = if round == 0 { run.peak_bytes } else { run.peak_bytes.min(*peak) };
            outputs.push(tamis::Hashing::default().identity(run.output));
        }
        ensure!(outputs.iter().all(|output| *output == outputs[0]), "they print different lines");
    }
    let rows = ["tamis dedupe", "huniq", "awk"].iter().zip(&figures).map(|(name, (seconds, peak))| {
        vec![name.to_string(), seconds.beside(&figures[0].0), format!("{:.0}", *peak as f64 / 1e6)]
    });
    print_table(TITLE, &["", "seconds", "peak MB"], rows);
    Ok(())
}
