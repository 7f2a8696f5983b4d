//! Puts several cells together as one key or one time.

use memchr::memchr2;

use crate::records::{Built, Span};

/// Cells up to this long are copied as one block of fixed size, which needs no call.
const SHORT: usize = 32;

/// Appends to `out` each row of `parts` as one text, which is missing if any of its cells is.
///
/// A key is joined by tabs, with tabs and backslashes escaped. Anything else is joined by spaces.
pub(crate) fn join(parts: &[&[Span]], is_key: bool, text: &[u8], built: &mut Built, out: &mut Vec<Span>) {
    let may_need_escapes = is_key && memchr2(b'\t', b'\\', text).is_some();
    let separator = if is_key { b'\t' } else { b' ' };
    let (mut bytes, base) = (std::mem::take(&mut built.bytes), built.base);
    let mut len = bytes.len();
    for row in 0..parts[0].len() {
        let (start, mut is_missing) = (len, false);
        for cells in parts {
            let cell = cells[row];
            is_missing |= cell.is_empty();
            if bytes.len() <= len + 2 * cell.len() + SHORT {
                bytes.resize(len + 2 * cell.len() + (8 << 10), 0);
            }
            match text[cell.start as usize..].first_chunk::<SHORT>() {
                Some(block)
                    if cell.len() <= SHORT && !(may_need_escapes && has_special(&block[..cell.len()])) =>
                {
                    bytes[len..len + SHORT].copy_from_slice(block);
                    len += cell.len();
                }
                _ => len += copy(cell.of(text), may_need_escapes, &mut bytes[len..]),
            }
            bytes[len] = separator;
            len += 1;
        }
        len = if is_missing { start } else { len - 1 };
        out.push(if is_missing { Span::EMPTY } else { Span::new(base + start, base + len) });
    }
    bytes.truncate(len);
    built.bytes = bytes;
}

fn has_special(cell: &[u8]) -> bool {
    memchr2(b'\t', b'\\', cell).is_some()
}

/// Writes `cell` to the start of `out`, and gives the length written.
fn copy(mut cell: &[u8], escapes: bool, out: &mut [u8]) -> usize {
    let mut len = 0;
    while escapes && let Some(at) = memchr2(b'\t', b'\\', cell) {
        out[len..len + at].copy_from_slice(&cell[..at]);
        out[len + at..len + at + 2].copy_from_slice(if cell[at] == b'\t' { b"\\t" } else { b"\\\\" });
        (len, cell) = (len + at + 2, &cell[at + 1..]);
    }
    out[len..len + cell.len()].copy_from_slice(cell);
    len + cell.len()
}
