//! The empirical distribution of a sensor's errors, in raw units. It gives unbiased means for skewed sensors, and the
//! correlation of the errors within a gap.
//!
//! Replayed cells are binned by the width of their interval. A missing cell takes the residuals of its bin, and a
//! gap takes the trajectory of residual ranks of a replayed gap with a similar length.

use super::{ByBand, MAX_SHORT_GAP_LENGTH, REFERENCE_Z_SCORE, factors::BandReport, replay::ReplayCell};
use crate::{
    data::{CellEstimate, Kind, Sensor},
    ensemble::IntervalMultipliers,
};
use gapweave_compute::sort;

const MAX_BIN_COUNT: usize = 24;
const MIN_BIN_CELL_COUNT: usize = 150;
/// With fewer replayed gaps, the errors are assumed to follow the interval.
const MIN_GAP_COUNT: usize = 6;
/// A gap's donor is one of at least this many, with the nearest lengths.
const MIN_DONOR_COUNT: usize = 12;
/// Among cells whose intervals are clamped to one value, this fraction of the unclamped width orders them.
const UNCLAMPED_WIDTH_WEIGHT: f64 = 1e-3;
const MAX_GAIN: f64 = 2.0;
/// The mean of the positive part of a standard normal variable.
const HALF_NORMAL_MEAN: f64 = 0.4;

struct Bin {
    max_width: f64,
    mean_absolute_residual: f64,
    mean_residual: f64,
    /// In ascending order.
    residuals: Vec<f64>,
}

pub struct ResidualPool {
    bins: Vec<Bin>,
    /// For each replayed gap, the rank of each residual within its bin, in `0.0..1.0`. They are sorted by length.
    donors: Vec<Vec<f32>>,
    /// The standard error of the mean residual, per unit of mean absolute residual.
    pub bias_std_dev: f64,
    /// The fraction of the ranks' variance that the cells of a long gap share.
    long_gap_correlation: f64,
}

impl ResidualPool {
    pub(super) fn new(
        sensor: &Sensor,
        sensor_index: usize,
        cells: ByBand<&[ReplayCell]>,
        bands: &ByBand<BandReport>,
        multipliers: &IntervalMultipliers,
    ) -> Option<Self> {
        let gaps: Vec<_> = [cells.short, cells.long]
            .into_iter()
            .flat_map(|cells| cells.chunk_by(|a, b| a.gap_index == b.gap_index))
            .collect();
        if gaps.len() < MIN_GAP_COUNT || matches!(sensor.kind, Kind::Counter | Kind::Constant) {
            return None;
        }
        let measure_cell = |cell: &ReplayCell| {
            let estimate =
                CellEstimate::with_scale(cell.estimate, bands.get(cell.gap_class).factor * cell.estimate.scale);
            let distribution =
                CellDistribution::new(sensor, &estimate, multipliers.get(sensor_index, cell.gap_class), None);
            (distribution.width, sensor.compute_difference(distribution.median, cell.truth) / distribution.unit)
        };
        let (widths, residuals): (Vec<_>, Vec<_>) = gaps.iter().flat_map(|gap| gap.iter().map(measure_cell)).unzip();
        let magnitudes: Vec<_> = residuals.iter().map(|residual: &f64| residual.abs()).collect();
        let mut order: Vec<_> = (0..widths.len()).collect();
        sort::sort_by(&mut order, |&a, &b| widths[a].total_cmp(&widths[b]));
        let bin_size = order.len().div_ceil((order.len() / MIN_BIN_CELL_COUNT).clamp(1, MAX_BIN_COUNT));
        let (mut bins, mut ranks, mut centered) = (vec![], vec![0.0; order.len()], residuals.clone());
        for members in order.chunks_mut(bin_size) {
            let compute_mean =
                |values: &[f64]| members.iter().map(|&cell| values[cell]).sum::<f64>() / members.len() as f64;
            let (max_width, mean_absolute_residual, mean_residual) =
                (widths[members[members.len() - 1]], compute_mean(&magnitudes), compute_mean(&residuals));
            sort::sort_by(members, |&a, &b| residuals[a].total_cmp(&residuals[b]));
            for (rank, &cell) in members.iter().enumerate() {
                ranks[cell] = (rank as f32 + 0.5) / members.len() as f32;
                centered[cell] -= mean_residual;
            }
            bins.push(Bin {
                max_width,
                mean_absolute_residual,
                mean_residual,
                residuals: members.iter().map(|&cell| residuals[cell]).collect(),
            });
        }

        let (mut donors, mut total_variance, mut start) = (vec![], 0.0, 0);
        for gap in gaps {
            let cells = start..start + gap.len();
            total_variance += centered[cells.clone()].iter().sum::<f64>().powi(2);
            start = cells.end;
            donors.push(ranks[cells].to_vec());
        }
        sort::sort_by_key(&mut donors, Vec::len);
        let long_donors = &donors[donors.partition_point(|ranks| ranks.len() <= MAX_SHORT_GAP_LENGTH)..];
        // The variance of a uniform rank is 1/12.
        let shared_variances =
            long_donors.iter().map(|ranks| 12.0 * (ranks.iter().sum::<f32>() / ranks.len() as f32 - 0.5).powi(2));
        Some(Self {
            bias_std_dev: total_variance.sqrt() / magnitudes.iter().sum::<f64>().max(f64::MIN_POSITIVE),
            long_gap_correlation: f64::from(shared_variances.sum::<f32>() / long_donors.len().max(1) as f32).min(1.0),
            bins,
            donors,
        })
    }

