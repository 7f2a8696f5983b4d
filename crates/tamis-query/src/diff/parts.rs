//! The keys of up to two inputs, dealt by hash into parts that are small enough to sort out one at a time.

use std::sync::Mutex;

use tamis::Hashing;
use tamis::key::mix;
use tamis::table::Table;
use tamis_input::{Column, Input, Request, Tally};

use super::spool::{PIECE, Piece, Spool, keys_in, push_key};
use crate::{Error, Result, Settings, pass};

const PARTS: usize = 256;
/// What a key of a part takes beside its bytes: its slots while the index doubles, and its entry.
const OVERHEAD: usize = 96 + 2 * size_of::<(usize, Sides)>();
/// What the threads' unfinished pieces may take together.
const BUFFERS: usize = 16 << 20;

/// Whether each side has a key.
pub(super) type Sides = [bool; 2];

pub(super) struct Parts {
    pub spool: Spool,
    hashing: Hashing,
    /// For each part, the pieces of each side.
    pieces: Mutex<Vec<[Vec<Piece>; 2]>>,
}

/// The different keys of one part.
pub(super) struct Part {
    hashing: Hashing,
    /// Positions in `keys`, from 1.
    index: Table<u64>,
    text: Vec<u8>,
    /// Where each key ends in `text`.
    keys: Vec<(usize, Sides)>,
}

impl Parts {
    /// Half the budget holds pieces, and half the parts that are being sorted out.
    pub fn new(settings: &Settings) -> Self {
        // The parts never reach a saved file, so no choice of keys need be able to crowd one.
        let hashing = Hashing::with_seed(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0));
        let pieces = Mutex::new((0..PARTS).map(|_| Default::default()).collect());
        Self { spool: Spool::new(settings.memory / 2), hashing, pieces }
    }

    /// Deals out the keys of `input`, and returns its tally and how many records had no key.
    pub fn read(
        &self,
        side: usize,
        input: &Input,
        key: &Column,
        settings: &Settings,
    ) -> Result<(Tally, u64)> {
        let full = (BUFFERS / PARTS / settings.threads.max(1)).clamp(1 << 10, PIECE);
        let put = |part: usize, bytes: &mut Vec<u8>| {
            let piece = self.spool.put(bytes)?;
            self.pieces.lock().expect("another thread panicked")[part][side].push(piece);
            Ok(())
        };
        let (tally, workers) = pass::run_and_finish(
            input,
            &Request { columns: vec![key.clone()], ..Request::default() },
            pass::Order::Any,
            settings,
            || (vec![Vec::new(); PARTS], 0),
            |(buffers, missing): &mut (Vec<Vec<u8>>, u64), batch| {
                for key in batch.texts(0).iter() {
                    if key.is_empty() {
                        *missing += 1;
                        continue;
                    }
                    let part = self.hashing.hash(key) as usize % PARTS;
                    push_key(&mut buffers[part], key);
                    if buffers[part].len() + key.len() + 4 > full {
                        put(part, &mut buffers[part])?;
                    }
                }
                Ok(())
            },
            |(buffers, _)| {
                std::mem::take(buffers).iter_mut().enumerate().try_for_each(|(at, rest)| put(at, rest))
            },
        )?;
        Ok((tally, workers.iter().map(|worker| worker.1).sum()))
    }

    /// Calls `work` on every part, on several threads, each with a state from `init`. Returns the states.
    pub fn sort_out<T: Send>(
        &self,
        settings: &Settings,
        init: impl Fn() -> T + Sync,
        work: impl Fn(&mut T, &Part) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let pieces = &*self.pieces.lock().expect("another thread panicked");
        let limit = (settings.memory / 2).max(8 << 20);
        // Threads share the limit, unless a part could need more than a thread's share of it.
        let bytes = pieces.iter().map(|sides| sides.iter().flatten().map(Piece::len).sum::<usize>()).max();
        let threads = (limit / (8 * bytes.unwrap_or(0)).max(1)).clamp(1, settings.threads.max(1));
        let run = |parts: &[[Vec<Piece>; 2]]| {
            let (mut state, mut hashes) = (init(), Vec::new());
            let (text, keys) = Default::default();
            let mut part = Part { hashing: self.hashing, index: Table::with_limit(usize::MAX), text, keys };
            for sides in parts {
                part.clear();
                for (side, piece) in
                    (0..2).flat_map(|side| sides[side].iter().map(move |piece| (side, piece)))
                {
                    part.add_all(side, &self.spool.get(piece)?, &mut hashes);
                    if part.text.len() + OVERHEAD * part.keys.len() > limit {
                        let keys = part.keys.len() * PARTS;
                        return Err(Error::Memory(format!(
                            "there are more than {keys} different keys to compare"
                        )));
                    }
                }
                work(&mut state, &part)?;
            }
            Ok(state)
        };
        pass::spread(pieces.chunks(PARTS.div_ceil(threads)).collect(), threads, run).into_iter().collect()
    }
}

impl Part {
    fn clear(&mut self) {
        self.index.clear();
        self.text.clear();
        self.keys.clear();
    }

    #[inline(always)]
    fn key(&self, at: usize) -> &[u8] {
        &self.text[at.checked_sub(1).map_or(0, |before| self.keys[before].0)..self.keys[at].0]
    }

    fn add_all(&mut self, side: usize, piece: &[u8], hashes: &mut Vec<u64>) {
        hashes.clear();
        hashes.extend(
            keys_in(piece).map(|key| self.hashing.hash(key)).inspect(|&hash| self.index.prefetch(hash)),
        );
        for (key, &hash) in keys_in(piece).zip(&*hashes) {
            let at = self.find(key, hash).unwrap_or_else(|free| {
                self.text.extend_from_slice(key);
                self.keys.push((self.text.len(), [false; 2]));
                *self.index.entry(free).expect("the index has no limit") = self.keys.len() as u64;
                self.keys.len() - 1
            });
            self.keys[at].1[side] = true;
        }
    }

    /// The position of `key`, or else the hash to list it under: its own, unless another key has that.
    #[inline(always)]
    fn find(&self, key: &[u8], mut hash: u64) -> Result<usize, u64> {
        loop {
            match self.index.get(hash) {
                None => return Err(hash),
                Some(&at) if self.key(at as usize - 1) == key => return Ok(at as usize - 1),
                Some(_) => hash = mix(hash.wrapping_add(1)),
            }
        }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.find(key, self.hashing.hash(key)).is_ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Sides)> {
        (0..self.keys.len()).map(|at| (self.key(at), self.keys[at].1))
    }
}
