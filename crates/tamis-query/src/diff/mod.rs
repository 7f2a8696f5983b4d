//! The keys that only one of two inputs has. Either may be a small summary made on another machine.

mod parts;
mod spool;

use std::path::Path;

use itertools::Itertools;
use parts::Parts;
use spool::{PIECE, Piece, Spool, keys_in, push_key};
use tamis::Summary;
use tamis::sketch::{Difference, RatelessIblt};
use tamis_input::Tally;

use crate::engine::key_column;
use crate::{Data, Error, Result, Settings};

/// Compares the keys of two inputs.
#[derive(Clone, Debug, Default)]
pub struct DiffQuery {
    /// The key's fields. `None` is the whole record.
    pub key: Option<String>,
}

/// What was read of the raw inputs.
#[derive(Clone, Debug, Default)]
pub struct Read {
    /// The records of both sides.
    pub tally: Tally,
    /// Those without a key.
    pub missing: u64,
}

/// The keys that only one side has.
pub struct Diff {
    /// What was read.
    pub read: Read,
    /// How many keys each side has alone.
    pub counts: [u64; 2],
    /// Both sides are summaries, and one was merged from parts. A key that two of its parts had is listed
    /// as its own, even if the other side has it.
    pub is_doubtful: bool,
    spool: Spool,
    /// For each side, runs of keys in order.
    runs: [Vec<Vec<Piece>>; 2],
}

impl Diff {
    /// The keys that only side 0 or side 1 has, in the order of their bytes.
    pub fn keys(&self, side: usize) -> impl Iterator<Item = Result<Vec<u8>>> {
        let keys_of = |piece| self.spool.get(piece).map(|bytes| keys_in(&bytes).map(Vec::from).collect_vec());
        let runs = self.runs[side].iter().map(move |run| run.iter().map(keys_of).flatten_ok());
        runs.kmerge_by(|a, b| a.as_ref().ok() < b.as_ref().ok())
    }
}

impl DiffQuery {
    /// A summary of the keys of `data` that stands in for it, where at most `differences` keys differ.
    pub fn summarise(
        &self,
        data: &Data,
        differences: u64,
        settings: &Settings,
    ) -> Result<(RatelessIblt, Read)> {
        let blank = RatelessIblt::new(differences)?.with_hashing(data.hashing(settings));
        let (parts, mut read) = (Parts::new(settings), Read::default());
        self.read(&parts, 0, data, &mut read, settings)?;
        Ok((table_of(&parts, &blank, settings)?, read))
    }

    /// Finds every difference, or fails if a summary is too small for that.
    pub fn run(&self, sides: [&Data; 2], settings: &Settings) -> Result<Diff> {
        let (parts, mut read) = (Parts::new(settings), Read::default());
        let tables = [saved_table(sides[0], settings)?, saved_table(sides[1], settings)?];
        for side in (0..2).filter(|&side| tables[side].is_none()) {
            self.read(&parts, side, sides[side], &mut read, settings)?;
        }
        let (mut runs, mut counts) = <([Vec<Vec<Piece>>; 2], [u64; 2])>::default();
        let mut take = |side: usize, (count, run): (u64, Vec<Piece>)| {
            counts[side] += count;
            runs[side].push(run);
        };
        let mut is_doubtful = false;
        if let Some((path, saved)) = tables.iter().flatten().min_by_key(|(_, table)| table.room()) {
            let is_whole = tables.iter().all(Option::is_some);
            let raw = (!is_whole).then(|| table_of(&parts, saved, settings)).transpose()?;
            let [ours, theirs] = tables.each_ref().map(|table| {
                table.as_ref().map(|(_, table)| table).or(raw.as_ref()).expect("a side is saved or raw")
            });
            let unusable = |cause: String| Error::Saved { path: path.into(), cause };
            let found = ours.difference(theirs).map_err(|error| unusable(error.to_string()))?;
            let Difference { ours: left, theirs: right, complete: true, .. } = found else {
                return Err(unusable(too_small(
                    saved,
                    ours.is_merged() || theirs.is_merged(),
                    found.estimate,
                )));
            };
            is_doubtful = is_whole && (ours.is_merged() || theirs.is_merged());
            for (side, (mut keys, table)) in [(left, ours), (right, theirs)].into_iter().enumerate() {
                if table.is_merged() && !is_whole {
                    drop_shared(&mut keys, &parts, settings)?;
                }
                take(side, put_run(&parts.spool, keys.iter().map(Vec::as_slice))?);
            }
        } else {
            let found = parts.sort_out(settings, Vec::new, |found, part| {
                (0..2).try_for_each(|side| {
                    let own = part.iter().filter(|(_, sides)| !sides[1 - side]).map(|(key, _)| key);
                    put_run(&parts.spool, own.sorted_unstable()).map(|run| found.push((side, run)))
                })
            })?;
            found.into_iter().flatten().for_each(|(side, run)| take(side, run));
        }
        Ok(Diff { read, counts, is_doubtful, spool: parts.spool, runs })
    }

