//! Copies of batches that wait to be looked up together, so that their keys share the pages of a disk.

use std::ops::Range;

use tamis_input::{Batch, TextEncoding};

/// What a row takes beside its text: its place here, its hash, and the work of its look-up.
const ROW: usize = 64;

/// Where a batch's records go.
#[derive(Clone, Copy)]
pub(super) struct Origin<H> {
    pub sequence: u64,
    pub header: Option<H>,
    pub encoding: TextEncoding,
}

impl<'a> Origin<&'a [u8]> {
    pub fn of(batch: &'a Batch) -> Self {
        Self { sequence: batch.sequence(), header: batch.header(), encoding: batch.encoding() }
    }
}

#[derive(Default)]
pub(super) struct Held {
    text: Vec<u8>,
    /// Where each row's key and record are in `text`.
    rows: Vec<[Range<u32>; 2]>,
    batches: Vec<(Origin<Vec<u8>>, Range<usize>)>,
}

impl Held {
    /// The most bytes that it may be asked to hold.
    pub const MOST: usize = 1 << 30;

    pub fn push(&mut self, batch: &Batch) {
        let mut keep = |bytes: &[u8]| {
            self.text.extend_from_slice(bytes);
            (self.text.len() - bytes.len()) as u32..self.text.len() as u32
        };
        let (first, mut last, mut place) = (self.rows.len(), &[][..], 0..0);
        for (key, record) in batch.texts(0).iter().zip(batch.raw().iter()) {
            // The rows of one record share its copy, and so does a key that is part of it.
            if !std::ptr::eq(record, last) {
                (last, place) = (record, keep(record));
            }
            let offset = key.as_ptr().addr().wrapping_sub(record.as_ptr().addr());
            let key = match record.len().checked_sub(offset) {
                Some(left) if left >= key.len() => {
                    place.start + offset as u32..place.start + (offset + key.len()) as u32
                }
                _ => keep(key),
            };
            self.rows.push([key, place.clone()]);
        }
        let Origin { sequence, header, encoding } = Origin::of(batch);
        self.batches
            .push((Origin { sequence, header: header.map(Vec::from), encoding }, first..self.rows.len()));
    }

    pub fn memory(&self) -> usize {
        let header = self.batches.last().and_then(|(origin, _)| origin.header.as_ref()).map_or(0, Vec::len);
        self.text.len() + ROW * self.rows.len() + (ROW + header) * self.batches.len()
    }

    /// The key and the record of row number `at`.
    pub fn row(&self, at: usize) -> (&[u8], &[u8]) {
        let [key, record] =
            self.rows[at].each_ref().map(|place| &self.text[place.start as usize..place.end as usize]);
        (key, record)
    }

    /// Each batch, with the numbers of its rows.
    pub fn batches(&self) -> impl Iterator<Item = (Origin<&[u8]>, Range<usize>)> {
        self.batches.iter().map(|(Origin { sequence, header, encoding }, rows)| {
            (Origin { sequence: *sequence, header: header.as_deref(), encoding: *encoding }, rows.clone())
        })
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.rows.clear();
        self.batches.clear();
    }
}
