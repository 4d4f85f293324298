//! Gives the samples of a table's gaps the error distribution that the table's replay shows.
//!
//! The VAR model's posterior is the copula: it correlates the cells in time and across sensors. Each cell's normal
//! score is then mapped to the same quantile of its calibrated distribution, which may be skewed or mostly zero.

use super::calibration::{CellDistribution, MissingCell, ResidualPool, TableCalibration};
use crate::{
    data::{Kind, Sensor},
    math::{compute_normal_cdf, sample_normal},
};

/// With this many normal scores, they are scaled to unit variance. The posterior's variances ignore the long lags.
const MIN_NORMALIZED_COUNT: usize = 200;

pub struct SampleCalibrator<'a> {
    sensor: &'a Sensor,
    cells: Vec<MissingCell>,
    distributions: Vec<CellDistribution<'a>>,
    pool: Option<&'a ResidualPool>,
}

impl<'a> SampleCalibrator<'a> {
    /// Returns `None` for a sensor whose samples are not single values of a distribution, such as a counter.
    pub fn new(
        sensor: &'a Sensor,
        sensor_index: usize,
        mut cells: Vec<MissingCell>,
        calibration: &'a TableCalibration,
    ) -> Option<Self> {
        cells.retain(|cell| !cell.gap_class.is_forecast() && cell.estimate.location.is_finite());
        let distributions = cells.iter().map(|cell| calibration.get_distribution(sensor, sensor_index, cell)).collect();
        let pool = calibration.sensors[sensor_index].residuals.as_ref();
        matches!(sensor.kind, Kind::Continuous | Kind::Levels(_)).then_some(Self { sensor, cells, distributions, pool })
    }

    /// Replaces the interior gaps of one sample's `values`, which are by slot.
    pub fn calibrate(&self, values: &mut [f64], get_normal_score: impl Fn(usize) -> f64, rng: &mut fastrand::Rng) {
        let scores: Vec<_> = self.cells.iter().map(|cell| get_normal_score(cell.estimate.row)).collect();
        let gaps: Vec<_> = self.cells.chunk_by(|a, b| a.estimate.row + 1 == b.estimate.row).collect();
        let std_dev = match gaps.len() >= MIN_NORMALIZED_COUNT / 4 && scores.len() >= MIN_NORMALIZED_COUNT {
            true => (scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64).sqrt().max(0.25),
            false => 1.0,
        };
        let bias = self.pool.map_or(0.0, |pool| pool.bias_std_dev) * sample_normal(rng);
        let mut cells = scores.into_iter().zip(&self.distributions);
        for gap in gaps {
            let shared_variance = self.pool.map_or(0.0, |pool| pool.get_shared_variance(gap.len()));
            let shared_score = shared_variance.sqrt() * sample_normal(rng);
            for (cell, (score, distribution)) in gap.iter().zip(cells.by_ref()) {
                let score = (1.0 - shared_variance).sqrt() * score / std_dev + shared_score;
                let value = match distribution.get_quantile(compute_normal_cdf(score) as f32) {
                    // A value at a limit, such as no rain, is exact.
                    Some(value) if value == distribution.lower => value,
                    Some(value) => value + bias * distribution.get_mean_absolute_error(),
                    None => distribution.get_normal_quantile(score),
                };
                values[cell.estimate.row] = self.sensor.round_to_valid_value(value);
            }
        }
    }
}
