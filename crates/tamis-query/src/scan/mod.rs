//! What is in a file: every question for every field, in one pass.

mod report;
mod survey;

pub use report::{FieldScan, Scan};
use survey::{Findings, Plan, Shortlists};
use tamis::Estimate;
use tamis::sketch::{Budgeted, Goal};
use tamis_input::{FieldKind, Schema};

use crate::engine::{Context, Parts, Question, Verdict};
use crate::questions::distinct::count_of;
use crate::questions::persistent::Regulars;
use crate::questions::top::Leaders;
use crate::{Answer, Data, Error, Group, Periods, QuantileQuery, Result, Settings, pass};

const QUANTILES: [f64; 5] = [0.0, 0.5, 0.9, 0.99, 1.0];

/// Describes every field of the input.
#[derive(Clone, Debug)]
pub struct ScanQuery {
    /// The key of the persistent keys. `None` is the field that looks most like a client.
    pub key: Option<String>,
    /// The field that holds the time, if not the format's own.
    pub time: Option<String>,
    /// How many top and persistent keys to list.
    pub rows: usize,
}

impl ScanQuery {
    /// Reads the input, and again if that can make the listed keys exact.
    pub fn run(&self, data: &Data, settings: &Settings) -> Result<Scan> {
        let (Some(input), []) = (data.input(), data.saved()) else {
            let cause = "a scan needs records, and `tamis inspect` describes a saved summary".into();
            return Err(Error::Saved { path: data.saved()[0].clone(), cause });
        };
        let schema = input.schema();
        let time = self.time.as_ref().or(schema.time.as_ref());
        let key = self.key.as_ref().or_else(|| likely_client(schema)).filter(|_| time.is_some());
        let plan = Plan::new(input, time, key, self.rows, data.hashing(settings));
        let (leaders, regulars) =
            (Leaders::<u64>::new(self.rows), Regulars(Goal { rows: self.rows, ..Goal::default() }));
        let quantiles = QuantileQuery { quantiles: QUANTILES.into(), ..QuantileQuery::default() };

        let Findings { tally, span, distinct, top, numbers, periods } = plan.survey(settings, None)?;
        let context = Context { records: None, recounted: None, threads: 1 };
        let mut fields = Vec::new();
        let mut tops = Vec::new();
        for (((field, distinct), top), numbers) in schema.fields.iter().zip(distinct).zip(top).zip(numbers) {
            let count = distinct.summaries.first().map(|summary| count_of(summary, Some(distinct.records)));
            tops.push(leaders.verdict(top.summaries, context)?);
            fields.push(FieldScan {
                name: field.name.clone(),
                kind: field.kind,
                missing: tally.records
                    - if field.kind == FieldKind::Number { numbers.records } else { distinct.records },
                distinct: count.unwrap_or(Estimate::exact(0.0)),
                top: Vec::new(),
                complete: false,
                quantiles: quantiles.verdict(numbers.summaries, context)?.rows,
            });
        }
        let (clock, followed) = (plan.clock_for(span), periods.records);
        let mut persistent = regulars.verdict(periods.summaries, context)?;

        if tops.iter().any(|top| top.shortlist.is_some()) || persistent.shortlist.is_some() {
            let shortlists = Shortlists::new(
                tops.iter().map(|top| top.shortlist.as_ref()),
                persistent.shortlist.as_ref(),
                span,
            );
            if let Some(again) =
                pass::again(Some(input), settings, |_| plan.survey(settings, Some(&shortlists)))?
            {
                tops.iter_mut()
                    .zip(again.top)
                    .try_for_each(|(top, parts)| improve(&leaders, top, parts, context))?;
                improve(&regulars, &mut persistent, again.periods, context)?;
            }
        }

        let mut exact = persistent.exact && persistent.complete;
        for (field, top) in fields.iter_mut().zip(tops) {
            let figures = field.quantiles.iter().map(|row| &row.estimate).chain([&field.distinct]);
            exact &= top.exact && top.complete && figures.into_iter().all(Estimate::is_exact);
            (field.top, field.complete) = (top.rows, top.complete);
        }
        let persistent = key.zip(span.0).map(|(key, (first, last))| {
            let mut ends = Vec::new();
            clock.periods_of(&[first, last], &mut ends);
            let answer = Answer {
                tally: tally.clone(),
                missing: tally.records - followed,
                exact: persistent.exact && persistent.complete,
                complete: persistent.complete,
                enough_memory: None,
                periods: Some(Periods::new(clock, (ends[0], ends[1]), None)),
                groups: vec![Group { period: None, name: None, records: followed, rows: persistent.rows }],
                summary: None,
            };
            (key.clone(), answer)
        });
        Ok(Scan { tally, format: schema.format, exact, fields, span: span.0, persistent })
    }
}

/// Replaces a verdict by that of the second pass, if that was exact.
fn improve<Q: Question>(
    question: &Q,
    verdict: &mut Verdict<Q::Row>,
    again: Parts<Q::Summary>,
    context: Context,
) -> Result<()> {
    if verdict.shortlist.is_some() && again.records > 0 && again.summaries.iter().all(Budgeted::is_exact) {
        *verdict = question
            .verdict(again.summaries, Context { recounted: verdict.shortlist.as_ref(), ..context })?;
    }
    Ok(())
}

/// The format's client address, else the first field named like one, else the first field of text.
fn likely_client(schema: &Schema) -> Option<&String> {
    const WORDS: [&str; 10] =
        ["ip", "client", "src", "orig", "remote", "addr", "address", "user", "host", "key"];
    let named = WORDS.iter().find_map(|word| {
        let has_word = |name: &str| {
            name.split(|c: char| !c.is_alphanumeric()).any(|part| part.eq_ignore_ascii_case(word))
        };
        schema.fields.iter().find(|field| field.kind != FieldKind::Time && has_word(&field.name))
    });
    let text = || schema.fields.iter().find(|field| field.kind == FieldKind::Text);
    schema.client.as_ref().or(named.or_else(text).map(|field| &field.name))
}
