//! Distinct counts and quantiles from a sketch of a named kind, which has a fixed size from the start.

use tamis::sketch::datasketches::{self, Item};
use tamis::sketch::{Budgeted, HyperLogLog, Kll, TDigest, Theta};
use tamis::{Certainty, Estimate, Hashing};

use crate::engine::{self, Context, Layout, Question, Rows, Verdict};
use crate::{Answer, Data, Error, QuantileRow, Result, Settings};

/// How the kinds of Apache DataSketches read a key. There `42`, `42.0` and `"42"` are three keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyType {
    /// As a string.
    #[default]
    Text,
    /// As a 64-bit integer.
    Integer,
    /// As a 64-bit float.
    Float,
}

impl KeyType {
    /// Every type.
    pub const ALL: [Self; 3] = [Self::Text, Self::Integer, Self::Float];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        ["text", "integer", "float"][self as usize]
    }

    fn items(self, rows: Rows<'_>) -> Result<Vec<Item<'_>>> {
        let item = |key| {
            let text = || str::from_utf8(key).unwrap_or_default().trim();
            let unsigned = |_| text().parse().map(u64::cast_signed);
            let item = match self {
                Self::Text => Some(Item::Bytes(key)),
                Self::Integer => text().parse().or_else(unsigned).ok().map(Item::Integer),
                Self::Float => text().parse().ok().map(Item::Float),
            };
            let shown = || String::from_utf8_lossy(&key[..key.len().min(60)]);
            item.ok_or_else(|| {
                Error::Usage(format!("the key {:?} is not of the type {}", shown(), self.name()))
            })
        };
        rows.rows.iter().map(|&row| item(rows.batch.texts(0).get(row as usize))).collect()
    }
}

/// What the user asked of the sketch.
#[derive(Clone, Copy, Default)]
pub(super) struct Wishes<'a> {
    pub error: Option<f64>,
    pub key_type: KeyType,
    pub quantiles: &'a [f64],
}

