//! Row-by-row decoding, for rollouts and the particle filter. Each row needs a small solve that depends on the
//! previous row, so it runs on the CPU.

use crate::{
    data::{MAX_STANDARDIZED_VALUE, SequenceBatch},
    math::add_scaled,
};
use gapweave_compute::{CpuEngine, Graph, Input, Mode, Span, create_span, pack_spans};

use super::{gbn::AffineResiduals, model::AutoregressiveModel, predictive::PredictiveDistribution};

/// The state of one sequence or particle.
#[derive(Clone)]
pub struct DecoderState {
    /// The number of committed rows.
    pub position: usize,
    /// The latest rows minus the VAR model's baseline.
    recent_rows: Vec<f32>,
    /// The inputs that the network has not read yet.
    pending_inputs: Vec<f32>,
    /// The output of the last forward pass: every member's heads, then every member's recurrent states.
    output: Vec<f32>,
}

/// The next row of a sequence, with each missing cell at the VAR model's prediction.
pub struct PendingRow<'a> {
    pub residuals: AffineResiduals,
    /// The channel of each column of the Jacobian, in descending order.
    missing_channels: Vec<usize>,
    values: Vec<f64>,
    baseline: Vec<f64>,
    time_features: &'a [f32],
}

pub struct Decoder<'a> {
    model: AutoregressiveModel<'a>,
    engine: CpuEngine,
    previous_inputs: Input,
    /// The input of each recurrent state, with its size.
    state_inputs: Vec<(Input, usize)>,
}

impl<'a> Decoder<'a> {
    pub fn new(model: AutoregressiveModel<'a>) -> Self {
        let (config, mut graph) = (&model.network.config, Graph::default());
        let previous_inputs = graph.input(config.input_size);
        let (mut state_inputs, mut heads, mut final_states) = (vec![], vec![], vec![]);
        for member in &model.network.members {
            let inputs: Vec<_> = config.iter_state_sizes().map(|size| (graph.input(size), size)).collect();
            let initial_states: Vec<_> = inputs.iter().map(|(input, _)| input.tensor).collect();
            let (member_heads, layers) =
                config.build_forward_pass(&mut graph, member, previous_inputs.tensor, &initial_states, 0.0);
            heads.extend(member_heads.into_tensors());
            final_states.extend(layers[..inputs.len()].iter().map(|&layer| graph.recurrent_state(layer)));
            state_inputs.extend(inputs);
        }
        let output = graph.concat(&[heads, final_states].concat());
        let mut engine = CpuEngine::new(graph, Mode::Evaluate(output));
        engine.set_single_threaded(true);
        Self { model, engine, previous_inputs, state_inputs }
    }

    /// Returns the state before a sequence's first row, in which the network reads zeros.
    pub fn create_state(&self) -> DecoderState {
        let network = self.model.network;
        let output_size = network.output_size() + self.state_inputs.iter().map(|(_, size)| size).sum::<usize>();
        DecoderState {
            position: 0,
            recent_rows: vec![],
            pending_inputs: vec![0.0; network.config.input_size],
            output: vec![0.0; output_size],
        }
    }

    /// Commits `rows` of `values`, which has the shape of `batch` and no missing cell in those rows.
    pub fn commit_observed_rows(&self, state: &mut DecoderState, batch: &SequenceBatch, values: &[f32], rows: Span) {
        for row in rows {
            let mut row_values = values[batch.cell_range(create_span(row, 1))].to_vec();
            let pending = self.prepare_row(state, &row_values, batch.get_time_features(row));
            self.commit_row(state, pending, &[], &mut row_values);
        }
    }

