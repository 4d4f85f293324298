//! A frame on its time grid, with its columns matched to a schema's sensors.

use crate::{
    data::{Column, CounterCycle, Frame, Grid, Kind, Limit, RawSequences, Schema, Sensor, SeriesScales, gather_rows},
    error::{Error, Result},
    options::Bounds,
    screening::{Rejection, mask_rejections, screen_frame},
};
use gapweave_compute::{Span, get_length, pack_spans};

#[derive(Clone)]
pub struct AlignedFrame<'a> {
    pub frame: &'a Frame,
    pub grid: Grid,
    /// The schema, with the kinds and the limits that hold for this frame.
    pub schema: Schema,
    /// For each sensor, the index of its column in the frame. A sensor without one is never observed.
    pub column_indices: Vec<Option<usize>>,
    /// `[sensor][slot]`, with NaN for a missing or a rejected reading.
    pub readings: Vec<Vec<f64>>,
    /// For the sequences of `grid`.
    pub series_scales: SeriesScales,
    /// The rejected readings of each of the frame's columns.
    pub rejections: Vec<Vec<Rejection>>,
}

impl<'a> AlignedFrame<'a> {
    /// Matches columns by name or, failing that, by name in another letter case. `grid` is from [`Schema::build_grid`].
    pub fn align_to_schema(
        frame: &'a Frame,
        grid: Grid,
        schema: &Schema,
        bounds: &[Bounds],
        is_screened: bool,
    ) -> Result<Self> {
        let find_column = |sensor: &Sensor| {
            let index = frame.find_column(&sensor.name).ok()?;
            let name = &frame.columns[index].name;
            // A column that exactly matches another sensor belongs to that one.
            (*name == sensor.name || schema.sensors.iter().all(|other| other.name != *name)).then_some(index)
        };
        let column_indices: Vec<_> = schema.sensors.iter().map(find_column).collect();
        if column_indices.iter().all(Option::is_none) {
            let name = &schema.sensors[0].name;
            return Err(Error::schema_mismatch(format!("the table has none of the model's columns, such as {name:?}")));
        }
        let mut is_predicted = vec![false; frame.columns.len()];
        for (sensor, index) in schema.sensors.iter().zip(&column_indices) {
            index.inspect(|&index| is_predicted[index] = !sensor.is_action);
        }
        let rejections = screen_frame(frame, &grid, &|index| is_screened && is_predicted[index]);
        let (mut schema, mut readings) = (schema.clone(), vec![]);
        for (sensor, index) in schema.sensors.iter_mut().zip(&column_indices) {
            let column = index.map(|index| mask_rejections(&frame.columns[index], &rejections[index]));
            readings.push(read_column(sensor, column.as_deref(), &grid)?);
        }
        let series_scales = measure_series_scales(&schema.sensors, &readings, &grid);
        Self { frame, grid, schema, column_indices, readings, series_scales, rejections }.with_bounds(bounds)
    }

    /// Replaces the limits of the sensors that `bounds` names.
    pub fn with_bounds(mut self, bounds: &[Bounds]) -> Result<Self> {
        for bounds in bounds {
            bounds.validate()?;
            let column_index = self.frame.find_column(&bounds.column).map_err(|error| error.with_option("bounds"))?;
            let Some(sensor_index) = self.find_sensor(column_index) else { continue };
            let sensor = &mut self.schema.sensors[sensor_index];
            for (limit, value) in [(&mut sensor.min, bounds.lowest), (&mut sensor.max, bounds.highest)] {
                let snap_tolerance =
                    limit.filter(|limit| Some(limit.value) == value).map_or(0.0, |limit| limit.snap_tolerance);
                *limit = value.map(|value| Limit { value, snap_tolerance, is_user_set: true });
            }
        }
        Ok(self)
    }