    fn read(
        &self,
        parts: &Parts,
        side: usize,
        data: &Data,
        read: &mut Read,
        settings: &Settings,
    ) -> Result<()> {
        let (tally, missing) =
            parts.read(side, data.only_records("--save")?, &key_column(self.key.as_ref()), settings)?;
        read.tally.absorb(tally);
        read.missing += missing;
        Ok(())
    }
}

/// The summary that stands for a side, if it is not raw input.
fn saved_table<'a>(data: &'a Data, settings: &Settings) -> Result<Option<(&'a Path, RatelessIblt)>> {
    let [path, others @ ..] = data.saved() else { return Ok(None) };
    if !others.is_empty() || data.input().is_some() {
        let cause = "a side of a diff is either records or one summary".into();
        return Err(Error::Saved { path: path.clone(), cause });
    }
    let mut table = None;
    data.each_saved(|_, groups, saved| {
        saved.any_hashing().check_same(&data.hashing(settings))?;
        table = saved.downcast_ref::<RatelessIblt>().filter(|_| groups.is_none()).cloned();
        let other = || format!("its kind is {}, and diff needs {}", saved.kind(), RatelessIblt::KIND);
        table
            .as_ref()
            .map(drop)
            .ok_or_else(|| Error::Usage(format!("{}\nMake one with `tamis diff --save`.", other())))
    })?;
    Ok(table.map(|table| (&**path, table)))
}

/// A table like `model` of the keys in `parts`.
fn table_of(parts: &Parts, model: &RatelessIblt, settings: &Settings) -> Result<RatelessIblt> {
    if model.memory() > (settings.memory / 2).max(4 << 20) {
        let room = model.room();
        return Err(Error::Memory(format!(
            "a summary for {room} differences does not fit the memory budget"
        )));
    }
    let threads = settings.threads.min(settings.memory / 4 / model.memory()).max(1);
    let fill = |table: &mut RatelessIblt, part: &parts::Part| {
        table.add_many(&part.iter().map(|(key, _)| key).collect_vec());
        Ok(())
    };
    let mut tables = parts.sort_out(&Settings { threads, ..settings.clone() }, || model.blank(), fill)?;
    let mut all = tables.swap_remove(0);
    tables.iter().try_for_each(|table| all.merge_disjoint(table))?;
    Ok(all)
}

/// Leaves out the `keys` that `parts` holds. A merged table had them twice.
fn drop_shared(keys: &mut Vec<Vec<u8>>, parts: &Parts, settings: &Settings) -> Result<()> {
    let shared = parts.sort_out(settings, Vec::new, |shared, part| {
        shared.extend(keys.iter().filter(|key| part.contains(key)).cloned());
        Ok(())
    })?;
    let shared = shared.into_iter().flatten().sorted_unstable().collect_vec();
    keys.retain(|key| shared.binary_search(key).is_err());
    Ok(())
}

fn put_run<'a>(spool: &Spool, keys: impl Iterator<Item = &'a [u8]>) -> Result<(u64, Vec<Piece>)> {
    let (mut count, mut run, mut bytes) = (0, Vec::new(), Vec::new());
    for key in keys {
        count += 1;
        push_key(&mut bytes, key);
        // A piece of every run is unpacked at once when they are merged.
        if bytes.len() >= PIECE / 8 {
            run.push(spool.put(&mut bytes)?);
        }
    }
    run.push(spool.put(&mut bytes)?);
    Ok((count, run))
}

fn too_small(table: &RatelessIblt, is_merged: bool, estimate: u64) -> String {
    let room = table.room();
    if is_merged && estimate <= room {
        return "it was merged from summaries that have keys in common, or the other side was\n\
                Save one summary of all the records."
            .into();
    }
    format!(
        "the summary is too small: it has room for {room} differences, and there are about {estimate}\n\
         Save it again with --expect {}.",
        estimate.max(room).saturating_mul(2)
    )
}
