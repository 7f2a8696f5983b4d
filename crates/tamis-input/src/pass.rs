//! One reading of the input, shared by threads.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use crate::extract::Extractor;
use crate::feed::{Chunk, Feed, Ticket, lock};
use crate::latecomers::Latecomers;
use crate::plan::Plan;
use crate::tally::{EXAMPLES, Ledger};
use crate::vector::count_lines;
use crate::{Batch, Error, Field, Input, Request, Result, Tally};

/// The bytes that one reader takes at a time: with its columns, a chunk stays in the L2 cache.
pub(crate) const CHUNK: usize = 256 << 10;
const SMALLEST_CHUNK: usize = 16 << 10;
/// Chunks shrink so that their bytes times the columns, over all readers, stay below this.
const CHUNK_BUDGET: usize = 2 << 20;
/// The most compressed files that are open at once. Each may hold a window of several MiB.
const PACKED_AT_ONCE: usize = 4;

/// One reading of the input. Each thread takes a [`Reader`] from it.
pub struct Pass<'a> {
    input: &'a Input,
    request: Request,
    queue: Mutex<Queue<'a>>,
    ledger: Mutex<Ledger>,
    /// The fields that a record need not have, and whether any had them.
    sought: Mutex<BTreeMap<String, bool>>,
    latecomers: Option<Mutex<Latecomers>>,
    readers: AtomicUsize,
    progress: AtomicU64,
    any_order: AtomicBool,
    stopped: AtomicBool,
    failure: OnceLock<Error>,
}

#[derive(Default)]
struct Queue<'a> {
    open: Vec<Arc<Feed<'a>>>,
    next_source: usize,
    sequence: u64,
}

impl<'a> Pass<'a> {
    /// Opens the first source, so that a request that cannot be met fails here.
    pub(crate) fn new(input: &'a Input, request: &Request) -> Result<Self> {
        let pass = Self {
            input,
            request: request.clone(),
            queue: Mutex::default(),
            ledger: Mutex::default(),
            sought: Mutex::default(),
            latecomers: request.survey.as_deref().map(|known| Latecomers::new(known).into()),
            readers: AtomicUsize::new(0),
            progress: AtomicU64::new(0),
            any_order: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
            failure: OnceLock::new(),
        };
        pass.open_next(&mut lock(&pass.queue))?;
        Ok(pass)
    }

    /// Lets readers decompress several files at once, for a caller that does not need input order.
    ///
    /// The batches of those files are then numbered as they come; those of one file stay in order.
    pub fn allow_any_order(&self) {
        self.any_order.store(true, Relaxed);
    }

    /// A reader for one thread.
    pub fn reader(&self) -> Reader<'_> {
        self.readers.fetch_add(1, Relaxed);
        Reader { pass: self, source: None, extractor: Box::default(), batch: Box::default() }
    }

    /// The bytes on disk, or from a stream, that have been read so far.
    pub fn progress(&self) -> u64 {
        self.progress.load(Relaxed)
    }

    /// Makes every reader return `None` soon, even one that waits on a pipe.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// The count of records. Fails if a reader did, if most records did, or if a field was in none.
    pub fn finish(self) -> Result<Tally> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        let mut ledger = std::mem::take(&mut *lock(&self.ledger));
        if self.input.is_verbatim() {
            // No field is read, so the shape of a row does not matter.
            ledger.records += std::mem::take(&mut ledger.malformed);
        }
        let mut tally = ledger.close(self.input.schema().format)?;
        if let Some(latecomers) = &self.latecomers {
            tally.other_fields = lock(latecomers).take_fields();
        }
        let conclusive = tally.records + tally.unmatched > 0 && !self.stopped.load(Relaxed);
        match lock(&self.sought).iter().find(|&(_, found)| !found) {
            Some((field, _)) if conclusive => Err(self.input.absent(field)),
            _ => Ok(tally),
        }
    }

    /// Opens the next source that holds anything, if there is one.
    fn open_next(&self, queue: &mut Queue<'a>) -> Result<Option<Arc<Feed<'a>>>> {
        while let Some(source) = self.input.sources().get(queue.next_source) {
            let index = queue.next_source;
            queue.next_source += 1;
            let Some(opened) = self.input.open_source(index)? else {
                self.progress.fetch_add(source.size().unwrap_or(0), Relaxed);
                continue;
            };
            let plan = Plan::new(source, &opened, &self.input.settings, self.input.schema(), &self.request)?;
            let feed = Arc::new(Feed::new(source, index, opened.content, plan, &self.progress));
            queue.open.push(feed.clone());
            return Ok(Some(feed));
        }
        Ok(None)
    }

    fn chunk_len(&self) -> usize {
        let shares = self.readers.load(Relaxed).max(1) * (self.request.columns.len() + 1);
        let len = 1 << (CHUNK_BUDGET / shares).clamp(SMALLEST_CHUNK, CHUNK).ilog2();
        self.input.chunk_len.unwrap_or(len)
    }
}

