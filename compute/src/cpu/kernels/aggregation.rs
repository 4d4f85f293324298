//! The weighted sum of each node's neighbours, its adjoint, and the gradient of its weights.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    Adjacency, HEAD_COUNT, Span,
    cpu::{
        math::{MAX_LANE_COUNT, load, splat, store},
        shard::Shard,
    },
    get_length,
    graph::adjacency::Edge,
    kernel::{Aggregation, AggregationGradient, Kernel, View},
};

/// The number of vectors of a row whose sums are in registers at a time.
const VECTOR_BLOCK_SIZE: usize = 4;

type HeadVector<S> = <<S as Simd>::f32s as SimdBase<S>>::Block;

/// The edges of each node, in both directions.
#[derive(Default)]
pub struct EdgeLists {
    forward: Vec<Vec<Edge>>,
    adjoint: Vec<Vec<Edge>>,
}

impl EdgeLists {
    pub fn new(adjacency: &Adjacency) -> Self {
        Self { forward: adjacency.list_edges(false), adjoint: adjacency.list_edges(true) }
    }
}

/// The shards of a cluster, and the one among them to compute.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub shards: &'a [Shard],
    pub shard: &'a Shard,
    pub edge_lists: &'a EdgeLists,
}

impl<'a> Cluster<'a> {
    /// Returns the edges of a `sequence` of the computed shard.
    fn get_edges(self, sequence: Span, nodes: View, is_adjoint: bool) -> &'a [Edge] {
        let edges = if is_adjoint { &self.edge_lists.adjoint } else { &self.edge_lists.forward };
        &edges[self.shard.get_buffer(nodes)[nodes.row_start(sequence.start)] as usize]
    }

    /// Returns the values of `view` from the first row of the sequence at `position` in the cluster.
    fn get_rows(self, view: View, position: usize) -> &'a [f32] {
        let shard_size = self.shards[0].sequences.len();
        let shard = &self.shards[position / shard_size];
        &shard.get_buffer(view)[view.row_start(shard.sequences[position % shard_size].start)..]
    }
}

/// Runs a [`Kernel::Aggregation`] or a [`Kernel::AggregationGradient`].
#[simd]
pub fn run<S: Simd>(simd: S, kernel: &Kernel, cluster: Cluster, target: &mut [f32]) {
    for &sequence in &cluster.shard.sequences {
        match kernel {
            Kernel::Aggregation(kernel) => aggregate(simd, kernel, cluster, sequence, target),
            Kernel::AggregationGradient(kernel) => compute_weight_gradients(simd, kernel, cluster, sequence, target),
            _ => unreachable!("the kernel is not an aggregation"),
        }
    }
}

/// The rows that one edge reads.
struct EdgeRows<'a> {
    source: &'a [f32],
    weights: &'a [f32],
}

#[inline(always)]
fn aggregate<S: Simd>(simd: S, kernel: &Aggregation, cluster: Cluster, sequence: Span, target: &mut [f32]) {
    let get_rows = |edge: &Edge| EdgeRows {
        source: cluster.get_rows(kernel.source, edge.source_position),
        weights: &cluster.get_rows(kernel.weights, edge.weight_position)[edge.weight_column..],
    };
    let edges: Vec<_> = cluster.get_edges(sequence, kernel.nodes, kernel.is_adjoint).iter().map(get_rows).collect();
    let (target, mut column) = (&mut target[kernel.target.view.row_start(sequence.start)..], 0);
    while column < kernel.source.pitch {
        let (length, vector_count) = (get_length(sequence), (kernel.source.pitch - column) / S::f32s::LEN);
        column += match vector_count {
            VECTOR_BLOCK_SIZE.. => sum_edges::<S, VECTOR_BLOCK_SIZE>(simd, kernel, &edges, length, column, target),
            2.. => sum_edges::<S, 2>(simd, kernel, &edges, length, column, target),
            _ => sum_edges::<S, 1>(simd, kernel, &edges, length, column, target),
        };
    }
}

/// Computes `VECTOR_COUNT` vectors from `column` in each of `row_count` rows, and returns their width.
#[inline(always)]
fn sum_edges<S: Simd, const VECTOR_COUNT: usize>(
    simd: S,
    kernel: &Aggregation,
    edges: &[EdgeRows],
    row_count: usize,
    column: usize,
    target: &mut [f32],
) -> usize {
    let (lane_count, width) = (S::f32s::LEN, VECTOR_COUNT * S::f32s::LEN);
    for row in 0..row_count {
        let (source_start, weight_start) = (row * kernel.source.stride + column, row * kernel.weights.stride);
        let mut sums = [splat(simd, 0.0); VECTOR_COUNT];
        for edge in edges {
            let heads = HeadVector::<S>::from_slice(simd, &edge.weights[weight_start..weight_start + HEAD_COUNT]);
            let (weights, source) = (S::f32s::block_splat(heads), &edge.source[source_start..source_start + width]);
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, source, index * lane_count).mul_add(weights, *sum);
            }
        }
        let target = &mut target[row * kernel.target.view.stride + column..][..width];
        for (index, sum) in sums.into_iter().enumerate() {
            let result = if kernel.target.accumulate { sum + load(simd, target, index * lane_count) } else { sum };
            store(simd, target, index * lane_count, result);
        }
    }
    width
}

#[inline(always)]
fn compute_weight_gradients<S: Simd>(
    simd: S,
    kernel: &AggregationGradient,
    cluster: Cluster,
    sequence: Span,
    target: &mut [f32],
) {
    let (output_gradient, pitch) = (cluster.shard.get_buffer(kernel.output_gradient), kernel.source.pitch);
    for edge in cluster.get_edges(sequence, kernel.nodes, false) {
        let source_rows = cluster.get_rows(kernel.source, edge.source_position).chunks(kernel.source.stride);
        for (row, values) in sequence.into_iter().zip(source_rows) {
            let gradients = &output_gradient[kernel.output_gradient.row_start(row)..][..pitch];
            let mut products = splat(simd, 0.0);
            for (values, gradients) in values.chunks_exact(S::f32s::LEN).zip(gradients.chunks_exact(S::f32s::LEN)) {
                products = load(simd, values, 0).mul_add(load(simd, gradients, 0), products);
            }
            let mut lanes = [0.0; MAX_LANE_COUNT];
            store(simd, &mut lanes, 0, products);
            let heads = &mut target[kernel.target.view.row_start(row) + edge.weight_column..][..HEAD_COUNT];
            let initial_sum = if kernel.target.accumulate { &*heads } else { &[0.0; HEAD_COUNT] };
            let mut sum = HeadVector::<S>::from_slice(simd, initial_sum);
            for block in lanes[..S::f32s::LEN].as_chunks::<HEAD_COUNT>().0 {
                sum += HeadVector::<S>::from_slice(simd, block);
            }
            sum.store_slice(heads);
        }
    }
}
