#!/usr/bin/env bash
# Builds tamis, generates a sample access log and scans it. Needs Rust and Python 3.
set -euo pipefail
cd "$(dirname "$0")"

python3 examples/sample_log.py >examples/access.log
cargo run --release --locked -- scan examples/access.log --output table
