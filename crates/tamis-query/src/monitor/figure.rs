//! From a definition to its monitor: the checks, the defaults, and the figure in words.

use tamis::sketch::CounterGrid;
use tamis_monitor::function::{Information, Linear, Quantile, Sketch, Variance};
use tamis_monitor::{Event, Goal, Monitor, Protocol};

use super::FunctionName::{self, *};
use super::{Definition, KeyRange, ProtocolName};
use crate::{Error, Result};

/// The default band, as a part of the threshold.
const BAND: f64 = 0.05;

fn require(holds: bool, rule: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Usage(rule.into())) }
}

impl Definition {
    /// The monitor, or what is wrong with the definition.
    pub fn monitor(&self) -> Result<Monitor> {
        self.check_fields()?;
        let (goal, precision) = (self.goal()?, self.precision());
        let grid = || CounterGrid::new(self.width.unwrap_or(1024), self.depth.unwrap_or(7));
        let monitor = match self.function {
            Count => Monitor::new(Linear::count(), goal),
            Sum => Monitor::new(Linear::sum(), goal),
            Ratio if !self.uses_value() => Monitor::new(Linear::share(), goal),
            Mean | Ratio => Monitor::new(Linear::mean(), goal),
            FunctionName::Variance => Monitor::new(Variance, goal),
            FunctionName::Quantile => {
                match self.above.or(self.below.map(|limit| limit - 1.0 / Event::UNIT)) {
                    Some(limit) => Monitor::new(Linear::share_up_to(limit)?, goal),
                    // An absolute error says nothing of the relative one, so it gets the finest buckets.
                    None => Monitor::new(
                        Quantile::new(self.rank(), self.error.map_or(1e-6, |error| error / 4.0))?,
                        goal,
                    ),
                }
            }
            Distinct => Monitor::distinct((precision / 6.0).clamp(0.0025, 0.02), goal),
            Entropy => Monitor::new(Information::entropy(self.bucket_count())?, goal),
            Top => Monitor::top(self.min_share.unwrap_or(0.01), goal),
            SelfJoin => Monitor::new(Sketch::self_join(grid()?)?, goal),
            Join => Monitor::new(Sketch::join(grid()?)?, goal),
            Range => {
                let (keys, hashing) =
                    (self.range.iter().flat_map(|&KeyRange(lo, hi)| lo..=hi), self.hashing());
                Monitor::new(Sketch::range(grid()?, keys.map(|key| hashing.hash(key)))?, goal)
            }
            MutualInformation => Monitor::new(Information::mutual(), goal),
        }?;
        let monitor = monitor.with_protocol(match self.protocol {
            ProtocolName::Fgm => Protocol::default(),
            ProtocolName::Geometric => Protocol::Geometric,
            ProtocolName::Spheres => Protocol::Spheres,
            ProtocolName::Periodic => Protocol::Periodic,
        })?;
        Ok(match self.window_seconds().zip(self.pane_seconds()) {
            Some((window, pane)) => monitor.with_window((window / pane) as u32)?,
            None => monitor,
        })
    }

    fn check_fields(&self) -> Result<()> {
        let (tests, needs) = match self.function {
            Ratio if self.tests.is_empty() && self.value.is_some() => (0, ""),
            Ratio => (1, "one --if, such as --if 'status>=500', or --value for a mean"),
            Join => (1, "one --if, which the records of one side pass and those of the other fail"),
            MutualInformation => (2, "--if twice, such as --if 'ms>100' --if 'status>=500'"),
            _ => (0, "no --if; --where leaves records out"),
        };
        let function = self.function.name();
        require(self.tests.len() == tests, format!("{function} takes {needs}"))?;
        require(self.value.is_some() || !self.uses_value(), format!("{function} needs --value FIELD"))?;
        require(self.range.is_some() || self.function != Range, "range needs --range LO..HI")?;
        for (flag, share) in [("-q", self.quantile), ("--min-share", self.min_share)] {
            require(share.is_none_or(is_share), format!("{flag} must be above 0 and below 1"))?;
        }
        require(
            self.name().chars().any(|letter| !letter.is_whitespace()),
            "a monitor's name cannot be empty",
        )?;
        require(!(self.no_header && self.header == Some(true)), "give header or no-header, not both")?;
        let mut marks = self.delimiter.iter().chain(&self.decimal);
        require(marks.all(char::is_ascii), "--delimiter and --decimal take one ASCII character")?;
        Ok(self.options().check(&self.request())?)
    }

