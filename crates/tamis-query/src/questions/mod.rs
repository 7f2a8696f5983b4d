//! The questions, a file each.

pub(crate) mod changes;
pub(crate) mod compare;
pub(crate) mod distinct;
pub(crate) mod named;
pub(crate) mod persistent;
pub(crate) mod quantiles;
pub(crate) mod top;
mod window;
