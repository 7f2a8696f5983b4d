//! MinHash, SimHash and the LSH index beside gaoya, on long and short sets. `python_peers.py` times rensa.

use std::hint::black_box;

use anyhow::Result;
use gaoya::minhash::{MinHashIndex, MinHasher, MinHasher32};
use gaoya::simhash::SimSipHasher64;
use tamis::Hashing;
use tamis::sketch::{LshIndex, MinHash, SimHash};

use super::BATCH;
use crate::keys::BenchKey;
use crate::measure::{Plan, Samples, print_table};

const TOKENS: u32 = 1_000_000;
const SLOTS: usize = MinHash::DEFAULT_SLOTS;

/// A name, and what it does with one batch.
pub(super) type Contender<'a, K> = (&'static str, &'a mut dyn FnMut(&[K]));

/// Times each contender on `keys` in batches of each length, and prints the nanoseconds per key.
pub(super) fn race<K>(
    plan: &Plan,
    title: &str,
    keys: &[K],
    lengths: &[usize],
    contenders: &mut [Contender<K>],
) {
    if !plan.includes(title) {
        return;
    }
    let mut times = vec![vec![Samples::default(); lengths.len()]; contenders.len()];
    for _ in 0..plan.rounds {
        for ((_, work), times) in contenders.iter_mut().zip(&mut times) {
            for (&len, time) in lengths.iter().zip(times) {
                time.time(keys.len(), || keys.chunks(len).for_each(&mut *work));
            }
        }
    }
    let rows = contenders.iter().zip(&times).map(|((name, _), row)| {
        let figures = row.iter().zip(&times[0]).map(|(time, base)| time.beside(base));
        [name.to_string()].into_iter().chain(figures).collect()
    });
    let columns = Vec::from_iter(lengths.iter().map(|len| format!("{len} at a time")));
    print_table(title, &Vec::from_iter([""].into_iter().chain(columns.iter().map(String::as_str))), rows);
}

/// The bare hashing loop.
pub(super) fn hash_only<K: BenchKey>(keys: &[K]) {
    let hashing = black_box(Hashing::default());
    black_box(keys.iter().fold(0, |all, key| all ^ hashing.hash(key)));
}

pub fn run(plan: &Plan) -> Result<()> {
    cases::<u64>(plan)?;
    cases::<String>(plan)
}

fn cases<K: BenchKey>(plan: &Plan) -> Result<()> {
    let title = |what: &str| format!("Similarity, {what}, {}, ns per token", K::NAME);
    let tokens = Vec::from_iter((0..TOKENS).map(K::numbered));
    let signature = |empty: MinHash| {
        move |tokens: &[K]| {
            let mut set = empty.clone();
            set.add_many(tokens);
            black_box(set.signature());
        }
    };
    let peer = MinHasher32::new(SLOTS);
    race(
        plan,
        &title("MinHash signatures of 128 slots"),
        &tokens,
        &[BATCH, 200, 20],
        &mut [
            ("Tamis", &mut signature(MinHash::new())),
            ("Tamis, classic", &mut signature(MinHash::classic(SLOTS)?)),
            ("gaoya", &mut |tokens| drop(black_box(peer.create_signature(tokens.iter())))),
            ("limit: hash only", &mut hash_only),
        ],
    );

    let signs = gaoya::simhash::SimHash::<_, u64, 64>::new(SimSipHasher64::new(1, 2));
    race(
        plan,
        &title("SimHash of 64 bits"),
        &tokens,
        &[BATCH, 200, 20],
        &mut [
            ("Tamis", &mut |tokens| {
                let mut vector = SimHash::new();
                vector.add_many(tokens);
                black_box(vector.fingerprint());
            }),
            ("gaoya", &mut |tokens| _ = black_box(signs.create_signature(tokens.iter()))),
        ],
    );

    let empty = LshIndex::new(0.8, 0.99)?;
    let (bands, rows) = empty.bands_and_rows();
    let peer = MinHasher32::new(bands * rows);
    race(
        plan,
        &title("LSH index, query and add sets of 20"),
        &tokens,
        &[tokens.len()],
        &mut [
            ("Tamis", &mut |tokens| {
                let mut index = empty.clone();
                for (id, tokens) in (0..).zip(tokens.chunks(20)) {
                    let set = index.minhash(tokens);
                    black_box(index.query(&set).expect("the set is the index's own"));
                    index.add(id, &set).expect("the set is the index's own");
                }
            }),
            ("gaoya", &mut |tokens| {
                let mut index = MinHashIndex::new(bands, rows, 0.8);
                for (id, tokens) in (0u64..).zip(tokens.chunks(20)) {
                    let signature = peer.create_signature(tokens.iter());
                    black_box(index.query(&signature));
                    index.insert(id, signature);
                }
            }),
        ],
    );
    Ok(())
}
