//! Decodes a sensor's estimates into its output column.

use super::{
    calibration::{MissingCell, REFERENCE_COVERAGE},
    estimates::GapEstimates,
    faults::SlotFault,
    options::{FillEstimate, FillOptions},
    totals::TotalSimulator,
};
use crate::{
    data::{CellStatus, ColumnSummary, FilledTotal, Kind, OutputColumn, RowRef, Sensor, spans_contain},
    ensemble::IntervalMultipliers,
};
use gapweave_compute::Span;

/// The total of more cells than this is not simulated in a fill. `aggregate` has no such limit.
const MAX_SIMULATED_CELL_COUNT: usize = 100_000;
/// A transformed sensor's interval ends within this many standard deviations of its readings' range and of its fill.
const MAX_EXCESS_STD_DEVS: f64 = 10.0;

pub struct ColumnFiller<'a> {
    pub sensors: &'a [Sensor],
    pub rows: &'a [RowRef],
    pub is_requested: &'a [bool],
    /// `None` if no selected cell is missing.
    pub estimates: Option<GapEstimates<'a>>,
    /// The multipliers at the requested coverage.
    pub multipliers: Option<IntervalMultipliers>,
    /// For each sensor, the gaps that exceed `max_gap`.
    pub skipped_gaps: Vec<Vec<Span>>,
    /// For each sensor, the series that do not use its column. The list is empty with a saved model.
    pub unused_spans: Vec<Vec<Span>>,
    /// The readings to replace, by sensor and then by slot.
    pub faults: Vec<SlotFault>,
    pub options: &'a FillOptions,
}

