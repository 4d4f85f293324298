//! Element-wise functions of up to four tensors.
//!
//! `cpu/kernels/elementwise.rs` and `shaders/wgsl/elementwise.wgsl` implement their values and gradients.

/// The offset of [`ElementwiseOp::Softplus`], which keeps densities finite when its result is used as a scale.
pub const MIN_SCALE: f32 = 1e-3;
/// The coefficient in the sigmoid approximation of GELU.
pub const GELU_COEFFICIENT: f32 = 1.702;
/// `ln(2 pi) / 2`, the log normaliser of the standard normal distribution.
pub const HALF_LN_2PI: f32 = 0.918_938_5;
pub const MAX_OPERAND_COUNT: usize = 4;

/// A function of the operands `a`, `b`, `c` and `d`. An omitted operand counts as 1.
///
/// A Gaussian is two operands: its mean, and then its standard deviation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ElementwiseOp {
    /// This value, with no operands.
    Constant(f32),
    /// `a`
    Identity,
    /// `max(a, 0)`
    Relu,
    /// `a sigmoid(1.702 a)`, the sigmoid approximation of GELU.
    Gelu,
    /// `1 / (1 + exp(-a))`
    Sigmoid,
    /// `ln(1 + exp(a))` plus [`MIN_SCALE`].
    Softplus,
    /// `ln(a + sqrt(a^2 + 1))`
    Asinh,
    /// 0 with probability `rate`, and otherwise `a / (1 - rate)`. In a step without a dropout seed, it is `a`.
    Dropout {
        /// The probability that an element is dropped.
        rate: f32,
    },
    /// `a b`
    Mul,
    /// `a sigmoid(b)`, the gated linear unit.
    Glu,
    /// `a + c (b - a)`
    Lerp,
    /// `(tanh(a) + b) / 2`
    TanhAverage,
    /// A reparameterised sample from the Gaussian `(a, b)`, determined by the step's noise seed.
    SampleGaussian,
    /// 1 with probability `sigmoid(a)`, and otherwise 0, determined by the step's noise seed.
    SampleBernoulli,
    /// `d` times the negative log-density of `c` under the Gaussian `(a, b)`.
    GaussianNll,
    /// `c` times the negative log-probability of `b` under the logit `a`.
    BernoulliNll,
    /// The Kullback-Leibler divergence of the Gaussian `(a, b)` from the Gaussian `(c, d)`.
    GaussianKl,
    /// `-a`, where `a` is the negative log-probability of a Bernoulli sample. Its gradients are surrogates: they give
    /// the score-function gradient of the downstream cost `b`, and move the baseline `c` towards that cost.
    ScoreFunction,
}

impl ElementwiseOp {
    /// Returns the number of operands that the op reads.
    #[inline(always)]
    pub(crate) fn operand_count(self) -> usize {
        match self {
            Self::Constant(_) => 0,
            Self::Identity | Self::Relu | Self::Gelu | Self::Sigmoid | Self::Softplus | Self::Asinh => 1,
            Self::Dropout { .. } | Self::SampleBernoulli => 1,
            Self::Mul | Self::Glu | Self::TanhAverage | Self::SampleGaussian => 2,
            Self::Lerp | Self::BernoulliNll | Self::ScoreFunction => 3,
            Self::GaussianNll | Self::GaussianKl => 4,
        }
    }

    /// Returns whether an operand gets a gradient. Loss weights, Bernoulli samples and their costs get none.
    pub(crate) fn is_differentiable(self, operand_index: usize) -> bool {
        match self {
            Self::SampleBernoulli => false,
            Self::GaussianNll => operand_index < 3,
            Self::BernoulliNll => operand_index == 0,
            Self::ScoreFunction => operand_index != 1,
            _ => true,
        }
    }
}