    /// Runs the network over the pending inputs of `states`, in one batch.
    pub fn run_forward<'s>(&mut self, states: impl IntoIterator<Item = &'s mut DecoderState>) {
        let (mut states, input_size) = (Vec::from_iter(states), self.model.network.config.input_size);
        let sequences = pack_spans(states.iter().map(|state| state.pending_inputs.len() / input_size));
        let inputs: Vec<_> = states.iter_mut().flat_map(|state| state.pending_inputs.drain(..)).collect();
        self.engine.load(self.previous_inputs, &inputs);
        let mut output_size = self.model.network.output_size();
        for &(input, size) in &self.state_inputs {
            let mut initial_states = vec![0.0; inputs.len() / input_size * size];
            for (state, rows) in states.iter().zip(&sequences) {
                initial_states[rows.start * size..][..size].copy_from_slice(&state.output[output_size..][..size]);
            }
            self.engine.load(input, &initial_states);
            output_size += size;
        }
        self.engine.run(&sequences, &[]);
        let output = self.engine.take_output();
        for (state, rows) in states.iter_mut().zip(&sequences) {
            state.output.copy_from_slice(&output[(rows.end - 1) * output_size..][..output_size]);
        }
    }

    /// Returns the distribution of the next row. [`Self::run_forward`] must have run since the last commit.
    pub fn get_predictive<'s>(&'s self, state: &'s DecoderState) -> PredictiveDistribution<'s> {
        PredictiveDistribution::new(self.model.network, &state.output[..self.model.network.output_size()])
    }

    /// Returns every member's recurrent states, as of the last [`Self::run_forward`].
    pub fn get_recurrent_states<'s>(&self, state: &'s DecoderState) -> &'s [f32] {
        &state.output[self.model.network.output_size()..]
    }

    /// Expresses the next row's residuals in terms of its missing cells, which are NaN in `readings`.
    pub fn prepare_row<'t>(&self, state: &DecoderState, readings: &[f32], time_features: &'t [f32]) -> PendingRow<'t> {
        let (channel_count, var) = (readings.len(), self.model.var);
        let get_lagged = |lag: usize, channel: usize| {
            state.recent_rows[state.recent_rows.len() - lag * channel_count + channel].into()
        };
        let (baseline, mut values) = match var {
            Some(var) => (var.compute_baseline(time_features), var.predict_mean(state.position, get_lagged)),
            None => (vec![0.0; channel_count], vec![0.0; channel_count]),
        };
        add_scaled(&mut values, 1.0, &baseline);
        let whitening = var.map(|var| &var.coefficients[var.find_order_index(state.position)].whitening);
        let add_whitened = |sums: &mut [f64], channel: usize, error: f64| match whitening {
            Some(whitening) => add_scaled(sums, error, &whitening[channel * channel_count..]),
            None => sums[channel] += error,
        };
        let mut residuals = AffineResiduals { residuals: vec![0.0; channel_count], jacobian: vec![] };
        let mut missing_channels = vec![];
        for (channel, &reading) in readings.iter().enumerate().rev() {
            if reading.is_nan() {
                add_whitened(residuals.jacobian.push_mut(vec![0.0; channel_count]), channel, 1.0);
                missing_channels.push(channel);
            } else {
                add_whitened(&mut residuals.residuals, channel, f64::from(reading) - values[channel]);
                values[channel] = reading.into();
            }
        }
        PendingRow { residuals, missing_channels, values, baseline, time_features }
    }

    /// Adds `offsets` to the missing cells of `row`, writes the row to `filled`, and appends it to `state`.
    pub fn commit_row(&self, state: &mut DecoderState, mut row: PendingRow, offsets: &[f64], filled: &mut [f32]) {
        row.missing_channels.iter().zip(offsets).for_each(|(&channel, offset)| row.values[channel] += offset);
        for (cell, value) in filled.iter_mut().zip(&row.values) {
            *cell = value.clamp(-MAX_STANDARDIZED_VALUE, MAX_STANDARDIZED_VALUE) as f32;
        }
        state.position += 1;
        // The layout of the inputs is that of `RowTensors`.
        state.pending_inputs.extend(&*filled);
        let Some(var) = self.model.var else { return };
        let residuals = row.residuals.evaluate_at(offsets);
        state.pending_inputs.extend(residuals.into_iter().map(|residual| (residual as f32).asinh()));
        state.pending_inputs.extend(row.time_features);
        state.recent_rows.extend(filled.iter().zip(row.baseline).map(|(&value, baseline)| value - baseline as f32));
        // Old rows are dropped in batches, so that the cost per row is constant.
        let required_length = var.lags.max_lag() * filled.len();
        if state.recent_rows.len() > required_length + required_length / 4 {
            state.recent_rows.drain(..state.recent_rows.len() - required_length);
        }
    }
}
