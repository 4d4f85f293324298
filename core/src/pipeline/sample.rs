//! Samples: multiple imputations of a table's gaps, continuations of its series, or unconditional series.

use crate::{
    data::{
        CellStatus, CounterCycle, Frame, Grid, Kind, Output, RawSequences, RowRef, Sensor, SeriesScale, Summary,
        find_span_index, spans_contain, with_channel_offsets,
    },
    error::Result,
    limits,
    model::{ImputeRequest, Model},
    options::{RunOptions, apply_invalid_rules},
    runtime::{Progress, Stage, TaskContext},
};
use gapweave_compute::Span;

use super::{
    calibration::{CalibrationGoal, CalibrationRequest},
    estimates::GapEstimates,
    fill::find_requested_slots,
    forecast::extend_grid,
    model_source::{PreparedModel, align_frame, build_grid},
    options::{FitTarget, SampleOptions},
    sample_calibration::SampleCalibrator,
    sampler::Sampler,
    summary::create_summary,
};

const DEFAULT_SAMPLE_COUNT: usize = 5;
/// The number of cells that are sampled at a time, context included. A batch has at least one whole sample.
const BATCH_CELL_COUNT: usize = 1 << 20;

/// Returns the rows of each sample in turn. Without a `model`, it fits one on `frame` first.
pub async fn sample(
    frame: &Frame,
    model: Option<&Model>,
    options: &SampleOptions,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Output, Summary)> {
    options.validate()?;
    let frame = &*apply_invalid_rules(frame, &run.invalid)?;
    let (total_count, is_unconditional) = (options.count.unwrap_or(DEFAULT_SAMPLE_COUNT), options.fresh);
    let (grid, rows) = match options.steps {
        Some(step_count) => extend_grid(frame, model, step_count, run)?,
        None => {
            let grid = build_grid(frame, model, run)?;
            let rows = grid.list_row_refs(frame);
            (grid, rows)
        }
    };
    limits::check_cell_count(total_count.saturating_mul(rows.len()).saturating_mul(frame.columns.len()))?;
    TaskContext::run(run, on_progress, async |context| {
        let mut aligned = align_frame(frame, grid.clone(), model, run)?;
        let is_completion = options.steps.is_none() && !is_unconditional;
        let (impute, is_requested) =
            (ImputeRequest::default(), &find_requested_slots(&aligned, &rows, &aligned.column_indices));
        let goal = match options.steps {
            _ if is_unconditional => CalibrationGoal::Stored,
            Some(_) => CalibrationGoal::Intervals,
            None => CalibrationGoal::Totals,
        };
        let request = CalibrationRequest { goal, impute, is_requested };
        let prepared = PreparedModel::new(model, &mut aligned, FitTarget::SavedModel, request, context).await?;
        let (model, mut calibrators) = (&prepared.model, vec![]);
        if let Some(calibration) =
            prepared.calibration.as_ref().filter(|_| is_completion && model.get_var_model().is_some())
        {
            let estimates = GapEstimates::compute(&prepared, &aligned, is_requested, impute, context).await?;
            calibrators.extend(aligned.schema.sensors.iter().enumerate().map(|(index, sensor)| {
                SampleCalibrator::new(
                    sensor,
                    index,
                    estimates.estimate_sensor(index, &aligned.readings[index]),
                    calibration,
                )
            }));
        }
        context.begin_stage(Stage::SAMPLING)?;
        let spans = match options.steps {
            Some(step_count) => select_tails(&grid, &rows, step_count, model.get_density_model()?.history_row_count()),
            None => grid.sequences.clone(),
        };
        let (sensors, mut raw) = (&aligned.schema.sensors, aligned.select(&spans));
        if is_unconditional {
            mask_observations(&mut raw, sensors);
        }
        let find_raw_row = |slot: usize| {
            let index = find_span_index(&spans, slot);
            raw.sequences[index].start + slot - spans[index].start
        };
        let raw_rows: Vec<_> = rows.iter().map(|row| find_raw_row(row.get_slot())).collect();
        let detect_cycle = |index| match aligned.detect_counter_cycle(index) {
            CounterCycle::Schedule(slots) => CounterCycle::Schedule(
                slots.into_iter().filter(|&slot| spans_contain(&spans, slot)).map(find_raw_row).collect(),
            ),
            cycle => cycle,
        };
        let cycles: Vec<_> = (0..sensors.len()).map(detect_cycle).collect();
        let mut output = Output::from_frame(frame, grid.resolve_rows(frame, &rows).repeat(total_count));

        let sampler = Sampler::new(model, sensors, &raw, is_unconditional, context).await?;
        let batch_size = (BATCH_CELL_COUNT / sampler.batch.values.len()).max(1);
        for first_sample in (0..total_count).step_by(batch_size) {
            context.select_batch(first_sample / batch_size, total_count.div_ceil(batch_size));
            context.report_progress(0, 1)?;
            let sample_count = batch_size.min(total_count - first_sample);
            let imputation = sampler.sample_batch(sample_count, context).await?;
            let mut pooled_values = imputation.values.clone();
            for sample in pooled_values.chunks_mut(sampler.batch.values.len()) {
                raw.convert_units(sensors, sample, SeriesScale::to_pooled_value);
            }
            for (index, (sensor, first_channel)) in with_channel_offsets(sensors).enumerate() {
                let Some(column) = aligned.column_indices[index].map(|index| &mut output.columns[index]) else {
                    continue;
                };
                let readings = &raw.columns[index];
                let mut values: Vec<_> = readings.iter().map(|&reading| sensor.round_value(reading)).collect();
                let get_cell = |row: usize, offset: usize| row * imputation.channel_count + first_channel + offset;
                let [samples, pooled_samples] =
                    [&imputation.values, &pooled_values].map(|values| values.chunks(sampler.batch.values.len()));
                for (sample_index, (sample, pooled_sample)) in (first_sample..).zip(samples.zip(pooled_samples)) {
                    let get_prediction = |row, offset| [pooled_sample[get_cell(row, offset)], 0.0];
                    for estimate in sensor.estimate_gaps_with(readings, &raw.sequences, &cycles[index], get_prediction)
                    {
                        values[estimate.row] = sensor.decode_value(&estimate);
                    }
                    if let Some(Some(calibrator)) = calibrators.get(index) {
                        let get_score = |row| sampler.compute_normal_score(get_cell(row, 0), sample[get_cell(row, 0)]);
                        calibrator.calibrate(&mut values, |row| get_score(row).unwrap_or(0.0), &mut context.rng);
                    }
                    for (row, value) in (sample_index * rows.len()..).zip(raw_rows.iter().map(|&row| values[row])) {
                        if (is_unconditional && !sensor.is_action || column.values[row].is_nan()) && value.is_finite() {
                            (column.values[row], column.statuses[row]) = (value, CellStatus::Filled);
                        }
                    }
                }
            }
        }

        let mut summary = create_summary(&aligned, context.devices.get_used_device());
        (summary.networks, summary.inserted_row_count) = (prepared.networks.clone(), output.count_inserted_rows());
        for (summary, column) in summary.columns.iter_mut().zip(&output.columns) {
            summary.filled_count = column.count_cells(CellStatus::Filled);
        }
        let sample_indices =
            (1..=total_count as u32).flat_map(|index| std::iter::repeat_n(index, rows.len())).collect();
        Ok((Output { covers_input_rows: false, sample_indices: Some(sample_indices), ..output }, summary))
    })
    .await
}

/// Returns the end of each series: its `step_count` of `rows`, after `history_row_count` rows of context.
fn select_tails(grid: &Grid, rows: &[RowRef], step_count: usize, history_row_count: usize) -> Vec<Span> {
    let select_tail = |series_rows: &[RowRef]| {
        let sequence = grid.sequences[find_span_index(&grid.sequences, series_rows[series_rows.len() - 1].get_slot())];
        Span { start: series_rows[0].get_slot().saturating_sub(history_row_count).max(sequence.start), ..sequence }
    };
    rows.chunks(step_count).map(select_tail).collect()
}

/// Masks all but what no model can sample: each counter's initial value, each constant's value, and the actions.
fn mask_observations(raw: &mut RawSequences, sensors: &[Sensor]) {
    for (column, sensor) in raw.columns.iter_mut().zip(sensors).filter(|(_, sensor)| !sensor.is_action) {
        for &rows in &raw.sequences {
            let first_reading = column[rows].iter().copied().find(|value| !value.is_nan());
            column[rows].fill(f64::NAN);
            column[rows.start] =
                first_reading.filter(|_| matches!(sensor.kind, Kind::Counter | Kind::Constant)).unwrap_or(f64::NAN);
        }
    }
}
