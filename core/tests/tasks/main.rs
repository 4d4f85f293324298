//! Tests the tasks through the public API, on synthetic data whose ground truth is known.

// Shared test code.
mod assertions;
mod fixtures;
mod metrics;
mod runners;
mod safetensors_file;

// Tests.
mod actions;
mod api;
mod calibration;
mod checkpoints;
mod duplicate_timestamps;
mod evaluation;
mod families;
mod faults;
mod fleets;
mod forecasts;
mod intervals;
mod kinds;
mod large_tables;
mod model_file;
mod model_file_fuzzing;
mod networks;
mod options;
mod preprocessing;
mod robustness;
mod samples;
mod scores;
mod state_space;
mod streams;
mod table_shapes;
mod totals;
mod tuning;
