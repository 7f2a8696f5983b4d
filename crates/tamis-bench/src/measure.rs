//! What every suite shares: the choice of cases, timing in turns, and the printed table.

use std::time::Instant;

use comfy_table::{CellAlignment, Table, presets};

/// Which cases to run, and how often.
#[derive(clap::Args)]
pub struct Plan {
    /// Run only the cases whose titles hold all of these words
    #[arg(long, global = true, value_name = "WORD,WORD", value_delimiter = ',')]
    only: Vec<String>,
    /// How many times to run each contender
    #[arg(long, global = true, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: u32,
}

impl Plan {
    pub fn includes(&self, title: &str) -> bool {
        self.only.iter().all(|word| title.contains(word.as_str()))
    }
}

/// The timings of one contender at one task.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, sample: f64) {
        self.0.push(sample);
    }

    /// Runs `work`, and records the nanoseconds that it took for each of its `items`.
    pub fn time<R>(&mut self, items: usize, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = std::hint::black_box(work());
        self.push(start.elapsed().as_secs_f64() * 1e9 / items as f64);
        result
    }

    /// The mean of each `len` samples in a row.
    pub fn means_of(&self, len: usize) -> Self {
        Self(self.0.chunks(len).map(|run| run.iter().sum::<f64>() / run.len() as f64).collect())
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    pub fn worst(&self) -> f64 {
        self.0.iter().copied().fold(f64::MIN, f64::max)
    }

    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
    }

    /// The median, and how many times as large it is as that of `base`.
    pub fn beside(&self, base: &Self) -> String {
        format!("{:.2} ({:.2}x)", self.median(), self.median() / base.median())
    }
}

/// Prints a Markdown table whose first column holds names and whose others hold figures.
pub fn print_table(title: &str, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header(header).add_rows(rows);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    println!("{title}\n\n{table}\n");
}

pub fn percent(share: f64) -> String {
    format!("{:.3}%", 100.0 * share)
}
