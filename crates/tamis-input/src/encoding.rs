//! The way back from decoded text to the bytes of its source.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// How a source writes its text. The default is for bytes that are not decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextEncoding {
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) has_mark: bool,
}

impl TextEncoding {
    /// The byte-order mark that the source starts with, if its text cannot be read without it.
    pub fn mark(self) -> Cow<'static, [u8]> {
        self.encode(if self.has_mark { "\u{feff}".as_bytes() } else { b"" })
    }

    /// Whole records, as the source writes them.
    pub fn encode(self, text: &[u8]) -> Cow<'_, [u8]> {
        let Some(encoding) = self.encoding.filter(|&encoding| encoding != UTF_8) else { return text.into() };
        let text = String::from_utf8_lossy(text);
        if encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            encoding.encode(&text).0.into_owned().into()
        }
    }
}
