//! The input as a whole: its sources, and what their first records say.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::tz::TimeZone;
use tamis::simd::Level;

use crate::content::Content;
use crate::feed::lock;
use crate::formats::{self, Head, Layout};
use crate::options::Settings;
use crate::plan::{Plan, Sample};
use crate::source::Handle;
use crate::{Error, Format, MAX_RECORD, Options, Pass, Request, Result, Schema, Source};

/// How much of each source is looked at to settle its format, header, decimal marks and date order.
pub(crate) const HEAD: usize = 64 << 10;
/// With this many lines at hand, more would not make a doubtful header clear.
pub(crate) const PLENTY: usize = 25;
/// How long a slow pipe is given to fill the head once it has sent a record.
const PATIENCE: Duration = Duration::from_millis(250);

/// Files and streams, read as one sequence of records.
pub struct Input {
    pub(crate) settings: Settings,
    pub(crate) chunk_len: Option<usize>,
    sources: Vec<Source>,
    schema: Schema,
    /// The first source that holds anything, and its layout, which guides that of the others.
    first: Option<(usize, Layout)>,
    /// That source, still open from [`Input::open`] until the first pass takes it.
    waiting: Mutex<Option<Opened>>,
    started: AtomicBool,
}

/// A source whose head has been read.
pub(crate) struct Opened {
    pub content: Content,
    pub layout: Layout,
    /// The whole records of the head, after the preamble.
    pub sample: Vec<u8>,
}

impl Opened {
    /// `None` if the source holds nothing but blanks.
    fn new(source: &Source, settings: &Settings, first: Option<&Layout>) -> Result<Option<Self>> {
        Self::read(source, source.open()?, settings, first, false)
    }

    /// If the source `may_grow`, its end is not taken for one, and `None` also says that it is too early to tell.
    pub fn read(
        source: &Source,
        handle: Handle,
        settings: &Settings,
        first: Option<&Layout>,
        may_grow: bool,
    ) -> Result<Option<Self>> {
        let failed = |cause| source.error(cause);
        let mut content = Content::open(handle, settings.encoding).map_err(failed)?;
        let mut len = HEAD;
        loop {
            content.extend_head(len, PATIENCE).map_err(failed)?;
            let is_full = content.head.len() >= len;
            let is_all = content.ended && !is_full;
            let head = Head::new(&content.head[..len.min(content.head.len())], is_all && !may_grow);
            let lines = head.lines().take(PLENTY).count();
            if head.is_whole && lines == 0 {
                let layout = Layout { preamble: 0, ..Layout::new(Format::Lines, &head, &[]) };
                let is_kept = settings.options.verbatim && !content.head.is_empty();
                return Ok(is_kept.then_some(Self { content, layout, sample: Vec::new() }));
            }
            let is_final = head.is_whole || (is_full && len > MAX_RECORD);
            match formats::detect(source.path(), &head, settings, first) {
                Ok(layout) => {
                    let sample = layout.sample(&head, settings.level);
                    // One line could be a title, or the header of a table that its records will show.
                    let may_be_table = settings.options.tables || !settings.named_fields().is_empty();
                    let is_early = layout.format == Format::Lines && may_be_table && lines < 2;
                    if is_final || !(is_early || sample.trim_ascii().is_empty()) {
                        return Ok(Some(Self { content, layout, sample }));
                    }
                }
                Err(cause) if is_final || lines == PLENTY || (is_all && lines > 1) => {
                    return Err(Error::file(source.name(), cause));
                }
                Err(_) => {}
            }
            if is_all {
                return Ok(None);
            }
            if is_full {
                len = (4 * len).min(MAX_RECORD + HEAD);
            }
        }
    }
}

impl Input {
    /// Lists the sources and reads the head of the first. No path, or `-`, is standard input.
    pub fn open(paths: &[PathBuf], options: &Options) -> Result<Self> {
        Self::from_sources(Source::list(paths)?, options)
    }

