//! Online filtering of live data with a model's VAR component, at a constant cost per row.

use std::collections::VecDeque;

use crate::{
    data::{
        GapClass, GapKind, Imputation, Kind, RunningMoments, Schema, SeriesScale, TimeKind, TimeValue, add_steps,
        count_steps, is_step_multiple, with_channel_offsets,
    },
    ensemble::{IntervalMultipliers, MAE_PER_STD_DEV},
    error::{Error, Result},
    limits::check_reading,
    model::Model,
    models::{
        registry::Method,
        var::{CellPosterior, MAX_REVISED_ROWS, OnlineKalmanFilter},
    },
    options::{check_probability, format_value},
};
use gapweave_compute::create_span;
use serde::Deserialize;

const DEFAULT_COVERAGE: f64 = 0.9;

/// The options of a [`Stream`].
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields)]
pub struct StreamOptions {
    /// The coverage of the prediction intervals. The default is 0.9.
    pub intervals: Option<f64>,
}

/// A value with its prediction interval. All three equal the reading if there is one, and are NaN if nothing is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PredictionInterval {
    /// The lower end.
    pub lower: f64,
    /// The point estimate.
    pub value: f64,
    /// The upper end.
    pub upper: f64,
}

/// The estimates for one row, when it arrives. The lists are in the order of the schema's sensors.
#[derive(Clone, Debug)]
pub struct Update {
    /// The row's time.
    pub time: TimeValue,
    /// Each sensor's reading or estimate.
    pub intervals: Vec<PredictionInterval>,
    /// The absolute z-score of each reading given the earlier rows. It is NaN where there is no reading or prediction.
    pub z_scores: Vec<f64>,
    /// New estimates for the cells of the gaps that this row ends, up to 256 rows back.
    pub revised: Vec<Revision>,
}

/// A new estimate of an earlier missing cell.
#[derive(Clone, Copy, Debug)]
pub struct Revision {
    /// The cell's time.
    pub time: TimeValue,
    /// The index of the cell's sensor in the schema.
    pub sensor_index: usize,
    /// The new estimate.
    pub interval: PredictionInterval,
}

/// An online filter for one series.
pub struct Stream {
    schema: Schema,
    channel_offsets: Vec<usize>,
    filter: OnlineKalmanFilter,
    multipliers: IntervalMultipliers,
    /// The rows that can still be revised, with the latest last.
    recent_rows: VecDeque<RecentRow>,
    /// The number of rows since the last one that has any reading.
    blank_row_count: usize,
    sensor_histories: Vec<SensorHistory>,
    /// The moments of each sensor's channel so far, from which it gets its series' scale.
    moments: Vec<RunningMoments>,
}

#[derive(Clone, Copy)]
struct RecentRow {
    time: TimeValue,
    has_reading: bool,
}

#[derive(Clone, Copy)]
struct SensorHistory {
    /// The reading in the latest row, or NaN.
    latest_reading: f64,
    /// The length of the gap before the latest row.
    gap_length: usize,
    /// The reading before that gap, or NaN.
    previous_reading: f64,
}

impl SensorHistory {
    const EMPTY: Self = Self { latest_reading: f64::NAN, gap_length: 0, previous_reading: f64::NAN };
}

impl Stream {
    /// Creates a stream with no rows. Fails unless `model` has a VAR model.
    pub fn new(model: &Model, options: &StreamOptions) -> Result<Self> {
        check_probability(options.intervals)?;
        let Some((var, report)) = model.get_var_model().zip(model.get_report(Method::Var)) else {
            let kind = model
                .state_space_family()
                .map_or("the preset paper".into(), |family| format!("the family {}", format_value(family)));
            return Err(Error::invalid_option(format!("streaming requires a VAR model; this model has {kind}")));
        };
        Ok(Self {
            schema: model.schema.clone(),
            channel_offsets: with_channel_offsets(&model.schema.sensors).map(|(_, offset)| offset).collect(),
            filter: OnlineKalmanFilter::new(var.clone()),
            multipliers: report.calibration.compute_multipliers(options.intervals.unwrap_or(DEFAULT_COVERAGE)),
            recent_rows: VecDeque::new(),
            blank_row_count: 0,
            sensor_histories: vec![SensorHistory::EMPTY; model.schema.sensors.len()],
            moments: vec![RunningMoments::default(); model.schema.sensors.len()],
        })
    }

