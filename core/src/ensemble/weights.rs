//! The weight of each method, by channel, by scope and by gap length.

use crate::{
    data::{ByScope, GapClass, GapScope},
    models::registry::Method,
};

/// A gap of 4 to the power of this many rows, or a longer one, has the weights of a long gap.
const LOG4_LONG_GAP_LENGTH: usize = 3;

/// Stacking weights, each list on the probability simplex.
#[derive(Clone, Debug, PartialEq)]
pub struct EnsembleWeights {
    /// The method of each entry of a list, in ascending order.
    pub methods: Vec<Method>,
    pub channels: Vec<ByScope<WeightsByGapLength>>,
}

/// The weights for a gap of one row, and for a gap of 64 rows or more. They are interpolated in the log of the length.
#[derive(Clone, Debug, PartialEq)]
pub struct WeightsByGapLength {
    pub short_gap: Vec<f32>,
    pub long_gap: Vec<f32>,
}

/// The log of a gap's length, scaled to `0.0..=1.0`.
pub fn compute_long_gap_fraction(gap_class: GapClass) -> f32 {
    gap_class.log4_length(LOG4_LONG_GAP_LENGTH) / LOG4_LONG_GAP_LENGTH as f32
}

impl EnsembleWeights {
    /// Gives `method` all the weight.
    pub fn from_single_method(method: Method, channel_count: usize) -> Self {
        let weights = ByScope::from_fn(|_| WeightsByGapLength { short_gap: vec![1.0], long_gap: vec![1.0] });
        Self { methods: vec![method], channels: vec![weights; channel_count] }
    }

    /// Whether `method` has a weight in `scope`, in any channel and at any gap length.
    pub fn has_weight(&self, method: Method, scope: GapScope) -> bool {
        let Ok(index) = self.methods.binary_search(&method) else { return false };
        self.channels
            .iter()
            .any(|weights| weights[scope].short_gap[index] > 0.0 || weights[scope].long_gap[index] > 0.0)
    }

    /// Yields the weight of each of [`Self::methods`] for a missing cell.
    pub fn iter_weights(&self, channel: usize, gap_class: GapClass) -> impl Iterator<Item = f32> {
        let WeightsByGapLength { short_gap, long_gap } = &self.channels[channel][gap_class.get_scope()];
        let fraction = compute_long_gap_fraction(gap_class);
        short_gap.iter().zip(long_gap).map(move |(short, long)| short + fraction * (long - short))
    }
}
