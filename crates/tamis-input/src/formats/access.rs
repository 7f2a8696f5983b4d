//! `access`: the common and the combined log of Apache, nginx and most other web servers.
//!
//! ```text
//! ip ident user [time] "method path protocol" status bytes "referrer" "agent" anything else
//! ```

use std::sync::Arc;

use fearless_simd::{Simd, dispatch};

use super::lines::Lines;
use super::{Clues, Driver, Format, Layout, Splitter, Wanted};
use crate::records::{Misread, Records, Span};
use crate::vector::find;

const FIELDS: [&str; 10] =
    ["ip", "user", "time", "method", "path", "protocol", "status", "bytes", "referrer", "agent"];
const IP: usize = 0;
const USER: usize = 1;
const TIME: usize = 2;
const METHOD: usize = 3;
const PATH: usize = 4;
const PROTOCOL: usize = 5;
const STATUS: usize = 6;
const BYTES: usize = 7;
const REFERRER: usize = 8;
const AGENT: usize = 9;

type Fields = [Span; FIELDS.len()];

pub(super) const DRIVER: Driver = Driver {
    name: "access",
    extensions: &[],
    recognises,
    layout: |clues| {
        let layout = Layout::new(Format::Access, clues.head, &FIELDS);
        Ok(Layout { client: Some(FIELDS[IP]), time: Some(FIELDS[TIME]), ..layout })
    },
    splitter: |layout, wanted| Arc::new(Access { lines: Lines::new(layout, wanted.level), wanted }),
};

fn recognises(clues: &Clues) -> bool {
    let is_record = |line: &[u8]| {
        let whole = Line { text: line, end: line.len() };
        dispatch!(clues.settings.level, simd => whole.parse(simd, 0, Depth::default()).is_some())
    };
    // Once a field is named, plain lines cannot be what is meant.
    let is_asked_for = !clues.settings.named_fields().is_empty();
    clues.head.mostly(is_record) || (is_asked_for && clues.head.lines().any(is_record))
}

/// The parts of a line that cost extra to split, and are wanted.
#[derive(Clone, Copy, Default)]
struct Depth {
    request: bool,
    trailer: bool,
}

/// A line that ends at `end`. The text goes on past it, which lets searches load whole vectors.
#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a [u8],
    end: usize,
}

