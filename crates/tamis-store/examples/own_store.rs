//! Puts a filter that learns before a store of one's own, which many threads read and write.
//!
//! Run it with `cargo run --release -p tamis-store --example own_store`. It needs only `tamis`.
//!
//! The filter cannot check a report, so a reader must not report a key that a writer is adding.
//! Two rules see to that:
//!
//! 1. A reader takes a ticket before it reads the store, and reports with that ticket.
//! 2. A writer puts its key in the filter *after* the store has it. That outdates the ticket of every
//!    reader that missed the key, and undoes a report that came sooner.
//!
//! Inserting only before the store is not enough: a reader could then take a fresh ticket, miss the
//! key and hide it for good. [`Guarded::put`] inserts before as well, so that a filter with no room
//! refuses the key while the store still lacks it. Until `put` has returned, readers may miss the key.

use std::collections::HashMap;
use std::sync::RwLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{io, thread};

use tamis::Result;
use tamis::filter::{Adaptive, BloomFilter};

/// Whatever is slow to ask: a database, a bucket, a service.
trait Store {
    fn get(&self, key: u64) -> io::Result<Option<String>>;
    fn put(&self, key: u64, value: String) -> io::Result<()>;
}

/// Every write must go through this. After a restart, fill a new filter with the store's keys.
struct Guarded<S> {
    filter: RwLock<Adaptive>,
    store: S,
}

impl<S: Store> Guarded<S> {
    fn new(empty_store: S, capacity: u64) -> Result<Self> {
        // A Bloom filter does not mind being given a key twice.
        let base = BloomFilter::new(capacity, 0.01)?;
        let budget = (base.memory() / 10).max(4096);
        let mut filter = Adaptive::new(base);
        filter.set_budget(budget);
        Ok(Self { filter: RwLock::new(filter), store: empty_store })
    }

    fn get(&self, key: u64) -> Result<Option<String>> {
        let filter = self.filter.read().unwrap();
        if !filter.contains(key) {
            return Ok(None);
        }
        let ticket = filter.ticket();
        drop(filter);
        // An error leaves here, so it is never reported as a false positive.
        let value = self.store.get(key)?;
        if value.is_none() {
            self.filter.write().unwrap().report_since(ticket, key)?;
        }
        Ok(value)
    }

    fn put(&self, key: u64, value: String) -> Result<()> {
        self.filter.write().unwrap().insert(key)?;
        let outcome = self.store.put(key, value);
        // Even a write that failed may have reached the store.
        self.filter.write().unwrap().insert(key)?;
        Ok(outcome?)
    }
}

/// A stand-in that counts its reads, and lets other threads run at the worst moments.
#[derive(Default)]
struct Slow {
    rows: RwLock<HashMap<u64, String>>,
    reads: AtomicU64,
}

impl Store for Slow {
    fn get(&self, key: u64) -> io::Result<Option<String>> {
        self.reads.fetch_add(1, SeqCst);
        let value = self.rows.read().unwrap().get(&key).cloned();
        thread::yield_now();
        Ok(value)
    }

    fn put(&self, key: u64, value: String) -> io::Result<()> {
        thread::yield_now();
        self.rows.write().unwrap().insert(key, value);
        Ok(())
    }
}

fn main() -> Result<()> {
    const KEYS: u64 = 2000;
    let (users, next) = (Guarded::new(Slow::default(), KEYS)?, AtomicU64::new(0));

    // A reader keeps asking for the very key that is being written.
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            (0..KEYS).try_for_each(|key| {
                next.store(key, SeqCst);
                users.put(key, format!("user {key}"))
            })
        });
        while !writer.is_finished() {
            users.get(next.load(SeqCst))?;
            thread::yield_now();
        }
        writer.join().unwrap()
    })?;
    for key in 0..KEYS {
        assert!(users.get(key)?.is_some(), "key {key} was lost");
    }
    println!("all {KEYS} keys are found after racing a reader");

    for round in 1..=2 {
        users.store.reads.store(0, SeqCst);
        (KEYS..KEYS + 5000).try_for_each(|key| users.get(key).map(drop))?;
        let reads = users.store.reads.load(SeqCst);
        println!("round {round}: the same 5000 absent keys cost {reads} reads");
        assert_eq!(reads > 0, round == 1);
    }
    Ok(())
}

#[test]
fn it_loses_no_key_and_learns() {
    main().unwrap();
}
