//! A site's count of each key, beside what it has reported.

use tamis::Result;
use tamis::format::{Decoder, Encoder};
use tamis::table::Table;

use super::{LONGEST, Tolerance};
use crate::event::Change;
use crate::message::{self, Uplink};
use crate::site::Local;
use crate::window::Pane;
use crate::{Monitor, Protocol};

/// While a count may move by less than this, reports wait for the tick.
const LEAST_SLACK: f64 = 4.0;

#[derive(Default)]
struct Entry {
    /// Zero if the entry is free.
    hash: u64,
    count: i64,
    reported: i64,
    is_due: bool,
    name: Vec<u8>,
}

pub(crate) struct Counts {
    tolerance: Tolerance,
    is_periodic: bool,
    /// Positions in `entries`, from 1.
    index: Table<u64>,
    entries: Vec<Entry>,
    free: Vec<usize>,
    /// The entries that have left their box, some of which may have been freed since.
    due: Vec<usize>,
    total: i64,
    reported_total: i64,
    /// Without a window, the counts are cut down as in Misra-Gries when there are this many.
    most_keys: usize,
    /// What that has taken from any one count at the most.
    loss: i64,
    reported_loss: i64,
}

impl Counts {
    pub fn new(tolerance: Tolerance, monitor: &Monitor) -> Self {
        Self {
            tolerance,
            is_periodic: monitor.protocol == Protocol::Periodic,
            index: Table::with_limit(usize::MAX),
            entries: Vec::new(),
            free: Vec::new(),
            due: Vec::new(),
            total: 0,
            reported_total: 0,
            most_keys: if monitor.panes.is_some() {
                usize::MAX
            } else {
                (32.0 / tolerance.of_total) as usize
            },
            loss: 0,
            reported_loss: 0,
        }
    }

    fn slack(&self) -> f64 {
        (self.tolerance.of_total * self.reported_total as f64 - self.loss as f64).max(0.0)
    }

    #[inline]
    fn count(&mut self, hash: u64, amount: i64, key: &[u8]) {
        let place = self.index.entry(hash).expect("the index has no limit");
        if *place == 0 {
            let at = self.free.pop().unwrap_or(self.entries.len());
            *place = at as u64 + 1;
            self.entries.resize_with(self.entries.len().max(at + 1), Entry::default);
            let entry = &mut self.entries[at];
            entry.hash = hash;
            entry.name.clear();
            match key.len() <= LONGEST {
                true => entry.name.extend_from_slice(key),
                false => {
                    entry.name.extend([&key[..LONGEST - 19], format!("...{hash:016x}").as_bytes()].concat())
                }
            }
        }
        let at = *place as usize - 1;
        self.entries[at].count = self.entries[at].count.wrapping_add(amount);
        self.total = self.total.wrapping_add(amount);
        self.review(at);
    }

    /// Marks an entry if it has left its box, and frees it if it is of no more use.
    #[inline]
    fn review(&mut self, at: usize) {
        let (slack, entry) = (self.slack(), &mut self.entries[at]);
        if entry.hash == 0 {
            return;
        }
        let moved = (entry.count.wrapping_sub(entry.reported) as f64).abs();
        if entry.count == 0 && entry.reported == 0 {
            self.index.remove(std::mem::take(&mut entry.hash));
            self.free.push(at);
        } else if !entry.is_due && moved > slack + self.tolerance.of_count * entry.reported as f64 {
            entry.is_due = true;
            self.due.push(at);
        }
    }

    fn has_total_moved(&self) -> bool {
        (self.total.wrapping_sub(self.reported_total) as f64).abs()
            > self.tolerance.total * self.reported_total.max(0) as f64
    }

    fn speak(&mut self, link: &mut Uplink) {
        if self.is_holding() && link.is_connected && !self.is_periodic && self.slack() >= LEAST_SLACK {
            self.release(link);
        }
    }

    /// Takes the median count from every count, which frees half the entries.
    fn prune(&mut self) {
        let mut counts =
            Vec::from_iter(self.entries.iter().filter(|entry| entry.hash != 0).map(|entry| entry.count));
        let middle = counts.len() / 2;
        let cut = (*counts.select_nth_unstable(middle).1).max(0);
        self.loss = self.loss.saturating_add(cut);
        for at in 0..self.entries.len() {
            self.entries[at].count -= self.entries[at].count.clamp(0, cut);
            self.review(at);
        }
        self.most_keys = self.most_keys.max(self.index.len() * 3 / 2);
    }

    /// The total, the loss, and each key that is due with its count. A new total changes every box.
    fn report(&mut self, is_whole: bool) -> Vec<u8> {
        if is_whole || self.has_total_moved() {
            self.reported_total = self.total;
            for at in 0..self.entries.len() {
                self.review(at);
                // A key that is gone goes along, so that the coordinator can forget it too.
                let entry = &mut self.entries[at];
                if entry.count == 0 && entry.reported != 0 && !std::mem::replace(&mut entry.is_due, true) {
                    self.due.push(at);
                }
            }
        }
        self.reported_loss = self.loss;
        self.due.retain(|&at| {
            let entry = &mut self.entries[at];
            entry.is_due = entry.hash != 0;
            entry.is_due
        });
        message::body(|to| {
            to.signed(self.reported_total).signed(self.loss).size(self.due.len());
            for at in std::mem::take(&mut self.due) {
                let entry = &mut self.entries[at];
                to.bytes(&entry.name).signed(entry.count);
                (entry.reported, entry.is_due) = (entry.count, false);
                self.review(at);
            }
        })
    }
}

impl Local for Counts {
    fn update(&mut self, change: &Change, link: &mut Uplink) {
        self.count(change.update.key, change.sign, change.key);
        if self.index.len() > self.most_keys {
            self.prune();
        }
        self.speak(link);
    }

    fn expire(&mut self, pane: &Pane, link: &mut Uplink) {
        let counted = pane.keys.iter().filter(|&(_, &count)| count != 0);
        counted.for_each(|(hash, count)| self.count(hash, count.wrapping_neg(), b""));
        self.speak(link);
    }

    /// The coordinator needs the loss only once that is more than the slack.
    fn is_holding(&self) -> bool {
        !self.due.is_empty()
            || self.has_total_moved()
            || self.loss != self.reported_loss && self.slack() == 0.0
    }

    fn release(&mut self, link: &mut Uplink) {
        link.send_drift(&self.report(false));
    }

    fn snapshot(&mut self) -> Vec<u8> {
        self.due.clear();
        self.entries.iter_mut().for_each(|entry| (entry.reported, entry.is_due) = (0, false));
        self.report(true)
    }

    fn write(&self, to: &mut Encoder) {
        to.size(self.index.len());
        for entry in self.entries.iter().filter(|entry| entry.hash != 0) {
            to.word(entry.hash).signed(entry.count).bytes(&entry.name);
        }
        to.signed(self.total).signed(self.loss);
    }

    fn read(&mut self, from: &mut Decoder) -> Result<()> {
        for _ in 0..from.count()? {
            self.count(from.word()?.max(2), from.signed()?, from.bytes()?);
        }
        (self.total, self.loss) = (from.signed()?, from.signed()?);
        Ok(())
    }
}
