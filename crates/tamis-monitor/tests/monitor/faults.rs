//! Late messages, cut links, restarts and damage. Whenever the network is idle, the guarantee holds.

use std::collections::VecDeque;
use std::sync::Arc;

use fastrand::Rng;
use tamis_monitor::{Coordinator, Monitor, Protocol, Site};

use crate::{Record, figure_of, figures, track};

struct Link {
    site: Site,
    up: VecDeque<Vec<u8>>,
    down: VecDeque<Arc<[u8]>>,
    /// Its events, with their panes.
    records: Vec<(i64, Record)>,
}

struct Network {
    coordinator: Coordinator,
    links: Vec<Link>,
}

impl Network {
    fn new(monitor: &Monitor, sites: usize) -> Self {
        let link = |_| Link {
            site: Site::new(monitor),
            up: VecDeque::new(),
            down: VecDeque::new(),
            records: Vec::new(),
        };
        let mut network =
            Self { coordinator: Coordinator::new(monitor), links: (0..sites).map(link).collect() };
        (0..sites).for_each(|site| network.reconnect(site));
        network
    }

    /// Loses what is on its way, and starts again.
    fn reconnect(&mut self, site: usize) {
        self.coordinator.lose(site);
        let link = &mut self.links[site];
        (link.up, link.down) = Default::default();
        link.site.connect();
    }

    /// Delivers at most one message each way, and says whether there was any.
    fn deliver(&mut self, site: usize) -> bool {
        let link = &mut self.links[site];
        link.up.extend(link.site.messages());
        let up = link.up.pop_front().map(|message| self.coordinator.receive(site, &message).unwrap());
        let down = link.down.pop_front().map(|message| link.site.receive(&message).unwrap());
        let messages = self.coordinator.messages();
        let is_busy = up.or(down).is_some() || !messages.is_empty();
        messages.into_iter().for_each(|(site, message)| self.links[site].down.push_back(message));
        is_busy
    }

    fn settle(&mut self) {
        for _ in 0..10_000 {
            self.links.iter_mut().for_each(|link| link.site.tick());
            if (0..self.links.len()).filter(|&site| self.deliver(site)).count() == 0 {
                return;
            }
        }
        panic!("the network never falls silent");
    }

    fn truth(&self, monitor: &Monitor, first: i64) -> Option<f64> {
        let records = self.links.iter().flat_map(|link| &link.records);
        figure_of(monitor, records.filter(|(pane, _)| *pane >= first).map(|(_, record)| record))
    }
}

#[test]
fn the_guarantee_holds_when_idle_and_nothing_is_counted_twice() {
    for (seed, (name, make)) in (0..).zip(figures()) {
        for protocol in
            [Protocol::default(), Protocol::Fgm { guard: false, rounding: true }, Protocol::Geometric]
        {
            let Ok(monitor) = make(track(0.1)).unwrap().with_protocol(protocol) else { continue };
            let (rng, monitor) = (&mut Rng::with_seed(seed), monitor.with_window(10).unwrap());
            let mut network = Network::new(&monitor, 6);
            for step in 0..10_000 {
                let (now, site) = (step / 200, rng.usize(..6));
                network.links.iter_mut().for_each(|link| link.site.advance(now));
                let record = Record::random(rng, (step / 1000 % 2) as f64);
                network.links[site].site.add(&record.event(), now);
                network.links[site].records.push((now, record));
                match rng.u32(..1500) {
                    0 => network.reconnect(site),
                    1 => {
                        network.links[site].site =
                            Site::restore(&monitor, &network.links[site].site.save()).unwrap();
                        network.reconnect(site);
                    }
                    2 => {
                        network.coordinator = Coordinator::new(&monitor);
                        (0..6).for_each(|site| network.reconnect(site));
                    }
                    3 => {
                        network.coordinator.remove(site);
                        (network.links[site].site, network.links[site].records) =
                            (Site::new(&monitor), Vec::new());
                        network.reconnect(site);
                    }
                    4..24 => {
                        network.settle();
                        let (truth, reading) =
                            (network.truth(&monitor, now - 9).unwrap(), network.coordinator.reading());
                        assert!(
                            reading.value.is_some() && reading.interval.contains(truth),
                            "{name}, {protocol:?}, {step}"
                        );
                    }
                    24..200 => network.links[site].site.tick(),
                    _ => _ = network.deliver(rng.usize(..6)),
                }
            }
            // A change of the roster makes every site send what it has.
            for _ in 0..2 {
                network.reconnect(0);
                network.settle();
            }
            let (truth, value) =
                (network.truth(&monitor, 40).unwrap(), network.coordinator.reading().value.unwrap());
            assert!(
                name == "top" || (truth - value).abs() < 1e-9,
                "{name}, {protocol:?}: {value} for {truth}"
            );
        }
    }
}

#[test]
fn rounds_go_on_without_a_lost_site_whose_events_stay_until_it_is_removed() {
    let monitor = figures()[0].1(track(0.1)).unwrap();
    let (rng, mut network) = (&mut Rng::with_seed(1), Network::new(&monitor, 3));
    (0..5000).for_each(|_| _ = network.links[2].site.add(&Record::random(rng, 0.0).event(), 0));
    network.reconnect(2);
    network.settle();
    network.coordinator.lose(2);
    network.links.pop();
    for step in 0..10_000 {
        network.links[step % 2].site.add(&Record::random(rng, 0.0).event(), 0);
        network.settle();
        assert!(network.coordinator.reading().interval.contains(5001.0 + step as f64));
    }
    network.coordinator.remove(2);
    network.settle();
    assert_eq!(network.coordinator.reading().value, Some(10_000.0));
}

#[test]
fn damaged_messages_and_checkpoints_never_panic() {
    for (seed, (name, make)) in (0..).zip(figures()) {
        let (rng, monitor) = (&mut Rng::with_seed(seed), make(track(0.1)).unwrap().with_window(5).unwrap());
        let (mut network, mut refused) = (Network::new(&monitor, 2), 0);
        let damage = |rng: &mut Rng, bytes: &[u8]| {
            let (mut bytes, at) = (bytes.to_vec(), rng.usize(..bytes.len()).min(rng.usize(..16)));
            match rng.u8(..8) {
                0 => bytes.truncate(at),
                1 => bytes[at] = rng.u8(..),
                2 => drop(bytes.splice(at..at, vec![0xff; rng.usize(..19)])),
                _ => {}
            }
            bytes
        };
        for step in 0..6000 {
            let (number, coordinator) = (step as usize % 2, &mut network.coordinator);
            let site = &mut network.links[number].site;
            site.add(&Record::random(rng, 0.0).event(), step / 100);
            site.tick();
            if step % 50 == 0 {
                *site = Site::restore(&monitor, &damage(rng, &site.save()))
                    .unwrap_or_else(|_| Site::new(&monitor));
                site.connect();
            }
            if Vec::from_iter(site.messages())
                .iter()
                .any(|message| coordinator.receive(number, &damage(rng, message)).is_err())
            {
                refused += 1;
                site.connect();
            }
            for (number, message) in coordinator.messages() {
                let site = &mut network.links[number].site;
                site.receive(&damage(rng, &message)).unwrap_or_else(|_| site.connect());
            }
        }
        assert!(refused > 10, "{name}: {refused}");
    }
}
