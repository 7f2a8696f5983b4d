//! Bars and timelines, each one line high.

use super::screen::{CHART, FAINT, Grid, Line};

const LEVELS: [&str; 6] = ["▁", "▂", "▃", "▄", "▅", "▆"];
const SHORTEST_BAR: usize = 10;
const LONGEST_BAR: usize = 40;

/// A bar that is `share` of `width` long, and never empty for a share above zero.
pub fn bar(share: f64, width: usize) -> Line {
    let halves = (share.clamp(0.0, 1.0) * 2.0 * width as f64).ceil() as usize;
    Line::new(CHART, "━".repeat(halves / 2) + &"╸".repeat(halves % 2))
}

/// The lines of `grid`, each with a bar for its value if there are several to compare.
pub fn with_bars(mut grid: Grid, values: impl Iterator<Item = f64> + Clone, width: usize) -> Vec<Line> {
    if values.clone().nth(1).is_none() {
        return grid.lines(width);
    }
    let room = grid.make_room(width, SHORTEST_BAR).min(LONGEST_BAR);
    let largest = values.clone().fold(f64::MIN_POSITIVE, f64::max);
    grid.text("", values.map(|value| bar(value / largest, room))).lines(width)
}

/// The columns that a timeline of `span` periods takes, given `room`: as many for each period.
pub fn timeline_width(span: u64, room: usize) -> usize {
    match usize::try_from(span) {
        Ok(span @ 1..) if span <= room => span * (room / span).min(4),
        _ => room,
    }
}

/// Which of `span` periods were `seen`, counted from 0. Where a column stands for several
/// periods, its height is the share of them.
pub fn timeline(seen: impl Iterator<Item = u64>, span: u64, width: usize) -> Line {
    let seen: Vec<_> = seen.collect();
    let start = |column: usize| (column as u128 * u128::from(span) / width as u128) as u64;
    (0..width).fold(Line::default(), |line, column| {
        let (from, to) = (start(column), start(column + 1).max(start(column) + 1));
        match seen.partition_point(|&period| period < to) - seen.partition_point(|&period| period < from) {
            0 => line.and(FAINT, "·"),
            hits => line.and(CHART, LEVELS[hits * (LEVELS.len() - 1) / (to - from) as usize]),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(seen: &[u64], span: u64, room: usize) -> String {
        let line = timeline(seen.iter().copied(), span, timeline_width(span, room));
        anstream::adapter::strip_str(&line.to_string()).to_string()
    }

    #[test]
    fn a_timeline_stretches_or_folds_its_periods() {
        assert_eq!(drawn(&[0, 3], 4, 5), "▆··▆");
        assert_eq!(drawn(&[1], 3, 7), "··▆▆··");
        assert_eq!(drawn(&[0, 1, 2, 3, 4, 5, 11], 16, 4), "▆▃▂·");
    }
}
