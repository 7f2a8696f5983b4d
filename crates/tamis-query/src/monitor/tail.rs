//! One monitor's site, fed from logs that grow.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tamis_input::{Follower, Notice};
use tamis_monitor::Site;

use super::checkpoint::{Checkpoint, Found, Saved, Totals};
use super::gaps::Gaps;
use super::{Definition, Events};
use crate::Result;

/// With this many new records in a row that are older than the window, their times cannot be right.
const MOST_LATE: u32 = 100;

/// Follows logs into a [`Site`], and keeps both in one checkpoint.
///
/// Whenever the process dies, the next one goes on from the last checkpoint, and has counted each record once
/// when it has caught up. If that cannot be, it says why in its [`notices`](Self::notices) and
/// [`is_partial`](Self::is_partial).
///
/// ```
/// use tamis_query::monitor::{Definition, Tail};
///
/// # let folder = tempfile::tempdir()?;
/// # let (logs, state) = ([folder.path().join("app.log")], folder.path().join("state"));
/// let lines = Definition { error: Some(0.1), ..Definition::default() };
/// std::fs::write(&logs[0], "one\ntwo\n")?;
/// for _restart in 0..2 {
///     let mut tail = Tail::open(&lines, &logs, Some(&state))?;
///     while tail.step(1_700_000_000)? {}
///     tail.checkpoint()?;
///     assert_eq!(tail.events(), 2);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Tail {
    follower: Follower,
    events: Events,
    site: Site,
    checkpoint: Option<Checkpoint>,
    /// The seconds in the window, and in a pane.
    window: Option<(i64, i64)>,
    /// The bad lines here lack those that the follower has skipped.
    totals: Totals,
    gaps: Gaps,
    /// The clock at the last step, and when it was last caught up.
    clock: Option<(i64, i64)>,
    notices: Vec<String>,
    /// Whether it has told of a bad value, of a clock that went back, of a missing field and of late records.
    has_told: [bool; 4],
    /// How many records in a row were older than the window. `None` until it has once caught up.
    late: Option<u32>,
}

impl Tail {
    /// Goes on from the checkpoint `state`, which it holds locked. Without one it reads the logs from their
    /// start, and also the rotated files that were written within the window.
    pub fn open(definition: &Definition, paths: &[PathBuf], state: Option<&Path>) -> Result<Self> {
        let mut paths = paths.to_vec();
        paths.sort_by_cached_key(|path| std::path::absolute(path).ok());
        let paths = &paths[..];
        let (monitor, options, request) = (definition.monitor()?, definition.options(), definition.request());
        let (window, started) =
            (definition.window_seconds().zip(definition.pane_seconds()), SystemTime::now());
        let since = window
            .map(|(window, _)| started.checked_sub(Duration::from_secs(window as u64)).unwrap_or(UNIX_EPOCH));
        // Logs that cannot be followed are refused before the checkpoint is touched.
        let fresh = Follower::open(paths, &options, &request, since)?;
        let checkpoint = state.map(|path| Checkpoint::lock(path, definition, paths)).transpose()?;
        let found = checkpoint.as_ref().map_or(Ok(Found::Nothing), |file| file.load(&monitor))?;

        let is_rebuilt = matches!((&found, window), (Found::Lost(_), _) | (Found::Other(_), Some(_)));
        let is_other = matches!(found, Found::Other(_));
        let mut notices = Vec::new();
        if let Found::Lost(cause) | Found::Other(cause) = &found {
            notices.push(format!("{cause}; counting anew from what the logs still hold"));
        }
        let (follower, site, totals, gaps) = match found {
            Found::Saved(saved) => {
                let Saved { position, site, totals, gaps } = *saved;
                (Follower::resume(paths, &options, &request, position)?, site, totals, gaps)
            }
            _ => {
                let is_short = |log| match window {
                    Some(_) => is_rebuilt && !fresh.has_passed_over(log),
                    None => is_rebuilt || is_other && fresh.has_passed_over(log),
                };
                let gaps = Gaps::new((0..paths.len()).map(is_short));
                (fresh, Site::new(&monitor), Totals::default(), gaps)
            }
        };
        let events = Events::new(definition);
        let (clock, has_told) = (None, [false; 4]);
        let mut tail = Self {
            follower,
            events,
            site,
            checkpoint,
            window,
            totals,
            gaps,
            clock,
            notices,
            has_told,
            late: None,
        };
        tail.take_notices();
        tail.checkpoint()?;
        Ok(tail)
    }

