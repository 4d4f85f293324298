//! The exact posterior mean of the missing cells under a VAR model, and samples from their posterior.
//!
//! Let `F` be the filter from `c` to `e`. The mean minimises `|F c|^2` over the missing cells, and a sample minimises
//! `|F c - noise|^2`. Preconditioned conjugate gradients solve both problems, with the engine's lag filter as `F`.

use std::f32::consts::TAU;

use super::{
    blocks::{VarBlock, concat_columns, select_channels, select_columns},
    config::{
        COARSE_TOLERANCE, FINE_TOLERANCE, MAX_SOLVER_ITERATIONS, MIN_GROUP_CELL_COUNT, MIN_VARIANCE, PRIOR_PRECISION,
    },
    model::{VarModel, subtract_baseline},
    preconditioner::Preconditioner,
    residuals::{ResidualFilter, run_filter_chunked},
};
use crate::{
    data::{SequenceBatch, group_by_size},
    math::dot,
};
use gapweave_compute::{CpuEngine, Graph, Input, Mode, Tensor, get_length, parallel};

/// The posterior marginal of every cell of a batch. Both fields have shape `[row][channel]`.
pub struct VarPosterior {
    /// The posterior means. An observed cell keeps its value.
    pub means: Vec<f32>,
    /// The posterior standard deviations under the short lags alone. They are zero for observed cells.
    pub std_devs: Vec<f32>,
}

/// The accuracy to which the posterior mean is solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// The accuracy for predictions.
    Fine,
    /// A lower accuracy that suffices for training inputs.
    Coarse,
}

impl Tolerance {
    fn max_mean_squared_error(self) -> f64 {
        match self {
            Self::Fine => FINE_TOLERANCE,
            Self::Coarse => COARSE_TOLERANCE,
        }
    }
}

impl VarModel {
    /// Computes the posterior of every cell of `batch`, given the observed cells.
    pub fn compute_posterior(&self, batch: &SequenceBatch, tolerance: Tolerance) -> VarPosterior {
        if let Some(blocks) = self.split_into_blocks() {
            let posteriors = parallel::map(&blocks, |block| {
                block.model.compute_posterior(&select_channels(batch, &block.channel_range), tolerance)
            });
            let block_widths = list_block_widths(&blocks);
            return VarPosterior {
                means: concat_columns(posteriors.iter().map(|posterior| &posterior.means), &block_widths),
                std_devs: concat_columns(posteriors.iter().map(|posterior| &posterior.std_devs), &block_widths),
            };
        }
        let min_group_rows = MIN_GROUP_CELL_COUNT / batch.channel_count;
        let groups = group_by_size(&batch.sequences, min_group_rows, |&sequence| get_length(sequence));
        let posteriors = parallel::map(groups, |group| self.compute_group_posterior(&batch.select(group), tolerance));
        let (means, std_devs): (Vec<_>, Vec<_>) =
            posteriors.into_iter().map(|posterior| (posterior.means, posterior.std_devs)).unzip();
        VarPosterior { means: means.concat(), std_devs: std_devs.concat() }
    }

    /// Replaces the cells of `imputed` that are missing in `batch` with a joint sample from their posterior. Their
    /// values on entry are the solver's starting point.
    pub fn sample_posterior(&self, batch: &SequenceBatch, imputed: &mut [f32], rng: &mut fastrand::Rng) {
        let Some(blocks) = self.split_into_blocks() else {
            self.solve_missing_cells(batch, imputed, Tolerance::Coarse, Some(rng));
            return;
        };
        let samples = parallel::map(blocks.iter().map(|block| (block, rng.fork())), |(block, mut block_rng)| {
            let mut sample = select_columns(imputed, batch.channel_count, &block.channel_range);
            block.model.sample_posterior(&select_channels(batch, &block.channel_range), &mut sample, &mut block_rng);
            sample
        });
        imputed.copy_from_slice(&concat_columns(samples.iter(), &list_block_widths(&blocks)));
    }

    /// Computes the posterior of a group of sequences as one linear system, for a model without blocks.
    fn compute_group_posterior(&self, batch: &SequenceBatch, tolerance: Tolerance) -> VarPosterior {
        let mut means = batch.interpolate_linear();
        let mut std_devs = vec![0.0; batch.values.len()];
        let Preconditioner { missing_cells, factor } = self.solve_missing_cells(batch, &mut means, tolerance, None);
        for (cell, variance) in missing_cells.into_iter().zip(factor.into_inverse_diagonal()) {
            std_devs[cell] = variance.clamp(MIN_VARIANCE, 1.0 / PRIOR_PRECISION).sqrt() as f32;
        }
        VarPosterior { means, std_devs }
    }

