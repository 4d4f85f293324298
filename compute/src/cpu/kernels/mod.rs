//! The CPU kernels. Each file corresponds to the shaders in `shaders/wgsl/` whose names start with its own.

pub mod adam;
pub mod aggregation;
pub mod density;
pub mod elementwise;
pub mod embedding;
pub mod gather;
mod gru;
pub mod lag_filter;
pub mod layer_norm;
mod lstm;
pub mod matmul;
pub mod mixture;
pub mod recurrence;
pub mod weight_gradient;

/// One sequence's rows of the scratch buffers in a recurrent layer's time loop.
struct CellState<'a> {
    /// The distance between groups in both rows.
    pitch: usize,
    /// The output and then any memory, or their gradients in the backward pass.
    state: &'a mut [f32],
    /// `h U + bias` for each gate, or its gradient in the backward pass.
    hidden_projections: &'a mut [f32],
}

/// Splits the start of `row` into `N` groups of `pitch` values.
#[inline(always)]
fn split_groups<const N: usize>(mut row: &mut [f32], pitch: usize) -> [&mut [f32]; N] {
    std::array::from_fn(|_| row.split_off_mut(..pitch).expect("the row holds `N` groups"))
}
