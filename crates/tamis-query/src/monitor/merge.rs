//! The events of many files as one stream, with a small batch of each in memory.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tamis_input::{Input, Pass, Reader, Source, Tally};
use tamis_monitor::Event;

use super::{Definition, Events};
use crate::{Control, Error, Result};

/// The text of all files that is in memory at once, as long as each gets 4 KiB.
const TEXT: usize = 4 << 20;

/// A file, and its next event.
struct Cursor<'a> {
    name: &'a str,
    reader: Reader<'a>,
    row: usize,
}

impl Cursor<'_> {
    /// Moves to the first event from `row` on, and gives its time. `None` is the end of the file.
    fn seek(&mut self, events: &Events, missing: &mut u64) -> Result<Option<Option<i64>>> {
        loop {
            while self.row >= self.reader.batch().len() {
                if self.reader.next()?.is_none() {
                    return Ok(None);
                }
                self.row = 0;
            }
            let event = events.at(self.reader.batch(), self.row);
            if let Some((_, time)) = event.map_err(|cause| Error::Usage(format!("{}: {cause}", self.name)))? {
                return Ok(Some(time));
            }
            (*missing, self.row) = (*missing + 1, self.row + 1);
        }
    }
}

/// Hands `take` the events of `sources`, each with the position of its source and its time. The earliest of the
/// files' next events goes first, and equals go in turn. Returns the tally, and how many records lacked a field.
pub(super) fn merge(
    sources: Vec<Source>,
    definition: &Definition,
    control: &Control,
    mut take: impl FnMut(usize, &Event, Option<i64>) -> Result<()>,
) -> Result<(Tally, u64)> {
    let (options, chunk_len) = (definition.options(), (TEXT / sources.len()).clamp(4 << 10, 128 << 10));
    // A pass starts before the next file is opened, since that frees the head of its own.
    let inputs: Vec<OnceCell<Input>> = sources.iter().map(|_| OnceCell::new()).collect();
    let mut passes = Vec::new();
    for (source, place) in sources.into_iter().zip(&inputs) {
        let mut input = Input::from_sources(vec![source], &options)?;
        input.set_chunk_len(chunk_len);
        let input = place.get_or_init(|| input);
        passes.push(input.pass(&definition.request_with_time(input.schema().time.is_some()))?);
    }
    let inputs = || inputs.iter().filter_map(OnceCell::get);
    control.begin_pass(inputs().map(Input::size).sum());

    let (events, mut missing, mut queue) = (Events::new(definition), 0, BinaryHeap::new());
    let mut cursors = Vec::new();
    for (site, (input, pass)) in inputs().zip(&passes).enumerate() {
        let mut cursor = Cursor { name: input.sources()[0].name(), reader: pass.reader(), row: 0 };
        queue.extend(cursor.seek(&events, &mut missing)?.map(|time| Reverse((time, site as u64, site))));
        cursors.push(cursor);
    }
    let needs_times = definition.window.is_some() || queue.iter().any(|Reverse((time, ..))| time.is_some());
    if let Some(&Reverse((None, _, site))) = queue.peek().filter(|_| needs_times) {
        let need = if definition.window.is_some() { "--window needs one" } else { "other files have one" };
        let name = cursors[site].name;
        return Err(Error::Usage(format!("{name}: no time was found, and {need}; name it with --time")));
    }

    for turn in cursors.len() as u64.. {
        let Some(Reverse((time, _, site))) = queue.pop().filter(|_| !control.is_stopped()) else { break };
        let cursor = &mut cursors[site];
        if let Some((event, _)) = events.at(cursor.reader.batch(), cursor.row)? {
            take(site, &event, time)?;
        }
        cursor.row += 1;
        queue.extend(cursor.seek(&events, &mut missing)?.map(|time| Reverse((time, turn, site))));
        if turn % 0x4000 == 0 {
            control.advance(passes.iter().map(Pass::progress).sum());
        }
    }

    drop(cursors);
    let mut tally = Tally::default();
    for pass in passes {
        if control.is_stopped() {
            pass.stop();
        }
        tally.absorb(pass.finish()?);
    }
    tally.examples.truncate(5);
    Ok((tally, missing))
}
