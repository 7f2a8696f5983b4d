//! Reads logs and tables as batches of keys, times and values.
//!
//! [`Input::open`] looks at the first records and settles the format. A [`Pass`] then cuts the input
//! into chunks, and each thread's [`Reader`] turns one chunk at a time into a [`Batch`] that holds only
//! the columns of the [`Request`]. A [`Follower`] gives the same batches from logs that grow and rotate.
//!
//! ```
//! use tamis_input::{Column, Input, Options, Request};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("visits.csv");
//! std::fs::write(&path, "host,ms\na,12\nb,30\n")?;
//! let input = Input::open(&[path], &Options::default())?;
//! let columns = vec![Column::Text("host".into()), Column::Float("ms".into())];
//! let pass = input.pass(&Request { columns, ..Request::default() })?;
//! let mut reader = pass.reader();
//! let mut total = 0.0;
//! while let Some(batch) = reader.next()? {
//!     total += batch.floats(1).iter().sum::<f64>();
//! }
//! assert_eq!((total, pass.finish()?.records), (42.0, 2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod batch;
mod condition;
mod content;
mod encoding;
mod error;
mod extract;
mod feed;
mod follow;
mod formats;
mod input;
mod join;
mod latecomers;
mod number;
mod options;
mod pass;
mod pattern;
mod pipe;
mod plan;
mod records;
mod schema;
mod source;
mod tally;
mod time;
mod vector;

pub use batch::{Batch, MISSING_AMOUNT, MISSING_TIME, Texts};
pub use encoding::TextEncoding;
pub use error::{Error, Result};
pub use follow::{Follower, Notice, Position};
pub use formats::Format;
pub use input::Input;
pub use number::is_missing as is_missing_number;
pub use options::{Column, Options, Request};
pub use pass::{Pass, Reader};
pub use schema::{Field, FieldKind, Schema};
pub use source::{Source, is_tamis_file};
pub use tally::Tally;

/// The most bytes that one record may hold.
pub const MAX_RECORD: usize = 16 << 20;
