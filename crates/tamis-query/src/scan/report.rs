//! What a scan gives back.

use tamis::Estimate;
use tamis_input::{FieldKind, Format, Tally};

use crate::{Answer, PersistentRow, QuantileRow, TopRow};

/// What a scan found.
pub struct Scan {
    /// The records read, skipped and left out.
    pub tally: Tally,
    /// What the input was read as.
    pub format: Format,
    /// Every figure is exact and no row is missing.
    pub exact: bool,
    /// The fields, in the input's order.
    pub fields: Vec<FieldScan>,
    /// The fields that turned up late and have no figures, since the input could not be read again for them.
    pub unlisted: Vec<String>,
    /// The earliest and the latest time, in Unix seconds.
    pub span: Option<(i64, i64)>,
    /// The field whose keys were followed over time, and those seen in the most periods.
    pub persistent: Option<(String, Answer<PersistentRow>)>,
}

/// What a scan found in one field.
#[derive(Clone, Debug)]
pub struct FieldScan {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: FieldKind,
    /// Records without it.
    pub missing: u64,
    /// Records with text in a field of numbers, which its quantiles leave out.
    pub not_numbers: u64,
    /// How many different values it has.
    pub distinct: Estimate,
    /// Its most frequent values.
    pub top: Vec<TopRow>,
    /// It is certain that no other value belongs among those.
    pub complete: bool,
    /// Its minimum, median, 90th and 99th percentiles and maximum, if it holds numbers.
    pub quantiles: Vec<QuantileRow>,
}
