//! One log: the file at its path, and those that were there before.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, io};

use super::folder::{self, Entry};
use super::mark::{Mark, Print};
use super::reading::{Guide, Reading, Step};
use super::survey::{Candidate, assign};
use super::{Desk, Notice};
use crate::{Error, Result};

/// How often a survey is tried, since a rotation under way spoils it.
const ATTEMPTS: usize = 5;

pub(super) struct Log {
    /// The other logs, whose names may look like rotated ones of this.
    others: Vec<PathBuf>,
    guide: Guide,
    /// Oldest first. A file is open until it is finished.
    files: Vec<(Mark, Option<Reading>)>,
    /// The identity of the file at the path, which is then the last of `files`.
    live: Option<(u64, u64)>,
    /// The rotated files at the last survey, unless that left something open.
    surveyed: Option<Vec<Entry>>,
    /// When the folder was last listed.
    listed: Option<i64>,
    /// Whether the last survey failed.
    is_blind: bool,
    pub has_passed_over: bool,
}

/// What becomes of a file.
enum Fate {
    /// The one at this position in [`Log::files`] goes on as it is.
    Kept(usize),
    Set(Mark, Option<Box<Reading>>),
}

/// What a survey found. Nothing changes until it is known that the folder stood still meanwhile.
#[derive(Default)]
struct Findings {
    fates: Vec<Fate>,
    live: Option<Fate>,
    losses: Vec<String>,
    has_put_off: bool,
    has_passed_over: bool,
}

impl Log {
    pub fn new(paths: &[PathBuf], index: usize) -> Result<Self> {
        let name = paths[index].display().to_string();
        let mut others: Vec<_> = paths
            .iter()
            .map(std::path::absolute)
            .collect::<io::Result<_>>()
            .map_err(|cause| Error::io(&name, cause))?;
        let path = others.remove(index);
        let target = |path: &PathBuf| fs::canonicalize(path).unwrap_or_else(|_| path.clone());
        others.extend(others.iter().map(target).collect::<Vec<_>>());
        if others.contains(&target(&path)) {
            return Err(Error::Usage(format!("{name} is named twice, and its records would count twice")));
        }
        let is_rotated = |other: &&PathBuf| {
            let ending =
                other.as_os_str().as_encoded_bytes().strip_prefix(path.as_os_str().as_encoded_bytes());
            matches!(ending, Some([b'.' | b'-', b'0'..=b'9', ..] | b".old"))
        };
        if let Some(rotated) = others.iter().find(is_rotated) {
            let cause = format!(
                "{} is a rotated file of {name}, and its records would count twice",
                rotated.display()
            );
            return Err(Error::Usage(format!("{cause}\nName only the log; its rotated files are found.")));
        }
        Ok(Self {
            others,
            guide: Guide { name, path, first: None, time: None },
            files: Vec::new(),
            live: None,
            surveyed: None,
            listed: None,
            is_blind: false,
            has_passed_over: false,
        })
    }

    pub fn start(&mut self, since: Option<SystemTime>, desk: &mut Desk) -> Result<()> {
        self.survey(&|entry| since.is_some() && entry.modified >= since, desk)?;
        if self.live.is_none() {
            desk.report.warn(format!("{} does not exist yet; waiting for it", self.guide.name));
        }
        Ok(())
    }

    pub fn resume(&mut self, marks: Vec<Mark>, desk: &mut Desk) -> Result<()> {
        self.files = marks.into_iter().map(|mark| (mark, None)).collect();
        self.survey(&|_| true, desk)
    }

    pub fn marks(&self) -> Vec<Mark> {
        self.files.iter().map(|file| file.0.clone()).collect()
    }

    pub fn is_waiting(&self) -> bool {
        self.live.is_none() && self.files.is_empty()
    }

    pub fn is_caught_up(&self) -> bool {
        !self.is_blind && self.files.iter().flat_map(|file| &file.1).all(|reading| reading.is_at_end)
    }

