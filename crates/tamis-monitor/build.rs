//! Builds the gRPC service.

fn main() {}