    /// As [`Self::open`], for sources that have been listed. A saved summary among them is an error.
    pub fn from_sources(sources: Vec<Source>, options: &Options) -> Result<Self> {
        let settings = Settings::new(options)?;
        if let Some(saved) = sources.iter().find_map(Source::summary) {
            let name = saved.display();
            return Err(Error::Usage(format!("{name} is a saved summary, and this command reads records")));
        }
        let (mut first, mut waiting) = (None, None);
        let mut schema = Schema::empty(formats::declared(sources.first().and_then(Source::path), options));
        for (index, source) in sources.iter().enumerate() {
            if let Some(opened) = Opened::new(source, &settings, None)? {
                schema = Schema::new(source, &opened, &settings)?;
                first = Some((index, opened.layout.clone()));
                waiting = Some(opened);
                break;
            }
        }
        let (waiting, started) = (Mutex::new(waiting), AtomicBool::new(false));
        Ok(Self { settings, chunk_len: None, sources, schema, first, waiting, started })
    }

    /// The format and fields of the first source that holds records.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Every file and stream, in input order.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// The bytes on disk, or `None` if a source is a stream.
    pub fn size(&self) -> Option<u64> {
        self.sources.iter().map(Source::size).sum()
    }

    /// Whether [`Self::pass`] may be called more than once.
    pub fn rereadable(&self) -> bool {
        self.size().is_some()
    }

    /// Whether a record that cannot be parsed is an error.
    pub fn is_strict(&self) -> bool {
        self.settings.options.strict
    }

    /// Whether it was opened as [`verbatim`](Options::verbatim).
    pub fn is_verbatim(&self) -> bool {
        self.settings.options.verbatim
    }

    /// The texts in the first column of `request` among the first records, or none once a pass has begun.
    pub fn sample(&self, request: &Request) -> Result<Vec<Vec<u8>>> {
        let (Some((first, _)), Some(opened)) = (&self.first, &*lock(&self.waiting)) else {
            return Ok(Vec::new());
        };
        let plan = Plan::bind(&self.sources[*first], &opened.layout, &self.settings, &self.schema, request)?;
        let sample = Sample::new(&plan, &opened.sample);
        Ok(plan
            .columns
            .iter()
            .take(1)
            .flat_map(|column| sample.cells(&plan, column.1))
            .map(Vec::from)
            .collect())
    }

    /// The zone of stamps that carry no offset.
    pub fn timezone(&self) -> &TimeZone {
        &self.settings.time.zone
    }

    /// Starts reading. Every pass reads a file up to the length it had at [`Self::open`].
    ///
    /// A file that has since been replaced, rewritten or cut short gives [`Error::Changed`].
    pub fn pass(&self, request: &Request) -> Result<Pass<'_>> {
        if self.started.swap(true, Ordering::Relaxed) && !self.rereadable() {
            return Err(Error::Usage("a stream can be read only once".into()));
        }
        Pass::new(self, request)
    }

    /// Makes each batch hold about `bytes` of text, for a caller that reads many inputs side by side.
    pub fn set_chunk_len(&mut self, bytes: usize) {
        self.chunk_len = Some(bytes.max(1));
    }

    /// Fixes the chunk size and the vector instructions. They change speed only, which tests check.
    #[doc(hidden)]
    pub fn tune(&mut self, chunk_len: usize, level: Level) {
        self.set_chunk_len(chunk_len);
        self.settings.level = level;
    }

    /// `None` if the source holds nothing.
    pub(crate) fn open_source(&self, index: usize) -> Result<Option<Opened>> {
        let Some((first, layout)) = self.first.as_ref().filter(|first| first.0 <= index) else {
            return Ok(None);
        };
        if index == *first
            && let Some(opened) = lock(&self.waiting).take()
        {
            return Ok(Some(opened));
        }
        Opened::new(&self.sources[index], &self.settings, (index > *first).then_some(layout))
    }

    /// The error for a field that no record had.
    pub(crate) fn absent(&self, field: &str) -> Error {
        let name = if let [only] = &self.sources[..] { only.name() } else { "the input" };
        let known = self.first.as_ref().map(|first| first.1.known_fields(&self.settings));
        Error::UnknownField { name: name.into(), field: field.into(), known: known.unwrap_or_default() }
    }
}
