//! `list`: block lists and hosts files.

use std::net::IpAddr;
use std::sync::Arc;

use memchr::{memchr_iter, memrchr};

use super::lines::{Lines, blank_separated, through_line_end};
use super::{Clues, Driver, Format, Layout, Splitter};
use crate::plan::Origin;
use crate::records::{Built, Records, Span};

pub(super) const DRIVER: Driver = Driver {
    name: "list",
    extensions: &["netset", "ipset", "hosts"],
    recognises,
    layout: |clues| {
        let layout = Layout::new(Format::List, clues.head, &["name"]);
        let advice = " and blank-separated fields by number";
        Ok(Layout { borrowed: vec![(0, Origin::Record)], advice, ..layout })
    },
    splitter: |layout, wanted| {
        Arc::new(List { lines: Lines::new(layout, wanted.level), by_line: wanted.blank_fields })
    },
};

fn recognises(clues: &Clues) -> bool {
    let is_hosts_line = |line: &[u8]| {
        let mut fields =
            blank_separated(line, uncommented(line, Span::new(0, line.len()))).map(|field| field.of(line));
        let (Some(address), Some(name)) = (fields.next(), fields.next()) else { return false };
        let is_sink =
            parse_address(address).is_some_and(|address| address.is_loopback() || address.is_unspecified());
        is_host(name)
            && (is_sink || (parse_address(address).is_some() && name.contains(&b'.')))
            && fields.all(is_host)
    };
    // `#rust` may be the first of many hashtags; a comment has other lines below it.
    let opens_with_comment = clues.head.lines().next().is_some_and(|line| {
        line.starts_with(b"#")
            && (line.get(1).is_none_or(|next| !next.is_ascii_alphanumeric())
                || clues.head.lines().any(|line| !line.starts_with(b"#")))
    });
    clues.settings.options.lists && (opens_with_comment || clues.head.mostly(is_hosts_line))
}

/// An IPv4 or IPv6 address, with or without a zone.
pub(super) fn parse_address(text: &[u8]) -> Option<IpAddr> {
    str::from_utf8(text).ok()?.split('%').next()?.parse().ok()
}

/// Whether `text` could name a host. A count or an address after an address does not.
fn is_host(text: &[u8]) -> bool {
    text.iter().all(|&byte| byte.is_ascii_alphanumeric() || b".-_*".contains(&byte) || !byte.is_ascii())
        && text.iter().any(u8::is_ascii_alphabetic)
}

/// `line` up to a `#` that starts it or follows a blank, without the blanks at its end.
fn uncommented(text: &[u8], line: Span) -> Span {
    let bytes = line.of(text);
    let comment = memchr_iter(b'#', bytes).find(|&at| at == 0 || matches!(bytes[at - 1], b' ' | b'\t'));
    line.part(0..bytes[..comment.unwrap_or(bytes.len())].trim_ascii_end().len())
}

struct List {
    lines: Lines,
    /// Whether fields are taken by number, which makes each line a record and not each name.
    by_line: bool,
}

impl Splitter for List {
    fn eol(&self) -> u8 {
        self.lines.eol
    }

    fn split(&self, text: &[u8], out: &mut Records) {
        self.lines.split(text, out);
        let lines = out.spans.len();
        for row in 0..lines {
            let line = uncommented(text, out.spans[row]);
            let mut fields = blank_separated(text, line).peekable();
            let Some(first) = fields.next() else { continue };
            if self.by_line {
                out.spans.push(line);
            } else if fields.peek().is_some_and(|second| is_host(second.of(text)))
                && parse_address(first.of(text)).is_some()
            {
                out.spans.extend(fields);
            } else {
                out.spans.push(first);
            }
        }
        out.spans.drain(..lines);
    }

    fn raw(&self, text: &[u8], record: Span, _: &mut Built) -> Span {
        let start = memrchr(self.eol(), &text[..record.start as usize]).map_or(0, |at| at + 1);
        through_line_end(text, Span::new(start, record.end as usize), self.eol())
    }
}