    /// Moves the missing cells of `imputed` to their posterior mean or, with an `rng`, to a posterior sample. Returns
    /// the preconditioner, whose inverse holds the posterior variances.
    fn solve_missing_cells(
        &self,
        batch: &SequenceBatch,
        imputed: &mut [f32],
        tolerance: Tolerance,
        rng: Option<&mut fastrand::Rng>,
    ) -> Preconditioner {
        let preconditioner = Preconditioner::new(self, batch, PRIOR_PRECISION);
        let Preconditioner { missing_cells, factor } = &preconditioner;
        if missing_cells.is_empty() {
            return preconditioner;
        }
        let centered = subtract_baseline(&self.baseline, batch, imputed);
        let mut normal_operator = FilterOperator::new_normal(self);
        let mut multiply_by_precision = |values: &[f32]| {
            let mut product = gather_cells(&normal_operator.apply(batch, values), missing_cells);
            for (product, &cell) in product.iter_mut().zip(missing_cells) {
                *product += PRIOR_PRECISION * f64::from(values[cell]);
            }
            product
        };

        let mut residual: Vec<_> = multiply_by_precision(&centered).into_iter().map(|gradient| -gradient).collect();
        if let Some(rng) = rng {
            let perturbation =
                FilterOperator::new_adjoint(self).apply(batch, &sample_normal_vector(centered.len(), rng));
            for (residual, &cell) in residual.iter_mut().zip(missing_cells) {
                *residual += f64::from(perturbation[cell]);
            }
        }

        // `dense_direction` is `direction` in the layout of `batch.values`, with zeros in the observed cells.
        let mut dense_direction = centered;
        dense_direction.fill(0.0);
        let mut direction = vec![0.0; missing_cells.len()];
        let mut previous_squared_error = f64::INFINITY;
        for _ in 0..MAX_SOLVER_ITERATIONS {
            let mut preconditioned_residual = residual.clone();
            factor.solve(&mut preconditioned_residual);
            let squared_error = dot(&residual, &preconditioned_residual);
            if squared_error <= tolerance.max_mean_squared_error() * missing_cells.len() as f64 {
                break;
            }
            for ((direction, update), &cell) in direction.iter_mut().zip(preconditioned_residual).zip(missing_cells) {
                dense_direction[cell] = (update + squared_error / previous_squared_error * *direction) as f32;
                *direction = f64::from(dense_direction[cell]);
            }
            let product = multiply_by_precision(&dense_direction);
            let step_size = squared_error / dot(&direction, &product);
            // The step size is positive and finite unless rounding error dominates.
            if !(step_size > 0.0 && step_size.is_finite()) {
                break;
            }
            for (index, &cell) in missing_cells.iter().enumerate() {
                imputed[cell] += (step_size * direction[index]) as f32;
                residual[index] -= step_size * product[index];
            }
            previous_squared_error = squared_error;
        }
        preconditioner
    }
}

/// The linear operator `F^T` or `F^T F`, compiled for the CPU engine.
struct FilterOperator {
    engine: CpuEngine,
    input: Input,
    max_lag: usize,
}

impl FilterOperator {
    /// Creates `F^T`.
    fn new_adjoint(model: &VarModel) -> Self {
        Self::compile(model, ResidualFilter::build_adjoint)
    }

    /// Creates `F^T F`.
    fn new_normal(model: &VarModel) -> Self {
        Self::compile(model, |filter, graph, input| {
            let residuals = filter.build_forward(graph, input);
            filter.build_adjoint(graph, residuals)
        })
    }

    fn compile(model: &VarModel, build_output: fn(&ResidualFilter, &mut Graph, Tensor) -> Tensor) -> Self {
        let mut graph = Graph::default();
        let input = graph.input(model.channel_count());
        let output = build_output(&ResidualFilter::new(model), &mut graph, input.tensor);
        Self { engine: CpuEngine::new(graph, Mode::Evaluate(output)), input, max_lag: model.lags.max_lag() }
    }

    /// Applies the operator to `values`, which has the shape of `batch.values`.
    fn apply(&mut self, batch: &SequenceBatch, values: &[f32]) -> Vec<f32> {
        self.engine.load(self.input, values);
        run_filter_chunked(&mut self.engine, batch, self.max_lag)
    }
}

fn list_block_widths(blocks: &[VarBlock]) -> Vec<usize> {
    blocks.iter().map(|block| block.channel_range.len()).collect()
}

fn gather_cells(values: &[f32], cells: &[usize]) -> Vec<f64> {
    cells.iter().map(|&cell| f64::from(values[cell])).collect()
}

/// Samples `count` independent standard normal variables by the Box-Muller transform.
pub(super) fn sample_normal_vector(count: usize, rng: &mut fastrand::Rng) -> Vec<f32> {
    let sample_pair = || {
        let radius = (-2.0 * (1.0 - rng.f32()).ln()).sqrt();
        let (sine, cosine) = (TAU * rng.f32()).sin_cos();
        [radius * sine, radius * cosine]
    };
    std::iter::repeat_with(sample_pair).flatten().take(count).collect()
}
