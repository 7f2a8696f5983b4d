//! Picks records by their key, on all cores, and writes them in input order.

use std::io::{self, Write};

use tamis_input::{Batch, Input, TextEncoding};

use super::turns::Turns;
use super::values::with_values;
use super::{AnyFilter, Intake, request};
use crate::{Result, Settings, pass};

/// Which records to pick.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// The key; `None` is the client's address if the format has one, else the whole record.
    pub key: Option<&'a str>,
    /// Pick those that are not in the filter, and those that have no key or cannot be parsed.
    pub invert: bool,
    /// Write UTF-8, whatever the encoding of the input.
    pub decoded: bool,
    /// Put how often its key was added, and a tab, before each record, and leave headers out.
    pub counts: bool,
    /// The same with the values of its key, joined by commas. They follow the count.
    pub values: bool,
}

#[derive(Default)]
struct Picker {
    hashes: Vec<u64>,
    /// The rows without a key, in all its batches.
    keyless: u64,
    found: Vec<bool>,
    /// The records picked from the latest batch.
    text: Vec<u8>,
    picked: u64,
}

/// Counts the records whose key may be in `filter`, and writes them to `out` after their table's header.
///
/// Records keep their bytes; one that ends its file without a line end is given one.
pub fn query(
    filter: &AnyFilter,
    input: &Input,
    selection: &Selection<'_>,
    settings: &Settings,
    out: Option<&mut (dyn Write + Send)>,
) -> Result<(u64, Intake)> {
    if selection.counts {
        filter.counts(&[])?;
    }
    let valued = selection.values.then(|| with_values(filter)).transpose()?;
    let has_header = !selection.counts && !selection.values;
    let (writes, hashing) = (out.is_some(), *filter.hashing());
    let pick = |picker: &mut Picker, batch: &Batch| {
        let (keys, records) = (batch.texts(0), batch.raw());
        picker.hashes.resize(keys.len(), 0);
        for (hash, key) in picker.hashes.iter_mut().zip(keys.iter()) {
            *hash = hashing.hash(key);
            picker.keyless += u64::from(key.is_empty());
        }
        picker.found.resize(keys.len(), false);
        filter.contains(&picker.hashes, |row| keys.get(row), &mut picker.found)?;
        let counts = selection.counts.then(|| filter.counts(&picker.hashes)).transpose()?;
        picker.text.clear();
        let mut last: &[u8] = &[];
        for (row, (key, record)) in keys.iter().zip(records.iter()).enumerate() {
            let matches = picker.found[row] & !key.is_empty();
            // A line of a hosts file is a row for each of its names.
            if matches != selection.invert && !std::ptr::eq(record, last) {
                last = record;
                picker.picked += 1;
                if writes {
                    if let Some(count) = counts.as_ref().map(|counts| counts[row]) {
                        let count = if count == u64::MAX { "many".into() } else { count.to_string() };
                        picker.text.extend([count.as_bytes(), b"\t"].concat());
                    }
                    if let Some(valued) = valued {
                        let values: Vec<_> =
                            valued.values(key).map(|entry| entry.value.to_string()).collect();
                        picker.text.extend([values.join(",").as_bytes(), b"\t"].concat());
                    }
                    push_record(&mut picker.text, record);
                }
            }
        }
        Result::<()>::Ok(())
    };

    let turns = out.map(|out| Turns::new(Sink { out, header: None, encoding: None }));
    let (tally, workers) = pass::run(
        input,
        &request(input, selection.key, true),
        pass::Order::Input,
        settings,
        || (Picker::default(), turns.as_ref().map(Turns::seat)),
        |(picker, seat), batch| {
            pick(picker, batch)?;
            let Some(seat) = seat else { return Ok(()) };
            let encoding = if selection.decoded { TextEncoding::default() } else { batch.encoding() };
            let records = encoding.encode(&picker.text);
            seat.take(batch.sequence(), |sink| {
                Ok(sink
                    .send(batch.header().filter(|_| has_header), &records, encoding)
                    .map_err(tamis::Error::from)?)
            })
        },
    )?;
    let total = |count: fn(&Picker) -> u64| workers.iter().map(|(picker, _)| count(picker)).sum::<u64>();
    // Records that could not be parsed are rows without a key too.
    let missing = total(|picker| picker.keyless).saturating_sub(tally.skipped);
    Ok((total(|picker| picker.picked), Intake { tally, missing }))
}

fn push_record(text: &mut Vec<u8>, record: &[u8]) {
    text.extend_from_slice(record);
    if !matches!(record.last(), Some(b'\n' | b'\r')) {
        text.push(b'\n');
    }
}

/// Where records go, and what it has been told about them.
struct Sink<W> {
    out: W,
    /// The latest header written, without its line end.
    header: Option<Vec<u8>>,
    /// That of the latest bytes written.
    encoding: Option<TextEncoding>,
}

impl<W: Write> Sink<W> {
    /// Writes encoded `records`, after their header if it is the first or differs from the one before.
    /// Flushes too, so that the matches of a slow stream show as they come.
    fn send(&mut self, header: Option<&[u8]>, records: &[u8], encoding: TextEncoding) -> io::Result<()> {
        let is_due = |header: &&[u8]| match &self.header {
            Some(written) => !records.is_empty() && written != header.trim_ascii_end(),
            None => true,
        };
        let mut heading = Vec::new();
        if let Some(header) = header.filter(is_due) {
            push_record(&mut heading, header);
            self.header = Some(header.trim_ascii_end().into());
        } else if records.is_empty() {
            return Ok(());
        }
        if self.encoding.replace(encoding) != Some(encoding) {
            self.out.write_all(&encoding.mark())?;
        }
        self.out.write_all(&encoding.encode(&heading))?;
        self.out.write_all(records)?;
        self.out.flush()
    }
}
