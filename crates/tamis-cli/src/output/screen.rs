//! Styled lines, and columns of them that fit a terminal's width.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::text::{grouped, visible};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const CHART: Style = AnsiColor::Cyan.on_default();
pub const ESTIMATE: Style = AnsiColor::Yellow.on_default();

/// Blanks between two columns.
const GAP: usize = 2;
/// No column is squeezed below this.
const NARROWEST: usize = 10;

/// Styled text on one line. Whatever goes in is escaped, so none of it can steer the terminal.
#[derive(Clone, Default)]
pub struct Line(Vec<(Style, String)>);

impl Line {
    pub fn new(style: Style, text: impl AsRef<[u8]>) -> Self {
        Self::default().and(style, text)
    }

    /// A key, with a faint mark between the fields of a composite one.
    pub fn key(style: Style, key: &[u8]) -> Self {
        Self::joined(key.split(|&byte| byte == b'\t').map(|field| Self::new(style, field)), " ⇥ ")
    }

    /// A number, marked with `~` unless it is exact.
    pub fn figure(number: impl Display, exact: bool) -> Self {
        Self::marked(PLAIN, grouped(number), exact)
    }

    /// The text of a figure, marked with `~` unless it is exact.
    pub fn marked(style: Style, text: String, exact: bool) -> Self {
        if exact { Self::new(style, text) } else { Self::new(ESTIMATE, format!("~{text}")) }
    }

    /// The range that a figure lies in, or nothing if it is exact.
    pub fn bounds<T: Display + PartialEq>(lower: T, upper: T) -> Self {
        if lower == upper {
            return Self::default();
        }
        Self::new(FAINT, format!("{} to {}", grouped(lower), grouped(upper)))
    }

    /// `parts` with a faint `separator` between them.
    pub fn joined(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        parts.into_iter().reduce(|line, part| line.and(FAINT, separator).then(part)).unwrap_or_default()
    }

    pub fn and(mut self, style: Style, text: impl AsRef<[u8]>) -> Self {
        let text = visible(text.as_ref(), &[]);
        match self.0.last_mut() {
            Some((last, before)) if *last == style => before.push_str(&text),
            _ => self.0.push((style, text)),
        }
        self
    }

    pub fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// The columns that it takes on a terminal.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// At most `width` columns of it, with an ellipsis where it is cut.
    pub fn cut(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut room = width.saturating_sub(1);
        for (_, text) in &mut self.0 {
            let (kept, used) = text.unicode_truncate(room);
            room = if kept.len() < text.len() { 0 } else { room - used };
            text.truncate(kept.len());
        }
        self.and(FAINT, "…")
    }

    fn trimmed(mut self) -> Self {
        while self.0.pop_if(|(_, text)| text.trim().is_empty()).is_some() {}
        self
    }

    fn blank(width: usize) -> Self {
        Self::new(PLAIN, " ".repeat(width))
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(style, text)| write!(f, "{style}{text}{style:#}"))
    }
}

/// Columns side by side. When they are too wide, the widest text gives way, never a figure.
#[derive(Default)]
pub struct Grid {
    columns: Vec<Column>,
}

struct Column {
    /// The title, then a cell for each row.
    cells: Vec<Line>,
    width: usize,
    is_figure: bool,
}

impl Grid {
    /// Adds a column of text, unless all its cells are empty.
    pub fn text(self, title: &str, cells: impl IntoIterator<Item = Line>) -> Self {
        self.column(Line::new(FAINT, title), cells, false)
    }

    /// Adds a column of figures, unless all its cells are empty.
    pub fn figures(self, title: &str, cells: impl IntoIterator<Item = Line>) -> Self {
        self.column(Line::new(FAINT, title), cells, true)
    }

    fn column(mut self, title: Line, cells: impl IntoIterator<Item = Line>, is_figure: bool) -> Self {
        let cells: Vec<_> = std::iter::once(title).chain(cells).collect();
        if let Some(width @ 1..) = cells[1..].iter().map(Line::width).max() {
            self.columns.push(Column { width: width.max(cells[0].width()), cells, is_figure });
        }
        self
    }

    /// The columns that it takes, with a gap after the last.
    fn width(&self) -> usize {
        self.columns.iter().map(|column| column.width + GAP).sum()
    }

    /// Narrows the text until `spare` of `width` columns are left, or as far as it can.
    /// Returns the room that one more column would have.
    pub fn make_room(&mut self, width: usize, spare: usize) -> usize {
        let text = self.columns.iter_mut().filter(|column| !column.is_figure);
        text.for_each(|column| column.width = column.width.min(width));
        while self.width() + spare > width {
            let text = self.columns.iter_mut().filter(|column| !column.is_figure);
            match text.max_by_key(|column| column.width) {
                Some(widest) if widest.width > NARROWEST => widest.width -= 1,
                _ => break,
            }
        }
        width.saturating_sub(self.width())
    }

    /// The titles and the rows, within `width` columns.
    pub fn lines(mut self, width: usize) -> Vec<Line> {
        self.make_room(width + GAP, 0);
        let mut lines = vec![Line::default(); self.columns.first().map_or(0, |column| column.cells.len())];
        for Column { cells, width, is_figure } in self.columns {
            for (line, cell) in lines.iter_mut().zip(cells) {
                let cell = cell.cut(width);
                let slack = width.saturating_sub(cell.width());
                let before = if is_figure { slack } else { 0 };
                line.0.extend(Line::blank(before).then(cell).then(Line::blank(slack - before + GAP)).0);
            }
        }
        lines.into_iter().map(Line::trimmed).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_text_gives_way_and_figures_stay_whole() {
        let keys = ["日本語のとても長い名前です", "a"].map(|key| Line::key(PLAIN, key.as_bytes()));
        let counts = [Line::figure(1_234_567, false), Line::figure(5, true)];
        let lines = Grid::default().text("key", keys).figures("count", counts).lines(24);
        let text = |line: &Line| anstream::adapter::strip_str(&line.to_string()).to_string();
        let expected = ["key                count", "日本語のと…   ~1,234,567", "a                      5"];
        assert_eq!(lines.iter().map(text).collect::<Vec<_>>(), expected);
    }
}
