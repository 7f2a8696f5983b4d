//! Sorts the buffer, which is most of the work of a t-digest.

const DIGIT_BITS: u32 = 10;
const DIGITS: usize = 1 << DIGIT_BITS;

/// Two passes of a radix sort order the values by the top 20 bits of their range, and a comparison
/// sort finishes the few that share those.
pub(super) fn sort(values: &mut [i64]) {
    if values.len() < DIGITS / 2 {
        return values.sort_unstable();
    }
    let (min, max) =
        values.iter().fold((i64::MAX, i64::MIN), |(min, max), &value| (min.min(value), max.max(value)));
    let shift = (u64::BITS - max.abs_diff(min).leading_zeros()).saturating_sub(2 * DIGIT_BITS);
    let top = |value: i64| (value.wrapping_sub(min) as u64 >> shift) as usize;
    let digits = |value: i64| [top(value) % DIGITS, top(value) / DIGITS % DIGITS];
    let mut places = [[0u32; 2]; DIGITS];
    for [low, high] in values.iter().map(|&value| digits(value)) {
        places[low][0] += 1;
        places[high][1] += 1;
    }
    places.iter_mut().fold([0, 0], |before, place| {
        let [low, high] = std::mem::replace(place, before);
        [before[0] + low, before[1] + high]
    });
    let mut deal = |from: &[i64], to: &mut [i64], pass: usize| {
        for &value in from {
            let place = &mut places[digits(value)[pass]][pass];
            to[*place as usize] = value;
            *place += 1;
        }
    };
    let mut spare = vec![0; values.len()];
    deal(values, &mut spare, 0);
    deal(&spare, values, 1);
    let mut at = 1;
    while at < values.len() {
        if values[at - 1] > values[at] {
            let shared = top(values[at]);
            let start = at - values[..at].iter().rev().take_while(|&&value| top(value) == shared).count();
            at += values[at..].iter().take_while(|&&value| top(value) == shared).count();
            values[start..at].sort_unstable();
        }
        at += 1;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_a_comparison_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in 0..64 {
            let mut values = Vec::from_iter((0..1500).map(|_| random.i64(..) >> random.u32(bits..64)));
            let mut expected = values.clone();
            expected.sort_unstable();
            super::sort(&mut values);
            assert_eq!(values, expected);
        }
    }
}