/// A kind of sketch, as a question uses it.
pub(super) trait Sketch: Budgeted {
    type Row;
    /// The command that it answers.
    const COMMAND: &'static str;
    /// The fact that gives its size, and the default.
    const SIZE: (&'static str, u32);
    /// Whether threads may share the input. One thread keeps the order of the records.
    const SPLITS: bool;

    fn blank(error: Option<f64>, size: u32, hashing: Hashing) -> tamis::Result<Self>;

    /// The most bytes that it can come to.
    fn full_size(&self) -> usize {
        self.memory()
    }

    fn feed(&mut self, rows: Rows, wishes: Wishes) -> Result<()>;

    fn records(&self) -> Option<u64> {
        None
    }

    /// The rows, and whether they are exact.
    fn rows(&self, wishes: Wishes, records: Option<u64>) -> Result<(Vec<Self::Row>, bool)>;
}

/// The one of `kinds` that was `asked` for, else that of the saved summaries, else the first.
pub(super) fn kind(asked: Option<&str>, kinds: &[&'static str], data: &Data) -> Result<&'static str> {
    let known = |name: &str| kinds.iter().copied().find(|&kind| kind == name);
    match asked {
        None => Ok(data.saved_kind().and_then(known).unwrap_or(kinds[0])),
        Some(name) => known(name).ok_or_else(|| {
            Error::Usage(format!("there is no kind {name}; the kinds are {}", kinds.join(", ")))
        }),
    }
}

pub(super) fn run<S: Sketch>(
    wishes: Wishes,
    layout: &Layout,
    data: &Data,
    settings: &Settings,
) -> Result<Answer<S::Row>> {
    // No coarser than the saved sketches, so that they lose nothing.
    let saved = data.saved_figure(S::SIZE.0).filter(|_| data.saved_kind() == Some(S::KIND));
    let size = saved.map_or(0, |size| size as u32).max(S::SIZE.1);
    let blank = S::blank(wishes.error, size, layout.hashing)?;
    let copies = settings.memory / blank.full_size().max(1);
    if let Some(error) = wishes.error.filter(|_| copies == 0) {
        return Err(super::distinct::too_fine(error));
    }
    let threads = if S::SPLITS { settings.threads.min(copies / 2).max(1) } else { 1 };
    let question = Named { wishes, size, blank };
    let answer = engine::run(&question, layout, data, &Settings { threads, ..settings.clone() })?;
    Ok(Answer { enough_memory: None, ..answer })
}

struct Named<'a, S> {
    wishes: Wishes<'a>,
    size: u32,
    blank: S,
}

impl<S: Sketch> Question for Named<'_, S> {
    type Summary = S;
    type Row = S::Row;

    const NAME: &'static str = S::COMMAND;

    fn blank(&self, _: &Layout, _: usize) -> Result<S> {
        Ok(self.blank.clone())
    }

    fn starts_apart(&self) -> bool {
        true
    }

    /// A new one, so that each thread tosses coins of its own.
    fn apart(&self, blank: &S) -> S {
        S::blank(self.wishes.error, self.size, *blank.hashing()).expect("one like it has been made")
    }

    fn feed(&self, summary: &mut S, rows: Rows) -> Result<()> {
        summary.feed(rows, self.wishes)
    }

    fn records_in(&self, summary: &S) -> Option<u64> {
        summary.records()
    }

    fn keys_in(&self, _: &S) -> Option<usize> {
        None
    }

    fn bytes_per_key(&self, _: f64, _: u64) -> f64 {
        0.0
    }

    fn verdict(&self, summaries: Vec<S>, context: Context) -> Result<Verdict<S::Row>> {
        let mut all = self.blank.clone();
        summaries.iter().try_for_each(|part| all.merge(part))?;
        let (rows, exact) = all.rows(self.wishes, context.records)?;
        Ok(Verdict { rows, exact, complete: true, shortlist: None })
    }
}

/// What the kinds that count keys have in common.
macro_rules! counts {
    () => {
        type Row = Estimate;
        const COMMAND: &'static str = "distinct";

        fn rows(&self, _: Wishes, records: Option<u64>) -> Result<(Vec<Estimate>, bool)> {
            let count = super::distinct::whole(self.estimate(), records);
            Ok((vec![count], count.is_exact()))
        }
    };
}

impl Sketch for HyperLogLog {
    counts!();
    const SIZE: (&'static str, u32) = ("precision", 14);
    const SPLITS: bool = true;

    fn blank(error: Option<f64>, size: u32, hashing: Hashing) -> tamis::Result<Self> {
        Ok(error.map_or_else(|| Self::with_precision(size), Self::with_error)?.with_hashing(hashing))
    }

    fn feed(&mut self, rows: Rows, _: Wishes) -> Result<()> {
        self.add_hashes(rows.hashes);
        Ok(())
    }
}

impl Sketch for Theta {
    counts!();
    const SIZE: (&'static str, u32) = ("size", 4096);
    const SPLITS: bool = true;

    fn blank(error: Option<f64>, size: u32, hashing: Hashing) -> tamis::Result<Self> {
        Ok(error.map_or_else(|| Self::with_size(size as usize), Self::with_error)?.with_hashing(hashing))
    }

    fn full_size(&self) -> usize {
        16 * self.size()
    }

    fn feed(&mut self, rows: Rows, _: Wishes) -> Result<()> {
        self.add_hashes(rows.hashes);
        Ok(())
    }
}

/// What the kinds of Apache DataSketches have in common.
macro_rules! datasketch {
    () => {
        counts!();
        const SIZE: (&'static str, u32) = ("precision", 12);
        const SPLITS: bool = false;

        fn blank(error: Option<f64>, size: u32, _: Hashing) -> tamis::Result<Self> {
            error.map_or_else(|| Self::with_precision(size as u8), Self::with_error)
        }

        fn feed(&mut self, rows: Rows, wishes: Wishes) -> Result<()> {
            wishes.key_type.items(rows).map(|keys| self.add_many(keys))
        }
    };
}

impl Sketch for datasketches::Hll {
    datasketch!();
}

impl Sketch for datasketches::Theta {
    datasketch!();

    fn full_size(&self) -> usize {
        16 << self.precision()
    }
}

/// What the kinds that sort values have in common.
macro_rules! sorts {
    () => {
        type Row = QuantileRow;
        const COMMAND: &'static str = "quantiles";

        fn feed(&mut self, rows: Rows, _: Wishes) -> Result<()> {
            Ok(self.add_many(bytemuck::cast_slice(rows.hashes))?)
        }

        fn records(&self) -> Option<u64> {
            Some(self.count())
        }

        fn rows(&self, wishes: Wishes, _: Option<u64>) -> Result<(Vec<QuantileRow>, bool)> {
            let row =
                |&quantile: &f64| Ok(QuantileRow { quantile, estimate: unrounded(self.quantile(quantile)?) });
            let rows: Vec<_> =
                wishes.quantiles.iter().filter(|_| self.count() > 0).map(row).collect::<Result<_>>()?;
            let exact = rows.iter().all(|row| row.estimate.is_exact());
            Ok((rows, exact))
        }
    };
}

/// Beyond 2^53 a value may be an integer that was rounded as it was read, so the bounds take those in.
fn unrounded(found: Estimate) -> Estimate {
    let is_large = |bound: f64| bound.is_finite() && bound.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64;
    if !is_large(found.lower) && !is_large(found.upper) {
        return found;
    }
    let certainty = if found.is_exact() { Certainty::Certain } else { found.certainty };
    Estimate::new(found.value, found.lower.next_down(), found.upper.next_up(), certainty)
}

impl Sketch for Kll {
    sorts!();
    const SIZE: (&'static str, u32) = ("size", 200);
    const SPLITS: bool = true;

    fn blank(error: Option<f64>, size: u32, _: Hashing) -> tamis::Result<Self> {
        error.map_or_else(|| Self::with_size(size as u16), Self::with_error)
    }

    fn full_size(&self) -> usize {
        48 * usize::from(self.size())
    }
}

impl Sketch for TDigest {
    sorts!();
    const SIZE: (&'static str, u32) = ("compression", 100);
    const SPLITS: bool = false;

    fn blank(_: Option<f64>, size: u32, _: Hashing) -> tamis::Result<Self> {
        Self::with_compression(size)
    }
}
