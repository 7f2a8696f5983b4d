//! The geometric method's rebalancing. When a site leaves the zone, drifts are fetched in random order until
//! their mean is safe, and each of those sites is given that mean.

use super::{Leader, Phase};
use crate::coding::sparse;
use crate::coordinator::Downlink;
use crate::function::Count;
use crate::message::Down;
use crate::rounds::{difference, negated, vector_body};

impl Leader {
    /// One step of the geometric method's rebalancing, once every site that was asked has answered.
    pub(super) fn balance(&mut self, link: &mut Downlink) {
        let (sites, members) = (self.sites.len(), self.members.len());
        if members > 1 && self.fetched(sites as f64 / members as f64) > 0.0 {
            let (fetched, size) =
                (Vec::from_iter(difference(&self.total, &self.reference)), self.total.len());
            for (place, site) in std::mem::take(&mut self.members).into_iter().enumerate() {
                // These parts are whole numbers, and add up to exactly what was fetched.
                let part = fetched
                    .iter()
                    .map(|count| count.wrapping_add(place as Count).div_euclid(members as Count));
                let part = sparse(part);
                self.add(site, &negated(&part));
                link.traffic.plain_payload += self.plain(u64::MAX);
                link.send([site], self.step, Down::Shift { body: &vector_body(&part, size) });
            }
            link.traffic.subrounds += 1;
            (self.phase, self.balanced) = (Phase::Watching, self.balanced + members);
        } else if members + 1 > (sites + 3) / 2 || members + 1 >= sites || self.balanced + members + 1 > sites
        {
            self.flush(false, link);
        } else {
            let others =
                Vec::from_iter(self.sites.iter().copied().filter(|site| !self.members.contains(site)));
            let next = others[self.random.usize(..others.len())];
            self.fetch(next, link);
        }
    }

    pub(super) fn fetch(&mut self, site: usize, link: &mut Downlink) {
        self.phase = Phase::Balancing;
        self.members.push(site);
        self.ask(vec![site], Down::Flush, link);
    }
}
