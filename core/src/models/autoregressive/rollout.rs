//! Autoregressive rollouts, which fill each row given its readings and the previous rows. They are the first phase of
//! Algorithm 1 of Dong et al. (2023), and give forecasts and samples.

use crate::data::{SequenceBatch, gather_rows};
use gapweave_compute::{Span, create_span, get_length, parallel};

use super::{
    config::{BIAS_EMA_ROWS, DECODER_GROUP_SIZE},
    decoder::{Decoder, DecoderState},
    model::AutoregressiveModel,
};

/// How a row's missing cells are chosen from their conditional distribution.
#[derive(Clone, Copy)]
pub enum DecodingStrategy {
    Mode,
    Mean,
    Sample { seed: u64 },
}

/// One sequence in a rollout.
struct SequenceRollout {
    state: DecoderState,
    remaining_rows: Span,
    /// The moving average of the network's mean offset; see [`BIAS_EMA_ROWS`].
    bias_ema: Vec<f64>,
}

impl AutoregressiveModel<'_> {
    /// Returns the values of `batch` with every gap filled, in time order.
    pub(super) fn roll_out(self, batch: &SequenceBatch, strategy: DecodingStrategy) -> Vec<f32> {
        let seed = if let DecodingStrategy::Sample { seed } = strategy { seed } else { 0 };
        let groups = (0..).zip(batch.sequences.chunks(DECODER_GROUP_SIZE));
        let filled_groups = parallel::map(groups, |(group_index, sequences)| {
            let mut rng = fastrand::Rng::with_seed(seed ^ fastrand::Rng::with_seed(group_index).u64(..));
            self.roll_out_group(batch, sequences, strategy, &mut rng)
        });
        filled_groups.concat()
    }

    fn roll_out_group(
        self,
        batch: &SequenceBatch,
        sequences: &[Span],
        strategy: DecodingStrategy,
        rng: &mut fastrand::Rng,
    ) -> Vec<f32> {
        let (mut decoder, first_row) = (Decoder::new(self), sequences[0].start);
        let mut values = gather_rows(&batch.values, batch.channel_count, sequences);
        let create_rollout = |&remaining_rows: &Span| SequenceRollout {
            state: decoder.create_state(),
            remaining_rows,
            bias_ema: vec![0.0; batch.channel_count],
        };
        let mut rollouts: Vec<_> = sequences.iter().map(create_rollout).collect();
        loop {
            // Each sequence advances to its next incomplete row in one forward pass.
            rollouts.retain_mut(|SequenceRollout { state, remaining_rows, .. }| {
                let Some(gap_row) = batch.find_first_gap(*remaining_rows) else { return false };
                decoder.commit_observed_rows(state, batch, &batch.values, Span { end: gap_row, ..*remaining_rows });
                remaining_rows.start = gap_row;
                true
            });
            if rollouts.is_empty() {
                return values;
            }
            decoder.run_forward(rollouts.iter_mut().map(|rollout| &mut rollout.state));
            for SequenceRollout { state, remaining_rows, bias_ema } in &mut rollouts {
                let row = &mut values[batch.cell_range(create_span(remaining_rows.start - first_row, 1))];
                let pending = decoder.prepare_row(state, row, batch.get_time_features(remaining_rows.start));
                let predictive = decoder.get_predictive(state);
                let mut offsets = match strategy {
                    DecodingStrategy::Mode => predictive.compute_mode(&pending.residuals),
                    DecodingStrategy::Mean => predictive.compute_mean(&pending.residuals),
                    DecodingStrategy::Sample { .. } => predictive.sample(&pending.residuals, &[], rng).0,
                };
                if self.var.is_some() && offsets.len() == batch.channel_count {
                    let means = match strategy {
                        DecodingStrategy::Mean => offsets.clone(),
                        _ => predictive.compute_mean(&pending.residuals),
                    };
                    for ((offset, bias), mean) in offsets.iter_mut().zip(bias_ema).zip(means) {
                        *offset -= *bias;
                        *bias += (mean - *bias) / BIAS_EMA_ROWS;
                    }
                }
                decoder.commit_row(state, pending, &offsets, row);
                remaining_rows.start += 1;
            }
        }
    }

    /// Replaces the rows of `imputed` that follow each sequence's last reading in `batch` by a rollout. The earlier
    /// gaps of `imputed` are already filled.
    pub(super) fn forecast_trailing_rows(self, batch: &SequenceBatch, imputed: &mut [f32], strategy: DecodingStrategy) {
        let (mut tails, mut context_lengths) = (vec![], vec![]);
        for &rows in &batch.sequences {
            let last_observed = batch.values[batch.cell_range(rows)].iter().rposition(|value| !value.is_nan());
            let forecast_start = last_observed.map_or(rows.start, |cell| rows.start + cell / batch.channel_count + 1);
            if forecast_start < rows.end {
                let start = forecast_start.saturating_sub(self.context_row_count()).max(rows.start);
                tails.push(Span { start, ..rows });
                context_lengths.push(forecast_start - start);
            }
        }
        let mut tail_batch =
            SequenceBatch { values: gather_rows(imputed, batch.channel_count, &tails), ..batch.select(&tails) };
        for (rows, context_length) in tail_batch.sequences.iter().zip(context_lengths) {
            tail_batch.values[batch.cell_range(Span { start: rows.start + context_length, ..*rows })].fill(f32::NAN);
        }
        let mut filled = &self.roll_out(&tail_batch, strategy)[..];
        for rows in tails {
            let cells = filled.split_off(..get_length(rows) * batch.channel_count).expect("each tail was rolled out");
            imputed[batch.cell_range(rows)].copy_from_slice(cells);
        }
    }

    /// For each of `spans`, returns every member's recurrent states after the network has read those rows of `imputed`.
    pub(super) fn compute_recurrent_states(
        self,
        batch: &SequenceBatch,
        imputed: &[f32],
        spans: &[Span],
    ) -> Vec<Vec<f32>> {
        let compute_group = |spans: &[Span]| {
            let mut decoder = Decoder::new(self);
            let mut states = vec![decoder.create_state(); spans.len()];
            for (state, &rows) in states.iter_mut().zip(spans) {
                decoder.commit_observed_rows(state, batch, imputed, rows);
            }
            decoder.run_forward(&mut states);
            states.iter().map(|state| decoder.get_recurrent_states(state).to_vec()).collect::<Vec<_>>()
        };
        parallel::map(spans.chunks(DECODER_GROUP_SIZE), compute_group).concat()
    }
}
