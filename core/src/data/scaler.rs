//! Converts between raw and standardised units: an optional variance-stabilising transform, then standardisation.

use super::MAX_STANDARDIZED_VALUE;
use gapweave_compute::Span;

/// The inverse of asinh grows exponentially, so the transform is extrapolated linearly beyond this output magnitude.
const MAX_ASINH_MAGNITUDE: f64 = 6.0;
/// The number of rows that suffices to select a transform.
const TRANSFORM_SAMPLE_SIZE: usize = 8192;
/// With fewer sampled windows than this, no transform is selected.
const MIN_TRANSFORM_WINDOW_COUNT: usize = 50;
/// A transform must increase the log-likelihood by this many nats per reading.
const MIN_LOG_LIKELIHOOD_GAIN: f64 = 0.03;

/// A standard scaler, with an optional transform before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaler {
    /// The variance-stabilising transform.
    pub transform: Option<AsinhTransform>,
    /// The mean after the transform.
    pub mean: f64,
    /// The standard deviation after the transform.
    pub transformed_std: f64,
    /// The standard deviation before the transform.
    pub raw_std: f64,
}

/// The transform `asinh((x - offset) / scale)`, which is linear near `offset` and logarithmic far from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AsinhTransform {
    /// The raw value that maps to zero.
    pub offset: f64,
    /// The width of the linear region, in raw units.
    pub scale: f64,
}

impl Scaler {
    /// Fits the mean and the standard deviations to `values`, ignoring NaN.
    pub fn fit(values: &[f64], transform: Option<AsinhTransform>) -> Self {
        let readings = values.iter().copied();
        let raw = RunningMoments::from_iter(readings.clone());
        let transformed =
            transform.map_or(raw, |transform| RunningMoments::from_iter(readings.map(|value| transform.apply(value))));
        Self { transform, mean: transformed.mean(), transformed_std: transformed.std_dev(), raw_std: raw.std_dev() }
    }

    /// Converts a raw value to standardised units, clipped at `MAX_STANDARDIZED_VALUE`.
    pub fn standardize(&self, value: f64) -> f32 {
        let transformed = self.transform.map_or(value, |transform| transform.apply(value));
        ((transformed - self.mean) / self.get_divisor()).clamp(-MAX_STANDARDIZED_VALUE, MAX_STANDARDIZED_VALUE) as f32
    }

    /// Converts a standardised value to raw units.
    pub fn inverse_transform(&self, standardized: f64) -> f64 {
        let transformed = self.mean + self.transformed_std * standardized;
        self.transform.map_or(transformed, |transform| transform.invert(transformed))
    }

    /// Returns the derivative of the raw value with respect to the standardised value, at `standardized`.
    pub fn inverse_derivative(&self, standardized: f32) -> f64 {
        let magnitude = (self.mean + self.transformed_std * f64::from(standardized)).abs().min(MAX_ASINH_MAGNITUDE);
        self.get_divisor() * self.transform.map_or(1.0, |transform| transform.scale * magnitude.cosh())
    }

    /// Returns the scaler of a sensor that reads `gain * x + offset` where this one reads `x`. `gain` is positive.
    pub fn rescale(&self, gain: f64, offset: f64) -> Self {
        let raw_std = gain * self.raw_std;
        match self.transform {
            Some(asinh) => {
                let transform = AsinhTransform { offset: gain * asinh.offset + offset, scale: gain * asinh.scale };
                Self { transform: Some(transform), raw_std, ..*self }
            }
            None => Self {
                transform: None,
                mean: gain * self.mean + offset,
                transformed_std: gain * self.transformed_std,
                raw_std,
            },
        }
    }

    /// Returns the standard deviation after the transform, or 1 if it is zero.
    fn get_divisor(&self) -> f64 {
        if self.transformed_std == 0.0 { 1.0 } else { self.transformed_std }
    }
}

