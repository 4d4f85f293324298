//! The layers of the graph network, and its implementation of [`Imputer`].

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
use gapweave_compute::{Adjacency, ElementwiseOp, Graph, Input, LinearWeights, RecurrentCell, Tensor};
use serde_json::Value;

use super::config::INFERENCE_CHUNK_SIZE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LayerSizes {
    pub block_count: usize,
    /// The width of the residual stream.
    pub hidden_size: usize,
    /// The hidden size of each direction of a GRU.
    pub recurrent_size: usize,
    pub mlp_size: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GraphNetworkConfig {
    pub features: FeatureSpec,
    /// Each node is one channel. A channel may be in several clusters.
    pub layout: Layout,
    pub adjacency: Adjacency,
    pub sizes: LayerSizes,
}

#[derive(Debug, PartialEq)]
pub struct GraphNetwork {
    pub config: GraphNetworkConfig,
    pub parameters: NamedParameters,
}

impl GraphNetworkConfig {
    pub fn new(features: FeatureSpec, node_channels: Vec<usize>, adjacency: Adjacency, sizes: LayerSizes) -> Self {
        let layout =
            Layout { channels_per_node: 1, cluster_size: adjacency.cluster_size, first_channels: node_channels };
        Self { features, layout, adjacency, sizes }
    }
}

/// Returns whether the layer `name` has a row for each node, of which a cell reads one.
pub fn is_node_table(name: &str) -> bool {
    name.starts_with("node.") || name.ends_with(".edges")
}

impl ResidualNetwork for GraphNetworkConfig {
    fn get_features(&self) -> &FeatureSpec {
        &self.features
    }

    fn get_layout(&self) -> &Layout {
        &self.layout
    }

    fn list_parameters(&self) -> Vec<ParameterSpec> {
        let LayerSizes { block_count, hidden_size, recurrent_size, mlp_size } = self.sizes;
        let (node_count, gate_count) = (self.adjacency.neighbors.len(), RecurrentCell::Gru.gate_count());
        let mut specs = vec![
            ParameterSpec::new("input", 1, self.input_size(), hidden_size),
            ParameterSpec::new("node.gain", 1, node_count, hidden_size),
            ParameterSpec::new("node.embedding", 1, node_count, hidden_size),
        ];
        for block in 0..block_count {
            let layers = [
                ("gru.forward.input", gate_count, hidden_size, recurrent_size),
                ("gru.forward.hidden", gate_count, recurrent_size, recurrent_size),
                ("gru.backward.input", gate_count, hidden_size, recurrent_size),
                ("gru.backward.hidden", gate_count, recurrent_size, recurrent_size),
                ("gru.forward.output", 1, recurrent_size, hidden_size),
                ("gru.backward.output", 1, recurrent_size, hidden_size),
                ("mixing.value", 1, hidden_size, hidden_size),
                ("mixing.source_gate", 1, hidden_size, hidden_size),
                ("mixing.edges", 1, node_count, self.adjacency.weight_count()),
                ("mixing.target_gate", 1, hidden_size, hidden_size),
                ("mlp.input", 1, hidden_size, mlp_size),
                ("mlp.output", 1, mlp_size, hidden_size),
            ];
            specs.extend(layers.map(|(name, group_count, input_size, output_size)| {
                ParameterSpec::new(format!("{block}.{name}"), group_count, input_size, output_size)
            }));
        }
        specs.push(ParameterSpec::new("heads", self.head_count(), hidden_size, 1));
        specs
    }

    fn build_graph(&self, parameters: &NamedParameters) -> NetworkGraph {
        let mut graph = Graph::with_adjacency(self.adjacency.clone());
        let (features, nodes) = (graph.input(self.input_size()), graph.input(1));
        let projection = graph.affine(features.tensor, parameters.get("input"));
        let [gain, embedding] =
            ["node.gain", "node.embedding"].map(|name| graph.embedding(nodes, parameters.get(name)));
        let scaled = graph.elementwise(ElementwiseOp::Mul, &[projection, gain]);
        let mut hidden = graph.add(scaled, embedding);
        for index in 0..self.sizes.block_count {
            let block = Block { parameters, index, nodes };
            for build_sublayer in [Block::build_gru, Block::build_mixing, Block::build_mlp] {
                let normalized = graph.layer_norm(hidden);
                let update = build_sublayer(&block, &mut graph, normalized);
                hidden = graph.add(hidden, update);
            }
        }
        let hidden = graph.layer_norm(hidden);
        let heads = graph.affine(hidden, parameters.get("heads"));
        NetworkGraph { graph, features, nodes: Some(nodes), heads }
    }

    fn estimate_row_cost(&self) -> usize {
        let layers = self.list_parameters().into_iter().filter(|spec| !is_node_table(&spec.name));
        layers.map(|spec| spec.parameter_count()).sum()
    }
}

/// The three sublayers of one residual block.
struct Block<'a> {
    parameters: &'a NamedParameters,
    index: usize,
    nodes: Input,
}

impl Block<'_> {
    fn get_weights(&self, name: &str) -> &LinearWeights {
        self.parameters.get(&format!("{}.{name}", self.index))
    }

    /// Mixes along time.
    fn build_gru(&self, graph: &mut Graph, x: Tensor) -> Tensor {
        let get_recurrent = |direction| self.parameters.get_recurrent(&format!("{}.gru.{direction}", self.index));
        let forward = graph.recurrent(RecurrentCell::Gru, x, get_recurrent("forward"), None);
        let backward = graph.recurrent_reversed(RecurrentCell::Gru, x, get_recurrent("backward"));
        graph.affine_sum(&[
            (forward, self.get_weights("gru.forward.output")),
            (backward, self.get_weights("gru.backward.output")),
        ])
    }

    /// Mixes across channels. The gates let a channel send less where it is missing, and receive more.
    fn build_mixing(&self, graph: &mut Graph, x: Tensor) -> Tensor {
        let apply_gate = |graph: &mut Graph, values: Tensor, name: &str| {
            let logits = graph.affine(x, self.get_weights(name));
            graph.elementwise(ElementwiseOp::Glu, &[values, logits])
        };
        let values = graph.affine(x, self.get_weights("mixing.value"));
        let messages = apply_gate(graph, values, "mixing.source_gate");
        let edge_weights = graph.embedding(self.nodes, self.get_weights("mixing.edges"));
        let sums = graph.aggregate_neighbors(messages, edge_weights, self.nodes);
        apply_gate(graph, sums, "mixing.target_gate")
    }

    fn build_mlp(&self, graph: &mut Graph, x: Tensor) -> Tensor {
        let hidden = graph.affine(x, self.get_weights("mlp.input"));
        let hidden = graph.gelu(hidden);
        graph.affine(hidden, self.get_weights("mlp.output"))
    }
}

impl Imputer for GraphNetwork {
    fn capabilities(&self) -> Capabilities {
        Capabilities { can_forecast: false, predicts_scales: true, ..Capabilities::with_prior_rank(45) }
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
        let (neighbor_count, parameter_count) =
            (self.config.adjacency.neighbors[0].len(), self.parameters.parameter_count());
        Some(format!("Graph network: {neighbor_count} neighbours for each channel, {parameter_count} parameters."))
    }
}
