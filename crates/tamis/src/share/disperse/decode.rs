//! Decodes a bucket at a time. A label is decoded from whichever of its two buckets has more of it.

use itertools::Itertools;

use super::super::fixed::{Entry, PROOF, Rebuilder, chance};
use super::super::{Recovered, RecoveredKey};
use super::{DisperseShare, label, other_bucket, plan};

pub fn decode(shares: &[&DisperseShare], min: u32) -> Recovered {
    let (layout, mut all) = (shares[0].layout, Recovered::default());
    let rebuilder = Rebuilder::new(layout, shares.iter().map(|share| &share.terms));
    let entries = |bucket| {
        let parts = (0..).zip(shares);
        parts.flat_map(move |(part, share)| share.bucket(bucket).map(move |slot| layout.split(part, slot)))
    };
    let load = plan::load(layout, shares.iter().map(|share| share.keys).max().unwrap_or(0));
    for bucket in 0..shares.iter().map(|share| share.buckets()).max().unwrap_or(0) {
        let line = entries(bucket).sorted_unstable().collect_vec();
        for here in line.chunk_by(|a, b| a.print == b.print).filter(|here| 2 * here.len() >= min as usize) {
            let (print, other) = (here[0].print, other_bucket(layout, bucket, here[0].print));
            let mut group =
                entries(other).filter(|entry| entry.print == print && other != bucket).collect_vec();
            if (group.len(), other) > (here.len(), bucket) {
                continue;
            }
            group.extend(here);
            group.sort_unstable();
            let (mut live, mut found) = (group.clone(), Vec::new());
            // Another key's entry may have passed for one that is left, so fewer than `min` parts are tried.
            while 4 * Entry::by_part(&live).count() >= 3 * min as usize {
                let accept = |word| {
                    label(layout, word) == (bucket.min(other), print)
                        && !found.contains(&word)
                        && rebuilder.evidence(&live, word) >= f64::from(PROOF)
                };
                let Some(word) = rebuilder.rebuild(&live, accept) else { break };
                let is_own = |entry: &Entry| entry.share == rebuilder.share(word, entry.part);
                let mut last = None;
                live.retain(|entry| !is_own(entry) || last.replace(entry.part) == Some(entry.part));
                found.push(word);
                let parts = group.iter().filter(|own| is_own(own)).map(|own| own.part).dedup().collect_vec();
                if parts.len() >= min as usize {
                    // Strangers that had the key's share: by those that did not, and by the usual number.
                    let strangers = (group.len() - parts.len()) as f64 / (1.0 - layout.echo())
                        + load * (shares.len() - parts.len() + 1) as f64;
                    let echoes = chance::at_most(strangers * layout.echo());
                    let lower = (parts.len() as u32).saturating_sub(echoes).max(1);
                    all.keys.push(RecoveredKey { key: word.key(&shares[0].terms), parts, lower });
                }
            }
            all.unsolved += u64::from(Entry::by_part(&live).count() >= min as usize);
        }
    }
    all
}
