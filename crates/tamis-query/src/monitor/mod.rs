//! Monitors over records: what is watched, how records become events, and a replay of recorded files.

mod checkpoint;
mod definition;
mod events;
mod figure;
mod gaps;
mod merge;
mod replay;
mod tail;
mod words;

pub use definition::Definition;
pub use events::Events;
pub use replay::{Alert, Period, Replay, Replayed, Run};
pub use tail::Tail;
pub use words::{FunctionName, KeyRange, Length, ProtocolName};
