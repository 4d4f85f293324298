//! The factor by which a replay shows each sensor's intervals to be too narrow, and the replay's errors.

use super::{REFERENCE_COVERAGE, replay::Replay};
use crate::{data::Sensor, ensemble::IntervalMultipliers, math::select_quantile};
use gapweave_compute::parallel;

/// A sensor's cells are thinned to about this many. Those of one gap are correlated, so little is lost.
const MAX_CELL_COUNT: usize = 3000;
/// With fewer cells, a sensor has no figures of its own.
const MIN_CELL_COUNT: usize = 12;
/// A long gap counts as this many independent errors.
const LONG_GAP_SAMPLE_SIZE: f64 = 4.0;
/// The prior factor has the weight of this many readings outside their intervals.
const PRIOR_EXCEEDANCE_COUNT: f64 = 1.5;
/// In short gaps, a factor replaces the model's calibration only if the coverage is this many standard errors off.
const MIN_COVERAGE_Z_SCORE: f64 = 3.0;
const MIN_FACTOR: f64 = 0.25;

/// What the replay of short or of long gaps shows about one sensor.
#[derive(Clone, Copy)]
pub struct BandReport {
    /// The factor for the scales of its estimates.
    pub factor: f64,
    pub errors: Option<BandErrors>,
}

/// Means over the masked readings, in raw units.
#[derive(Clone, Copy)]
pub struct BandErrors {
    pub cell_count: usize,
    pub mae: f64,
    pub interpolation_mae: f64,
    /// The width of the corrected intervals.
    pub width: f64,
    /// The coverage of intervals whose factor was fitted on other gaps.
    pub coverage: f64,
}

/// One masked reading.
#[derive(Clone, Copy)]
struct Point {
    /// The index in the sensor's replay cells.
    cell_index: usize,
    /// The factor that the interval needs to contain the reading.
    score: f64,
    /// The cell's share of one independent error.
    weight: f64,
    parity: u32,
}

/// Returns a report for each of `sensors`. One for which `is_tested` is false keeps the model's calibration.
/// With `corrects_all_sensors`, every factor applies and is shrunk towards that of all sensors.
pub fn fit_band(
    replay: &Replay,
    sensors: &[Sensor],
    multipliers: &IntervalMultipliers,
    corrects_all_sensors: bool,
    is_tested: &(dyn Fn(usize) -> bool + Sync),
) -> Vec<BandReport> {
    let get_optimism = |is_in_sample: bool| if is_in_sample { replay.optimism } else { 1.0 };
    let points = parallel::map(0..sensors.len(), |index| {
        let cells = if is_tested(index) { &replay.cells[index][..] } else { &[] };
        let stride = cells.len().div_ceil(MAX_CELL_COUNT).max(1);
        let gaps = cells.chunk_by(|a, b| a.gap_index == b.gap_index);
        let weights = gaps.flat_map(|gap| {
            let sample_size = (gap.len() as f64).sqrt().min(LONG_GAP_SAMPLE_SIZE);
            std::iter::repeat_n((stride as f64 * sample_size / gap.len() as f64).min(1.0), gap.len())
        });
        let create_point = |(cell_index, weight): (usize, f64)| {
            let cell = &cells[cell_index];
            let score = sensors[index].compute_nonconformity(&cell.estimate, cell.truth)
                / multipliers.get(index, cell.gap_class).max(1e-6);
            Point {
                cell_index,
                score: f64::from(score) * get_optimism(cell.is_in_sample),
                weight,
                parity: cell.gap_index % 2,
            }
        };
        weights.enumerate().step_by(stride).map(create_point).collect::<Vec<_>>()
    });
    let all_points = points.concat();
    let excluded_parities = [None, Some(0), Some(1)];
    let priors = excluded_parities
        .map(|parity| if corrects_all_sensors { estimate_factor(&all_points, parity, 1.0) } else { 1.0 });

    parallel::map(0..sensors.len(), |index| {
        let (sensor, points) = (&sensors[index], &points[index]);
        let is_corrected = corrects_all_sensors || is_miscalibrated(points);
        let [factor, factor_without_even, factor_without_odd] = std::array::from_fn(|i| match is_corrected {
            true => estimate_factor(points, excluded_parities[i], priors[i]),
            false => 1.0,
        });
        let compute_mean = |get_value: &dyn Fn(&super::replay::ReplayCell, &Point) -> f64| {
            let values = points.iter().map(|point| get_value(&replay.cells[index][point.cell_index], point));
            values.sum::<f64>() / points.len() as f64
        };
        let errors = (points.len() >= MIN_CELL_COUNT).then(|| BandErrors {
            cell_count: replay.cells[index].len(),
            mae: compute_mean(&|cell, _| {
                get_optimism(cell.is_in_sample)
                    * sensor.compute_difference(sensor.decode_value(&cell.estimate), cell.truth).abs()
            }),
            interpolation_mae: compute_mean(&|cell, _| sensor.compute_difference(cell.interpolated, cell.truth).abs()),
            width: compute_mean(&|cell, _| {
                let multiplier = factor as f32 * multipliers.get(index, cell.gap_class);
                let [lower, _, upper] = sensor.decode_interval(&cell.estimate, multiplier);
                upper - lower
            }),
            coverage: compute_mean(&|_, point| {
                f64::from(point.score <= if point.parity == 0 { factor_without_even } else { factor_without_odd })
            }),
        });
        BandReport { factor, errors }
    })
}

fn is_miscalibrated(points: &[Point]) -> bool {
    let sample_size: f64 = points.iter().map(|point| point.weight).sum();
    let coverage = points.iter().filter(|point| point.score <= 1.0).count() as f64 / points.len() as f64;
    let standard_error = (REFERENCE_COVERAGE * (1.0 - REFERENCE_COVERAGE) / sample_size).sqrt();
    (coverage - REFERENCE_COVERAGE).abs() > MIN_COVERAGE_Z_SCORE * standard_error
}

/// Returns the scores' quantile, shrunk towards `prior`. The more its scores exceed the prior, the less a sample is shrunk.
fn estimate_factor(points: &[Point], excluded_parity: Option<u32>, prior: f64) -> f64 {
    let included = points.iter().filter(|point| Some(point.parity) != excluded_parity);
    let mut scores: Vec<_> = included.clone().map(|point| point.score).collect();
    if scores.is_empty() {
        return prior;
    }
    let sample_size: f64 = included.clone().map(|point| point.weight).sum();
    let observed_count: f64 = included.filter(|point| point.score > prior).map(|point| point.weight).sum();
    let exceedance_count = observed_count.max(sample_size * (1.0 - REFERENCE_COVERAGE));
    let quantile = select_quantile(&mut scores, REFERENCE_COVERAGE * (1.0 + 1.0 / (sample_size + 10.0)));
    let factor =
        (exceedance_count * quantile + PRIOR_EXCEEDANCE_COUNT * prior) / (exceedance_count + PRIOR_EXCEEDANCE_COUNT);
    factor.max(MIN_FACTOR)
}
