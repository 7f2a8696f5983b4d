//! Lets threads use one thing in the order of their batches.
//!
//! A thread reads no further while it waits for its turn, so batches do not pile up, however slow
//! the thing is.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::Result;

pub(crate) struct Turns<T> {
    state: Mutex<State<T>>,
    advanced: Condvar,
}

struct State<T> {
    shared: T,
    next: u64,
    /// A thread has failed, so its turn will never be taken.
    abandoned: bool,
}

/// One thread's place. Dropping it before the pass is over, as a thread that fails does, releases
/// the others.
pub(crate) struct Seat<'a, T>(&'a Turns<T>);

impl<T> Turns<T> {
    pub fn new(shared: T) -> Self {
        Self { state: Mutex::new(State { shared, next: 0, abandoned: false }), advanced: Condvar::new() }
    }

    pub fn seat(&self) -> Seat<'_, T> {
        Seat(self)
    }

    pub fn into_inner(self) -> T {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner).shared
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Seat<'_, T> {
    /// Waits until every batch before `sequence` has had its turn, and calls `act`.
    pub fn take(&self, sequence: u64, act: impl FnOnce(&mut T) -> Result<()>) -> Result<()> {
        let waiting = |state: &mut State<T>| state.next != sequence && !state.abandoned;
        let mut state =
            self.0.advanced.wait_while(self.0.lock(), waiting).unwrap_or_else(PoisonError::into_inner);
        if state.next == sequence {
            act(&mut state.shared)?;
            state.next += 1;
            self.0.advanced.notify_all();
        }
        Ok(())
    }
}

impl<T> Drop for Seat<'_, T> {
    fn drop(&mut self) {
        self.0.lock().abandoned = true;
        self.0.advanced.notify_all();
    }
}
