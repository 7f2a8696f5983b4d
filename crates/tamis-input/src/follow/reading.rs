//! One open file of a log, cut into whole records.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use memchr::memchr;

use super::Desk;
use super::cutter::{Cutter, Piece};
use super::mark::{Mark, PRINTED, Print};
use crate::content::Supply;
use crate::formats::Layout;
use crate::input::{HEAD, Opened, PLENTY};
use crate::plan::Plan;
use crate::source::{FilePart, Handle};
use crate::vector::count_lines;
use crate::{Column, Error, Result, Schema, Source};

/// For how many quiet seconds a replaced file stays open, since its writer may not have moved on yet.
const LINGER: i64 = 30;

/// What the files of one log have in common.
pub(super) struct Guide {
    /// The log's path as it was given.
    pub name: String,
    pub path: PathBuf,
    /// The latest layout, which guides the next.
    pub first: Option<Layout>,
    /// The field in which times were found.
    pub time: Option<String>,
}

pub(super) enum Step {
    Batch,
    Idle,
    /// The file no longer holds what was read from it.
    Changed,
    Ended,
}

pub(super) struct Reading {
    name: String,
    file: Arc<File>,
    is_archive: bool,
    plan: Option<Plan>,
    /// The zeros before the text. A writer that does not append leaves them when its file is truncated.
    hole: u64,
    /// The file's length when the plan was made. It is made anew until the head is full.
    planned: u64,
    cutter: Option<Cutter>,
    /// The file's length, and since when.
    size: Option<(u64, i64)>,
    /// When that length was found to hold no further record.
    idle: Option<i64>,
    pub is_at_end: bool,
}

impl Reading {
    pub fn new(name: String, file: File, is_archive: bool) -> Self {
        let file = Arc::new(file);
        Self {
            name,
            file,
            is_archive,
            plan: None,
            hole: 0,
            planned: 0,
            cutter: None,
            size: None,
            idle: None,
            is_at_end: false,
        }
    }

    pub fn len(&self) -> u64 {
        self.size.map_or(0, |size| size.0)
    }

    /// Whether the file still holds what was read from it.
    pub fn holds(&self, mark: &Mark) -> std::io::Result<bool> {
        Ok(self.is_archive || mark.is_in(&self.file)?)
    }

    /// The fingerprint of its first bytes as they are now.
    pub fn head(&self) -> std::io::Result<Print> {
        let mut bytes = vec![0; self.file.metadata()?.len().min(PRINTED as u64) as usize];
        self.part(0).read_at(&mut bytes, 0).map(|()| Print::of_start(&bytes))
    }

    fn part(&self, start: u64) -> FilePart {
        FilePart { file: self.file.clone(), range: start.min(self.len())..self.len() }
    }

    /// Moves `mark` past the next records, and leaves them in the batch of `desk`.
    pub fn read(
        &mut self,
        mark: &mut Mark,
        (now, is_replaced): (i64, bool),
        guide: &mut Guide,
        desk: &mut Desk,
    ) -> Result<Step> {
        let metadata = self.file.metadata().map_err(|cause| Error::io(&self.name, cause))?;
        let source = Source::of_log(&self.name, &guide.path, &metadata);
        let failed = |cause| source.error(cause);
        let (_, grown) = match self.size {
            Some(size) if size.0 == metadata.len() => size,
            _ => {
                (self.idle, self.is_at_end) = (None, false);
                *self.size.insert((metadata.len(), now))
            }
        };
        if !self.holds(mark).map_err(failed)? {
            return Ok(Step::Changed);
        }
        if self.idle == Some(now) {
            return Ok(Step::Idle);
        }
        let is_final = self.is_archive || (is_replaced && now.saturating_sub(grown) >= LINGER);
        let mut moved = mark.clone();
        if self.plan.is_none() || (!self.is_archive && self.planned < self.len().min(self.hole + HEAD as u64))
        {
            self.settle(&source, &mut moved, is_final, guide, desk)?;
        }
        let (mut cut, rest) = (None, self.part(moved.offset()));
        if let (Some(plan), Some(cutter)) = (&self.plan, &mut self.cutter) {
            if !self.is_archive {
                cutter.aim(rest, moved.offset());
            }
            cut = cutter.cut(plan, &mut moved, (now, is_final), &mut desk.batch.buffer).map_err(failed)?;
            self.is_at_end = cutter.is_at_end;
        }
        // What has just been read counts only if the file was not truncated meanwhile.
        if !(self.holds(mark).map_err(failed)? && (moved == *mark || self.holds(&moved).map_err(failed)?)) {
            self.plan = None;
            return Ok(Step::Changed);
        }
        match (cut, &self.plan) {
            (Some(piece), Some(plan)) => {
                self.extract(plan, piece, desk).map(|()| *mark = moved).map(|()| Step::Batch)
            }
            _ => {
                (*mark, self.idle, self.is_at_end) = (moved, Some(now), true);
                Ok(if is_final { Step::Ended } else { Step::Idle })
            }
        }
    }

