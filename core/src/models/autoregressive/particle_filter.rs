//! The likelihood of partly observed rows, by a particle filter.
//!
//! Each particle is an imputation of the gaps so far. It samples a row's missing cells given its readings, and is
//! weighted by the density of those readings. The product of the rows' mean weights is an unbiased estimate of the
//! likelihood.

use crate::{data::SequenceBatch, models::density::RowScores, nn::ParticleWeights};
use gapweave_compute::{Span, create_span};

use super::{decoder::Decoder, model::AutoregressiveModel, predictive::ErrorMoments};

pub struct ParticleFilter<'a> {
    pub model: AutoregressiveModel<'a>,
    pub batch: &'a SequenceBatch,
    /// The values of `batch` with its gaps filled. The rows before a filtered span are read from it.
    pub imputed: &'a [f32],
    /// The channels that contribute to the density.
    pub channel_mask: &'a [bool],
    pub particle_count: usize,
}

impl ParticleFilter<'_> {
    /// Scores the rows of `spans`, in order. Each span starts with new particles.
    pub fn score_spans(&self, spans: &[Span], rng: &mut fastrand::Rng) -> RowScores {
        let Self { model, batch, imputed, channel_mask, particle_count } = *self;
        let (mut decoder, unwhitening) = (Decoder::new(model), model.compute_unwhitening(channel_mask));
        let mut scores = RowScores::default();
        for &rows in spans {
            let context_start =
                rows.start.saturating_sub(model.context_row_count()).max(batch.find_sequence(rows.start).start);
            let mut state = decoder.create_state();
            decoder.commit_observed_rows(&mut state, batch, imputed, Span { start: context_start, end: rows.start });
            decoder.run_forward([&mut state]);
            let (mut particles, mut weights) =
                (vec![state; particle_count], ParticleWeights::new_uniform(particle_count));
            for row in rows {
                let readings = &batch.values[batch.cell_range(create_span(row, 1))];
                let (noise_cholesky, log_determinant) = unwhitening.get(particles[0].position);
                let (mut errors, mut filled) = (ErrorMoments::new(batch.channel_count), readings.to_vec());
                let mut log_increments = Vec::with_capacity(particle_count);
                for (index, particle) in particles.iter_mut().enumerate() {
                    let pending = decoder.prepare_row(particle, readings, batch.get_time_features(row));
                    let (predictive, residuals) = (decoder.get_predictive(particle), &pending.residuals);
                    errors.add(weights.get_weight(index), &predictive, &residuals.residuals, noise_cholesky);
                    let (offsets, log_increment) = if residuals.jacobian.is_empty() {
                        (vec![], predictive.compute_log_density(&residuals.residuals, channel_mask))
                    } else {
                        predictive.sample(residuals, channel_mask, rng)
                    };
                    log_increments.push(log_increment);
                    decoder.commit_row(particle, pending, &offsets, &mut filled);
                }
                scores.log_densities.push(weights.update(log_increments) + log_determinant);
                scores.z_scores.extend(errors.iter_z_scores());

                if let Some(ancestors) = weights.resample_if_low_ess(rng) {
                    particles = ancestors.into_iter().map(|ancestor| particles[ancestor].clone()).collect();
                }
                decoder.run_forward(&mut particles);
            }
        }
        scores
    }
}
