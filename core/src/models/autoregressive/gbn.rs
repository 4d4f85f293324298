//! A Gaussian Bayesian network (GBN) over one row: its loss, log-density, conditional mode and samples.
//!
//! ```text
//! noise[i] = (x[i] - bias[i] - sum over p of weight[p][i] x[parent[p][i]]) / scale[i]
//! ```
//!
//! The noise is Gaussian or Student's t.

use crate::{
    banded::BandedCholesky,
    math::{dot, sample_normal},
};
use gapweave_compute::{Graph, Likelihood, LinearWeights, Noise, Tensor};

const BIAS_HEAD: usize = 0;
const LOG_SCALE_HEAD: usize = 1;
/// The head of each channel's first parent weight. The other parents' heads follow it.
const FIRST_PARENT_HEAD: usize = 2;
/// The conditional mode is solved again if the square root of an IRLS weight is below this.
const OUTLIER_SQRT_WEIGHT: f64 = 0.8;

#[derive(Clone, Debug, PartialEq)]
pub struct Gbn {
    /// For each channel, the earlier channels of the same row that it is conditioned on.
    pub parents: Vec<Vec<usize>>,
    pub noise: Noise,
    /// The range that each predicted log scale is clipped to.
    pub log_scale_range: [f32; 2],
}

/// The row that a density is evaluated at.
#[derive(Clone, Copy)]
pub struct DensityTargets {
    /// The values that parents are read from.
    pub values: Tensor,
    /// The values whose noise is measured. They differ from `values` only in perturb-and-MAP sampling.
    pub perturbed_values: Tensor,
    /// The weight of each cell's loss.
    pub loss_weights: Tensor,
}

impl Gbn {
    pub fn channel_count(&self) -> usize {
        self.parents.len()
    }

    pub fn head_count(&self) -> usize {
        FIRST_PARENT_HEAD + self.parents.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// Builds each cell's weighted negative log-density, for `component_count` networks whose channels are
    /// concatenated. All tensors but `targets.values` have that many copies of the channels.
    pub fn build_cell_losses(
        &self,
        graph: &mut Graph,
        component_count: usize,
        heads: Tensor,
        targets: DensityTargets,
        learn_scale: bool,
    ) -> Tensor {
        let (channel_count, max_parent_count) = (self.channel_count(), self.head_count() - FIRST_PARENT_HEAD);
        let is_parent = |parent_index: usize, input, output: usize| {
            f32::from(self.parents[output % channel_count].get(parent_index) == Some(&input))
        };
        let parent_values = (max_parent_count > 0).then(|| {
            let selection =
                LinearWeights::from_fn(max_parent_count, channel_count, component_count * channel_count, is_parent);
            graph.fixed_affine(targets.values, &selection)
        });
        let likelihood = Likelihood { noise: self.noise, log_scale_range: self.log_scale_range, learn_scale };
        graph.density(targets.perturbed_values, heads, parent_values, targets.loss_weights, likelihood)
    }
}

/// A [`Gbn`] with one row's parameters.
#[derive(Clone, Copy)]
pub struct Component<'a> {
    pub gbn: &'a Gbn,
    /// `[head][channel]`, with `head_stride` values between heads.
    pub heads: &'a [f32],
    pub head_stride: usize,
}

#[derive(Clone, Copy)]
pub struct Moments {
    pub mean: f64,
    pub variance: f64,
}

/// A row's residuals as an affine function of the offsets of its missing cells.
pub struct AffineResiduals {
    /// The residuals at zero offsets.
    pub residuals: Vec<f64>,
    /// `[missing cell][channel]`
    pub jacobian: Vec<Vec<f64>>,
}

impl AffineResiduals {
    pub fn evaluate_at(&self, offsets: &[f64]) -> Vec<f64> {
        let mut residuals = self.residuals.clone();
        for (column, &offset) in self.jacobian.iter().zip(offsets) {
            crate::math::add_scaled(&mut residuals, offset, column);
        }
        residuals
    }
}

/// The distribution of a row's missing-cell offsets: Gaussian around `mode`, or approximately so under Student's t.
pub struct Conditional {
    pub mode: Vec<f64>,
    precision: BandedCholesky,
}

