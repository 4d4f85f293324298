//! The row regression in a model file of format 2. The keys and the tensors' names are frozen.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    config::RESIDUAL_TIME_CONSTANTS,
    network::{LinearRegression, Regression, RegressionConfig},
    smoother::ResidualVariances,
};
use crate::{
    data::Schema,
    error::Result,
    nn::NamedParameters,
    storage::{TensorStore, check_dimension, check_field, decode_record, encode_record},
};

pub const ID: &str = "regression";
/// `[channel][value]`: the intercept, the residual scale, and then a coefficient for each predictor.
const LINEAR_TENSOR: &str = "regression.linear";
/// `[channel][process]`
const VARIANCE_TENSOR: &str = "regression.residual_variances";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RegressionRecord {
    hidden_size: usize,
    /// For each channel.
    predictors: Vec<Vec<usize>>,
}

impl Regression {
    pub fn save_record(&self, tensors: &mut TensorStore) -> Value {
        let RegressionConfig { channels, hidden_size, .. } = &self.config;
        self.parameters.save(ID, tensors);
        let linear = channels
            .iter()
            .flat_map(|channel| [&[channel.intercept, channel.residual_scale], &channel.coefficients[..]].concat());
        tensors.insert(LINEAR_TENSOR.into(), vec![channels.len(), 2 + channels[0].predictors.len()], linear.collect());
        let shape = vec![channels.len(), RESIDUAL_TIME_CONSTANTS.len()];
        tensors.insert(VARIANCE_TENSOR.into(), shape, self.residual_variances.concat());
        let predictors = channels.iter().map(|channel| channel.predictors.clone()).collect();
        encode_record(&RegressionRecord { hidden_size: *hidden_size, predictors })
    }

    pub fn load(record: Value, schema: &Schema, tensors: &mut TensorStore) -> Result<Self> {
        let RegressionRecord { hidden_size, predictors } = decode_record(record, ID)?;
        let (channel_count, predictor_count) = (schema.channel_count(), predictors.first().map_or(0, Vec::len));
        check_dimension("regression.hidden_size", hidden_size)?;
        let is_valid = predictors.len() == channel_count
            && predictors
                .iter()
                .all(|list| list.len() == predictor_count && list.iter().all(|&index| index < channel_count));
        let expected = format!("{channel_count} equally long lists of channel indices");
        check_field(is_valid, "regression.predictors", &predictors, &expected)?;

        let linear = tensors.take(LINEAR_TENSOR, &[channel_count, 2 + predictor_count])?;
        let create_channel = |(predictors, values): (_, &[f32])| LinearRegression {
            predictors,
            intercept: values[0],
            residual_scale: values[1],
            coefficients: values[2..].to_vec(),
        };
        let channels = predictors.into_iter().zip(linear.chunks(2 + predictor_count)).map(create_channel).collect();
        let variances = tensors.take(VARIANCE_TENSOR, &[channel_count, RESIDUAL_TIME_CONSTANTS.len()])?;
        let is_valid = variances.iter().all(|variance| (0.0..=1.0).contains(variance));
        check_field(is_valid, VARIANCE_TENSOR, &variances, "values in 0..=1")?;
        let residual_variances: Vec<ResidualVariances> = variances.as_chunks().0.to_vec();
        let config =
            RegressionConfig { channels, time_feature_count: schema.time_features.feature_count(), hidden_size };
        Ok(Self {
            parameters: NamedParameters::load(ID, &config.list_parameters(), tensors)?,
            config,
            residual_variances,
        })
    }
}
