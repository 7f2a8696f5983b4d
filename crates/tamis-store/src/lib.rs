//! Filters on disk, and a key-value store behind a filter that learns.

mod cascade;

pub use cascade::{CascadeFilter, CascadeOptions, CascadeStats};
