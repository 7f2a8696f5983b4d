//! Writes a share for each period or site, and finds the keys that enough shares hold.

mod read;
mod write;

use tamis::Summary;

pub use self::read::SharesRead;
pub(crate) use self::read::recover;
pub use self::write::{ShareQuery, Written};

/// How a share codes its keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// See [`ListShare`](tamis::share::ListShare).
    #[default]
    List,
    /// See [`PieShare`](tamis::share::PieShare).
    Pie,
    /// See [`DisperseShare`](tamis::share::DisperseShare).
    Disperse,
}

/// Evaluates `$body` with `$share` as the type of `$method`'s shares.
macro_rules! with_share {
    ($method:expr, $share:ident => $body:expr) => {
        match $method {
            $crate::share::Method::List => {
                type $share = tamis::share::ListShare;
                $body
            }
            $crate::share::Method::Pie => {
                type $share = tamis::share::PieShare;
                $body
            }
            $crate::share::Method::Disperse => {
                type $share = tamis::share::DisperseShare;
                $body
            }
        }
    };
}
use with_share;

impl Method {
    /// Every method, with its name on the command line.
    pub const ALL: [(&str, Self); 3] =
        [("list", Self::List), ("pie", Self::Pie), ("disperse", Self::Disperse)];

    /// The method whose shares are of this `kind`.
    pub fn of_kind(kind: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .map(|(_, method)| method)
            .find(|&method| with_share!(method, S => S::KIND) == kind)
    }
}
