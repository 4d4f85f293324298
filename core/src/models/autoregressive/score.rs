//! Scores every row in one forward pass, and then the rows in and after gaps again by the particle filter.

use crate::{
    data::{SequenceBatch, batch_chunks_by_core, find_gaps, split_into_chunks},
    error::Result,
    models::{density::RowScores, var::Tolerance},
    runtime::TaskContext,
};
use gapweave_compute::{Span, create_span, parallel, sum_lengths};

use super::{
    config::{
        DEFAULT_PARTICLE_COUNTS, FILTER_CELL_BUDGET, FILTER_CONTEXT_ROWS, FILTER_CORE_ROWS, POST_GAP_FILTER_ROWS,
    },
    model::AutoregressiveModel,
    particle_filter::ParticleFilter,
    predictive::ErrorMoments,
    rollout::DecodingStrategy,
};

/// The number of chunk batches that the threads share between two progress reports.
const CONCURRENT_BATCH_COUNT: usize = 64;

impl AutoregressiveModel<'_> {
    pub(super) async fn score_rows(
        self,
        batch: &SequenceBatch,
        channel_mask: &[bool],
        particle_count: Option<usize>,
        context: &mut TaskContext<'_>,
    ) -> Result<RowScores> {
        let imputed = match self.var {
            Some(var) => var.compute_posterior(batch, Tolerance::Fine).means,
            None => self.roll_out(batch, DecodingStrategy::Mode),
        };
        let (unwhitening, mut scores) = (self.compute_unwhitening(channel_mask), RowScores::default());
        self.for_each_predictive(batch, &imputed, context, |position, predictive, residuals| {
            let ((noise_cholesky, log_determinant), mut errors) =
                (unwhitening.get(position), ErrorMoments::new(batch.channel_count));
            errors.add(1.0, predictive, residuals, noise_cholesky);
            scores.log_densities.push(predictive.compute_log_density(residuals, channel_mask) + log_determinant);
            scores.z_scores.extend(errors.iter_z_scores());
        })
        .await?;

        let spans = find_spans_to_filter(batch);
        let affordable_count = FILTER_CELL_BUDGET / (sum_lengths(&spans) * batch.channel_count).max(1);
        let default_count = affordable_count.clamp(*DEFAULT_PARTICLE_COUNTS.start(), *DEFAULT_PARTICLE_COUNTS.end());
        let particle_count = particle_count.unwrap_or(default_count);
        let filter = ParticleFilter { model: self, batch, imputed: &imputed, channel_mask, particle_count };
        let mut chunks = split_into_chunks(&spans, FILTER_CORE_ROWS, FILTER_CONTEXT_ROWS);
        // A filter is causal, so it needs no context after the core.
        chunks.iter_mut().for_each(|chunk| chunk.rows.end = chunk.core.end);
        for chunk_batches in batch_chunks_by_core(&chunks, FILTER_CORE_ROWS / 4).chunks(CONCURRENT_BATCH_COUNT) {
            let seeded: Vec<_> = chunk_batches.iter().map(|chunk_batch| (chunk_batch, context.rng.fork())).collect();
            let results =
                parallel::map(seeded, |(chunk_batch, mut rng)| filter.score_spans(&chunk_batch.source_spans, &mut rng));
            for (chunk_batch, filtered) in chunk_batches.iter().zip(results) {
                chunk_batch.copy_cores(&filtered.log_densities, 1, &mut scores.log_densities);
                chunk_batch.copy_cores(&filtered.z_scores, batch.channel_count, &mut scores.z_scores);
                context.report_progress(chunk_batch.end_row(), batch.row_count())?;
            }
        }
        Ok(scores)
    }
}

/// Finds the runs of rows that have a missing cell, or follow one within [`POST_GAP_FILTER_ROWS`].
fn find_spans_to_filter(batch: &SequenceBatch) -> Vec<Span> {
    let mut spans: Vec<Span> = vec![];
    for gap in find_gaps(&batch.sequences, |row| batch.find_first_gap(create_span(row, 1)).is_some()) {
        let end = (gap.rows.end + POST_GAP_FILTER_ROWS).min(batch.find_sequence(gap.rows.start).end);
        match spans.last_mut() {
            Some(last) if last.end > gap.rows.start => last.end = end,
            _ => spans.push(Span { end, ..gap.rows }),
        }
    }
    spans
}
