//! Decides which file each mark of a log belongs to.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::folder::Entry;
use super::mark::{Mark, PRINTED, Print};
use crate::content::{Content, Supply};
use crate::source::{FilePart, Handle, identity};

/// A file of the log, and the start of its text.
pub(super) struct Candidate {
    pub entry: Entry,
    pub head: Vec<u8>,
    pub is_live: bool,
    pub is_packed: bool,
    /// Why its text cannot be read.
    pub fault: Option<String>,
}

/// How sure it is that a file is that of a mark, the surest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Same,
    /// It holds what was read, but is another file: a copy, or an archive.
    Copy,
    /// A copy that was made before the last lines were read from the original.
    EarlyCopy,
    /// Nothing has been read, so a wrong match does no harm once all others are made.
    Unread,
}

impl Candidate {
    pub fn new(entry: Entry, is_live: bool) -> Self {
        let mut candidate = Self { entry, head: Vec::new(), is_live, is_packed: false, fault: None };
        candidate.fault = candidate.look().err().map(|cause| cause.to_string());
        candidate
    }

    fn look(&mut self) -> io::Result<()> {
        let file = Arc::new(self.open()?);
        self.entry.len = file.metadata()?.len();
        let mut content = Content::open(Handle::File(FilePart { file, range: 0..self.entry.len }), None)?;
        content.extend_head(PRINTED, Duration::ZERO)?;
        (self.head, self.is_packed) = (content.head, matches!(content.supply, Supply::Packed(_)));
        Ok(())
    }

    pub fn open(&self) -> io::Result<File> {
        let file = File::open(&self.entry.path)?;
        let is_same = identity(&file.metadata()?) == self.entry.identity;
        if is_same { Ok(file) } else { Err(io::Error::other("it was replaced while it was being opened")) }
    }

    /// The mark of this file before anything has been read.
    pub fn unread(&self) -> Mark {
        let head = Print::of_start(&self.head);
        Mark { identity: self.entry.identity, opening: head, head, ..Mark::default() }
    }

    /// The mark of this file if it is not to be read.
    pub fn passed_over(&self) -> Mark {
        Mark { tail: Print::of_end(&[], self.entry.len), is_finished: true, ..self.unread() }
    }

    /// Whether it is a copy of `live`, which has yet to be truncated.
    pub fn is_copy_of(&self, live: &Self) -> io::Result<bool> {
        // The log may have grown since its head was read.
        let live = live.open()?;
        if self.fault.is_some() || !Print::of_start(&self.head).is_in(&live)? {
            return Ok(false);
        }
        if self.is_packed {
            // Every file with a hole starts alike.
            return Ok(self.head.first() != Some(&0));
        }
        let end = &mut vec![0; self.head.len()];
        tamis::format::read_at(&self.open()?, end, self.entry.len - self.head.len() as u64)?;
        Print::of_end(end, self.entry.len).is_in(&live)
    }

    fn likeness(&self, mark: &Mark) -> io::Result<Option<Likeness>> {
        let is_same = mark.identity == self.entry.identity;
        if self.fault.is_some() {
            return Ok((is_same && self.entry.is_named).then_some(Likeness::Same));
        }
        if mark.head.len == 0 {
            return Ok((is_same && self.entry.is_named && !self.is_packed && mark.offset() == 0)
                .then_some(Likeness::Unread));
        }
        let is_short = self.head.len() < mark.head.len;
        let start = if is_short && !self.is_live { mark.opening } else { mark.head };
        Ok(if !start.starts(&self.head) || (self.is_live && mark.is_finished && !is_same) {
            None
        } else if mark.offset() == 0 {
            Some(Likeness::Unread)
        } else if !self.is_packed && !is_short && self.entry.len >= mark.offset() {
            let likeness = if is_same { Likeness::Same } else { Likeness::Copy };
            mark.tail.is_in(&self.open()?)?.then_some(likeness)
        } else if self.is_packed && !is_short {
            Some(if is_same { Likeness::Same } else { Likeness::Copy })
        } else {
            (!self.is_live).then_some(Likeness::EarlyCopy)
        })
    }
}

/// For each mark, the position of its file among `candidates`. No file is given to two.
pub(super) fn assign(marks: &[Mark], candidates: &[Candidate]) -> io::Result<Vec<Option<usize>>> {
    let (mut files, mut is_taken) = (vec![None; marks.len()], vec![false; candidates.len()]);
    // Most files are where they were, and then need not be compared with any other.
    for is_quick in [true, false] {
        let mut pairs = Vec::new();
        for (owner, mark) in marks.iter().enumerate().filter(|mark| files[mark.0].is_none()) {
            for (file, candidate) in candidates.iter().enumerate().filter(|file| !is_taken[file.0]) {
                let is_other = mark.identity != candidate.entry.identity;
                if !(is_quick && is_other) {
                    let likeness = candidate.likeness(mark)?.filter(|&it| !is_quick || it == Likeness::Same);
                    pairs.extend(likeness.map(|likeness| (likeness, is_other, owner, file)));
                }
            }
        }
        pairs.sort_unstable();
        for (_, _, owner, file) in pairs {
            if files[owner].is_none() && !is_taken[file] {
                (files[owner], is_taken[file]) = (Some(file), true);
            }
        }
    }
    Ok(files)
}