    /// Adds a row with one reading or NaN for each of the schema's sensors. Without `time`, the row is at the next
    /// step.
    ///
    /// A row in the same time step as the previous one is merged with it. After an error, the stream is unchanged.
    pub fn push(&mut self, time: Option<TimeValue>, readings: &[f64]) -> Result<Update> {
        let sensors = &self.schema.sensors;
        if readings.len() != sensors.len() {
            return Err(Error::schema_mismatch(format!(
                "the row has {} values, expected {}",
                readings.len(),
                sensors.len()
            )));
        }
        for (sensor, &reading) in sensors.iter().zip(readings) {
            let name = &sensor.name;
            check_reading(reading)
                .map_err(|problem| Error::invalid_table(format!("column {name:?}: {problem}")).with_column(name))?;
        }
        let time = self.advance_to(time)?;
        let z_scores = self.observe(readings);

        let (mut intervals, mut revised) = (vec![], vec![]);
        for (sensor_index, (history, reading)) in self.sensor_histories.iter().zip(readings).enumerate() {
            let gap_length = history.gap_length.min(MAX_REVISED_ROWS);
            if history.latest_reading.is_nan() {
                // A counter's estimate is the sum of its increments since its last reading.
                let is_counter = self.schema.sensors[sensor_index].kind == Kind::Counter;
                intervals.extend(self.estimate_cells(sensor_index, if is_counter { gap_length } else { 0 }).last());
                continue;
            }
            let value = history.latest_reading;
            intervals.push(PredictionInterval { lower: value, value, upper: value });
            if gap_length > 0 && !reading.is_nan() {
                let rows = self.recent_rows.iter().skip(self.recent_rows.len() - 1 - gap_length);
                let estimates = rows.zip(self.estimate_cells(sensor_index, gap_length));
                revised.extend(estimates.map(|(row, interval)| Revision { time: row.time, sensor_index, interval }));
            }
        }
        Ok(Update { time, intervals, z_scores, revised })
    }

    /// Makes the row at `time` the latest. A long jump in either direction starts a new sequence.
    fn advance_to(&mut self, time: Option<TimeValue>) -> Result<TimeValue> {
        let (time_kind, step) = (self.schema.time_kind, TimeValue::from(self.schema.step));
        let last_time = self.recent_rows.back().map(|row| row.time);
        let time = time
            .or(last_time.map(|last_time| add_steps(last_time, 1, step, time_kind)))
            .or((time_kind == TimeKind::Steps).then_some(0))
            .ok_or_else(|| Error::invalid_table("the first row needs a time"))?;
        match last_time.filter(|last_time| (time - last_time).abs() <= MAX_REVISED_ROWS as TimeValue * step) {
            Some(last_time) if 2 * (last_time - time) > step => {
                return Err(Error::invalid_table(
                    "this row is older than the previous one; a stream takes rows in order",
                ));
            }
            Some(last_time) => {
                let step_count = count_steps(time - last_time, step);
                for index in 1..=step_count {
                    // Times with jitter drift, so the grid follows the rows' own times.
                    let is_input_row = index == step_count && is_step_multiple(time - last_time, step);
                    self.append_blank_row(if is_input_row {
                        time
                    } else {
                        add_steps(last_time, index, step, time_kind)
                    });
                }
            }
            None => {
                self.filter.reset();
                self.recent_rows.clear();
                self.sensor_histories.fill(SensorHistory::EMPTY);
                self.blank_row_count = 0;
                self.append_blank_row(time);
            }
        }
        Ok(time)
    }

    fn append_blank_row(&mut self, time: TimeValue) {
        for (index, (history, sensor)) in self.sensor_histories.iter_mut().zip(&self.schema.sensors).enumerate() {
            let (channel, moments) = (self.channel_offsets[index], self.moments[index]);
            if !history.latest_reading.is_nan() {
                *history = SensorHistory { previous_reading: history.latest_reading, ..SensorHistory::EMPTY };
            } else if !self.recent_rows.is_empty() {
                history.gap_length = history.gap_length.saturating_add(1);
                // The increment of a row that can no longer be revised is added to the counter's starting value.
                if history.gap_length > MAX_REVISED_ROWS && sensor.kind == Kind::Counter {
                    let scaler = sensor.estimate_series_scale(moments).create_scaler(&sensor.scaler);
                    let increment = scaler.inverse_transform(self.filter.get_cell(MAX_REVISED_ROWS, channel).mean);
                    history.previous_reading += increment.max(0.0);
                }
            }
        }
        self.filter.advance(&self.schema.time_features.compute_fourier_features(time).collect::<Vec<_>>());
        self.recent_rows.push_back(RecentRow { time, has_reading: false });
        if self.recent_rows.len() > MAX_REVISED_ROWS + 1 {
            self.recent_rows.pop_front();
        }
        self.blank_row_count = self.blank_row_count.saturating_add(1);
    }

