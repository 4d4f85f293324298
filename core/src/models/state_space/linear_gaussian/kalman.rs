//! The Kalman filter, and the Rauch-Tung-Striebel (RTS) smoother.

use crate::{
    math::{add_scaled, dot, solve_cholesky_or_zero},
    models::state_space::inputs::{InputTables, Inputs},
};
use faer::{Col, ColRef, Mat};
use gapweave_compute::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct LinearGaussianSsm {
    pub initial_state: Gaussian,
    pub transition: Mat<f64>,
    pub process_covariance: Mat<f64>,
    pub emission: Mat<f64>,
    pub observation_variances: Col<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Gaussian {
    pub mean: Col<f64>,
    pub covariance: Mat<f64>,
}

/// One row of the filter.
pub struct FilterStep<'a> {
    pub row: usize,
    /// The state before and after the row's readings.
    pub predicted: &'a Gaussian,
    pub filtered: &'a Gaussian,
    pub log_density: f64,
}

/// A row's state given all rows.
pub struct SmoothedState {
    pub state: Gaussian,
    /// The covariance with the next row's state.
    pub cross_covariance: Mat<f64>,
}

impl LinearGaussianSsm {
    pub fn state_size(&self) -> usize {
        self.transition.nrows()
    }

    /// Runs the filter over `rows`, and calls `visit` for each.
    pub(super) fn filter(&self, inputs: &InputTables, rows: Span, mut visit: impl FnMut(FilterStep)) {
        let (state_size, mut predicted) = (self.state_size(), self.initial_state.clone());
        let (emission_rows, mut cross_covariance) = (self.emission.transpose().to_owned(), vec![0.0; state_size]);
        for row in rows {
            let Inputs { values, mask, time_features, controls, .. } = inputs.get_row(row);
            let (mut state, mut log_density) = (predicted.clone(), 0.0);
            // The observation noise is independent, so the readings are processed one at a time, and gaps are skipped.
            for channel in (0..values.len()).filter(|&channel| mask[channel] > 0.0) {
                let (loadings, time_weights) = emission_rows.col_as_slice(channel).split_at(state_size);
                let time_terms =
                    time_weights.iter().zip(time_features).map(|(weight, &value)| weight * f64::from(value));
                let mut innovation = f64::from(values[channel]) - time_terms.sum::<f64>();
                for (index, covariance) in cross_covariance.iter_mut().enumerate() {
                    *covariance = dot(state.covariance.col_as_slice(index), loadings);
                    innovation -= loadings[index] * state.mean[index];
                }
                let variance = dot(&cross_covariance, loadings).max(0.0) + self.observation_variances[channel];
                for (index, &covariance) in cross_covariance.iter().enumerate() {
                    state.mean[index] += covariance * innovation / variance;
                    add_scaled(state.covariance.col_as_slice_mut(index), -covariance / variance, &cross_covariance);
                }
                log_density -= 0.5 * (innovation * innovation / variance + (std::f64::consts::TAU * variance).ln());
            }
            visit(FilterStep { row, predicted: &predicted, filtered: &state, log_density });
            predicted = self.predict_state(&state, controls);
        }
    }

    /// Returns the smoothed state of each of `rows`, and their log-likelihood.
    pub(super) fn smooth(&self, inputs: &InputTables, rows: Span) -> (Vec<SmoothedState>, f64) {
        let (mut smoothed, mut log_likelihood) = (vec![], 0.0);
        self.filter(inputs, rows, |step| {
            smoothed.push(SmoothedState { state: step.filtered.clone(), cross_covariance: Mat::new() });
            log_likelihood += step.log_density;
        });
        for position in (1..smoothed.len()).rev() {
            let [.., current, SmoothedState { state: next, .. }] = &mut smoothed[..=position] else { unreachable!() };
            let predicted = self.predict_state(&current.state, inputs.get_row(rows.start + position - 1).controls);
            let gain = self.compute_smoother_gain(&current.state, &predicted);
            current.state.mean += &gain * (&next.mean - &predicted.mean);
            current.state.covariance += &gain * (&next.covariance - &predicted.covariance) * gain.transpose();
            current.cross_covariance = &gain * &next.covariance;
        }
        (smoothed, log_likelihood)
    }

    pub(super) fn predict_state(&self, state: &Gaussian, controls: &[f32]) -> Gaussian {
        let size = self.state_size();
        let state_transition = self.transition.subcols(0, size);
        let propagated = state_transition * &state.covariance * state_transition.transpose();
        // The result is symmetrised, because rounding errors would otherwise accumulate.
        let covariance = Mat::from_fn(size, size, |i, j| {
            0.5 * (propagated[(i, j)] + propagated[(j, i)]) + self.process_covariance[(i, j)]
        });
        Gaussian { mean: &self.transition * concat_vectors(state.mean.as_ref(), controls), covariance }
    }

    /// Computes the RTS gain from a `filtered` state and the next state that is `predicted` from it.
    pub(super) fn compute_smoother_gain(&self, filtered: &Gaussian, predicted: &Gaussian) -> Mat<f64> {
        let cross_covariance = self.transition.subcols(0, self.state_size()) * &filtered.covariance;
        solve_cholesky_or_zero(&predicted.covariance, cross_covariance.as_ref()).transpose().to_owned()
    }

    /// Returns each channel's mean and variance given the distribution of the state.
    pub(super) fn predict_observation(&self, state: &Gaussian, time_features: &[f32]) -> (Col<f64>, Col<f64>) {
        let loadings = self.emission.subcols(0, self.state_size());
        let cross_covariance = loadings * &state.covariance;
        let variances = Col::from_fn(loadings.nrows(), |channel| {
            (cross_covariance.row(channel) * loadings.row(channel).transpose()).max(0.0)
                + self.observation_variances[channel]
        });
        (&self.emission * concat_vectors(state.mean.as_ref(), time_features), variances)
    }
}

pub(super) fn concat_vectors(state: ColRef<f64>, inputs: &[f32]) -> Col<f64> {
    Col::from_fn(state.nrows() + inputs.len(), |index| {
        index.checked_sub(state.nrows()).map_or_else(|| state[index], |input| inputs[input].into())
    })
}
