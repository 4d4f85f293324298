//! The sparse graph along which sequences exchange values.

/// The number of weights for each neighbour. Column `c` uses weight `c % HEAD_COUNT`.
pub const HEAD_COUNT: usize = 4;

/// A directed graph whose nodes form clusters of equal size. Every node has equally many neighbours in its cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Adjacency {
    /// The number of nodes in a cluster. Node `n` has the position `n % cluster_size` in cluster `n / cluster_size`.
    pub cluster_size: usize,
    /// For each node, the positions of its neighbours in its cluster.
    pub neighbors: Vec<Vec<usize>>,
}

/// One term of a node's weighted sum.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    /// The position in the cluster of the node whose values are read.
    pub source_position: usize,
    /// The position of the node that has the weights.
    pub weight_position: usize,
    /// The first of the edge's [`HEAD_COUNT`] columns among those weights.
    pub weight_column: usize,
}

impl Adjacency {
    /// Returns the number of weights of each node.
    pub fn weight_count(&self) -> usize {
        self.neighbors[0].len() * HEAD_COUNT
    }

    /// Lists the terms of each node's sum. The adjoint reverses every edge.
    pub(crate) fn list_edges(&self, is_adjoint: bool) -> Vec<Vec<Edge>> {
        let mut edges = vec![vec![]; self.neighbors.len()];
        for (node, neighbors) in self.neighbors.iter().enumerate() {
            let position = node % self.cluster_size;
            for (index, &neighbor) in neighbors.iter().enumerate() {
                let (target, source_position) =
                    if is_adjoint { (node - position + neighbor, position) } else { (node, neighbor) };
                edges[target].push(Edge {
                    source_position,
                    weight_position: position,
                    weight_column: index * HEAD_COUNT,
                });
            }
        }
        edges
    }
}
