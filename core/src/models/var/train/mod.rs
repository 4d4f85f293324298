//! Fitting of VAR models. Inference does not depend on this module.

mod block_joining;
mod clustering;
mod fit;
mod lag_selection;
mod regression;
mod stability;
#[cfg(test)]
mod tests;

pub use clustering::{
    cluster_by_affinity, cluster_by_partial_correlation, estimate_partial_correlations, select_block_width,
};
pub use fit::VarFit;