impl AsinhTransform {
    fn apply(self, value: f64) -> f64 {
        let scaled = (value - self.offset) / self.scale;
        // Beyond this magnitude the transform is linear, to match `invert`.
        let max_scaled = MAX_ASINH_MAGNITUDE.sinh();
        let clamped = scaled.clamp(-max_scaled, max_scaled);
        clamped.asinh() + (scaled - clamped) / MAX_ASINH_MAGNITUDE.cosh()
    }

    fn invert(self, transformed: f64) -> f64 {
        let clamped = transformed.clamp(-MAX_ASINH_MAGNITUDE, MAX_ASINH_MAGNITUDE);
        self.offset + self.scale * (clamped.sinh() + (transformed - clamped) * MAX_ASINH_MAGNITUDE.cosh())
    }

    /// Selects the transform that maximises the likelihood of each reading given its two neighbours, or returns `None`
    /// if it gains too little over the identity.
    ///
    /// The candidate offsets are the `extremes`: the minimum and the maximum reading. Training tunes `scale` later.
    pub fn select(values: &[f64], sequences: &[Span], extremes: [f64; 2]) -> Option<Self> {
        // A reading at an extreme may be saturated, and then it has no density.
        let is_usable =
            |window: &&[f64; 3]| window.iter().all(|value| !value.is_nan()) && !extremes.contains(&window[1]);
        let windows: Vec<_> = (sequences.iter().flat_map(|&sequence| values[sequence].array_windows()))
            .filter(is_usable)
            .step_by(values.len().div_ceil(TRANSFORM_SAMPLE_SIZE))
            .collect();
        let scale = RunningMoments::from_iter(values.iter().copied()).std_dev();
        let (best_loss, best_transform) = (extremes.into_iter().map(|offset| Self { offset, scale }))
            .map(|transform| (compute_interpolation_nll(&windows, Some(transform)), transform))
            .min_by(|(left_loss, _), (right_loss, _)| left_loss.total_cmp(right_loss))?;
        let is_significant = windows.len() >= MIN_TRANSFORM_WINDOW_COUNT
            && best_loss < compute_interpolation_nll(&windows, None) - MIN_LOG_LIKELIHOOD_GAIN;
        is_significant.then_some(best_transform)
    }
}

/// Computes the mean negative log-likelihood, up to a constant, of each window's middle value. The model is Laplace
/// noise around the mean of the two neighbours, after `transform`.
fn compute_interpolation_nll(windows: &[&[f64; 3]], transform: Option<AsinhTransform>) -> f64 {
    let compute_absolute_error = |window: &&[f64; 3]| {
        let [previous, current, next] = window.map(|value| transform.map_or(value, |transform| transform.apply(value)));
        (current - 0.5 * (previous + next)).abs()
    };
    let compute_log_inverse_derivative = |window: &&[f64; 3]| {
        transform.map_or(0.0, |transform| transform.scale.hypot(window[1] - transform.offset).ln())
    };
    let window_count = windows.len() as f64;
    (windows.iter().map(compute_absolute_error).sum::<f64>() / window_count).ln()
        + windows.iter().map(compute_log_inverse_derivative).sum::<f64>() / window_count
}

/// The mean and the population standard deviation, by Welford's algorithm. Both are zero for no values.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunningMoments {
    count: f64,
    mean: f64,
    sum_of_squares: f64,
}

impl RunningMoments {
    /// Adds `value`, unless it is NaN.
    pub fn push(&mut self, value: f64) {
        if !value.is_nan() {
            self.count += 1.0;
            let deviation = value - self.mean;
            self.mean += deviation / self.count;
            self.sum_of_squares += deviation * (value - self.mean);
        }
    }

    pub fn count(&self) -> f64 {
        self.count
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    pub fn std_dev(&self) -> f64 {
        (self.sum_of_squares / self.count.max(1.0)).sqrt()
    }
}

impl FromIterator<f64> for RunningMoments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.push(value));
        moments
    }
}
