//! Self-supervised training. Each epoch masks new readings, imputes them by the VAR model, and fits the residual.

mod examples;

use std::ops::Range;

use crate::{
    data::SequenceBatch,
    error::Result,
    models::{estimator::TrainingData, var::VarModel},
    nn::{NamedParameters, ParameterSpec},
    runtime::TaskContext,
    training::{
        Checkpoint, EpochData, Hyperparameters, Objective, Run, STEP_COST_PER_FORWARD_PASS, TrainedNetworks,
        TrainingGraph, WeightedRows, train_runs,
    },
};
use gapweave_compute::{Input, Likelihood, LinearWeights, Noise, parallel, sum_lengths};

use self::examples::{ExampleSampler, Examples};
use super::{
    config::{HEAD_INIT_GAIN, LOG_SCALE_RANGE},
    features::FeatureSpec,
    network::{NetworkGraph, ResidualNetwork},
};
use crate::{math::shuffle, training::PlateauAction};

/// How a residual network is trained.
pub struct TrainingPlan {
    /// The model's name in summaries and checkpoints.
    pub name: &'static str,
    /// An epoch has about this many cells, or the whole table if that has fewer.
    pub epoch_cell_count: usize,
    pub window_rows: usize,
    /// With [`PlateauAction::Anneal`], each epoch is validated on held-out rows.
    pub hyperparameters: Hyperparameters,
}

impl FeatureSpec {
    pub fn from_training_data(data: &TrainingData, reads_baseline: bool) -> Self {
        let batch = data.batch;
        Self {
            time_feature_count: batch.time_feature_count(),
            reads_row_model: data.row_model.is_some(),
            reads_baseline,
            mean_abs_diffs: (0..batch.channel_count).map(|channel| compute_mean_abs_diff(batch, channel)).collect(),
        }
    }
}

/// The mean absolute difference between consecutive readings, with a pseudo-observation that keeps it positive.
fn compute_mean_abs_diff(batch: &SequenceBatch, channel: usize) -> f32 {
    let readings = batch.values[channel..].iter().step_by(batch.channel_count).filter(|value| !value.is_nan());
    let (mut count, mut sum) = (1.0, 1e-3);
    for (previous, next) in readings.clone().zip(readings.skip(1)) {
        count += 1.0;
        sum += f64::from(previous - next).abs();
    }
    (sum / count).max(1e-5) as f32
}

/// Samples the initial weights of a layer.
pub type Initializer<'a> = &'a (dyn Fn(&ParameterSpec, &mut fastrand::Rng) -> LinearWeights + Sync);

/// Trains `network`. Its layer `heads` starts at a small multiple of what `init_layer` returns.
pub async fn train_residual_network(
    network: &dyn ResidualNetwork,
    init_layer: Initializer<'_>,
    plan: TrainingPlan,
    data: &TrainingData<'_>,
    var: &VarModel,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<TrainedNetworks> {
    data.check_training_rows()?;
    let TrainingPlan { name, epoch_cell_count, window_rows, hyperparameters } = plan;
    let (layout, row_count) = (network.get_layout(), sum_lengths(&data.split.training));
    let span_rows = (row_count / data.split.training.len()).clamp(1, window_rows) * layout.cluster_size;
    let step_rows = hyperparameters.batch_size * span_rows;
    let epoch_rows = epoch_cell_count.min(row_count * data.batch.channel_count) / layout.channels_per_node;
    let step_cost = STEP_COST_PER_FORWARD_PASS * (network.estimate_row_cost() * step_rows) as f64;
    let step_count = (epoch_rows / step_rows).saturating_mul(hyperparameters.max_epoch_count);
    let device = context.devices.select(step_cost, step_count).await;

    let sampler = ExampleSampler::new(network, data, var, epoch_cell_count, window_rows);
    let validation = match hyperparameters.on_plateau {
        PlateauAction::Anneal => sampler.sample_validation_examples(&mut context.rng),
        PlateauAction::Stop => Examples::default(),
    };
    let objective = MaskedResidualObjective { network, init_layer, sampler, validation };
    let run = Run::start(&objective, hyperparameters, &device, &mut context.rng).await?.with_seed(context.rng.u64(..));
    train_runs(vec![run], name, checkpoint, context).await
}

/// The weighted absolute error on masked cells.
struct MaskedResidualObjective<'a> {
    network: &'a dyn ResidualNetwork,
    init_layer: Initializer<'a>,
    sampler: ExampleSampler<'a>,
    /// They are the first rows of every epoch's inputs.
    validation: Examples,
}

/// The inputs for the fields of [`Examples`].
struct LossInputs {
    features: Input,
    nodes: Option<Input>,
    targets: Input,
    offsets: Input,
    loss_weights: Input,
}

impl Objective for MaskedResidualObjective<'_> {
    type Inputs = LossInputs;

    /// Each epoch solves the VAR posterior, and two solves can use two threads.
    const EPOCHS_PER_PREPARATION: usize = 2;

    fn build_graph(&self, _: &Hyperparameters, rng: &mut fastrand::Rng) -> TrainingGraph<LossInputs> {
        let parameters = NamedParameters::from_specs(&self.network.list_parameters(), |spec| {
            let mut weights = (self.init_layer)(spec, rng);
            weights.values.iter_mut().filter(|_| spec.name == "heads").for_each(|weight| *weight *= HEAD_INIT_GAIN);
            weights
        });
        let NetworkGraph { mut graph, features, nodes, heads } = self.network.build_graph(&parameters);
        let width = self.network.get_layout().channels_per_node;
        let gate_count = self.network.get_features().alternative_count();
        let [targets, loss_weights] = std::array::from_fn(|_| graph.input(width));
        let offsets = graph.input(gate_count * width);
        let likelihood = Likelihood { noise: Noise::Absolute, log_scale_range: LOG_SCALE_RANGE, learn_scale: true };
        let parents = Some(graph.split(offsets.tensor, gate_count));
        let loss = graph.density(targets.tensor, heads, parents, loss_weights.tensor, likelihood);
        TrainingGraph {
            graph,
            loss,
            inputs: LossInputs { features, nodes, targets, offsets, loss_weights },
            parameters,
        }
    }

    fn prepare_initial_pass(&self, _: &LossInputs, _: &mut fastrand::Rng) -> Option<EpochData> {
        None
    }

    fn prepare_epochs(&self, inputs: &LossInputs, epochs: Range<usize>, rng: &mut fastrand::Rng) -> Vec<EpochData> {
        let seeded_epochs: Vec<_> = epochs.map(|epoch| (epoch, rng.fork())).collect();
        let mut prepared = parallel::map(seeded_epochs, |(epoch, mut rng)| {
            let mut examples = Examples { rows: WeightedRows::default(), ..self.validation.clone() };
            self.sampler.append_training_examples(epoch, &mut examples, &mut rng);
            let Examples { features, nodes, targets, offsets, loss_weights, rows } = examples;
            let mut updates = vec![
                (inputs.features, features),
                (inputs.targets, targets),
                (inputs.offsets, offsets),
                (inputs.loss_weights, loss_weights),
            ];
            updates.extend(inputs.nodes.map(|input| (input, nodes)));
            EpochData { updates, rows }
        });
        prepared.iter_mut().for_each(|epoch| shuffle(&mut epoch.rows.sequences, rng));
        prepared
    }

    fn get_validation_rows(&self) -> WeightedRows {
        self.validation.rows.clone()
    }
}
