//! Split-conformal calibration: the half-width of a prediction interval, in multiples of the cell's predicted scale.
//!
//! A multiplier is a quantile of the sensor's nonconformity scores, times a factor for the kind and the length of the
//! gap. Each quantile is shrunk towards that of the larger group, the more so the fewer scores it has.

use crate::data::{ByScope, GapClass, GapKind, GapScope};

/// The coverages at which quantiles are stored.
const COVERAGES: [f32; 8] = [0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995];
/// Factors are stored for gaps of 1, 4, 16, 64 and 256 rows.
const GAP_LENGTH_COUNT: usize = 5;
const GAP_KINDS: [GapKind; 4] = [GapKind::Point, GapKind::Outage, GapKind::Blackout, GapKind::Forecast];
/// The larger group's quantile has the weight of this many exceedances.
const PRIOR_EXCEEDANCE_COUNT: f32 = 2.0;
/// Above the highest stored coverage, the tail is extrapolated with this power, which is heavier than Laplace's.
const TAIL_EXPONENT: f32 = 1.5;

/// No multiplier is below this fraction of the Laplace distribution's. In a sensor that mostly rests at a limit, the exact
/// fills alone reach the coverage, and every other fill would get an interval of no width.
const MIN_RELATIVE_MULTIPLIER: f32 = 0.25;

/// One value for each of [`COVERAGES`].
pub type Quantiles = [f32; COVERAGES.len()];
/// `[gap kind][gap length]`
pub type GapFactors = [[Quantiles; GAP_LENGTH_COUNT]; GAP_KINDS.len()];

/// One masked reading of a backtest.
#[derive(Clone, Copy)]
pub struct CalibrationPoint {
    pub sensor: usize,
    pub gap_class: GapClass,
    /// The smallest multiplier whose interval contains the reading.
    pub nonconformity_score: f32,
    /// Whether the score informs the other sensors' calibration. A counter's does not, because a reset dominates it.
    pub is_pooled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    pub sensor_quantiles: Vec<ByScope<Quantiles>>,
    pub gap_factors: GapFactors,
}

/// A calibration at one coverage: `[sensor][gap kind][gap length]`.
pub struct IntervalMultipliers(Vec<[[f32; GAP_LENGTH_COUNT]; GAP_KINDS.len()]>);

impl Calibration {
    pub fn fit(points: &[CalibrationPoint], sensor_count: usize) -> Self {
        let get_score = |point: &CalibrationPoint, _| point.nonconformity_score;
        let has_pooled_point = points.iter().any(|point| point.is_pooled);
        let pooled_points = points.iter().filter(|point| point.is_pooled || !has_pooled_point);
        // Without data, errors are assumed to have a Laplace distribution with the predicted scale.
        let laplace_quantiles = COVERAGES.map(compute_exponential_quantile);
        let pooled = ByScope::from_fn(|scope| {
            estimate_quantiles(
                pooled_points.clone().filter(|point| point.gap_class.get_scope() == scope),
                get_score,
                laplace_quantiles,
            )
        });
        let mut points_by_sensor = vec![ByScope::<Vec<_>>::default(); sensor_count];
        points.iter().for_each(|point| points_by_sensor[point.sensor][point.gap_class.get_scope()].push(point));
        let sensor_quantiles: Vec<_> = points_by_sensor
            .iter()
            .map(|points| {
                ByScope::from_fn(|scope| estimate_quantiles(points[scope].iter().copied(), get_score, pooled[scope]))
            })
            .collect();

        let get_relative_score = |point: &CalibrationPoint, coverage_index: usize| {
            point.nonconformity_score
                / sensor_quantiles[point.sensor][point.gap_class.get_scope()][coverage_index].max(1e-6)
        };
        let gap_factors = GAP_KINDS.map(|kind| {
            let kind_points = pooled_points.clone().filter(|point| point.gap_class.kind == kind);
            let kind_factors = estimate_quantiles(kind_points.clone(), get_relative_score, [1.0; _]);
            std::array::from_fn(|length_index| {
                let is_nearest_length = |point: &&CalibrationPoint| {
                    point.gap_class.log4_length(GAP_LENGTH_COUNT - 1).round() as usize == length_index
                };
                estimate_quantiles(kind_points.clone().filter(is_nearest_length), get_relative_score, kind_factors)
            })
        });
        Self { sensor_quantiles, gap_factors }
    }

