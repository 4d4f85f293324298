//! A plan's matrices and optimiser state in device buffers.

use gapweave_shaders::{adam_weights::NO_TRANSPOSE_INDEX, shared::recurrence::UNROLLED_ROW_COUNT};

use super::{
    context::Gpu,
    limits::{LANE_COUNT, MAX_BINDING_FLOATS},
};
use crate::{LinearWeights, Result, graph::node::Parameter, kernel::View, plan::Plan};

/// The limit on the number of slices into which the rows of a weight gradient are split.
const MAX_SLICE_COUNT: usize = 64;

/// A matrix in a buffer: `block_count` blocks of `inner_dim` rows and `column_count` columns, `view.pitch` apart.
#[derive(Clone, Copy, Default)]
pub struct MatrixLayout {
    pub view: View,
    pub block_count: usize,
    pub inner_dim: usize,
    pub column_count: usize,
}

/// All matrices in one flat buffer. The trainable ones come first, so that one dispatch updates them all.
pub struct DeviceWeights {
    pub values: wgpu::Buffer,
    /// The transposes without biases, so that the backward pass also reads adjacent columns together.
    pub transposed: wgpu::Buffer,
    /// The layout of each matrix in `values`.
    pub layouts: Vec<MatrixLayout>,
    /// The layout of each matrix in `transposed`.
    pub transposed_layouts: Vec<MatrixLayout>,
    /// The number of floats in `values` that are trainable.
    pub trainable_count: usize,
    /// This is `None` if the plan trains no matrix.
    pub optimizer: Option<OptimizerState>,
}

pub struct OptimizerState {
    /// The gradients as `[slice][trainable_count]`.
    pub partial_gradients: wgpu::Buffer,
    pub max_slice_count: usize,
    pub first_moments: wgpu::Buffer,
    pub second_moments: wgpu::Buffer,
    /// The index in [`DeviceWeights::transposed`] of each trainable weight.
    pub transpose_indices: wgpu::Buffer,
}

impl DeviceWeights {
    pub fn new(gpu: &Gpu, plan: &Plan) -> Result<Self> {
        let mut layouts = vec![MatrixLayout::default(); plan.parameters.len()];
        let mut transposed_layouts = layouts.clone();
        let (mut values, mut transpose_indices) = (vec![], vec![]);
        let (mut trainable_count, mut transposed_count) = (0, 0);
        let (trainable, fixed): (Vec<_>, Vec<_>) =
            plan.parameters.iter().enumerate().partition(|(_, parameter)| parameter.is_trainable);
        for (index, parameter) in trainable.into_iter().chain(fixed) {
            let layout = MatrixLayout::new(parameter, values.len());
            let transposed_layout = layout.transpose(transposed_count);
            values.extend(parameter.matrix.to_padded(LANE_COUNT));
            for input in 0..layout.inner_dim {
                let get_transpose_index = |column| (transposed_layout.view.row_start(column) + input) as u32;
                transpose_indices.extend((0..layout.view.stride).map(get_transpose_index));
            }
            transpose_indices.resize(values.len(), NO_TRANSPOSE_INDEX);
            transposed_count += layout.view.stride * transposed_layout.view.stride;
            if parameter.is_trainable {
                trainable_count = values.len();
            }
            (layouts[index], transposed_layouts[index]) = (layout, transposed_layout);
        }

        let mut transposed = vec![0.0_f32; transposed_count];
        for (&value, &index) in values.iter().zip(&transpose_indices).filter(|&(_, &index)| index != NO_TRANSPOSE_INDEX)
        {
            transposed[index as usize] = value;
        }
        let is_training = !plan.weight_gradients.is_empty();
        let optimizer =
            is_training.then(|| OptimizerState::new(gpu, &transpose_indices[..trainable_count])).transpose()?;
        Ok(Self {
            values: upload_with_overrun(gpu, values, &layouts)?,
            transposed: upload_with_overrun(gpu, transposed, &transposed_layouts)?,
            layouts,
            transposed_layouts,
            trainable_count,
            optimizer,
        })
    }

    pub fn get_optimizer(&self) -> &OptimizerState {
        self.optimizer.as_ref().expect("the engine must be in `Mode::Train`")
    }

    /// Returns the trainable matrices, filled from `padded`, which has the layout of `values`.
    pub fn unpack_trainable(&self, plan: &Plan, padded: &[f32]) -> Vec<LinearWeights> {
        (plan.parameters.iter().zip(&self.layouts))
            .filter(|(parameter, _)| parameter.is_trainable)
            .map(|(parameter, layout)| parameter.matrix.with_padded_values(&padded[layout.view.offset..], LANE_COUNT))
            .collect()
    }
}

impl MatrixLayout {
    fn new(parameter: &Parameter, offset: usize) -> Self {
        let (matrix, block_count) = (&parameter.matrix, parameter.block_count());
        let stride = matrix.group_count * matrix.output_size.next_multiple_of(LANE_COUNT);
        let column_count = stride / block_count;
        let view = View { offset, stride, pitch: column_count, ..View::default() };
        Self { view, block_count, inner_dim: matrix.input_size, column_count }
    }

    /// Returns the layout of this matrix's transpose at `offset`. Its blocks are stored one after another.
    fn transpose(self, offset: usize) -> Self {
        let (inner_dim, column_count) = (self.column_count, self.inner_dim.next_multiple_of(LANE_COUNT));
        let view = View { offset, stride: column_count, pitch: inner_dim * column_count, ..View::default() };
        Self { view, block_count: self.block_count, inner_dim, column_count }
    }
}

impl OptimizerState {
    fn new(gpu: &Gpu, transpose_indices: &[u32]) -> Result<Self> {
        let weight_count = transpose_indices.len();
        let max_slice_count = (MAX_BINDING_FLOATS / weight_count).clamp(1, MAX_SLICE_COUNT);
        Ok(Self {
            partial_gradients: gpu.create_storage(max_slice_count * weight_count)?,
            max_slice_count,
            first_moments: gpu.create_storage(weight_count)?,
            second_moments: gpu.create_storage(weight_count)?,
            transpose_indices: gpu.create_storage_with(transpose_indices)?,
        })
    }
}

/// Uploads `values`, followed by zeros for the rows that the recurrent kernels may read beyond a matrix.
fn upload_with_overrun(gpu: &Gpu, mut values: Vec<f32>, layouts: &[MatrixLayout]) -> Result<wgpu::Buffer> {
    let max_stride = layouts.iter().map(|layout| layout.view.stride).max().unwrap_or(0);
    values.resize(values.len() + UNROLLED_ROW_COUNT as usize * max_stride, 0.0);
    gpu.create_storage_with(&values)
}
