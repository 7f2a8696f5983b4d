//! What is in a file: every question for every field, in one pass.

mod report;
mod survey;

pub use report::{FieldScan, Scan};
use survey::{Findings, Plan, Shortlists};
use tamis::sketch::{Budgeted, Goal};
use tamis::{Estimate, Hashing};
use tamis_input::{Field, FieldKind, Input, Tally};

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
    /// Reads the input, and again for fields that turn up late, or to make the listed keys exact.
    pub fn run(&self, data: &Data, settings: &Settings) -> Result<Scan> {
        let (Some(input), []) = (data.input(), data.saved()) else {
            let cause = "a scan needs records, and `tamis inspect` describes a saved summary".into();
            return Err(Error::Saved { path: data.saved()[0].clone(), cause });
        };
        let hashing = data.hashing(settings);
        let mut plan = self.plan(input, input.schema().fields.clone(), hashing);
        let mut findings = plan.survey(settings, None)?;
        if (1..Tally::MOST_OTHER_FIELDS).contains(&findings.tally.other_fields.len()) {
            let wider = self.plan(input, [plan.fields(), &findings.tally.other_fields].concat(), hashing);
            if pass::is_allowed_again(input, settings) {
                // Two sets of summaries would not fit the budget.
                drop(findings);
                findings = wider.survey(settings, None)?;
                plan = wider;
            }
        }
        let (leaders, regulars) =
            (Leaders::<u64>::new(self.rows), Regulars(Goal { rows: self.rows, ..Goal::default() }));
        let quantiles = QuantileQuery { quantiles: QUANTILES.into(), ..QuantileQuery::default() };

        let Findings { tally, span, distinct, top, numbers, not_numbers, periods } = findings;
        let context = Context { records: None, recounted: None, threads: 1 };
        let mut fields = Vec::new();
        let mut tops = Vec::new();
        let summaries = distinct.into_iter().zip(top).zip(numbers.into_iter().zip(not_numbers));
        for (field, ((distinct, top), (numbers, not_numbers))) in plan.fields().iter().zip(summaries) {
            // As in the first records, it takes nine numbers in ten values.
            let is_number = field.kind == FieldKind::Number && numbers.records >= 9 * not_numbers;
            let (kind, present) = match field.kind {
                FieldKind::Number if is_number => (field.kind, numbers.records + not_numbers),
                FieldKind::Number => (FieldKind::Text, distinct.records),
                kind => (kind, distinct.records),
            };
            let count = distinct.summaries.first().map(|summary| count_of(summary, Some(distinct.records)));
            tops.push(leaders.verdict(top.summaries, context)?);
            fields.push(FieldScan {
                name: field.name.clone(),
                kind,
                missing: tally.records - present,
                not_numbers: if is_number { not_numbers } else { 0 },
                distinct: count.unwrap_or(Estimate::exact(0.0)),
                top: Vec::new(),
                complete: false,
                quantiles: if is_number {
                    quantiles.verdict(numbers.summaries, context)?.rows
                } else {
                    Vec::new()
                },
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

        let unlisted: Vec<_> = tally.other_fields.iter().map(|field| field.name.clone()).collect();
        let mut exact = persistent.exact && persistent.complete && unlisted.is_empty();
        for (field, top) in fields.iter_mut().zip(tops) {
            let figures = field.quantiles.iter().map(|row| &row.estimate).chain([&field.distinct]);
            exact &= top.exact && top.complete && figures.into_iter().all(Estimate::is_exact);
            (field.top, field.complete) = (top.rows, top.complete);
        }
        let persistent = plan.key().zip(span.0).map(|(key, (first, last))| {
            let mut ends = Vec::new();
            clock.periods_of(&[first, last], &mut ends);
            let answer = Answer {
                tally: tally.clone(),
                records_known: true,
                sums: false,
                missing: tally.records - followed,
                exact: persistent.exact && persistent.complete,
                complete: persistent.complete,
                enough_memory: None,
                shares: None,
                periods: Some(Periods::new(clock, (ends[0], ends[1]), None)),
                groups: vec![Group { period: None, name: None, records: followed, rows: persistent.rows }],
                summary: None,
            };
            (key.into(), answer)
        });
        Ok(Scan { tally, format: input.schema().format, exact, fields, unlisted, span: span.0, persistent })
    }

    fn plan<'a>(&self, input: &'a Input, fields: Vec<Field>, hashing: Hashing) -> Plan<'a> {
        let schema = input.schema();
        let first_time = fields.iter().find(|field| field.kind == FieldKind::Time).map(|field| &field.name);
        let time = self.time.as_ref().or(schema.time.as_ref()).or(first_time).cloned();
        let key = self.key.as_ref().or(schema.client.as_ref()).or_else(|| likely_client(&fields)).cloned();
        Plan::new(input, fields, time, key, self.rows, hashing)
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

/// The first field named like a client, else the field of text in which the most values come back.
fn likely_client(fields: &[Field]) -> Option<&String> {
    const WORDS: [&str; 10] =
        ["ip", "client", "src", "orig", "remote", "addr", "address", "user", "host", "key"];
    let named = WORDS.iter().find_map(|word| {
        let has_word = |name: &str| {
            name.split(|c: char| !c.is_alphanumeric()).any(|part| part.eq_ignore_ascii_case(word))
        };
        fields.iter().find(|field| field.kind != FieldKind::Time && has_word(&field.name))
    });
    let texts = fields.iter().filter(|field| field.kind == FieldKind::Text);
    named.or_else(|| texts.rev().max_by_key(|field| field.repeated)).map(|field| &field.name)
}