    /// Computes the multipliers of the intervals that contain the true value with the probability `coverage`.
    pub fn compute_multipliers(&self, coverage: f64) -> IntervalMultipliers {
        let target = -(1.0 - coverage).ln() as f32;
        let compute_for_sensor = |quantiles: &ByScope<Quantiles>| {
            GAP_KINDS.map(|kind| {
                let scope = if kind == GapKind::Forecast { GapScope::Forecast } else { GapScope::Interior };
                self.gap_factors[kind as usize].map(|factors| {
                    interpolate_multiplier(&quantiles[scope], &factors, target).max(MIN_RELATIVE_MULTIPLIER * target)
                })
            })
        };
        IntervalMultipliers(self.sensor_quantiles.iter().map(compute_for_sensor).collect())
    }
}

impl IntervalMultipliers {
    pub fn get(&self, sensor: usize, gap_class: GapClass) -> f32 {
        let (multipliers, position) =
            (&self.0[sensor][gap_class.kind as usize], gap_class.log4_length(GAP_LENGTH_COUNT - 1));
        let [shorter, longer] = [position.floor(), position.ceil()].map(|index| multipliers[index as usize]);
        shorter + position.fract() * (longer - shorter)
    }
}

fn compute_exponential_quantile(probability: f32) -> f32 {
    -(1.0 - probability).ln()
}

/// Interpolates the products of `quantiles` and `factors` monotonically, at the exponential quantile `target`.
fn interpolate_multiplier(quantiles: &Quantiles, factors: &Quantiles, target: f32) -> f32 {
    let (mut lower_level, mut multiplier) = (0.0, 0.0_f32);
    for (index, level) in COVERAGES.map(compute_exponential_quantile).into_iter().enumerate() {
        let stored = quantiles[index] * factors[index];
        if target <= level {
            return multiplier + (stored - multiplier).max(0.0) * (target - lower_level) / (level - lower_level);
        }
        (lower_level, multiplier) = (level, multiplier.max(stored));
    }
    multiplier * (target / lower_level).powf(TAIL_EXPONENT)
}

/// Estimates the quantile of `get_score(point, coverage index)` at each coverage, shrunk towards `prior`.
fn estimate_quantiles<'a>(
    points: impl Iterator<Item = &'a CalibrationPoint>,
    get_score: impl Fn(&CalibrationPoint, usize) -> f32,
    prior: Quantiles,
) -> Quantiles {
    let points: Vec<_> = points.collect();
    // The errors within one gap are correlated.
    let effective_count: f32 = points.iter().map(|point| f32::from(point.gap_class.length).powf(-0.5)).sum();
    std::array::from_fn(|index| {
        let mut scores: Vec<_> = points.iter().map(|point| get_score(point, index)).collect();
        let Some(last_rank) = scores.len().checked_sub(1) else { return prior[index] };
        let rank = ((COVERAGES[index] * (last_rank + 2) as f32) as usize).min(last_rank);
        let exceedance_count = effective_count * (1.0 - COVERAGES[index]);
        let quantile = *scores.select_nth_unstable_by(rank, f32::total_cmp).1;
        (exceedance_count * quantile + PRIOR_EXCEEDANCE_COUNT * prior[index])
            / (exceedance_count + PRIOR_EXCEEDANCE_COUNT)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multipliers_are_the_true_quantiles_of_each_sensor_and_gap_class() {
        let mut rng = fastrand::Rng::with_seed(0);
        let gap_classes =
            [GapClass { kind: GapKind::Point, length: 1 }, GapClass { kind: GapKind::Blackout, length: 16 }];
        let get_max_score = |sensor: usize, class_index: usize| [1.0, 5.0][sensor] * [1.0, 2.0][class_index];
        let sample_point = |index: usize| {
            let (sensor, class_index) = (index % 2, index / 2 % 2);
            let nonconformity_score = get_max_score(sensor, class_index) * rng.f32();
            CalibrationPoint { sensor, gap_class: gap_classes[class_index], nonconformity_score, is_pooled: true }
        };
        let calibration = Calibration::fit(&(0..80_000).map(sample_point).collect::<Vec<_>>(), 2);
        for (coverage, sensor, class_index) in [(0.5, 0, 0), (0.85, 1, 0), (0.9, 0, 1), (0.6, 1, 1), (0.2, 1, 1)] {
            let actual = calibration.compute_multipliers(coverage).get(sensor, gap_classes[class_index]);
            let expected = get_max_score(sensor, class_index) * coverage as f32;
            assert!((actual / expected - 1.0).abs() < 0.05, "expected {expected}, got {actual}");
        }
        let coverages = (1..1000).map(|permille| f64::from(permille) / 1000.0);
        assert!(coverages.map(|coverage| calibration.compute_multipliers(coverage).get(1, gap_classes[1])).is_sorted());
    }
}
