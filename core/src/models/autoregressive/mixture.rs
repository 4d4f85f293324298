//! A mixture of Gaussian Bayesian networks. With one component it has no mixture weights, and no extra cost.

use crate::options::Family;
use gapweave_compute::{Graph, LinearWeights, MIN_MIXTURE_WEIGHT, Noise, Tensor};

use super::gbn::{Component, DensityTargets, Gbn};

pub const COMPONENT_HEADS: &str = "heads";
pub const MIXTURE_WEIGHT_HEADS: &str = "mixture_weights";

#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    pub component_count: usize,
    /// The structure that all components share.
    pub component: Gbn,
}

/// A set of output heads that one grouped layer computes.
pub struct HeadSpec {
    pub name: &'static str,
    pub group_count: usize,
    pub output_size: usize,
}

/// The network's outputs for each row.
pub struct Heads {
    /// The heads of every component, with the components' channels concatenated.
    pub components: Tensor,
    /// The unnormalised mixture weights, if there are several components.
    pub mixture_weights: Option<Tensor>,
}

impl Heads {
    /// Yields the tensors in the order in which [`Mixture::iter_components`] reads them.
    pub fn into_tensors(self) -> impl Iterator<Item = Tensor> {
        std::iter::once(self.components).chain(self.mixture_weights)
    }
}

impl Mixture {
    /// Builds the density of `family`, which uses only some parts of `gbn` and `component_count`.
    pub fn for_family(family: Family, gbn: Gbn, component_count: usize) -> Self {
        let independent = Gbn { parents: vec![vec![]; gbn.channel_count()], ..gbn };
        let component = match family {
            Family::Mixture => independent,
            Family::Point => Gbn { noise: Noise::Gaussian, log_scale_range: [0.0; 2], ..independent },
            _ => gbn,
        };
        Self { component_count: if family.is_mixture() { component_count } else { 1 }, component }
    }

    pub fn list_heads(&self) -> Vec<HeadSpec> {
        let output_size = self.component_count * self.component.channel_count();
        let mut heads = vec![HeadSpec { name: COMPONENT_HEADS, group_count: self.component.head_count(), output_size }];
        if self.component_count > 1 {
            heads.push(HeadSpec { name: MIXTURE_WEIGHT_HEADS, group_count: 1, output_size: self.component_count });
        }
        heads
    }

    /// The number of values in one row of [`Heads`].
    pub fn output_size(&self) -> usize {
        let weight_count = if self.component_count > 1 { self.component_count } else { 0 };
        self.component.head_count() * self.component_count * self.component.channel_count() + weight_count
    }

    /// Shifts the biases of the output layer of `head_name` towards equal mixture weights, and towards different means
    /// and scales. Components that start equal would remain equal.
    pub fn init_component_biases(&self, head_name: &str, weights: &mut LinearWeights) {
        let compute_shift = |output: usize| {
            let component = output / self.component.channel_count();
            let position = (component as f32 + 0.5) / self.component_count as f32 - 0.5;
            if head_name == MIXTURE_WEIGHT_HEADS { 1.0 } else { 2.0 * position }
        };
        let bias_offset = weights.input_size * weights.output_size;
        // The first two groups are the means and the log scales.
        for group in weights.values.chunks_exact_mut(bias_offset + weights.output_size).take(2) {
            group[bias_offset..].iter_mut().enumerate().for_each(|(output, bias)| *bias += compute_shift(output));
        }
    }

    /// Builds the weighted negative log-density of `targets`. Unless `differentiates_scales`, no gradient passes
    /// through the scales and the mixture weights.
    pub fn build_loss(
        &self,
        graph: &mut Graph,
        heads: &Heads,
        targets: DensityTargets,
        differentiates_scales: bool,
    ) -> Tensor {
        let Some(mixture_weights) = heads.mixture_weights else {
            return self.component.build_cell_losses(graph, 1, heads.components, targets, differentiates_scales);
        };
        let (count, channel_count) = (self.component_count, self.component.channel_count());
        let perturbed_values = graph.concat(&vec![targets.perturbed_values; count]);
        let loss_weights = graph.concat(&vec![targets.loss_weights; count]);
        let targets = DensityTargets { perturbed_values, loss_weights, ..targets };
        let cell_losses =
            self.component.build_cell_losses(graph, count, heads.components, targets, differentiates_scales);
        let sum_by_component = LinearWeights::without_bias(count * channel_count, count, |cell, component| {
            f32::from(cell / channel_count == component)
        });
        let component_losses = graph.fixed_affine(cell_losses, &sum_by_component);
        graph.mixture(component_losses, mixture_weights, differentiates_scales)
    }

    /// Yields each component with its mixture weight, from one row of the heads.
    pub fn iter_components<'a>(&'a self, heads: &'a [f32]) -> impl Iterator<Item = (f64, Component<'a>)> {
        let channel_count = self.component.channel_count();
        let head_stride = self.component_count * channel_count;
        let raw_weights = &heads[self.component.head_count() * head_stride..];
        let get_weight = move |index: usize| raw_weights.get(index).map_or(1.0, |raw| raw.abs() + MIN_MIXTURE_WEIGHT);
        let total_weight: f32 = (0..self.component_count).map(get_weight).sum();
        (0..self.component_count).map(move |index| {
            let component = Component { gbn: &self.component, heads: &heads[index * channel_count..], head_stride };
            (f64::from(get_weight(index) / total_weight), component)
        })
    }
}
