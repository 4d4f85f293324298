//! The bidirectional GRU in a model file of format 2. The keys and the tensors' names are frozen.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::network::{BiGru, BiGruConfig};
use crate::{
    data::Schema,
    error::Result,
    models::residual::{FeatureSpec, ResidualNetwork},
    nn::NamedParameters,
    storage::{TensorStore, check_dimension, check_field, decode_record, encode_record},
};

pub const ID: &str = "bigru";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct BiGruRecord {
    channels_per_pass: usize,
    hidden_size: usize,
    reads_row_model: bool,
    mean_abs_diffs: Vec<f32>,
}

impl BiGru {
    pub fn save_record(&self, tensors: &mut TensorStore) -> Value {
        self.parameters.save(ID, tensors);
        let BiGruConfig { features, layout, hidden_size } = self.config.clone();
        let (FeatureSpec { reads_row_model, mean_abs_diffs, .. }, channels_per_pass) =
            (features, layout.channels_per_node);
        encode_record(&BiGruRecord { channels_per_pass, hidden_size, reads_row_model, mean_abs_diffs })
    }

    pub fn load(record: Value, schema: &Schema, tensors: &mut TensorStore) -> Result<Self> {
        let BiGruRecord { channels_per_pass, hidden_size, reads_row_model, mean_abs_diffs } =
            decode_record(record, ID)?;
        let channel_count = schema.channel_count();
        check_dimension("bigru.hidden_size", hidden_size)?;
        let is_valid = [1, channel_count].contains(&channels_per_pass);
        check_field(is_valid, "bigru.channels_per_pass", &channels_per_pass, &format!("1 or {channel_count}"))?;
        let time_feature_count = schema.time_features.feature_count();
        let features = FeatureSpec { time_feature_count, reads_row_model, reads_baseline: false, mean_abs_diffs };
        features.validate(ID, channel_count)?;
        let config = BiGruConfig::new(features, channels_per_pass, hidden_size);
        Ok(Self { parameters: NamedParameters::load(ID, &config.list_parameters(), tensors)?, config })
    }
}