    /// Copies the slots of `spans`, each span as a separate sequence. Actions are forward-filled first, so that a span
    /// keeps a value that was logged before its start.
    pub fn select(&self, spans: &[Span]) -> RawSequences {
        let select_column = |(sensor, readings): (&Sensor, &Vec<f64>)| {
            if sensor.is_action {
                gather_rows(&self.grid.forward_fill(readings), 1, spans)
            } else {
                gather_rows(readings, 1, spans)
            }
        };
        RawSequences {
            sequences: pack_spans(spans.iter().copied().map(get_length)),
            columns: self.schema.sensors.iter().zip(&self.readings).map(select_column).collect(),
            time_features: self.schema.time_features.compute_features(&self.grid, spans),
            series_scales: self.series_scales.select(&self.grid.sequences, spans),
        }
    }

    /// Puts the rejected readings back into [`Self::readings`].
    pub fn restore_rejections(&mut self) {
        for (sensor, index) in self.column_indices.iter().enumerate() {
            if let Some(index) = index.filter(|&index| !self.rejections[index].is_empty()) {
                let aggregation = self.schema.sensors[sensor].get_aggregation();
                self.readings[sensor] = self.grid.aggregate(&self.frame.columns[index].values, aggregation);
            }
        }
    }

    pub fn detect_counter_cycle(&self, sensor_index: usize) -> CounterCycle {
        match self.schema.sensors[sensor_index].kind {
            Kind::Counter => CounterCycle::detect(&self.readings[sensor_index], &self.grid, &self.frame.local_time),
            _ => CounterCycle::None,
        }
    }

    pub fn select_all(&self) -> RawSequences {
        self.select(&self.grid.sequences)
    }

    /// Returns the index of the sensor that reads the frame's column at `column_index`.
    pub fn find_sensor(&self, column_index: usize) -> Option<usize> {
        self.column_indices.iter().position(|&index| index == Some(column_index))
    }
}

/// Yields the sequences of each series.
pub fn iter_series(grid: &Grid) -> impl Iterator<Item = &[Span]> {
    let first_indices = [0].into_iter().chain(grid.last_sequence_indices.iter().map(|last| last + 1));
    first_indices.zip(&grid.last_sequence_indices).map(|(first, &last)| &grid.sequences[first..=last])
}

pub fn measure_series_scales(sensors: &[Sensor], readings: &[Vec<f64>], grid: &Grid) -> SeriesScales {
    let measure_sensor = |(sensor, readings): (&Sensor, &Vec<f64>)| {
        let mut scales = vec![];
        for sequences in iter_series(grid).filter(|_| sensor.series_prior.is_some()) {
            let scale = sensor.estimate_series_scale(sensor.measure_series(readings, sequences));
            scales.extend(std::iter::repeat_n(scale, sequences.len()));
        }
        scales
    };
    SeriesScales(sensors.iter().zip(readings).map(measure_sensor).collect())
}

/// Adapts `sensor` to `column`, and returns its readings by slot.
fn read_column(sensor: &mut Sensor, column: Option<&Column>, grid: &Grid) -> Result<Vec<f64>> {
    sensor.adapt_to(column.map_or(&[], |column| &column.values));
    // A few round readings do not show a sensor's resolution.
    sensor.decimals = sensor.decimals.max(column.and_then(|column| column.decimals));
    let readings = match column {
        Some(column) => grid.aggregate(&column.values, sensor.get_aggregation()),
        None => vec![f64::NAN; grid.slots.len()],
    };
    let name = &sensor.name;
    if sensor.is_binary && sensor.kind == Kind::Continuous {
        let (low, high) = (sensor.scaler.mean, sensor.scaler.mean + sensor.scaler.transformed_std);
        let values = column.iter().flat_map(|column| &column.values);
        let other = values.copied().find(|&value| !value.is_nan() && value != low && value != high).unwrap_or(f64::NAN);
        let problem = format!(
            "column {name:?} is binary in the model ({low}, {high}), but contains {other}; \
             retrain with its kind as continuous"
        );
        return Err(Error::schema_mismatch(problem).with_column(name));
    }
    if sensor.is_action && readings.iter().all(|value| value.is_nan()) {
        return Err(Error::schema_mismatch(format!("the table has no value of the action {name:?}")).with_column(name));
    }
    Ok(readings)
}
