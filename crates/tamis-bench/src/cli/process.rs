//! Runs one contender as a process, and reads its time, its memory and its answer.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// A figure and its bounds, as `[value, lower, upper]`, for each label.
pub type Answer = BTreeMap<String, [f64; 3]>;

pub struct Run {
    pub seconds: f64,
    pub peak_bytes: u64,
    pub output: String,
}

pub fn run(command: &mut Command) -> Result<Run> {
    let program = command.get_program().display().to_string();
    let start = Instant::now();
    let mut child =
        command.stdout(Stdio::piped()).spawn().with_context(|| format!("cannot run {program}"))?;
    let mut output = String::new();
    child.stdout.take().context("no pipe")?.read_to_string(&mut output)?;
    let end = child.wait4()?;
    ensure!(end.status.success(), "{program} failed with {}", end.status);
    Ok(Run { seconds: start.elapsed().as_secs_f64(), peak_bytes: end.rusage.maxrss, output })
}

/// Reads `--output csv`, where the figure comes just before `lower`, and a label before that.
pub fn tamis_answer(output: &str) -> Result<Answer> {
    let mut table = csv::Reader::from_reader(output.as_bytes());
    let lower = table.headers()?.iter().position(|name| name == "lower").context("no column `lower`")?;
    let rows = table.records().map(|row| {
        let row = row?;
        let label = if lower > 1 { &row[0] } else { "" };
        Ok((label.into(), [row[lower - 1].parse()?, row[lower].parse()?, row[lower + 1].parse()?]))
    });
    rows.collect()
}

/// Reads what `peers.py` prints: the seconds that its query took, and the answer.
pub fn peer_answer(output: &str) -> Result<(f64, Answer)> {
    let mut lines = output.lines();
    let seconds = lines.next().context("the peer printed nothing")?.parse()?;
    let rows = lines.map(|line| {
        let (label, value) = line.split_once(',').context("a row has no comma")?;
        Ok((label.into(), [value.parse()?; 3]))
    });
    Ok((seconds, rows.collect::<Result<_>>()?))
}
