//! The layers of the bidirectional GRU, and its implementation of [`Imputer`].

use crate::{
    error::Result,
    models::{
        imputer::{Capabilities, ImputeInput, Imputer, MethodOutput},
        residual::{FeatureSpec, Layout, NetworkGraph, ResidualNetwork, correct_var_mean},
    },
    nn::{NamedParameters, ParameterSpec},
    runtime::{LocalBoxFuture, TaskContext},
    storage::TensorStore,
};
use gapweave_compute::{Graph, RecurrentCell};
use serde_json::Value;

use super::config::INFERENCE_CHUNK_SIZE;

#[derive(Clone, Debug, PartialEq)]
pub struct BiGruConfig {
    pub features: FeatureSpec,
    pub layout: Layout,
    /// The hidden size of each direction.
    pub hidden_size: usize,
}

#[derive(Debug, PartialEq)]
pub struct BiGru {
    pub config: BiGruConfig,
    pub parameters: NamedParameters,
}

impl BiGruConfig {
    /// A pass reads all channels or, in a wide or short table, one.
    pub fn new(features: FeatureSpec, channels_per_pass: usize, hidden_size: usize) -> Self {
        let first_channels = (0..features.mean_abs_diffs.len()).step_by(channels_per_pass).collect();
        let layout = Layout { channels_per_node: channels_per_pass, cluster_size: 1, first_channels };
        Self { features, layout, hidden_size }
    }
}

impl ResidualNetwork for BiGruConfig {
    fn get_features(&self) -> &FeatureSpec {
        &self.features
    }

    fn get_layout(&self) -> &Layout {
        &self.layout
    }

    fn list_parameters(&self) -> Vec<ParameterSpec> {
        let (hidden_size, mlp_size) = (self.hidden_size, 2 * self.hidden_size);
        let create_gru_spec =
            |name| ParameterSpec::new(name, RecurrentCell::Gru.gate_count(), hidden_size, hidden_size);
        vec![
            ParameterSpec::new("embedding", 1, self.input_size(), hidden_size),
            create_gru_spec("gru.forward.input"),
            create_gru_spec("gru.forward.hidden"),
            create_gru_spec("gru.backward.input"),
            create_gru_spec("gru.backward.hidden"),
            ParameterSpec::new("mlp.forward", 1, hidden_size, mlp_size),
            ParameterSpec::new("mlp.backward", 1, hidden_size, mlp_size),
            ParameterSpec::new("mlp.features", 1, self.input_size(), mlp_size),
            ParameterSpec::new("heads", self.head_count(), mlp_size, self.layout.channels_per_node),
        ]
    }

    fn build_graph(&self, parameters: &NamedParameters) -> NetworkGraph {
        let mut graph = Graph::default();
        let features = graph.input(self.input_size());
        let embedding = graph.affine(features.tensor, parameters.get("embedding"));
        let embedding = graph.gelu(embedding);
        let forward = graph.recurrent(RecurrentCell::Gru, embedding, parameters.get_recurrent("gru.forward"), None);
        let backward =
            graph.recurrent_reversed(RecurrentCell::Gru, embedding, parameters.get_recurrent("gru.backward"));
        let hidden = graph.affine_sum(&[
            (forward, parameters.get("mlp.forward")),
            (backward, parameters.get("mlp.backward")),
            (features.tensor, parameters.get("mlp.features")),
        ]);
        let hidden = graph.gelu(hidden);
        let heads = graph.affine(hidden, parameters.get("heads"));
        NetworkGraph { graph, features, nodes: None, heads }
    }

    fn estimate_row_cost(&self) -> usize {
        self.list_parameters().iter().map(ParameterSpec::parameter_count).sum()
    }
}

impl Imputer for BiGru {
    fn capabilities(&self) -> Capabilities {
        Capabilities { can_forecast: false, predicts_scales: true, ..Capabilities::with_prior_rank(40) }
    }

    fn impute<'a>(
        &'a self,
        input: &'a ImputeInput,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<MethodOutput>> {
        Box::pin(correct_var_mean(&self.config, &self.parameters, INFERENCE_CHUNK_SIZE, input, context))
    }

    fn save(&self, tensors: &mut TensorStore) -> Value {
        self.save_record(tensors)
    }

    fn describe(&self) -> Option<String> {
        let (hidden_size, parameter_count) = (self.config.hidden_size, self.parameters.parameter_count());
        Some(format!("Bidirectional GRU: {hidden_size} units in each direction, {parameter_count} parameters."))
    }
}
