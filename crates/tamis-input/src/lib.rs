//! Reads logs and tables as batches of keys, times and values.
