//! Everything that the commands print: answers on standard output, notes on standard error.

pub mod answer;
pub mod chart;
pub mod notes;
pub mod screen;
pub mod status_line;
mod stdout;
mod table;
pub mod text;

use std::io::{self, Write};

use serde::Serialize;
use terminal_size::{Height, Width};

use screen::Line;
pub use stdout::Stdout;
pub use table::{Cell, Record, Streamed};

/// The forms of `--output`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    Table,
    Plain,
    Csv,
    Json,
}

/// How an answer is written.
#[derive(clap::Args)]
pub struct Output {
    /// The form of the answer [default: table on a terminal, else plain]
    #[arg(long = "output", value_name = "FORM")]
    form: Option<Form>,
}

/// The size of the terminal, in characters.
#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub height: usize,
}

impl Screen {
    /// That of standard output, or a usual one.
    pub fn current() -> Self {
        let (Width(width), Height(height)) =
            terminal_size::terminal_size_of(io::stdout()).unwrap_or((Width(100), Height(50)));
        Self { width: width.into(), height: height.into() }
    }
}

/// An answer that can be written in every form.
pub trait Report {
    /// The columns of `csv`.
    fn columns(&self) -> Vec<&'static str>;

    /// The columns of `plain`.
    fn plain_columns(&self) -> Vec<&'static str> {
        self.columns()
    }

    /// The rows of `plain` and `csv`.
    fn rows(&self) -> impl Iterator<Item = Record>;

    /// The object of `json`.
    fn object(&self) -> impl Serialize;

    /// The lines of `table`.
    fn draw(&self, screen: Screen) -> Vec<Line>;
}

impl Output {
    fn form(&self, out: &Stdout) -> Form {
        self.form.unwrap_or(if out.is_terminal() { Form::Table } else { Form::Plain })
    }

    /// Whether the answer will be a table.
    pub fn is_table(&self, out: &Stdout) -> bool {
        matches!(self.form(out), Form::Table)
    }

    /// Writes `report` in the form asked for, or else in the one that suits `out`.
    pub fn write(&self, report: &impl Report, out: &mut Stdout) -> io::Result<()> {
        match self.form(out) {
            Form::Table => out.show(&report.draw(Screen::current())),
            Form::Plain => table::write_plain(out, &report.plain_columns(), report.rows()),
            Form::Csv => table::write_csv(out, &report.columns(), report.rows()),
            Form::Json => table::write_json(out, &report.object()),
        }?;
        out.flush()
    }
}
