//! The steps that every question takes: read, add saved summaries, recount, save, and answer.

mod lanes;
mod layout;
mod pool;
pub(crate) mod read;
mod window;
mod worker;

pub(crate) use lanes::{Lanes, Picked, STRIDE};
pub(crate) use layout::{Layout, key_column};
pub(crate) use pool::{Parts, Pool, SHARDS, shard_of};
use read::Gathered;
use tamis::sketch::{Budgeted, Shortlist};
use tamis::table::Table;
use tamis::{AnySummary, GroupKey, Groups, Summary};
use tamis_input::Batch;
pub(crate) use worker::listed;

use crate::period::{Clock, Extent};
use crate::{Answer, Data, Error, Every, Group, Periods, Result, Settings, pass};

/// A saved summary holds exact state up to this size, and a sketch beyond.
const SAVED_SIZE: usize = 1 << 20;
/// No exact state with more keys than this fits [`SAVED_SIZE`].
const SAVED_KEYS: usize = SAVED_SIZE / 4;

/// Some records of a batch, with the hashes of their keys or the bits of their values. `periods` is indexed by row.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub batch: &'a Batch,
    pub hashes: &'a [u64],
    pub rows: &'a [u32],
    pub periods: &'a [i64],
}

impl Rows<'_> {
    #[inline(always)]
    pub fn row(&self, at: usize) -> usize {
        self.rows[at] as usize
    }
}

/// The rows of one group.
pub(crate) struct Verdict<R> {
    pub rows: Vec<R>,
    /// Everything about the rows is known.
    pub exact: bool,
    pub complete: bool,
    /// The keys that a second pass should count, if it could improve the rows.
    pub shortlist: Option<Shortlist>,
}

/// What is known of a group beside its summaries.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    /// How many records it has, unless a saved summary does not say.
    pub records: Option<u64>,
    /// Its summaries have seen only these keys.
    pub recounted: Option<&'a Shortlist>,
    pub threads: usize,
}

/// What sets one question apart from the others.
pub(crate) trait Question: Sync {
    type Summary: Budgeted;
    type Row;

    /// Its name as a command.
    const NAME: &'static str;
    /// Sketches of parts of the data merge into the very sketch of the whole.
    const MERGES_WITHOUT_LOSS: bool = false;
    /// What a shard needs to give the accuracy that is promised past the budget.
    const LEAST_PER_SHARD: usize = 0;

    /// An empty summary that keeps within `memory`.
    fn blank(&self, layout: &Layout, memory: usize) -> Result<Self::Summary>;

    /// As [`blank`](Self::blank), for a summary that will see one shard's keys.
    fn blank_shard(&self, layout: &Layout, memory: usize) -> Result<Self::Summary> {
        self.blank(layout, memory)
    }

    /// Whether threads keep summaries of their own from the start.
    fn starts_apart(&self) -> bool {
        false
    }

    /// An empty summary for one thread to keep.
    fn apart(&self, blank: &Self::Summary) -> Self::Summary {
        blank.clone()
    }

    fn feed(&self, summary: &mut Self::Summary, rows: Rows) -> Result<()>;

    /// Merges a summary of other keys.
    fn join(&self, all: &mut Self::Summary, part: &Self::Summary) -> tamis::Result<()> {
        all.merge(part)
    }

    /// How many records a summary has seen, if it knows.
    fn records_in(&self, summary: &Self::Summary) -> Option<u64>;

    /// How many keys a summary holds exactly.
    fn keys_in(&self, summary: &Self::Summary) -> Option<usize>;

    /// The first and last period that a summary has seen.
    fn extent_of(&self, _: &Self::Summary) -> Extent {
        Extent::default()
    }

    /// The most that exact state takes for a key, if keys have so many records each in so many periods.
    fn bytes_per_key(&self, records_per_key: f64, periods: u64) -> f64;

    fn verdict(&self, summaries: Vec<Self::Summary>, context: Context) -> Result<Verdict<Self::Row>>;
}

