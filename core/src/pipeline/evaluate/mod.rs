//! The evaluation protocol of Dong et al. (2023): trajectory prediction, completion and log-likelihood, for some models
//! and two baselines.

mod metrics;
mod options;
mod run;
mod splits;
mod test_set;

pub use metrics::Metrics;
pub use options::EvaluateOptions;
pub use run::{Evaluation, ModelResult, evaluate};
