//! The linear-Gaussian state-space model, with exact inference.
//!
//! ```text
//! z[0] ~ initial_state
//! z[t] = transition [z[t-1] | controls[t-1]] + N(0, process_covariance)
//! x[t] = emission [z[t] | time_features[t]] + N(0, diag(observation_variances))
//! ```

#[cfg(feature = "train")]
mod em;
mod kalman;
mod solver;

pub use kalman::{Gaussian, LinearGaussianSsm};
pub use solver::KalmanSolver;
