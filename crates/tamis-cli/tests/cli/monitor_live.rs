//! A coordinator and its sites through crashes, restarts and silence.

use std::fs;

use libc::{SIGCONT, SIGINT, SIGSTOP, SIGTERM};

use crate::cluster::{Coordinator, EXACT_COUNT, Process, append, eventually};
use crate::support::{Folder, seq};

const ERROR_RATE: &str = "--function ratio --format jsonl --if 'status>=500' --above 0.3 --band 0.01";

fn requests(status: u32, count: usize) -> String {
    format!("{{\"status\":{status}}}\n").repeat(count)
}

#[test]
fn a_killed_site_counts_nothing_twice_and_loses_nothing() {
    let folder = Folder::with("a.log", seq(1..=1000));
    folder.write("b.log", seq(1..=50));
    let coordinator = Coordinator::start(&folder, EXACT_COUNT);
    let (mut a, _b) = (coordinator.site("a", ""), coordinator.site("b", ""));
    coordinator.counts(1050, true);
    a.signal(SIGTERM);
    a.exits(0);
    coordinator.counts(1050, false);

    // The coordinator hears of these, and the checkpoint does not.
    let a = coordinator.site("a", "--checkpoint-every 1h");
    append(&folder, "a.log", seq(1..=200));
    coordinator.counts(1250, true);
    drop(a);
    append(&folder, "a.log", seq(1..=30));
    coordinator.counts(1250, false);
    let a = coordinator.site("a", "--checkpoint-every 10ms");
    coordinator.counts(1280, true);

    // The log is rotated while the site is down.
    drop(a);
    append(&folder, "a.log", seq(1..=400));
    fs::rename(folder.path("a.log"), folder.path("a.log.1")).unwrap();
    append(&folder, "a.log", seq(5001..=5007));
    coordinator.counts(1280, false);
    let a = coordinator.site("a", "--checkpoint-every 1h");
    coordinator.counts(1687, true);

    // And while it runs, with no checkpoint before it dies.
    fs::rename(folder.path("a.log.1"), folder.path("a.log.2")).unwrap();
    fs::rename(folder.path("a.log"), folder.path("a.log.1")).unwrap();
    append(&folder, "a.log", seq(6001..=6100));
    coordinator.counts(1787, true);
    drop(a);
    append(&folder, "a.log", seq(1..=3));
    coordinator.counts(1787, false);
    let _a = coordinator.site("a", "");
    coordinator.counts(1790, true);
    coordinator.has_told(&["suspended a", "resumed"].repeat(4));
}

#[test]
fn a_restarted_coordinator_waits_for_its_roster_and_keeps_its_alert() {
    let folder = Folder::with("a.log", requests(200, 100));
    folder.write("b.log", requests(500, 100));
    let first = Coordinator::start(&folder, ERROR_RATE);
    let _a = first.site("a", "");
    first.comes_to(|metric| metric("monitor_guarantee{monitor=ratio}") == 1.0);
    let b = first.site("b", "");
    first.comes_to(|metric| metric("monitor_firing{monitor=ratio}") == 1.0);
    first.has_told(&["firing"]);
    let (address, earlier) = (first.address.clone(), first.transitions());
    drop((first, b));

    // Site a alone has no errors, but that resolves nothing.
    append(&folder, "a.log", requests(200, 700));
    let mut second = Coordinator::at(&folder, &address, &format!("--stale-after 60s {ERROR_RATE}"));
    second
        .comes_to(|metric| metric("site_up{site=a}") == 1.0 && metric("monitor_value{monitor=ratio}") == 0.0);
    let metrics = second.metrics();
    assert_eq!(
        [metrics["monitor_firing{monitor=ratio}"], metrics["monitor_guarantee{monitor=ratio}"]],
        [1.0, 0.0]
    );
    let _b = second.site("b", "");
    let suspension =
        if second.transitions()[0]["stale_sites"][0] == "a" { "suspended a b" } else { "suspended b" };
    second.has_told(&[suspension, "resumed", "resolved"]);
    assert_eq!(second.transitions()[2]["value"], 100.0 / 900.0);
    assert_ne!(second.transitions()[0]["id"], earlier[0]["id"]);
    second.process.signal(SIGINT);
    second.process.exits(0);
}

#[test]
fn a_silent_site_suspends_the_guarantee_until_it_is_back() {
    let folder = Folder::with("a.log", seq(1..=10));
    folder.write("b.log", seq(1..=5));
    let coordinator = Coordinator::at(&folder, "127.0.0.1:0", &format!("--stale-after 1s {EXACT_COUNT}"));
    let (_a, b) = (coordinator.site("a", ""), coordinator.site("b", ""));
    coordinator.counts(15, true);

    // Its connection stays open, as across a cut link.
    b.signal(SIGSTOP);
    append(&folder, "a.log", seq(1..=100));
    append(&folder, "b.log", seq(1..=1000));
    coordinator.counts(115, false);
    coordinator.process.says("site b is cut off: ");
    coordinator.comes_to(|metric| [metric("site_up{site=a}"), metric("site_up{site=b}")] == [1.0, 0.0]);
    b.signal(SIGCONT);
    coordinator.counts(1115, true);
    eventually(|| match &coordinator.transitions()[..] {
        [.., last] if last["state"] == "resumed" && last["value"] == 1115.0 => Ok(()),
        told => Err(format!("{told:?}")),
    });
}

