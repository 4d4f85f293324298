//! The contract of a residual network, and the arrangement of a table's cells in its sequences.

use gapweave_compute::{Graph, Input, Span, Tensor, create_span};

use super::features::{FeatureSpec, Window};
use crate::nn::{NamedParameters, ParameterSpec};

/// The heads are the bias, the log scale, and from this index a gate for each alternative estimate.
pub const FIRST_GATE_HEAD: usize = 2;

/// The architecture of a network that corrects the VAR model's imputation.
pub trait ResidualNetwork: Sync {
    fn get_features(&self) -> &FeatureSpec;

    fn get_layout(&self) -> &Layout;

    /// Lists the layers in the order in which [`Self::build_graph`] uses them.
    fn list_parameters(&self) -> Vec<ParameterSpec>;

    fn build_graph(&self, parameters: &NamedParameters) -> NetworkGraph;

    /// Returns the multiply-adds of one row's forward pass.
    fn estimate_row_cost(&self) -> usize;

    fn input_size(&self) -> usize {
        self.get_features().count_inputs(self.get_layout().channels_per_node)
    }

    fn head_count(&self) -> usize {
        FIRST_GATE_HEAD + self.get_features().alternative_count()
    }
}

pub struct NetworkGraph {
    pub graph: Graph,
    pub features: Input,
    /// The node of each row, if the network reads it.
    pub nodes: Option<Input>,
    /// One group for each head, with a column for each channel of a node.
    pub heads: Tensor,
}

/// A node is the consecutive channels that one sequence reads. A cluster is the consecutive nodes whose sequences form
/// one span of a batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub channels_per_node: usize,
    pub cluster_size: usize,
    /// The first channel of each node.
    pub first_channels: Vec<usize>,
}

/// The rows of one cluster that form a span of a batch.
#[derive(Clone, Copy)]
pub struct ClusterWindow {
    pub rows: Span,
    pub cluster: usize,
}

impl Layout {
    /// Yields every cluster's window of `rows`.
    pub(super) fn iter_clusters(&self, rows: Span) -> impl Iterator<Item = ClusterWindow> + use<> {
        (0..self.first_channels.len() / self.cluster_size).map(move |cluster| ClusterWindow { rows, cluster })
    }

    /// Yields the window of each node of a cluster.
    pub(super) fn iter_nodes(&self, ClusterWindow { rows, cluster }: ClusterWindow) -> impl Iterator<Item = Window> {
        let first_channels = &self.first_channels[create_span(cluster * self.cluster_size, self.cluster_size)];
        first_channels.iter().map(move |&first| Window { rows, channels: create_span(first, self.channels_per_node) })
    }

    /// Yields the index of each cell of `window` in a table of `channel_count` channels, in the order of the batch.
    pub(super) fn iter_cells(&self, window: ClusterWindow, channel_count: usize) -> impl Iterator<Item = usize> {
        self.iter_nodes(window).flat_map(move |window| window.iter_cells(channel_count))
    }

    /// Returns the node of each row of `windows`.
    pub(super) fn list_row_nodes(&self, windows: &[ClusterWindow]) -> Vec<f32> {
        let mut nodes = vec![];
        for &ClusterWindow { rows, cluster } in windows {
            for node in create_span(cluster * self.cluster_size, self.cluster_size) {
                nodes.extend(rows.into_iter().map(|_| node as f32));
            }
        }
        nodes
    }
}
