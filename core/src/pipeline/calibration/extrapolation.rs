//! Widens the intervals of the cells that no backtest resembles, towards the sensor's marginal spread.

use super::{
    MAX_SHORT_GAP_LENGTH, MissingCell, REFERENCE_Z_SCORE, replay::ReplayCell, sampling_pattern::SamplingPattern,
};
use crate::{data::Kind, math::select_quantile, pipeline::aligned::AlignedFrame};

/// Widening starts at twice the distance from a reading that was tested, and is complete at this multiple of that.
const FULL_WIDENING_RATIO: f64 = 4.0;
/// The weight of the marginal spread in the geometric mean with the model's own, when widening is complete.
/// With fewer readings, the model's own spread is unreliable, so the weight is 1.
const MAX_MARGINAL_WEIGHT: f64 = 0.75;
const MIN_RELIABLE_READING_COUNT: usize = 200;
/// The marginal spread is inflated by this over the square root of the reading count, for its own uncertainty.
const MARGINAL_UNCERTAINTY: f64 = 3.0;
/// Between a sparse sensor's readings, this fraction of linear interpolation's error is added as a standard deviation,
/// because the shape of the fills there cannot be tested.
const UNTESTED_SHAPE_FRACTION: f64 = 0.25;
/// An angle's marginal half-width, in periods.
const MARGINAL_ANGLE_HALF_WIDTH: f64 = 0.45;
/// Below this, a covariate shift may be sampling noise.
const MIN_SPREAD_RATIO: f64 = 1.5;
const MAX_COVARIATE_COUNT: usize = 15;
const MIN_COVARIATE_READING_COUNT: usize = 10;

pub struct Extrapolation {
    /// The half-width of the sensor's marginal distribution in the missing rows, in the units of an estimate.
    marginal_half_width: f64,
    marginal_weight: f64,
    /// The greatest distance from a reading, in rows, that a backtest covers.
    tested_distance: f64,
    /// A sparse sensor can be tested only one reading's interval from its neighbours, so no nearer cell gets a smaller
    /// scale than the tested ones.
    min_scale: f64,
    /// The part of the marginal half-width that a sparse sensor's readings do not show, as when it is always read at
    /// the same hour.
    unobserved_half_width: f64,
}

impl Extrapolation {
    /// `replayed_length` is the longest gap that a replay of long gaps had.
    pub fn new(
        aligned: &AlignedFrame,
        sensor_index: usize,
        pattern: &SamplingPattern,
        is_model_saved: bool,
        replayed_length: usize,
        short_cells: &[ReplayCell],
    ) -> Self {
        let fit_length =
            if is_model_saved { MAX_SHORT_GAP_LENGTH } else { MAX_SHORT_GAP_LENGTH.min(pattern.max_testable_length) };
        let tested_distance = 0.5 * fit_length.max(replayed_length.min(pattern.max_testable_length)).max(2) as f64;
        let is_extrapolated = pattern.is_sparse || pattern.max_gap_length as f64 > 2.0 * tested_distance;
        let spread_ratio = match is_extrapolated && !is_model_saved {
            true => Some(measure_spread_ratio(aligned, sensor_index)).filter(|&ratio| ratio > MIN_SPREAD_RATIO),
            false => None,
        };
        let spread_ratio = spread_ratio.unwrap_or(1.0);
        let (marginal_half_width, unobserved_half_width) = match aligned.schema.sensors[sensor_index].kind {
            Kind::Continuous | Kind::Levels(_) => {
                let scaler = &aligned.schema.sensors[sensor_index].scaler;
                let errors = short_cells
                    .iter()
                    .map(|cell| (scaler.standardize(cell.interpolated) - scaler.standardize(cell.truth)).abs());
                let shape_std_dev =
                    UNTESTED_SHAPE_FRACTION * errors.map(f64::from).sum::<f64>() / short_cells.len().max(1) as f64;
                (
                    REFERENCE_Z_SCORE * spread_ratio,
                    REFERENCE_Z_SCORE * (spread_ratio.powi(2) - 1.0 + shape_std_dev.powi(2)).sqrt(),
                )
            }
            Kind::Angle { period, .. } => (MARGINAL_ANGLE_HALF_WIDTH * period, 0.0),
            Kind::Counter | Kind::Constant => (0.0, 0.0),
        };
        let mut tested_scales: Vec<_> = short_cells.iter().map(|cell| cell.estimate.scale).collect();
        let has_floor = pattern.is_sparse && marginal_half_width > 0.0 && !tested_scales.is_empty();
        Self {
            marginal_half_width: marginal_half_width
                * if is_model_saved { 1.0 } else { 1.0 + MARGINAL_UNCERTAINTY / (pattern.reading_count as f64).sqrt() },
            marginal_weight: if is_model_saved || pattern.reading_count >= MIN_RELIABLE_READING_COUNT {
                MAX_MARGINAL_WEIGHT
            } else {
                1.0
            },
            tested_distance,
            min_scale: if has_floor { select_quantile(&mut tested_scales, 0.5) } else { 0.0 },
            unobserved_half_width: if pattern.is_sparse { unobserved_half_width } else { 0.0 },
        }
    }

    /// Applies `factor` to the scale of `cell`, and widens it. Its half-width is `multiplier` scales.
    pub fn widen(&self, cell: &mut MissingCell, factor: f64, multiplier: f64, distance: usize, series_gain: f64) {
        let scale = &mut cell.estimate.scale;
        *scale = factor * scale.max(self.min_scale);
        let excess = (distance as f64 / (2.0 * self.tested_distance)).log(FULL_WIDENING_RATIO).clamp(0.0, 1.0);
        cell.is_extrapolated = excess > 0.0 || self.unobserved_half_width > 0.0;
        if cell.is_extrapolated && multiplier > 0.0 {
            let half_width = (multiplier * *scale).hypot(self.unobserved_half_width);
            let widening = (series_gain * self.marginal_half_width / half_width.max(1e-9))
                .max(1.0)
                .powf(self.marginal_weight * excess);
            *scale = half_width * widening / multiplier;
        }
    }
}

/// Measures covariate shift: how far the other sensors are from their mean in the rows where this one has readings,
/// when it is missing, relative to their spread in those rows. Returns the median over the other sensors.
fn measure_spread_ratio(aligned: &AlignedFrame, sensor_index: usize) -> f64 {
    let own_readings = &aligned.readings[sensor_index];
    let compute_ratio = |readings: &Vec<f64>| {
        let select_values = |is_missing: bool| {
            let pairs = readings.iter().zip(own_readings);
            pairs.filter(move |(value, own)| !value.is_nan() && own.is_nan() == is_missing).map(|(value, _)| value)
        };
        let count = select_values(false).count();
        let mean = select_values(false).sum::<f64>() / count as f64;
        let compute_variance = |is_missing| {
            select_values(is_missing).map(|value| (value - mean).powi(2)).sum::<f64>()
                / select_values(is_missing).count() as f64
        };
        let ratio = (compute_variance(true) / compute_variance(false)).sqrt();
        (count >= MIN_COVARIATE_READING_COUNT && ratio.is_finite()).then_some(ratio)
    };
    let covariates =
        aligned.schema.sensors.iter().zip(&aligned.readings).filter(|(sensor, _)| sensor.kind == Kind::Continuous);
    let mut ratios: Vec<_> =
        covariates.take(MAX_COVARIATE_COUNT).filter_map(|(_, readings)| compute_ratio(readings)).collect();
    // With an even count, the lower median keeps one shifted sensor from deciding.
    select_quantile(&mut ratios, 0.49)
}
