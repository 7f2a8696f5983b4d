#!/usr/bin/env bash
# Runs every test. Arguments go to `cargo test`. Needs Rust and Python 3.
set -euo pipefail
cd "$(dirname "$0")"

cargo test --workspace --locked --no-fail-fast "$@"
