//! `tamis compare`.

use anyhow::Result;
use tamis_query::{Answer, CompareQuery, CompareRow, Data, Grouping};

use super::sides::Sides;
use crate::flags::RecordKey;
use crate::output::answer::{View, rows};
use crate::output::screen::{FAINT, Grid, Line, PLAIN};
use crate::output::text::rounded;
use crate::output::{Cell, Record, Stdout, notes};

/// Count the keys that two inputs have and share, and the size of their join
#[derive(clap::Args)]
#[command(override_usage = "tamis compare [OPTIONS] A B")]
pub struct Args {
    #[command(flatten)]
    key: RecordKey,
    /// The key in B, if it has another name or place there [default: as --key]
    #[arg(long, value_name = "FIELD")]
    key_b: Option<String>,
    #[command(flatten)]
    sides: Sides,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let paths = self.sides.two("Name A and B, each a file or a folder.")?;
        let query = CompareQuery { keys: [self.key.key.clone(), self.key_b.or(self.key.key)] };
        let sides = [0, 1].map(|side| (paths[side], self.sides.reading.options(&[&query.keys[side]])));
        let ask = |inputs: &[Data], settings: &_| query.run([&inputs[0], &inputs[1]], settings);
        self.sides.answer(&sides, &Grouping::default(), ask, CompareView, out)
    }
}

/// The value and the bounds as decimal text. On a screen, a share has `few_digits`.
fn figures(row: &CompareRow, few_digits: bool) -> [String; 3] {
    [row.estimate.value, row.estimate.lower, row.estimate.upper].map(|figure| match row.digits {
        Some(digits) => digits.to_string(),
        None if few_digits && figure < 1.0 => rounded(figure, 4).to_string(),
        None => figure.to_string(),
    })
}

struct CompareView;

impl View for CompareView {
    type Row = CompareRow;
    const COLUMNS: &[&str] = &["measure", "value", "lower", "upper"];
    const PLAIN: &[&str] = &["measure", "value"];

    fn record(&self, row: &CompareRow, _: &Answer<CompareRow>) -> Record {
        let [value, lower, upper] = figures(row, false).map(Cell::Number);
        Record::default()
            .with("measure", row.measure)
            .with("value", value)
            .with("lower", lower)
            .with("upper", upper)
    }

    fn draw(&self, grid: Grid, answer: &Answer<CompareRow>, width: usize) -> Vec<Line> {
        const MEANINGS: [&str; 6] = [
            "keys in A",
            "keys in B",
            "keys in A and B",
            "keys in A or B",
            "both / either",
            "pairs of records with one key",
        ];
        let all = rows(answer).map(|(_, row)| (row, figures(row, true)));
        grid.text("measure", all.clone().map(|(row, _)| Line::new(PLAIN, row.measure)))
            .figures(
                "value",
                all.clone().map(|(row, [value, ..])| Line::figure(value, row.estimate.is_exact())),
            )
            .figures("99% bounds", all.clone().map(|(_, [_, lower, upper])| Line::bounds(lower, upper)))
            .text("", all.zip(MEANINGS).map(|(_, meaning)| Line::new(FAINT, meaning)))
            .lines(width)
    }

    fn notes(&self, answer: &Answer<CompareRow>) {
        if !answer.records_known {
            notes::note("there is no join size, since a saved set does not count its keys' records");
        }
    }
}
