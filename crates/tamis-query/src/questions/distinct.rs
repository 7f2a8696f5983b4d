//! How many different keys.

use tamis::sketch::{Budgeted, Distinct, HyperLogLog, Theta, datasketches};
use tamis::{Estimate, Hashing, Summary};

use super::named::{self, KeyType, Wishes};
use crate::engine::{self, Context, Layout, Question, Rows, Verdict, key_column};
use crate::{Answer, Data, Error, Group, Grouping, Result, Settings};

/// The standard error once exact state no longer fits.
pub(crate) const DEFAULT_ERROR: f64 = 0.0025;

/// Counts the different keys.
#[derive(Clone, Debug, Default)]
pub struct DistinctQuery {
    /// The key's fields. `None` is the whole record.
    pub key: Option<String>,
    /// Keep only a sketch with this standard error, whatever the budget would allow.
    pub error: Option<f64>,
    /// One answer for each group or period.
    pub grouping: Grouping,
}

impl DistinctQuery {
    /// The kinds of summary that can answer. The first is the default.
    pub const KINDS: [&str; 5] =
        [Distinct::KIND, HyperLogLog::KIND, Theta::KIND, datasketches::Hll::KIND, datasketches::Theta::KIND];

    /// Gives one row for each group. Within a period, the largest count comes first.
    pub fn run(&self, data: &Data, settings: &Settings) -> Result<Answer<Estimate>> {
        self.run_as(None, None, data, settings)
    }

    /// The same with one of [`KINDS`](Self::KINDS), or else with the kind of the saved summaries.
    pub fn run_as(
        &self,
        kind: Option<&str>,
        key_type: Option<KeyType>,
        data: &Data,
        settings: &Settings,
    ) -> Result<Answer<Estimate>> {
        let layout =
            Layout::new(vec![key_column(self.key.as_ref())], &self.grouping, data, data.hashing(settings));
        let kind = named::kind(kind, &Self::KINDS, data)?;
        check_keys(kind, key_type, data, layout.hashing)?;
        let wishes = Wishes { error: self.error, key_type: key_type.unwrap_or_default(), quantiles: &[] };
        let mut answer = match kind {
            HyperLogLog::KIND => named::run::<HyperLogLog>(wishes, &layout, data, settings),
            Theta::KIND => named::run::<Theta>(wishes, &layout, data, settings),
            datasketches::Hll::KIND => named::run::<datasketches::Hll>(wishes, &layout, data, settings),
            datasketches::Theta::KIND => named::run::<datasketches::Theta>(wishes, &layout, data, settings),
            _ => self.run_default(&layout, data, settings),
        }?;
        let count = |group: &Group<Estimate>| group.rows[0].value;
        answer.groups.sort_by(|a, b| a.period.cmp(&b.period).then(count(b).total_cmp(&count(a))));
        Ok(answer)
    }

    fn run_default(&self, layout: &Layout, data: &Data, settings: &Settings) -> Result<Answer<Estimate>> {
        // Each thread has a sketch of its own, and for a moment the exact state that came before it.
        let sketch = self.error.map(Distinct::with_error).transpose()?.map_or(0, |mut sketch| {
            sketch.fold();
            2 * sketch.memory()
        });
        let threads = settings.threads.min(settings.memory.saturating_add(8 << 20) / sketch.max(1)).max(1);
        engine::run(self, layout, data, &Settings { threads, ..settings.clone() })
    }
}

/// The kinds of DataSketches have a fixed hash, and only they tell a number from its text.
fn check_keys(kind: &str, key_type: Option<KeyType>, data: &Data, hashing: Hashing) -> Result<()> {
    let is_theirs = [datasketches::Hll::KIND, datasketches::Theta::KIND].contains(&kind);
    let is_mixed = data.input().is_some() && data.saved_kind() == Some(kind);
    let fault = match (is_theirs, key_type) {
        (false, Some(_)) => {
            format!("--key-type has no effect on the kind {kind}, where a number is its text")
        }
        (true, _) if hashing != Hashing::default() => {
            format!("the hash of {kind} is fixed\nLeave out --seed and --secret-file.")
        }
        (true, None) if is_mixed => format!(
            "in {kind} a number and its text are two keys, and the saved sketch does not say which it holds\n\
             Say so with --key-type text, integer or float."
        ),
        _ => return Ok(()),
    };
    Err(Error::Usage(fault))
}

pub(super) fn too_fine(error: f64) -> Error {
    Error::Memory(format!("a sketch with an error of {error} does not fit the memory budget"))
}

impl Question for DistinctQuery {
    type Summary = Distinct;
    type Row = Estimate;

    const NAME: &'static str = "distinct";
    const MERGES_WITHOUT_LOSS: bool = true;
    const LEAST_PER_SHARD: usize = 128 << 10;

    fn blank(&self, layout: &Layout, memory: usize) -> Result<Distinct> {
        let blank = Distinct::with_error(self.error.unwrap_or(DEFAULT_ERROR))?.with_hashing(layout.hashing);
        let within = blank.clone().with_memory(memory);
        match self.error {
            None => Ok(within),
            Some(error) if within.standard_error() <= error => Ok(blank),
            Some(error) => Err(too_fine(error)),
        }
    }

    fn starts_apart(&self) -> bool {
        self.error.is_some()
    }

    fn apart(&self, blank: &Distinct) -> Distinct {
        let mut own = blank.clone();
        if self.error.is_none() {
            own.fold();
        }
        own
    }

    fn feed(&self, summary: &mut Distinct, rows: Rows) -> Result<()> {
        summary.add_hashes(rows.hashes);
        Ok(())
    }

    fn records_in(&self, _: &Distinct) -> Option<u64> {
        None
    }

    fn keys_in(&self, summary: &Distinct) -> Option<usize> {
        summary.exact_len()
    }

    fn bytes_per_key(&self, _: f64, _: u64) -> f64 {
        10.0
    }

    fn verdict(&self, mut summaries: Vec<Distinct>, context: Context) -> Result<Verdict<Estimate>> {
        // Shards hold different keys, so their exact counts add up. Those of threads overlap.
        let sum: Option<usize> = summaries.iter().map(Distinct::exact_len).sum();
        let estimate =
            match sum.filter(|&sum| sum <= Distinct::MAX_EXACT && (!self.starts_apart() || sum == 0)) {
                Some(sum) => Estimate::exact(sum as f64),
                None => {
                    let mut all = summaries.swap_remove(0);
                    if !self.starts_apart() {
                        all.fold();
                    }
                    summaries.into_iter().try_for_each(|part| all.merge(&part))?;
                    count_of(&all, context.records)
                }
            };
        Ok(Verdict { rows: vec![estimate], exact: estimate.is_exact(), complete: true, shortlist: None })
    }
}

/// The count in whole numbers: the same for any order of the records, and never above their number.
pub(crate) fn count_of(summary: &Distinct, records: Option<u64>) -> Estimate {
    whole(summary.register_estimate(), records)
}

pub(super) fn whole(count: Estimate, records: Option<u64>) -> Estimate {
    let Estimate { value, lower, upper, certainty, .. } = count;
    let most = records.map_or(f64::INFINITY, |records| records as f64);
    Estimate::new(value.round().min(most), lower.floor().min(most), upper.ceil().min(most), certainty)
}
