//! Exact posteriors, samples and scores of one sequence.

use faer::{Col, Mat, Side};

use super::kalman::{FilterStep, LinearGaussianSsm, concat_vectors};
use crate::{
    math::sample_normal,
    models::{
        density::RowScores,
        state_space::solver::{Sequence, SequencePosterior, SequenceSolver},
    },
};

/// Added to the diagonal of a covariance before it is factorised.
const CHOLESKY_JITTER: f64 = 1e-9;

pub struct KalmanSolver<'a> {
    pub model: &'a LinearGaussianSsm,
    pub rng: fastrand::Rng,
}

impl SequenceSolver for KalmanSolver<'_> {
    fn compute_posterior(&mut self, Sequence { inputs, rows, .. }: Sequence) -> SequencePosterior {
        let mut posterior = SequencePosterior::default();
        for (row, smoothed) in rows.into_iter().zip(self.model.smooth(inputs, rows).0) {
            let (means, variances) = self.model.predict_observation(&smoothed.state, inputs.get_row(row).time_features);
            posterior.means.extend(means.iter().map(|&mean| mean as f32));
            posterior.variances.extend(variances.iter().map(|&variance| variance as f32));
            posterior.state_means.extend(smoothed.state.mean.iter().map(|&mean| mean as f32));
        }
        posterior
    }

    /// Forward filtering, backward sampling.
    fn sample(&mut self, Sequence { inputs, rows, .. }: Sequence, sample_count: usize) -> Vec<Vec<f32>> {
        let (Self { model, rng }, mut filtered) = (self, vec![]);
        model.filter(inputs, rows, |step| filtered.push(step.filtered.clone()));
        let output_size = model.emission.nrows();
        let mut samples = vec![vec![0.0; filtered.len() * output_size]; sample_count];
        // Each sample's state in the row after the current one. It is empty in the last row.
        let mut states: Vec<Col<f64>> = vec![];
        for (position, (row, current)) in rows.into_iter().zip(&filtered).enumerate().rev() {
            let predicted = model.predict_state(current, inputs.get_row(row).controls);
            let gain = model.compute_smoother_gain(current, &predicted);
            let explained = &gain * &predicted.covariance * gain.transpose();
            let covariance =
                if states.is_empty() { current.covariance.clone() } else { &current.covariance - explained };
            let factor = compute_cholesky(&covariance);
            let sample_state = |index: usize| {
                let condition = |next: &Col<f64>| &current.mean + &gain * (next - &predicted.mean);
                let mean = states.get(index).map_or(current.mean.clone(), condition);
                mean + &factor * Col::from_fn(model.state_size(), |_| sample_normal(rng))
            };
            states = (0..sample_count).map(sample_state).collect();
            for (sample, state) in samples.iter_mut().zip(&states) {
                let means = &model.emission * concat_vectors(state.as_ref(), inputs.get_row(row).time_features);
                for (channel, cell) in sample[position * output_size..][..output_size].iter_mut().enumerate() {
                    *cell = (means[channel] + model.observation_variances[channel].sqrt() * sample_normal(rng)) as f32;
                }
            }
        }
        samples
    }

    fn score(&mut self, Sequence { inputs, rows, .. }: Sequence, _particle_count: usize) -> RowScores {
        let mut scores = RowScores::default();
        self.model.filter(inputs, rows, |FilterStep { row, predicted, log_density, .. }| {
            let row = inputs.get_row(row);
            let (means, variances) = self.model.predict_observation(predicted, row.time_features);
            for (channel, &value) in row.values.iter().enumerate() {
                scores.z_scores.push(((f64::from(value) - means[channel]).abs() / variances[channel].sqrt()) as f32);
            }
            scores.log_densities.push(log_density);
        });
        scores
    }
}

/// Returns the lower Cholesky factor, or zeros if rounding has made `covariance` indefinite.
fn compute_cholesky(covariance: &Mat<f64>) -> Mat<f64> {
    let size = covariance.nrows();
    let jittered = covariance + Mat::<f64>::identity(size, size) * CHOLESKY_JITTER;
    jittered.llt(Side::Lower).map_or_else(|_| Mat::zeros(size, size), |factor| factor.L().to_owned())
}
