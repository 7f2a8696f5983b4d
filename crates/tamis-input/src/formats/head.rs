//! The first bytes of a source, from which its layout is settled.

use bstr::ByteSlice;
use memchr::{memchr, memrchr};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// How many lines decide a format.
const JURY: usize = 50;

pub(crate) struct Head<'a> {
    pub bytes: &'a [u8],
    /// Where the text starts, after any byte-order mark.
    pub start: usize,
    /// Whether the source ends here.
    pub is_whole: bool,
    /// LF, or CR in a file that ends its lines with that alone.
    pub eol: u8,
}

impl<'a> Head<'a> {
    pub fn new(bytes: &'a [u8], is_whole: bool) -> Self {
        let start = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let returns = memchr::memchr_iter(b'\r', bytes);
        let is_cr =
            returns.take(2).count() == 2 && memchr(b'\n', bytes).is_none_or(|at| breaks_a_cell(bytes, at));
        Self { bytes, start, is_whole, eol: if is_cr { b'\r' } else { b'\n' } }
    }

    /// The text up to its last line end, or all of it if the source ends here.
    pub fn complete(&self) -> &'a [u8] {
        let text = &self.bytes[self.start..];
        if self.is_whole { text } else { &text[..memrchr(self.eol, text).map_or(0, |at| at + 1)] }
    }

    /// The complete lines that are not blank, without their outer blanks.
    pub fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let eol = self.eol;
        self.complete()
            .split(move |&byte| byte == eol)
            .map(<[u8]>::trim_ascii)
            .filter(|line| !line.is_empty())
    }

    /// Whether more than half of the first lines, comments aside, pass `test`.
    pub fn mostly(&self, mut test: impl FnMut(&[u8]) -> bool) -> bool {
        let lines = self.lines().filter(|line| !line.starts_with(b"#")).take(JURY);
        let (passed, all) =
            lines.fold((0, 0), |(passed, all), line| (passed + usize::from(test(line)), all + 1));
        2 * passed > all
    }
}

/// Whether the first LF, at `at`, is inside a quoted cell of a table whose rows end with CR.
fn breaks_a_cell(bytes: &[u8], at: usize) -> bool {
    let row = bytes[..at].rfind_byte(b'\r').map(|start| &bytes[start..at]);
    row.is_some_and(|row| row.find_iter("\"").count() % 2 == 1) && !bytes.contains_str("\r\n")
}
