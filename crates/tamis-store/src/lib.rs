//! Filters on disk, and a key-value store behind a filter that learns.

mod cascade;
mod database;
mod map;
mod options;
mod store;

pub use cascade::{CascadeFilter, CascadeOptions, CascadeStats};
pub use database::Traffic;
pub use map::DiskMap;
pub use options::{Durability, Options};
#[doc(hidden)]
pub use store::Records;
pub use store::{FilteredStore, StoreStats};
