//! Fills, samples and scores of whole batches. Long sequences are split into chunks, which threads share.

use crate::{
    data::{Chunk, SequenceBatch, batch_chunks, find_gaps, group_by_size, split_into_chunks},
    error::Result,
    models::density::{DensityModel, RowScores, SampleMode},
    runtime::{LocalBoxFuture, TaskContext},
};
use gapweave_compute::{Engine, Mode, Span, StepParams, create_span, get_length, parallel};

use super::{
    config::{
        ELBO_CORE_ROWS, ELBO_SAMPLE_COUNT, INFERENCE_BATCH_ROWS, INFERENCE_CONTEXT_ROWS, INFERENCE_CORE_ROWS,
        SCORE_PARTICLE_BUDGET, SCORE_PARTICLE_COUNTS, THREAD_GROUP_ROWS,
    },
    inputs::InputTables,
    linear_gaussian::KalmanSolver,
    model::{Dynamics, StateSpaceModel},
    neural::{ElboGraph, EncoderGraph, NeuralSsm, ParticleFilter},
    solver::{Sequence, SequenceSolver},
};

/// The posterior moments of a batch.
pub struct StateSpacePosterior {
    /// `[row][channel]`
    pub means: Vec<f32>,
    pub std_devs: Vec<f32>,
    /// `[row][state]`, or empty if the states were not requested.
    pub state_means: Vec<f32>,
}

impl StateSpaceModel {
    pub async fn compute_posterior(
        &self,
        batch: &SequenceBatch,
        includes_states: bool,
        context: &mut TaskContext<'_>,
    ) -> Result<StateSpacePosterior> {
        let (mut chunks, state_size) = (self.list_chunks(batch), self.state_size());
        chunks.retain(|chunk| includes_states || batch.find_first_gap(chunk.core).is_some());
        let mut posterior = StateSpacePosterior {
            means: batch.forward_fill(),
            std_devs: vec![0.0; batch.values.len()],
            state_means: Vec::with_capacity(if includes_states { batch.row_count() * state_size } else { 0 }),
        };
        let solve = |solver: &mut dyn SequenceSolver, sequence: Sequence| solver.compute_posterior(sequence);
        self.solve_chunks(batch, &chunks, context, solve, |chunk, result| {
            for (cell, index) in self.iter_core_cells(batch, chunk).filter(|&(cell, _)| batch.values[cell].is_nan()) {
                (posterior.means[cell], posterior.std_devs[cell]) =
                    (result.means[index], result.variances[index].sqrt());
            }
            if includes_states {
                posterior.state_means.extend(&result.state_means[chunk.core_range(state_size)]);
            }
        })
        .await?;
        Ok(posterior)
    }

    async fn sample_copies(
        &self,
        batch: &SequenceBatch,
        sample_count: usize,
        context: &mut TaskContext<'_>,
    ) -> Result<Vec<f32>> {
        let (mut copies, mut chunks) = (batch.forward_fill().repeat(sample_count), self.list_chunks(batch));
        chunks.retain(|chunk| batch.find_first_gap(chunk.core).is_some());
        let solve = |solver: &mut dyn SequenceSolver, sequence: Sequence| solver.sample(sequence, sample_count);
        self.solve_chunks(batch, &chunks, context, solve, |chunk, samples| {
            for (copy, sample) in copies.chunks_exact_mut(batch.values.len()).zip(samples) {
                let missing_cells = self.iter_core_cells(batch, chunk).filter(|&(cell, _)| batch.values[cell].is_nan());
                missing_cells.for_each(|(cell, index)| copy[cell] = sample[index]);
            }
        })
        .await?;
        Ok(copies)
    }

