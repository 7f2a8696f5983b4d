//! The flags that define a monitor.

use anyhow::{Context, Result};
use tamis_query::monitor::{Definition, FunctionName, KeyRange, Length, ProtocolName};

use crate::flags::{Parsing, RecordKey, Time, number, one_of, rate};
use crate::output::notes;

/// What is watched, why, and how records are read.
#[derive(clap::Args)]
#[command(next_help_heading = "Figure")]
pub struct Watched {
    /// The figure
    #[arg(long, value_name = "F", value_parser = one_of(FunctionName::ALL, FunctionName::name))]
    pub function: Option<FunctionName>,
    /// What alerts and metrics call it [default: the function]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    key: RecordKey,
    /// The number, for sum, mean, variance and quantile
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    /// A test, written as for --where: once for ratio and join, twice for mutual-information
    #[arg(long = "if", value_name = "TEST")]
    tests: Vec<String>,
    /// Which quantile [default: 0.5]
    #[arg(short, long, value_name = "Q", value_parser = rate())]
    quantile: Option<f64>,
    /// The integer keys that range counts, both ends included
    #[arg(long, value_name = "LO..HI", allow_hyphen_values = true)]
    range: Option<KeyRange>,
    /// The share of the records from which top lists a key [default: 0.01]
    #[arg(long, value_name = "SHARE", value_parser = rate())]
    min_share: Option<f64>,
    /// The counters in a row of the sketch of self-join, join and range [default: 1024]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// The rows of that sketch, an odd number [default: 7]
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// The buckets that entropy hashes keys into [default: 256]
    #[arg(long, value_name = "N")]
    buckets: Option<usize>,
    /// The seed of the hash [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Count only the records of the latest stretch of time, such as 5m or 1h [default: all]
    #[arg(long, value_name = "LENGTH")]
    window: Option<Length>,
    #[command(flatten)]
    time: Time,
    #[command(flatten)]
    goal: Goal,
    #[command(flatten)]
    parsing: Parsing,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Goal")]
struct Goal {
    /// Track the figure within this share of itself
    #[arg(long, value_name = "SHARE", value_parser = rate())]
    error: Option<f64>,
    /// Track it within this much; with --error too, the larger counts
    #[arg(long, value_name = "X", value_parser = above_zero())]
    absolute_error: Option<f64>,
    /// Alert when the figure is above this
    #[arg(long, value_name = "X", allow_negative_numbers = true, value_parser = finite())]
    above: Option<f64>,
    /// Alert when the figure is below this
    #[arg(long, value_name = "X", allow_negative_numbers = true, value_parser = finite())]
    below: Option<f64>,
    /// Within this of the threshold, an alert may be in either state; for a quantile it is a share of the
    /// records [default: 5% of the threshold, or of a share's distance from the nearer of 0 and 1]
    #[arg(long, value_name = "B", value_parser = above_zero())]
    band: Option<f64>,
    /// How the guarantee is kept [default: fgm]
    #[arg(long, value_name = "P", value_parser = ProtocolName::ALL.map(ProtocolName::name))]
    protocol: Option<String>,
}

fn finite() -> impl Fn(&str) -> Result<f64> + Clone {
    number("a number", f64::is_finite)
}

fn above_zero() -> impl Fn(&str) -> Result<f64> + Clone {
    number("a number above 0", |number| number > 0.0 && number.is_finite())
}

impl Watched {
    /// `--protocol` as it was typed.
    pub fn protocol(&self) -> Option<&str> {
        self.goal.protocol.as_deref()
    }

    /// The definition, not yet checked. Flags that have no effect on it get a note.
    pub fn definition(&self) -> Result<Definition> {
        let Goal { error, absolute_error, above, below, band, .. } = self.goal;
        let protocol = ProtocolName::ALL.into_iter().find(|one| Some(one.name()) == self.protocol());
        let definition = Definition {
            name: self.name.clone(),
            function: self.function.context("name the figure with --function")?,
            key: self.key.key.clone(),
            value: self.value.clone(),
            time: self.time.time.clone(),
            tests: self.tests.clone(),
            quantile: self.quantile,
            range: self.range,
            min_share: self.min_share,
            width: self.width,
            depth: self.depth,
            buckets: self.buckets,
            seed: self.seed,
            error,
            absolute_error,
            above,
            below,
            band,
            window: self.window,
            protocol: protocol.unwrap_or_default(),
            ..Definition::default()
        };
        note_unused(&definition);
        Ok(definition.with_options(self.parsing.options(&[])))
    }
}

/// Tells of the parts of `definition` that have no effect.
pub fn note_unused(definition: &Definition) {
    for flag in definition.unused() {
        notes::note(format_args!("{flag} has no effect on this monitor of the {}", definition.label()));
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    fn typed(line: &str) -> Definition {
        let command = Watched::augment_args(clap::Command::new("").no_binary_name(true));
        Watched::from_arg_matches(&command.get_matches_from(line.split(' '))).unwrap().definition().unwrap()
    }

    #[test]
    fn toml_and_json_have_the_names_of_the_flags() {
        let file = "function = 'join'\nif = 'a=1'\nwhere = ['b=2']\nabsolute-error = 5\nwindow = '60m'\n\
                    format = 'csv'\ndelimiter = ';'\nprotocol = 'spheres'";
        let flags = "--function join --if a=1 --where b=2 --absolute-error 5 --window 1h --format csv \
                     --delimiter ; --protocol spheres";
        let definition = typed(flags);
        assert_eq!(toml::from_str::<Definition>(file).unwrap(), definition);
        let json = serde_json::to_value(&definition).unwrap();
        assert_eq!(serde_json::from_value::<Definition>(json.clone()).unwrap(), definition);

        let command = Watched::augment_args(clap::Command::new(""));
        let mut flags: Vec<_> = command.get_arguments().filter_map(|flag| flag.get_long()).collect();
        let mut members: Vec<_> = json.as_object().unwrap().keys().collect();
        flags.sort();
        members.sort();
        assert_eq!(members, flags);
        let refusal = toml::from_str::<Definition>("function = 'count'\neror = 0.1").unwrap_err();
        assert!(refusal.to_string().contains("unknown field `eror`"));
    }

    #[test]
    fn panes_divide_the_window_and_are_enough_for_the_error() {
        for (goal, panes) in [
            ("--error 0.1 --window 1h", 40),
            ("--error 0.07 --window 1d", 60),
            ("--error 0.01 --window 1m", 60),
            ("--error 0.1 --window 1009s", 1009),
            ("--above 100 --window 1h", 80),
            ("--above 100 --band 1 --window 1h", 400),
        ] {
            let definition = typed(&format!("--function count {goal}"));
            assert_eq!(definition.monitor().unwrap().panes(), Some(panes), "{goal}");
            let window = definition.window_seconds().unwrap();
            assert_eq!([-1, window].map(|time| definition.pane_at(time)), [-1, panes.into()]);
        }
    }
}
