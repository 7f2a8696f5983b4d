//! Tells a list of address ranges, which a filter of exact keys would silently fail to match.

use std::net::IpAddr;

use tamis_input::Texts;

/// The first range among `keys`, if most of them are ranges or addresses.
pub(super) fn first_range(keys: Texts<'_>) -> Option<&str> {
    let range =
        keys.iter().filter(|key| key.contains(&b'/')).filter_map(first_word).find(|word| is_range(word))?;
    let is_network =
        |key: &&[u8]| first_word(key).is_some_and(|word| is_range(word) || word.parse::<IpAddr>().is_ok());
    let present = keys.iter().filter(|key| !key.is_empty());
    (2 * present.clone().filter(is_network).count() >= present.count()).then_some(range)
}

/// Published lists put a remark after the range, as in `192.0.2.0/24 ; listed in May`.
fn first_word(key: &[u8]) -> Option<&str> {
    str::from_utf8(key.trim_ascii_start().split(|byte| b" \t;,#".contains(byte)).next()?).ok()
}

fn is_range(word: &str) -> bool {
    word.split_once('/').is_some_and(|(address, prefix)| {
        prefix.parse::<u8>().is_ok_and(|bits| match address.parse() {
            Ok(IpAddr::V4(_)) => bits <= 32,
            Ok(IpAddr::V6(_)) => bits <= 128,
            Err(_) => false,
        })
    })
}
