//! `words`: each run of bytes other than space, tab, CR and LF is a record.

use std::sync::Arc;

use bstr::ByteSlice;

use super::{Cut, Driver, Format, Layout, Splitter, Wanted};
use crate::plan::Origin;
use crate::records::{Built, Records, Span};
use crate::vector;

pub(super) const DRIVER: Driver = Driver {
    name: "words",
    extensions: &[],
    recognises: |_| false,
    layout: |clues| {
        let layout = Layout::new(Format::Words, clues.head, &["word", "length"]);
        Ok(Layout { borrowed: vec![(0, Origin::Record)], ..layout })
    },
    splitter: |layout, wanted| Arc::new(Words { eol: layout.eol, wanted }),
};

struct Words {
    eol: u8,
    wanted: Wanted,
}

impl Splitter for Words {
    fn eol(&self) -> u8 {
        self.eol
    }

    fn split(&self, text: &[u8], out: &mut Records) {
        let edges = vector::word_edges(self.wanted.level, text, &mut out.marks);
        out.spans.extend(out.marks[..edges].as_chunks().0.iter().map(|&[start, end]| Span { start, end }));
        for length in &self.wanted.fields {
            out.cells[length.slot].extend(out.spans.iter().map(|word| {
                let word = word.of(text);
                let characters = if word.is_ascii() { word.len() } else { word.chars().count() };
                out.built
                    .add(|bytes| bytes.extend_from_slice(itoa::Buffer::new().format(characters).as_bytes()))
            }));
        }
    }

    fn cut(&self, text: &[u8], _: &mut Cut) -> Option<usize> {
        text.rfind_byteset(b" \t\r\n").map(|at| at + 1)
    }

    /// A word has no line end of its own, so it is given one.
    fn raw(&self, text: &[u8], word: Span, built: &mut Built) -> Span {
        built.add(|bytes| bytes.extend(word.of(text).iter().chain(b"\n")))
    }
}
