//! The parameters of an optimiser step, and the kernel coefficients that are derived from them.

use crate::ElementwiseOp;

const ADAM_BETA1: f64 = 0.9;
const ADAM_BETA2: f64 = 0.999;
/// The odd number that separates the keys of consecutive random streams.
const RANDOM_STREAM_STRIDE: u32 = 0x632b_e5ab;

/// The parameters of one AdamW step.
#[derive(Clone, Copy, Debug)]
pub struct StepParams {
    /// The step's number, starting at 1. Step 1 resets the moments.
    pub step_count: u32,
    /// The step size before bias correction.
    pub learning_rate: f32,
    /// The coefficient of decoupled weight decay, as in AdamW.
    pub weight_decay: f32,
    /// The coefficient of an L2 penalty that is added to the gradient, as in plain Adam.
    pub l2_penalty: f32,
    /// The factor that multiplies the summed loss.
    pub loss_scale: f32,
    /// The term that is added to the denominator of the update.
    pub epsilon: f32,
    /// The seed of the dropout masks. `None` disables dropout.
    pub dropout_seed: Option<u32>,
    /// The seed of [`ElementwiseOp::SampleGaussian`] and [`ElementwiseOp::SampleBernoulli`].
    pub noise_seed: u32,
}

/// The coefficients of the update equations in `shaders/wgsl/shared/adam.wgsl`.
#[derive(Clone, Copy, Debug)]
pub struct AdamCoefficients {
    pub step_size: f32,
    pub epsilon: f32,
    pub decay_factor: f32,
    pub l2_penalty: f32,
    pub loss_scale: f32,
    pub beta1: f32,
    pub beta2: f32,
    pub is_first_step: bool,
}

/// The parameters of one element-wise op's random numbers in one step.
#[derive(Clone, Copy, Debug)]
pub struct RandomParams {
    pub key: u32,
    /// Dropout zeroes an element if its hash is below this threshold.
    pub dropout_threshold: u32,
    /// Dropout multiplies the other elements by this factor.
    pub dropout_scale: f32,
}

impl StepParams {
    /// A step that computes gradients but changes no value.
    pub const NO_UPDATE: Self = Self {
        step_count: 1,
        learning_rate: 0.0,
        weight_decay: 0.0,
        l2_penalty: 0.0,
        loss_scale: 1.0,
        epsilon: 1e-8,
        dropout_seed: None,
        noise_seed: 0,
    };

    pub(crate) fn compute_adam_coefficients(&self) -> AdamCoefficients {
        let first_moment_correction = 1.0 - ADAM_BETA1.powf(self.step_count.into());
        let sqrt_second_moment_correction = (1.0 - ADAM_BETA2.powf(self.step_count.into())).sqrt();
        AdamCoefficients {
            step_size: self.learning_rate * (sqrt_second_moment_correction / first_moment_correction) as f32,
            epsilon: self.epsilon * sqrt_second_moment_correction as f32,
            decay_factor: 1.0 - self.learning_rate * self.weight_decay,
            l2_penalty: self.l2_penalty,
            loss_scale: self.loss_scale,
            beta1: ADAM_BETA1 as f32,
            beta2: ADAM_BETA2 as f32,
            is_first_step: self.step_count == 1,
        }
    }

    /// `stream` distinguishes the random numbers of `op` from those of other ops.
    pub(crate) fn compute_random_params(&self, op: ElementwiseOp, stream: u32) -> RandomParams {
        let (seed, dropout_rate) = match (op, self.dropout_seed) {
            (ElementwiseOp::Dropout { rate }, Some(seed)) => (seed, rate),
            _ => (self.noise_seed, 0.0),
        };
        RandomParams {
            key: seed.wrapping_add(stream.wrapping_mul(RANDOM_STREAM_STRIDE)),
            dropout_threshold: (f64::from(dropout_rate) * f64::from(u32::MAX)) as u32,
            dropout_scale: 1.0 / (1.0 - dropout_rate),
        }
    }
}
