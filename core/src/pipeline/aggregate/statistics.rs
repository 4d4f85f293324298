//! The statistic of one sensor in each period.

use std::f64::consts::TAU;

use super::{Statistic, periods::Period};
use crate::{
    data::{
        AggregateColumn, Aggregation, ColumnSummary, CounterCycle, Kind, Sensor, SlotKind, find_gaps, find_span_index,
    },
    math::compute_normal_quantile,
    pipeline::{
        aligned::AlignedFrame, calibration::REFERENCE_Z_SCORE, estimates::GapEstimates, totals::TotalSimulator,
    },
};
use gapweave_compute::{get_length, sort};

/// A sensor has a longer step of its own if this fraction of the distances between its readings are multiples of it.
const MIN_STRIDE_FRACTION: f64 = 0.95;
const MIN_STRIDE_READING_COUNT: usize = 10;

pub struct SensorAggregator<'a> {
    pub aligned: &'a AlignedFrame<'a>,
    /// `None` if no cell is missing.
    pub estimates: Option<&'a GapEstimates<'a>>,
    pub periods: &'a [Period],
    pub statistic: Statistic,
    pub coverage: f64,
    pub seed: u64,
}

/// One sensor's values by slot, with each missing cell at its mean.
struct FilledSensor<'a> {
    sensor: &'a Sensor,
    values: Vec<f64>,
    /// The slot of each cell that `simulator` has.
    missing_slots: Vec<usize>,
    simulator: Option<TotalSimulator<'a>>,
}

