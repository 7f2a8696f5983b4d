//! Picks records by their key, on all cores, and writes them in input order.

use std::io::Write;

use tamis::filter::QuotientFilter;
use tamis_input::{Batch, Input, TextEncoding};

use super::held::{Held, Origin};
use super::values::with_values;
use super::{Intake, List, Listed, request};
use crate::sink::{Sink, push_record};
use crate::turns::{Seat, Turns};
use crate::{Error, Result, Settings, pass};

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

/// What all threads may hold of waiting records, beside what the filter lends from its budget.
const HELD: usize = 8 << 20;

/// One thread's work.
struct Picker<'a, W> {
    list: &'a List,
    selection: &'a Selection<'a>,
    valued: Option<&'a QuotientFilter>,
    /// `None` if the records are only counted.
    seat: Option<Seat<'a, Sink<W>>>,
    /// These three are about the rows that have not been picked from yet.
    hashes: Vec<u64>,
    found: Vec<bool>,
    counts: Vec<u64>,
    /// The records picked from the latest batch.
    text: Vec<u8>,
    /// The rows without a key, in all its batches.
    keyless: u64,
    /// Those that hold a name or an address, if the list is of such.
    subjects: u64,
    picked: u64,
}

impl<W: Write> Picker<'_, W> {
    fn hash(&mut self, batch: &Batch) {
        let (hashing, keys, start) = (*self.list.filter.hashing(), batch.texts(0), self.hashes.len());
        self.hashes.resize(start + keys.len(), 0);
        if !self.list.is_exact() {
            return self.keyless += keys.iter().filter(|key| key.is_empty()).count() as u64;
        }
        for (hash, key) in self.hashes[start..].iter_mut().zip(keys.iter()) {
            *hash = hashing.hash(key);
            self.keyless += u64::from(key.is_empty());
        }
    }

    fn look_up<'k>(&mut self, key: impl Fn(usize) -> &'k [u8]) -> Result<()> {
        self.found.resize(self.hashes.len(), false);
        if self.list.is_exact() {
            self.list.filter.contains(&self.hashes, key, &mut self.found)?;
        } else {
            self.subjects += self.list.answer(key, &mut self.found)? as u64;
        }
        if self.selection.counts {
            self.counts = self.list.filter.counts(&self.hashes)?;
        }
        self.hashes.clear();
        Ok(())
    }

    /// Picks from the numbered keys and records of one batch, and writes them when it is their turn.
    fn pick<'r>(
        &mut self,
        origin: Origin<&[u8]>,
        rows: impl Iterator<Item = (usize, (&'r [u8], &'r [u8]))>,
    ) -> Result<()> {
        let Selection { invert, decoded, counts, values, .. } = *self.selection;
        self.text.clear();
        let mut last: &[u8] = &[];
        for (row, (key, record)) in rows {
            let matches = self.found[row] & !key.is_empty();
            // A line of a hosts file is a row for each of its names.
            if matches != invert && !std::ptr::eq(record, last) {
                last = record;
                self.picked += 1;
                if self.seat.is_some() {
                    if let Some(&count) = self.counts.get(row) {
                        let count = if count == u64::MAX { "many".into() } else { count.to_string() };
                        self.text.extend([count.as_bytes(), b"\t"].concat());
                    }
                    if let Some(valued) = self.valued {
                        let values: Vec<_> =
                            valued.values(key).map(|entry| entry.value.to_string()).collect();
                        self.text.extend([values.join(",").as_bytes(), b"\t"].concat());
                    }
                    push_record(&mut self.text, record);
                }
            }
        }
        let Some(seat) = &self.seat else { return Ok(()) };
        let encoding = if decoded { TextEncoding::default() } else { origin.encoding };
        let (header, records) = (origin.header.filter(|_| !counts && !values), encoding.encode(&self.text));
        seat.take(origin.sequence, |sink| {
            Ok(sink.send(header, &records, encoding).map_err(tamis::Error::from)?)
        })
    }

    fn release(&mut self, held: &mut Held) -> Result<()> {
        self.look_up(|row| held.row(row).0)?;
        for (origin, rows) in held.batches() {
            self.pick(origin, rows.map(|row| (row, held.row(row))))?;
        }
        held.clear();
        Ok(())
    }
}

/// Counts the records whose key may be in `list`, and writes them to `out` after their table's header.
///
/// Records keep their bytes; one that ends its file without a line end is given one.
pub fn query(
    list: &mut List,
    input: &Input,
    selection: &Selection<'_>,
    settings: &Settings,
    out: Option<&mut (dyn Write + Send)>,
) -> Result<(u64, Intake)> {
    // The matches of a stream must show as they come, so its records never wait.
    let may_wait = list.is_exact() && (out.is_none() || input.rereadable());
    let lent = may_wait.then(|| list.filter.lend_memory()).flatten();
    let room = lent.map(|lent| ((lent + HELD) / settings.threads.max(1)).min(Held::MOST));
    let (list, filter) = (&*list, &list.filter);
    if selection.counts && !list.is_exact() {
        return Err(Error::Usage(format!(
            "a filter built with --match {} does not count keys",
            list.matcher.mode()
        )));
    }
    let counts = if selection.counts { filter.counts(&[])? } else { Vec::new() };
    let valued = selection.values.then(|| with_values(filter)).transpose()?;
    let turns = out.map(|out| Turns::new(Sink::new(out)));
    let picker = || Picker {
        list,
        selection,
        valued,
        seat: turns.as_ref().map(Turns::seat),
        hashes: Vec::new(),
        found: Vec::new(),
        counts: counts.clone(),
        text: Vec::new(),
        keyless: 0,
        subjects: 0,
        picked: 0,
    };
    let (tally, workers) = pass::run_and_finish(
        input,
        &request(input, selection.key, true),
        pass::Order::Input,
        settings,
        || (picker(), Held::default()),
        |(picker, held), batch| {
            picker.hash(batch);
            let Some(room) = room else {
                let (keys, records) = (batch.texts(0), batch.raw());
                picker.look_up(|row| keys.get(row))?;
                return picker.pick(Origin::of(batch), keys.iter().zip(records.iter()).enumerate());
            };
            held.push(batch);
            if held.memory() >= room { picker.release(held) } else { Ok(()) }
        },
        |(picker, held)| picker.release(held),
    )?;
    let total = |count: fn(&Picker<_>) -> u64| workers.iter().map(|(picker, _)| count(picker)).sum::<u64>();
    list.check_subjects(total(|picker| picker.subjects), &tally, input)?;
    // Records that could not be parsed are rows without a key too.
    let missing = total(|picker| picker.keyless).saturating_sub(tally.skipped);
    Ok((total(|picker| picker.picked), Intake { tally, missing, listed: Listed::default() }))
}
