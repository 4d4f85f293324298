//! Fits a state-space model: a neural one by maximising the ELBO, and the linear-Gaussian one by EM.

mod em;
mod objective;

use crate::{
    data::{NetworkSummary, Sensor, are_many_and_short, sensors_by_channel},
    error::{Error, Result},
    models::estimator::TrainingData,
    nn::ParameterSpec,
    options::Family,
    runtime::TaskContext,
    training::{Checkpoint, NetworkJob, train_networks},
};
use gapweave_compute::sum_lengths;

use self::{em::fit_linear_gaussian, objective::ElboObjective};
use super::{
    config::{WINDOW_ROWS, select_hyperparameters, select_neural_config},
    inputs::ChannelLayout,
    model::{Dynamics, StateSpaceModel},
    neural::{ElboGraph, NeuralSsm},
};

pub async fn train_state_space_model(
    data: &TrainingData<'_>,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<(StateSpaceModel, NetworkSummary)> {
    data.check_training_rows()?;
    let layout = assign_channel_roles(data)?;
    let (dynamics, summary) = if data.options.family == Family::Kalman {
        let (model, summary) = fit_linear_gaussian(data, &layout, checkpoint, context).await?;
        (Dynamics::LinearGaussian(Box::new(model)), summary)
    } else {
        let (model, summary) = train_neural(data, &layout, checkpoint, context).await?;
        (Dynamics::Neural(model), summary)
    };
    Ok((StateSpaceModel { layout, dynamics }, summary))
}

fn assign_channel_roles(data: &TrainingData) -> Result<ChannelLayout> {
    let sensors = sensors_by_channel(data.sensors);
    let find_channels =
        |has_role: fn(&Sensor) -> bool| (0..sensors.len()).filter(|&channel| has_role(sensors[channel])).collect();
    let layout = ChannelLayout {
        gaussian_channels: find_channels(|sensor| sensor.is_predicted() && !sensor.is_binary),
        bernoulli_channels: find_channels(|sensor| sensor.is_binary),
        action_channels: find_channels(|sensor| sensor.is_action),
        time_feature_count: data.batch.time_feature_count(),
    };
    if layout.output_size() == 0 {
        return Err(Error::invalid_table("every column is constant or an action, so there is nothing to learn"));
    }
    Ok(layout)
}

async fn train_neural(
    data: &TrainingData<'_>,
    layout: &ChannelLayout,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<(NeuralSsm, NetworkSummary)> {
    let (options, row_count) = (data.options, sum_lengths(&data.split.training));
    let mut config = select_neural_config(layout, options);
    let hyperparameters = select_hyperparameters(&config, layout, row_count, options, context.effort);
    let window_rows = if are_many_and_short(&data.batch.sequences) { 2 * WINDOW_ROWS } else { WINDOW_ROWS };
    let job = NetworkJob {
        name: "state-space",
        objective: &ElboObjective::new(data, layout, config, window_rows, hyperparameters.max_epoch_count),
        hyperparameters,
        options,
        member_count: 1,
        channel_count: layout.output_size(),
        row_cost: ElboGraph::list_parameters(&config, layout).iter().map(ParameterSpec::parameter_count).sum(),
        row_count,
        window_count: (row_count / window_rows).max(data.split.training.len()),
    };
    let mut trained = train_networks(job, checkpoint, context).await?;
    if config.family.has_hidden_layer() {
        config.hidden_size = trained.hidden_size;
    }
    Ok((NeuralSsm { config, parameters: trained.members.remove(0) }, trained.summary))
}
