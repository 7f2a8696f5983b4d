//! Runs a question over inputs, on all cores and within a memory budget.
//!
//! Threads read batches and route each key, by its hash, to one of a fixed number of shards. So a
//! key is held once, and whether an answer is exact does not depend on the number of threads. If it
//! is not exact and the input can be read again, a second pass counts the leading keys exactly.
//!
//! ```
//! use tamis_query::{Data, Settings, TopQuery};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("visits.csv");
//! std::fs::write(&path, "host,ms\na,12\nb,30\na,9\n")?;
//! let data = Data::open(&[path], &Default::default(), None)?;
//! let question = TopQuery { key: Some("host".into()), value: None, rows: 1, grouping: Default::default() };
//! let answer = question.run(&data, &Settings::default())?;
//! assert!(answer.exact);
//! assert_eq!(answer.groups[0].rows[0].key, b"a");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod answer;
mod data;
pub mod dedupe;
pub mod diff;
mod engine;
mod error;
pub mod filter;
pub mod monitor;
mod pass;
mod period;
mod questions;
mod sample;
mod saved;
mod scan;
mod settings;
pub mod share;
mod sink;
mod turns;

pub use answer::{Answer, Group};
pub use data::Data;
pub use error::{Error, Result};
pub use period::{Every, Periods};
pub use questions::changes::{ChangeRow, ChangesQuery};
pub use questions::compare::{CompareQuery, CompareRow};
pub use questions::distinct::DistinctQuery;
pub use questions::named::KeyType;
pub use questions::persistent::{PersistentQuery, PersistentRow};
pub use questions::quantiles::{QuantileQuery, QuantileRow};
pub use questions::top::{TopQuery, TopRow};
pub use sample::{SampleQuery, Sampled};
pub use saved::Saved;
pub use scan::{FieldScan, Scan, ScanQuery};
pub use settings::{Control, Grouping, Progress, Settings};
