//! Finds the header among a table's first rows, below any titles.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;

use super::sniff::{Sample, SampleRow, mode};
use crate::formats::Clues;
use crate::formats::list::parse_address;
use crate::number::{self, Mark};
use crate::options::find_name;
use crate::records::Misread;
use crate::time;

/// How far down a header is looked for.
const MOST_TITLES: usize = 50;

/// Which row is the header, and how that is known.
#[derive(Clone, Copy)]
pub(super) enum Header {
    /// It holds a name that was asked for, or the names of the first source.
    Named(usize),
    /// It is text above columns that hold something else.
    Clear(usize),
    /// The user said that there is one.
    Assumed(usize),
    /// The first row of the table proper, which may as well be a record.
    Unclear(usize),
    /// The user said that there is none.
    Absent,
}

pub(super) fn find(clues: &Clues, sample: &Sample) -> Header {
    let given = clues.settings.options.header;
    if given == Some(false) {
        return Header::Absent;
    }
    let rows = &sample.rows[..];
    let top = &rows[..rows.len().min(MOST_TITLES)];

    // A title is narrower than the table, even when a spreadsheet pads it with empty cells.
    let (width, _) = mode(rows.iter().map(SampleRow::filled));
    let first = top.iter().position(|row| row.filled() >= width).unwrap_or(0);
    let is_clear =
        |&row: &usize| rows[row].filled() >= width && is_clearly_header(&rows[row], &rows[row + 1..]);
    // A title can be as wide, by holding the delimiter. Then it is a comment, or a gap sets it apart.
    let after_title = |&row: &usize| rows[row].follows_gap || rows[row - 1].cells[0].starts_with(b"#");
    let above_data =
        (first + 1..top.len()).take_while(|&row| !rows[row - 1].cells.iter().any(|cell| is_typed(cell)));
    let clear = above_data
        .filter(after_title)
        .find(is_clear)
        .or((first < rows.len()).then_some(first).filter(is_clear));

    // A sparse row of group names may stand above the names of the columns.
    let named_cells = |row: usize| rows[row].cells.iter().filter(|cell| !cell.is_empty()).count();
    let is_fuller =
        |&row: &usize| row < top.len() && named_cells(row) > named_cells(row - 1) && is_clear(&row);
    let clear = clear.map(|row| row + 1).filter(is_fuller).or(clear);

    // Below a clear header, a name that was asked for is just a value.
    let candidates = &top[..top.len().min(clear.unwrap_or(first + 1) + 1)];
    let scores = candidates.iter().map(|row| (named_in(clues, row), row.filled() >= width)).enumerate();
    match scores.rev().max_by_key(|score| score.1) {
        Some((row, (1.., _)))
            if row <= first
                || clear.is_some()
                || rows[row].filled() >= width && is_text(&rows[first]) && width > 1 =>
        {
            Header::Named(row)
        }
        _ if given == Some(true) => Header::Assumed(clear.unwrap_or(first)),
        _ => clear.map_or(Header::Unclear(first), Header::Clear),
    }
}

/// How many of the names that the user or the first source gave are in `row`.
fn named_in(clues: &Clues, row: &SampleRow) -> usize {
    let cells: Vec<_> = row.cells.iter().map(|cell| cell.to_str_lossy()).collect();
    let has = |name: &str| name.trim().parse::<usize>().is_err() && find_name(&cells, name).is_some();
    let asked = clues.settings.named_fields().into_iter();
    // A name with a comma could be a whole row that another delimiter fails to split.
    let asked =
        asked.map(|list| list.split(',').filter(|name| has(name)).count().max(usize::from(has(list))));
    let first = clues.first.filter(|first| first.header.is_some()).map_or(&[][..], |first| &first.names);
    let shared = first.iter().filter(|name| has(name)).count();
    asked.sum::<usize>() + if 2 * shared > first.len() { shared } else { 0 }
}

/// Whether `cell` is a number or an address, or starts with a time.
fn is_typed(cell: &[u8]) -> bool {
    matches!(number::float(cell, Mark::Unsettled), Err(Misread::EitherMark) | Ok(_))
        && !number::is_missing(cell)
        || time::starts_with_stamp(cell)
        || parse_address(cell.trim_ascii()).is_some()
}

fn is_text(row: &SampleRow) -> bool {
    !row.cells.iter().any(|cell| is_typed(cell))
}

/// Whether `row` is all text, and stands out from the rows `below` in some column.
fn is_clearly_header(row: &SampleRow, below: &[SampleRow]) -> bool {
    let stands_out = |(position, name): (usize, &Vec<u8>)| {
        let cells = below.iter().filter_map(|row| row.cells.get(position));
        let cells: Vec<_> = cells.filter(|cell| !number::is_missing(cell)).collect();
        let mostly =
            |test: &dyn Fn(&[u8]) -> bool| 2 * cells.iter().filter(|cell| test(cell)).count() > cells.len();
        let is_coded = |cell: &[u8]| cell.iter().any(|byte| byte.is_ascii_digit() || b"./@".contains(byte));
        let mut counts = HashMap::new();
        cells.iter().for_each(|&cell| *counts.entry(cell).or_insert(0) += 1);
        let is_category =
            cells.len() >= 20 && counts.values().all(|&count| count > 2) && !counts.contains_key(name);
        let is_all_coded = cells.len() >= 2 && !is_coded(name) && cells.iter().all(|cell| is_coded(cell));
        !number::is_missing(name) && (mostly(&is_typed) || is_all_coded || is_category)
    };
    is_text(row) && row.cells.iter().enumerate().any(stands_out)
}

/// A distinct name for each column. One whose header is empty or taken goes by its number.
pub(super) fn names(cells: &[Vec<u8>]) -> Vec<String> {
    let written: HashSet<_> = cells.iter().map(Vec::as_slice).collect();
    let mut taken = HashSet::new();
    let name = |(cell, number): (&Vec<u8>, usize)| {
        let name = cell.to_str_lossy().into_owned();
        if !name.trim().is_empty() && taken.insert(name.clone()) {
            return name;
        }
        let number = number.to_string();
        if written.contains(number.as_bytes()) { format!("column {number}") } else { number }
    };
    cells.iter().zip(1..).map(name).collect()
}
