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
    if key.iter().fold(true, |plain, &byte| plain & is_name_byte(byte)) {
        return key;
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

#[inline(always)]
fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'.') | (byte == b'-') | (byte == b'_') | !byte.is_ascii()
}

/// Appends the entry of `name`, if it is one. An address is not.
pub fn push(name: &[u8], entries: &mut Entries) -> bool {
    let name = name.strip_suffix(b".").unwrap_or(name);
    let (mut sound, mut labels, mut last) = (true, 1usize, b'.');
    for &byte in name {
        sound &= is_name_byte(byte) & ((byte != b'.') | (last != b'.'));
        (labels, last) = (labels + usize::from(byte == b'.'), byte);
    }
    let top = name.iter().rev().take_while(|&&byte| byte != b'.');
    if !sound || !top.into_iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()) {
        return false;
    }
    let (start, length) = (entries.bytes.len(), labels.min(TOO_LONG.into()) as u8);
    match Some(name).filter(|name| !name.is_ascii()).and_then(|name| str::from_utf8(name).ok()) {
        Some(text) => entries.push(text.to_lowercase().as_bytes(), length),
        None => entries.push(name, length),
    }
    entries.bytes[start..].make_ascii_lowercase();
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
