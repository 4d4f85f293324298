//! The host side of `lag_filter.wgsl`.

use gapweave_shaders::lag_filter::{self as shader, Bindings, Params};

use super::{DispatchContext, GpuKernel};
use crate::{
    Result, TapWeights,
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid},
        limits::LANE_COUNT,
    },
    kernel::LagFilter,
};

impl GpuKernel for LagFilter {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        let (mut taps, mut weights) = (vec![], vec![]);
        for tap in &binder.plan.filters[self.filter_index] {
            taps.push(shader::Tap {
                lag: saturate_to_u32(tap.lag),
                begin_position: saturate_to_u32(tap.positions.start),
                end_position: saturate_to_u32(tap.positions.end),
                is_full: matches!(tap.weights, TapWeights::Full(_)).into(),
                weight_offset: saturate_to_u32(weights.len()),
            });
            weights.extend(pad_weights(&tap.weights, self.is_adjoint));
        }
        Ok(binder.bind(Bindings {
            taps: (&binder.gpu.create_storage_with(&taps)?).into(),
            weights: (&binder.gpu.create_storage_with(&weights)?).into(),
            source: self.source.into(),
            result: self.target.view.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, plan, .. }: &DispatchContext) {
        let params = Params {
            source: self.source.to_uniform(),
            result: self.target.view.to_uniform(),
            tap_count: plan.filters[self.filter_index].len() as u32,
            is_adjoint: self.is_adjoint.into(),
            accumulate: self.target.accumulate.into(),
        };
        queue.push(pipeline, Grid::for_elements(chunk.row_count * self.target.view.pitch / LANE_COUNT), chunk, params);
    }
}

/// Pads a diagonal to whole vectors, or a matrix to a square of whole vectors.
fn pad_weights(weights: &TapWeights, is_adjoint: bool) -> Vec<f32> {
    let (mut padded, padded_length) = match weights {
        TapWeights::Diagonal(diagonal) => (diagonal.clone(), diagonal.len().next_multiple_of(LANE_COUNT)),
        TapWeights::Full(matrix) => {
            let rows = if is_adjoint { matrix.transpose().to_padded(LANE_COUNT) } else { matrix.to_padded(LANE_COUNT) };
            (rows, matrix.output_size.next_multiple_of(LANE_COUNT).pow(2))
        }
    };
    padded.resize(padded_length, 0.0);
    padded
}

fn saturate_to_u32(value: usize) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}
