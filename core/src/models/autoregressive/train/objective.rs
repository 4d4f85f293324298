//! The negative log-likelihood of each row given the previous rows.

use std::ops::Range;

use crate::{
    models::{
        autoregressive::{
            config::{MAX_PARENT_COUNT, RESIDUAL_HEAD_INIT_GAIN},
            gbn::{DensityTargets, Gbn},
            mixture::Mixture,
            network::{AutoregressiveConfig, RowTensors},
        },
        estimator::TrainingData,
        var::VarModel,
    },
    nn::NamedParameters,
    options::Family,
    training::{EpochData, Hyperparameters, Objective, TrainingGraph, WeightedRows, sample_windows},
};
use gapweave_compute::{Graph, Input, Noise, RecurrentCell, Span, Tensor};

pub struct NextStepObjective<'a> {
    data: &'a TrainingData<'a>,
    var: Option<&'a VarModel>,
    config: &'a AutoregressiveConfig,
    window_rows: Option<usize>,
    training_cell_count: f64,
}

pub struct NextStepInputs {
    values: Input,
    /// 1 for a reading, and 0 for an imputed cell.
    loss_weights: Input,
    /// The VAR residuals and the time features, if there is a VAR model.
    var_inputs: Option<(Input, Input)>,
}

impl<'a> NextStepObjective<'a> {
    pub fn new(
        data: &'a TrainingData,
        var: Option<&'a VarModel>,
        config: &'a AutoregressiveConfig,
        window_rows: Option<usize>,
    ) -> Self {
        Self { data, var, config, window_rows, training_cell_count: count_readings(data, &data.split.training) }
    }

    fn sample_training_rows(&self, rng: &mut fastrand::Rng) -> WeightedRows {
        let sequences = sample_windows(&self.data.split.training, self.window_rows, rng);
        WeightedRows { sequences, cell_count: self.training_cell_count }
    }
}

fn count_readings(data: &TrainingData, spans: &[Span]) -> f64 {
    let cells = spans.iter().flat_map(|&rows| &data.batch.values[data.batch.cell_range(rows)]);
    cells.filter(|value| !value.is_nan()).count() as f64
}

impl Objective for NextStepObjective<'_> {
    type Inputs = NextStepInputs;

    fn build_graph(&self, hyperparameters: &Hyperparameters, rng: &mut fastrand::Rng) -> TrainingGraph<NextStepInputs> {
        let config = AutoregressiveConfig { hidden_size: hyperparameters.hidden_size, ..self.config.clone() };
        let parameters = config.init_parameters(if self.var.is_some() { RESIDUAL_HEAD_INIT_GAIN } else { 1.0 }, rng);
        let (batch, mut graph) = (self.data.batch, Graph::default());
        let inputs = NextStepInputs {
            values: graph.input(batch.channel_count),
            loss_weights: graph.input(batch.channel_count),
            var_inputs: self.var.map(|_| (graph.input(batch.channel_count), graph.input(batch.time_feature_count()))),
        };
        let values = inputs.values.tensor;
        let rows = inputs.var_inputs.map_or(RowTensors::from_values(values), |(residuals, time_features)| {
            RowTensors::from_residuals(&mut graph, values, residuals.tensor, time_features.tensor)
        });
        let loss =
            build_nll(&mut graph, &config, &parameters, rows, inputs.loss_weights.tensor, hyperparameters.dropout);
        TrainingGraph { graph, loss, inputs, parameters }
    }

    fn prepare_initial_pass(&self, inputs: &NextStepInputs, rng: &mut fastrand::Rng) -> Option<EpochData> {
        let TrainingData { batch, imputed, .. } = *self.data;
        let loss_weights = batch.values.iter().map(|value| f32::from(!value.is_nan())).collect();
        let mut updates = vec![(inputs.values, imputed.to_vec()), (inputs.loss_weights, loss_weights)];
        if let Some((var, (residuals, time_features))) = self.var.zip(inputs.var_inputs) {
            updates.push((residuals, var.compute_residuals(batch, imputed)));
            updates.push((time_features, batch.time_features.clone()));
        }
        Some(EpochData { updates, rows: self.sample_training_rows(rng) })
    }

    fn prepare_epochs(&self, _: &NextStepInputs, epochs: Range<usize>, rng: &mut fastrand::Rng) -> Vec<EpochData> {
        epochs.map(|_| EpochData { updates: vec![], rows: self.sample_training_rows(rng) }).collect()
    }

    fn get_validation_rows(&self) -> WeightedRows {
        let sequences = self.data.split.validation.clone();
        WeightedRows { cell_count: count_readings(self.data, &sequences), sequences }
    }
}

/// Builds each row's weighted negative log-likelihood under one member.
pub fn build_nll(
    graph: &mut Graph,
    config: &AutoregressiveConfig,
    parameters: &NamedParameters,
    rows: RowTensors,
    loss_weights: Tensor,
    dropout: f32,
) -> Tensor {
    let previous_inputs = graph.delay(rows.inputs);
    let (heads, _) = config.build_forward_pass(graph, parameters, previous_inputs, &[], dropout);
    let targets = DensityTargets { values: rows.targets, perturbed_values: rows.targets, loss_weights };
    config.density.build_loss(graph, &heads, targets, true)
}

/// The training graph of a GRU-GBN of Dong et al. (2023), for timing a device.
pub struct BenchmarkNetwork {
    pub channel_count: usize,
    pub hidden_size: usize,
    pub layer_count: usize,
}

impl BenchmarkNetwork {
    /// The graph's only input is the values.
    pub fn build_graph(&self, rng: &mut fastrand::Rng) -> TrainingGraph<Input> {
        let Self { channel_count, hidden_size, layer_count } = *self;
        let parents =
            (0..channel_count).map(|child| (child.saturating_sub(MAX_PARENT_COUNT)..child).collect()).collect();
        let component = Gbn { parents, noise: Noise::Gaussian, log_scale_range: [-2.3, 2.3] };
        let config = AutoregressiveConfig {
            family: Family::Gbn,
            input_size: channel_count,
            cell: Some(RecurrentCell::Gru),
            hidden_size,
            layer_count,
            head_hidden_size: channel_count,
            density: Mixture { component_count: 1, component },
        };
        let (mut graph, parameters) = (Graph::default(), config.init_parameters(1.0, rng));
        let (values, loss_weights) = (graph.input(channel_count), graph.constant(channel_count, 1.0));
        let loss =
            build_nll(&mut graph, &config, &parameters, RowTensors::from_values(values.tensor), loss_weights, 0.0);
        TrainingGraph { graph, loss, inputs: values, parameters }
    }
}
