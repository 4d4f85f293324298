//! A plan's matrices, filters and edges, in the layouts that the CPU kernels read.

use fearless_simd::{Level, dispatch};

use super::{
    kernels::{aggregation::EdgeLists, lag_filter::PackedTap},
    panel::{self, Panel},
};
use crate::{
    graph::node::Parameter,
    kernel::{Kernel, LagFilter},
    plan::Plan,
};

pub struct PackedWeights {
    /// The panels of every matrix, in order of matrix index.
    pub panels: Vec<Panel>,
    /// The panels of the transposes that the backward pass needs, in the same order.
    pub transposed_panels: Vec<Panel>,
    filters: Vec<PackedFilter>,
    pub edge_lists: EdgeLists,
}

/// A filter's taps for each direction. A direction that no kernel uses is empty.
#[derive(Default)]
struct PackedFilter {
    forward_taps: Vec<PackedTap>,
    adjoint_taps: Vec<PackedTap>,
}

impl PackedWeights {
    pub fn new(plan: &Plan, level: Level, lane_count: usize) -> Self {
        let (mut panels, mut transposed_panels) = (vec![], vec![]);
        for (index, parameter @ Parameter { matrix, .. }) in plan.parameters.iter().enumerate() {
            panels.extend(panel::pack(index, matrix, parameter.block_count(), lane_count));
            if plan.uses_transpose(index) {
                transposed_panels.extend(panel::allocate_transpose(index, matrix, parameter.block_count(), lane_count));
            }
        }
        let edge_lists = plan.adjacency.as_ref().map_or_default(EdgeLists::new);
        let mut weights = Self { panels, transposed_panels, filters: pack_filters(plan, lane_count), edge_lists };
        weights.update_transposes(level);
        weights
    }

    pub fn get_panels(&self, matrix_index: usize, is_transposed: bool) -> &[Panel] {
        find_panels(if is_transposed { &self.transposed_panels } else { &self.panels }, matrix_index)
    }

    pub fn get_taps(&self, kernel: &LagFilter) -> &[PackedTap] {
        let filter = &self.filters[kernel.filter_index];
        if kernel.is_adjoint { &filter.adjoint_taps } else { &filter.forward_taps }
    }

    pub fn update_transposes(&mut self, level: Level) {
        for transposed_panel in &mut self.transposed_panels {
            update_transpose(level, &self.panels, transposed_panel);
        }
    }
}

/// Recomputes `transposed_panel` from its matrix, which is among `panels`.
pub fn update_transpose(level: Level, panels: &[Panel], transposed_panel: &mut Panel) {
    let panels = find_panels(panels, transposed_panel.matrix_index);
    dispatch!(level, simd => panel::transpose(simd, panels, transposed_panel));
}

fn find_panels(panels: &[Panel], matrix_index: usize) -> &[Panel] {
    let start = panels.partition_point(|panel| panel.matrix_index < matrix_index);
    let end = panels.partition_point(|panel| panel.matrix_index <= matrix_index);
    &panels[start..end]
}

fn pack_filters(plan: &Plan, lane_count: usize) -> Vec<PackedFilter> {
    let mut filters: Vec<_> = plan.filters.iter().map(|_| PackedFilter::default()).collect();
    for kernel in &plan.kernels {
        if let &Kernel::LagFilter(LagFilter { filter_index, is_adjoint, .. }) = kernel {
            let filter = &mut filters[filter_index];
            let taps = if is_adjoint { &mut filter.adjoint_taps } else { &mut filter.forward_taps };
            *taps = plan.filters[filter_index].iter().map(|tap| PackedTap::new(tap, is_adjoint, lane_count)).collect();
        }
    }
    filters
}