impl Line<'_> {
    /// The position of the first of `bytes` from `at` on. The last of them must be a line end.
    #[inline(always)]
    fn find<S: Simd, const N: usize>(self, simd: S, at: usize, bytes: [u8; N]) -> usize {
        find(simd, self.text, at, bytes).min(self.end)
    }

    #[inline(always)]
    fn has(self, at: usize, bytes: &[u8]) -> bool {
        at + bytes.len() <= self.end && self.text[at..].starts_with(bytes)
    }

    #[inline(always)]
    fn space<S: Simd>(self, simd: S, at: usize) -> usize {
        self.find(simd, at, [b' ', b'\n'])
    }

    /// The first quote from `at` on that is not escaped and is followed by a space or the end of the line.
    #[inline(always)]
    fn closing_quote<S: Simd>(self, simd: S, mut at: usize) -> usize {
        loop {
            at = self.find(simd, at, [b'"', b'\\', b'\n']);
            if at == self.end || (self.text[at] == b'"' && (at + 1 == self.end || self.text[at + 1] == b' '))
            {
                return at;
            }
            at = self.end.min(at + 1 + usize::from(self.text[at] == b'\\'));
        }
    }

    #[inline(always)]
    fn parse<S: Simd>(self, simd: S, start: usize, depth: Depth) -> Option<Fields> {
        let mut fields = Fields::default();
        let space = self.space(simd, start);
        let bracket = if self.has(space, b" - - [") {
            (fields[IP], fields[USER]) = (Span::new(start, space), Span::new(space + 3, space + 4));
            space + 5
        } else {
            self.identity(start, &mut fields)?
        };

        let time_end = self.find(simd, bracket, [b']', b'\n']);
        self.has(time_end, b"] \"").then_some(())?;
        fields[TIME] = Span::new(bracket + 1, time_end);

        // Some servers do not escape quotes, so the request ends at the one that a status follows.
        let (request, mut request_end) = (time_end + 3, time_end + 2);
        loop {
            request_end = self.closing_quote(simd, request_end + 1);
            match self.text[..self.end].get(request_end + 2..)? {
                [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b' ', ..] => break,
                [b'-', b' ', ..] => break,
                _ => {}
            }
        }
        let status_end = request_end + if self.text[request_end + 2] == b'-' { 3 } else { 5 };
        fields[STATUS] = Span::new(request_end + 2, status_end);
        let bytes_end = self.space(simd, status_end + 1);
        if &self.text[status_end + 1..bytes_end] != b"-" {
            fields[BYTES] = Span::new(status_end + 1, bytes_end);
        }

        if depth.request {
            let first = self.space(simd, request);
            let second = self.space(simd, first + 1);
            let is_three_words = request < first
                && first + 1 < second
                && second + 1 < request_end
                && self.space(simd, second + 1) > request_end;
            if is_three_words {
                fields[METHOD] = Span::new(request, first);
                fields[PATH] = Span::new(first + 1, second);
                fields[PROTOCOL] = Span::new(second + 1, request_end);
            }
        }
        if depth.trailer {
            let mut at = bytes_end;
            for field in [REFERRER, AGENT] {
                if self.has(at, b" \"") {
                    fields[field] = Span::new(at + 2, self.closing_quote(simd, at + 2));
                    at = fields[field].end as usize + 1;
                }
            }
        }
        Some(fields)
    }

    /// Reads the client and the user, and gives the position of the bracket before the time.
    ///
    /// A virtual host may come first, a proxy may list several clients, and a user may hold spaces.
    fn identity(self, start: usize, fields: &mut Fields) -> Option<usize> {
        let line = &self.text[start..self.end];
        let opens_time =
            |&at: &usize| line[at - 1] == b' ' && line.get(at + 1).is_some_and(u8::is_ascii_digit);
        let bracket = start + memchr::memchr_iter(b'[', line).filter(|&at| at > 0).find(opens_time)?;
        let mut words = super::lines::blank_separated(self.text, Span::new(start, bracket));
        let (mut client, mut next) = (words.next()?, words.next()?);
        let is_address = |word: Span| {
            super::list::parse_address(word.of(self.text).strip_suffix(b",").unwrap_or(word.of(self.text)))
                .is_some()
        };
        let is_listed = |word: Span| word.of(self.text).ends_with(b",");
        if !is_listed(client) && is_address(next) {
            (client, next) = (next, words.next()?);
        }
        let mut last = client;
        while is_listed(last) {
            (last, next) = (next, words.next()?);
        }
        fields[IP] = client.part(0..client.len() - usize::from(is_listed(client)));
        fields[USER] = Span::new(words.next()?.start as usize, bracket - 1);
        Some(bracket)
    }
}

struct Access {
    lines: Lines,
    wanted: Wanted,
}

impl Splitter for Access {
    fn eol(&self) -> u8 {
        self.lines.eol
    }

    fn split(&self, text: &[u8], out: &mut Records) {
        self.lines.split(text, out);
        let wanted = &self.wanted.fields[..];
        if wanted.is_empty() && !self.wanted.strict {
            return;
        }
        let wants = |range: &[usize]| wanted.iter().any(|field| range.contains(&field.position));
        let depth = Depth { request: wants(&[METHOD, PATH, PROTOCOL]), trailer: wants(&[REFERRER, AGENT]) };
        dispatch!(self.lines.level, simd => {
            for (row, record) in out.spans.iter().enumerate() {
                let line = Line { text, end: record.end as usize };
                let fields = line.parse(simd, record.start as usize, depth).unwrap_or_else(|| {
                    out.faults.push((row, Misread::Syntax("is not a line of an access log")));
                    Fields::default()
                });
                for field in wanted {
                    out.cells[field.slot].push(fields[field.position]);
                }
            }
        });
    }
}