impl SensorAggregator<'_> {
    pub fn aggregate_sensor(&self, index: usize, summary: &mut ColumnSummary) -> AggregateColumn {
        let AlignedFrame { grid, schema, readings, frame, .. } = self.aligned;
        let (sensor, readings) = (&schema.sensors[index], &readings[index]);
        let estimates = self.estimates.filter(|_| !sensor.is_action);
        let cells = estimates.map_or_default(|estimates| estimates.estimate_sensor(index, readings));
        estimates.inspect(|estimates| estimates.describe_sensor(index, &cells, summary));
        let simulator = (estimates.and_then(GapEstimates::get_calibration))
            .map(|calibration| TotalSimulator::new(sensor, index, calibration, &cells, self.coverage, self.seed));
        let mut values = if sensor.is_action { grid.forward_fill(readings) } else { readings.clone() };
        for (cell_index, cell) in cells.iter().enumerate() {
            let distribution = simulator.as_ref().expect("the model has intervals").get_distribution(cell_index);
            let is_mean = matches!(sensor.kind, Kind::Continuous | Kind::Levels(_));
            values[cell.estimate.row] =
                if is_mean { sensor.clamp_value(distribution.get_mean()) } else { distribution.median };
        }
        let missing_slots = cells.iter().map(|cell| cell.estimate.row).collect();
        let mut filled = FilledSensor { sensor, values, missing_slots, simulator };

        let (is_included, cycle) = (self.select_slots(readings), self.aligned.detect_counter_cycle(index));
        // A sum or a mean has finer steps than one reading.
        let decimals = sensor.decimals.map(|decimals| decimals.saturating_add(3));
        let rounding = Sensor { decimals, ..sensor.clone() };
        let mut column = AggregateColumn {
            name: frame.columns[self.aligned.column_indices[index].unwrap_or(0)].name.clone(),
            ..Default::default()
        };
        for period in self.periods {
            let slots: Vec<_> = period.slots.into_iter().filter(|&slot| is_included[slot]).collect();
            let interval = match sensor.kind {
                _ if slots.is_empty() => [f64::NAN; 3],
                Kind::Counter => self.compute_increase(&filled, period, &cycle),
                _ => self.compute_statistic(&mut filled, &slots),
            };
            let [lower, value, upper] = interval.map(|value| rounding.round_value(value));
            let filled_count = slots.iter().filter(|&&slot| readings[slot].is_nan() && !sensor.is_action).count();
            summary.filled_count += filled_count;
            column.values.push(value);
            column.lower.push(lower);
            column.upper.push(upper);
            column.filled_fractions.push((1e4 * filled_count as f64 / slots.len() as f64).round() / 1e4);
        }
        column
    }

    /// Selects the slots that are rows of the filled table. A sensor that is logged in every nth row keeps that step,
    /// because a sum over all rows would count each of its readings n times.
    fn select_slots(&self, readings: &[f64]) -> Vec<bool> {
        let grid = &self.aligned.grid;
        let mut is_included: Vec<_> = grid.slots.iter().map(|slot| slot.kind != SlotKind::Padding).collect();
        let gaps: Vec<_> = find_gaps(&grid.sequences, |slot| readings[slot].is_nan()).collect();
        let mut distances: Vec<_> =
            gaps.iter().filter(|gap| gap.before.and(gap.after).is_some()).map(|gap| get_length(gap.rows) + 1).collect();
        sort::sort_ascending(&mut distances);
        let reading_count = readings.iter().filter(|reading| !reading.is_nan()).count();
        let stride = distances.get(distances.len() / 10).copied().unwrap_or(1);
        let regular_count = distances.iter().filter(|&&distance| distance % stride == 0).count();
        let pair_count = reading_count.saturating_sub(grid.sequences.len()).max(MIN_STRIDE_READING_COUNT);
        if grid.is_regular && regular_count as f64 >= MIN_STRIDE_FRACTION * pair_count as f64 {
            for gap in gaps {
                let origin = gap.before.or(gap.after).unwrap_or(gap.rows.start);
                gap.rows.into_iter().for_each(|slot| is_included[slot] &= slot.abs_diff(origin) % stride == 0);
            }
        }
        is_included
    }

    /// Returns `[lower, value, upper]` of the sum, the mean or the circular mean of `slots`.
    fn compute_statistic(&self, filled: &mut FilledSensor, slots: &[usize]) -> [f64; 3] {
        let FilledSensor { sensor, values, missing_slots, simulator } = filled;
        let iter_values = || slots.iter().map(|&slot| values[slot]);
        let weight = if self.statistic == Statistic::Sum { 1.0 } else { (slots.len() as f64).recip() };
        let value = match sensor.kind {
            Kind::Angle { .. } => Aggregation::for_kind(&sensor.kind).reduce(iter_values()),
            _ => weight * iter_values().sum::<f64>(),
        };
        // An angle's weight is the derivative of the circular mean.
        let (project, max_error): (Box<dyn Fn(f64) -> f64>, _) = match sensor.kind {
            Kind::Angle { period, .. } => {
                let compute_cosine = move |angle: f64| (TAU * (angle - value) / period).cos();
                let resultant = iter_values().map(compute_cosine).sum::<f64>().max(1e-9);
                (Box::new(move |angle| compute_cosine(angle) / resultant), 0.5 * period)
            }
            _ => (Box::new(|_| weight), f64::INFINITY),
        };
        let Some(simulator) = simulator else { return [value; 3] };
        let (mut min_error, mut has_missing_cell) = (0.0, false);
        for cell_index in slots.iter().filter_map(|slot| missing_slots.binary_search(slot).ok()) {
            let cell_value = values[missing_slots[cell_index]];
            simulator.add_cell(cell_index, cell_value, project(cell_value));
            min_error += sensor.min.map_or(-max_error, |limit| weight * (limit.value - cell_value));
            has_missing_cell = true;
        }
        let [lower, upper] = if has_missing_cell { simulator.take_interval() } else { [0.0; 2] };
        [value + lower.max(min_error).max(-max_error), value, value + upper.min(max_error)]
    }

    /// Returns `[lower, value, upper]` of a counter's increase from the period's first slot to the next period's. Only
    /// the estimates at those two slots and at resets affect it.
    fn compute_increase(&self, filled: &FilledSensor, period: &Period, cycle: &CounterCycle) -> [f64; 3] {
        let (sequences, values) = (&self.aligned.grid.sequences, &filled.values);
        let get_variance = |slot: usize| {
            let (simulator, cell_index) =
                filled.simulator.as_ref().zip(filled.missing_slots.binary_search(&slot).ok())?;
            let distribution = simulator.get_distribution(cell_index);
            Some((0.5 * (distribution.upper - distribution.lower) / REFERENCE_Z_SCORE).powi(2))
        };
        let (mut increase, mut variance) = (0.0, 0.0);
        for slot in period.slots.into_iter().filter(|&slot| slot + 1 < sequences[find_span_index(sequences, slot)].end)
        {
            let (previous, next) = (values[slot], values[slot + 1]);
            increase += match cycle {
                _ if next >= previous || previous.is_nan() => next - previous,
                CounterCycle::Wrap(modulus) => next + modulus - previous,
                _ => next,
            };
            let uncertain_slots = [
                (slot == period.slots.start || next < previous).then_some(slot),
                (slot + 1 == period.slots.end).then_some(slot + 1),
            ];
            variance += uncertain_slots.into_iter().flatten().filter_map(get_variance).sum::<f64>();
        }
        let half_width = compute_normal_quantile(0.5 + 0.5 * self.coverage) * variance.sqrt();
        [increase - half_width.min(increase), increase, increase + half_width]
    }
}
