//! An answer as data, and its three forms for programs: plain, CSV and JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use bstr::ByteSlice;
use serde::ser::{Error, Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;
use tamis::Amount;

use super::text::visible;

/// One value.
#[derive(Clone)]
pub enum Cell {
    /// Not known. JSON leaves it out.
    Absent,
    /// Stated, as `null`, to be not known.
    Unknown,
    /// A key or a name, in any bytes.
    Text(Vec<u8>),
    /// A number, with all its digits.
    Number(String),
    Flag(bool),
    /// Values within a value, which only JSON shows.
    Record(Record),
    List(Vec<Record>),
}

/// Cells by name, in the order in which they are shown.
#[derive(Clone, Default)]
pub struct Record(Vec<(&'static str, Cell)>);

impl Record {
    /// This record with one more cell.
    pub fn with(mut self, name: &'static str, cell: impl Into<Cell>) -> Self {
        self.0.push((name, cell.into()));
        self
    }

    /// This record with the cells of `other` after its own.
    pub fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    fn text(&self, name: &str) -> Cow<'_, [u8]> {
        match self.0.iter().find(|(own, _)| *own == name) {
            Some((_, Cell::Text(text))) => text.into(),
            Some((_, Cell::Number(number))) => number.as_bytes().into(),
            Some((_, Cell::Flag(flag))) => flag.to_string().into_bytes().into(),
            _ => Cow::default(),
        }
    }
}

/// Writes a row to a line, with tabs between `columns`. A line break becomes `\n`, and a tab `\t`,
/// except in the last column, where it shifts nothing and joins the fields of a key.
pub fn write_plain(
    out: &mut dyn Write,
    columns: &[&str],
    rows: impl IntoIterator<Item = Record>,
) -> io::Result<()> {
    rows.into_iter().try_for_each(|row| {
        let cells = columns.iter().enumerate().map(|(at, name)| match row.text(name) {
            text if at + 1 < columns.len() => text.replace("\t", "\\t").replace("\r", "\\r").into(),
            text => text,
        });
        out.write_all(&bstr::join("\t", cells).replace("\n", "\\n"))?;
        out.write_all(b"\n")
    })
}

/// Writes a header and the `columns` of each row.
pub fn write_csv(
    out: &mut dyn Write,
    columns: &[&str],
    rows: impl IntoIterator<Item = Record>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let written = writer.write_record(columns).and_then(|()| {
        let mut rows = rows.into_iter();
        rows.try_for_each(|row| writer.write_record(columns.iter().map(|name| inert(row.text(name)))))
    });
    // The library's own conversion hides the kind of the error, which tells a closed pipe.
    match written.map_err(csv::Error::into_kind) {
        Ok(()) => writer.flush(),
        Err(csv::ErrorKind::Io(error)) => Err(error),
        Err(other) => Err(io::Error::other(format!("{other:?}"))),
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula. Such text that has
/// apostrophes before it already gets one more, so that different keys stay different.
fn inert(text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    match text.trim_start_with(|character| matches!(character, '\'' | ' ')) {
        [b'-', digits @ ..] if digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) => text,
        [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r' | b'\n', ..] => [b"'", &*text].concat().into(),
        _ => text,
    }
}

/// Writes one object and a line end.
pub fn write_json(out: &mut dyn Write, object: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, object)?;
    out.write_all(b"\n")
}

/// A JSON array whose items are made one at a time, as they are written.
pub struct Streamed<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item = Record>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (name, cell) in &self.0 {
            match cell {
                Cell::Absent => {}
                Cell::Unknown => object.serialize_entry(name, &())?,
                Cell::Text(bytes) => match str::from_utf8(bytes) {
                    Ok(text) => object.serialize_entry(name, text)?,
                    // Another key could spell out the same escapes, so the bytes go beside them.
                    Err(_) => {
                        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                        object.serialize_entry(name, &visible(bytes, &['\t']))?;
                        object.serialize_entry(&format!("{name}_hex"), &hex)?;
                    }
                },
                Cell::Number(digits) => {
                    let number: &RawValue = serde_json::from_str(digits).map_err(S::Error::custom)?;
                    object.serialize_entry(name, number)?;
                }
                Cell::Flag(flag) => object.serialize_entry(name, flag)?,
                Cell::Record(record) => object.serialize_entry(name, record)?,
                Cell::List(records) => object.serialize_entry(name, records)?,
            }
        }
        object.end()
    }
}

macro_rules! cells {
    ($($type:ty => |$value:ident| $cell:expr,)*) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )*};
}
cells! {
    &[u8] => |text| Self::Text(text.into()),
    &str => |text| Self::Text(text.into()),
    String => |text| Self::Text(text.into()),
    u64 => |number| Self::Number(number.to_string()),
    Amount => |number| Self::Number(number.to_string()),
    f64 => |number| if number.is_finite() { Self::Number(number.to_string()) } else { Self::Absent },
    bool => |flag| Self::Flag(flag),
    Record => |record| Self::Record(record),
    Vec<Record> => |records| Self::List(records),
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}
