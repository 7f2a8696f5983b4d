//! Generates a month of traffic, as a file of keys and as a table.
//!
//! Every key appears at least once. The other rows follow Zipf's law, apart from a few quiet keys
//! that come back about once a day.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::keys::{address, latency, zipf};

const DAYS: u64 = 30;
const DAY: u64 = 86_400;
/// Midnight UTC on 1 January 2026.
const START: u64 = 1_767_225_600;
/// One row in this many belongs to a quiet, regular key.
const BEACON_GAP: u64 = 499;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The key alone.
    Lines,
    /// `time,key,value,status`, with the time in epoch seconds.
    Csv,
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lines => "lines",
            Self::Csv => "csv",
        }
    }
}

/// The file with `rows` rows and exactly `keys` keys in `folder`. It is written unless it is there.
pub fn file(folder: &Path, layout: Layout, rows: u64, keys: u32) -> Result<PathBuf> {
    ensure!(keys > 0 && rows >= keys.into(), "--keys must be from 1 to --rows");
    let extension = if layout == Layout::Csv { "csv" } else { "txt" };
    let path = folder.join(format!("traffic-{rows}-{keys}.{extension}"));
    if !path.exists() {
        eprintln!("writing {}", path.display());
        std::fs::create_dir_all(folder)?;
        tamis::format::replace(&path, |out| write(out, layout, rows, keys))?;
    }
    Ok(path)
}

fn write(out: &mut dyn Write, layout: Layout, rows: u64, keys: u32) -> io::Result<()> {
    let (mut for_keys, mut for_values) = (fastrand::Rng::with_seed(1), fastrand::Rng::with_seed(2));
    let (sweep_gap, rows_per_day) = (rows / u64::from(keys), rows.div_ceil(DAYS));
    if layout == Layout::Csv {
        writeln!(out, "time,key,value,status")?;
    }
    for row in 0..rows {
        let in_day = row % rows_per_day;
        let key = address(if row % sweep_gap == 0 {
            (row / sweep_gap % u64::from(keys)) as u32
        } else if in_day % BEACON_GAP == 0 {
            keys - 1 - (in_day / BEACON_GAP % u64::from(keys)) as u32
        } else {
            zipf(&mut for_keys, keys, 1.0)
        });
        if layout == Layout::Lines {
            writeln!(out, "{key}")?;
            continue;
        }
        let time = START + row * DAY / rows_per_day;
        let micros = (1e3 * latency(&mut for_values)) as u64;
        let status = [200, 200, 200, 200, 200, 304, 404, 500][for_values.usize(..8)];
        writeln!(out, "{time},{key},{}.{:03},{status}", micros / 1000, micros % 1000)?;
    }
    Ok(())
}