    /// Makes the plan from the file's first records, if they suffice, and moves `mark` past the header.
    fn settle(
        &mut self,
        source: &Source,
        mark: &mut Mark,
        is_final: bool,
        guide: &mut Guide,
        desk: &mut Desk,
    ) -> Result<()> {
        self.hole = self.find_hole().map_err(|cause| source.error(cause))?;
        let (handle, settings) = (Handle::File(self.part(self.hole)), &desk.settings);
        let opened = Opened::read(source, handle, settings, guide.first.as_ref(), !is_final);
        let planned = opened.and_then(|opened| {
            let Some(opened) = opened else { return Ok(None) };
            let mut schema = Schema::new(source, &opened, settings)?;
            schema.time = schema.time.or_else(|| guide.time.clone());
            let mut request = desk.request.clone();
            request.columns.pop_if(|last| *last == Column::Time(None) && schema.time.is_none());
            Ok(Some((Plan::new(source, &opened, settings, &schema, &request)?, opened.content, schema.time)))
        });
        self.planned = self.len();
        let (plan, content, time) = match planned {
            Ok(Some(planned)) => planned,
            Ok(None) => return Ok(()),
            Err(error @ (Error::Io { .. } | Error::Changed { .. })) => return Err(error),
            Err(_) if self.plan.is_some() => return Ok(()),
            Err(error) if is_final || self.has_plenty().map_err(|cause| source.error(cause))? => {
                return Err(error);
            }
            Err(error) => {
                desk.report.warn(format!("{error}; waiting for more lines"));
                return Ok(());
            }
        };
        if !self.is_archive && !matches!(content.supply, Supply::Plain(_)) {
            return Err(Error::file(&self.name, "a file that is compressed or in UTF-16 cannot be followed"));
        }
        let (head, Layout { preamble, eol, .. }) = (&content.head, &plan.layout);
        let opening = memchr(*eol, &head[*preamble..]).map_or(head.len(), |end| preamble + end + 1);
        (mark.opening, mark.head) = (Print::of_start(&head[..opening]), Print::of_start(head));
        if self.hole > 0 {
            mark.head = Print::of_start(&[0; PRINTED][..self.hole.min(PRINTED as u64) as usize]);
            mark.opening = mark.head;
        }
        if mark.offset() < self.hole + *preamble as u64 {
            mark.tail = Print::of_end(&head[..*preamble], self.hole + *preamble as u64);
            mark.lines = count_lines(&head[..*preamble], *eol);
        }
        (guide.first, guide.time) = (Some(plan.layout.clone()), time);
        (self.plan, self.cutter) = (Some(plan), Some(Cutter::new(content, self.cutter.take())));
        Ok(())
    }

    /// The length of the zeros at the start. Text has none, so halving finds their end.
    fn find_hole(&self) -> std::io::Result<u64> {
        let is_zero = |at| {
            let mut byte = [0];
            self.part(0).read_at(&mut byte, at).map(|()| byte == [0])
        };
        let (mut zeros, mut text) = (0, if self.len() > 0 && is_zero(0)? { self.len() } else { 0 });
        while zeros < text {
            let middle = zeros.midpoint(text);
            if is_zero(middle)? { zeros = middle + 1 } else { text = middle }
        }
        Ok(zeros)
    }

    /// Whether the file has so many lines that more would not make its format clear.
    fn has_plenty(&self) -> std::io::Result<bool> {
        let mut head = vec![0; (self.len() - self.hole).min(HEAD as u64) as usize];
        self.part(0).read_at(&mut head, self.hole)?;
        Ok(head.len() == HEAD || count_lines(&head, b'\n') >= PLENTY as u64)
    }

    /// Fills the columns of the batch, and counts the records that are left out.
    fn extract(&self, plan: &Plan, piece: Piece, desk: &mut Desk) -> Result<()> {
        let fault = |line, cause| Error::Record { name: self.name.clone(), line, cause };
        if let Some(cause) = piece.fault {
            desk.ledger.malformed += 1;
            desk.report.skip(|| fault(piece.first_line, cause))?;
        }
        let Desk { extractor, batch, ledger, report, sought, settings, .. } = desk;
        batch.header.clone_from(&plan.header);
        batch.line_end = plan.layout.eol;
        extractor.run(plan, piece.added_eol, batch);
        extractor.count(ledger);
        let text = batch.buffer.text();
        for skipped in &extractor.faults {
            let line =
                || piece.first_line + count_lines(&text[..skipped.record.start as usize], plan.layout.eol);
            report.skip(|| fault(line(), skipped.describe(plan, text)))?;
        }
        for (slot, field) in plan.optional.iter().filter(|_| !batch.is_empty()) {
            if sought.insert(field.clone()) && !extractor.has_field(*slot) {
                let known = plan.layout.known_fields(settings);
                report.warn(format!("{} has no field {field:?} so far; {known}", self.name));
            }
        }
        Ok(())
    }
}
