//! Runs a question over inputs, on all cores and within a memory budget.