    async fn score_rows(
        &self,
        batch: &SequenceBatch,
        particle_count: Option<usize>,
        context: &mut TaskContext<'_>,
    ) -> Result<RowScores> {
        let is_deterministic =
            self.state_size() == 0 && batch.find_first_gap(create_span(0, batch.row_count())).is_none();
        let affordable_count = (SCORE_PARTICLE_BUDGET / batch.row_count())
            .clamp(*SCORE_PARTICLE_COUNTS.start(), *SCORE_PARTICLE_COUNTS.end());
        let particle_count = particle_count.unwrap_or(if is_deterministic { 1 } else { affordable_count });
        let mut scores = RowScores { z_scores: vec![0.0; batch.values.len()], ..RowScores::default() };
        let solve = |solver: &mut dyn SequenceSolver, sequence: Sequence| solver.score(sequence, particle_count);
        self.solve_chunks(batch, &self.list_chunks(batch), context, solve, |chunk, result| {
            scores.log_densities.extend(&result.log_densities[chunk.core_range(1)]);
            self.iter_core_cells(batch, chunk).for_each(|(cell, index)| scores.z_scores[cell] = result.z_scores[index]);
        })
        .await?;
        if let Dynamics::Neural(model) = &self.dynamics
            && self.state_size() > 0
        {
            scores.elbo_terms = Some(self.compute_elbo_terms(model, batch, context).await?);
        }
        for row_scores in scores.elbo_terms.iter_mut().chain([&mut scores.log_densities]) {
            self.carry_scores_forward(batch, row_scores);
        }
        Ok(scores)
    }

    /// A row with no reading is not reported, so its score is added to the next row that has one. That keeps each
    /// sequence's sum.
    fn carry_scores_forward(&self, batch: &SequenceBatch, row_scores: &mut [f64]) {
        for gap in find_gaps(&batch.sequences, |row| self.layout.count_readings(batch, row) == 0) {
            if let Some(next_row) = gap.after {
                row_scores[next_row] += row_scores[gap.rows].iter().sum::<f64>();
            }
        }
    }

    async fn compute_elbo_terms(
        &self,
        model: &NeuralSsm,
        batch: &SequenceBatch,
        context: &mut TaskContext<'_>,
    ) -> Result<Vec<f64>> {
        let ElboGraph { graph, loss, inputs, .. } = ElboGraph::from_model(model, &self.layout);
        let device = context.devices.select(estimate_batch_cost(model, batch), 1).await;
        let mut engine = Engine::new(&device, graph, Mode::Evaluate(loss))?;
        let mut terms = vec![0.0; batch.row_count()];
        let chunks = split_into_chunks(&batch.sequences, ELBO_CORE_ROWS, INFERENCE_CONTEXT_ROWS);
        for chunk_batch in batch_chunks(&chunks, INFERENCE_BATCH_ROWS) {
            context.check_cancellation()?;
            let updates = inputs.bind_batch(&self.layout, &batch.select(&chunk_batch.source_spans));
            updates.into_iter().try_for_each(|(input, table)| engine.load(input, &table))?;
            for _ in 0..ELBO_SAMPLE_COUNT {
                let step = StepParams { noise_seed: context.rng.u32(..), ..StepParams::NO_UPDATE };
                engine.run(&chunk_batch.packed_spans, &[step])?;
                let losses = engine.take_output().await?;
                for (row, packed_row) in chunk_batch.iter_core_cells(1) {
                    terms[row] -= f64::from(losses[packed_row]) / f64::from(ELBO_SAMPLE_COUNT);
                }
            }
        }
        Ok(terms)
    }

    /// Calls `solve` on each of `chunks` in parallel, and passes the results to `collect` in order.
    async fn solve_chunks<T: Send>(
        &self,
        batch: &SequenceBatch,
        chunks: &[Chunk],
        context: &mut TaskContext<'_>,
        solve: impl Fn(&mut dyn SequenceSolver, Sequence) -> T + Sync,
        mut collect: impl FnMut(&Chunk, T),
    ) -> Result<()> {
        let mut encoder = None;
        if let Dynamics::Neural(model) = &self.dynamics
            && let Some(EncoderGraph { graph, input, output, output_size }) = EncoderGraph::new(model, &self.layout)
        {
            let device = context.devices.select(estimate_batch_cost(model, batch), 1).await;
            encoder = Some((Engine::new(&device, graph, Mode::Evaluate(output))?, input, output_size));
        }
        for chunk_batch in batch_chunks(chunks, INFERENCE_BATCH_ROWS) {
            let inputs = InputTables::new(&self.layout, &batch.select(&chunk_batch.source_spans));
            let observed_spans: Vec<_> =
                chunk_batch.packed_spans.iter().map(|&rows| inputs.trim_forecast_rows(rows)).collect();
            let (mut encodings, mut encoding_size) = (vec![], 0);
            if let Some((engine, input, output_size)) = &mut encoder {
                engine.load(*input, &inputs.tables.encoder_input)?;
                engine.run(&observed_spans.iter().copied().filter(|rows| !rows.is_empty()).collect::<Vec<_>>(), &[])?;
                (encodings, encoding_size) = (engine.take_output().await?, *output_size);
            }
            let mut remaining_encodings = &encodings[..];
            let create_sequence = |(&rows, &observed): (&Span, &Span)| {
                let encoding =
                    remaining_encodings.split_off(..get_length(observed) * encoding_size).expect("each row is encoded");
                Sequence { inputs: &inputs, rows, forecast_start: observed.end, encoding }
            };
            let sequences: Vec<_> = chunk_batch.packed_spans.iter().zip(&observed_spans).map(create_sequence).collect();
            let groups = group_by_size(&sequences, THREAD_GROUP_ROWS, |sequence| get_length(sequence.rows));
            let results = parallel::map(groups.into_iter().map(|group| (group, context.rng.fork())), |(group, rng)| {
                let mut solver = self.create_solver(rng);
                group.iter().map(|&sequence| solve(&mut *solver, sequence)).collect::<Vec<_>>()
            });
            chunk_batch
                .chunks
                .iter()
                .zip(results.into_iter().flatten())
                .for_each(|(chunk, result)| collect(chunk, result));
            context.report_progress(chunk_batch.end_row(), batch.row_count())?;
        }
        Ok(())
    }

