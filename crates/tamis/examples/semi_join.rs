//! Joins a large table to a small one that is on another machine, and ships only the rows that may match.
//!
//! Run it with `cargo run --release -p tamis --example semi_join`.

use std::collections::HashMap;

use tamis::filter::FuseFilter;
use tamis::prelude::*;

fn main() -> tamis::Result<()> {
    // One machine has the customers of a region, and another has every order.
    let customers: HashMap<u64, String> =
        (0..20_000).map(|row| (row * 50, format!("customer {row}"))).collect();
    let ordered_by: Vec<u64> = (0..5_000_000).map(|order| order * 7919 % 1_000_000).collect();

    // The first sends a filter of its keys.
    let ids: Vec<_> = customers.keys().collect();
    let sent = FuseFilter::from_keys(&ids, 0.004)?.to_bytes();

    // The second sends back the orders that pass it.
    let mut passes = vec![false; ordered_by.len()];
    FuseFilter::from_bytes(&sent)?.contains_many(&ordered_by, &mut passes);
    let shipped: Vec<_> =
        ordered_by.iter().zip(passes).filter_map(|(id, passes)| passes.then_some(id)).collect();

    // The join itself drops the false positives, so its result is exact.
    let joined = shipped.iter().filter(|id| customers.contains_key(id)).count();
    assert_eq!(joined, ordered_by.iter().filter(|id| customers.contains_key(id)).count());
    println!("a filter of {} bytes let {} of {} orders through", sent.len(), shipped.len(), ordered_by.len());
    println!("{joined} of them joined");
    Ok(())
}
