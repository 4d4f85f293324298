//! The tasks. Each takes a frame and options, reports progress, and returns an output with a summary.

mod aggregate;
mod aligned;
#[cfg(feature = "train")]
mod benchmark;
#[cfg(not(target_family = "wasm"))]
mod blocking;
mod calibration;
#[cfg(all(test, feature = "train"))]
mod conformance;
mod estimates;
#[cfg(feature = "train")]
mod evaluate;
mod faults;
mod fill;
mod fill_column;
#[cfg(feature = "train")]
mod fit;
mod fit_rows;
mod forecast;
mod history;
mod inspect;
mod model_source;
mod options;
mod plan;
mod predictions;
mod record_types;
mod sample;
mod sample_calibration;
mod sampler;
mod score;
mod stations;
mod summary;
mod totals;

pub use aggregate::{AggregateOptions, Statistic, aggregate};
#[cfg(feature = "train")]
pub use benchmark::{BenchmarkResult, benchmark};
#[cfg(feature = "train")]
pub use evaluate::{EvaluateOptions, Evaluation, Metrics, ModelResult, evaluate};
pub use faults::detect;
pub use fill::fill;
#[cfg(feature = "train")]
pub use fit::train;
pub use forecast::{ForecastOptions, forecast};
pub use inspect::{TableSummary, inspect};
pub use options::{FillEstimate, FillOptions, SampleOptions, ScoreOptions};
pub use plan::{Plan, PlannedAction};
pub use sample::sample;
pub use score::score;