    /// Conditions the latest row on `readings`, and returns their z-scores.
    fn observe(&mut self, readings: &[f64]) -> Vec<f64> {
        let (mut observed_cells, mut z_scores) = (vec![], vec![f64::NAN; readings.len()]);
        for (index, &reading) in readings.iter().enumerate().filter(|(_, reading)| !reading.is_nan()) {
            let (sensor, history) = (&mut self.schema.sensors[index], &mut self.sensor_histories[index]);
            sensor.adapt_to(&[reading]);
            let mut encoded = [f32::NAN; 2];
            let previous_reading = if history.gap_length == 0 { history.previous_reading } else { f64::NAN };
            let mut scale = SeriesScale::POOLED;
            if sensor.series_prior.is_some() {
                let old_scale = sensor.estimate_series_scale(self.moments[index]);
                self.moments[index].push(sensor.get_channel_value(reading, previous_reading));
                scale = sensor.estimate_series_scale(self.moments[index]);
                let convert = |value| scale.to_series_value(old_scale.to_pooled_value(value));
                self.filter.convert_observations(self.channel_offsets[index], convert);
            }
            sensor.encode(reading, previous_reading, scale, &mut encoded[..sensor.channel_count()]);
            let mut z_score = f64::NAN;
            for (channel, value) in (self.channel_offsets[index]..).zip(encoded).filter(|(_, value)| !value.is_nan()) {
                let CellPosterior { mean, std_dev } = self.filter.get_cell(0, channel);
                z_score = z_score.max((f64::from(value) - mean).abs() / std_dev);
                observed_cells.push((channel, value));
            }
            // A second reading in one time step has no prediction of its own.
            let is_predicted = history.latest_reading.is_nan() && sensor.kind != Kind::Constant;
            z_scores[index] =
                if is_predicted { (100.0 * z_score).round() / 100.0 } else { sensor.get_degenerate_z_score(reading) };
            (history.latest_reading, self.blank_row_count) = (reading, 0);
        }
        observed_cells.into_iter().for_each(|(channel, value)| self.filter.observe(channel, value.into()));
        self.recent_rows.back_mut().expect("there is a latest row").has_reading = self.blank_row_count == 0;
        z_scores
    }

    /// Estimates a sensor's missing cells in the latest row and in the `previous_row_count` rows before it.
    fn estimate_cells(&self, sensor_index: usize, previous_row_count: usize) -> Vec<PredictionInterval> {
        let (sensor, history) = (&self.schema.sensors[sensor_index], self.sensor_histories[sensor_index]);
        // Row 0 holds the reading before the gap, and the last row is the latest.
        let row_count = previous_row_count + 2;
        let mut column = vec![f64::NAN; row_count];
        (column[0], column[row_count - 1]) = (history.previous_reading, history.latest_reading);
        let channels = create_span(self.channel_offsets[sensor_index], sensor.channel_count());
        let scale = sensor.estimate_series_scale(self.moments[sensor_index]);
        let zeros = vec![0.0; sensor.channel_count()];
        let mut imputation = Imputation { channel_count: sensor.channel_count(), values: zeros.clone(), scales: zeros };
        for rows_back in (0..=previous_row_count).rev() {
            for CellPosterior { mean, std_dev } in
                channels.into_iter().map(|channel| self.filter.get_cell(rows_back, channel))
            {
                imputation.values.push(scale.to_pooled_value(mean) as f32);
                imputation.scales.push(MAE_PER_STD_DEV * scale.to_pooled_error(std_dev) as f32);
            }
        }

        let gap_length = history.gap_length.saturating_add(history.latest_reading.is_nan().into());
        let classify_row = |row: usize| {
            if self.blank_row_count > 0 {
                GapClass::new(GapKind::Forecast, self.blank_row_count)
            } else if self.recent_rows[self.recent_rows.len() + row - row_count].has_reading {
                GapClass::from_interior_length(gap_length)
            } else {
                GapClass::new(GapKind::Blackout, gap_length)
            }
        };
        let mut intervals = vec![];
        for estimate in sensor
            .estimate_gaps(&column, &[create_span(0, row_count)], &imputation, 0)
            .iter()
            .filter(|estimate| estimate.row > 0)
        {
            let [lower, value, upper] =
                sensor.decode_interval(estimate, self.multipliers.get(sensor_index, classify_row(estimate.row)));
            intervals.push(PredictionInterval { lower, value, upper });
        }
        intervals
    }
}
