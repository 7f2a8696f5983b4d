//! What goes to standard error: errors, and what a reader should know about an answer.

use std::fmt::Display;
use std::io::{self, Write};

use tamis_input::Tally;

use super::text::{counted, size, visible};

/// Writes `text` as it is, but escaped, since it may quote the input.
pub fn say(text: &str) {
    // If this fails, there is nowhere left to tell of it.
    let _ = writeln!(io::stderr(), "{}", visible(text.as_bytes(), &['\n']));
}

pub fn note(text: impl Display) {
    say(&format!("tamis: {text}"));
}

/// Reports the error that ends the run.
pub fn failure(error: &anyhow::Error) {
    note(format_args!("{error:#}"));
    let from_library = match error.downcast_ref() {
        Some(tamis_query::Error::Summary(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    if matches!(from_library.map(tamis::Error::cause), Some(tamis::Error::SecretNeeded)) {
        say("Name the secret with --secret-file.");
    }
}

/// Tells of the records that are not in the answer.
pub fn left_out(tally: &Tally, missing: u64) {
    if missing > 0 {
        note(format_args!("{} not counted: the key, value or time is missing", counted(missing, "record")));
    }
    if tally.skipped > 0 {
        note(format_args!("skipped {} that could not be parsed", counted(tally.skipped, "record")));
        examples(tally);
    }
    if tally.records == 0 && tally.unmatched > 0 {
        note(format_args!("--pattern or --where left out all {}", counted(tally.unmatched, "record")));
    }
}

/// Shows the first records that could not be parsed.
pub fn examples(tally: &Tally) {
    tally.examples.iter().for_each(|example| say(&format!("  {example}")));
}

/// Tells what the memory budget cost. An answer that is not `complete` may lack a key.
pub fn inexact(complete: bool, enough_memory: Option<usize>) {
    let fault = match complete {
        true => "the figures are estimates within bounds",
        false => "the rank is not assured: a key that belongs in the answer may be missing",
    };
    match enough_memory {
        Some(bytes) => note(format_args!("{fault}; --memory {} would do", size(bytes as u64))),
        None => note(fault),
    }
}
