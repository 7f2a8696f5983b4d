//! The tamis command.
