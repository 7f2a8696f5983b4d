//! The summaries whose promises are rates and confidences, each measured over many hash seeds.

mod bloom;
mod distinct;
mod frequency;
mod harness;
mod kll;
mod reconcile;
mod sampling;
mod sets;
mod similarity;