    fn goal(&self) -> Result<Goal> {
        let goals = [self.error.or(self.absolute_error), self.above, self.below];
        require(
            goals.iter().flatten().count() == 1,
            "give one goal: --error or --absolute-error to track the figure, or --above or --below for an alert",
        )?;
        let Some((threshold, room)) = self.threshold() else {
            let (relative, absolute) = (self.error.unwrap_or(0.0), self.absolute_error.unwrap_or(0.0));
            return Ok(Goal::Track { relative, absolute });
        };
        let band = self.band.unwrap_or(BAND * room);
        if self.function == FunctionName::Quantile {
            let rule =
                "the --band of a quantile is a share of the records, and must be below both q and 1 - q";
            require(band < room, rule)?;
        } else if self.is_share() {
            require(
                is_share(threshold),
                "the threshold is a share, above 0 and below 1, such as 0.05 for 5%",
            )?;
        }
        let most = (self.bucket_count() as f64).ln();
        require(
            self.function != Entropy || threshold < most,
            format!("the entropy of {} buckets is at most {most:.3}; raise --buckets", self.bucket_count()),
        )?;
        require(room != 0.0 || self.band.is_some(), "a threshold of 0 needs --band")?;
        // The higher a quantile, the fewer values are within a limit.
        Ok(match self.above.is_some() != (self.function == FunctionName::Quantile) {
            true => Goal::Above { threshold, band },
            false => Goal::Below { threshold, band },
        })
    }

    /// Whether the figure of an alert is between 0 and 1.
    fn is_share(&self) -> bool {
        matches!(self.function, Top | FunctionName::Quantile)
            || (self.function == Ratio && !self.uses_value())
    }

    /// The threshold of an alert, and its distance from 0, or for a share from the nearer of 0 and 1.
    fn threshold(&self) -> Option<(f64, f64)> {
        let given = self.above.or(self.below)?;
        let threshold = if self.function == FunctionName::Quantile { self.rank() } else { given };
        Some((threshold, if self.is_share() { threshold.min(1.0 - threshold) } else { threshold.abs() }))
    }

    /// The relative error that the goal allows, as far as it is known beforehand.
    pub(super) fn precision(&self) -> f64 {
        let of_band = || self.band.zip(self.threshold()).map(|(band, (_, room))| band / room);
        self.error.or_else(of_band).filter(|&error| is_share(error)).unwrap_or(BAND)
    }

    fn rank(&self) -> f64 {
        self.quantile.unwrap_or(0.5)
    }

    fn bucket_count(&self) -> usize {
        self.buckets.unwrap_or(256)
    }

    /// The flags that were given and have no effect on this function and goal.
    pub fn unused(&self) -> Vec<&'static str> {
        let (function, is_alert) = (self.function, self.threshold().is_some());
        let is_sketch = matches!(function, SelfJoin | Join | Range);
        let flags = [
            ("--key", self.key.is_some(), self.uses_key()),
            ("--seed", self.seed.is_some(), self.uses_key()),
            ("--value", self.value.is_some(), self.uses_value()),
            ("-q", self.quantile.is_some(), function == FunctionName::Quantile),
            ("--range", self.range.is_some(), function == Range),
            ("--min-share", self.min_share.is_some(), function == Top && !is_alert),
            ("--width", self.width.is_some(), is_sketch),
            ("--depth", self.depth.is_some(), is_sketch),
            ("--buckets", self.buckets.is_some(), function == Entropy),
            ("--band", self.band.is_some(), is_alert),
        ];
        flags.into_iter().filter(|&(_, is_given, is_used)| is_given && !is_used).map(|flag| flag.0).collect()
    }

    /// What the figure is, in words.
    pub fn label(&self) -> String {
        let (key, value) =
            (self.key.as_deref().unwrap_or("record"), self.value.as_deref().unwrap_or("value"));
        let (tests, rank) = (self.tests.join(" and "), self.rank());
        let figure = match self.function {
            Count => "count of records".into(),
            Ratio if !self.uses_value() => format!("share of records with {tests}"),
            Mean | Ratio => format!("mean of {value}"),
            Sum | FunctionName::Variance => format!("{} of {value}", self.function.name()),
            FunctionName::Quantile => match (self.above, self.below) {
                (Some(limit), _) => format!("share of records with {value}<={limit}"),
                (_, Some(limit)) => format!("share of records with {value}<{limit}"),
                _ => format!("{rank} quantile of {value}"),
            },
            Distinct => format!("distinct count of {key}"),
            Entropy => format!("entropy in nats of {key} hashed into {} buckets", self.bucket_count()),
            Top => format!("share of the most frequent {key}"),
            SelfJoin => format!("self-join size of {key}"),
            Join => format!("size of the join on {key} of the records with and without {tests}"),
            Range => {
                let range = self.range.map(|range| range.to_string()).unwrap_or_default();
                format!("sketched count of records with {key} in {range}")
            }
            MutualInformation => format!("mutual information in nats of {tests}"),
        };
        let window = self.window.map(|window| format!(" over {window}")).unwrap_or_default();
        let meaning = match (self.function, self.above, self.below) {
            (FunctionName::Quantile, Some(limit), _) => {
                format!(" (under {rank} when the {rank} quantile is above {limit})")
            }
            (FunctionName::Quantile, _, Some(limit)) => {
                format!(" ({rank} or more when the {rank} quantile is below {limit})")
            }
            _ => String::new(),
        };
        figure + &window + &meaning
    }
}

fn is_share(number: f64) -> bool {
    number > 0.0 && number < 1.0
}
