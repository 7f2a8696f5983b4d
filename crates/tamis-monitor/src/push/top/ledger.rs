//! What the sites have reported of their keys.

use std::collections::{BTreeMap, HashMap};

use tamis::Result;
use tamis::format::check;

use super::{LONGEST, Tolerance};
use crate::coordinator::{Central, Downlink};
use crate::message::{self, Up};
use crate::{Goal, Reading, TopKey};

/// The most keys that one site may have reported.
const MOST_KEYS: usize = 1 << 22;

#[derive(Default)]
struct Report {
    total: i64,
    loss: i64,
    counts: HashMap<Vec<u8>, i64>,
}

pub(crate) struct Ledger {
    tolerance: Tolerance,
    goal: Goal,
    sites: BTreeMap<usize, Report>,
    sums: HashMap<Vec<u8>, i128>,
    has_changed: bool,
    reading: Reading,
}

impl Ledger {
    pub fn new(tolerance: Tolerance, goal: Goal) -> Self {
        let (sites, sums) = Default::default();
        Self { tolerance, goal, sites, sums, has_changed: false, reading: Reading::NONE }
    }

    fn add(&mut self, key: &[u8], amount: i128) {
        let sum = self.sums.entry(key.into()).or_default();
        *sum += amount;
        if *sum == 0 {
            self.sums.remove(key);
        }
    }

    /// The number of events, and the share of that by which any count may be off.
    fn total(&self) -> Option<(f64, f64)> {
        let total = self.sites.values().map(|site| site.total as f64).sum::<f64>();
        let slack = |site: &Report| (self.tolerance.of_total * site.total as f64).max(site.loss as f64);
        (total > 0.0).then(|| (total, self.sites.values().map(slack).sum::<f64>() / total))
    }
}

impl Central for Ledger {
    fn receive(&mut self, site: usize, _: u16, message: Up, _: &mut Downlink) -> Result<()> {
        let (body, is_whole) = crate::push::report(message)?;
        let (total, loss, counts) = message::whole(body, |from| {
            let (total, loss) = (from.signed()?, from.signed()?);
            let counts = (0..from.count()?).map(|_| Ok((from.bytes()?, from.signed()?)));
            Ok((total, loss, counts.collect::<Result<Vec<(_, i64)>>>()?))
        })?;
        let held = self.sites.get(&site).filter(|_| !is_whole).map_or(0, |report| report.counts.len());
        let fits = held + counts.len() <= MOST_KEYS && counts.iter().all(|(key, _)| key.len() <= LONGEST);
        check(fits, "it has too many keys, or one that is too long")?;
        if is_whole {
            self.remove(site);
        }
        let mut report = Report { total, loss, ..self.sites.remove(&site).unwrap_or_default() };
        for (key, count) in counts {
            let old =
                if count == 0 { report.counts.remove(key) } else { report.counts.insert(key.into(), count) };
            self.add(key, i128::from(count) - i128::from(old.unwrap_or(0)));
        }
        self.sites.insert(site, report);
        self.has_changed = true;
        Ok(())
    }

    fn remove(&mut self, site: usize) {
        let report = self.sites.remove(&site).unwrap_or_default();
        report.counts.iter().for_each(|(key, &count)| self.add(key, -i128::from(count)));
        self.has_changed = true;
    }

    fn settle(&mut self, _: &mut Downlink) {
        if std::mem::take(&mut self.has_changed) {
            self.reading = self.total().map_or(Reading::NONE, |(total, slack)| {
                let share = self.sums.values().max().map_or(0.0, |&most| most as f64 / total);
                let (value, interval) = (Some(share.min(1.0)), self.tolerance.around(share, slack));
                Reading { value, interval, firing: self.goal.fires_at(share), raw: false }
            });
        }
    }

    fn reading(&self) -> Reading {
        self.reading
    }

    fn keys(&self) -> Vec<TopKey> {
        let Some((total, slack)) = self.total() else { return Vec::new() };
        let shares = self.sums.iter().map(|(key, &sum)| (key, sum as f64 / total));
        let mut keys =
            Vec::from_iter(shares.filter(|&(_, share)| share >= self.tolerance.cut).map(|(key, share)| {
                TopKey {
                    key: key.clone(),
                    share: share.min(1.0),
                    interval: self.tolerance.around(share, slack),
                }
            }));
        keys.sort_by(|a, b| b.share.total_cmp(&a.share).then_with(|| a.key.cmp(&b.key)));
        keys
    }
}
