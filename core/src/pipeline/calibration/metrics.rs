//! The expected error of a sensor's fills, from the backtest of its model and the replays of its table.

use super::{MissingCell, TableCalibration, is_long};
use crate::data::{BacktestMetrics, BacktestSource, ByScope, GapScope, Sensor};

const MAX_SAMPLE_SIZE: usize = 2000;
/// The mean absolute error of a normal distribution, per width of its 90% interval.
const MAE_PER_WIDTH: f64 = 0.2425;
/// With this fraction of extrapolated cells, a sensor's figures are extrapolated.
const MIN_EXTRAPOLATED_FRACTION: f64 = 0.1;
/// A replay's error is scaled by the real intervals' width over the replayed ones', within this factor.
const MAX_WIDTH_RATIO: f64 = 3.0;

const UNTESTED: BacktestMetrics = BacktestMetrics {
    cell_count: 0,
    mae: 0.0,
    interpolation_mae: f64::NAN,
    coverage: f64::NAN,
    source: BacktestSource::Extrapolated,
};

/// Combines the figures for each kind of gap, in the proportions of `cells`. `stored` are the model's own figures.
pub fn summarize_accuracy(
    calibration: &TableCalibration,
    sensor: &Sensor,
    sensor_index: usize,
    stored: ByScope<Option<BacktestMetrics>>,
    cells: &[MissingCell],
) -> Option<BacktestMetrics> {
    let stored_source = if calibration.is_model_saved { BacktestSource::Training } else { BacktestSource::Table };
    let get_stored =
        |scope: GapScope| stored[scope].map(|metrics| BacktestMetrics { source: stored_source, ..metrics });
    let sample: Vec<_> = cells.iter().step_by(cells.len().div_ceil(MAX_SAMPLE_SIZE).max(1)).collect();
    if 2 * sample.iter().filter(|cell| cell.gap_class.is_forecast()).count() > sample.len() {
        return get_stored(GapScope::Forecast);
    }
    // Returns the number of the selected cells, and the mean width of their intervals.
    let measure_cells = |is_selected: &dyn Fn(&MissingCell) -> bool| {
        let selected = sample.iter().filter(|cell| !cell.gap_class.is_forecast() && is_selected(cell));
        let widths: Vec<_> = selected
            .map(|cell| {
                sensor.decode_interval(&cell.estimate, calibration.multipliers.get(sensor_index, cell.gap_class))
            })
            .map(|[lower, _, upper]| upper - lower)
            .filter(|width| width.is_finite())
            .collect();
        (widths.len() as f64, widths.iter().sum::<f64>() / widths.len() as f64)
    };

    let bands = &calibration.sensors[sensor_index].bands;
    let [short, long] = [false, true].map(|selects_long| {
        let (count, width) = measure_cells(&|cell| !cell.is_extrapolated && is_long(cell.gap_class) == selects_long);
        let metrics = if selects_long { bands.long } else { bands.short }.errors.map(|errors| {
            let width_ratio = Some(width / errors.width).filter(|ratio| ratio.is_finite()).unwrap_or(1.0);
            BacktestMetrics {
                cell_count: errors.cell_count,
                mae: errors.mae * width_ratio.clamp(MAX_WIDTH_RATIO.recip(), MAX_WIDTH_RATIO),
                interpolation_mae: errors.interpolation_mae,
                coverage: errors.coverage,
                source: BacktestSource::Table,
            }
        });
        (count, width, metrics)
    });
    let short_metrics = short.2.or_else(|| get_stored(GapScope::Interior));
    let nearest_tested = long.2.or(short_metrics).unwrap_or(UNTESTED);
    let extrapolate = |width: f64| BacktestMetrics {
        cell_count: 0,
        mae: (MAE_PER_WIDTH * width).max(nearest_tested.mae),
        source: BacktestSource::Extrapolated,
        ..nearest_tested
    };
    let (extrapolated_count, extrapolated_width) = measure_cells(&|cell| cell.is_extrapolated);
    let parts = [
        (short.0, short_metrics.unwrap_or_else(|| extrapolate(short.1))),
        (long.0, long.2.unwrap_or_else(|| extrapolate(long.1))),
        (extrapolated_count, extrapolate(extrapolated_width)),
    ];
    let total_count: f64 = parts.iter().map(|(count, _)| count).sum();
    if total_count == 0.0 || nearest_tested.cell_count == 0 && extrapolated_count == 0.0 {
        return short_metrics;
    }
    let iter_parts = || parts.iter().filter(|(count, _)| *count > 0.0);
    let compute_mean = |get_value: &dyn Fn(&BacktestMetrics) -> f64| {
        iter_parts().map(|(count, metrics)| count / total_count * get_value(metrics)).sum::<f64>()
    };
    let get_fraction = |source| compute_mean(&|metrics| f64::from(metrics.source == source));
    Some(BacktestMetrics {
        cell_count: iter_parts().map(|(_, metrics)| metrics.cell_count).sum::<usize>().max(nearest_tested.cell_count),
        mae: compute_mean(&|metrics| metrics.mae),
        interpolation_mae: compute_mean(&|metrics| metrics.interpolation_mae),
        coverage: compute_mean(&|metrics| metrics.coverage),
        source: if get_fraction(BacktestSource::Extrapolated) >= MIN_EXTRAPOLATED_FRACTION {
            BacktestSource::Extrapolated
        } else if get_fraction(BacktestSource::Training) > 0.5 {
            BacktestSource::Training
        } else {
            BacktestSource::Table
        },
    })
}
