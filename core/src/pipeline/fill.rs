//! Fills the gaps of a frame.

use crate::{
    data::{CalendarDuration, CellStatus, Frame, Grid, Output, OutputColumn, RowRef, SkipReason, Summary, find_gaps},
    error::Result,
    model::{ImputeRequest, Model},
    options::{RunOptions, apply_invalid_rules},
    runtime::{LocalBoxFuture, Progress, TaskContext},
};
use gapweave_compute::{Span, parallel};

use super::{
    aligned::AlignedFrame,
    calibration::{CalibrationGoal, CalibrationRequest},
    estimates::GapEstimates,
    faults::{confirm_candidates, mask_candidates},
    fill_column::ColumnFiller,
    history::{OwnRows, prepend_history},
    model_source::{ModelSource, PreparedModel, align_frame, build_grid},
    options::{FillEstimate, FillOptions, FitTarget},
    record_types::find_unused_spans,
    stations::StationPivot,
    summary::create_summary,
};

/// Fills the gaps of `frame`, and inserts its missing rows. Without a `model`, it fits one on `frame` first.
///
/// Readings are returned unchanged, unless [`FillOptions::repair`] or [`RunOptions::invalid`] is set.
pub async fn fill(
    frame: &Frame,
    model: Option<&Model>,
    options: &FillOptions,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Output, Summary)> {
    fill_with_source(frame, ModelSource::Given(model), options, run, on_progress).await
}

pub(super) async fn fill_with_source(
    frame: &Frame,
    source: ModelSource<'_>,
    options: &FillOptions,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Output, Summary)> {
    let combined = options.history.as_ref().map(|history| prepend_history(frame, history)).transpose()?;
    let input = &*apply_invalid_rules(combined.as_ref().unwrap_or(frame), &run.invalid)?;
    TaskContext::run(run, on_progress, async |context| {
        let grid = build_grid(input, source.get_model(), run)?;
        let mut rows = grid.list_row_refs(input);
        let own_rows = combined.as_ref().map(|_| OwnRows::new(frame, input, &grid)).transpose()?;
        own_rows.iter().for_each(|own_rows| rows.retain(|&row| own_rows.contains(grid.resolve_row(input, row))));
        let aligned = align_frame(input, grid, source.get_model(), run)?;
        let pivot = source.get_model().is_none().then(|| StationPivot::detect(input, &aligned.grid, options, run));
        let (output, summary) = match pivot.flatten() {
            Some(pivot) => fill_stations(&pivot, aligned, &rows, options, run, context).await?,
            None => fill_rows(aligned, &rows, source, options, context).await?,
        };
        Ok(match own_rows {
            Some(own_rows) => own_rows.select(frame, input, &output, summary),
            None => (output, summary),
        })
    })
    .await
}

/// Fills `rows` of `aligned` with a model that is fitted on its `pivot`, if that lowers the error.
async fn fill_stations(
    pivot: &StationPivot,
    aligned: AlignedFrame<'_>,
    rows: &[RowRef],
    options: &FillOptions,
    run: &RunOptions,
    context: &mut TaskContext<'_>,
) -> Result<(Output, Summary)> {
    options.validate(None, &aligned.schema, context.effort)?;
    select_columns(&aligned, &options.columns)?;
    let (wide_options, run) = pivot.expand_options(aligned.frame, options, run);
    let wide = align_frame(&pivot.frame, build_grid(&pivot.frame, None, &run)?, None, &run)?;
    let rng = context.rng.clone();
    let is_pivoted = pivot.lowers_error(&aligned, &wide, context).await?;
    // The result is then that of the same table in the selected layout.
    context.rng = rng;
    if !is_pivoted {
        return fill_rows(aligned, rows, ModelSource::Given(None), options, context).await;
    }
    let summary = create_summary(&aligned, context.devices.get_used_device());
    let AlignedFrame { frame, grid, .. } = { aligned };
    let wide_rows = wide.grid.list_row_refs(&pivot.frame);
    let wide_fill = fill_rows(wide, &wide_rows, ModelSource::Given(None), &wide_options, context).await?;
    Ok(pivot.unpivot(wide_fill, frame, &grid, rows, summary))
}

