//! The lag structure of a VAR model.

use super::config::{MAX_SHORT_LAG, MEDIUM_LAGS};

/// The earlier rows on which a VAR model regresses each row.
#[derive(Clone, Debug, PartialEq)]
pub struct VarLags {
    /// The lags at which each channel depends on its own value, in ascending order.
    pub diagonal_lags: Vec<usize>,
    /// The lags at which each channel depends on every channel: an ascending subset of `diagonal_lags`.
    pub full_lags: Vec<usize>,
    /// The maximum lag of each set of coefficients, in ascending order from 0 to [`Self::max_lag`].
    pub orders: Vec<usize>,
    /// In a wide table, the number of channels in each block but the last. A channel depends only on its own block.
    pub block_width: Option<usize>,
}

/// The number of lags of each kind that one order uses. They are the first entries of the lists in [`VarLags`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LagCounts {
    /// The number of diagonal lags.
    pub diagonal: usize,
    /// The number of full lags.
    pub full: usize,
}

impl VarLags {
    /// Returns whether any lag is seasonal, that is, neither a short nor a medium lag.
    pub fn has_season(&self) -> bool {
        self.diagonal_lags.iter().any(|lag| *lag > MAX_SHORT_LAG && !MEDIUM_LAGS.contains(lag))
    }

    /// Returns the longest lag, or 0 if there is none.
    pub fn max_lag(&self) -> usize {
        self.diagonal_lags.last().map_or(0, |&lag| lag)
    }

    /// Counts the lags that are at most `order`.
    pub fn count_lags_within(&self, order: usize) -> LagCounts {
        let count_lags = |lags: &[usize]| lags.partition_point(|&lag| lag <= order);
        LagCounts { diagonal: count_lags(&self.diagonal_lags), full: count_lags(&self.full_lags) }
    }
}
