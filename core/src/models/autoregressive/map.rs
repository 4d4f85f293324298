//! Maximum a posteriori (MAP) imputation: Adam on the missing values. It is the second phase of Algorithm 1 of Dong
//! et al. (2023).

use crate::{
    data::{Chunk, ChunkBatch, SequenceBatch, batch_chunks, split_into_chunks},
    error::Result,
    nn::{CosineSchedule, NamedParameters, Warmup},
    options::Family,
    runtime::TaskContext,
};
use gapweave_compute::{Device, Engine, Graph, Input, Mode, Span, StepParams, create_span, get_length};

use super::{
    config::{DEVICE_BATCH_VALUES, MAP_CONTEXT_ROWS, MAP_CORE_ROWS_PER_CONTEXT_ROW, MapConfig},
    gbn::DensityTargets,
    model::AutoregressiveModel,
    network::RowTensors,
};

pub struct MapProblem<'a> {
    pub model: AutoregressiveModel<'a>,
    pub batch: &'a SequenceBatch,
    /// The values of `batch` with a starting value in each missing cell.
    pub initial_values: &'a [f32],
    /// The user's number of steps.
    pub iterations: Option<u32>,
    /// Noise that is added to each cell's residual. The mode is then a sample of the gaps' posterior: exactly under a
    /// linear Gaussian model, and approximately under one that is close to it.
    pub perturbations: Option<&'a [f32]>,
}

struct MapInputs {
    values: Input,
    /// 1 for each missing cell.
    update_mask: Input,
    loss_weights: Input,
    time_features: Input,
    perturbations: Option<Input>,
    /// Without a VAR model, a chunk starts at its first gap. These inputs give its first row the row before it, and
    /// each recurrent layer's state there.
    preceding_row: Option<Input>,
    initial_states: Vec<Input>,
}

