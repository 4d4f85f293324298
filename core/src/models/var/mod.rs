//! A Gaussian vector autoregression (VAR) around a Fourier baseline, fitted in closed form.
//!
//! ```text
//! c[t] = x[t] - baseline(time_features[t])                                        (centred values)
//! r[t] = c[t] - sum of diagonal[lag] * c[t - lag] - sum of c[t - lag] full[lag]   (prediction errors)
//! e[t] = r[t] whitening                                                           (independent, with unit variance)
//! ```
//!
//! The first rows of a sequence lack the longer lags, so the model has coefficients for several orders. The
//! coefficients of order `p` are a complete model fitted on the lags up to `p`, and apply from position `p` until the
//! next order.

mod blocks;
mod config;
mod lags;
mod model;
mod online_filter;
mod posterior;
mod preconditioner;
mod record;
mod residuals;
#[cfg(feature = "train")]
mod train;

pub use config::MAX_REVISED_ROWS;
#[cfg(feature = "train")]
pub use config::fitting::REFIT_COUNT;
pub use lags::VarLags;
pub use model::{VarCoefficients, VarModel};
pub use online_filter::{CellPosterior, OnlineKalmanFilter};
pub use posterior::{Tolerance, VarPosterior};
pub use record::BlockLayout;
#[cfg(feature = "train")]
pub use train::{
    VarFit, cluster_by_affinity, cluster_by_partial_correlation, estimate_partial_correlations, select_block_width,
};
