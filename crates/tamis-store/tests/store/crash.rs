//! A child process writes until it is killed. It is this test program, run again.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use tamis_store::{Durability, FilteredStore, Options};

use crate::{assert_holds, pairs, scratch, sloppy};

const BATCH: u64 = 50;

/// Step `n` puts batch `n`, deletes the first key of it, and provokes some fixes. The child prints
/// how many steps it has been promised are durable.
#[test]
#[ignore = "the child process of the other tests"]
fn child() {
    let (Ok(path), Ok(mode)) = (env::var("STORE_PATH"), env::var("STORE_MODE")) else { return };
    let durability = match mode.as_str() {
        "each" => Durability::EachWrite,
        "request" => Durability::OnRequest,
        _ => Durability::Every(Duration::from_millis(2)),
    };
    println!("\ndurable 0");
    // The buffer overflows between syncs, except where only the timer is to empty it.
    let buffer = if matches!(&*mode, "idle" | "busy") { usize::MAX } else { 8000 };
    let store = FilteredStore::open_with(path, &Options { durability, buffer, ..sloppy() }).unwrap();
    for step in 0..100_000 {
        store.put_many(&pairs(step * BATCH..(step + 1) * BATCH)).unwrap();
        store.delete(step * BATCH).unwrap();
        store.get_many(&Vec::from_iter((0..50).map(|key| !(step * BATCH + key)))).unwrap();
        if mode == "idle" {
            println!("durable 1");
            thread::sleep(Duration::from_secs(600));
        } else if mode == "busy" {
            println!("durable 0");
        } else if mode == "each" || step % 3 == 2 && store.sync().is_ok() {
            println!("durable {}", step + 1);
        }
    }
}

/// Kills its process when dropped, so that a failed test leaves none behind.
struct Writer(Child);

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn start(path: &Path, mode: &str) -> (Writer, impl Iterator<Item = u64> + use<>) {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["crash::child", "--exact", "--ignored", "--nocapture"]).stdout(Stdio::piped());
    let mut writer = Writer(command.env("STORE_PATH", path).env("STORE_MODE", mode).spawn().unwrap());
    let lines = BufReader::new(writer.0.stdout.take().unwrap()).lines();
    (writer, lines.filter_map(|line| line.unwrap().strip_prefix("durable ")?.parse().ok()))
}

/// Checks that the store holds the first writes and no others, and returns how many steps that is.
fn whole_steps(path: &Path) -> u64 {
    let store = FilteredStore::open_with(path, &sloppy()).unwrap();
    let steps = (0..).find(|step| store.get(step * BATCH + 1).unwrap().is_none()).unwrap();
    (0..steps).for_each(|step| assert_holds(&store, step * BATCH + 1..(step + 1) * BATCH));
    let undeleted: Vec<_> = (0..steps).filter(|step| store.get(step * BATCH).unwrap().is_some()).collect();
    assert!(undeleted.is_empty() || undeleted == [steps - 1], "{undeleted:?} of {steps}");
    assert_eq!(store.len(), steps * (BATCH - 1) + undeleted.len() as u64);
    steps - undeleted.len() as u64
}

#[test]
fn a_killed_writer_leaves_a_whole_store_with_every_durable_write() {
    for mode in ["each", "request", "timer"] {
        for (promises, micros) in [(1, 0), (1, 700), (1, 3000), (2, 0), (3, 300), (5, 1500), (9, 8000)] {
            let (_folder, path) = scratch();
            let (writer, mut durable) = start(&path, mode);
            let promised = durable.nth(promises - 1).unwrap();
            thread::sleep(Duration::from_micros(micros));
            drop(writer);
            let promised = durable.last().unwrap_or(promised);
            assert!(whole_steps(&path) >= promised, "{mode}, killed after {promised} steps");
        }
    }
}

#[test]
fn the_timer_syncs_a_store_that_is_never_idle() {
    let (_folder, path) = scratch();
    let (writer, mut lines) = start(&path, "busy");
    assert!(lines.nth(2000).is_some());
    drop(writer);
    assert!(whole_steps(&path) > 0);
}

#[test]
fn the_timer_syncs_an_idle_store_which_no_other_process_can_open() {
    let (folder, path) = scratch();
    let (writer, mut durable) = start(&path, "idle");
    assert_eq!(durable.nth(1), Some(1));
    let refusal = FilteredStore::open(&path).err().unwrap().to_string();
    assert!(refusal.contains("test.store: it is already open"), "{refusal}");

    // A copy is what a crash would leave. One taken during a sync may be torn.
    let copy = folder.path().join("copy");
    let synced = (0..3000).any(|_| {
        thread::sleep(Duration::from_millis(10));
        std::fs::copy(&path, &copy).unwrap();
        FilteredStore::open(&copy).is_ok_and(|store| store.len() == BATCH - 1)
    });
    drop(writer);
    assert!(synced);
    assert_eq!(whole_steps(&path), 1);
}
