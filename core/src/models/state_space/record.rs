//! A state-space model in a model file of format 2. The keys and the tensors' names and layouts are frozen.

use crate::{
    data::Schema,
    error::Result,
    nn::NamedParameters,
    options::{Family, Inference, MAX_STATE_SIZE},
    storage::{TensorStore, check_field, decode_record, encode_record},
};
use faer::{Mat, MatRef};
use gapweave_compute::{RecurrentCell, sort};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    inputs::ChannelLayout,
    linear_gaussian::{Gaussian, LinearGaussianSsm},
    model::{Dynamics, StateSpaceModel},
    neural::{ElboGraph, NeuralConfig, NeuralSsm},
};

const PREFIX: &str = "state_space";
const MAX_LAYER_SIZE: usize = 2048;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StateSpaceRecord {
    family: Family,
    state_size: usize,
    gaussian_channels: Vec<usize>,
    bernoulli_channels: Vec<usize>,
    action_channels: Vec<usize>,
    /// Absent for the family `kalman`.
    networks: Option<NetworksRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct NetworksRecord {
    inference: Option<Inference>,
    has_prior_gate: bool,
    cell: RecurrentCell,
    hidden_size: usize,
    transition_hidden_size: usize,
    emission_hidden_size: usize,
}

impl StateSpaceRecord {
    fn validate(&self, channel_count: usize) -> Result<()> {
        let check = |is_valid, key, value: &dyn std::fmt::Debug, expected: &str| {
            check_field(is_valid, &format!("{PREFIX}.{key}"), value, expected)
        };
        let Self { family, state_size, gaussian_channels, bernoulli_channels, action_channels, networks } = self;
        let is_valid = family.is_state_space() && networks.is_some() == family.is_neural_state_space();
        check(is_valid, "family", family, "a state-space family, with `networks` unless it is kalman")?;
        let sizes = if family.has_latent_state() { 1..=MAX_STATE_SIZE } else { 0..=0 };
        check(sizes.contains(state_size), "state_size", state_size, &format!("{sizes:?}"))?;
        let mut channels = [&gaussian_channels[..], bernoulli_channels, action_channels].concat();
        sort::sort_ascending(&mut channels);
        let is_valid = channels.len() > action_channels.len()
            && channels.is_sorted_by(|a, b| a < b)
            && channels.iter().all(|&channel| channel < channel_count);
        check(is_valid, "*_channels", &channels, &format!("distinct channels below {channel_count}, not all actions"))?;
        let Some(networks) = networks else {
            return check(bernoulli_channels.is_empty(), "bernoulli_channels", bernoulli_channels, "none for kalman");
        };
        let is_valid = networks.inference.is_some() == family.has_inference_network();
        check(is_valid, "networks.inference", &networks.inference, "a value only for dmm, dmm-aug and storn")?;
        for (key, size) in [
            ("networks.hidden_size", networks.hidden_size),
            ("networks.transition_hidden_size", networks.transition_hidden_size),
            ("networks.emission_hidden_size", networks.emission_hidden_size),
        ] {
            check((1..=MAX_LAYER_SIZE).contains(&size), key, &size, &format!("1..={MAX_LAYER_SIZE}"))?;
        }
        Ok(())
    }
}

impl StateSpaceModel {
    /// Adds the model's tensors, and returns its record.
    pub fn save(&self, tensors: &mut TensorStore) -> Value {
        let networks = match &self.dynamics {
            Dynamics::LinearGaussian(model) => {
                save_linear_gaussian(model, tensors);
                None
            }
            Dynamics::Neural(NeuralSsm { config, parameters }) => {
                parameters.save(PREFIX, tensors);
                Some(NetworksRecord {
                    inference: config.inference,
                    has_prior_gate: config.has_prior_gate,
                    cell: config.cell,
                    hidden_size: config.hidden_size,
                    transition_hidden_size: config.transition_hidden_size,
                    emission_hidden_size: config.emission_hidden_size,
                })
            }
        };
        let ChannelLayout { gaussian_channels, bernoulli_channels, action_channels, .. } = self.layout.clone();
        let (family, state_size) = (self.family(), self.state_size());
        encode_record(&StateSpaceRecord {
            family,
            state_size,
            gaussian_channels,
            bernoulli_channels,
            action_channels,
            networks,
        })
    }

    /// The inverse of [`Self::save`].
    pub fn load(record: Value, schema: &Schema, tensors: &mut TensorStore) -> Result<Self> {
        let record: StateSpaceRecord = decode_record(record, PREFIX)?;
        record.validate(schema.channel_count())?;
        let StateSpaceRecord { family, state_size, gaussian_channels, bernoulli_channels, action_channels, networks } =
            record;
        let time_feature_count = schema.time_features.feature_count();
        let layout = ChannelLayout { gaussian_channels, bernoulli_channels, action_channels, time_feature_count };
        let Some(networks) = networks else {
            let model = load_linear_gaussian(&layout, state_size, tensors)?;
            return Ok(Self { layout, dynamics: Dynamics::LinearGaussian(Box::new(model)) });
        };
        let config = NeuralConfig {
            family,
            inference: networks.inference,
            has_prior_gate: networks.has_prior_gate,
            cell: networks.cell,
            state_size,
            hidden_size: networks.hidden_size,
            transition_hidden_size: networks.transition_hidden_size,
            emission_hidden_size: networks.emission_hidden_size,
        };
        let parameters = NamedParameters::load(PREFIX, &ElboGraph::list_parameters(&config, &layout), tensors)?;
        Ok(Self { layout, dynamics: Dynamics::Neural(NeuralSsm { config, parameters }) })
    }
}

/// Stores each matrix by columns, with the shape `[column, row]`.
fn save_linear_gaussian(model: &LinearGaussianSsm, tensors: &mut TensorStore) {
    let mut insert = |name: &str, matrix: MatRef<f64>| {
        let values = matrix.col_iter().flat_map(|column| column.iter().map(|&value| value as f32)).collect();
        tensors.insert(format!("{PREFIX}.{name}"), vec![matrix.ncols(), matrix.nrows()], values);
    };
    insert("initial_mean", model.initial_state.mean.as_mat());
    insert("initial_covariance", model.initial_state.covariance.as_ref());
    insert("transition", model.transition.as_ref());
    insert("process_covariance", model.process_covariance.as_ref());
    insert("emission", model.emission.as_ref());
    insert("observation_variances", model.observation_variances.as_mat());
}

fn load_linear_gaussian(
    layout: &ChannelLayout,
    state_size: usize,
    tensors: &mut TensorStore,
) -> Result<LinearGaussianSsm> {
    let mut take = |name: &str, row_count: usize, column_count: usize| -> Result<_> {
        let values = tensors.take(&format!("{PREFIX}.{name}"), &[column_count, row_count])?;
        Ok(Mat::from_fn(row_count, column_count, |row, column| f64::from(values[column * row_count + row])))
    };
    let widths = layout.input_widths();
    Ok(LinearGaussianSsm {
        initial_state: Gaussian {
            mean: take("initial_mean", state_size, 1)?.col(0).to_owned(),
            covariance: take("initial_covariance", state_size, state_size)?,
        },
        transition: take("transition", state_size, state_size + widths.controls)?,
        process_covariance: take("process_covariance", state_size, state_size)?,
        emission: take("emission", widths.values, state_size + widths.time_features)?,
        observation_variances: take("observation_variances", widths.values, 1)?.col(0).to_owned(),
    })
}
