//! The instructions of a plan. Each has a file in `cpu/kernels/`, in `gpu/kernels/` and in `shaders/wgsl/`.
//!
//! Buffers are row-major, and every group of columns is padded to the back end's vector width. Padding is always
//! zero: kernels may read it, and must leave it zero.

use crate::{ElementwiseOp, Likelihood, RecurrentCell, elementwise_op::MAX_OPERAND_COUNT};

/// Columns of a buffer: `width` values from `offset`, and a further group every `pitch` values.
#[derive(Clone, Copy, Debug, Default)]
pub struct View {
    pub buffer_index: usize,
    pub offset: usize,
    /// The number of values from one row to the next.
    pub stride: usize,
    pub width: usize,
    pub pitch: usize,
}

impl View {
    /// Returns the buffer index of the view's first value in `row`.
    pub fn row_start(self, row: usize) -> usize {
        (row * self.stride).wrapping_add(self.offset)
    }

    /// Returns a view whose row `t` is this view's row `t - 1`. The offset wraps around, as it does in a shader.
    pub fn shift_to_previous_row(self) -> Self {
        Self { offset: self.offset.wrapping_sub(self.stride), ..self }
    }

    /// Returns a view without the first `group_count` groups.
    pub fn skip_groups(self, group_count: usize) -> Self {
        Self { offset: self.offset + group_count * self.pitch, ..self }
    }

    /// Returns a view of `width` columns from `first_column`. Only [`ElementwiseOp::Identity`] accepts such a view.
    pub fn slice_columns(self, first_column: usize, width: usize) -> Self {
        Self { offset: self.offset + first_column, width, ..self }
    }

    /// Returns every column of the buffer as one group, including the padding.
    pub fn flatten(self) -> Self {
        Self { offset: 0, width: self.stride, pitch: self.stride, ..self }
    }
}

/// The destination of a kernel's result.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub view: View,
    /// Whether the result is added to the existing values.
    pub accumulate: bool,
}

impl Target {
    pub fn overwrite(view: View) -> Self {
        Self { view, accumulate: false }
    }