    /// Moves the window on to `now`, in Unix seconds, and feeds the site at most one batch. It never waits, and
    /// says whether there was input. A record without a time field, or dated after `now`, counts as of `now`.
    pub fn step(&mut self, now: i64) -> Result<bool> {
        let window = self.window;
        let pane_at = |time: i64| window.map_or(0, |(_, pane)| time.div_euclid(pane));
        self.site.advance(pane_at(now));
        let mut troubles = [const { None }; 4];
        let batch = self.follower.next(now)?;
        let has_input = batch.is_some();
        if let Some(batch) = batch {
            // Most records have the time of the one before, and a division is slow.
            let (mut earliest, mut last) = (now, (now, pane_at(now)));
            for row in 0..batch.len() {
                match self.events.at(batch, row) {
                    Ok(Some((event, time))) => {
                        let time = time.map_or(now, |time| time.min(now));
                        if time != last.0 {
                            (earliest, last) = (earliest.min(time), (time, pane_at(time)));
                        }
                        if self.site.add(&event, last.1) {
                            self.totals.events += 1;
                            self.late = self.late.and(Some(0));
                        } else if last.1 == pane_at(now) {
                            self.gaps.lose();
                            troubles[1].get_or_insert_with(|| "the clock has gone back by more than the window; records are lost until it has caught up".into());
                        } else if let Some(late) = &mut self.late {
                            self.totals.bad_lines += 1;
                            *late = late.saturating_add(1);
                            troubles[3].get_or_insert_with(|| {
                                "skipped a new record that is older than the window; see --timezone".into()
                            });
                            if *late >= MOST_LATE {
                                self.gaps.lose();
                            }
                        }
                    }
                    Ok(None) => {
                        self.totals.bad_lines += 1;
                        troubles[2].get_or_insert_with(|| {
                            "skipped a record that lacks the key, value or time".into()
                        });
                    }
                    Err(error) => {
                        self.totals.bad_lines += 1;
                        troubles[0].get_or_insert_with(|| format!("skipped a record: {error}"));
                    }
                }
            }
            self.gaps.reach(batch.source(), earliest);
        }
        for (trouble, has_told) in troubles.into_iter().zip(&mut self.has_told) {
            self.notices.extend(trouble.filter(|_| !std::mem::replace(has_told, true)));
        }
        self.take_notices();
        self.gaps.advance(now, window.map(|window| window.0));
        self.late = self.late.or(self.follower.is_caught_up().then_some(0));
        let behind_since = self.clock.filter(|_| !self.follower.is_caught_up());
        self.clock = Some((now, behind_since.map_or(now, |clock| clock.1)));
        Ok(has_input)
    }

    fn take_notices(&mut self) {
        for notice in self.follower.notices() {
            if matches!(notice, Notice::Loss(_)) {
                self.gaps.lose();
            }
            self.notices.push(notice.to_string());
        }
    }

    /// The site, to exchange its messages.
    pub fn site(&mut self) -> &mut Site {
        &mut self.site
    }

    /// Saves the site's events together with the place in the logs up to which they were read.
    pub fn checkpoint(&mut self) -> Result<()> {
        self.take_notices();
        let Some(file) = &self.checkpoint else { return Ok(()) };
        let totals = Totals { bad_lines: self.bad_lines(), ..self.totals };
        Ok(file.save(&self.follower.position(), &self.site, totals, &self.gaps)?)
    }

    /// Whether it has read the logs to their end, as it last saw them.
    pub fn is_caught_up(&self) -> bool {
        self.clock.is_some() && self.follower.is_caught_up()
    }

    /// Whether the window may lack records: lines were lost, or the checkpoint was and the logs do not reach
    /// back far enough. Without a window that never ends. It also holds while a log has never existed.
    pub fn is_partial(&self) -> bool {
        self.gaps.any() || self.follower.is_waiting()
    }

    /// For how long it has not been caught up.
    pub fn lag_seconds(&self) -> u64 {
        self.clock.map_or(0, |(now, caught_up)| now.saturating_sub(caught_up).max(0) as u64)
    }

    /// The events counted since the first start, those that have since left the window included.
    pub fn events(&self) -> u64 {
        self.totals.events
    }

    /// The records skipped since the first start: too long, not of their format, lacking a field, with a bad
    /// number or time, or new and older than the window.
    pub fn bad_lines(&self) -> u64 {
        self.totals.bad_lines + self.follower.skipped()
    }

    /// Takes what the operator should be told, a sentence each.
    pub fn notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }
}
