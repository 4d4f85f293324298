//! Calibrated estimates of a table's missing cells, which filling, sampling, aggregation and detection share.

use super::{
    aligned::AlignedFrame,
    calibration::{MissingCell, TableCalibration, summarize_accuracy},
    model_source::PreparedModel,
    predictions::SparsePredictions,
};
use crate::{
    data::{ColumnSummary, CounterCycle, Sensor, SeriesScales, find_gaps, find_span_index, with_channel_offsets},
    error::Result,
    model::ImputeRequest,
    models::registry::Method,
    runtime::{Stage, TaskContext},
};
use gapweave_compute::Span;

/// The number of a sensor's cells over which the methods' weights are averaged.
const WEIGHT_SAMPLE_SIZE: usize = 1000;

pub struct GapEstimates<'a> {
    prepared: &'a PreparedModel<'a>,
    request: ImputeRequest,
    pub sensors: Vec<Sensor>,
    sequences: Vec<Span>,
    series_scales: SeriesScales,
    cycles: Vec<CounterCycle>,
    pub predictions: SparsePredictions,
}

impl<'a> GapEstimates<'a> {
    /// Predicts the missing cells of `aligned`, at least in the slots that are set in `is_requested`.
    pub async fn compute(
        prepared: &'a PreparedModel<'a>,
        aligned: &AlignedFrame<'_>,
        is_requested: &[bool],
        request: ImputeRequest,
        context: &mut TaskContext<'_>,
    ) -> Result<Self> {
        context.begin_stage(Stage::FILLING)?;
        Ok(Self {
            predictions: SparsePredictions::compute(&prepared.model, aligned, is_requested, request, context).await?,
            prepared,
            request,
            sensors: aligned.schema.sensors.clone(),
            sequences: aligned.grid.sequences.clone(),
            series_scales: aligned.series_scales.clone(),
            cycles: (0..aligned.readings.len()).map(|index| aligned.detect_counter_cycle(index)).collect(),
        })
    }

    pub fn get_calibration(&self) -> Option<&'a TableCalibration> {
        self.prepared.calibration.as_ref()
    }

    /// Returns a cell for each NaN of a sensor's `readings`, in slot order.
    pub fn estimate_sensor(&self, sensor_index: usize, readings: &[f64]) -> Vec<MissingCell> {
        let (sensor, first_channel) = self.get_sensor(sensor_index);
        let estimates =
            sensor.estimate_gaps_with(readings, &self.sequences, &self.cycles[sensor_index], |slot, offset| {
                self.predictions.get_value_and_scale(slot, first_channel + offset)
            });
        let distances = find_gaps(&self.sequences, |slot| readings[slot].is_nan()).flat_map(|gap| {
            let ends = [gap.before, gap.after].into_iter().flatten();
            gap.rows.into_iter().map(move |slot| {
                ends.clone().map(|end| end.abs_diff(slot)).min().unwrap_or(gap.rows.end - gap.rows.start)
            })
        });
        let create_cell = |(estimate, distance): (crate::data::CellEstimate, usize)| {
            let gap_class = self.predictions.get_gap_class(estimate.row, first_channel);
            let mut cell = MissingCell { estimate, gap_class, is_extrapolated: false };
            let gain = self.series_scales.get(sensor_index, find_span_index(&self.sequences, estimate.row)).gain;
            self.get_calibration()
                .inspect(|calibration| calibration.adjust_cell(sensor_index, &mut cell, distance, gain));
            cell
        };
        estimates.into_iter().zip(distances).map(create_cell).collect()
    }

    /// Sets the fields of `summary` that describe how a sensor's `cells` are estimated.
    pub fn describe_sensor(&self, sensor_index: usize, cells: &[MissingCell], summary: &mut ColumnSummary) {
        let ((sensor, first_channel), model) = (self.get_sensor(sensor_index), &self.prepared.model);
        let sample = cells.iter().step_by(cells.len().div_ceil(WEIGHT_SAMPLE_SIZE).max(1));
        let gap_classes: Vec<_> = sample.map(|cell| cell.gap_class).collect();
        let method = if sensor.skips_networks { Method::Var } else { self.request.method };
        summary.methods = model.compute_mean_weights(method, first_channel, &gap_classes);
        if let Some((calibration, report)) = self.get_calibration().zip(model.get_report(self.request.method)) {
            summary.backtest =
                summarize_accuracy(calibration, sensor, sensor_index, report.metrics[sensor_index], cells);
            summary.is_rescaled = calibration.sensors[sensor_index].is_rescaled;
        }
    }

    /// Returns a sensor and its first channel.
    fn get_sensor(&self, index: usize) -> (&Sensor, usize) {
        with_channel_offsets(&self.sensors).nth(index).expect("the sensor is in the schema")
    }
}