#[test]
fn an_alert_fires_but_does_not_resolve_while_suspended() {
    let folder = Folder::with("a.log", requests(200, 100));
    let hook = "--exec sh --exec-arg -c --exec-arg 'cat >> told'";
    let coordinator = Coordinator::start(&folder, &format!("{ERROR_RATE} {hook}"));
    let (_a, b) = (coordinator.site("a", ""), coordinator.site("b", ""));
    coordinator.comes_to(|metric| metric("site_up{site=a}") + metric("site_up{site=b}") == 2.0);
    drop(b);
    coordinator.has_told(&["suspended b"]);
    append(&folder, "a.log", requests(500, 100));
    coordinator.has_told(&["suspended b", "firing b"]);
    append(&folder, "a.log", requests(200, 800));
    coordinator.comes_to(|metric| metric("monitor_value{monitor=ratio}") < 0.29);
    assert_eq!(coordinator.metrics()["monitor_firing{monitor=ratio}"], 1.0);

    let remove = |id| folder.run(&format!("monitor remove {id} --connect {}", coordinator.address));
    remove("c").fails(&["no site is called c"]);
    remove("b").exits(0);
    coordinator.has_told(&["suspended b", "firing b", "resumed", "resolved"]);
    eventually(|| match fs::read_to_string(folder.path("told")).unwrap_or_default() {
        told if told.lines().count() == 4 => Ok(()),
        told => Err(told),
    });
}

#[test]
fn a_site_leaves_only_by_retiring_or_removal_and_the_later_process_keeps_an_id() {
    let folder = Folder::with("a.log", seq(1..=1));
    folder.write("b.log", seq(1..=20));
    folder.write("c.log", seq(1..=300));
    let coordinator = Coordinator::start(&folder, &format!("{EXACT_COUNT} --sites c"));
    let (mut a, mut b) = (coordinator.site("a", ""), coordinator.site("b", "--retire"));
    coordinator.counts(21, false);
    let mut c = coordinator.site("c", "");
    coordinator.counts(321, true);

    let mut twin = coordinator.site("a", "");
    twin.exits(2);
    twin.says("site a is running already");
    let _later = coordinator.site("a", "--state elsewhere");
    a.exits(2);
    a.says("a later process has connected as site a");
    b.signal(SIGTERM);
    b.exits(0);
    coordinator.counts(301, true);
    folder.run(&format!("monitor remove c --connect {}", coordinator.address)).exits(0);
    c.exits(2);
    coordinator.counts(1, true);
}

#[test]
fn windows_move_on_without_events_and_a_lost_site_is_dropped_after_one() {
    let folder = Folder::new();
    let flags = "--function count --format jsonl --time at --window 3s --absolute-error 0.1";
    let coordinator = Coordinator::start(&folder, flags);
    let (_a, b) = (coordinator.site("a", ""), coordinator.site("b", ""));
    coordinator.comes_to(|metric| metric("site_up{site=a}") + metric("site_up{site=b}") == 2.0);
    // Each attempt adds an event to both, in case the last have left the window unseen.
    coordinator.comes_to(|metric| {
        let event = format!("{{\"at\":\"{}\"}}\n", jiff::Timestamp::now());
        ["a.log", "b.log"].iter().for_each(|log| append(&folder, log, &event));
        metric("site_events_total{site=b}") > 0.0 && metric("monitor_value{monitor=count}") > 1.0
    });
    drop(b);
    coordinator.counts(0, false);
}

#[test]
fn fifty_sites_serve_the_monitors_of_a_file() {
    let folder = Folder::with(
        "watch.toml",
        "max-lag = '10m'\n\
         [[monitor]]\nfunction = 'count'\nformat = 'lines'\nerror = 1e-7\n\
         [[monitor]]\nname = 'f2'\nfunction = 'self-join'\nformat = 'lines'\nerror = 0.1\n\
         [[monitor]]\nname = 'hot'\nfunction = 'top'\nformat = 'lines'\nabove = 0.5\nband = 0.05\n",
    );
    let coordinator = Coordinator::start(&folder, "--config watch.toml");
    let ids = Vec::from_iter((0..50).map(|site| format!("s{site}")));
    let _sites: Vec<Process> = ids.iter().map(|id| coordinator.site(id, "")).collect();
    ids.iter().for_each(|id| append(&folder, &format!("{id}.log"), seq(1..=100)));
    coordinator.counts(5000, true);
    // With one key the sketch's estimate is all but exact: the others add 100 × 50² to 20,000².
    ids.iter().for_each(|id| append(&folder, &format!("{id}.log"), "hot\n".repeat(400)));
    coordinator.counts(25_000, true);
    coordinator.comes_to(|metric| {
        (metric("monitor_lower{monitor=f2}")..metric("monitor_upper{monitor=f2}")).contains(&400_250_000.0)
            && metric("monitor_guarantee{monitor=f2}") + metric("monitor_firing{monitor=hot}") == 2.0
            && ids.iter().all(|id| metric(&format!("site_up{{site={id}}}")) == 1.0)
    });
}
