//! What the folds show in the user's units: snap tolerances, interval calibration, and each sensor's error.

use crate::{
    data::{
        BacktestMetrics, ByScope, CellEstimate, GapClass, GapScope, Limit, Sensor, SequenceBatch, with_channel_offsets,
    },
    models::registry::Method,
};
use gapweave_compute::{parallel, sort};

use super::{BacktestFold, Calibration, MethodReport, calibration::CalibrationPoint, stacking::CrossFittedWeights};

/// The nominal coverage of the intervals whose actual coverage is reported.
const REPORTED_COVERAGE: f64 = 0.9;
/// Gaps are binned by their four kinds, and by the nearest of the lengths 1, 4, 16 and 64.
const LENGTH_BIN_COUNT: usize = 4;
const GAP_BIN_COUNT: usize = 4 * LENGTH_BIN_COUNT;

/// The number of missing cells of one sensor in each bin of gap classes.
#[derive(Clone, Copy, Default)]
pub struct GapHistogram([usize; GAP_BIN_COUNT]);

impl GapHistogram {
    /// Counts the missing cells of each of `sensors` in `batch`.
    pub fn from_batch(batch: &SequenceBatch, sensors: &[Sensor]) -> Vec<Self> {
        let gap_classes = batch.classify_gaps();
        let count_channel = |(_, channel): (_, usize)| {
            let cells = (channel..gap_classes.len()).step_by(batch.channel_count);
            Self::from_classes(cells.filter(|&cell| batch.values[cell].is_nan()).map(|cell| gap_classes[cell]))
        };
        with_channel_offsets(sensors).map(count_channel).collect()
    }

    fn from_classes(gap_classes: impl Iterator<Item = GapClass>) -> Self {
        let mut histogram = Self::default();
        gap_classes.for_each(|gap_class| histogram.0[Self::find_bin(gap_class)] += 1);
        histogram
    }

    fn find_bin(gap_class: GapClass) -> usize {
        LENGTH_BIN_COUNT * gap_class.kind as usize + gap_class.log4_length(LENGTH_BIN_COUNT - 1).round() as usize
    }
}

/// One masked reading and its predictions.
struct MaskedCell {
    estimate: CellEstimate,
    gap_class: GapClass,
    block_index: u32,
    truth: f64,
    interpolated: f64,
}

/// Widens the snap tolerance of each limit that a sensor rests at, as far as that lowers the error of `method`.
pub fn fit_snap_tolerances(
    folds: &[BacktestFold],
    sensors: &mut [Sensor],
    method: Method,
    weights: Option<&CrossFittedWeights>,
) {
    let cells_by_sensor = collect_masked_cells(folds, sensors, method, weights);
    // A tolerance that suits large series would erase the fills of small ones.
    for (sensor, cells) in sensors.iter_mut().zip(cells_by_sensor).filter(|(sensor, _)| sensor.series_prior.is_none()) {
        let [min, max] =
            [sensor.min, sensor.max].map(|limit| limit.map(|limit| fit_snap_tolerance(sensor, limit, &cells)));
        (sensor.min, sensor.max) = (min, max);
    }
}

fn fit_snap_tolerance(sensor: &Sensor, limit: Limit, cells: &[MaskedCell]) -> Limit {
    /// The distance of a fill from the limit, and the decrease of its error if it snaps to the limit.
    struct Snap {
        distance: f64,
        gain: f64,
    }
    let evaluate_snap = |cell: &MaskedCell| {
        let value = sensor.decode_value(&cell.estimate);
        Snap {
            distance: (value - limit.value).abs(),
            gain: (value - cell.truth).abs() - (limit.value - cell.truth).abs(),
        }
    };
    let mut snaps: Vec<_> = cells.iter().filter(|_| limit.snap_tolerance > 0.0).map(evaluate_snap).collect();
    sort::sort_by(&mut snaps, |a, b| a.distance.total_cmp(&b.distance));
    let (mut total_gain, mut max_gain, mut snap_tolerance) = (0.0, 0.0, limit.snap_tolerance);
    for ties in
        snaps.chunk_by(|a, b| a.distance == b.distance).take_while(|ties| ties[0].distance < sensor.scaler.raw_std)
    {
        total_gain += ties.iter().map(|snap| snap.gain).sum::<f64>();
        if total_gain > max_gain {
            (max_gain, snap_tolerance) = (total_gain, ties[0].distance + 0.5 * limit.snap_tolerance);
        }
    }
    Limit { snap_tolerance, ..limit }
}