impl ColumnFiller<'_> {
    /// `readings` is the sensor's column by slot, without its rejected and its faulty readings.
    pub fn fill_column(
        &self,
        sensor_index: usize,
        readings: &[f64],
        column: &mut OutputColumn,
        summary: &mut ColumnSummary,
    ) {
        let sensor = &self.sensors[sensor_index];
        let mut cells =
            self.estimates.as_ref().map_or_default(|estimates| estimates.estimate_sensor(sensor_index, readings));
        cells.retain(|MissingCell { estimate, .. }| {
            self.is_requested[estimate.row]
                && estimate.location.is_finite()
                && !spans_contain(&self.skipped_gaps[sensor_index], estimate.row)
                && !self.unused_spans.get(sensor_index).is_some_and(|spans| spans_contain(spans, estimate.row))
        });
        if let Some(estimates) = &self.estimates {
            estimates.describe_sensor(sensor_index, &cells, summary);
            summary.filled_total = self.check_total(sensor_index, &cells);
        }
        let means = self.compute_means(sensor_index, &cells);
        let limit_interval = create_interval_limiter(sensor, readings);
        let decode_slot = |slot: usize| {
            let index = cells.binary_search_by_key(&slot, |cell| cell.estimate.row).ok()?;
            let MissingCell { estimate, gap_class, .. } = &cells[index];
            let [lower, median, upper] = match &self.multipliers {
                Some(multipliers) => sensor.decode_interval(estimate, multipliers.get(sensor_index, *gap_class)),
                None => [sensor.decode_value(estimate); 3],
            };
            let value = means.get(index).copied().unwrap_or(median);
            Some(limit_interval([lower.min(value), value, upper.max(value)]))
        };
        let faulty_slots: Vec<_> =
            self.faults.iter().filter(|fault| fault.sensor == sensor_index).map(|fault| fault.slots).collect();

        column.has_flag_column = self.options.flags || self.options.repair;
        column.intervals = self.options.intervals.map(|_| [column.values.clone(), column.values.clone()]);
        for (row, slot) in self.rows.iter().map(|row| row.get_slot()).enumerate() {
            let was_missing = column.values[row].is_nan();
            let interval = if !readings[slot].is_nan() {
                // A missing cell takes the reading of another row in the same time step.
                was_missing.then(|| [sensor.round_value(readings[slot]); 3])
            } else if was_missing || spans_contain(&faulty_slots, slot) {
                decode_slot(slot)
            } else {
                None
            };
            let Some([lower, value, upper]) = interval.filter(|[_, value, _]| value.is_finite()) else { continue };
            column.values[row] = value;
            column.statuses[row] = if was_missing { CellStatus::Filled } else { CellStatus::Repaired };
            if let Some([lower_ends, upper_ends]) = &mut column.intervals {
                (lower_ends[row], upper_ends[row]) = (lower, upper);
            }
        }
    }

    /// Returns the mean of each of `cells`, or nothing if the fills are medians. Each cell's rounding error is carried
    /// to the next, so that the rounded cells add up.
    fn compute_means(&self, sensor_index: usize, cells: &[MissingCell]) -> Vec<f64> {
        let sensor = &self.sensors[sensor_index];
        let calibration = self.estimates.as_ref().and_then(GapEstimates::get_calibration);
        let is_mean =
            self.options.estimate == FillEstimate::Mean && matches!(sensor.kind, Kind::Continuous | Kind::Levels(_));
        let Some(calibration) = calibration.filter(|_| is_mean) else { return vec![] };
        let mut remainder = 0.0;
        let round_mean = |cell| {
            let target =
                sensor.clamp_value(calibration.get_distribution(sensor, sensor_index, cell).get_mean()) + remainder;
            let value = sensor.round_to_valid_value(target);
            remainder = target - value;
            value
        };
        cells.iter().map(round_mean).collect()
    }

    /// Returns the total of `cells` if that of their medians is outside its interval.
    fn check_total(&self, sensor_index: usize, cells: &[MissingCell]) -> Option<FilledTotal> {
        let (sensor, calibration) = (&self.sensors[sensor_index], self.estimates.as_ref()?.get_calibration()?);
        let has_residuals = calibration.sensors[sensor_index].residuals.is_some();
        if !has_residuals || sensor.kind != Kind::Continuous || cells.len() > MAX_SIMULATED_CELL_COUNT {
            return None;
        }
        let mut simulator = TotalSimulator::new(sensor, sensor_index, calibration, cells, REFERENCE_COVERAGE, 0);
        let (mut median_total, mut mean_total) = (0.0, 0.0);
        for index in 0..cells.len() {
            let distribution = simulator.get_distribution(index);
            let mean = sensor.clamp_value(distribution.get_mean());
            simulator.add_cell(index, mean, 1.0);
            median_total += distribution.median;
            mean_total += mean;
        }
        let [lower, upper] = simulator.take_interval().map(|offset| sensor.round_value(mean_total + offset));
        let [median_total, mean_total] = [median_total, mean_total].map(|total| sensor.round_value(total));
        (!(lower..=upper).contains(&median_total)).then_some(FilledTotal { median_total, mean_total, lower, upper })
    }
}

/// Returns a function that limits `[lower, value, upper]`. The inverse of an asinh transform grows exponentially, so
/// an uncertain cell could otherwise get a bound that is many times the highest reading.
fn create_interval_limiter(sensor: &Sensor, readings: &[f64]) -> impl Fn([f64; 3]) -> [f64; 3] {
    let is_transformed = sensor.kind == Kind::Continuous && sensor.scaler.transform.is_some();
    let margin = if is_transformed { MAX_EXCESS_STD_DEVS * sensor.std_dev() } else { f64::INFINITY };
    let [min, max] = readings.iter().fold([f64::NAN; 2], |[min, max], &value| [min.min(value), max.max(value)]);
    move |[lower, value, upper]| {
        let [lowest, highest] = [min.min(value) - margin, max.max(value) + margin];
        let lower = if lower < lowest { sensor.round_value(lowest).min(value) } else { lower };
        [lower, value, if upper > highest { sensor.round_value(highest).max(value) } else { upper }]
    }
}
