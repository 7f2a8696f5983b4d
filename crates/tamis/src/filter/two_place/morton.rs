//! The Morton filter's buckets: a cache line of slots that short runs share.
//!
//! The high part of a tag picks a *run* of at most three, and its low one or two bytes are stored.
//! A line has the stored parts in the order of their runs, 16 marks, and two bits for the length of
//! each run. A tag goes to its first bucket if it can, and otherwise leaves a mark there.

use std::ops::Range;

use fearless_simd::Simd;

use super::layout::Layout;
use super::place::Place;
use super::places::Places;
use super::shape::{Bucket, Shape};
use crate::batch::{self, CHUNK};
use crate::simd::prefetch;

const BYTES: usize = 64;
const LONGEST_RUN: usize = 3;

/// The slots and the runs of a bucket whose slots have `width` bytes.
const fn slots_and_runs(width: usize) -> (usize, u32) {
    if width == 1 { (46, 64) } else { (27, 32) }
}

pub(super) fn bucket(tag_bits: u32) -> Bucket {
    let (slots, runs) = slots_and_runs(tag_bits as usize / 8);
    Bucket { bits: 8 * BYTES as u32, slots: slots as u32, least_tag: 0, tags: runs << tag_bits, padding: 0 }
}

/// The layout with slots of `WIDTH` bytes.
#[derive(Clone, Copy)]
pub(super) struct Morton<S, const WIDTH: usize>(S);

#[inline(always)]
fn line(table: &[u8], bucket: u32) -> &[u8; BYTES] {
    &table.as_chunks().0[bucket as usize]
}

#[inline(always)]
fn line_mut(table: &mut [u8], bucket: u32) -> &mut [u8; BYTES] {
    &mut table.as_chunks_mut().0[bucket as usize]
}

/// The sum of the two-bit numbers in `lengths`.
#[inline(always)]
fn total(lengths: u128) -> usize {
    (lengths.count_ones() + (lengths & (u128::MAX / 3 * 2)).count_ones()) as usize
}

impl<S: Simd, const WIDTH: usize> Morton<S, WIDTH> {
    const SLOTS: usize = slots_and_runs(WIDTH).0;
    const RUNS: u32 = slots_and_runs(WIDTH).1;
    const MARKS_AT: usize = Self::SLOTS * WIDTH;
    const LENGTHS_AT: usize = Self::MARKS_AT + 2;

    #[inline(always)]
    fn run(tag: u32) -> u32 {
        (tag >> (8 * WIDTH)) % Self::RUNS
    }

    #[inline(always)]
    fn lengths(line: &[u8; BYTES]) -> u128 {
        let mut word = [0; 16];
        word[..BYTES - Self::LENGTHS_AT].copy_from_slice(&line[Self::LENGTHS_AT..]);
        u128::from_le_bytes(word)
    }

    /// The byte that holds the length of `run`, and the bit where it starts.
    #[inline(always)]
    fn length_at(run: u32) -> (usize, u32) {
        (Self::LENGTHS_AT + run as usize / 4, run % 4 * 2)
    }

    #[inline(always)]
    fn length(line: &[u8; BYTES], run: u32) -> usize {
        let (byte, bit) = Self::length_at(run);
        usize::from(line[byte] >> bit & 3)
    }

    #[inline(always)]
    fn slots(line: &[u8; BYTES], run: u32) -> Range<usize> {
        let start = total(Self::lengths(line) & !(u128::MAX << (2 * run)));
        start..start + Self::length(line, run)
    }

    #[inline(always)]
    fn tag_in(line: &[u8; BYTES], run: u32, slot: usize) -> u32 {
        line[slot * WIDTH..][..WIDTH].iter().rev().fold(run, |tag, &byte| tag << 8 | u32::from(byte))
    }

    /// The first slot of the run of `tag`, and a bit for each slot from there that holds it.
    #[inline(always)]
    fn matches(line: &[u8; BYTES], tag: u32) -> (usize, u32) {
        let run = Self::run(tag);
        let (start, length) = (Self::slots(line, run).start.min(Self::SLOTS), Self::length(line, run));
        let equal = |at| u32::from(Self::tag_in(line, run, start + at) == tag) << at;
        (start, (equal(0) | equal(1) | equal(2)) & ((1 << length) - 1))
    }

    /// The byte that holds the mark of `tag`, and the mark.
    #[inline(always)]
    fn mark_of(tag: u32) -> (usize, u8) {
        (Self::MARKS_AT + Self::run(tag) as usize / 8 % 2, 1 << (Self::run(tag) % 8))
    }
}

impl<S: Simd, const WIDTH: usize> Layout for Morton<S, WIDTH> {
    type Simd = S;

    const MARKS: bool = true;

