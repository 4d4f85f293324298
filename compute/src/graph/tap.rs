//! The terms of a lag filter.

use std::ops::Range;

use crate::LinearWeights;

/// One term of a [`Graph::lag_filter`](crate::Graph::lag_filter).
#[derive(Clone, Debug, PartialEq)]
pub struct Tap {
    /// The number of rows by which the term's input precedes its output.
    pub lag: usize,
    /// The positions in a sequence whose output has this term. Early rows have less history, so they use other taps.
    pub positions: Range<usize>,
    /// The weights that multiply the lagged row.
    pub weights: TapWeights,
}

/// The weights of a [`Tap`].
#[derive(Clone, Debug, PartialEq)]
pub enum TapWeights {
    /// Each channel's weight on its own lagged value.
    Diagonal(Vec<f32>),
    /// A weight for every pair of channels. The bias row must be zero.
    Full(LinearWeights),
}

/// Creates the filter `y[t] = x[t - 1]` for `width` channels.
pub fn create_delay_taps(width: usize) -> Vec<Tap> {
    vec![Tap { lag: 1, positions: 1..usize::MAX, weights: TapWeights::Diagonal(vec![1.0; width]) }]
}