pub(crate) fn run<Q: Question>(
    question: &Q,
    layout: &Layout,
    data: &Data,
    settings: &Settings,
) -> Result<Answer<Q::Row>> {
    if settings.save && layout.clock.as_ref().is_some_and(|clock| clock.every == Every::File) {
        let cause = "files have no fixed place in time, so a summary with --every file would not merge";
        return Err(Error::Usage(format!("{cause}\nLeave out --save, or give a length such as --every 1d.")));
    }
    // The saved forms of groups are held twice beside their summaries: as such, and as a file.
    let leaner = Settings { memory: settings.memory / 2, ..settings.clone() };
    let first = if settings.save && layout.is_grouped() { &leaner } else { settings };
    let gathered = match layout.window {
        Some(periods) => window::latest(question, layout, periods, data, first)?,
        None => read::everything(question, layout, data, first)?,
    };
    let summary = settings.save.then(|| save(question, layout, &gathered)).transpose()?;
    let is_whole_input = data.saved().is_empty() && layout.window.is_none();
    let enough_memory = gathered.enough_memory(question, layout, settings).filter(|_| is_whole_input);
    let Gathered { tally, missing, groups, extent, counts_known, .. } = gathered;

    let context = |records| Context {
        records: counts_known.then_some(records),
        recounted: None,
        threads: settings.threads,
    };
    let mut verdicts = Vec::with_capacity(groups.len());
    for (group, Parts { records, summaries }) in groups {
        verdicts.push((group, records, question.verdict(summaries, context(records))?));
    }
    if is_whole_input && verdicts.iter().any(|(.., verdict)| verdict.shortlist.is_some()) {
        let recount =
            |input: &_| read::input(question, layout, input, settings, Some(&shortlisted(layout, &verdicts)));
        let mut recounted =
            pass::again(data.input(), settings, recount)?.map(|again| again.groups).unwrap_or_default();
        for (group, records, verdict) in &mut verdicts {
            if let Some(Parts { summaries, .. }) =
                recounted.remove(group).filter(|parts| parts.summaries.iter().all(Budgeted::is_exact))
            {
                verdict.rows = Vec::new();
                *verdict = question.verdict(
                    summaries,
                    Context { recounted: verdict.shortlist.as_ref(), ..context(*records) },
                )?;
            }
        }
    }

    let complete = verdicts.iter().all(|(.., verdict)| verdict.complete);
    let exact = complete && verdicts.iter().all(|(.., verdict)| verdict.exact);
    if let Some((first, _)) =
        extent.0.filter(|_| layout.window.is_some() && !exact && !Q::MERGES_WITHOUT_LOSS)
    {
        // Now that the window is known, its records can have the whole budget.
        let within = layout.starting_at(first);
        if let Some(answer) = pass::again(data.input(), settings, |_| run(question, &within, data, settings))?
        {
            return Ok(Answer { missing, ..answer });
        }
    }
    let periods =
        layout.clock.clone().zip(extent.0).map(|(clock, extent)| Periods::new(clock, extent, data.input()));
    let group =
        |(GroupKey { period, name }, records, Verdict { rows, .. })| Group { period, name, records, rows };
    let groups = verdicts.into_iter().map(group).collect();
    Ok(Answer {
        tally,
        records_known: counts_known,
        sums: false,
        missing,
        exact,
        complete,
        shares: None,
        enough_memory: enough_memory.filter(|_| !exact),
        periods,
        groups,
        summary,
    })
}

fn shortlisted<R>(layout: &Layout, verdicts: &[(GroupKey, u64, Verdict<R>)]) -> Table<()> {
    let mut only = Table::with_limit(usize::MAX);
    for (GroupKey { period, name }, _, verdict) in verdicts {
        let group = layout.group_hash((*period, name.as_deref()));
        for &hash in verdict.shortlist.iter().flat_map(|shortlist| &shortlist.hashes) {
            only.entry(worker::listed(group, hash));
        }
    }
    only
}

/// One summary, or one for each group.
fn save<Q: Question>(
    question: &Q,
    layout: &Layout,
    gathered: &Gathered<Q::Summary>,
) -> Result<Box<dyn AnySummary>> {
    let mut groups =
        Groups::new(layout.hashing, layout.clock.as_ref().filter(|_| layout.by_period).map(Clock::name))
            .with_field(layout.field())
            .with_partial(gathered.partial);
    for (group, parts) in &gathered.groups {
        let summary = small_union(question, layout, &parts.summaries)?;
        if !layout.is_grouped() {
            return Ok(Box::new(summary));
        }
        groups.insert(group.clone(), &summary);
    }
    Ok(Box::new(groups))
}

fn small_union<Q: Question>(question: &Q, layout: &Layout, parts: &[Q::Summary]) -> Result<Q::Summary> {
    let union = |memory| {
        let mut all = question.blank(layout, memory)?;
        parts.iter().try_for_each(|part| question.join(&mut all, part))?;
        Ok::<_, Error>(all)
    };
    let keys: Option<usize> = parts.iter().map(|part| question.keys_in(part)).sum();
    if keys.is_some_and(|keys| keys <= SAVED_KEYS) {
        let whole = union(Settings::default().memory)?;
        if whole.to_bytes().len() <= SAVED_SIZE {
            return Ok(whole);
        }
    }
    union(SAVED_SIZE)
}