    #[inline(always)]
    fn new(simd: S, _: &Shape) -> Self {
        Self(simd)
    }

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn prefetch(self, table: &[u8], bucket: u32) {
        prefetch(table.as_ptr().wrapping_add(bucket as usize * BYTES));
    }

    #[inline(always)]
    fn holds(self, table: &[u8], bucket: u32, tag: u32) -> bool {
        Self::matches(line(table, bucket), tag).1 != 0
    }

    /// Reads every first bucket, then the second ones that the marks call for.
    #[inline(always)]
    fn contains_all(self, table: &[u8], places: &Places, found: &mut [bool]) {
        let (mut open, mut len) = ([0u16; CHUNK], 0);
        batch::drive(
            &mut (),
            found.len(),
            #[inline(always)]
            |(), index| self.prefetch(table, places.first[index]),
            #[inline(always)]
            |(), index, ()| {
                let Place { first, tag, .. } = places.get(index);
                let here = self.holds(table, first, tag);
                (found[index], open[len % CHUNK]) = (here, index as u16);
                len += usize::from(!here & self.is_marked(table, first, tag));
            },
        );
        batch::drive(
            &mut (),
            len,
            #[inline(always)]
            |(), at| self.prefetch(table, places.second[usize::from(open[at])]),
            #[inline(always)]
            |(), at, ()| {
                let Place { second, tag, .. } = places.get(open[at].into());
                found[usize::from(open[at])] = self.holds(table, second, tag);
            },
        );
    }

    #[inline(always)]
    fn has_room(self, table: &[u8], bucket: u32, tag: u32) -> bool {
        let line = line(table, bucket);
        (Self::length(line, Self::run(tag)) < LONGEST_RUN) & (total(Self::lengths(line)) < Self::SLOTS)
    }

    #[inline(always)]
    fn choose(self, table: &[u8], Place { first, second, tag }: Place) -> (u32, bool) {
        if self.has_room(table, first, tag) {
            (first, true)
        } else {
            (second, self.has_room(table, second, tag))
        }
    }

    #[inline(always)]
    fn push(self, table: &mut [u8], bucket: u32, tag: u32) {
        let (line, run) = (line_mut(table, bucket), Self::run(tag));
        let at = Self::slots(line, run).start * WIDTH;
        line.copy_within(at..Self::MARKS_AT - WIDTH, at + WIDTH);
        line[at..at + WIDTH].copy_from_slice(&tag.to_le_bytes()[..WIDTH]);
        let (byte, bit) = Self::length_at(run);
        line[byte] += 1 << bit;
    }

    #[inline(always)]
    fn take(self, table: &mut [u8], bucket: u32, tag: u32) -> bool {
        let line = line_mut(table, bucket);
        let (start, matches) = Self::matches(line, tag);
        if matches == 0 {
            return false;
        }
        let at = (start + matches.trailing_zeros() as usize) * WIDTH;
        line.copy_within(at + WIDTH..Self::MARKS_AT, at);
        line[Self::MARKS_AT - WIDTH..Self::MARKS_AT].fill(0);
        let (byte, bit) = Self::length_at(Self::run(tag));
        line[byte] -= 1 << bit;
        true
    }

    #[inline(always)]
    fn residents(self, table: &[u8], bucket: u32, mut visit: impl FnMut(u32)) {
        let line = line(table, bucket);
        let (mut lengths, mut slot) = (Self::lengths(line), 0);
        while lengths != 0 {
            let run = lengths.trailing_zeros() / 2;
            visit(Self::tag_in(line, run, slot));
            lengths -= 1 << (2 * run);
            slot += 1;
        }
    }

    #[inline(always)]
    fn census(self, table: &[u8], bucket: u32) -> Option<u32> {
        let fill = total(Self::lengths(line(table, bucket)));
        (fill <= Self::SLOTS).then_some(fill as u32)
    }

    #[inline(always)]
    fn rivals(self, table: &[u8], bucket: u32, tag: u32, mut visit: impl FnMut(u32)) {
        let (line, run) = (line(table, bucket), Self::run(tag));
        if Self::length(line, run) < LONGEST_RUN {
            return self.residents(table, bucket, visit);
        }
        Self::slots(line, run).for_each(|slot| visit(Self::tag_in(line, run, slot)));
    }

    #[inline(always)]
    fn mark(self, table: &mut [u8], bucket: u32, tag: u32) {
        let (byte, mark) = Self::mark_of(tag);
        line_mut(table, bucket)[byte] |= mark;
    }

    #[inline(always)]
    fn is_marked(self, table: &[u8], bucket: u32, tag: u32) -> bool {
        let (byte, mark) = Self::mark_of(tag);
        line(table, bucket)[byte] & mark != 0
    }
}
