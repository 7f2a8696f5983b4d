//! Filters on disk, and a key-value store behind a filter that learns.
