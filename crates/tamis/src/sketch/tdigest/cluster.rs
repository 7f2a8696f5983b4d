//! Gathers sorted values into centroids, which are small in the tails and large in the middle.

/// Some neighbouring values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Centroid {
    pub mean: f64,
    pub weight: u64,
    /// All its values are its mean.
    pub pure: bool,
}

impl Centroid {
    #[inline(always)]
    pub fn of(value: f64, weight: u64) -> Self {
        Self { mean: value, weight, pure: true }
    }
}

/// The centroids for `old` and for `values`, which are both sorted and weigh `total` together.
///
/// A centroid around the quantile q weighs at most `total x q(1 - q) x slope`, which is the paper's
/// scale function k2. Its logarithm is a whole one, so that every platform gives the same centroids.
pub(super) fn gather(old: &[Centroid], mut values: &[f64], total: u64, compression: u32) -> Vec<Centroid> {
    let delta = 2 * u64::from(compression);
    let slope = (24.0 + 2.77 * f64::from((total / delta).max(1).ilog2())) / delta as f64;
    let (mut gathered, mut old) = (Vec::with_capacity(old.len() + old.len() / 8), old.iter().peekable());
    let mut before = 0;
    while before < total {
        let below = slope * before as f64;
        let limit = ((below * (total - before) as f64 / (total as f64 + below)) as u64).max(1);
        let mut open = Open::new(limit);
        loop {
            let (next, room) = (old.peek().map_or(f64::INFINITY, |next| next.mean), open.room());
            let run = values.iter().take(usize::try_from(room).unwrap_or(usize::MAX));
            let taken = run
                .take_while(|&&value| value < next)
                .map(|&value| open.take(Centroid::of(value, 1)))
                .count();
            values = &values[taken..];
            let is_due = values.first().is_none_or(|&value| value >= next);
            match old.next_if(|next| is_due && (open.weight == 0 || next.weight <= open.room())) {
                Some(&centroid) => open.take(centroid),
                None => break,
            }
        }
        before += open.weight;
        gathered.push(open.close());
    }
    gathered
}

/// A centroid that still takes values.
struct Open {
    limit: u64,
    /// The sum is kept as a share of the limit, so that it cannot overflow.
    scale: f64,
    sum: f64,
    weight: u64,
    first: f64,
    last: f64,
    pure: bool,
}

impl Open {
    fn new(limit: u64) -> Self {
        let scale = (limit as f64).recip();
        Self { limit, scale, sum: 0.0, weight: 0, first: 0.0, last: 0.0, pure: true }
    }

    fn room(&self) -> u64 {
        self.limit.saturating_sub(self.weight)
    }

    #[inline(always)]
    fn take(&mut self, part: Centroid) {
        if self.weight == 0 {
            self.first = part.mean;
        }
        self.sum += part.mean * (part.weight as f64 * self.scale);
        self.weight += part.weight;
        self.last = part.mean;
        self.pure &= part.pure;
    }

    fn close(self) -> Centroid {
        let mean = (self.sum / (self.weight as f64 * self.scale)).max(self.first).min(self.last);
        Centroid { mean: mean + 0.0, weight: self.weight, pure: self.pure && self.first == self.last }
    }
}
