//! The distribution of one row given the previous rows, and inference on that row's missing cells.

use faer::Mat;

use super::{
    gbn::{AffineResiduals, Component, Conditional},
    network::AutoregressiveNetwork,
};
use crate::math::{add_scaled, log_sum_exp, sample_categorical};

/// A mixture over the components of every member. It is over a row, or over its whitened residuals.
pub struct PredictiveDistribution<'a> {
    /// Each component with its mixture weight.
    components: Vec<(f64, Component<'a>)>,
}

/// The posterior of a row's missing cells under one component.
struct ComponentPosterior {
    conditional: Conditional,
    log_joint_at_mode: f64,
    /// The Laplace approximation of the observed cells' log-density, which is exact for Gaussian noise.
    log_evidence: f64,
}

impl<'a> PredictiveDistribution<'a> {
    /// `heads` is one row of every member's heads.
    pub fn new(network: &'a AutoregressiveNetwork, heads: &'a [f32]) -> Self {
        let (density, member_count) = (&network.config.density, network.members.len() as f64);
        let components = heads.chunks_exact(density.output_size()).flat_map(|heads| density.iter_components(heads));
        Self { components: components.map(|(weight, component)| (weight / member_count, component)).collect() }
    }

    /// Computes the log-density of the channels that are set in `channel_mask`, or of all if it is empty.
    pub fn compute_log_density(&self, residuals: &[f64], channel_mask: &[bool]) -> f64 {
        log_sum_exp(&self.compute_log_joints(residuals, channel_mask))
    }

    /// Yields each channel's scale under the component with the highest joint density at `residuals`.
    pub fn iter_scales(&self, residuals: &[f64]) -> impl Iterator<Item = f64> {
        let (_, component) = self.components[argmax(self.compute_log_joints(residuals, &[]).into_iter())];
        (0..residuals.len()).map(move |channel| component.get_log_scale(channel).exp())
    }

    /// Returns the offsets of the conditional mode with the highest joint density among the components.
    pub fn compute_mode(&self, row: &AffineResiduals) -> Vec<f64> {
        let mut posteriors = self.compute_posteriors(row, &[]);
        let best_index = argmax(posteriors.iter().map(|posterior| posterior.log_joint_at_mode));
        posteriors.swap_remove(best_index).conditional.mode
    }

    /// Returns the offsets of the conditional mean.
    pub fn compute_mean(&self, row: &AffineResiduals) -> Vec<f64> {
        let (posteriors, mut mean) = (self.compute_posteriors(row, &[]), vec![0.0; row.jacobian.len()]);
        for (posterior, log_weight) in posteriors.iter().zip(compute_log_responsibilities(&posteriors)) {
            add_scaled(&mut mean, log_weight.exp(), &posterior.conditional.mode);
        }
        mean
    }

    /// Samples offsets given the observed cells. Also returns their log importance weight; the expected weight is the
    /// density of the observed cells.
    pub fn sample(&self, row: &AffineResiduals, channel_mask: &[bool], rng: &mut fastrand::Rng) -> (Vec<f64>, f64) {
        let posteriors = self.compute_posteriors(row, channel_mask);
        let log_responsibilities = compute_log_responsibilities(&posteriors);
        let index = sample_categorical(log_responsibilities.iter().map(|log_weight| log_weight.exp()), rng.f64());
        let (weight, component) = self.components[index];
        let (offsets, log_proposal) = posteriors[index].conditional.sample(component.gbn.noise, rng);
        let log_joint = weight.ln() + component.compute_log_density(&row.evaluate_at(&offsets), channel_mask);
        (offsets, log_joint - log_proposal - log_responsibilities[index])
    }

    fn compute_log_joints(&self, residuals: &[f64], channel_mask: &[bool]) -> Vec<f64> {
        let components = self.components.iter();
        components
            .map(|(weight, component)| weight.ln() + component.compute_log_density(residuals, channel_mask))
            .collect()
    }

    fn compute_posteriors(&self, row: &AffineResiduals, channel_mask: &[bool]) -> Vec<ComponentPosterior> {
        let compute_posterior = |(weight, component): &(f64, Component)| {
            let conditional = component.compute_conditional(row);
            // A single component is compared with no other, so its joint density is not needed.
            let log_joint_at_mode = match self.components.len() {
                1 => 0.0,
                _ => weight.ln() + component.compute_log_density(&row.evaluate_at(&conditional.mode), channel_mask),
            };
            let log_evidence = log_joint_at_mode - conditional.compute_log_density_at_mode(component.gbn.noise);
            ComponentPosterior { conditional, log_joint_at_mode, log_evidence }
        };
        self.components.iter().map(compute_posterior).collect()
    }
}

/// The log posterior probability of each component.
fn compute_log_responsibilities(posteriors: &[ComponentPosterior]) -> Vec<f64> {
    let mut log_weights: Vec<_> = posteriors.iter().map(|posterior| posterior.log_evidence).collect();
    let log_total = log_sum_exp(&log_weights);
    log_weights.iter_mut().for_each(|log_weight| *log_weight -= log_total);
    log_weights
}

fn argmax(values: impl Iterator<Item = f64>) -> usize {
    values.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}

/// The first two raw moments of each channel's prediction error, under a weighted set of predictive distributions.
pub struct ErrorMoments {
    means: Vec<f64>,
    mean_squares: Vec<f64>,
}

impl ErrorMoments {
    pub fn new(channel_count: usize) -> Self {
        Self { means: vec![0.0; channel_count], mean_squares: vec![0.0; channel_count] }
    }

    /// Adds one distribution. The weights of all must sum to one. `noise_cholesky` maps residuals to channels.
    pub fn add(
        &mut self,
        weight: f64,
        predictive: &PredictiveDistribution,
        residuals: &[f64],
        noise_cholesky: &Mat<f64>,
    ) {
        for (mixture_weight, component) in &predictive.components {
            let moments = component.compute_moments();
            for channel in 0..self.means.len() {
                let (mut error, mut variance) = (0.0, 0.0);
                let gains = &noise_cholesky.col_as_slice(channel)[..=channel];
                for ((gain, residual), moments) in gains.iter().zip(residuals).zip(&moments) {
                    error += gain * (residual - moments.mean);
                    variance += gain * gain * moments.variance;
                }
                self.means[channel] += weight * mixture_weight * error;
                self.mean_squares[channel] += weight * mixture_weight * (variance + error * error);
            }
        }
    }

    /// Yields each channel's absolute error in predictive standard deviations.
    pub fn iter_z_scores(&self) -> impl Iterator<Item = f32> {
        self.means.iter().zip(&self.mean_squares).map(|(mean, mean_square)| {
            (mean.abs() / (mean_square - mean * mean).max(1e-12 * mean_square).sqrt()) as f32
        })
    }
}
