//! Entries in ascending order, a block at a time, and the sum of two such streams.

use std::hint::select_unpredictable;

use tamis::Result;

use super::page::Entry;

pub(super) const BLOCK: usize = 512;

pub(super) trait Stream {
    /// Writes the next entries to the front of `out`, and returns how many: none only at the end.
    /// No fingerprint comes twice, and no count is zero.
    fn read(&mut self, out: &mut [Entry]) -> Result<usize>;
}

/// A stream and the entries that have been read from it but not used.
struct Ahead<'a> {
    stream: Box<dyn Stream + 'a>,
    block: Vec<Entry>,
    at: usize,
    len: usize,
}

impl<'a> Ahead<'a> {
    fn new(stream: Box<dyn Stream + 'a>) -> Self {
        Self { stream, block: vec![Entry::default(); BLOCK], at: 0, len: 0 }
    }

    /// Empty only at the end.
    fn peek(&mut self) -> Result<&[Entry]> {
        if self.at == self.len {
            (self.at, self.len) = (0, self.stream.read(&mut self.block)?);
        }
        Ok(&self.block[self.at..self.len])
    }
}

struct Sum<'a>(Ahead<'a>, Ahead<'a>);

/// Adds up the counts of each fingerprint. It is quickest if the shortest `streams` come first.
pub(super) fn sum<'a>(
    first: Box<dyn Stream + 'a>,
    streams: impl Iterator<Item = Box<dyn Stream + 'a>>,
) -> Box<dyn Stream + 'a> {
    streams.fold(first, |sum, next| Box::new(Sum(Ahead::new(sum), Ahead::new(next))))
}

impl Stream for Sum<'_> {
    fn read(&mut self, out: &mut [Entry]) -> Result<usize> {
        let mut len = 0;
        while len < out.len() {
            let (left, right) = (self.0.peek()?, self.1.peek()?);
            let (mut i, mut j) = (0, 0);
            if left.is_empty() || right.is_empty() {
                (i, j) = (left.len().min(out.len() - len), right.len().min(out.len() - len));
                if i + j == 0 {
                    break;
                }
                out[len..][..i].copy_from_slice(&left[..i]);
                out[len..][..j].copy_from_slice(&right[..j]);
                len += i + j;
            }
            while let (Some(a), Some(b), Some(entry)) = (left.get(i), right.get(j), out.get_mut(len)) {
                let (from_left, from_right) =
                    (a.fingerprint <= b.fingerprint, b.fingerprint <= a.fingerprint);
                let count = select_unpredictable(from_left, a.count, 0)
                    .saturating_add(select_unpredictable(from_right, b.count, 0));
                *entry = Entry { fingerprint: a.fingerprint.min(b.fingerprint), count };
                i += usize::from(from_left);
                j += usize::from(from_right);
                len += usize::from(count != 0);
            }
            self.0.at += i;
            self.1.at += j;
        }
        Ok(len)
    }
}

struct Shortened<'a> {
    from: Ahead<'a>,
    dropped: u32,
}

/// `stream`, whose counts are positive, without the `dropped` low bits of each fingerprint.
pub(super) fn shortened<'a>(stream: Box<dyn Stream + 'a>, dropped: u32) -> Box<dyn Stream + 'a> {
    if dropped == 0 { stream } else { Box::new(Shortened { from: Ahead::new(stream), dropped }) }
}

impl Stream for Shortened<'_> {
    fn read(&mut self, out: &mut [Entry]) -> Result<usize> {
        let mut len = 0;
        while let Some(&Entry { fingerprint, count }) = self.from.peek()?.first() {
            let fingerprint = fingerprint >> self.dropped;
            if let Some(last) = out[..len].last_mut().filter(|last| last.fingerprint == fingerprint) {
                last.count = last.count.saturating_add(count);
            } else if len < out.len() {
                out[len] = Entry { fingerprint, count };
                len += 1;
            } else {
                break;
            }
            self.from.at += 1;
        }
        Ok(len)
    }
}

/// How many entries `stream` has.
pub(super) fn length(mut stream: Box<dyn Stream + '_>) -> Result<u64> {
    let (mut block, mut total) = (vec![Entry::default(); BLOCK], 0);
    while let len @ 1.. = stream.read(&mut block)? {
        total += len as u64;
    }
    Ok(total)
}
