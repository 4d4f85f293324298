//! The Cholesky factor of the missing cells' exact precision matrix under the short lags.
//!
//! The short lags couple a missing cell only to missing cells in adjacent rows, so this matrix is banded in time order.
//! It differs from the complete model's precision only by the longer lags, and conjugate gradients correct that
//! difference in a few iterations.

use std::{collections::VecDeque, ops::Range};

use faer::{Mat, MatRef};

use super::{
    config::{
        BASE_FACTOR_ENTRIES, BASE_FACTOR_OPERATIONS, FACTOR_ENTRIES_PER_MISSING_CELL,
        FACTOR_OPERATIONS_PER_MISSING_CELL, MAX_SHORT_LAG,
    },
    model::VarModel,
};
use crate::{banded::BandedCholesky, data::SequenceBatch};
use gapweave_compute::{Span, create_span};

/// The factorised precision matrix of a batch's missing cells.
#[derive(Default)]
pub(super) struct Preconditioner {
    /// The index in the batch's `values` of each unknown, in the order of the factor's rows.
    pub missing_cells: Vec<usize>,
    /// The Cholesky factor.
    pub factor: BandedCholesky,
}

/// A missing cell's location in its sequence.
#[derive(Clone, Copy, PartialEq)]
struct CellLocation {
    position: usize,
    channel: usize,
}

impl Preconditioner {
    /// Factorises the precision matrix, with `prior_precision` added to its diagonal.
    pub(super) fn new(model: &VarModel, batch: &SequenceBatch, prior_precision: f64) -> Self {
        let channel_count = batch.channel_count;
        let precision = PrecisionBlocks::new(model);
        let mut preconditioner = Self::default();
        let group_size = channel_count.div_ceil(count_channel_groups(batch));
        for first_channel in (0..channel_count).step_by(group_size) {
            let channel_range = first_channel..channel_count.min(first_channel + group_size);
            for &sequence in &batch.sequences {
                preconditioner.push_sequence(batch, sequence, &channel_range, &precision, prior_precision);
            }
        }
        preconditioner
    }

    /// Adds a row to the factor for each missing cell of `sequence` in `channel_range`.
    fn push_sequence(
        &mut self,
        batch: &SequenceBatch,
        sequence: Span,
        channel_range: &Range<usize>,
        precision: &PrecisionBlocks,
        prior_precision: f64,
    ) {
        // The band holds the missing cells of the current row and of the `precision.order` rows before it.
        let mut band = VecDeque::<CellLocation>::new();
        for (position, row) in sequence.into_iter().enumerate() {
            while band.pop_front_if(|oldest| oldest.position + precision.order < position).is_some() {}
            let blocks = precision.get_row_blocks(position, sequence.end - row);
            for channel in channel_range.clone() {
                let cell = row * batch.channel_count + channel;
                if batch.values[cell].is_nan() {
                    let location = CellLocation { position, channel };
                    self.missing_cells.push(cell);
                    band.push_back(location);
                    self.factor.push_row(band.iter().map(|&other| {
                        let prior_term = if other == location { prior_precision } else { 0.0 };
                        blocks[position - other.position][(other.channel, channel)] + prior_term
                    }));
                }
            }
        }
    }
}

/// Returns the number of channel groups that keeps the factor within its memory and time budgets. The preconditioner
/// ignores the coupling between groups.
fn count_channel_groups(batch: &SequenceBatch) -> usize {
    let (mut missing_count, mut sum_of_squares, mut sum_of_cubes) = (0, 0, 0);
    for row in 0..batch.row_count() {
        let row_values = &batch.values[batch.cell_range(create_span(row, 1))];
        let row_missing_count = row_values.iter().filter(|value| value.is_nan()).count() as u64;
        missing_count += row_missing_count;
        sum_of_squares += row_missing_count.pow(2);
        sum_of_cubes += row_missing_count.pow(3);
    }
    let band_row_count = MAX_SHORT_LAG as u64 + 1;
    let entry_budget = FACTOR_ENTRIES_PER_MISSING_CELL * missing_count + BASE_FACTOR_ENTRIES;
    let operation_budget = FACTOR_OPERATIONS_PER_MISSING_CELL * missing_count + BASE_FACTOR_OPERATIONS;
    let groups_for_memory = (band_row_count * sum_of_squares).div_ceil(entry_budget);
    let groups_for_time = (band_row_count * band_row_count * sum_of_cubes / operation_budget).isqrt();
    groups_for_memory.max(groups_for_time).max(1) as usize
}

