//! Which stretches of time a site may lack records of.

use tamis::format::{Decoder, Encoder};

/// Stands for the next reading of the clock.
const NOW: i64 = i64::MAX;

/// Times before which records may be missing. Each is forgotten once it has left the window.
pub(super) struct Gaps {
    /// When lines were last lost.
    lost: Option<i64>,
    /// For each log from which the window is being rebuilt, the earliest time that it is known to reach.
    reached: Vec<Option<i64>>,
}

impl Gaps {
    /// For each log, whether it has yet to show that it reaches back a whole window.
    pub fn new(is_short: impl Iterator<Item = bool>) -> Self {
        Self { lost: None, reached: is_short.map(|is_short| is_short.then_some(NOW)).collect() }
    }

    pub fn any(&self) -> bool {
        self.all().any(Option::is_some)
    }

    fn all(&self) -> impl Iterator<Item = &Option<i64>> {
        [&self.lost].into_iter().chain(&self.reached)
    }

    pub fn lose(&mut self) {
        self.lost = Some(NOW);
    }

    /// Notes that `log` has a record of this `time`.
    pub fn reach(&mut self, log: usize, time: i64) {
        self.reached[log] = self.reached[log].map(|reached| reached.min(time));
    }

    /// Without a `window`, a gap stays for good.
    pub fn advance(&mut self, now: i64, window: Option<i64>) {
        let is_inside = |time: &i64| window.is_none_or(|window| now.saturating_sub(*time) < window);
        for gap in [&mut self.lost].into_iter().chain(&mut self.reached) {
            *gap = gap.map(|time| time.min(now)).filter(is_inside);
        }
    }

    pub fn write(&self, to: &mut Encoder) {
        self.all().fold(to, |to, gap| to.number(gap.is_some()).signed(gap.unwrap_or(0)));
    }

    pub fn read(from: &mut Decoder, logs: usize) -> tamis::Result<Self> {
        let mut gap = || Ok(from.flag()?.then_some(from.signed()?));
        Ok(Self { lost: gap()?, reached: (0..logs).map(|_| gap()).collect::<tamis::Result<_>>()? })
    }
}
