//! Decodes a model's imputation to raw units, under each sensor's constraints: limits, levels, angles and counters.

use std::f64::consts::{SQRT_2, TAU};

use super::{
    cell_estimate::CellEstimate,
    counter::{Increment, interpolate_counter},
    counter_cycle::CounterCycle,
    gaps::{Gap, find_gaps},
    kind::Kind,
    sensor::Sensor,
};
use gapweave_compute::Span;

/// A counter's predicted increment is at least this fraction of its mean increment, so that their sum is positive.
const MIN_RELATIVE_INCREMENT: f64 = 1e-6;
/// The bisection for a nonconformity score covers the natural logarithms within this distance of zero.
const MAX_LOG_NONCONFORMITY: f32 = 7.0;
/// The bisection stops when the interval of logarithms is this narrow.
const LOG_NONCONFORMITY_TOLERANCE: f32 = 0.01;

/// A standardised value for every cell of a batch.
pub struct Imputation {
    /// The number of channels in each row.
    pub channel_count: usize,
    /// The values, with shape `[row][channel]`.
    pub values: Vec<f32>,
    /// The expected absolute error of each missing cell before calibration, with the shape of `values`. It is empty if
    /// the model does not estimate errors.
    pub scales: Vec<f32>,
}

impl Imputation {
    /// Returns a function from a row and a channel, counted from `first_channel`, to the cell's value and scale.
    pub fn select_sensor(&self, first_channel: usize) -> impl Fn(usize, usize) -> [f32; 2] {
        move |row, channel| {
            let cell = row * self.channel_count + first_channel + channel;
            [self.values[cell], self.scales.get(cell).copied().unwrap_or(0.0)]
        }
    }
}

#[derive(Clone, Copy)]
struct LocationScale {
    location: f64,
    scale: f64,
}

impl Sensor {
    /// Estimates each missing cell of `column`, whose first channel in `imputation` is `channel_offset`.
    pub(crate) fn estimate_gaps(
        &self,
        column: &[f64],
        sequences: &[Span],
        imputation: &Imputation,
        channel_offset: usize,
    ) -> Vec<CellEstimate> {
        self.estimate_gaps_with(column, sequences, &CounterCycle::None, imputation.select_sensor(channel_offset))
    }

    /// Estimates each missing cell of `column`. `get_value_and_scale(row, channel)` returns the model's prediction,
    /// where `channel` counts from the sensor's first channel.
    pub(crate) fn estimate_gaps_with(
        &self,
        column: &[f64],
        sequences: &[Span],
        cycle: &CounterCycle,
        get_value_and_scale: impl Fn(usize, usize) -> [f32; 2],
    ) -> Vec<CellEstimate> {
        let get_prediction = |row, channel| {
            let [location, scale] = get_value_and_scale(row, channel).map(f64::from);
            LocationScale { location, scale }
        };
        let mut estimates = vec![];
        for gap in find_gaps(sequences, |row| column[row].is_nan()) {
            if self.kind == Kind::Counter {
                let predict_increment = |row| self.decode_increment(get_prediction(row, 0));
                interpolate_counter(gap, column, cycle, &predict_increment, &mut estimates);
                continue;
            }
            estimates.extend(gap.rows.into_iter().map(|row| {
                let LocationScale { location, scale } = match self.kind {
                    Kind::Constant => self.estimate_constant(gap, column, row),
                    Kind::Angle { min, period } => {
                        estimate_angle(get_prediction(row, 0), get_prediction(row, 1), min, period)
                    }
                    _ => get_prediction(row, 0),
                };
                CellEstimate { row, location, scale, min: f64::MIN, max: f64::MAX }
            }));
        }
        estimates
    }

    /// Interpolates a constant sensor at `row`. A sequence with no reading gets the training value, if that is unique.
    fn estimate_constant(&self, gap: Gap, column: &[f64], row: usize) -> LocationScale {
        let location = gap.interpolate_at(row, |row| column[row]);
        if location.is_nan() && self.scaler.raw_std == 0.0 {
            return LocationScale { location: self.scaler.mean, scale: 0.0 };
        }
        let scale =
            gap.before.zip(gap.after).map_or(0.0, |(before, after)| 0.25 * (column[after] - column[before]).abs());
        LocationScale { location, scale }
    }

    fn decode_increment(&self, LocationScale { location, scale }: LocationScale) -> Increment {
        let min_increment = MIN_RELATIVE_INCREMENT * self.scaler.mean + f64::MIN_POSITIVE;
        Increment {
            mean: self.scaler.inverse_transform(location).max(min_increment),
            variance: (self.scaler.transformed_std * scale).powi(2),
        }
    }

    /// Decodes the point estimate. It is NaN if there is none, as for a counter with no reading in its sequence.
    pub(crate) fn decode_value(&self, estimate: &CellEstimate) -> f64 {
        self.decode_offset(estimate, 0.0)
    }

