//! Cuts whole records from a text whose end may be half written.

use std::io;
use std::time::Duration;

use memchr::memchr;

use super::mark::{Mark, PRINTED, Print};
use crate::MAX_RECORD;
use crate::batch::Buffer;
use crate::content::{Content, Supply};
use crate::formats::Cut;
use crate::pass::CHUNK;
use crate::plan::Plan;
use crate::source::FilePart;
use crate::vector::count_lines;

/// For how many seconds an open quote may hold back the lines after it.
const PATIENCE: i64 = 5;
const UNCLOSED: &str = "a quote in this record is never closed";

/// Facts about what was cut.
pub(super) struct Piece {
    pub first_line: u64,
    pub added_eol: bool,
    /// Why it is skipped.
    pub fault: Option<String>,
}

pub(super) struct Cutter {
    text: Content,
    /// The place in the text at which its `head` starts.
    at: u64,
    /// The offset of a record whose quote holds lines back, and since when.
    quote: Option<(u64, i64)>,
    /// Whether the last cut left no whole record.
    pub is_at_end: bool,
}

impl Cutter {
    /// One at the start of `text`, which takes over from `earlier`.
    pub fn new(text: Content, earlier: Option<Self>) -> Self {
        Self { text, at: 0, quote: earlier.and_then(|earlier| earlier.quote), is_at_end: false }
    }

    /// Makes `rest` the text. What a plain file had beyond its last record is read again each time.
    pub fn aim(&mut self, rest: FilePart, offset: u64) {
        self.text.head.clear();
        (self.text.supply, self.at) = (Supply::Plain(rest), offset);
    }

    /// Copies the next whole records into `buffer`, and moves `mark` past them. `None` if there are none.
    pub fn cut(
        &mut self,
        plan: &Plan,
        mark: &mut Mark,
        (now, is_final): (i64, bool),
        buffer: &mut Buffer,
    ) -> io::Result<Option<Piece>> {
        let (offset, eol, text, at) = (mark.offset(), plan.layout.eol, &mut self.text, &mut self.at);
        let mut piece = Piece { first_line: mark.lines.saturating_add(1), added_eol: false, fault: None };
        buffer.reset(0, 0, 0);
        if *at < offset {
            return Ok(wind(text, at, mark.tail)?.then_some(piece));
        }

        let mut wanted = CHUNK;
        let end = loop {
            text.extend_head(wanted, Duration::ZERO)?;
            let (bytes, mut state) = (&text.head[..wanted.min(text.head.len())], Cut::default());
            let is_all = bytes.len() < wanted;
            self.is_at_end = is_all;
            let line_end = memchr(eol, bytes).map(|at| at + 1);
            if mark.is_skipping {
                mark.is_skipping = line_end.is_none();
                self.is_at_end &= mark.is_skipping;
                break line_end.unwrap_or(bytes.len());
            }
            if let Some(end) = plan.splitter.cut(bytes, &mut state) {
                buffer.append(&bytes[..end]);
                break end;
            }
            if !is_all && wanted <= MAX_RECORD {
                wanted = (4 * wanted).min(MAX_RECORD + 2);
                continue;
            }
            let is_given_up = is_final || !is_all;
            if let Some(end) = line_end {
                self.quote = self.quote.filter(|quote| quote.0 == offset).or(Some((offset, now)));
                if !is_given_up && self.quote.is_some_and(|quote| now.saturating_sub(quote.1) < PATIENCE) {
                    break 0;
                }
                (piece.fault, self.is_at_end) = (Some(UNCLOSED.into()), false);
                break end;
            }
            if !is_all {
                piece.fault =
                    Some(format!("the record is longer than the limit of {} MiB", MAX_RECORD >> 20));
                mark.is_skipping = true;
            } else if is_final && state == Cut::Quoted {
                piece.fault = Some(UNCLOSED.into());
            } else if is_final {
                piece.added_eol = true;
                buffer.append(bytes);
                buffer.append(&[eol]);
            }
            break if is_given_up { bytes.len() } else { 0 };
        };
        if end == 0 {
            return Ok(None);
        }
        *at += end as u64;
        mark.tail = Print::of_end(&text.head[..end], *at);
        mark.lines = mark.lines.saturating_add(count_lines(&text.head[..end], eol));
        text.head.drain(..end);
        text.head.shrink_to(2 * CHUNK);
        Ok(Some(piece))
    }
}

/// Passes over a stretch of an archive's `text`, towards the end of `tail`. False if the text ends before.
fn wind(text: &mut Content, at: &mut u64, tail: Print) -> io::Result<bool> {
    let left = (tail.end - *at) as usize;
    let len = if left > CHUNK + PRINTED { CHUNK } else { left };
    text.extend_head(len, Duration::ZERO)?;
    if text.head.len() < len {
        return Ok(false);
    }
    if len == left && !tail.starts(&text.head[len - tail.len..]) {
        return Err(io::Error::other("it starts like the file that was being read, but is another"));
    }
    text.head.drain(..len);
    *at += len as u64;
    Ok(true)
}