impl Component<'_> {
    fn get_head(&self, head: usize, channel: usize) -> f64 {
        self.heads[head * self.head_stride + channel].into()
    }

    pub fn get_log_scale(&self, channel: usize) -> f64 {
        let [min, max] = self.gbn.log_scale_range;
        self.get_head(LOG_SCALE_HEAD, channel).clamp(min.into(), max.into())
    }

    /// Computes the standardised noise of `row`. Without the bias, this is the linear part of that map.
    fn compute_noise(&self, row: &[f64], subtracts_bias: bool) -> Vec<f64> {
        let compute_channel = |(channel, parents): (usize, &Vec<usize>)| {
            let terms =
                (FIRST_PARENT_HEAD..).zip(parents).map(|(head, &parent)| self.get_head(head, channel) * row[parent]);
            let bias = if subtracts_bias { self.get_head(BIAS_HEAD, channel) } else { 0.0 };
            let error = row[channel] - terms.sum::<f64>() - bias;
            if error == 0.0 { 0.0 } else { error * (-self.get_log_scale(channel)).exp() }
        };
        self.gbn.parents.iter().enumerate().map(compute_channel).collect()
    }

    /// Computes the log-density of the channels that are set in `channel_mask`, or of all if it is empty.
    pub fn compute_log_density(&self, row: &[f64], channel_mask: &[bool]) -> f64 {
        let log_normalizer = f64::from(self.gbn.noise.log_normalizer());
        let cells = self.compute_noise(row, true).into_iter().enumerate();
        cells
            .filter(|&(channel, _)| channel_mask.get(channel) != Some(&false))
            .map(|(channel, noise)| {
                -log_normalizer - compute_nll_kernel(self.gbn.noise, noise) - self.get_log_scale(channel)
            })
            .sum()
    }

    /// Computes each channel's marginal moments. It assumes uncorrelated parents, which whitening makes nearly true.
    pub fn compute_moments(&self) -> Vec<Moments> {
        let noise_variance = match self.gbn.noise {
            Noise::StudentT { degrees_of_freedom } => f64::from(degrees_of_freedom / (degrees_of_freedom - 2.0)),
            Noise::Gaussian | Noise::Absolute => 1.0,
        };
        let mut moments: Vec<Moments> = vec![];
        for (channel, parents) in self.gbn.parents.iter().enumerate() {
            let mut mean = self.get_head(BIAS_HEAD, channel);
            let mut variance = noise_variance * (2.0 * self.get_log_scale(channel)).exp();
            for (head, &parent) in (FIRST_PARENT_HEAD..).zip(parents) {
                let weight = self.get_head(head, channel);
                mean += weight * moments[parent].mean;
                variance += weight * weight * moments[parent].variance;
            }
            moments.push(Moments { mean, variance });
        }
        moments
    }

    /// Minimises the squared noise over the offsets. Under Student's t, one step of iteratively reweighted least
    /// squares (IRLS) follows if there is an outlier.
    pub fn compute_conditional(&self, row: &AffineResiduals) -> Conditional {
        let mut jacobian: Vec<_> = row.jacobian.iter().map(|column| self.compute_noise(column, false)).collect();
        let mut initial_noise = self.compute_noise(&row.residuals, true);
        let unweighted = solve_least_squares(&jacobian, &initial_noise);
        let Noise::StudentT { degrees_of_freedom } = self.gbn.noise else { return unweighted };
        let mut has_outlier = false;
        for (channel, initial_noise) in initial_noise.iter_mut().enumerate() {
            let changes = jacobian.iter().zip(&unweighted.mode).map(|(column, offset)| column[channel] * offset);
            let noise = *initial_noise + changes.sum::<f64>();
            let irls_weight = f64::from(degrees_of_freedom + 1.0) / (f64::from(degrees_of_freedom) + noise * noise);
            let sqrt_weight = irls_weight.min(1.0).sqrt();
            has_outlier |= sqrt_weight < OUTLIER_SQRT_WEIGHT;
            *initial_noise *= sqrt_weight;
            jacobian.iter_mut().for_each(|column| column[channel] *= sqrt_weight);
        }
        if has_outlier { solve_least_squares(&jacobian, &initial_noise) } else { unweighted }
    }
}

/// Minimises `|initial_noise + jacobian offsets|^2` by the normal equations.
fn solve_least_squares(jacobian: &[Vec<f64>], initial_noise: &[f64]) -> Conditional {
    let mut precision = BandedCholesky::default();
    for (index, column) in jacobian.iter().enumerate() {
        precision.push_row(jacobian[..=index].iter().map(|other| dot(other, column)));
    }
    let mut mode: Vec<_> = jacobian.iter().map(|column| -dot(column, initial_noise)).collect();
    precision.solve(&mut mode);
    Conditional { mode, precision }
}

impl Conditional {
    /// The log-density of [`Self::sample`] at the mode.
    pub fn compute_log_density_at_mode(&self, noise: Noise) -> f64 {
        self.precision.log_determinant() - self.mode.len() as f64 * f64::from(noise.log_normalizer())
    }

    /// Returns sampled offsets and their log-density. If the whole row is missing and the Jacobian starts with the
    /// last channel, the sample is exact under any noise.
    pub fn sample(&self, noise: Noise, rng: &mut fastrand::Rng) -> (Vec<f64>, f64) {
        let mut offsets: Vec<_> = self.mode.iter().map(|_| sample_noise(noise, rng)).collect();
        let nll_kernel: f64 = offsets.iter().map(|&offset| compute_nll_kernel(noise, offset)).sum();
        self.precision.solve_transposed(&mut offsets);
        offsets.iter_mut().zip(&self.mode).for_each(|(offset, mode)| *offset += mode);
        (offsets, self.compute_log_density_at_mode(noise) - nll_kernel)
    }
}

/// The negative log-density at `value`, without its normalising constant.
fn compute_nll_kernel(noise: Noise, value: f64) -> f64 {
    match noise {
        Noise::StudentT { degrees_of_freedom } => {
            0.5 * f64::from(degrees_of_freedom + 1.0) * (value * value / f64::from(degrees_of_freedom)).ln_1p()
        }
        Noise::Gaussian | Noise::Absolute => 0.5 * value * value,
    }
}

fn sample_noise(noise: Noise, rng: &mut fastrand::Rng) -> f64 {
    match noise {
        // Bailey's polar method.
        Noise::StudentT { degrees_of_freedom } => {
            let (nu, angle) = (f64::from(degrees_of_freedom), std::f64::consts::TAU * rng.f64());
            (nu * ((1.0 - rng.f64()).powf(-2.0 / nu) - 1.0)).sqrt() * angle.cos()
        }
        Noise::Gaussian | Noise::Absolute => sample_normal(rng),
    }
}
