//! The models, one in each directory, and the traits through which the rest of the crate uses them.
//!
//! [`var`] is shared: every method in the [`registry`] may read its posterior. The networks that correct that
//! posterior also share [`residual`]. Otherwise no model imports another.

pub mod autoregressive;
mod bigru;
pub mod density;
#[cfg(feature = "train")]
pub mod estimator;
mod graph_network;
pub mod imputer;
pub mod interpolation;
pub mod method;
pub mod registry;
mod regression;
mod residual;
mod seasonal_ar;
mod seasonal_naive;
pub mod state_space;
pub mod var;
mod var_mean;
