//! The saved form: a container that describes the levels, and then their pages.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tamis::filter::Exceptions;
use tamis::format::{self, Encoder, Reader, Tag, Writer, check};
use tamis::matching::{Match, Matcher};
use tamis::{Error, Result, Secret};

use super::CascadeFilter;
use super::buffer::Buffer;
use super::level::{Home, Level};
use super::page::PAGE;
use super::plan::Plan;

const SHAPE: Tag = *b"casc";
const FIRSTS: Tag = *b"frst";
/// The ratio of their sizes allows fewer.
const MOST_LEVELS: usize = 64;

impl CascadeFilter {
    /// Opens a saved filter, and reads only its index. `secret` is needed if it was built with one.
    ///
    /// The file may be replaced meanwhile, as [`save`](Self::save) does.
    pub fn open(path: impl AsRef<Path>, secret: Option<&Secret>) -> Result<Self> {
        let (filter, matcher) = Self::open_with_matcher(&path, secret)?;
        let fault = "it is a filter of names or ranges, so it opens with `open_with_matcher`";
        (matcher.mode() == Match::Exact)
            .then_some(filter)
            .ok_or_else(|| Error::Mismatch(fault.into()).in_file(path.as_ref()))
    }

    /// The same for a filter that may be of names or ranges, with its way of matching.
    pub fn open_with_matcher(path: impl AsRef<Path>, secret: Option<&Secret>) -> Result<(Self, Matcher)> {
        Self::read(path.as_ref(), secret).map_err(|error| error.in_file(path.as_ref()))
    }

    fn read(path: &Path, secret: Option<&Secret>) -> Result<(Self, Matcher)> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let (mut head, end) = Reader::before_pages(&file, secret)?;
        let (plan, keys, exact, shapes) = head.decode(SHAPE, |from| {
            let plan =
                Plan { bits: from.number()?, fpr: f64::from_bits(from.word()?), memory: from.number()? };
            let (keys, exact) = (from.number()?, from.flag()?);
            let shapes = (0..from.count()?).map(|_| Ok((from.number()?, from.number()?, from.flag()?)));
            Ok((plan, keys, exact, shapes.collect::<Result<Vec<(usize, u64, bool)>>>()?))
        })?;
        check(plan.is_sound() && keys <= plan.capacity(), "its settings are out of range")?;
        check(shapes.len() <= MOST_LEVELS, "it has too many levels")?;
        let index = head.take::<u64>(FIRSTS)?;
        let mut start = end.next_multiple_of(PAGE as u64);
        let expected = start + (index.len() * PAGE) as u64;
        check(size >= expected, "it is cut short")?;
        check(size == expected, "there are bytes after its end")?;
        let mut padding = vec![0; (start - end) as usize];
        format::read_at(&file, &mut padding, end)?;
        check(padding.iter().all(|&byte| byte == 0), "its padding is not zero")?;

        let mut filter = Self { keys, exact, ..Self::empty(path, plan, head.hashing()) };
        if head.has(Exceptions::SECTION) {
            filter.exceptions =
                Exceptions::from_identities(&filter.hashing, &head.take(Exceptions::SECTION)?);
        }
        let home = Arc::new(Home { file, name: path.into(), counters: filter.counters.clone() });
        let mut index = &index[..];
        for (pages, entries, has_removals) in shapes {
            let firsts = index.split_off(..pages).unwrap_or_default().to_vec();
            let ascend =
                firsts.is_sorted_by(|a, b| a < b) && firsts.last().is_some_and(|last| last >> plan.bits == 0);
            check(
                ascend && (1..=(8 * PAGE * pages) as u64).contains(&entries),
                "its index does not fit its levels",
            )?;
            filter.levels.push(Level {
                home: home.clone(),
                start,
                firsts,
                entries,
                has_removals,
                kept: Vec::new(),
            });
            start += (pages * PAGE) as u64;
        }
        check(index.is_empty(), "its index does not fit its levels")?;
        filter.keep_pages();
        Ok((filter, Matcher::take(&mut head)?))
    }

    /// Gives the memory of the buffer, which is empty, to pages: first to those of the small levels,
    /// which are asked for most often.
    fn keep_pages(&mut self) {
        self.buffer = Buffer::new(self.plan.bits);
        let mut left = self.plan.spare() / (PAGE + 32);
        for level in self.levels.iter_mut().rev() {
            level.kept.resize_with(left.min(level.firsts.len()), OnceLock::new);
            left -= level.kept.len();
        }
    }

    /// If its pages do not all fit in its budget, stops keeping any, and returns the bytes that this
    /// leaves free. Spent on large batches for [`contains_hashed`](Self::contains_hashed), they
    /// save more reads than kept pages would.
    pub fn lend_memory(&mut self) -> usize {
        if self.levels.iter().all(|level| level.kept.len() == level.firsts.len()) {
            return 0;
        }
        self.drop_pages();
        self.plan.spare().saturating_sub(self.buffer.memory())
    }

    /// Makes `path` the place where it saves, and beside which it keeps new levels.
    pub fn set_path(&mut self, path: impl AsRef<Path>) {
        self.path = path.as_ref().into();
    }

    /// Makes every change durable, by replacing its file. If this fails, the file is whole and the
    /// filter still has its changes.
    ///
    /// It copies every level, though without decoding it, so save after many changes and not after each.
    pub fn save(&mut self) -> Result<()> {
        self.save_with_matcher(&Matcher::exact(self.hashing))
    }

    /// The same for a filter of names or ranges.
    pub fn save_with_matcher(&mut self, matcher: &Matcher) -> Result<()> {
        self.spill()?;
        self.keep_pages();
        let Plan { bits, fpr, memory } = self.plan;
        let mut shape = Encoder::default();
        shape.number(bits).word(fpr.to_bits()).size(memory).number(self.keys).number(self.exact);
        shape.size(self.levels.len());
        for level in &self.levels {
            shape.size(level.firsts.len()).number(level.entries).number(level.has_removals);
        }
        let mut head = Writer::new(Self::KIND, &self.hashing);
        head.section(SHAPE, shape.finish());
        let firsts: Vec<&[u8]> =
            self.levels.iter().map(|level| bytemuck::cast_slice(&level.firsts)).collect();
        head.section(FIRSTS, firsts.concat());
        self.exceptions.write(&mut head);
        matcher.write(&mut head);

        let mut unreadable = None;
        let saved = format::replace(&self.path, |out| {
            head.finish_before_pages(PAGE, out)?;
            self.levels.iter().try_for_each(|level| level.copy(|pages| out.write_all(pages))).map_err(
                |error| {
                    if let Error::Io(unwritable) = error {
                        return unwritable;
                    }
                    unreadable = Some(error);
                    io::ErrorKind::InvalidData.into()
                },
            )
        });
        unreadable.map_or(saved, Err)?;
        self.counters.bytes_written.fetch_add(self.stats().disk, Relaxed);
        Ok(())
    }
}
