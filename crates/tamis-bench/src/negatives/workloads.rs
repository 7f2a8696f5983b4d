//! The lists that the filters are built from, and the keys that they never see.

use std::collections::HashSet;

/// The sizes of the two lists of URLs in the paper on the hash adaptive Bloom filter.
const YES: usize = 1_491_178;
const NO: usize = 1_435_527;
pub const BITS_PER_KEY: f64 = 8.44;

pub struct Workload<K> {
    pub yes: Vec<K>,
    pub no: Vec<K>,
    pub unlisted: Vec<K>,
    /// Unlisted keys that resemble those of the yes list. Empty if keys have no look.
    pub look_alikes: Vec<K>,
}

/// SplitMix64 with the seed 1.
fn draws() -> impl Iterator<Item = u64> {
    let mut draws = crate::keys::SplitMix(1);
    std::iter::repeat_with(move || draws.word())
}

/// Lists of about one size.
pub fn a() -> Workload<u64> {
    random(NO)
}

/// Five keys in the no list for each in the yes list.
pub fn b() -> Workload<u64> {
    random(5 * YES)
}

fn random(no_keys: usize) -> Workload<u64> {
    let mut draws = draws();
    let [yes, no, unlisted] = [YES, no_keys, 2_000_000].map(|len| draws.by_ref().take(len).collect());
    Workload { yes, no, unlisted, look_alikes: Vec::new() }
}

/// Workload A with keys that are URLs, as in the paper.
pub fn a_as_urls() -> Workload<String> {
    let Workload { yes, no, unlisted, .. } = a();
    let url = |key: &u64| format!("www.{:x}.example/pages/{:x}.html", key >> 32, *key as u32);
    let [yes, no, unlisted] = [yes, no, unlisted].map(|keys| keys.iter().map(url).collect());
    Workload { yes, no, unlisted, look_alikes: Vec::new() }
}

/// Paths of three words, of which `loyalty` in 100 come from the half of the words that is their list's own.
pub fn c(loyalty: u64) -> Workload<String> {
    let mut draws = draws();
    let mut below = |end: u64| draws.next().expect("draws never end") % end;
    let word = |_| String::from_iter((0..4 + below(5)).map(|_| char::from(b'a' + below(26) as u8)));
    let (words, mut seen) = (Vec::from_iter((0..1000).map(word)), HashSet::new());
    let [yes, no, unlisted, look_alikes] = [0, 1, 1, 0].map(|own: u64| {
        let mut part = || {
            let half = if below(100) < loyalty { own } else { 1 - own };
            format!("{}/", words[(500 * half + below(500)) as usize])
        };
        let keys = std::iter::repeat_with(|| part() + &part() + &part());
        keys.filter(|key| seen.insert(key.clone())).take(200_000).collect()
    });
    Workload { yes, no, unlisted, look_alikes }
}
