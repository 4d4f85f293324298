//! Selects the clusters of channels, and each channel's neighbours.

use faer::Mat;
use gapweave_compute::{Adjacency, sort};

use crate::{
    data::SequenceBatch,
    models::{
        graph_network::config::{CORRELATION_LAGS, MAX_CLUSTER_SIZE, MAX_NEIGHBOR_COUNT},
        var::{cluster_by_affinity, estimate_partial_correlations},
    },
};

pub struct Topology {
    pub node_channels: Vec<usize>,
    pub adjacency: Adjacency,
    /// Each node's partial correlation with each of its neighbours.
    pub correlations: Vec<Vec<f32>>,
}

impl Topology {
    pub fn from_batch(batch: &SequenceBatch) -> Self {
        let channel_count = batch.channel_count;
        let get_value = |channel: usize, row: usize| f64::from(batch.values[row * channel_count + channel]);
        let [fast, slow] = CORRELATION_LAGS
            .map(|lag| estimate_partial_correlations(channel_count, batch.row_count(), lag, &get_value));
        let correlations = fast + slow;
        let affinities = correlations.map(|value| value * value);
        let cluster_size = channel_count.div_ceil(channel_count.div_ceil(MAX_CLUSTER_SIZE));
        let mut node_channels = cluster_by_affinity(&affinities, cluster_size);
        refine_clusters(&mut node_channels, &affinities, cluster_size);
        complete_last_cluster(&mut node_channels, &affinities, cluster_size);

        let (mut neighbors, mut edge_correlations) = (vec![], vec![]);
        for cluster in node_channels.chunks(cluster_size) {
            for &channel in cluster {
                // A channel's affinity with itself is zero, so it is its own neighbour only in a small cluster.
                let mut positions: Vec<_> = (0..cluster_size).collect();
                sort::sort_by(&mut positions, |&a, &b| {
                    affinities[(channel, cluster[b])].total_cmp(&affinities[(channel, cluster[a])])
                });
                positions.truncate(MAX_NEIGHBOR_COUNT);
                edge_correlations.push(
                    positions.iter().map(|&position| correlations[(channel, cluster[position])] as f32).collect(),
                );
                neighbors.push(positions);
            }
        }
        Self { node_channels, adjacency: Adjacency { cluster_size, neighbors }, correlations: edge_correlations }
    }
}

/// Swaps pairs of channels between clusters while that increases the affinity within the clusters.
fn refine_clusters(channels: &mut [usize], affinities: &Mat<f64>, cluster_size: usize) {
    const MAX_SWEEP_COUNT: usize = 8;
    let clusters: Vec<_> = channels.chunks(cluster_size).collect();
    // The sum of each channel's affinities with the channels of each cluster.
    let mut sums = Mat::from_fn(channels.len(), clusters.len(), |channel, cluster| {
        clusters[cluster].iter().map(|&other| affinities[(channel, other)]).sum::<f64>()
    });
    for _ in 0..MAX_SWEEP_COUNT {
        for (i, j) in (0..channels.len()).flat_map(|i| (0..i / cluster_size * cluster_size).map(move |j| (i, j))) {
            let ((a, b), (cluster_a, cluster_b)) = ((channels[i], channels[j]), (i / cluster_size, j / cluster_size));
            let gain = sums[(a, cluster_b)] - sums[(a, cluster_a)] + sums[(b, cluster_a)] - sums[(b, cluster_b)];
            if gain > 2.0 * affinities[(a, b)] {
                channels.swap(i, j);
                for channel in 0..channels.len() {
                    let change = affinities[(channel, b)] - affinities[(channel, a)];
                    sums[(channel, cluster_a)] += change;
                    sums[(channel, cluster_b)] -= change;
                }
            }
        }
    }
}

/// Fills the last cluster with the channels of other clusters that have the highest affinity with it.
fn complete_last_cluster(channels: &mut Vec<usize>, affinities: &Mat<f64>, cluster_size: usize) {
    let (others, last) = channels.split_at(channels.len() / cluster_size * cluster_size);
    let sum_affinities = |channel: usize| last.iter().map(|&other| affinities[(channel, other)]).sum::<f64>();
    let mut candidates = others.to_vec();
    sort::sort_by(&mut candidates, |&a, &b| sum_affinities(b).total_cmp(&sum_affinities(a)));
    candidates.truncate(channels.len().next_multiple_of(cluster_size) - channels.len());
    channels.extend(candidates);
}

#[cfg(test)]
mod tests {
    use gapweave_compute::create_span;

    use super::*;

    /// Channel `c` shares a factor with the channels that equal it modulo 9, so no run of the table's order is a cluster.
    #[test]
    fn clusters_and_neighbors_follow_the_shared_factors() {
        let (channel_count, row_count, mut rng) = (80, 2000, fastrand::Rng::with_seed(1));
        let mut values = vec![];
        for _ in 0..row_count {
            let factors: [f32; 9] = std::array::from_fn(|_| rng.f32());
            values.extend((0..channel_count).map(|channel| factors[channel % 9] + 0.7 * rng.f32()));
        }
        let sequences = vec![create_span(0, row_count)];
        let batch = SequenceBatch { channel_count, sequences, values, time_features: vec![1.0; row_count] };
        let Topology { node_channels, adjacency, .. } = Topology::from_batch(&batch);
        assert_eq!((adjacency.cluster_size, node_channels.len()), (27, 81));
        assert!((0..channel_count).all(|channel| node_channels.contains(&channel)));
        let has_related_neighbors = |&node: &usize| {
            let cluster = &node_channels[node / 27 * 27..];
            adjacency.neighbors[node][..4].iter().all(|&position| cluster[position] % 9 == node_channels[node] % 9)
        };
        // A boundary between clusters may cut a few channels off from their factor.
        let related_count = (0..channel_count).filter(has_related_neighbors).count();
        assert!(related_count >= 72, "{related_count} of {channel_count} nodes have related neighbours");
    }
}
