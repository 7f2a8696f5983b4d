//! The median of some rows' estimates, and how far it can stray.

/// The middle one of an odd number of estimates.
pub(super) fn median(mut estimates: impl AsMut<[i128]>) -> i128 {
    let estimates = estimates.as_mut();
    *estimates.select_nth_unstable(estimates.len() / 2).1
}

/// How many of one row's standard deviations the median of `depth` rows is within, except with
/// probability `doubt`, whatever the data.
///
/// By Chebyshev's inequality a row is beyond k deviations with probability at most 1/k², and the
/// median is only if most rows are.
pub(super) fn reach(depth: usize, doubt: f64) -> f64 {
    let most_stray = |chance: f64| {
        let (mut term, mut sum) = (chance.powi(depth as i32), 0.0);
        for rows in (depth / 2 + 1..=depth).rev() {
            sum += term;
            term *= rows as f64 / (depth - rows + 1) as f64 * (1.0 - chance) / chance;
        }
        sum
    };
    let (mut safe, mut unsafe_from) = (doubt, 0.5);
    for _ in 0..30 {
        let chance = f64::midpoint(safe, unsafe_from);
        *(if most_stray(chance) <= doubt { &mut safe } else { &mut unsafe_from }) = chance;
    }
    safe.sqrt().recip()
}

#[test]
fn reach_matches_the_binomial_tail() {
    assert!((reach(1, 0.01) - 10.0).abs() < 1e-6);
    // Three or more of five rows, each with a chance of 1 in 9.
    assert!((reach(5, 681.0 / 59_049.0) - 3.0).abs() < 1e-6);
}