    /// Returns the rank trajectories of the replayed gaps that resemble one of `length` rows.
    pub fn find_donors(&self, length: usize) -> &[Vec<f32>] {
        let find_index = |length: usize| self.donors.partition_point(|ranks| ranks.len() < length);
        let (start, end) = (find_index((2 * length).div_ceil(3)), find_index(3 * length / 2 + 1));
        let padding = MIN_DONOR_COUNT.saturating_sub(end - start);
        let end = (end + padding.div_ceil(2)).max(MIN_DONOR_COUNT).min(self.donors.len());
        &self.donors[start.min(end.saturating_sub(MIN_DONOR_COUNT))..end]
    }

    /// Returns the fraction of the error variance that the cells of a gap of `length` rows share, beyond what the VAR
    /// model's posterior accounts for.
    pub fn get_shared_variance(&self, length: usize) -> f64 {
        if length > MAX_SHORT_GAP_LENGTH { self.long_gap_correlation } else { 0.0 }
    }
}

/// The predictive distribution of one missing cell, in raw units.
pub struct CellDistribution<'a> {
    pub median: f64,
    /// The ends of the interval at the reference coverage.
    pub lower: f64,
    pub upper: f64,
    /// The unit of `width` and of the bins' residuals. It is 1 unless the series have their own scales.
    unit: f64,
    /// The key of the bins.
    width: f64,
    /// Without a bin, the distribution is a split normal one with that interval.
    bin: Option<&'a Bin>,
}

impl<'a> CellDistribution<'a> {
    pub(super) fn new(
        sensor: &Sensor,
        estimate: &CellEstimate,
        multiplier: f32,
        pool: Option<&'a ResidualPool>,
    ) -> Self {
        let [lower, median, upper] = sensor.decode_interval(estimate, multiplier);
        let unclamped_width = match sensor.kind {
            Kind::Angle { .. } => 0.0,
            _ => estimate.scale * f64::from(multiplier) * sensor.scaler.inverse_derivative(estimate.location as f32),
        };
        let unit = sensor.series_prior.map_or(1.0, |_| estimate.scale.max(f32::MIN_POSITIVE.into()));
        let width = (upper - lower + UNCLAMPED_WIDTH_WEIGHT * unclamped_width) / unit;
        let bin = pool
            .map(|pool| &pool.bins[pool.bins.partition_point(|bin| bin.max_width < width).min(pool.bins.len() - 1)]);
        Self { median, lower, upper, unit, width, bin }
    }

    /// Returns the mean, before clamping to the sensor's limits.
    pub fn get_mean(&self) -> f64 {
        self.median
            + match self.bin {
                Some(bin) => self.get_gain(bin) * bin.mean_residual,
                None => HALF_NORMAL_MEAN / REFERENCE_Z_SCORE * (self.upper + self.lower - 2.0 * self.median),
            }
    }

    /// Returns the empirical quantile at `rank`, or `None` without a bin.
    pub fn get_quantile(&self, rank: f32) -> Option<f64> {
        let bin = self.bin?;
        let index = ((rank * bin.residuals.len() as f32) as usize).min(bin.residuals.len() - 1);
        Some(self.median + self.get_gain(bin) * bin.residuals[index])
    }

    /// Returns the value of the split normal distribution at `z_score`.
    pub fn get_normal_quantile(&self, z_score: f64) -> f64 {
        let half_width = if z_score < 0.0 { self.median - self.lower } else { self.upper - self.median };
        self.median + half_width * z_score / REFERENCE_Z_SCORE
    }

    /// Returns the mean absolute error, or zero without a bin.
    pub fn get_mean_absolute_error(&self) -> f64 {
        self.bin.map_or(0.0, |bin| self.get_gain(bin) * bin.mean_absolute_residual)
    }

    /// Returns the factor from a bin's residuals to raw units. A cell that is wider than every replayed one has
    /// proportionally larger residuals.
    fn get_gain(&self, bin: &Bin) -> f64 {
        self.unit * if bin.max_width > 0.0 { (self.width / bin.max_width).clamp(1.0, MAX_GAIN) } else { 1.0 }
    }
}
