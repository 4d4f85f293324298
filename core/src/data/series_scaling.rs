//! Gives each series of a sensor its own level and scale, so that one model serves devices of any size.
//!
//! A model then reads each series in *series units*. Its predictions are converted to *pooled units*, which are those
//! of the sensor's own scaler, before they are calibrated or decoded.

use super::scaler::{RunningMoments, Scaler};

/// The prior of a series' standard deviation has the weight of this many readings.
const PRIOR_READING_COUNT: f64 = 16.0;

/// The standard deviation to expect of a series with few readings: `max(relative_std * |mean|, min_std)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SeriesPrior {
    pub relative_std: f64,
    pub min_std: f64,
}

/// The map `pooled = gain * value + offset` from one series' units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SeriesScale {
    pub gain: f64,
    pub offset: f64,
    /// The expected error of `offset`, in pooled units.
    offset_error: f64,
}

impl SeriesScale {
    /// The scale of a sensor that has no [`SeriesPrior`].
    pub const POOLED: Self = Self { gain: 1.0, offset: 0.0, offset_error: 0.0 };

    pub fn to_pooled_value(self, value: f64) -> f64 {
        self.gain * value + self.offset
    }

    pub fn to_series_value(self, pooled_value: f64) -> f64 {
        (pooled_value - self.offset) / self.gain
    }

    /// Converts the expected size of an error.
    pub fn to_pooled_error(self, error: f64) -> f64 {
        (self.gain * error).hypot(self.offset_error)
    }

    /// Returns the scaler from raw units to series units. `pooled` has no transform, unless this is [`Self::POOLED`].
    pub fn create_scaler(self, pooled: &Scaler) -> Scaler {
        let mean = pooled.mean + pooled.transformed_std * self.offset;
        Scaler { mean, transformed_std: self.gain * pooled.transformed_std, ..*pooled }
    }
}

impl SeriesPrior {
    /// Estimates the scale of a series whose values have `moments`, relative to the sensor's `pooled` scaler.
    pub fn estimate_scale(self, moments: RunningMoments, pooled: &Scaler) -> SeriesScale {
        let Self { relative_std, min_std } = self;
        let (mean, std_dev) = (moments.mean(), moments.std_dev());
        if moments.count() == 0.0 {
            return SeriesScale { offset_error: 1.0, ..SeriesScale::POOLED };
        }
        let prior_std = (relative_std * mean.abs()).max(min_std);
        // The weight falls with the square of the count, so that a long series is independent of the other series.
        let prior_weight = 1.0 / (1.0 + (moments.count() / PRIOR_READING_COUNT).powi(2));
        let (std_dev, offset_error) = match (mean, std_dev) {
            // A few zeros say nothing about a device's size, and many show that it is off.
            (0.0, 0.0) => (prior_weight * prior_std, prior_weight.powi(2)),
            (_, 0.0) => (prior_std, 0.0),
            _ => (std_dev * (prior_std / std_dev).powf(prior_weight), 0.0),
        };
        let Scaler { mean: pooled_mean, transformed_std: pooled_std, .. } = *pooled;
        SeriesScale { gain: std_dev / pooled_std, offset: (mean - pooled_mean) / pooled_std, offset_error }
    }

    /// Returns a prior if the series with these `moments` are long enough to measure, and differ in level or in scale.
    #[cfg(feature = "train")]
    pub fn fit(moments: &[RunningMoments]) -> Option<Self> {
        /// A shorter series' own mean and spread would be noise, and would reveal its masked readings.
        const MIN_READING_COUNT: f64 = 100.0;
        /// The series differ in scale if their standard deviations span this ratio.
        const MIN_STD_RATIO: f64 = 2.5;
        /// They differ in level if their means span this many of their typical standard deviations.
        const MIN_LEVEL_RANGE: f64 = 2.0;

        let long_series: Vec<_> =
            moments.iter().filter(|series| series.count() >= MIN_READING_COUNT && series.std_dev() > 0.0).collect();
        let long_count: f64 = long_series.iter().map(|series| series.count()).sum();
        if long_series.len() < 2 || 2.0 * long_count < moments.iter().map(|series| series.count()).sum() {
            return None;
        }
        let compute_range = |get_value: fn(&RunningMoments) -> f64| {
            let mut values: Vec<_> = long_series.iter().map(|series| get_value(series)).collect();
            gapweave_compute::sort::sort_by(&mut values, f64::total_cmp);
            let trimmed_count = values.len() / 20;
            [trimmed_count, values.len() / 2, values.len() - 1 - trimmed_count].map(|rank| values[rank])
        };
        let [low_std, median_std, high_std] = compute_range(RunningMoments::std_dev);
        let [low_mean, _, high_mean] = compute_range(RunningMoments::mean);
        let [low_ratio, median_ratio, high_ratio] = compute_range(|series| series.std_dev() / series.mean().abs());
        let is_proportional = high_ratio / low_ratio < high_std / low_std;
        let differs = high_std > MIN_STD_RATIO * low_std || high_mean - low_mean > MIN_LEVEL_RANGE * median_std;
        differs.then_some(match is_proportional {
            true => Self { relative_std: median_ratio, min_std: low_std },
            false => Self { relative_std: 0.0, min_std: median_std },
        })
    }
}
