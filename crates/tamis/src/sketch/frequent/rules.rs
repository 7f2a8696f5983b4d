//! What sets the three summaries apart: when the floor rises, and which figure is reported.

/// One of the classic rules. Only this crate can name it.
pub trait Rule: Clone + Send + Sync + 'static {
    const KIND: &'static str;
    /// The floor follows the total, and not the counts.
    const LOSSY: bool = false;

    /// The count to report and its lower bound, given what the key has had since it was noticed.
    fn figures(seen: u64, upper: u64, floor: u64) -> (u64, u64);
}

#[derive(Clone, Debug)]
pub struct Saving;

impl Rule for Saving {
    const KIND: &'static str = "space-saving";

    fn figures(seen: u64, upper: u64, _: u64) -> (u64, u64) {
        (upper, seen)
    }
}

#[derive(Clone, Debug)]
pub struct Decrement;

impl Rule for Decrement {
    const KIND: &'static str = "misra-gries";

    fn figures(_: u64, upper: u64, floor: u64) -> (u64, u64) {
        (upper - floor, upper - floor)
    }
}

#[derive(Clone, Debug)]
pub struct Lossy;

impl Rule for Lossy {
    const KIND: &'static str = "lossy-counting";
    const LOSSY: bool = true;

    fn figures(seen: u64, _: u64, _: u64) -> (u64, u64) {
        (seen, seen)
    }
}
