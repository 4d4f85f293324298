//! The training state of one panel of a matrix.

use fearless_simd::{Level, dispatch};

use super::{
    aligned::AlignedBuffer,
    kernels::{
        adam::{self, AdamState},
        embedding, weight_gradient,
    },
    panel::Panel,
    shard::Shard,
};
use crate::{kernel::WeightGradient, plan::Plan, step::AdamCoefficients};

/// A panel's gradients and AdamW moments, each in the layout of [`Panel::values`].
pub struct PanelOptimizer {
    kernel: WeightGradient,
    pub gradients: AlignedBuffer,
    pub first_moments: AlignedBuffer,
    pub second_moments: AlignedBuffer,
}

impl PanelOptimizer {
    /// Returns `None` if `plan` does not train the panel's matrix.
    pub fn new(plan: &Plan, panel: &Panel) -> Option<Self> {
        let &kernel = plan.weight_gradients.iter().find(|kernel| kernel.matrix_index == panel.matrix_index)?;
        let zeros = AlignedBuffer::zeros(panel.values.len());
        Some(Self { kernel, gradients: zeros.clone(), first_moments: zeros.clone(), second_moments: zeros })
    }

    /// Adds the gradients of the rows of `shards`, in order.
    pub fn accumulate_gradients(&mut self, level: Level, panel: &Panel, shards: &[Shard], scratch: &mut AlignedBuffer) {
        shards
            .iter()
            .for_each(|shard| accumulate_gradients(level, &self.kernel, panel, shard, scratch, &mut self.gradients));
    }

    /// Updates `panel` with the accumulated gradients.
    pub fn apply_step(&mut self, level: Level, coefficients: &AdamCoefficients, panel: &mut Panel) {
        let Self { gradients, first_moments, second_moments, .. } = self;
        let state = AdamState { values: &mut panel.values, first_moments, second_moments };
        dispatch!(level, simd => adam::apply_step(simd, coefficients, gradients, None, state));
    }
}

/// Adds the gradients of the rows of `shard` to `gradients`, which has the layout of `panel`.
pub fn accumulate_gradients(
    level: Level,
    kernel: &WeightGradient,
    panel: &Panel,
    shard: &Shard,
    scratch: &mut AlignedBuffer,
    gradients: &mut [f32],
) {
    let (source, output_gradient) = (shard.get_buffer(kernel.source), shard.get_buffer(kernel.output_gradient));
    let inputs = weight_gradient::Inputs { source, output_gradient, row_count: shard.row_count() };
    if kernel.is_one_hot {
        dispatch!(level, simd => embedding::accumulate_gradients(simd, kernel, panel, inputs, gradients));
    } else {
        dispatch!(level, simd => weight_gradient::accumulate(simd, kernel, panel, inputs, scratch, gradients));
    }
}
