//! The host side of `aggregation.wgsl` and `aggregation_gradient.wgsl`.

use gapweave_shaders::{aggregation, aggregation_gradient, shared::adjacency as shader};

use super::{DispatchContext, GpuKernel};
use crate::{
    HEAD_COUNT, Result,
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid},
        limits::LANE_COUNT,
    },
    kernel::{Aggregation, AggregationGradient},
};

const _: () = assert!(HEAD_COUNT == LANE_COUNT);

impl GpuKernel for Aggregation {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        let (edge_offsets, edges) = upload_edges(binder, self.is_adjoint)?;
        Ok(binder.bind(aggregation::Bindings {
            edge_offsets: (&edge_offsets).into(),
            edges: (&edges).into(),
            nodes: self.nodes.into(),
            source: self.source.into(),
            weights: self.weights.into(),
            result: self.target.view.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, .. }: &DispatchContext) {
        let params = aggregation::Params {
            nodes: self.nodes.to_uniform(),
            source: self.source.to_uniform(),
            weights: self.weights.to_uniform(),
            result: self.target.view.to_uniform(),
            accumulate: self.target.accumulate.into(),
        };
        queue.push(pipeline, Grid::for_elements(chunk.row_count * self.target.view.pitch / LANE_COUNT), chunk, params);
    }
}

impl GpuKernel for AggregationGradient {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        let (edge_offsets, edges) = upload_edges(binder, false)?;
        Ok(binder.bind(aggregation_gradient::Bindings {
            edge_offsets: (&edge_offsets).into(),
            edges: (&edges).into(),
            nodes: self.nodes.into(),
            source: self.source.into(),
            output_gradient: self.output_gradient.into(),
            result: self.target.view.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, .. }: &DispatchContext) {
        let params = aggregation_gradient::Params {
            nodes: self.nodes.to_uniform(),
            source: self.source.to_uniform(),
            output_gradient: self.output_gradient.to_uniform(),
            result: self.target.view.to_uniform(),
            accumulate: self.target.accumulate.into(),
        };
        queue.push(pipeline, Grid::for_elements(chunk.row_count * self.target.view.pitch / LANE_COUNT), chunk, params);
    }
}

/// Returns the buffers `edge_offsets` and `edges`.
fn upload_edges(binder: &Binder, is_adjoint: bool) -> Result<(wgpu::Buffer, wgpu::Buffer)> {
    let adjacency = binder.plan.adjacency.as_ref().expect("a plan with an aggregation has an adjacency");
    let (mut edge_offsets, mut edges) = (vec![0], vec![]);
    for (node, node_edges) in adjacency.list_edges(is_adjoint).into_iter().enumerate() {
        let to_offset = |position: usize| position.wrapping_sub(node % adjacency.cluster_size) as u32;
        edges.extend(node_edges.into_iter().map(|edge| shader::Edge {
            source_offset: to_offset(edge.source_position),
            weight_offset: to_offset(edge.weight_position),
            weight_column: edge.weight_column as u32,
        }));
        edge_offsets.push(edges.len() as u32);
    }
    Ok((binder.gpu.create_storage_with(&edge_offsets)?, binder.gpu.create_storage_with(&edges)?))
}