    fn create_solver(&self, rng: fastrand::Rng) -> Box<dyn SequenceSolver + '_> {
        match &self.dynamics {
            Dynamics::Neural(model) => Box::new(ParticleFilter::new(model, &self.layout, rng)),
            Dynamics::LinearGaussian(model) => Box::new(KalmanSolver { model, rng }),
        }
    }

    /// Splits a sequence only at a row that has a reading, and where most of the context rows have one. Elsewhere the
    /// state on one side depends on readings far away on the other.
    fn list_chunks(&self, batch: &SequenceBatch) -> Vec<Chunk> {
        let is_observed = |&row: &usize| self.layout.count_readings(batch, row) > 0;
        let mut chunks: Vec<Chunk> = vec![];
        for chunk in split_into_chunks(&batch.sequences, INFERENCE_CORE_ROWS, INFERENCE_CONTEXT_ROWS) {
            let surrounding_rows = create_span(chunk.rows.start, 2 * (chunk.core.start - chunk.rows.start));
            let can_split = surrounding_rows.is_empty()
                || is_observed(&chunk.core.start)
                    && 2 * surrounding_rows.into_iter().filter(is_observed).count() > get_length(surrounding_rows);
            match chunks.last_mut() {
                Some(last) if !can_split => (last.rows.end, last.core.end) = (chunk.rows.end, chunk.core.end),
                _ => chunks.push(chunk),
            }
        }
        chunks
    }

    /// Yields the index in `batch` of each emitted cell of a chunk's core, and its index in that chunk's result.
    fn iter_core_cells(&self, batch: &SequenceBatch, chunk: &Chunk) -> impl Iterator<Item = (usize, usize)> {
        let (layout, channel_count) = (&self.layout, batch.channel_count);
        let cells = chunk
            .core
            .into_iter()
            .flat_map(move |row| layout.iter_outputs().map(move |channel| row * channel_count + channel));
        cells.zip(chunk.core_range(layout.output_size()))
    }
}

/// The multiply-adds of one forward pass over a chunk batch.
fn estimate_batch_cost(model: &NeuralSsm, batch: &SequenceBatch) -> f64 {
    model.parameters.parameter_count() as f64 * batch.row_count().min(INFERENCE_BATCH_ROWS) as f64
}

impl DensityModel for &StateSpaceModel {
    /// The model's layout already excludes the channels that are not predicted, so the mask is not needed.
    fn score<'a>(
        &'a self,
        batch: &'a SequenceBatch,
        _channel_mask: &'a [bool],
        particle_count: Option<usize>,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<RowScores>> {
        Box::pin(self.score_rows(batch, particle_count, context))
    }

    /// Every mode conditions on the emitted cells that `batch` has.
    fn sample<'a>(
        &'a self,
        batch: &'a SequenceBatch,
        sample_count: usize,
        _mode: SampleMode,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<Vec<f32>>> {
        Box::pin(self.sample_copies(batch, sample_count, context))
    }
}
