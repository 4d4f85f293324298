//! Row-by-row inference: a Kalman filter whose state is the missing cells of the last few rows.
//!
//! The means use every lag. The covariances use only the short lags, like the standard deviations of the batch
//! posterior, so the state stays small and the backtest's calibration applies. Older cells of a gap that has not ended
//! keep their covariance with the state, so the observation that ends the gap updates them (fixed-point smoothing).

use std::{collections::VecDeque, sync::Arc};

use super::{
    config::{DIFFUSE_VARIANCE, MAX_REVISED_ROWS, MAX_SHORT_LAG, MIN_VARIANCE, PRIOR_PRECISION},
    model::{VarCoefficients, VarModel},
};
use crate::{data::MAX_STANDARDIZED_VALUE, math::add_scaled};

/// An online Kalman filter with fixed-point smoothing, for one sequence under a VAR model.
pub struct OnlineKalmanFilter {
    model: Arc<VarModel>,
    /// The noise covariance of each order that has only short lags, with shape `[channel][channel]`.
    noise_covariances: Vec<Vec<f64>>,
    /// The recent rows, oldest first. Each has a cell for each channel.
    history: VecDeque<Vec<CellMoments>>,
    /// The number of rows since the start of the sequence.
    row_count: usize,
    /// The missing cells that can still be revised, oldest first. The last `state_size` of them are the state.
    pending_cells: Vec<PendingCell>,
    state_size: usize,
    /// For each channel, the row after its last observation.
    gap_starts: Vec<usize>,
}

/// The posterior marginal of one cell, in standardised units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CellPosterior {
    /// The mean, including the baseline.
    pub mean: f64,
    /// The standard deviation, which is always positive.
    pub std_dev: f64,
}

#[derive(Clone, Copy)]
struct CellMoments {
    baseline: f64,
    /// The mean minus the baseline.
    centered_mean: f64,
    variance: f64,
}

struct PendingCell {
    row: usize,
    channel: usize,
    /// The covariance with each cell of the state.
    covariances: Vec<f64>,
}

impl OnlineKalmanFilter {
    /// Creates a filter at the start of a sequence.
    pub fn new(model: Arc<VarModel>) -> Self {
        let channel_count = model.channel_count();
        let noise_covariances = (model.coefficients[..=model.find_order_index(MAX_SHORT_LAG)].iter())
            .map(|coefficients| compute_noise_covariance(coefficients, channel_count))
            .collect();
        Self {
            model,
            noise_covariances,
            history: VecDeque::new(),
            row_count: 0,
            pending_cells: vec![],
            state_size: 0,
            gap_starts: vec![0; channel_count],
        }
    }

    /// Discards all rows and starts a new sequence.
    pub fn reset(&mut self) {
        (self.history, self.row_count, self.pending_cells, self.state_size) = Default::default();
        self.gap_starts.fill(0);
    }

    /// Returns the posterior of `channel` in the row that is `rows_back` rows before the latest.
    pub fn get_cell(&self, rows_back: usize, channel: usize) -> CellPosterior {
        let CellMoments { baseline, centered_mean, variance } =
            self.history[self.history.len() - 1 - rows_back][channel];
        CellPosterior { mean: baseline + centered_mean, std_dev: variance.max(MIN_VARIANCE).sqrt() }
    }

    /// Runs the prediction step: appends a row in which every cell is missing.
    pub fn advance(&mut self, time_features: &[f32]) {
        self.evict_old_cells();
        let mut row = self.predict_row(time_features);
        let (channel_count, old_state_size) = (self.model.channel_count(), self.state_size);
        let order_index = self.model.find_order_index(self.row_count.min(MAX_SHORT_LAG));

        // Let T be the transition matrix from the state to the new row. Then Cov(any, new) = Cov(any, state) T, and
        // Cov(new) = T' Cov(state) T + noise.
        let state_range = self.pending_cells.len() - old_state_size..self.pending_cells.len();
        let transition: Vec<_> = (self.pending_cells[state_range.clone()].iter())
            .map(|cell| self.compute_transition_row(order_index, cell))
            .collect();
        let add_propagated = |sums: &mut [f64], state_covariances: &[f64]| {
            for (&covariance, transition_row) in state_covariances.iter().zip(&transition) {
                add_scaled(sums, covariance, transition_row);
            }
        };
        for PendingCell { covariances, .. } in &mut self.pending_cells {
            covariances.resize(old_state_size + channel_count, 0.0);
            let (state_covariances, new_row_covariances) = covariances.split_at_mut(old_state_size);
            add_propagated(new_row_covariances, state_covariances);
        }
        for (channel, noise_covariances) in self.noise_covariances[order_index].chunks(channel_count).enumerate() {
            let state_covariances: Vec<_> = (self.pending_cells[state_range.clone()].iter())
                .map(|cell| cell.covariances[old_state_size + channel])
                .collect();
            let mut new_row_covariances = noise_covariances.to_vec();
            add_propagated(&mut new_row_covariances, &state_covariances);
            row[channel].variance = new_row_covariances[channel];
            let covariances = [state_covariances, new_row_covariances].concat();
            self.pending_cells.push(PendingCell { row: self.row_count, channel, covariances });
        }
        self.history.push_back(row);
        self.row_count += 1;
        self.state_size += channel_count;
        for channel in 0..channel_count {
            if self.history[self.history.len() - 1][channel].variance > DIFFUSE_VARIANCE {
                self.apply_measurement(old_state_size + channel, 0.0, 1.0 / PRIOR_PRECISION);
            }
        }
    }