/// The blocks of the precision matrix. They depend only on a row's distances to the two ends of its sequence.
struct PrecisionBlocks {
    /// The highest order that has only short lags.
    order: usize,
    /// The blocks by `[position][number of later rows][lag]`, with the first two indices capped at `order`. Each has
    /// shape `[lagged row's channel][channel]`.
    blocks: Vec<Vec<Vec<Mat<f64>>>>,
}

impl PrecisionBlocks {
    fn new(model: &VarModel) -> Self {
        let order = model.lags.orders[model.find_order_index(MAX_SHORT_LAG)];
        let taps: Vec<_> = (0..=order).map(|position| compute_whitened_taps(model, position, order)).collect();
        let blocks = (0..=order).map(|position| accumulate_blocks(&taps, position, model.channel_count())).collect();
        Self { order, blocks }
    }

    /// Returns the blocks, by lag, of the row at `position`. `remaining_row_count` includes that row.
    fn get_row_blocks(&self, position: usize, remaining_row_count: usize) -> &[Mat<f64>] {
        &self.blocks[position.min(self.order)][(remaining_row_count - 1).min(self.order)]
    }
}

/// Computes, for each lag in `0..=order`, the matrix that maps `c[position - lag]` to its term of `e[position]`.
fn compute_whitened_taps(model: &VarModel, position: usize, order: usize) -> Vec<Mat<f64>> {
    let channel_count = model.channel_count();
    let to_matrix = |values: &[f32]| {
        let matrix = MatRef::from_row_major_slice(values, channel_count, channel_count);
        Mat::from_fn(channel_count, channel_count, |input, output| f64::from(matrix[(input, output)]))
    };
    let coefficients = &model.coefficients[model.find_order_index(position)];
    let mut taps = vec![Mat::<f64>::zeros(channel_count, channel_count); order + 1];
    taps[0] = Mat::identity(channel_count, channel_count);
    for (&lag, weights) in model.lags.diagonal_lags.iter().zip(coefficients.diagonal.chunks(channel_count)) {
        (0..channel_count).for_each(|channel| taps[lag][(channel, channel)] -= f64::from(weights[channel]));
    }
    for (&lag, matrix) in model.lags.full_lags.iter().zip(coefficients.full.chunks(channel_count * channel_count)) {
        taps[lag] -= to_matrix(matrix);
    }
    let whitening = to_matrix(&coefficients.whitening);
    taps.iter().map(|tap| tap * &whitening).collect()
}

/// Computes the blocks of the row at `position` by `[number of later rows][lag]`, from `taps[position][lag]`. The
/// residual of each later row adds one term.
fn accumulate_blocks(taps: &[Vec<Mat<f64>>], position: usize, channel_count: usize) -> Vec<Vec<Mat<f64>>> {
    let order = taps.len() - 1;
    let mut sums = vec![Mat::<f64>::zeros(channel_count, channel_count); position + 1];
    let mut blocks = vec![];
    for lead in 0..=order {
        let residual_taps = &taps[order.min(position + lead)];
        for (sum, lagged_tap) in sums.iter_mut().zip(&residual_taps[lead..]) {
            *sum += lagged_tap * residual_taps[lead].transpose();
        }
        blocks.push(sums.clone());
    }
    blocks
}
