//! Turns a chunk into a batch, one column at a time: split, match, convert, then drop what failed.

use regex::bytes::CaptureLocations;

use crate::batch::{self, Buffer, Values};
use crate::condition::Condition;
use crate::error::quote;
use crate::formats::blank_field;
use crate::join::join;
use crate::number::column;
use crate::pattern::Pattern;
use crate::plan::{Origin, Plan};
use crate::records::{Built, Cells, Misread, Misreads, Records, Span};
use crate::tally::Ledger;
use crate::time::Clock;
use crate::{Batch, Column};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Kept,
    Unmatched,
    Skipped,
}

/// A record that was skipped.
pub(crate) struct Fault {
    pub record: Span,
    pub cause: Misread,
    /// The slot and the cell at fault, unless it is the record as a whole.
    cell: Option<(usize, Span)>,
}

impl Fault {
    pub fn describe(&self, plan: &Plan, text: &[u8]) -> String {
        match self.cell {
            Some((slot, cell)) => {
                format!("{} in field {:?} {}", quote(cell.of(text)), plan.slots[slot].name, self.cause)
            }
            None => format!("{} {}", quote(self.record.of(text)), self.cause),
        }
    }
}

/// The fate of each record in a chunk.
#[derive(Default)]
struct Verdicts {
    rows: Vec<Verdict>,
    unmatched: usize,
    skipped: usize,
}

impl Verdicts {
    /// Leaves out a row, and says whether it had been kept until now.
    fn reject(&mut self, row: usize, verdict: Verdict) -> bool {
        let was_kept = self.rows[row] == Verdict::Kept;
        if was_kept {
            self.rows[row] = verdict;
            *(if verdict == Verdict::Skipped { &mut self.skipped } else { &mut self.unmatched }) += 1;
        }
        was_kept
    }

    /// Leaves out as unmatched the rows for which a condition does not hold.
    fn retain(&mut self, holds: &[bool]) {
        let mut dropped = 0;
        for (verdict, &holds) in self.rows.iter_mut().zip(holds) {
            let is_dropped = !holds & (*verdict == Verdict::Kept);
            *verdict = if is_dropped { Verdict::Unmatched } else { *verdict };
            dropped += u32::from(is_dropped);
        }
        self.unmatched += dropped as usize;
    }
}

/// One thread's working memory.
#[derive(Default)]
pub(crate) struct Extractor {
    /// The skipped records of the last chunk, in order.
    pub faults: Vec<Fault>,
    records: Records,
    verdicts: Verdicts,
    /// The cells of one column that could not be read.
    misreads: Misreads,
    /// For each slot, the column of the batch that has taken its cells.
    holders: Vec<Option<usize>>,
    kept: Vec<u32>,
    /// The plan that the fields below were made for.
    plan: u64,
    /// A clock for each slot.
    clocks: Vec<Clock>,
    pattern: Option<(Pattern, [CaptureLocations; 2])>,
    conditions: Vec<Condition>,
    tests: Vec<Option<Condition>>,
}

impl Extractor {
    /// Fills the columns of `batch` from the records in its buffer.
    pub fn run(&mut self, plan: &Plan, added_eol: bool, batch: &mut Batch) {
        let len = batch.buffer.text().len();
        self.split(plan, &mut batch.buffer);
        batch.len = self.records.spans.len();
        for (slot, _) in &plan.optional {
            self.records.present[*slot] |= self.records.cells[*slot].iter().any(|cell| !cell.is_empty());
        }
        batch.raw.clear();
        if plan.raw {
            let (text, built) =
                (&batch.buffer.text()[..len - usize::from(added_eol)], &mut self.records.built);
            batch.raw.extend(self.records.spans.iter().map(|&record| plan.splitter.raw(text, record, built)));
            flush(built, &mut batch.buffer);
        }
        self.test_conditions(plan, batch.buffer.padded());
        batch.columns.resize_with(plan.columns.len(), Values::default);
        for (index, values) in batch.columns.iter_mut().enumerate() {
            self.convert(plan, index, batch.buffer.padded(), values);
        }
        self.hand_over_texts(plan, batch);
        self.drop_rejected(plan, batch);
        if plan.verbatim {
            batch.fill_gaps(len - usize::from(added_eol));
        }
        self.faults.sort_by_key(|fault| fault.record.start);
    }