    /// Conditions on an observation of `channel` in the latest row. A second observation of a cell replaces the first.
    pub fn observe(&mut self, channel: usize, value: f64) {
        let latest_index = self.history.len() - 1;
        let state_start = self.pending_cells.len() - self.state_size;
        let baseline = self.history[latest_index][channel].baseline;
        let centered_value = value - baseline;
        let is_observed_cell = |cell: &PendingCell| cell.row + 1 == self.row_count && cell.channel == channel;
        if let Some(state_index) = self.pending_cells[state_start..].iter().position(is_observed_cell) {
            self.apply_measurement(state_index, centered_value, 0.0);
            self.pending_cells.remove(state_start + state_index);
            self.pending_cells.iter_mut().for_each(|cell| _ = cell.covariances.remove(state_index));
            self.state_size -= 1;
        }
        self.history[latest_index][channel] = CellMoments { baseline, centered_mean: centered_value, variance: 0.0 };
        self.gap_starts[channel] = self.row_count;
    }

    /// Applies `convert` to the observations of `channel`, whose units have changed. The estimates stay as they are.
    pub fn convert_observations(&mut self, channel: usize, convert: impl Fn(f64) -> f64) {
        for cell in self.history.iter_mut().map(|row| &mut row[channel]).filter(|cell| cell.variance == 0.0) {
            cell.centered_mean = convert(cell.baseline + cell.centered_mean) - cell.baseline;
        }
    }

    /// Runs the Kalman update for a centred `measurement` of the state's cell at `state_index`.
    fn apply_measurement(&mut self, state_index: usize, measurement: f64, noise_variance: f64) {
        let measured_cell = &self.pending_cells[self.pending_cells.len() - self.state_size + state_index];
        let history_start = self.row_count - self.history.len();
        let innovation =
            measurement - self.history[measured_cell.row - history_start][measured_cell.channel].centered_mean;
        let measured_covariances = measured_cell.covariances.clone();
        let innovation_variance = (measured_covariances[state_index] + noise_variance).max(MIN_VARIANCE);
        for PendingCell { row, channel, covariances } in &mut self.pending_cells {
            let gain = covariances[state_index] / innovation_variance;
            let moments = &mut self.history[*row - history_start][*channel];
            moments.centered_mean += gain * innovation;
            moments.variance -= gain * covariances[state_index];
            add_scaled(covariances, -gain, &measured_covariances);
        }
    }

    /// Drops the cells and rows that the next row does not depend on and cannot revise.
    fn evict_old_cells(&mut self) {
        let stays_in_state = |cell: &PendingCell| cell.row + MAX_SHORT_LAG >= self.row_count;
        let state_cells = &self.pending_cells[self.pending_cells.len() - self.state_size..];
        let evicted_count = state_cells.iter().filter(|cell| !stays_in_state(cell)).count();
        let is_revisable = |cell: &PendingCell| {
            cell.row >= self.gap_starts[cell.channel] && cell.row + MAX_REVISED_ROWS >= self.row_count
        };
        self.pending_cells.retain(|cell| stays_in_state(cell) || is_revisable(cell));
        self.pending_cells.iter_mut().for_each(|cell| _ = cell.covariances.drain(..evicted_count));
        self.state_size -= evicted_count;
        if self.history.len() > self.model.lags.max_lag().max(MAX_REVISED_ROWS + 1) {
            self.history.pop_front();
        }
    }

    /// Predicts the baselines and means of the next row. The variances are left at zero.
    fn predict_row(&self, time_features: &[f32]) -> Vec<CellMoments> {
        let get_lagged_mean =
            |lag: usize, channel: usize| self.history[self.history.len() - lag][channel].centered_mean;
        let means = self.model.predict_mean(self.row_count, get_lagged_mean);
        (self.model.compute_baseline(time_features).into_iter().zip(means))
            .map(|(baseline, mean)| CellMoments {
                baseline,
                centered_mean: mean.clamp(-MAX_STANDARDIZED_VALUE, MAX_STANDARDIZED_VALUE),
                variance: 0.0,
            })
            .collect()
    }

    /// Computes the derivative of each channel of the next row with respect to one `cell` of the state.
    fn compute_transition_row(&self, order_index: usize, cell: &PendingCell) -> Vec<f64> {
        let (lags, coefficients) = (&self.model.lags, &self.model.coefficients[order_index]);
        let (channel_count, lag) = (self.model.channel_count(), self.row_count - cell.row);
        let lag_counts = lags.count_lags_within(lags.orders[order_index]);
        let mut transition_row = vec![0.0; channel_count];
        if let Ok(lag_index) = lags.full_lags[..lag_counts.full].binary_search(&lag) {
            let weights = &coefficients.full[(lag_index * channel_count + cell.channel) * channel_count..];
            add_scaled(&mut transition_row, 1.0, weights);
        }
        transition_row[cell.channel] += (lags.diagonal_lags[..lag_counts.diagonal].binary_search(&lag))
            .map_or(0.0, |lag_index| coefficients.diagonal[lag_index * channel_count + cell.channel].into());
        transition_row
    }
}

/// Computes the covariance of the prediction errors `r`, with shape `[channel][channel]`.
fn compute_noise_covariance(coefficients: &VarCoefficients, channel_count: usize) -> Vec<f64> {
    let cholesky = coefficients.compute_noise_cholesky(channel_count);
    let compute_entry = |i, j| (0..channel_count).map(|k| cholesky[(k, i)] * cholesky[(k, j)]).sum::<f64>();
    (0..channel_count * channel_count)
        .map(|index| compute_entry(index / channel_count, index % channel_count))
        .collect()
}