    /// Fills the batch of `desk` from the oldest file that has anything, and says whether one had.
    pub fn read(&mut self, now: i64, desk: &mut Desk) -> Result<bool> {
        let is_due = self.listed.replace(now) != Some(now);
        let live = Entry::live(&self.guide.path).map(|live| live.map(|live| live.identity));
        let mut is_stale = live.ok() != Some(self.live) || (is_due && self.rotated().ok() != self.surveyed);
        for _ in 0..2 {
            if is_stale && let Err(error) = self.survey(&|_| true, desk) {
                // A new log may belong to root for a moment, and the old one can still be read.
                desk.report.warn(format!("{error}; trying again"));
            }
            is_stale = false;
            let last = self.files.len().wrapping_sub(1);
            for (index, (mark, slot)) in self.files.iter_mut().enumerate() {
                let Some(reading) = slot else { continue };
                let is_live = self.live.is_some() && index == last;
                let is_replaced = self.live.is_some() && !is_live;
                match reading.read(mark, (now, is_replaced), &mut self.guide, desk) {
                    Ok(Step::Batch) => return Ok(true),
                    Ok(Step::Idle) => {}
                    Ok(Step::Ended) => (mark.is_finished, *slot) = (true, None),
                    Ok(Step::Changed) | Err(Error::Changed { .. }) => is_stale = true,
                    Err(error) if is_live || desk.settings.options.strict => return Err(error),
                    Err(error) => {
                        desk.report
                            .notices
                            .push(Notice::Loss(format!("{error}; the rest of it is left out")));
                        mark.tail = Print::of_end(&[], reading.len());
                        (mark.is_finished, *slot) = (true, None);
                    }
                }
            }
            if !is_stale {
                break;
            }
        }
        Ok(false)
    }

    fn rotated(&self) -> io::Result<Vec<Entry>> {
        let unfinished = self.files.iter().map(|file| &file.0).filter(|mark| !mark.is_finished);
        let sought: Vec<_> =
            unfinished.map(|mark| mark.identity).filter(|&file| Some(file) != self.live).collect();
        let mut entries = folder::rotated(&self.guide.path, &sought)?;
        entries.retain(|entry| !self.others.contains(&entry.path));
        Ok(entries)
    }

    /// Matches the marks with the files anew. A rotated file without a mark is read if it `is_wanted`.
    fn survey(&mut self, is_wanted: &dyn Fn(&Entry) -> bool, desk: &mut Desk) -> Result<()> {
        self.files.retain(|(mark, _)| !mark.is_finished || mark.head.len > 0 || mark.offset() > 0);
        let mut attempt = || self.try_survey(is_wanted, desk);
        let outcome = (1..ATTEMPTS).fold(attempt(), |outcome, _| outcome.or_else(|_| attempt()));
        self.is_blind = outcome.is_err();
        if self.is_blind {
            self.surveyed = None;
        }
        outcome.map_err(|cause| Error::io(&self.guide.name, cause))
    }

    fn try_survey(&mut self, is_wanted: &dyn Fn(&Entry) -> bool, desk: &mut Desk) -> io::Result<()> {
        // The log is looked at first: if it has been truncated, its copy is complete.
        let live = Entry::live(&self.guide.path)?.map(|entry| Candidate::new(entry, true));
        if let Some(fault) = live.as_ref().and_then(|live| live.fault.clone()) {
            return Err(io::Error::other(fault));
        }
        let before = live.as_ref().map(|live| (live.entry.identity, live.entry.len, live.unread()));
        let rotated = self.rotated()?;
        let candidates = rotated.iter().map(|entry| Candidate::new(entry.clone(), false)).chain(live);
        let findings = self.find(&candidates.collect::<Vec<_>>(), is_wanted)?;

        let is_still = match (&before, Entry::live(&self.guide.path)?) {
            (Some((identity, len, mark)), Some(now)) => {
                *identity == now.identity && *len <= now.len && mark.is_in(&fs::File::open(now.path)?)?
            }
            (before, now) => before.is_none() && now.is_none(),
        };
        let names = |entries: &[Entry]| -> BTreeSet<_> {
            entries.iter().map(|entry| (entry.path.clone(), entry.identity)).collect()
        };
        if !is_still || names(&rotated) != names(&self.rotated()?) {
            return Err(io::Error::other("it is being rotated all the time"));
        }

        let mut old = std::mem::take(&mut self.files);
        self.files.extend(findings.fates.into_iter().chain(findings.live).map(|fate| match fate {
            Fate::Kept(index) => std::mem::take(&mut old[index]),
            Fate::Set(mark, reading) => (mark, reading.map(|reading| *reading)),
        }));
        self.live = before.map(|live| live.0);
        self.surveyed = (!findings.has_put_off).then_some(rotated);
        self.has_passed_over |= findings.has_passed_over;
        desk.report.notices.extend(findings.losses.into_iter().map(Notice::Loss));
        Ok(())
    }

