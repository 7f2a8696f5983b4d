//! How many different keys.

use tamis::sketch::{Budgeted, Distinct};
use tamis::{Estimate, Summary};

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
    /// Gives one row for each group. Within a period, the largest count comes first.
    pub fn run(&self, data: &Data, settings: &Settings) -> Result<Answer<Estimate>> {
        let layout =
            Layout::new(vec![key_column(self.key.as_ref())], &self.grouping, data, data.hashing(settings));
        // Each thread has a sketch of its own, and for a moment the exact state that came before it.
        let sketch = self.error.map(Distinct::with_error).transpose()?.map_or(0, |mut sketch| {
            sketch.fold();
            2 * sketch.memory()
        });
        let threads = settings.threads.min(settings.memory.saturating_add(8 << 20) / sketch.max(1)).max(1);
        let mut answer = engine::run(self, &layout, data, &Settings { threads, ..settings.clone() })?;
        let count = |group: &Group<Estimate>| group.rows[0].value;
        answer.groups.sort_by(|a, b| a.period.cmp(&b.period).then(count(b).total_cmp(&count(a))));
        Ok(answer)
    }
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
            Some(error) => Err(Error::Memory(format!(
                "a sketch with an error of {error} does not fit the memory budget"
            ))),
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
    let Estimate { value, lower, upper, certainty, .. } = summary.register_estimate();
    let most = records.map_or(f64::INFINITY, |records| records as f64);
    Estimate::new(value.round().min(most), lower.floor().min(most), upper.ceil().min(most), certainty)
}
