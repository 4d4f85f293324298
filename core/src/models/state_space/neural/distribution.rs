//! A factorised distribution in a graph: over a latent state, or over some channels of a row.

use gapweave_compute::{ElementwiseOp, Graph, Tensor};

#[derive(Clone, Copy)]
pub enum Distribution {
    Gaussian { mean: Tensor, scale: Tensor },
    Bernoulli { logit: Tensor },
}

impl Distribution {
    pub fn sample(self, graph: &mut Graph) -> Tensor {
        match self {
            Self::Gaussian { mean, scale } => graph.elementwise(ElementwiseOp::SampleGaussian, &[mean, scale]),
            Self::Bernoulli { logit } => graph.elementwise(ElementwiseOp::SampleBernoulli, &[logit]),
        }
    }

    /// Builds each cell's negative log-likelihood, times `mask` if there is one.
    pub fn build_nll(self, graph: &mut Graph, values: Tensor, mask: Option<Tensor>) -> Tensor {
        let (op, mut operands) = match self {
            Self::Gaussian { mean, scale } => (ElementwiseOp::GaussianNll, vec![mean, scale, values]),
            Self::Bernoulli { logit } => (ElementwiseOp::BernoulliNll, vec![logit, values]),
        };
        operands.extend(mask);
        graph.elementwise(op, &operands)
    }

    /// Builds the mean and the variance.
    pub fn build_moments(self, graph: &mut Graph) -> (Tensor, Tensor) {
        match self {
            Self::Gaussian { mean, scale } => (mean, graph.elementwise(ElementwiseOp::Mul, &[scale, scale])),
            Self::Bernoulli { logit } => {
                let probability = graph.elementwise(ElementwiseOp::Sigmoid, &[logit]);
                let zero = graph.constant(graph.get_width(logit), 0.0);
                // p + p (0 - p) = p (1 - p)
                (probability, graph.elementwise(ElementwiseOp::Lerp, &[probability, zero, probability]))
            }
        }
    }

    /// Interpolates the parameters: `self` where `weight` is 0, and `other`, of the same kind, where it is 1.
    pub fn interpolate_parameters(self, graph: &mut Graph, other: Self, weight: Tensor) -> Self {
        let mut lerp = |from, to| graph.elementwise(ElementwiseOp::Lerp, &[from, to, weight]);
        match (self, other) {
            (Self::Gaussian { mean, scale }, Self::Gaussian { mean: other_mean, scale: other_scale }) => {
                Self::Gaussian { mean: lerp(mean, other_mean), scale: lerp(scale, other_scale) }
            }
            (Self::Bernoulli { logit }, Self::Bernoulli { logit: other_logit }) => {
                Self::Bernoulli { logit: lerp(logit, other_logit) }
            }
            _ => panic!("a prior and its posterior have the same kind of distribution"),
        }
    }
}
