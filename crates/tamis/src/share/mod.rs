//! Persistent keys across periods and machines, from a few bits for each key.
//!
//! Each *part* (a period, or a site) writes a *share*: for every key a short tag, which is the same in
//! all parts, and a few bits of an erasure code, which differ in each. A key that is in enough parts
//! has enough bits to be rebuilt. The others do not.

mod code;
mod disperse;
mod fixed;
mod list;
mod pie;
mod solver;
mod spelling;
mod terms;

pub use self::disperse::{DisperseRecorder, DisperseShare};
pub use self::fixed::Layout;
pub use self::list::{ListRecorder, ListShare};
pub use self::pie::{PieRecorder, PieShare};
pub use self::terms::Terms;
use crate::{Error, Key, Result, Summary};

/// What one part says of its keys.
pub trait Share: Summary {
    /// What gathers the keys of a part.
    type Recorder: Recorder<Share = Self>;

    /// Its name, and the settings that it shares with the other parts.
    fn terms(&self) -> &Terms;

    /// Fails, naming the difference, unless `other` can be decoded with it.
    fn check_fits(&self, other: &Self) -> Result<()> {
        self.terms().check_fits(other.terms())
    }

    /// Decodes `shares`, which fit together, for a `min` of at least theirs. Use [`recover`].
    #[doc(hidden)]
    fn decode(shares: &[&Self], min: u32, threads: usize) -> Result<Recovered>;
}

/// Gathers the keys of one part. Their order and their repeats make no difference.
pub trait Recorder: Sized + Send {
    /// What it makes.
    type Share;

    /// A recorder with no keys yet.
    fn new(terms: Terms) -> Result<Self>;

    /// Notes `key`, or refuses one that its method cannot code.
    fn add(&mut self, key: impl Key) -> Result<()>;

    /// Takes in the keys of another recorder for the same part.
    fn absorb(&mut self, other: Self) -> Result<()>;

    /// Plans for at least so many parts, where that was not known at the start and the method still can.
    fn expect_parts(&mut self, _parts: u32) {}

    /// Its share.
    fn finish(self) -> Result<Self::Share>;
}

/// The keys that shares have in common.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recovered {
    /// Those in the most parts first, ties by key.
    pub keys: Vec<RecoveredKey>,
    /// How many tags were in enough shares to be those of a persistent key, and gave none. Each may hide keys.
    pub unsolved: u64,
    /// Whether the shares held whole keys, so that no key is missing and every count is right.
    pub exact: bool,
}

/// A key, and the parts that hold it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecoveredKey {
    /// The key's bytes.
    pub key: Vec<u8>,
    /// The positions of the shares that hold it, or that hold another key with the same bits. So
    /// their number is never below the truth.
    pub parts: Vec<u32>,
    /// A number of parts that it is in, 999 times in 1,000.
    pub lower: u32,
}

/// The keys that are in at least `min` of `shares`, which is by default the number that they were made
/// for, and cannot be less. It works on up to `threads` threads.
///
/// ```
/// use tamis::share::{ListRecorder, Recorder, Terms, recover};
///
/// let mut shares = Vec::new();
/// for site in 0..12 {
///     let mut recorder = ListRecorder::new(Terms::new(format!("site-{site}"), 10))?;
///     recorder.add("203.0.113.9")?;
///     (0..1000).try_for_each(|visitor| recorder.add(site * 1000 + visitor))?;
///     shares.push(recorder.finish()?);
/// }
/// let found = recover(&Vec::from_iter(&shares), None, 1)?;
/// assert!(found.keys.len() == 1 && found.keys[0].key == b"203.0.113.9");
/// # Ok::<(), tamis::Error>(())
/// ```
pub fn recover<S: Share>(shares: &[&S], min: Option<u32>, threads: usize) -> Result<Recovered> {
    let Some(first) = shares.first() else { return Ok(Recovered { exact: true, ..Recovered::default() }) };
    shares.iter().try_for_each(|share| first.check_fits(share))?;
    let mut names: Vec<_> = shares.iter().map(|share| &share.terms().name).collect();
    names.sort_unstable();
    if let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(Error::Mismatch(format!("two of the shares are named `{}`", twice[0])));
    }
    let (planned, min) = (first.terms().min, min.unwrap_or(first.terms().min));
    if min < planned {
        return Err(Error::Invalid(format!(
            "the shares were made for keys in at least {planned} parts, and hold too few bits for keys in {min}"
        )));
    }
    let mut recovered = S::decode(shares, min, threads.max(1))?;
    recovered.keys.sort_unstable_by(|a, b| b.parts.len().cmp(&a.parts.len()).then_with(|| a.key.cmp(&b.key)));
    Ok(recovered)
}
