//! One reading of the input, on several threads.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tamis_input::{Batch, Input, Request, Tally};

use crate::{Error, Result, Settings};

/// How batches are numbered.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// As they are in the input.
    Input,
    /// As they come, which lets compressed files be read side by side.
    Any,
}

/// Hands every batch to `each`, with the state that `init` made for its thread, and returns those states.
pub(crate) fn run<W: Send>(
    input: &Input,
    request: &Request,
    order: Order,
    settings: &Settings,
    init: impl Fn() -> W + Sync,
    each: impl Fn(&mut W, &Batch) -> Result<()> + Sync,
) -> Result<(Tally, Vec<W>)> {
    run_and_finish(input, request, order, settings, init, each, |_| Ok(()))
}

/// The same, where each thread calls `finish` after its last batch.
pub(crate) fn run_and_finish<W: Send>(
    input: &Input,
    request: &Request,
    order: Order,
    settings: &Settings,
    init: impl Fn() -> W + Sync,
    each: impl Fn(&mut W, &Batch) -> Result<()> + Sync,
    finish: impl Fn(&mut W) -> Result<()> + Sync,
) -> Result<(Tally, Vec<W>)> {
    let pass = input.pass(request)?;
    if order == Order::Any {
        pass.allow_any_order();
    }
    settings.control.begin_pass(input.size());
    let work = || {
        let (mut state, mut reader) = (init(), pass.reader());
        while let Some(batch) = reader.next()? {
            each(&mut state, batch)?;
        }
        finish(&mut state).map(|()| state)
    };
    let states = thread::scope(|scope| {
        let (done, results) = mpsc::channel::<Result<W>>();
        for _ in 0..settings.threads.max(1) {
            let (done, work) = (done.clone(), &work);
            thread::Builder::new().spawn_scoped(scope, move || done.send(work()).is_ok()).map_err(
                |cause| {
                    pass.stop();
                    Error::Usage(format!("cannot start {} threads: {cause}", settings.threads))
                },
            )?;
        }
        drop(done);
        // Workers may be waiting on an idle stream, so this thread watches for a stop.
        let mut states = Vec::new();
        loop {
            match results.recv_timeout(Duration::from_millis(50)) {
                Ok(state) => states.push(state.inspect_err(|_| pass.stop())?),
                Err(RecvTimeoutError::Disconnected) => return Ok::<_, Error>(states),
                Err(RecvTimeoutError::Timeout) => settings.control.advance(pass.progress()),
            }
            if settings.control.is_stopped() {
                pass.stop();
            }
        }
    })?;
    Ok((pass.finish()?, states))
}

/// Whether `input` can and may be read another time.
pub(crate) fn is_allowed_again(input: &Input, settings: &Settings) -> bool {
    input.rereadable() && !settings.one_pass && !settings.control.is_stopped()
}

/// The result of another pass, or `None` if there can be none or it did not see the same records.
pub(crate) fn again<T>(
    input: Option<&Input>,
    settings: &Settings,
    read: impl FnOnce(&Input) -> Result<T>,
) -> Result<Option<T>> {
    match input.filter(|input| is_allowed_again(input, settings)).map(read).transpose() {
        Err(Error::Input(tamis_input::Error::Changed { .. })) => Ok(None),
        result => Ok(result?.filter(|_| !settings.control.is_stopped())),
    }
}

/// Applies `work` to each of `items` on several threads, and returns the results in any order.
pub(crate) fn spread<T: Send, R: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let queue = Mutex::new(items.into_iter());
    let drain = || {
        std::iter::from_fn(|| queue.lock().expect("no panic under the lock").next())
            .map(&work)
            .collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(drain)).collect();
        let mut results = drain();
        results.extend(helpers.into_iter().flat_map(|helper| helper.join().expect("a helper panicked")));
        results
    })
}
