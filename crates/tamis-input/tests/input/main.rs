//! Tests of the crate through its public calls.

mod fields;
mod follow;
mod json;
mod logs;
mod numbers;
mod sources;
mod support;
mod table_oracle;
mod tables;
mod times;
