//! Times Tamis beside its peers.
