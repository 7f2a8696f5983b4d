//! Quantiles by nearest rank.

use tamis::sketch::{Budgeted, Kll, Quantiles, Ranks, TDigest};
use tamis::{Estimate, Summary};
use tamis_input::Column;

use super::named::{self, Wishes};
use crate::engine::{self, Context, Layout, Question, Rows, Verdict};
use crate::{Answer, Data, Error, Grouping, Result, Settings, pass};

/// Finds quantiles of a field of numbers.
#[derive(Clone, Debug, Default)]
pub struct QuantileQuery {
    /// The field. `None` is the first, for input that is a number to a line, or for saved summaries.
    pub value: Option<String>,
    /// Each between 0 and 1.
    pub quantiles: Vec<f64>,
    /// One answer for each group or period.
    pub grouping: Grouping,
}

/// A quantile and its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuantileRow {
    /// The q of ceil(q x n).
    pub quantile: f64,
    /// The value at that position, with bounds that always hold, or from a KLL sketch 99% of the time.
    pub estimate: Estimate,
}

impl QuantileQuery {
    /// The kinds of summary that can answer. The first is the default.
    pub const KINDS: [&str; 3] = [Quantiles::KIND, <Kll>::KIND, TDigest::KIND];

    /// Gives a row for each quantile, in the order asked for, or none if there are no values.
    pub fn run(&self, data: &Data, settings: &Settings) -> Result<Answer<QuantileRow>> {
        self.run_as(None, None, data, settings)
    }

    /// The same with one of [`KINDS`](Self::KINDS), or else with the kind of the saved summaries.
    /// `rank_error` sizes a KLL sketch.
    pub fn run_as(
        &self,
        kind: Option<&str>,
        rank_error: Option<f64>,
        data: &Data,
        settings: &Settings,
    ) -> Result<Answer<QuantileRow>> {
        if let Some(wrong) = self.quantiles.iter().find(|q| !(0.0..=1.0).contains(*q)) {
            return Err(Error::Usage(format!(
                "a quantile is between 0 and 1, such as 0.99, and {wrong} is not"
            )));
        }
        let fields = data.input().map_or(&[][..], |input| &input.schema().fields);
        if self.value.is_none() && fields.len() > 1 {
            let names: Vec<_> = fields.iter().map(|field| format!("{:?}", field.name)).collect();
            return Err(Error::Usage(format!(
                "say which field holds the numbers with --value; the fields are {}",
                names.join(", ")
            )));
        }
        let only = || fields.first().map_or("1".into(), |field| field.name.clone());
        let column = Column::Float(self.value.clone().unwrap_or_else(only));
        let layout = Layout::new(vec![column], &self.grouping, data, data.hashing(settings));
        let wishes = Wishes { error: rank_error, quantiles: &self.quantiles, ..Wishes::default() };
        match named::kind(kind, &Self::KINDS, data)? {
            <Kll>::KIND => named::run::<Kll>(wishes, &layout, data, settings),
            _ if rank_error.is_some() => Err(Error::Usage("--rank-error needs --kind kll".into())),
            TDigest::KIND => named::run::<TDigest>(wishes, &layout, data, settings),
            _ => engine::run(self, &layout, data, settings),
        }
    }
}

impl Question for QuantileQuery {
    type Summary = Quantiles;
    type Row = QuantileRow;

    const NAME: &'static str = "quantiles";
    const MERGES_WITHOUT_LOSS: bool = true;
    const LEAST_PER_SHARD: usize = Quantiles::DEFAULT_MEMORY;

    fn blank(&self, _: &Layout, memory: usize) -> Result<Quantiles> {
        Ok(Quantiles::new().with_memory(memory))
    }

    fn apart(&self, blank: &Quantiles) -> Quantiles {
        let mut own = blank.clone();
        own.fold();
        own
    }

    fn feed(&self, summary: &mut Quantiles, rows: Rows) -> Result<()> {
        if rows.batch.rounded(0) {
            summary.mark_rounded();
        }
        Ok(summary.add_many(bytemuck::cast_slice(rows.hashes))?)
    }

    fn records_in(&self, summary: &Quantiles) -> Option<u64> {
        Some(summary.count())
    }

    fn keys_in(&self, summary: &Quantiles) -> Option<usize> {
        summary.exact_len()
    }

    fn bytes_per_key(&self, _: f64, _: u64) -> f64 {
        20.0
    }

    fn verdict(&self, mut summaries: Vec<Quantiles>, context: Context) -> Result<Verdict<QuantileRow>> {
        let exact = summaries.iter().all(Budgeted::is_exact);
        if !exact {
            summaries = pass::spread(summaries, context.threads, |mut summary| {
                summary.fold();
                summary
            });
        }
        let large = summaries.iter().map(Budgeted::memory).sum::<usize>() > 1 << 20;
        let ranks: Ranks =
            pass::spread(summaries, if large { context.threads } else { 1 }, |summary| summary.ranks())
                .into_iter()
                .collect();
        let row = |&quantile: &f64| Ok(QuantileRow { quantile, estimate: ranks.quantile(quantile)? });
        let rows: Vec<_> =
            self.quantiles.iter().filter(|_| !ranks.is_empty()).map(row).collect::<Result<_>>()?;
        Ok(Verdict {
            exact: rows.iter().all(|row| row.estimate.is_exact()),
            rows,
            complete: true,
            shortlist: None,
        })
    }
}