impl MapProblem<'_> {
    /// Optimises the missing cells of the chunks whose core `is_requested`, and averages over the network's members.
    pub async fn solve(&self, is_requested: impl Fn(Span) -> bool, context: &mut TaskContext<'_>) -> Result<Vec<f32>> {
        let Self { model: AutoregressiveModel { network, var }, batch, initial_values, .. } = *self;
        let (channel_count, steps) = (batch.channel_count, self.list_steps());
        let chunks = if steps.is_empty() { vec![] } else { self.list_chunks(is_requested) };
        let row_count: usize = chunks.iter().map(|chunk| get_length(chunk.rows)).sum();
        // A step is one forward pass, and one backward pass without weight gradients.
        let step_cost = 2.0 * network.config.parameter_count() as f64 * row_count as f64;
        let device = context.devices.select(step_cost, steps.len()).await;
        let state_sizes = self.list_state_sizes();
        let max_width = state_sizes.iter().copied().fold(channel_count.max(batch.time_feature_count()), usize::max);
        let chunk_batches = batch_chunks(&chunks, DEVICE_BATCH_VALUES / max_width);

        // The row just before a chunk is an input of its first step, so the states stop one row earlier.
        let find_history = |chunk: &Chunk| {
            let start = batch.find_sequence(chunk.rows.start).start;
            create_span(start, (chunk.rows.start - start).saturating_sub(1))
        };
        let histories: Vec<_> = chunks.iter().filter(|_| var.is_none()).map(find_history).collect();
        let chunk_states = self.model.compute_recurrent_states(batch, initial_values, &histories);

        let (mut imputed, member_count) = (initial_values.to_vec(), network.members.len());
        for (member_index, member) in network.members.iter().enumerate() {
            let (mut engine, inputs) = self.build_engine(member, &device)?;
            for (batch_index, chunk_batch) in chunk_batches.iter().enumerate() {
                self.load_values(&mut engine, &inputs, chunk_batch)?;
                self.load_history(&mut engine, &inputs, chunk_batch, &chunk_states, member_index)?;
                engine.run(&chunk_batch.packed_spans, &steps)?;
                let optimized = engine.take_output().await?;
                for (cell, packed_cell) in chunk_batch.iter_core_cells(channel_count) {
                    imputed[cell] += (optimized[packed_cell] - initial_values[cell]) / member_count as f32;
                }
                let done_count = member_index * chunk_batches.len() + batch_index + 1;
                context.report_progress(done_count, member_count * chunk_batches.len())?;
            }
        }
        Ok(imputed)
    }

    fn select_config(&self) -> MapConfig {
        let AutoregressiveModel { network, var } = self.model;
        match var {
            _ if self.perturbations.is_some() => MapConfig::PERTURBED,
            None if network.config.family == Family::Point => MapConfig::STANDALONE_POINT,
            None => MapConfig::STANDALONE,
            Some(_) if network.members.len() > 2 => MapConfig::FROM_VAR_MEAN_AVERAGED,
            Some(_) => MapConfig::FROM_VAR_MEAN,
        }
    }

    fn list_steps(&self) -> Vec<StepParams> {
        let MapConfig { iteration_count, learning_rate, epsilon, decays, .. } = self.select_config();
        let iteration_count = self.iterations.unwrap_or(iteration_count);
        let final_multiplier = if decays { 0.0 } else { 1.0 };
        let schedule =
            CosineSchedule { warmup: Warmup::Absolute(0.0), duration: iteration_count as f32, final_multiplier };
        let create_step = |index: u32| StepParams {
            step_count: index + 1,
            learning_rate: learning_rate * schedule.compute_multiplier(index as f32),
            epsilon,
            ..StepParams::NO_UPDATE
        };
        (0..iteration_count).map(create_step).collect()
    }

    /// Lists the chunks, each with a core that starts at its first gap. Only a model with a VAR splits sequences.
    fn list_chunks(&self, is_requested: impl Fn(Span) -> bool) -> Vec<Chunk> {
        let context_rows = self.model.var.map_or(0, |var| var.lags.max_lag() + MAP_CONTEXT_ROWS);
        let max_core_rows = self.model.var.map_or(usize::MAX, |_| MAP_CORE_ROWS_PER_CONTEXT_ROW * context_rows);
        let leading_rows = context_rows.saturating_sub(MAP_CONTEXT_ROWS / 2);
        let trim_to_first_gap = |Chunk { rows, core }| {
            let first_gap = self.batch.find_first_gap(core)?;
            let rows = Span { start: first_gap.saturating_sub(leading_rows).max(rows.start), ..rows };
            is_requested(core).then_some(Chunk { rows, core: Span { start: first_gap, ..core } })
        };
        let chunks = split_into_chunks(&self.batch.sequences, max_core_rows, context_rows);
        chunks.into_iter().filter_map(trim_to_first_gap).collect()
    }

    /// Lists the sizes of [`MapInputs::initial_states`].
    fn list_state_sizes(&self) -> Vec<usize> {
        self.model.network.config.iter_state_sizes().filter(|_| self.model.var.is_none()).collect()
    }

    fn build_engine(&self, member: &NamedParameters, device: &Device) -> Result<(Engine, MapInputs)> {
        let (AutoregressiveModel { network, var }, channel_count) = (self.model, self.batch.channel_count);
        let mut graph = Graph::default();
        let inputs = MapInputs {
            values: graph.input(channel_count),
            update_mask: graph.input(channel_count),
            loss_weights: graph.input(channel_count),
            preceding_row: var.is_none().then(|| graph.input(channel_count)),
            perturbations: self.perturbations.map(|_| graph.input(channel_count)),
            time_features: graph.input(self.batch.time_feature_count()),
            initial_states: self.list_state_sizes().into_iter().map(|size| graph.input(size)).collect(),
        };
        let (values, time_features) = (inputs.values.tensor, inputs.time_features.tensor);
        let rows = var.map_or(RowTensors::from_values(values), |var| {
            let residuals = var.build_residuals(&mut graph, values, time_features);
            RowTensors::from_residuals(&mut graph, values, residuals, time_features)
        });
        let delayed = graph.delay(rows.inputs);
        let previous_inputs = inputs.preceding_row.map_or(delayed, |input| graph.add(delayed, input.tensor));
        let perturbed_values = inputs.perturbations.map_or(rows.targets, |input| graph.add(rows.targets, input.tensor));
        let initial_states: Vec<_> = inputs.initial_states.iter().map(|input| input.tensor).collect();
        let (heads, _) = network.config.build_forward_pass(&mut graph, member, previous_inputs, &initial_states, 0.0);
        let targets =
            DensityTargets { values: rows.targets, perturbed_values, loss_weights: inputs.loss_weights.tensor };
        let loss =
            network.config.density.build_loss(&mut graph, &heads, targets, self.select_config().differentiates_scales);
        let mode = Mode::OptimizeInput { loss, input: inputs.values, update_mask: inputs.update_mask };
        Ok((Engine::new(device, graph, mode)?, inputs))
    }

    fn load_values(&self, engine: &mut Engine, inputs: &MapInputs, chunk_batch: &ChunkBatch) -> Result<()> {
        let SequenceBatch { channel_count, values, time_features, .. } = self.batch.select(&chunk_batch.source_spans);
        engine.load(inputs.values, &chunk_batch.gather(self.initial_values, channel_count))?;
        if let Some((input, perturbations)) = inputs.perturbations.zip(self.perturbations) {
            engine.load(input, &chunk_batch.gather(perturbations, channel_count))?;
        }
        engine.load(inputs.update_mask, &values.iter().map(|value| f32::from(value.is_nan())).collect::<Vec<_>>())?;
        engine.load(inputs.loss_weights, &vec![1.0; values.len()])?;
        Ok(engine.load(inputs.time_features, &time_features)?)
    }

    /// Loads the preceding row and the recurrent states into each chunk's first row, if the graph has those inputs.
    fn load_history(
        &self,
        engine: &mut Engine,
        inputs: &MapInputs,
        chunk_batch: &ChunkBatch,
        chunk_states: &[Vec<f32>],
        member_index: usize,
    ) -> Result<()> {
        let Some(preceding_row_input) = inputs.preceding_row else { return Ok(()) };
        let (batch, state_sizes) = (self.batch, self.list_state_sizes());
        let row_count = chunk_batch.packed_spans.last().map_or(0, |rows| rows.end);
        let mut preceding_rows = vec![0.0; row_count * batch.channel_count];
        let mut state_tables: Vec<_> = state_sizes.iter().map(|size| vec![0.0; row_count * size]).collect();
        for (index, (source, packed)) in chunk_batch.source_spans.iter().zip(&chunk_batch.packed_spans).enumerate() {
            if source.start == batch.find_sequence(source.start).start {
                continue;
            }
            preceding_rows[batch.cell_range(create_span(packed.start, 1))]
                .copy_from_slice(&self.initial_values[batch.cell_range(create_span(source.start - 1, 1))]);
            let member_offset = member_index * state_sizes.iter().sum::<usize>();
            let mut states = &chunk_states[chunk_batch.first_index + index][member_offset..];
            for (table, &size) in state_tables.iter_mut().zip(&state_sizes) {
                let state = states.split_off(..size).expect("each layer has a state");
                table[packed.start * size..][..size].copy_from_slice(state);
            }
        }
        engine.load(preceding_row_input, &preceding_rows)?;
        Ok(inputs.initial_states.iter().zip(&state_tables).try_for_each(|(&input, table)| engine.load(input, table))?)
    }
}
