//! A run of pages that never changes, with the first fingerprint of each in memory.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bytemuck::Zeroable;
use fearless_simd::{Simd, dispatch};
use tamis::{Error, Result, format, simd};

use super::page::{Entry, PAGE, Page, Place, SAMPLE};
use super::probes::Probe;
use super::stream::{BLOCK, Stream};

/// The pages that a pass over a level reads or writes at a time.
const RUN: usize = 8;

/// The traffic of a filter's levels.
#[derive(Default)]
pub(super) struct Counters {
    pub pages_read: AtomicU64,
    pub bytes_written: AtomicU64,
}

/// A file that holds levels.
pub(super) struct Home {
    pub file: File,
    /// The filter's file, which errors name.
    pub name: PathBuf,
    pub counters: Arc<Counters>,
}

pub(super) struct Level {
    pub home: Arc<Home>,
    /// The byte at which its pages start.
    pub start: u64,
    pub firsts: Vec<u64>,
    pub entries: u64,
    pub has_removals: bool,
    /// Its first pages, each kept once a query has read it.
    pub kept: Vec<OnceLock<Box<Page>>>,
}

impl Level {
    /// Writes `stream` to a file without a name in the folder of `beside`.
    pub fn write(mut stream: Box<dyn Stream + '_>, beside: &Path, counters: &Arc<Counters>) -> Result<Self> {
        let failed = |error: io::Error| {
            let cause = format!("cannot write a temporary file in its folder: {error}");
            Error::from(io::Error::new(error.kind(), cause)).in_file(beside)
        };
        let file = format::scratch(beside).map_err(failed)?;
        let mut out = BufWriter::with_capacity(RUN * PAGE, &file);
        let (mut firsts, mut entries, mut has_removals) = (Vec::new(), 0, false);
        let (mut pending, mut page, mut ended) = (Vec::new(), Page::zeroed(), false);
        let mut len = 0;
        loop {
            while !ended && (len < SAMPLE || len < Page::enough(&pending[..len])) {
                pending.resize(pending.len().max(len + BLOCK), Entry::default());
                let more = stream.read(&mut pending[len..len + BLOCK])?;
                (len, ended) = (len + more, more == 0);
            }
            if len == 0 {
                break;
            }
            // The page must not depend on how the stream cut its blocks.
            let offered = &pending[..len.min(Page::enough(&pending[..len]))];
            let taken = dispatch!(simd::level(), _ => page.fill(offered));
            out.write_all(bytemuck::bytes_of(&page)).map_err(failed)?;
            counters.bytes_written.fetch_add(PAGE as u64, Relaxed);
            firsts.push(pending[0].fingerprint);
            entries += taken as u64;
            has_removals |= pending[..taken].iter().fold(0, |signs, entry| signs | entry.count) < 0;
            pending.copy_within(taken..len, 0);
            len -= taken;
        }
        out.flush().map_err(failed)?;
        drop(out);
        firsts.shrink_to_fit();
        let home = Arc::new(Home { file, name: beside.into(), counters: counters.clone() });
        Ok(Self { home, start: 0, firsts, entries, has_removals, kept: Vec::new() })
    }

    /// Reads and checks the pages from number `from` on.
    fn read(&self, from: usize, pages: &mut [Page]) -> Result<()> {
        let Home { file, name, counters } = &*self.home;
        counters.pages_read.fetch_add(pages.len() as u64, Relaxed);
        format::read_at(file, bytemuck::cast_slice_mut(pages), self.start + (from * PAGE) as u64).map_err(
            |error| match error.kind() {
                io::ErrorKind::UnexpectedEof => self.damaged(from, "is cut short"),
                _ => Error::from(error).in_file(name),
            },
        )?;
        let unsound = pages.iter().zip(from..).find(|(page, at)| !page.is_sound(self.firsts[*at]));
        unsound.map_or(Ok(()), |(_, at)| Err(self.damaged(at, "fails its checksum")))
    }

