//! Keys and numbers as a person reads them.

use std::fmt::{Display, Write};

/// Text that a terminal shows and never obeys: control characters, marks that hide or reorder
/// text, and bytes that are not UTF-8 all become escapes. Characters in `keep` pass unchanged.
///
/// Escapes from DEL upwards take JSON's form, so that JSON which passes through stays valid.
pub fn visible(bytes: &[u8], keep: &[char]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let _ = match character {
                _ if keep.contains(&character) => text.write_char(character),
                '\0'..' ' => write!(text, "{}", (character as u8).escape_ascii()),
                '\u{7f}'..='\u{9f}'
                | '\u{61c}'
                | '\u{200b}'
                | '\u{200e}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}'
                | '\u{feff}' => write!(text, "\\u{:04x}", character as u32),
                _ => text.write_char(character),
            };
        }
        let _ = write!(text, "{}", chunk.invalid().escape_ascii());
    }
    text
}

/// A decimal number with a comma between its thousands.
pub fn grouped(number: impl Display) -> String {
    let mut text = number.to_string();
    let start = usize::from(text.starts_with('-'));
    let mut end = text.find('.').unwrap_or(text.len());
    while end > start + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text
}

/// A count with its noun: `1 record`, `1,200 records`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// The first few of `names` in quotes, and the number of the others.
pub fn some_names<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 20;
    let more = (names.len() > SHOWN).then(|| format!("and {} more", grouped(names.len() - SHOWN)));
    names.take(SHOWN).map(|name| format!("{name:?}")).chain(more).collect::<Vec<_>>().join(", ")
}

/// `part` of `whole` in a few characters. Only all is `100%`, and only nothing is `0%`.
pub fn percent(part: f64, whole: f64) -> String {
    match 100.0 * part / whole {
        _ if part == 0.0 => "0%".into(),
        _ if part >= whole => "100%".into(),
        ..0.1 => "<0.1%".into(),
        share @ ..9.95 => format!("{share:.1}%"),
        99.5.. => ">99%".into(),
        share => format!("{share:.0}%"),
    }
}

/// `value` rounded to `digits` significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// A size in the form that `--memory` takes.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string().replace(".0 ", " ").replace(' ', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(visible(b"\x1b[2J\r\ncaf\xe9", &[]), r"\x1b[2J\r\ncaf\xe9");
        assert_eq!(visible("a\u{202e}b\u{9b}\u{2066}".as_bytes(), &[]), r"a\u202eb\u009b\u2066");
        assert_eq!(visible("O'Hare \"café\"\tहिन्दी".as_bytes(), &['\t']), "O'Hare \"café\"\tहिन्दी");
    }

    #[test]
    fn groups_thousands_before_the_point() {
        assert_eq!(grouped(999), "999");
        assert_eq!(grouped(-123_456), "-123,456");
        assert_eq!(grouped(1_234_567.891_25), "1,234,567.89125");
    }

    #[test]
    fn shares_never_round_to_all_or_nothing() {
        let shares = [0, 1, 790, 5_000, 9_999, 10_000].map(|part| percent(part.into(), 10_000.0));
        assert_eq!(shares, ["0%", "<0.1%", "7.9%", "50%", ">99%", "100%"]);
    }
}