    fn find(&self, candidates: &[Candidate], is_wanted: &dyn Fn(&Entry) -> bool) -> io::Result<Findings> {
        let mut marks = self.marks();
        for (mark, (_, reading)) in marks.iter_mut().zip(&self.files) {
            // A file that was empty when last seen may since have been filled, packed and deleted.
            let is_gone = || candidates.iter().all(|file| file.entry.identity != mark.identity);
            if let Some(reading) = reading.as_ref().filter(|_| mark.head.len == 0 && is_gone()) {
                mark.head = reading.head()?;
            }
        }
        let assigned = assign(&marks, candidates)?;
        let is_new = |file: &usize| !assigned.contains(&Some(*file));
        let new: Vec<_> = (0..candidates.len()).filter(is_new).map(|file| &candidates[file]).collect();
        let mut findings = Findings::default();
        for (index, (mark, reading)) in self.files.iter().enumerate() {
            let is_held = reading.as_ref().map_or(Ok(false), |reading| reading.holds(mark))?;
            match assigned[index].map(|file| &candidates[file]) {
                Some(file)
                    if is_held
                        && (file.entry.identity == mark.identity || (file.is_packed && !file.is_live)) =>
                {
                    findings.add(Fate::Kept(index), file.is_live);
                }
                Some(file) if file.fault.is_some() && !mark.is_finished => findings.leave_out(file),
                Some(file) => findings.add(self.go_on(mark, file)?, file.is_live),
                None if is_held => findings.add(Fate::Kept(index), false),
                None if mark.is_finished => {}
                // It was empty, so whatever it became is among the new ones.
                None if mark.head.len == 0 && new.iter().any(|file| !file.is_live) => {}
                None => findings.losses.push(format!(
                    "{} was truncated or replaced after {} lines had been read, and no rotated file beside \
                     it continues them; any later lines of it are lost",
                    self.guide.name, mark.lines
                )),
            }
        }
        let live = candidates.last().filter(|file| file.is_live);
        // An empty one is left until it has text, which shows whether it is a copy.
        let is_rotated =
            |file: &Candidate| file.entry.is_named && (file.fault.is_some() || !file.head.is_empty());
        for file in new.into_iter().filter(|file| file.is_live || is_rotated(file)) {
            if !file.is_live && live.map_or(Ok(false), |live| file.is_copy_of(live))? {
                findings.has_put_off = true;
            } else if !file.is_live && !is_wanted(&file.entry) {
                findings.has_passed_over = true;
                findings.add(Fate::Set(file.passed_over(), None), false);
            } else if file.fault.is_some() {
                findings.leave_out(file);
            } else {
                findings.add(self.go_on(&file.unread(), file)?, file.is_live);
            }
        }
        Ok(findings)
    }

    /// The fate of `mark` in `file`, which is opened unless it is finished and has not grown since.
    fn go_on(&self, mark: &Mark, file: &Candidate) -> io::Result<Fate> {
        let mut mark = Mark { identity: file.entry.identity, ..mark.clone() };
        let is_plain = !file.is_packed && file.fault.is_none();
        if mark.offset() == 0 && (is_plain || !mark.is_finished) {
            mark = Mark { is_finished: mark.is_finished, ..file.unread() };
        } else if file.fault.is_none() && file.head.len() < mark.head.len
            || is_plain && file.entry.len < mark.offset()
        {
            // All of this copy has been read from its original.
            mark = file.passed_over();
        }
        let has_grown = is_plain && file.entry.len > mark.offset();
        mark.is_finished &= !(file.is_live || has_grown);
        let name = if file.is_live { self.guide.name.clone() } else { file.entry.path.display().to_string() };
        let is_archive = file.is_packed && !file.is_live;
        let reading =
            if mark.is_finished { None } else { Some(Reading::new(name, file.open()?, is_archive).into()) };
        Ok(Fate::Set(mark, reading))
    }
}

impl Findings {
    fn leave_out(&mut self, file: &Candidate) {
        let (name, fault) = (file.entry.path.display(), file.fault.as_deref().unwrap_or_default());
        self.losses.push(format!("cannot read {name}: {fault}; it is left out"));
        self.add(Fate::Set(file.passed_over(), None), false);
    }

    fn add(&mut self, fate: Fate, is_live: bool) {
        if is_live { self.live = Some(fate) } else { self.fates.push(fate) }
    }
}
