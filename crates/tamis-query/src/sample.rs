//! A uniform or weighted sample of records.
//!
//! Threads split the input, and then offer their batches to one sample in input order. A sample
//! looks only at the few records that it takes, so its turn is short, and what it draws does not
//! depend on the threads.

use std::io::{self, Write};

use tamis::format::{Decoder, Encoder};
use tamis::sketch::{Draw, Reservoir, Sample, WeightedReservoir};
use tamis::{AnySummary, Summary};
use tamis_input::{Batch, Column, Input, Request, Tally, TextEncoding};

use crate::sink::push_record;
use crate::turns::Turns;
use crate::{Data, Error, Result, Settings, pass};

/// Asks for some records, picked at random.
#[derive(Clone, Debug, Default)]
pub struct SampleQuery {
    /// How many; `None` is the size of the saved samples.
    pub size: Option<usize>,
    /// The field with each record's weight. Records are then drawn one after another, each in
    /// proportion to its weight.
    pub value: Option<String>,
    /// Fixes the draw; `None` draws anew each time.
    pub seed: Option<u64>,
    /// Fail if the sample needs more bytes than this.
    pub memory: Option<usize>,
    /// Keep records as UTF-8, whatever the encoding of the input.
    pub decoded: bool,
}

/// The answer to a [`SampleQuery`].
pub struct Sampled {
    /// The sample, to be saved.
    pub summary: Box<dyn AnySummary>,
    /// The records, and those that were skipped.
    pub tally: Tally,
    /// The records that have no weight.
    pub missing: u64,
}

/// The rows of a batch that can be drawn.
#[derive(Default)]
struct Rows {
    rows: Vec<u32>,
    weights: Vec<f64>,
    missing: u64,
}

impl Rows {
    fn fill(&mut self, batch: &Batch, is_weighted: bool) {
        let (texts, records) = (batch.texts(0), batch.raw());
        self.rows.clear();
        self.weights.clear();
        // A line of a hosts file is a row for each of its names.
        let repeats = |row: usize| row > 0 && std::ptr::eq(records.get(row), records.get(row - 1));
        let rows = (0..batch.len()).filter(|&row| !repeats(row));
        if is_weighted {
            let weights = batch.floats(0);
            self.rows.extend(rows.filter(|&row| !weights[row].is_nan()).map(|row| row as u32));
            self.weights.extend(self.rows.iter().map(|&row| weights[row as usize]));
            self.missing += (batch.len() - self.rows.len()) as u64;
        } else {
            self.rows.extend(rows.filter(|&row| !texts.get(row).is_empty()).map(|row| row as u32));
        }
    }
}

impl SampleQuery {
    /// Draws from the saved samples of `data`, and then from its records.
    pub fn run(&self, data: &Data, settings: &Settings) -> Result<Sampled> {
        let was_weighted = data.input().is_none() && data.saved_kind() == Some(WeightedReservoir::KIND);
        if self.value.is_some() || was_weighted {
            self.draw(data, settings, |sample: &mut WeightedReservoir, rows, record| {
                sample.add_each(&rows.weights, record)
            })
        } else {
            self.draw(data, settings, |sample: &mut Reservoir, rows, record| {
                sample.add_each(rows.rows.len() as u64, |index| record(index as usize))
            })
        }
    }

