//! The graph network in a model file of format 2. The keys and the tensors' names are frozen.

use gapweave_compute::Adjacency;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::network::{GraphNetwork, GraphNetworkConfig, LayerSizes};
use crate::{
    data::Schema,
    error::Result,
    models::residual::{FeatureSpec, ResidualNetwork},
    nn::NamedParameters,
    storage::{TensorStore, check_dimension, check_field, decode_record, encode_record},
};

pub const ID: &str = "graph_network";
/// These limits bound the memory that a file can demand.
const MAX_BLOCK_COUNT: usize = 64;
const MAX_CLUSTER_SIZE: usize = 64;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct GraphNetworkRecord {
    block_count: usize,
    hidden_size: usize,
    recurrent_size: usize,
    mlp_size: usize,
    reads_row_model: bool,
    mean_abs_diffs: Vec<f32>,
    cluster_size: usize,
    node_channels: Vec<usize>,
    neighbors: Vec<Vec<usize>>,
}

impl GraphNetworkRecord {
    fn validate_shapes(&self, channel_count: usize) -> Result<()> {
        let Self { block_count, cluster_size, node_channels, neighbors, .. } = self;
        check_dimension("graph_network.hidden_size", self.hidden_size)?;
        check_dimension("graph_network.recurrent_size", self.recurrent_size)?;
        check_dimension("graph_network.mlp_size", self.mlp_size)?;
        for (path, value, max) in [
            ("graph_network.block_count", block_count, MAX_BLOCK_COUNT),
            ("graph_network.cluster_size", cluster_size, MAX_CLUSTER_SIZE),
        ] {
            check_field((1..=max).contains(value), path, value, &format!("1..={max}"))?;
        }
        let is_valid = node_channels.len() == channel_count.next_multiple_of(*cluster_size)
            && (0..channel_count).all(|channel| node_channels.contains(&channel))
            && node_channels.iter().all(|&channel| channel < channel_count);
        let expected = format!("the channels 0..{channel_count} in clusters of {cluster_size}");
        check_field(is_valid, "graph_network.node_channels", node_channels, &expected)?;
        let is_valid_list = |list: &Vec<usize>| {
            (1..=*cluster_size).contains(&list.len())
                && list.len() == neighbors[0].len()
                && list.iter().all(|position| position < cluster_size)
        };
        let is_valid = neighbors.len() == node_channels.len() && neighbors.iter().all(is_valid_list);
        let expected = format!("equally many positions in 0..{cluster_size} for each node");
        check_field(is_valid, "graph_network.neighbors", neighbors, &expected)
    }
}

impl GraphNetwork {
    pub fn save_record(&self, tensors: &mut TensorStore) -> Value {
        self.parameters.save(ID, tensors);
        let GraphNetworkConfig { features, layout, adjacency, sizes } = self.config.clone();
        encode_record(&GraphNetworkRecord {
            block_count: sizes.block_count,
            hidden_size: sizes.hidden_size,
            recurrent_size: sizes.recurrent_size,
            mlp_size: sizes.mlp_size,
            reads_row_model: features.reads_row_model,
            mean_abs_diffs: features.mean_abs_diffs,
            cluster_size: adjacency.cluster_size,
            node_channels: layout.first_channels,
            neighbors: adjacency.neighbors,
        })
    }

    pub fn load(record: Value, schema: &Schema, tensors: &mut TensorStore) -> Result<Self> {
        let record: GraphNetworkRecord = decode_record(record, ID)?;
        record.validate_shapes(schema.channel_count())?;
        let GraphNetworkRecord { block_count, hidden_size, recurrent_size, mlp_size, .. } = record;
        let features = FeatureSpec {
            time_feature_count: schema.time_features.feature_count(),
            reads_row_model: record.reads_row_model,
            reads_baseline: true,
            mean_abs_diffs: record.mean_abs_diffs,
        };
        features.validate(ID, schema.channel_count())?;
        let adjacency = Adjacency { cluster_size: record.cluster_size, neighbors: record.neighbors };
        let sizes = LayerSizes { block_count, hidden_size, recurrent_size, mlp_size };
        let config = GraphNetworkConfig::new(features, record.node_channels, adjacency, sizes);
        Ok(Self { parameters: NamedParameters::load(ID, &config.list_parameters(), tensors)?, config })
    }
}
