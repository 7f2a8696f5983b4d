//! Address ranges. An entry is a zero byte, the bits of the prefix, and the first address.

use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use ipnet::{IpNet, IpSubnets, Ipv4Subnets, Ipv6Subnets};

use super::{Entries, Lengths};

/// The lengths of the prefixes of each family, from that of 0 bits on.
pub const V4: Range<u8> = 0..33;
pub const V6: Range<u8> = 33..162;

/// The text up to a remark, as in `192.0.2.0/24 ; listed in May`. A dash may have blanks around it.
/// Two addresses without one could be a range, a mask or a pair, and so are nothing.
fn words(key: &[u8]) -> Option<(&str, Option<&str>)> {
    fn word(text: &[u8]) -> (&[u8], &[u8]) {
        let text = text.trim_ascii_start();
        text.split_at(text.iter().position(|byte| b" \t;,#-".contains(byte)).unwrap_or(text.len()))
    }
    let (first, rest) = word(key);
    let next = rest.trim_ascii_start().strip_prefix(b",").unwrap_or(rest);
    if str::from_utf8(word(next).0).ok().and_then(address).is_some() {
        return None;
    }
    let last = rest.trim_ascii_start().strip_prefix(b"-").and_then(|rest| str::from_utf8(word(rest).0).ok());
    Some((str::from_utf8(first).ok()?, last))
}

/// An address, perhaps with a zone. One of IPv4 within IPv6 is the former.
fn address(text: &str) -> Option<IpAddr> {
    text.split('%').next()?.parse().ok().map(|address: IpAddr| address.to_canonical())
}

fn network(word: &str) -> Option<IpNet> {
    let Some((start, size)) = word.split_once('/') else { return address(word).map(IpNet::from) };
    let (start, canonical) = (start.parse::<IpAddr>().ok()?, address(start)?);
    match size.parse::<u8>() {
        // Lists of bogons hold `::ffff:0:0/96`, and do not mean all of IPv4.
        Ok(bits @ 97..) if start != canonical => IpNet::new(canonical, bits - 96).ok(),
        Ok(bits) => IpNet::new(start, bits).ok(),
        Err(_) => IpNet::with_netmask(
            start,
            size.parse().ok().filter(|mask: &IpAddr| mask.is_ipv4() == start.is_ipv4())?,
        )
        .ok(),
    }
}

/// The prefixes that make up `key`.
fn networks(key: &[u8]) -> Option<impl Iterator<Item = IpNet>> {
    let (first, last) = words(key)?;
    let (whole, pieces): (_, Option<IpSubnets>) = match (address(first), last.and_then(address)) {
        (Some(IpAddr::V4(first)), Some(IpAddr::V4(last))) if first <= last => {
            (None, Some(Ipv4Subnets::new(first, last, 0).into()))
        }
        (Some(IpAddr::V6(first)), Some(IpAddr::V6(last))) if first <= last => {
            (None, Some(Ipv6Subnets::new(first, last, 0).into()))
        }
        (_, Some(_)) => return None,
        // `192.0.2.1-99` is no address with a remark.
        _ if last.is_some_and(|last| last.starts_with(|first: char| first.is_ascii_digit())) => return None,
        (Some(address), None) => (Some(address.into()), None),
        (None, None) => (Some(network(first)?), None),
    };
    Some(whole.into_iter().chain(pieces.into_iter().flatten()))
}

/// Whether `key` is a range, and not one address written as such.
pub fn is_range(key: &[u8]) -> bool {
    key.first().is_some_and(|&first| first.is_ascii_hexdigit() || b": \t".contains(&first))
        && key.iter().any(|&byte| (byte == b'/') | (byte == b'-'))
        && words(key).is_some_and(|(first, last)| first.contains('/') || last.and_then(address).is_some())
        && networks(key).is_some()
}

#[inline(always)]
fn push(network: IpNet, entries: &mut Entries) {
    let bits = network.prefix_len();
    match network.network() {
        IpAddr::V4(first) => {
            let [a, b, c, d] = first.octets();
            entries.push(&[0, bits, a, b, c, d], V4.start + bits);
        }
        IpAddr::V6(first) => {
            let mut entry = [0; 18];
            entry[1] = bits;
            entry[2..].copy_from_slice(&first.octets());
            entries.push(&entry, V6.start + bits);
        }
    }
}

pub fn decode(entry: &[u8]) -> Option<IpNet> {
    let [0, bits, first @ ..] = entry else { return None };
    let first =
        <[u8; 4]>::try_from(first).map(IpAddr::from).or(<[u8; 16]>::try_from(first).map(IpAddr::from));
    IpNet::new(first.ok()?, *bits).ok()
}

/// Appends the entries of a listed range or address, if `key` is one.
pub fn push_listed(key: &[u8], entries: &mut Entries) -> bool {
    networks(key).map(|networks| networks.for_each(|network| push(network, entries))).is_some()
}

/// Appends the entry of an address, or of the first prefix of a range, if `key` is one.
pub fn push_asked(key: &[u8], entries: &mut Entries) -> bool {
    let with_port = || {
        let word = words(key)?.0;
        let bracketed = || address(word.strip_prefix('[')?.strip_suffix(']')?);
        word.parse::<SocketAddr>().ok().map(|socket| socket.ip().to_canonical()).or_else(bracketed)
    };
    let plain = str::from_utf8(key).ok().and_then(|text| text.parse().ok()).map(IpAddr::V4);
    let network =
        plain.map(IpNet::from).or_else(|| networks(key)?.next()).or_else(|| with_port().map(IpNet::from));
    network.map(|network| push(network, entries)).is_some()
}

/// See [`Match::widen`](super::Match::widen).
pub fn widen(lengths: Lengths, entries: &mut Entries) {
    let Some((span, length)) = entries.spans.pop() else { return };
    let network = decode(&entries.bytes[span]).expect("only the entry of a range is widened");
    let none = length - network.prefix_len();
    for length in lengths.falling(none..length + 1) {
        push(IpNet::new_assert(network.addr(), length - none), entries);
    }
}
