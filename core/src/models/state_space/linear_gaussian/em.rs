//! Expectation-maximisation (EM) for the linear-Gaussian model. Missing cells have no weight.

use std::ops::{AddAssign, SubAssign};

use crate::{
    data::group_by_size,
    math::solve_cholesky_or_zero,
    models::state_space::{
        config::{EM_MIN_VARIANCE, EM_RIDGE},
        inputs::{ChannelLayout, InputTables, Inputs},
    },
};
use faer::{Col, Mat, MatMut};
use gapweave_compute::{Span, get_length, parallel, sum_lengths};

use super::kalman::{Gaussian, LinearGaussianSsm, SmoothedState, concat_vectors};

/// The E-step sums the rows in this many shards. It is a constant, so that the thread count does not change the result.
const SHARD_COUNT: usize = 16;

/// Expected Gram matrices. Each is of a regression's inputs followed by its outputs.
struct SufficientStatistics {
    /// `[z[t-1] | controls | z[t]]`
    transition: Mat<f64>,
    /// `[z | 1]` over all rows, because a sequence may start in any state that the process visits.
    states: Mat<f64>,
    /// `[z | time_features | x]` for each channel.
    emissions: Vec<Mat<f64>>,
    log_likelihood: f64,
}

impl SufficientStatistics {
    fn merge(mut self, other: Self) -> Self {
        self.transition += other.transition;
        self.states += other.states;
        self.emissions.iter_mut().zip(other.emissions).for_each(|(sum, term)| *sum += term);
        self.log_likelihood += other.log_likelihood;
        self
    }
}

impl LinearGaussianSsm {
    /// Creates the starting point of EM. The states are slow and fast copies of the channels or, in a wide table, of
    /// sums of them.
    pub fn initialize(layout: &ChannelLayout, state_size: usize, rng: &mut fastrand::Rng) -> Self {
        let widths = layout.input_widths();
        let create_diagonal = |column_count: usize, get_value: &dyn Fn(usize) -> f64| {
            Mat::from_fn(state_size, column_count, |i, j| if i == j { get_value(i) } else { 0.0 })
        };
        let get_decay = |state: usize| 0.95 - 0.4 * state as f64 / state_size as f64;
        let emission = Mat::from_fn(widths.values, state_size + widths.time_features, |channel, state| {
            let is_paired = state % widths.values == channel % state_size;
            if state < state_size { 0.7 * f64::from(is_paired) + 0.2 * (rng.f64() - 0.5) } else { 0.0 }
        });
        Self {
            initial_state: Gaussian { mean: Col::zeros(state_size), covariance: create_diagonal(state_size, &|_| 1.0) },
            transition: create_diagonal(state_size + widths.controls, &get_decay),
            process_covariance: create_diagonal(state_size, &|state| 1.0 - get_decay(state).powi(2)),
            emission,
            observation_variances: Col::from_fn(widths.values, |_| 0.1),
        }
    }

    /// Updates the parameters once. Returns the log-likelihood before the update.
    pub fn run_em_iteration(&mut self, inputs: &InputTables, sequences: &[Span]) -> f64 {
        let shards = group_by_size(sequences, sum_lengths(sequences) / SHARD_COUNT, |&rows| get_length(rows));
        let statistics = parallel::map(shards, |shard| self.compute_statistics(inputs, shard))
            .into_iter()
            .reduce(SufficientStatistics::merge)
            .expect("there are training rows");

        // The first control and the first time feature are the constant 1, so their sums of squares count rows.
        let size = self.state_size();
        (self.transition, self.process_covariance) =
            regress(&statistics.transition, size, statistics.transition[(size, size)]);
        let rotate_index = |index: usize| (index + size) % (size + 1);
        let constant_first =
            Mat::from_fn(size + 1, size + 1, |i, j| statistics.states[(rotate_index(i), rotate_index(j))]);
        let (mean, covariance) = regress(&constant_first, size, constant_first[(0, 0)]);
        self.initial_state = Gaussian { mean: mean.col(0).to_owned(), covariance };
        for (channel, gram) in statistics.emissions.iter().enumerate().filter(|(_, gram)| gram[(size, size)] > 0.0) {
            let (loadings, variance) = regress(gram, 1, gram[(size, size)]);
            self.emission.row_mut(channel).copy_from(loadings.row(0));
            self.observation_variances[channel] = variance[(0, 0)];
        }
        statistics.log_likelihood
    }

    /// Computes the log-likelihood of `sequences`.
    pub fn compute_log_likelihood(&self, inputs: &InputTables, sequences: &[Span]) -> f64 {
        let mut log_likelihood = 0.0;
        sequences.iter().for_each(|&rows| self.filter(inputs, rows, |step| log_likelihood += step.log_density));
        log_likelihood
    }

