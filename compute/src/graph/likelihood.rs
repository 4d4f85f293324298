//! The options and constants of the density and mixture ops.

use std::f64::consts::PI;

/// The offset of each weight in a [`Graph::mixture`](crate::Graph::mixture), so that no component's weight is zero.
pub const MIN_MIXTURE_WEIGHT: f32 = 1e-3;
/// With [`Noise::Absolute`], the log scale gets the gradient of a Laplace distribution's, times this factor.
pub const ABSOLUTE_SCALE_GRADIENT_FACTOR: f32 = 0.1;

/// The group of a density's `heads` that holds the bias of the mean.
pub const BIAS_HEAD: usize = 0;
/// The group that holds the log scale.
pub const LOG_SCALE_HEAD: usize = 1;
/// The first of the groups that hold the parents' coefficients.
pub const FIRST_COEFFICIENT_HEAD: usize = 2;

/// The distribution of the standardised residual `(value - mean) / scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Noise {
    /// The standard normal distribution.
    Gaussian,
    /// Student's t-distribution.
    StudentT {
        /// The degrees of freedom, which must be positive.
        degrees_of_freedom: f32,
    },
    /// Median regression: the loss is the absolute error, and an auxiliary gradient fits the scale to that error.
    Absolute,
}

impl Noise {
    /// Returns the negative log-density at zero.
    pub fn log_normalizer(self) -> f32 {
        match self {
            Self::Absolute => 0.0,
            Self::Gaussian => (0.5 * (2.0 * PI).ln()) as f32,
            Self::StudentT { degrees_of_freedom } => {
                let v = f64::from(degrees_of_freedom);
                (libm::lgamma(0.5 * v) - libm::lgamma(0.5 * (v + 1.0)) + 0.5 * (v * PI).ln()) as f32
            }
        }
    }
}

/// The options of [`Graph::density`](crate::Graph::density).
#[derive(Clone, Copy, Debug)]
pub struct Likelihood {
    /// The distribution of the standardised residual.
    pub noise: Noise,
    /// The minimum and maximum to which the log scale is clipped.
    pub log_scale_range: [f32; 2],
    /// Whether the predicted scales get gradients.
    pub learn_scale: bool,
}
