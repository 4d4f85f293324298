//! The importance weights of a particle filter.

use crate::math::log_sum_exp;

/// Normalised log-weights.
pub struct ParticleWeights(Vec<f64>);

impl ParticleWeights {
    pub fn new_uniform(particle_count: usize) -> Self {
        Self(vec![-(particle_count as f64).ln(); particle_count])
    }

    pub fn get_weight(&self, particle: usize) -> f64 {
        self.0[particle].exp()
    }

    /// Adds each particle's incremental log-weight and normalises. Returns the log of the weighted mean increment,
    /// whose sum over the rows estimates the log-likelihood.
    pub fn update(&mut self, increments: impl IntoIterator<Item = f64>) -> f64 {
        self.0.iter_mut().zip(increments).for_each(|(log_weight, increment)| *log_weight += increment);
        let log_total = log_sum_exp(&self.0);
        self.0.iter_mut().for_each(|log_weight| *log_weight -= log_total);
        log_total
    }

    /// Samples the indices of `count` particles by systematic resampling.
    pub fn sample_systematic(&self, count: usize, rng: &mut fastrand::Rng) -> Vec<usize> {
        let accumulate = |sum: &mut f64, log_weight: &f64| Some(std::mem::replace(sum, *sum + log_weight.exp()));
        let lower_edges: Vec<_> = self.0.iter().scan(0.0, accumulate).collect();
        let offset = rng.f64();
        let find_particle =
            |index: usize| lower_edges[1..].partition_point(|&edge| edge <= (index as f64 + offset) / count as f64);
        (0..count).map(find_particle).collect()
    }

    /// If the effective sample size is under half the particle count, resamples, makes the weights uniform, and
    /// returns the ancestor of each particle.
    pub fn resample_if_low_ess(&mut self, rng: &mut fastrand::Rng) -> Option<Vec<usize>> {
        let count = self.0.len();
        let sum_of_squares: f64 = self.0.iter().map(|log_weight| log_weight.exp().powi(2)).sum();
        (sum_of_squares * count as f64 > 2.0).then(|| {
            let ancestors = self.sample_systematic(count, rng);
            *self = Self::new_uniform(count);
            ancestors
        })
    }
}