    /// Rounds every parameter to the precision of a model file, so that saving does not change the model.
    pub fn round_to_f32(&mut self) {
        let matrices: [MatMut<f64>; _] = [
            self.initial_state.mean.as_mat_mut(),
            self.initial_state.covariance.as_mut(),
            self.transition.as_mut(),
            self.process_covariance.as_mut(),
            self.emission.as_mut(),
            self.observation_variances.as_mat_mut(),
        ];
        let values = matrices.into_iter().flat_map(|matrix| matrix.col_iter_mut().flat_map(|column| column.iter_mut()));
        values.for_each(|value| *value = f64::from(*value as f32));
    }

    pub fn parameter_count(&self) -> usize {
        let matrices = [&self.initial_state.covariance, &self.transition, &self.process_covariance, &self.emission];
        let vector_count = self.state_size() + self.observation_variances.nrows();
        vector_count + matrices.iter().map(|matrix| matrix.nrows() * matrix.ncols()).sum::<usize>()
    }

    /// The E-step.
    fn compute_statistics(&self, inputs: &InputTables, sequences: &[Span]) -> SufficientStatistics {
        let (size, transition_inputs, emission_inputs) =
            (self.state_size(), self.transition.ncols(), self.emission.ncols());
        let create_square = |size| Mat::<f64>::zeros(size, size);
        let (mut transition, mut all_rows) = (create_square(transition_inputs + size), create_square(emission_inputs));
        let (mut emissions, mut log_likelihood) =
            (vec![create_square(emission_inputs + 1); self.emission.nrows()], 0.0);
        for &rows in sequences {
            let (smoothed, sequence_log_likelihood) = self.smooth(inputs, rows);
            log_likelihood += sequence_log_likelihood;
            for (position, (row, SmoothedState { state, cross_covariance })) in
                rows.into_iter().zip(&smoothed).enumerate()
            {
                let Inputs { values, mask, controls, time_features, .. } = inputs.get_row(row);
                let regressors = concat_vectors(state.mean.as_ref(), time_features);
                let mut products = &regressors * regressors.transpose();
                products.get_mut(..size, ..size).add_assign(&state.covariance);
                all_rows += &products;
                // Most cells are observed, so a channel's Gram matrix is that of all rows minus that of its gaps.
                for (channel, gram) in emissions.iter_mut().enumerate() {
                    let value = f64::from(values[channel]);
                    if mask[channel] == 0.0 {
                        gram.get_mut(..emission_inputs, ..emission_inputs).sub_assign(&products);
                        continue;
                    }
                    for (index, regressor) in regressors.iter().chain([&value]).enumerate() {
                        gram[(index, emission_inputs)] += regressor * value;
                    }
                }
                let Some(SmoothedState { state: next, .. }) = smoothed.get(position + 1) else { continue };
                let regressors = concat_vectors(state.mean.as_ref(), controls);
                let joint = Col::from_fn(transition_inputs + size, |index| {
                    if index < transition_inputs { regressors[index] } else { next.mean[index - transition_inputs] }
                });
                transition += &joint * joint.transpose();
                transition.get_mut(..size, ..size).add_assign(&state.covariance);
                transition.get_mut(..size, transition_inputs..).add_assign(cross_covariance);
                transition.get_mut(transition_inputs.., transition_inputs..).add_assign(&next.covariance);
            }
        }
        emissions.iter_mut().for_each(|gram| gram.get_mut(..emission_inputs, ..emission_inputs).add_assign(&all_rows));
        SufficientStatistics {
            transition,
            states: all_rows.get(..size + 1, ..size + 1).to_owned(),
            emissions,
            log_likelihood,
        }
    }
}

/// Regresses the last `output_size` variables of `gram` on the others. Returns the weights, and the covariance of the
/// residuals over `row_count` rows. Of the block between inputs and outputs, only the upper one is read.
fn regress(gram: &Mat<f64>, output_size: usize, row_count: f64) -> (Mat<f64>, Mat<f64>) {
    let input_size = gram.nrows() - output_size;
    let cross_products = gram.get(..input_size, input_size..);
    let normal_matrix = gram.get(..input_size, ..input_size) + Mat::<f64>::identity(input_size, input_size) * EM_RIDGE;
    let weights = solve_cholesky_or_zero(&normal_matrix, cross_products);
    let residual_products = gram.get(input_size.., input_size..) - weights.transpose() * cross_products;
    let covariance = Mat::from_fn(output_size, output_size, |i, j| {
        let floor = if i == j { EM_MIN_VARIANCE } else { 0.0 };
        0.5 * (residual_products[(i, j)] + residual_products[(j, i)]) / row_count.max(1.0) + floor
    });
    (weights.transpose().to_owned(), covariance)
}