/// Calibrates `method` and measures its accuracy. Each sensor's metrics are reweighted to its `target_gaps`, if the
/// folds have any of those.
pub fn evaluate_method(
    folds: &[BacktestFold],
    sensors: &[Sensor],
    method: Method,
    weights: Option<&CrossFittedWeights>,
    target_gaps: &[GapHistogram],
) -> MethodReport {
    let cells_by_sensor = collect_masked_cells(folds, sensors, method, weights);
    let points_by_sensor: Vec<Vec<_>> = parallel::map(cells_by_sensor.iter().enumerate(), |(sensor, cells)| {
        let to_point = |cell: &MaskedCell| CalibrationPoint {
            sensor,
            gap_class: cell.gap_class,
            nonconformity_score: sensors[sensor].compute_nonconformity(&cell.estimate, cell.truth),
            is_pooled: sensors[sensor].kind != crate::data::Kind::Counter,
        };
        cells.iter().map(to_point).collect()
    });
    // Coverage is cross-validated: even blocks are tested with the calibration of the odd ones, and the reverse.
    let mut calibrations = parallel::map([Some(0), Some(1), None], |excluded_parity| {
        let pairs = cells_by_sensor.iter().flatten().zip(points_by_sensor.iter().flatten());
        let included = pairs.filter(|(cell, _)| Some(cell.block_index % 2) != excluded_parity);
        Calibration::fit(&included.map(|(_, &point)| point).collect::<Vec<_>>(), sensors.len())
    });
    let calibration = calibrations.pop().expect("the last calibration has all blocks");
    let multipliers_by_parity: Vec<_> =
        calibrations.iter().map(|half| half.compute_multipliers(REPORTED_COVERAGE)).collect();

    let compute_metrics = |index: usize, scope: GapScope| {
        let (sensor, target) = (&sensors[index], &target_gaps[index].0);
        let pairs = cells_by_sensor[index]
            .iter()
            .zip(&points_by_sensor[index])
            .filter(|(cell, _)| cell.gap_class.get_scope() == scope);
        let GapHistogram(tested) = GapHistogram::from_classes(pairs.clone().map(|(cell, _)| cell.gap_class));
        let is_reweighted = tested.iter().zip(target).any(|(&tested, &target)| tested > 0 && target > 0);
        let (mut total_weight, mut error_sum, mut interpolation_error_sum, mut covered_weight) = (0.0, 0.0, 0.0, 0.0);
        for (cell, point) in pairs {
            let bin = GapHistogram::find_bin(cell.gap_class);
            let weight = if is_reweighted { target[bin] as f64 / tested[bin] as f64 } else { 1.0 };
            let multiplier = multipliers_by_parity[cell.block_index as usize % 2].get(index, cell.gap_class);
            total_weight += weight;
            error_sum += weight * sensor.compute_difference(sensor.decode_value(&cell.estimate), cell.truth).abs();
            interpolation_error_sum += weight * sensor.compute_difference(cell.interpolated, cell.truth).abs();
            covered_weight += weight * f64::from(point.nonconformity_score <= multiplier);
        }
        (total_weight > 0.0).then(|| BacktestMetrics {
            cell_count: tested.iter().sum(),
            mae: error_sum / total_weight,
            interpolation_mae: interpolation_error_sum / total_weight,
            coverage: covered_weight / total_weight,
            source: crate::data::BacktestSource::Training,
        })
    };
    let metrics = (0..sensors.len()).map(|index| ByScope::from_fn(|scope| compute_metrics(index, scope))).collect();
    MethodReport { calibration, metrics }
}

/// Combines the methods in each block with the weights that were fitted on the other half of the blocks.
fn combine_cross_fitted(
    fold: &BacktestFold,
    method: Method,
    weights: Option<&CrossFittedWeights>,
) -> crate::data::Imputation {
    let mut imputation = fold.outputs.combine(method, weights.map(|weights| &weights.without_even_blocks));
    if let Some(weights) = weights.filter(|_| method == Method::Auto) {
        let other_values = fold.outputs.combine(method, Some(&weights.without_odd_blocks)).values;
        let rows =
            imputation.values.chunks_mut(imputation.channel_count).zip(other_values.chunks(imputation.channel_count));
        for ((row, other_row), _) in
            rows.zip(&fold.block_indices).filter(|(_, index)| index.is_some_and(|index| index % 2 == 1))
        {
            row.copy_from_slice(other_row);
        }
    }
    imputation
}

/// Returns the masked readings of each sensor in the held-out rows.
fn collect_masked_cells(
    folds: &[BacktestFold],
    sensors: &[Sensor],
    method: Method,
    weights: Option<&CrossFittedWeights>,
) -> Vec<Vec<MaskedCell>> {
    let imputations: Vec<_> = folds.iter().map(|fold| combine_cross_fitted(fold, method, weights)).collect();
    parallel::map(with_channel_offsets(sensors).enumerate(), |(index, (sensor, first_channel))| {
        let mut cells = vec![];
        for (fold, imputation) in folds.iter().zip(&imputations) {
            let column = &fold.masked.columns[index];
            let estimates = sensor.estimate_gaps_with(
                column,
                &fold.masked.sequences,
                &fold.cycles[index],
                imputation.select_sensor(first_channel),
            );
            let gap_of_each_cell = fold.masked.find_gaps(index).flat_map(|gap| gap.rows.into_iter().map(move |_| gap));
            for (estimate, gap) in estimates.into_iter().zip(gap_of_each_cell) {
                let (row, truth) = (estimate.row, fold.truth.columns[index][estimate.row]);
                if let Some(block_index) = fold.block_indices[row]
                    && let Some(nearest_row) = gap.before.or(gap.after)
                    && (truth + sensor.decode_value(&estimate)).is_finite()
                {
                    // An angle is unwrapped around one end of the gap.
                    let origin = column[nearest_row];
                    let interpolated =
                        gap.interpolate_at(row, |row| origin + sensor.compute_difference(origin, column[row]));
                    let gap_class = fold.outputs.gap_classes[row * imputation.channel_count + first_channel];
                    cells.push(MaskedCell { estimate, gap_class, block_index, truth, interpolated });
                }
            }
        }
        cells
    })
}