    pub fn add_to(view: View) -> Self {
        Self { view, accumulate: true }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    MatMul(MatMul),
    Embedding(Embedding),
    LayerNorm(LayerNorm),
    Aggregation(Aggregation),
    AggregationGradient(AggregationGradient),
    Recurrence(Recurrence),
    RecurrenceGradient(RecurrenceGradient),
    LagFilter(LagFilter),
    Elementwise(Elementwise),
    Density(Density),
    DensityGradient(DensityGradient),
    Mixture(Mixture),
    AdamInput(AdamInput),
}

/// `target (+)= source W + b` with an optional ReLU, or `target (+)= source W^T` if `is_transposed`.
#[derive(Clone, Copy, Debug)]
pub struct MatMul {
    pub source: View,
    pub target: Target,
    pub matrix_index: usize,
    pub is_transposed: bool,
    pub apply_relu: bool,
}

/// `result = W[index] + b`, where `index` is the one column of `indices`.
#[derive(Clone, Copy, Debug)]
pub struct Embedding {
    pub indices: View,
    pub result: View,
    pub matrix_index: usize,
}

/// The term that [`LayerNorm`] adds to the variance.
pub const LAYER_NORM_EPSILON: f32 = 1e-5;

/// Normalises each row of `source` or, if there is an `output_gradient`, computes the gradient of `source`.
#[derive(Clone, Copy, Debug)]
pub struct LayerNorm {
    pub source: View,
    pub output_gradient: Option<View>,
    pub target: Target,
}

/// [`Graph::aggregate_neighbors`](crate::Graph::aggregate_neighbors), or the adjoint of that map of `source`.
#[derive(Clone, Copy, Debug)]
pub struct Aggregation {
    pub source: View,
    pub weights: View,
    pub nodes: View,
    pub target: Target,
    pub is_adjoint: bool,
}

/// Computes the gradient of the weights of an [`Aggregation`].
#[derive(Clone, Copy, Debug)]
pub struct AggregationGradient {
    pub source: View,
    pub output_gradient: View,
    pub nodes: View,
    pub target: Target,
}

/// The time loop of a recurrent layer. `gates` has one more group than the cell has gates:
///
/// | | Before the forward kernel | After it | After the gradient kernel |
/// | --- | --- | --- | --- |
/// | GRU | the input projection `[n, r, z, -]` | `[n, r, z, hn]` | `[dn, dr, dz, dhn]` |
/// | LSTM | the input projection `[i, f, g, o, -]` | `[i, f, g, o, c]` | `[di, df, dg, do, c]` |
#[derive(Clone, Copy, Debug)]
pub struct Recurrence {
    pub cell: RecurrentCell,
    pub gates: View,
    pub outputs: View,
    pub initial_state: Option<View>,
    /// The index of the hidden-to-hidden matrix.
    pub matrix_index: usize,
    /// Whether step 0 is a sequence's last row.
    pub is_reversed: bool,
}

/// Backpropagation through a [`Recurrence`].
#[derive(Clone, Copy, Debug)]
pub struct RecurrenceGradient {
    pub layer: Recurrence,
    /// The kernel may overwrite this buffer.
    pub output_gradient: View,
}

/// `target[t] (+)= source[t - lag] W`, summed over the taps that cover position `t`, or the adjoint of that map.
#[derive(Clone, Copy, Debug)]
pub struct LagFilter {
    pub source: View,
    pub target: Target,
    pub filter_index: usize,
    pub is_adjoint: bool,
}

/// Computes an op's value, or the gradient of one of its operands, for `target.view.width` columns.
///
/// The views of [`ElementwiseOp::Identity`] are the only ones in a plan that may start or end inside a vector.
#[derive(Clone, Copy, Debug)]
pub struct Elementwise {
    pub op: ElementwiseOp,
    pub operands: [Option<View>; MAX_OPERAND_COUNT],
    pub direction: Direction,
    /// Distinguishes this op's random numbers from those of other ops.
    pub random_stream: u32,
    pub target: Target,
}

impl Elementwise {
    /// Creates a kernel for an `op` that uses no random numbers.
    pub fn new(op: ElementwiseOp, operands: &[View], direction: Direction, target: Target) -> Self {
        let operands = std::array::from_fn(|index| operands.get(index).copied());
        Self { op, operands, direction, random_stream: 0, target }
    }
}

/// What an [`Elementwise`] kernel computes.
#[derive(Clone, Copy, Debug)]
pub enum Direction {
    /// The op's value.
    Forward,
    /// The gradient of one operand. If `output_gradient` is `None`, the target holds it, and is updated in place.
    Backward { operand_index: usize, output_gradient: Option<View> },
}

/// The operands of [`Graph::density`](crate::Graph::density).
#[derive(Clone, Copy, Debug)]
pub struct DensityInputs {
    pub values: View,
    pub heads: View,
    pub parents: Option<View>,
    pub parent_count: usize,
    /// Each element's weight in the loss.
    pub weights: View,
    pub likelihood: Likelihood,
}

/// Computes each element's loss.
#[derive(Clone, Copy, Debug)]
pub struct Density {
    pub inputs: DensityInputs,
    pub losses: View,
}

/// Computes the gradients of the summed losses of a [`Density`].
#[derive(Clone, Copy, Debug)]
pub struct DensityGradient {
    pub inputs: DensityInputs,
    pub head_gradients: View,
    pub value_gradients: Option<Target>,
    pub parent_gradients: Option<View>,
}

/// Computes each row's loss in the forward pass, and the gradients of `losses` and `raw_weights` in the backward pass.
#[derive(Clone, Copy, Debug)]
pub struct Mixture {
    pub losses: View,
    pub raw_weights: View,
    pub result: Option<View>,
    pub loss_gradients: Option<View>,
    pub weight_gradients: Option<View>,
}

/// One Adam step on an input. `update_mask` multiplies each element's step.
#[derive(Clone, Copy, Debug)]
pub struct AdamInput {
    pub values: View,
    pub gradients: View,
    pub update_mask: View,
    pub first_moments: View,
    pub second_moments: View,
}

/// `dW = source^T output_gradient`, and `db` is the column sums of `output_gradient`.
///
/// This is the only computation that sums across the spans of a batch.
#[derive(Clone, Copy, Debug)]
pub struct WeightGradient {
    pub source: View,
    /// Whether `source` has the index of the 1 in a one-hot row, instead of the row.
    pub is_one_hot: bool,
    pub output_gradient: View,
    pub matrix_index: usize,
}