    /// Decodes `[lower, value, upper]`, where each bound is `half_width` scales from the point estimate.
    pub(crate) fn decode_interval(&self, estimate: &CellEstimate, half_width: f32) -> [f64; 3] {
        [-half_width, 0.0, half_width].map(|offset| self.decode_offset(estimate, offset.into()))
    }

    /// Decodes the value `offset` scales from the point estimate. An angle is not wrapped back into its range.
    pub(crate) fn decode_offset(&self, estimate: &CellEstimate, offset: f64) -> f64 {
        let value = estimate.location + offset * estimate.scale;
        if value.is_nan() {
            return value;
        }
        let value = match &self.kind {
            Kind::Continuous => self.round_value(self.scaler.inverse_transform(value)),
            Kind::Levels(levels) => find_nearest_level(levels, self.scaler.inverse_transform(value)),
            Kind::Constant if estimate.scale == 0.0 => value,
            &Kind::Angle { period, .. } => {
                self.round_value(estimate.location + (value - estimate.location).clamp(-0.5 * period, 0.5 * period))
            }
            Kind::Constant | Kind::Counter => self.round_value(value).max(estimate.min).min(estimate.max),
        };
        let value =
            self.min.filter(|limit| value <= limit.value + limit.snap_tolerance).map_or(value, |limit| limit.value);
        self.max.filter(|limit| value >= limit.value - limit.snap_tolerance).map_or(value, |limit| limit.value)
    }

    /// Returns the valid reading that is nearest to a `value` in raw units: a level, or a rounded value within the limits.
    pub(crate) fn round_to_valid_value(&self, value: f64) -> f64 {
        match &self.kind {
            Kind::Levels(levels) => find_nearest_level(levels, value),
            _ => self.clamp_value(self.round_value(value)),
        }
    }

    /// Clamps a value in raw units to the limits, without snapping or rounding it.
    pub(crate) fn clamp_value(&self, value: f64) -> f64 {
        let value = self.min.map_or(value, |limit| value.max(limit.value));
        self.max.map_or(value, |limit| value.min(limit.value))
    }

    /// Returns the smallest half-width, in scales and to within 1%, of a decoded interval that contains `target`.
    pub(crate) fn compute_nonconformity(&self, estimate: &CellEstimate, target: f64) -> f32 {
        let value = self.decode_value(estimate);
        // No interval reaches a reading outside the user's bounds, and its score would widen every sensor's intervals.
        let target = if self.kind == Kind::Continuous { self.clamp_value(target) } else { target };
        let error = self.compute_difference(value, target);
        if error == 0.0 {
            return 0.0;
        }
        let covers_target = |half_width: f32| {
            (self.decode_offset(estimate, f64::from(half_width).copysign(error)) - value) / error >= 1.0 - 1e-9
        };
        let (mut log_lower, mut log_upper) = (-MAX_LOG_NONCONFORMITY, MAX_LOG_NONCONFORMITY);
        while log_upper - log_lower > LOG_NONCONFORMITY_TOLERANCE {
            let log_midpoint = 0.5 * (log_lower + log_upper);
            if covers_target(log_midpoint.exp()) { log_upper = log_midpoint } else { log_lower = log_midpoint }
        }
        log_upper.exp()
    }

    /// Rounds `value` to the column's decimal places, but no finer than a model's resolution, which is a millionth of
    /// the standard deviation.
    pub(crate) fn round_value(&self, value: f64) -> f64 {
        let magnitude = if self.scaler.raw_std > 0.0 { self.scaler.raw_std } else { self.scaler.mean.abs() };
        let max_decimals =
            if self.kind == Kind::Constant { 15.0 } else { (6.0 - magnitude.log10()).ceil().clamp(0.0, 300.0) };
        let decimals = self.decimals.map_or(max_decimals, |decimals| max_decimals.min(decimals.into()));
        let factor = 10.0_f64.powi(decimals as i32);
        // Adding zero converts -0 to 0.
        if (value * factor).abs() < 1e15 { (value * factor).round() / factor + 0.0 } else { value }
    }
}

/// Converts the predictions of an angle's two channels to an angle in `min..min + period`.
fn estimate_angle(sine: LocationScale, cosine: LocationScale, min: f64, period: f64) -> LocationScale {
    let radius = sine.location.hypot(cosine.location);
    LocationScale {
        location: min + (sine.location.atan2(cosine.location) * period / TAU - min).rem_euclid(period),
        scale: (sine.scale.hypot(cosine.scale) / SQRT_2).atan2(radius) * period / TAU,
    }
}

/// Returns the entry of the ascending `levels` that is nearest to `value`, or the lower one in a tie.
fn find_nearest_level(levels: &[f64], value: f64) -> f64 {
    let lower = levels[levels.partition_point(|&level| level <= value).saturating_sub(1)];
    let upper = levels[levels.partition_point(|&level| level < value).min(levels.len() - 1)];
    if value - lower <= upper - value { lower } else { upper }
}