/// What a reader needs of its pass. It hides the pass's own lifetime, which a lock makes invariant.
trait Claims: Sync {
    /// Fills `batch` with the next chunk, by preference one of `source`, unless none is left.
    fn advance(&self, source: Option<usize>, extractor: &mut Extractor, batch: &mut Batch) -> Result<bool>;
}

impl<'a> Pass<'a> {
    fn claim(&self, preferred: Option<usize>) -> Result<Option<(Arc<Feed<'a>>, Ticket, u64)>> {
        let queue = &mut *lock(&self.queue);
        queue.open.retain(|feed| !feed.is_exhausted());
        let mut feed = queue.open.iter().find(|feed| Some(feed.index) == preferred).cloned();
        let beside = self.any_order.load(Relaxed)
            && queue.sequence > 0
            && queue.open.len() < PACKED_AT_ONCE
            && queue.open.iter().all(|feed| feed.is_packed);
        if feed.is_none() && (queue.open.is_empty() || beside) {
            feed = self.open_next(queue)?;
        }
        let Some(feed) = feed.or_else(|| queue.open.last().cloned()) else { return Ok(None) };
        let ticket = feed.ticket(self.chunk_len());
        queue.sequence += 1;
        Ok(Some((feed, ticket, queue.sequence - 1)))
    }

    /// Books what the extractor made of a chunk.
    fn account(&self, feed: &Feed<'_>, chunk: Chunk, extractor: &Extractor, batch: &Batch) -> Result<()> {
        let text = batch.buffer.text();
        let line = |at: u32| chunk.first_line + count_lines(&text[..at as usize], feed.plan.layout.eol);
        let strict = self.input.settings.options.strict;
        if let Some(fault) = extractor.faults.iter().find(|fault| strict || fault.cause.is_fatal()) {
            return Err(feed.fault(line(fault.record.start), fault.describe(&feed.plan, text)));
        }
        let mut sought = lock(&self.sought);
        for (slot, name) in &feed.plan.optional {
            let found = extractor.has_field(*slot);
            match sought.get_mut(name) {
                Some(ever) => *ever |= found,
                None => _ = sought.insert(name.clone(), found),
            }
        }
        let mut ledger = lock(&self.ledger);
        extractor.count(&mut ledger);
        for fault in extractor.faults.iter().take(EXAMPLES) {
            let line = line(fault.record.start);
            ledger
                .note((feed.index, line), || feed.fault(line, fault.describe(&feed.plan, text)).to_string());
        }
        Ok(())
    }

    fn try_advance(
        &self,
        source: Option<usize>,
        extractor: &mut Extractor,
        batch: &mut Batch,
    ) -> Result<bool> {
        let Some((feed, ticket, sequence)) = self.claim(source)? else { return Ok(false) };
        if batch.buffer.bytes.len() > 4 * CHUNK {
            // A long record has gone by, and its memory goes back.
            (*batch, *extractor) = Default::default();
        }
        let chunk = feed.read(ticket, &mut batch.buffer, &self.progress, &self.stopped)?;
        (batch.source, batch.sequence) = (feed.index, sequence);
        batch.encoding = feed.encoding;
        batch.header.clone_from(&feed.plan.header);
        batch.line_end = feed.plan.layout.eol;
        let len = batch.buffer.text().len();
        extractor.run(&feed.plan, chunk.added_eol, batch);
        if let Some(latecomers) = self.latecomers.as_ref().filter(|_| len > 0) {
            let (layout, text) = (&feed.plan.layout, &batch.buffer.text()[..len]);
            let names = if layout.has_open_fields { extractor.names() } else { &layout.names };
            lock(latecomers).meet(
                (feed.index, chunk.first_line),
                names,
                layout.has_open_fields,
                |names| Field::sampled(names, text, feed.source, layout, &self.input.settings),
            )?;
        }
        self.account(&feed, chunk, extractor, batch)?;
        Ok(true)
    }
}

impl Claims for Pass<'_> {
    fn advance(&self, source: Option<usize>, extractor: &mut Extractor, batch: &mut Batch) -> Result<bool> {
        if self.stopped.load(Relaxed) {
            return Ok(false);
        }
        self.try_advance(source, extractor, batch).map_err(|error| {
            self.stop();
            self.failure.get_or_init(|| error).clone()
        })
    }
}

/// One thread's share of a [`Pass`].
pub struct Reader<'a> {
    pass: &'a dyn Claims,
    source: Option<usize>,
    extractor: Box<Extractor>,
    batch: Box<Batch>,
}

impl Reader<'_> {
    /// The next batch, which may be empty. After an error, the other readers soon return `None`.
    #[expect(clippy::should_implement_trait, reason = "a batch borrows from its reader")]
    pub fn next(&mut self) -> Result<Option<&Batch>> {
        let more = self.pass.advance(self.source, &mut self.extractor, &mut self.batch)?;
        self.source = Some(self.batch.source);
        Ok(more.then_some(&self.batch))
    }

    /// The batch that [`next`](Self::next) gave last; an empty one before that.
    pub fn batch(&self) -> &Batch {
        &self.batch
    }
}