    fn damaged(&self, page: usize, fault: &str) -> Error {
        let byte = self.start + (page * PAGE) as u64;
        Error::Damaged(format!("the page at byte {byte} {fault}")).in_file(&self.home.name)
    }

    /// Hands its pages to `take`, checked but not decoded.
    pub fn copy(&self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> Result<()> {
        let mut pages = vec![Page::zeroed(); 4 * RUN];
        for from in (0..self.firsts.len()).step_by(pages.len()) {
            let pages = &mut pages[..(self.firsts.len() - from).min(4 * RUN)];
            self.read(from, pages)?;
            take(bytemuck::cast_slice(pages))?;
        }
        Ok(())
    }

    /// Adds its count to each of `probes` that is `wanted`. They ascend, so no page is read twice.
    #[inline(always)]
    pub fn add_counts(
        &self,
        simd: impl Simd,
        mut probes: &mut [Probe],
        wanted: impl Fn(&Probe) -> bool,
    ) -> Result<()> {
        let (mut spare, mut next) = ([Page::zeroed()], 0);
        while let Some(skipped) =
            probes.iter().position(|probe| wanted(probe) && probe.fingerprint >= self.firsts[0])
        {
            probes = &mut probes[skipped..];
            let reached = |first: &u64| *first <= probes[0].fingerprint;
            let near = (next + 8).min(self.firsts.len());
            let end = if self.firsts.get(near).is_some_and(reached) { self.firsts.len() } else { near };
            next += self.firsts[next..end].partition_point(reached);
            let place = self.kept.get(next - 1);
            let page = match place.and_then(OnceLock::get) {
                Some(page) => page,
                None => {
                    self.read(next - 1, &mut spare)?;
                    place.map_or(&spare[0], |place| place.get_or_init(|| Box::new(spare[0])))
                }
            };
            let (mut search, limit) = (page.search(), self.firsts.get(next).copied().unwrap_or(u64::MAX));
            let mut done = 0;
            for probe in probes.iter_mut().take_while(|probe| probe.fingerprint < limit) {
                if wanted(probe) {
                    probe.count = probe.count.saturating_add(search.count(simd, probe.fingerprint));
                }
                done += 1;
            }
            probes = &mut probes[done..];
        }
        Ok(())
    }

    /// Its entries, whose fingerprints have `bits` bits.
    pub fn stream(&self, bits: u32) -> Box<dyn Stream + '_> {
        let pages = vec![Page::zeroed(); RUN.min(self.firsts.len())];
        Box::new(Entries {
            level: self,
            pages,
            at: 0,
            unread: 0,
            place: Place::default(),
            least: 0,
            limit: 1 << bits,
        })
    }
}

struct Entries<'a> {
    level: &'a Level,
    pages: Vec<Page>,
    /// The page being decoded, and the first that has not been read.
    at: usize,
    unread: usize,
    place: Place,
    /// The range that the next fingerprint must be in.
    least: u64,
    limit: u64,
}

impl Stream for Entries<'_> {
    fn read(&mut self, out: &mut [Entry]) -> Result<usize> {
        let left = self.level.firsts.len() - self.at;
        if left == 0 {
            return Ok(0);
        }
        if self.at == self.unread {
            self.level.read(self.at, &mut self.pages[..left.min(RUN)])?;
            self.unread += RUN;
        }
        let (page, place) = (&self.pages[self.at % RUN], &mut self.place);
        let in_order = |entries: &[Entry]| {
            entries.windows(2).fold(true, |sorted, pair| sorted & (pair[0].fingerprint < pair[1].fingerprint))
                && entries[0].fingerprint >= self.least
                && entries[entries.len() - 1].fingerprint < self.limit
        };
        let len = dispatch!(simd::level(), _ => place.decode(page, out).filter(|&len| in_order(&out[..len])));
        let len = len.ok_or_else(|| self.level.damaged(self.at, "is out of order"))?;
        self.least = out[len - 1].fingerprint + 1;
        if place.is_at_end(page) {
            (self.at, self.place) = (self.at + 1, Place::default());
        }
        Ok(len)
    }
}
