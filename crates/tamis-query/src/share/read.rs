//! Answers `persistent` from shares.

use std::collections::HashMap;
use std::path::Path;

use tamis::Secret;
use tamis::share::{RecoveredKey, Share};

use super::{Method, with_share};
use crate::{Answer, Data, Error, Group, Periods, PersistentQuery, PersistentRow, Result, Settings, pass};

/// What an answer from shares rests on.
#[derive(Clone, Copy, Debug)]
pub struct SharesRead {
    /// How many there were.
    pub shares: usize,
    /// The fewest that any of them was planned for.
    pub planned: u32,
    /// The fewest that a listed key is in.
    pub min: u32,
    /// See [`Recovered::unsolved`](tamis::share::Recovered::unsolved).
    pub unsolved: u64,
}

pub(super) fn load<S: Share>(path: &Path, secret: Option<&Secret>) -> tamis::Result<S> {
    secret.map_or_else(|| S::load(path), |secret| S::load_with_secret(path, secret))
}

/// The keys in enough of the shares in `data`, which are made by `method`.
pub(crate) fn recover(
    query: &PersistentQuery,
    method: Method,
    data: &Data,
    settings: &Settings,
) -> Result<Answer<PersistentRow>> {
    let flags = [
        (query.every.is_some(), "--every"),
        (query.key.is_some(), "--key"),
        (query.time.is_some(), "--time"),
        (query.by.is_some(), "--by"),
        (query.weight > 0.0, "--weight"),
        (query.window.is_some(), "--window"),
        (settings.save, "--save"),
    ];
    let flag = flags.into_iter().find_map(|(given, flag)| given.then_some(flag)).or(data.selector());
    let fault = match (flag, data.input().and_then(|input| input.sources().first())) {
        (_, Some(raw)) => {
            format!("it is a share, and {} is not\nMake a share of that too, with `tamis share`.", raw.name())
        }
        (Some(flag), _) => {
            format!("a share holds only a few bits of each key of one part, so {flag} does not apply")
        }
        _ => return with_share!(method, S => decode::<S>(query, data, settings)),
    };
    Err(Error::Saved { path: data.saved()[0].clone(), cause: fault })
}

fn decode<S: Share>(
    query: &PersistentQuery,
    data: &Data,
    settings: &Settings,
) -> Result<Answer<PersistentRow>> {
    let paths = data.saved().iter().enumerate().collect();
    let mut loaded =
        pass::spread(paths, settings.threads, |(at, path)| (at, path, load::<S>(path, data.secret())));
    loaded.sort_unstable_by_key(|(at, ..)| *at);
    let (mut shares, mut named) = (Vec::<S>::new(), HashMap::new());
    for (_, path, share) in loaded {
        let (share, refuse) = (share?, |cause| Err(Error::Saved { path: path.clone(), cause }));
        // A share that does not know its period fits any, so one that does is asked too.
        let timed = shares.iter().position(|share| share.terms().period.is_some());
        for at in [0].into_iter().chain(timed).filter(|&at| at < shares.len()) {
            if let Err(cause) = shares[at].check_fits(&share) {
                return refuse(format!("it does not fit {}: {cause}", data.saved()[at].display()));
            }
        }
        if let Some(other) = named.insert(share.terms().name.clone(), path) {
            return refuse(format!(
                "{} is the share of `{}` too, and a part must count once\nIf they hold different records, join them with `tamis merge`.",
                other.display(),
                share.terms().name
            ));
        }
        shares.push(share);
    }
    shares.sort_by(|a, b| a.terms().name.cmp(&b.terms().name));

    let min = query.min.map_or(shares[0].terms().min, |min| min.try_into().unwrap_or(u32::MAX));
    let found = tamis::share::recover(&Vec::from_iter(&shares), Some(min), settings.threads)
        .map_err(|cause| Error::Saved { path: data.saved()[0].clone(), cause: cause.to_string() })?;
    let planned = shares.iter().map(|share| share.terms().parts).min().unwrap_or_default();
    let row = |RecoveredKey { key, parts, lower }| {
        let (periods, mut seen) = (parts.len() as u64, tamis::sketch::PeriodSet::default());
        parts.into_iter().for_each(|part| _ = seen.insert(part.into()));
        PersistentRow {
            key,
            periods,
            lower: lower.into(),
            upper: periods,
            count: None,
            first: None,
            last: None,
            seen,
        }
    };
    let rows = found.keys.into_iter().take(query.rows.unwrap_or(usize::MAX)).map(row).collect();
    Ok(Answer {
        tally: Default::default(),
        records_known: false,
        sums: false,
        missing: 0,
        exact: found.exact,
        complete: found.unsolved == 0,
        enough_memory: None,
        periods: Some(Periods::named(shares.iter().map(|share| share.terms().name.clone()).collect())),
        groups: vec![Group { period: None, name: None, records: 0, rows }],
        summary: None,
        shares: Some(SharesRead { shares: shares.len(), planned, min, unsolved: found.unsolved }),
    })
}