/// Fills `rows` of `aligned`, and returns only those.
pub(super) fn fill_rows<'a>(
    mut aligned: AlignedFrame<'a>,
    rows: &'a [RowRef],
    source: ModelSource<'a>,
    options: &'a FillOptions,
    context: &'a mut TaskContext<'_>,
) -> LocalBoxFuture<'a, Result<(Output, Summary)>> {
    Box::pin(async move {
        options.validate(source.get_model(), &aligned.schema, context.effort)?;
        let parse_duration = |text: &String| {
            CalendarDuration::parse(text, aligned.grid.time_kind).map_err(|error| error.with_option("max-gap"))
        };
        let max_gap = options.max_gap.as_ref().map(parse_duration).transpose()?;
        let selected_columns = select_columns(&aligned, &options.columns)?;
        let mut summary = create_summary(&aligned, context.devices.get_used_device());
        let candidates = match options.repair {
            true => mask_candidates(&mut aligned, &|sensor| selected_columns[sensor].is_some()),
            false => vec![],
        };
        let is_requested = &find_requested_slots(&aligned, rows, &selected_columns);

        let impute = ImputeRequest {
            method: options.method,
            iterations: options.iterations,
            includes_states: options.states,
            skips_iterative: false,
        };
        let goal = match (source, options.estimate) {
            (ModelSource::Uncalibrated(_), _) => CalibrationGoal::Stored,
            (_, FillEstimate::Median) => CalibrationGoal::Intervals,
            (_, FillEstimate::Mean) => CalibrationGoal::Totals,
        };
        let mut own_model = None;
        let prepared = match source {
            ModelSource::Prepared(prepared) => Some(prepared),
            _ if options.states || is_requested.contains(&true) => {
                let (target, request) =
                    (FitTarget::Fill(options.method), CalibrationRequest { goal, impute, is_requested });
                Some(
                    &*own_model
                        .insert(PreparedModel::new(source.get_model(), &mut aligned, target, request, context).await?),
                )
            }
            _ => None,
        };
        let (mut estimates, mut faults, mut extra_columns) = (None, vec![], vec![]);
        if let Some(prepared) = prepared {
            let estimates =
                estimates.insert(GapEstimates::compute(prepared, &aligned, is_requested, impute, context).await?);
            if !candidates.is_empty() {
                faults = confirm_candidates(&candidates, &mut aligned, estimates);
                // The restored readings inform the gaps next to them.
                *estimates = GapEstimates::compute(prepared, &aligned, is_requested, impute, context).await?;
            }
            prepared.describe(&mut summary);
            extra_columns = build_state_columns(&estimates.predictions.states, aligned.grid.slots.len(), rows);
        }

        // To limit a large table's peak memory, the grid, each sensor's readings and the predictions are each freed as
        // soon as the output no longer needs them.
        let AlignedFrame { frame, grid, schema, readings, .. } = aligned;
        let unused_spans = if source.get_model().is_none() { find_unused_spans(&grid, &readings) } else { vec![] };
        let skipped_gaps = readings
            .iter()
            .map(|readings| max_gap.map_or_default(|max_gap| find_long_gaps(&grid, readings, max_gap)))
            .collect();
        let iter_rows = grid.into_rows(frame, rows);
        let mut column_inputs: Vec<_> = frame.columns.iter().map(|_| None).collect();
        for (sensor, (column_index, readings)) in selected_columns.into_iter().zip(readings).enumerate() {
            if let Some(column_index) = column_index {
                column_inputs[column_index] = Some((sensor, readings));
            }
        }
        let report = prepared.and_then(|prepared| prepared.model.get_report(options.method));
        let multipliers =
            options.intervals.zip(report).map(|(coverage, report)| report.calibration.compute_multipliers(coverage));
        let filler = ColumnFiller {
            sensors: &schema.sensors,
            rows,
            is_requested,
            estimates,
            multipliers,
            skipped_gaps,
            unused_spans,
            faults,
            options,
        };
        let columns = parallel::map(
            column_inputs.into_iter().zip(&frame.columns).zip(&mut summary.columns),
            |((input, source), summary)| {
                let mut column = OutputColumn::from_column(source, iter_rows());
                match input {
                    Some((sensor, readings)) => filler.fill_column(sensor, &readings, &mut column, summary),
                    None => _ = summary.skip_reason.get_or_insert(SkipReason::NotSelected),
                }
                summary.filled_count = column.count_cells(CellStatus::Filled);
                summary.repaired_count = column.count_cells(CellStatus::Repaired);
                column
            },
        );
        drop(filler);
        let output = Output { extra_columns, ..Output::new(columns, iter_rows().collect()) };
        summary.inserted_row_count = output.count_inserted_rows();
        summary.device = context.devices.get_used_device();
        Ok((output, summary))
    })
}

/// For each sensor, returns its column's index if `names` lists that column or is empty.
fn select_columns(aligned: &AlignedFrame, names: &[String]) -> Result<Vec<Option<usize>>> {
    let find_column = |name: &String| aligned.frame.find_column(name).map_err(|error| error.with_option("columns"));
    let named_indices: Vec<_> = names.iter().map(find_column).collect::<Result<_>>()?;
    let is_selected = |index: &usize| named_indices.is_empty() || named_indices.contains(index);
    Ok(aligned.column_indices.iter().map(|index| index.filter(is_selected)).collect())
}

/// Returns whether each slot is among `rows`, and lacks the reading of a selected sensor.
pub(super) fn find_requested_slots(
    aligned: &AlignedFrame,
    rows: &[RowRef],
    selected_columns: &[Option<usize>],
) -> Vec<bool> {
    let mut is_requested = vec![false; aligned.grid.slots.len()];
    for (_, readings) in selected_columns.iter().zip(&aligned.readings).filter(|(column, _)| column.is_some()) {
        rows.iter().for_each(|row| is_requested[row.get_slot()] |= readings[row.get_slot()].is_nan());
    }
    is_requested
}

/// Converts `states`, which has a row for each of `slot_count` slots, to the columns `state_1`, `state_2` and so on.
fn build_state_columns(states: &[f32], slot_count: usize, rows: &[RowRef]) -> Vec<(String, Vec<f64>)> {
    let state_size = states.len() / slot_count;
    let build_column = |index: usize| {
        let values =
            rows.iter().map(|row| (1e4 * f64::from(states[row.get_slot() * state_size + index])).round() / 1e4);
        (format!("state_{}", index + 1), values.collect())
    };
    (0..state_size).map(build_column).collect()
}

/// Returns the slots of each gap of `readings` that lasts longer than `max_gap`.
fn find_long_gaps(grid: &Grid, readings: &[f64], max_gap: CalendarDuration) -> Vec<Span> {
    let is_long = |&slots: &Span| {
        let period = grid.get_period(slots);
        period.end > max_gap.add_to(period.start)
    };
    find_gaps(&grid.sequences, |slot| readings[slot].is_nan()).map(|gap| gap.rows).filter(is_long).collect()
}
