//! Fits the linear regressions, trains the networks on their residuals, and then fits the residuals' variogram.

mod linear;
mod variogram;

use std::ops::Range;

use crate::{
    data::{sensors_by_channel, split_spans},
    error::Result,
    math::shuffle,
    models::{
        estimator::{Estimator, FittedMethod, Requirements, TrainingData},
        var::VarModel,
    },
    nn::{NamedParameters, ParameterSpec},
    runtime::{LocalBoxFuture, Stage, TaskContext},
    training::{
        Checkpoint, EpochData, Hyperparameters, Objective, Run, STEP_COST_PER_FORWARD_PASS, TrainingGraph,
        WeightedRows, train_runs,
    },
};
use gapweave_compute::{Graph, Input, Likelihood, Noise, create_span, parallel};

use self::{linear::fit_linear_regressions, variogram::fit_residual_variances};
use super::{
    config::{HEAD_INIT_GAIN, RegressionPlan, SPAN_ROWS},
    network::{InputRows, NetworkInputs, Regression, RegressionConfig},
};

const STAGE: Stage = Stage { id: "regression", label: "Training the row regression" };

pub struct RegressionEstimator;

impl Estimator for RegressionEstimator {
    fn is_needed(&self, requirements: Requirements) -> bool {
        requirements.ensemble_networks
    }

    fn fit<'a>(
        &'a self,
        data: &'a TrainingData,
        _: &'a VarModel,
        checkpoint: &'a mut Checkpoint,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<FittedMethod>> {
        Box::pin(train_regression(data, checkpoint, context))
    }
}

async fn train_regression(
    data: &TrainingData<'_>,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<FittedMethod> {
    data.check_training_rows()?;
    context.begin_stage(STAGE)?;
    let (batch, rows): (_, Vec<_>) = (data.batch, data.split.training.iter().copied().flatten().collect());
    let RegressionPlan { epoch_row_count, hyperparameters } =
        RegressionPlan::new(rows.len(), batch.channel_count, data.options, context.effort);
    let config = RegressionConfig {
        channels: fit_linear_regressions(batch, data.imputed, &rows),
        time_feature_count: batch.time_feature_count(),
        hidden_size: hyperparameters.hidden_size,
    };

    let batch_rows = hyperparameters.batch_size * SPAN_ROWS;
    let row_cost: usize = config.list_parameters().iter().map(ParameterSpec::parameter_count).sum();
    let step_count = epoch_row_count.div_ceil(batch_rows).saturating_mul(hyperparameters.max_epoch_count);
    let device = context.devices.select(STEP_COST_PER_FORWARD_PASS * (row_cost * batch_rows) as f64, step_count).await;
    let objective = AbsoluteErrorObjective { data, config: &config, rows, epoch_row_count };
    let run = Run::start(&objective, hyperparameters, &device, &mut context.rng).await?.with_seed(context.rng.u64(..));
    let mut trained = train_runs(vec![run], "row regression", checkpoint, context).await?;

    let parameters = trained.members.remove(0);
    let residual_variances = fit_residual_variances(batch, &config.predict_cells(&parameters, batch, data.imputed));
    Ok(FittedMethod::new(Regression { config, parameters, residual_variances }, Some(trained.summary)))
}

/// The absolute error on the readings. The missing predictors are samples of the VAR posterior: its mean would reveal
/// the reading to predict.
struct AbsoluteErrorObjective<'a> {
    data: &'a TrainingData<'a>,
    config: &'a RegressionConfig,
    rows: Vec<usize>,
    epoch_row_count: usize,
}

struct LossInputs {
    network: NetworkInputs,
    targets: Input,
    loss_weights: Input,
}

impl Objective for AbsoluteErrorObjective<'_> {
    type Inputs = LossInputs;

    fn build_graph(&self, _: &Hyperparameters, rng: &mut fastrand::Rng) -> TrainingGraph<LossInputs> {
        let parameters = NamedParameters::from_specs(&self.config.list_parameters(), |spec| {
            let gain = if spec.name == "output" { HEAD_INIT_GAIN } else { 1.0 };
            spec.sample_uniform(gain / (self.config.hidden_size as f32).sqrt(), rng)
        });
        let (mut graph, channel_count) = (Graph::default(), self.config.channels.len());
        let (network, corrections) = self.config.build_corrections(&mut graph, &parameters);
        let [targets, loss_weights] = std::array::from_fn(|_| graph.input(channel_count));
        let log_scales = graph.constant(channel_count, 0.0);
        let heads = graph.concat(&[corrections, log_scales]);
        let heads = graph.split(heads, 2);
        let likelihood = Likelihood { noise: Noise::Absolute, log_scale_range: [-1.0, 1.0], learn_scale: false };
        let loss = graph.density(targets.tensor, heads, None, loss_weights.tensor, likelihood);
        TrainingGraph { graph, loss, inputs: LossInputs { network, targets, loss_weights }, parameters }
    }

    fn prepare_initial_pass(&self, _: &LossInputs, _: &mut fastrand::Rng) -> Option<EpochData> {
        None
    }

    fn prepare_epochs(&self, inputs: &LossInputs, _: Range<usize>, rng: &mut fastrand::Rng) -> Vec<EpochData> {
        let TrainingData { batch, imputed, .. } = *self.data;
        let mut rows = self.rows.clone();
        shuffle(&mut rows, rng);
        rows.truncate(self.epoch_row_count);
        let part_rows = rows.len().div_ceil(parallel::get_thread_count());
        let parts = parallel::map(rows.chunks(part_rows), |rows| self.config.gather_inputs(batch, imputed, rows));
        let concat_parts = |select: fn(&InputRows) -> &[f32]| parts.iter().map(select).collect::<Vec<_>>().concat();

        let mut targets = concat_parts(|part| &part.linear_predictions);
        let (mut loss_weights, sensors) = (Vec::with_capacity(targets.len()), sensors_by_channel(self.data.sensors));
        let readings = rows.iter().flat_map(|&row| &batch.values[batch.cell_range(create_span(row, 1))]);
        let channels = sensors.iter().zip(&self.config.channels).cycle();
        for ((target, &reading), (sensor, channel)) in targets.iter_mut().zip(readings).zip(channels) {
            let weight = channel.residual_scale * sensor.compute_loss_weight(*target);
            let is_ignored = reading.is_nan() || channel.residual_scale == 0.0;
            *target = if is_ignored { 0.0 } else { (reading - *target) / channel.residual_scale };
            loss_weights.push(if is_ignored { 0.0 } else { weight });
        }
        let cell_count = loss_weights.iter().filter(|&&weight| weight > 0.0).count().max(1) as f64;
        let updates = vec![
            (inputs.network.features, concat_parts(|part| &part.features)),
            (inputs.network.time_features, concat_parts(|part| &part.time_features)),
            (inputs.targets, targets),
            (inputs.loss_weights, loss_weights),
        ];
        let sequences = split_spans(&[create_span(0, rows.len())], SPAN_ROWS);
        vec![EpochData { updates, rows: WeightedRows { sequences, cell_count } }]
    }
}
