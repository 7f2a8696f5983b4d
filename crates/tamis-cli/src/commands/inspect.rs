//! `tamis inspect`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use tamis::{Fact, Facts};
use tamis_query::Saved;

use crate::flags::SecretFile;
use crate::output::screen::{FAINT, Grid, Line, PLAIN};
use crate::output::text::{grouped, rounded};
use crate::output::{Cell, Output, Record, Report, Screen, Stdout};

/// Check a saved summary and describe it
#[derive(clap::Args)]
pub struct Args {
    /// A summary from --save, `filter build` or `merge`
    file: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    secret: SecretFile,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let mut summary = Saved::load(&self.file, self.secret.read()?.as_ref())?;
        summary.verify()?;
        let hashing = summary.hashing();
        let mut facts = vec![
            ("kind", Fact::Text(summary.kind().into())),
            ("bytes", Fact::Count(self.file.metadata()?.len())),
        ];
        facts.extend(summary.facts());
        facts.extend([
            ("seed", Fact::Count(hashing.seed())),
            ("secret", Fact::Flag(hashing.secret().is_some())),
        ]);
        Ok(self.output.write(&Description(facts), out)?)
    }
}

struct Description(Facts);

fn cell(fact: &Fact) -> Cell {
    match fact {
        Fact::Count(count) => (*count).into(),
        Fact::Number(number) => (*number).into(),
        Fact::Flag(flag) => (*flag).into(),
        Fact::Text(text) => text.as_str().into(),
    }
}

impl Report for Description {
    fn columns(&self) -> Vec<&'static str> {
        vec!["name", "value"]
    }

    fn rows(&self) -> impl Iterator<Item = Record> {
        self.0.iter().map(|(name, fact)| Record::default().with("name", *name).with("value", cell(fact)))
    }

    fn object(&self) -> impl Serialize {
        self.0.iter().fold(Record::default(), |object, (name, fact)| object.with(name, cell(fact)))
    }

    fn draw(&self, screen: Screen) -> Vec<Line> {
        let values = self.0.iter().map(|(_, fact)| match fact {
            Fact::Count(count) => grouped(count),
            Fact::Number(rate) if rate.abs() < 1.0 => rounded(*rate, 3).to_string(),
            Fact::Number(number) => {
                grouped(format!("{number:.3}").trim_end_matches('0').trim_end_matches('.'))
            }
            Fact::Flag(flag) => if *flag { "yes" } else { "no" }.into(),
            Fact::Text(text) => text.clone(),
        });
        let grid = Grid::default()
            .text("", self.0.iter().map(|(name, _)| Line::new(FAINT, name.replace('_', " "))))
            .text("", values.map(|value| Line::new(PLAIN, value)));
        grid.lines(screen.width).split_off(1)
    }
}
