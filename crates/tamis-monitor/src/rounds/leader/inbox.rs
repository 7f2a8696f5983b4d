//! What the coordinator of rounds does with a message, and with a site that comes or goes.

use tamis::Result;

use super::{Leader, Peer, Phase};
use crate::Reading;
use crate::coding::sparse;
use crate::coordinator::{Central, Downlink};
use crate::function::add_cells;
use crate::message::{FRAME, Up};
use crate::rounds::{negated, read_drift, read_vector};

impl Leader {
    /// Whether `site` has just answered the latest question.
    fn answers(&mut self, site: usize, step: u16) -> bool {
        let answers = step == self.step && std::mem::take(&mut self.peers[site].is_asked);
        self.asked -= usize::from(answers);
        answers
    }
}

impl Central for Leader {
    fn receive(&mut self, site: usize, step: u16, message: Up, link: &mut Downlink) -> Result<()> {
        match message {
            Up::Snapshot { body } => {
                let cells = read_vector(body, self.total.len())?;
                self.peers.resize(self.peers.len().max(site + 1), Peer::default());
                self.remove(site);
                let known = vec![0; self.total.len()];
                self.peers[site] = Peer { known, is_live: true, is_fresh: true, ..Peer::default() };
                self.add(site, &cells);
                self.guard.forgive(FRAME + body.len() as u64);
                link.traffic.plain_payload += self.plain(u64::MAX);
            }
            Up::Drift { earned, body, .. } => {
                let cells = read_drift(body, &*self.function)?;
                self.add(site, &cells);
                link.traffic.plain_payload += self.plain(earned);
                let is_expected = matches!(self.phase, Phase::Flushing(_) | Phase::Balancing);
                if is_expected && self.answers(site, step) {
                    self.counters -= u64::from(std::mem::take(&mut self.peers[site].counter));
                } else {
                    // A drift is never dropped. One that nobody asked for spoils the round.
                    self.roster_changed |= !matches!(self.phase, Phase::Flushing(_) | Phase::Raw);
                }
            }
            Up::Counter(count)
                if step == self.step && matches!(self.phase, Phase::Watching | Phase::Balancing) =>
            {
                let old = self.peers[site].counter;
                self.peers[site].counter = old.max(count);
                self.counters += u64::from(count.saturating_sub(old));
            }
            Up::Value(value) if self.phase == Phase::Polling && self.answers(site, step) => {
                self.polled += f64::from(value)
            }
            Up::Counter(_) | Up::Value(_) => {}
        }
        Ok(())
    }

    fn lose(&mut self, site: usize) {
        let Some(peer) = self.peers.get_mut(site) else { return };
        self.asked -= usize::from(std::mem::take(&mut peer.is_asked));
        (peer.is_live, self.roster_changed) = (false, true);
    }

    fn remove(&mut self, site: usize) {
        self.lose(site);
        let known = self.peers.get_mut(site).map(|peer| std::mem::take(&mut peer.known));
        add_cells(&mut self.total, &negated(&sparse(known.unwrap_or_default())));
    }

    fn settle(&mut self, link: &mut Downlink) {
        if std::mem::take(&mut self.roster_changed) {
            self.sites = (0..self.peers.len()).filter(|&site| self.peers[site].is_live).collect();
            self.members.clear();
            match self.phase {
                // Every site that was there has been asked, and a new one has just sent all that it has.
                Phase::Flushing(_) => self.phase = Phase::Flushing(false),
                _ => self.flush(false, link),
            }
        }
        loop {
            self.guard.book(link.traffic, self.sites.len(), self.total.len());
            if !self.advance(link) {
                return;
            }
        }
    }

    fn reading(&self) -> Reading {
        self.reading
    }
}