    /// Finds the records in `buffer`, and the cells of every slot.
    pub fn split(&mut self, plan: &Plan, buffer: &mut Buffer) {
        self.adopt(plan);
        self.records.reset(buffer.text().len(), plan.slots.len());
        plan.splitter.split(buffer.text(), &mut self.records);

        let rows = self.records.spans.len();
        self.verdicts.rows.clear();
        self.verdicts.rows.resize(rows, Verdict::Kept);
        (self.verdicts.unmatched, self.verdicts.skipped) = (0, 0);
        self.faults.clear();
        self.match_pattern(plan, buffer.text());
        for &(row, cause) in &self.records.faults {
            if self.verdicts.reject(row, Verdict::Skipped) {
                self.faults.push(Fault { record: self.records.spans[row], cause, cell: None });
            }
        }
        flush(&mut self.records.built, buffer);
        for slot in 0..plan.slots.len() {
            self.derive(plan, slot, buffer.text());
            flush(&mut self.records.built, buffer);
        }
    }

    /// The cells of `slot` after [`Self::split`].
    pub fn cells(&self, plan: &Plan, slot: usize) -> &[Span] {
        cells(&self.records, plan, slot)
    }

    /// Whether a record of the last chunk had the field of an optional slot.
    pub fn has_field(&self, slot: usize) -> bool {
        self.records.present[slot]
    }

    /// Names in the last chunk, among them all that were not asked for, if the format has open fields.
    pub fn names(&self) -> &[String] {
        &self.records.names
    }

    /// Adds the records of the last chunk to `ledger`.
    pub fn count(&self, ledger: &mut Ledger) {
        let Verdicts { rows, unmatched, skipped } = &self.verdicts;
        ledger.records += (rows.len() - unmatched - skipped) as u64;
        ledger.unmatched += *unmatched as u64;
        for fault in &self.faults {
            match fault.cause {
                Misread::StrayQuote { lines } => ledger.malformed += u64::from(lines),
                _ if fault.cell.is_some() => ledger.bad_values += 1,
                _ => ledger.malformed += 1,
            }
        }
    }

    fn adopt(&mut self, plan: &Plan) {
        if self.plan == 0 {
            self.pattern = plan.pattern.clone().map(|pattern| {
                let locations = pattern.forms().map(|form| form.capture_locations());
                (pattern, locations)
            });
            self.conditions = plan.conditions.iter().map(|bound| bound.0.clone()).collect();
            self.tests.clone_from(&plan.tests);
        }
        if self.plan != plan.id {
            self.plan = plan.id;
            self.clocks = plan.slots.iter().map(|slot| Clock::new(&plan.time, slot.calendar)).collect();
        }
    }

    fn match_pattern(&mut self, plan: &Plan, text: &[u8]) {
        let Some((pattern, locations)) = &mut self.pattern else { return };
        let has_groups = plan.slots.iter().any(|slot| matches!(slot.origin, Origin::Group(_)));
        for (row, &record) in self.records.spans.iter().enumerate() {
            let line = record.of(text);
            let form = Pattern::form(line);
            let (regex, locations) = (pattern.forms()[form], &mut locations[form]);
            let matched = if has_groups {
                regex.captures_read(locations, line).is_some()
            } else {
                regex.is_match(line)
            };
            if !matched {
                self.verdicts.reject(row, Verdict::Unmatched);
            }
            for (slot, cells) in plan.slots.iter().zip(&mut self.records.cells) {
                if let Origin::Group(group) = slot.origin {
                    let place = locations.get(group).filter(|_| matched);
                    cells.push(place.map_or(Span::EMPTY, |(start, end)| record.part(start..end)));
                }
            }
        }
    }

    /// Fills a slot that is the same for every format.
    fn derive(&mut self, plan: &Plan, slot: usize, text: &[u8]) {
        let mut out = std::mem::take(&mut self.records.cells[slot]);
        let mut built = std::mem::take(&mut self.records.built);
        let records = self.records.spans.iter();
        match &plan.slots[slot].origin {
            Origin::Blank(position) => {
                blank_field(plan.level, text, &self.records.spans, *position, &mut out)
            }
            Origin::Stamp => {
                let clock = &mut self.clocks[slot];
                out.extend(records.map(|record| record.part(clock.find_leading(record.of(text)))));
            }
            origin @ (Origin::Key(parts) | Origin::Phrase(parts)) => {
                let parts: Vec<_> = parts.iter().map(|&part| cells(&self.records, plan, part)).collect();
                join(&parts, matches!(origin, Origin::Key(_)), text, &mut built, &mut out);
            }
            Origin::Nowhere => out.resize(records.len(), Span::EMPTY),
            Origin::Record | Origin::Own(_) | Origin::Unseen(_) | Origin::Group(_) => {}
        }
        (self.records.cells[slot], self.records.built) = (out, built);
    }