    fn draw<D: Draw>(
        &self,
        data: &Data,
        settings: &Settings,
        offer: impl Fn(&mut Sample<D>, &Rows, &dyn Fn(usize) -> Vec<u8>) -> tamis::Result<()> + Sync,
    ) -> Result<Sampled> {
        let sample = self.saved::<D>(data)?;
        let Some(input) = data.input() else {
            return Ok(Sampled { summary: Box::new(sample), tally: Tally::default(), missing: 0 });
        };
        let column = self.value.clone().map_or(Column::Record, Column::Float);
        let request = Request { columns: vec![column], raw: true, ..Request::default() };
        let turns = Turns::new(sample);
        let start = || (turns.seat(), Rows::default());
        let (tally, workers) =
            pass::run(input, &request, pass::Order::Input, settings, start, |(seat, rows), batch| {
                rows.fill(batch, self.value.is_some());
                let encoding = if self.decoded { TextEncoding::default() } else { batch.encoding() };
                let record = |index: usize| encoded(batch.raw().get(rows.rows[index] as usize), encoding);
                seat.take(batch.sequence(), |sample| {
                    sample.set_heading(&heading(batch, encoding));
                    offer(sample, rows, &record).map_err(|cause| refusal(cause, input, batch))?;
                    match self.memory.filter(|&most| sample.memory() > most) {
                        Some(most) => Err(Error::Memory(format!("the sample needs more than {most} bytes"))),
                        None => Ok(()),
                    }
                })
            })?;
        // Records that could not be parsed are rows without a weight too.
        let missing =
            workers.into_iter().map(|(_, rows)| rows.missing).sum::<u64>().saturating_sub(tally.skipped);
        Ok(Sampled { summary: Box::new(turns.into_inner()), tally, missing })
    }

    /// The union of the saved samples, ready for more records.
    fn saved<D: Draw>(&self, data: &Data) -> Result<Sample<D>> {
        let new = |size| Sample::<D>::new(size).map(|new| self.seed.into_iter().fold(new, Sample::with_seed));
        let mut union = self.size.map(new).transpose()?;
        data.each_saved(|_, _, saved| {
            let (found, wanted) = (saved.kind(), Sample::<D>::KIND);
            let saved = saved.downcast_ref::<Sample<D>>();
            let saved = saved.ok_or_else(|| Error::Usage(format!("its kind is {found}, not {wanted}")))?;
            if self.size.is_some_and(|size| size > saved.size()) {
                return Err(Error::Usage(format!(
                    "it was saved with -n {}, so ask for no more",
                    saved.size()
                )));
            }
            Ok(union.get_or_insert(new(saved.size())?).merge(saved)?)
        })?;
        union
            .ok_or_else(|| Error::Usage("how many records should be drawn?\nGive the number with -n.".into()))
    }
}

fn refusal(cause: tamis::Error, input: &Input, batch: &Batch) -> Error {
    Error::Usage(format!(
        "{}: {cause}\nLeave such records out with --where.",
        input.sources()[batch.source()].name()
    ))
}

/// `record` as its source writes it, with a line end.
fn encoded(record: &[u8], encoding: TextEncoding) -> Vec<u8> {
    let mut line = Vec::with_capacity(record.len() + 1);
    push_record(&mut line, record);
    encoding.encode(&line).into_owned()
}

/// What must come before a batch's records: a byte-order mark and a header, each perhaps empty.
fn heading(batch: &Batch, encoding: TextEncoding) -> Vec<u8> {
    let header = batch.header().map(|header| encoded(header, encoding)).unwrap_or_default();
    let mut to = Encoder::default();
    to.bytes(&encoding.mark()).bytes(&header);
    to.finish()
}

impl Sampled {
    /// Writes the records in input order, each under its table's header.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.summary.downcast_ref::<Reservoir>().map_or(Ok(()), |sample| write(sample, out))?;
        self.summary.downcast_ref::<WeightedReservoir>().map_or(Ok(()), |sample| write(sample, out))?;
        out.flush()
    }
}

fn write<D: Draw>(sample: &Sample<D>, out: &mut dyn Write) -> io::Result<()> {
    let items = sample.items();
    let header_alone =
        sample.headings().next().filter(|_| items.is_empty()).map(|heading| (heading, &[][..]));
    let (mut is_first, mut written): (_, &[u8]) = (true, &[]);
    for (heading, record) in items.iter().map(|item| (item.heading, item.item)).chain(header_alone) {
        let mut from = Decoder::new(heading);
        let (Ok(mark), Ok(header)) = (from.bytes(), from.bytes()) else {
            // The sample was made in a program, and its items are not lines yet.
            out.write_all(&encoded(record, TextEncoding::default()))?;
            continue;
        };
        if std::mem::take(&mut is_first) {
            out.write_all(mark)?;
        }
        if std::mem::replace(&mut written, header.trim_ascii_end()) != header.trim_ascii_end() {
            out.write_all(header)?;
        }
        out.write_all(record)?;
    }
    Ok(())
}
