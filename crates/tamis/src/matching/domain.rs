//! Domain names. An entry is the name in lower case, and its length is its number of labels.

use std::ops::Range;

use super::{Entries, Lengths};

/// A name in the DNS has at most 127 labels.
pub const LENGTHS: Range<u8> = 1..128;
/// The length of a name with more. It is never tried, but its parents are.
const TOO_LONG: u8 = LENGTHS.end;

/// A listed name without a remark, and without the marks that say "and its subdomains": `*.name`, `.name` and `||name^`.
pub fn unadorned(key: &[u8]) -> &[u8] {
    let remark = key.windows(2).position(|pair| pair[0].is_ascii_whitespace() && b"#;".contains(&pair[1]));
    let key = key[..remark.unwrap_or(key.len())].trim_ascii();
    let rule = key.strip_prefix(b"||").and_then(|rule| rule.strip_suffix(b"^"));
    let name = rule.or(key.strip_prefix(b"*.")).or(key.strip_prefix(b".")).unwrap_or(key);
    if name.len() <= 2 * usize::from(TOO_LONG) - 2 { name } else { b"" }
}

/// The name in a URL, a mail address, or a name with a port.
pub fn host(key: &[u8]) -> &[u8] {
    let key = key.trim_ascii();
    if key.first().is_some_and(|first| b"|*.".contains(first)) {
        return unadorned(key);
    }
    let before =
        |text: &[u8], ends: &[u8]| text.iter().position(|byte| ends.contains(byte)).unwrap_or(text.len());
    let (scheme, rest) = key.split_at(before(key, b":/ "));
    let rest =
        rest.strip_prefix(b"://").or(rest.strip_prefix(b"//").filter(|_| scheme.is_empty())).unwrap_or(key);
    let authority = &rest[..before(rest, b"/\\?#")];
    if authority.iter().any(u8::is_ascii_whitespace) {
        return unadorned(key);
    }
    let host = authority.rsplit(|&byte| byte == b'@').next().unwrap_or_default();
    let (name, port) = host.split_at(before(host, b":"));
    if port.iter().skip(1).all(u8::is_ascii_digit) { name } else { b"" }
}

/// Each byte that a name may have in lower case, and 0 for any other.
static FOLDED: [u8; 256] = {
    let (mut folded, mut at) = ([0; 256], 0);
    while at < 256 {
        let byte = at as u8;
        if byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_' | 128..) {
            folded[at] = byte.to_ascii_lowercase();
        }
        at += 1;
    }
    folded
};

/// Appends the entry of `name`, if it is one. An address is not.
pub fn push(name: &[u8], entries: &mut Entries) -> bool {
    let (name, start) = (name.strip_suffix(b".").unwrap_or(name), entries.bytes.len());
    let (mut unsound, mut all, mut labels, mut after_dot) = (false, 0, 1usize, true);
    entries.bytes.extend(name.iter().map(|&byte| {
        let (folded, is_dot) = (FOLDED[usize::from(byte)], byte == b'.');
        unsound |= (folded == 0) | is_dot & after_dot;
        (all, labels, after_dot) = (all | byte, labels + usize::from(is_dot), is_dot);
        folded
    }));
    let mut top = name.iter().rev().take_while(|&&byte| byte != b'.');
    if unsound || !top.any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()) {
        entries.bytes.truncate(start);
        return false;
    }
    if !all.is_ascii()
        && let Ok(text) = str::from_utf8(name)
    {
        entries.bytes.splice(start.., text.to_lowercase().into_bytes());
    }
    entries.spans.push((start..entries.bytes.len(), labels.min(TOO_LONG.into()) as u8));
    true
}

/// See [`Match::widen`](super::Match::widen).
pub fn widen(lengths: Lengths, entries: &mut Entries) {
    let Some((name, _)) = entries.spans.pop() else { return };
    let (first, mut start) = (entries.len(), name.end + 1);
    let labels = entries.bytes[name.clone()].rsplit(|&byte| byte == b'.');
    for (length, label) in LENGTHS.zip(labels) {
        start -= label.len() + 1;
        if lengths.has(length) {
            entries.spans.push((start..name.end, length));
        }
    }
    entries.spans[first..].reverse();
}