    fn test_conditions(&mut self, plan: &Plan, text: &[u8]) {
        for (index, &(_, slot)) in plan.conditions.iter().enumerate() {
            let cells = Cells { text, spans: cells(&self.records, plan, slot) };
            let (mark, clock) = (plan.slots[slot].mark, &mut self.clocks[slot]);
            let holds = self.conditions[index].test(plan.level, cells, mark, clock, &mut self.misreads);
            self.verdicts.retain(holds);
            self.skip_misreads(plan, slot);
        }
    }

    /// Reads the numbers or times of one column, or tests it. `text` is padded.
    fn convert(&mut self, plan: &Plan, index: usize, text: &[u8], values: &mut Values) {
        let (ref column, slot) = plan.columns[index];
        let cells = Cells { text, spans: cells(&self.records, plan, slot) };
        let (mark, misreads) = (plan.slots[slot].mark, &mut self.misreads);
        match column {
            Column::Record | Column::Text(_) => {}
            Column::Float(_) => {
                values.rounded = column::floats(plan.level, cells, mark, &mut values.floats, misreads)
            }
            Column::Amount(_) => column::amounts(plan.level, cells, mark, &mut values.amounts, misreads),
            Column::Time(_) => self.clocks[slot].read_all(cells, &mut values.times, misreads),
            Column::Test(_) => {
                let test = self.tests[index].as_mut().expect("the plan has a test for each such column");
                test.test(plan.level, cells, mark, &mut self.clocks[slot], misreads)
                    .clone_into(&mut values.tests);
            }
        }
        if plan.lenient {
            self.misreads.clear();
        }
        self.skip_misreads(plan, slot);
    }

    fn skip_misreads(&mut self, plan: &Plan, slot: usize) {
        for (row, cause) in self.misreads.drain(..) {
            if self.verdicts.reject(row, Verdict::Skipped) {
                let cell = Some((slot, cells(&self.records, plan, slot)[row]));
                self.faults.push(Fault { record: self.records.spans[row], cause, cell });
            }
        }
    }

    /// Moves the cells of text columns into the batch, copying only those that are asked for twice.
    fn hand_over_texts(&mut self, plan: &Plan, batch: &mut Batch) {
        let is_text = |column: &Column| matches!(column, Column::Record | Column::Text(_));
        self.holders.clear();
        self.holders.resize(plan.slots.len(), None);
        for (index, (_, slot)) in plan.columns.iter().enumerate().filter(|(_, bound)| is_text(&bound.0)) {
            let (earlier, [values, ..]) = batch.columns.split_at_mut(index) else { continue };
            match (self.holders[*slot].replace(index), &plan.slots[*slot].origin) {
                (Some(holder), _) => values.texts.clone_from(&earlier[holder].texts),
                (None, Origin::Record) => std::mem::swap(&mut values.texts, &mut self.records.spans),
                (None, _) => std::mem::swap(&mut values.texts, &mut self.records.cells[*slot]),
            }
        }
    }

    fn drop_rejected(&mut self, plan: &Plan, batch: &mut Batch) {
        if self.verdicts.unmatched + self.verdicts.skipped == 0 {
            return;
        }
        self.kept.resize(batch.len, 0);
        let mut len = 0;
        for (row, &verdict) in self.verdicts.rows.iter().enumerate() {
            let is_passed_on = plan.raw && verdict == Verdict::Skipped;
            if is_passed_on {
                batch.columns.iter_mut().for_each(|values| values.set_missing(row));
            }
            self.kept[len] = row as u32;
            len += usize::from(is_passed_on | (verdict == Verdict::Kept));
        }
        self.kept.truncate(len);
        batch.columns.iter_mut().for_each(|values| values.keep(&self.kept));
        batch::keep(&mut batch.raw, &self.kept);
        batch.len = self.kept.len();
    }
}

fn cells<'a>(records: &'a Records, plan: &Plan, slot: usize) -> &'a [Span] {
    if plan.slots[slot].origin == Origin::Record { &records.spans } else { &records.cells[slot] }
}

/// Appends built text to the chunk, where its spans already point.
fn flush(built: &mut Built, buffer: &mut Buffer) {
    buffer.append(&built.bytes);
    built.base += built.bytes.len();
    built.bytes.clear();
}
