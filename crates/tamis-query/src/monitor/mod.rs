//! Monitors over records: what is watched, how records become events, and a replay of recorded files.

mod definition;
mod events;
mod figure;
mod words;

pub use definition::Definition;
pub use events::Events;
pub use words::{FunctionName, KeyRange, Length, ProtocolName};
