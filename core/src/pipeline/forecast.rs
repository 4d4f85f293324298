//! Forecasts, which are fills of the rows after the end of each series.

use crate::{
    data::{Aggregation, Frame, Grid, Output, RowRef, SlotKind, Summary, find_gaps},
    error::{Error, Result},
    limits,
    model::{ImputeRequest, Model},
    models::registry::Method,
    options::{RunOptions, apply_invalid_rules, check_range},
    runtime::{Progress, TaskContext},
};
use gapweave_compute::{Span, get_length, sort};
use serde::Deserialize;

use super::{
    calibration::{CalibrationGoal, CalibrationRequest},
    fill::{fill_rows, find_requested_slots},
    model_source::{ModelSource, PreparedModel, align_frame, build_grid},
    options::{FillOptions, FitTarget},
    plan::Plan,
};

const MAX_PLAN_COUNT: usize = 16;

/// The options of forecasting.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(deny_unknown_fields)]
pub struct ForecastOptions {
    /// The number of rows to forecast
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub steps: usize,
    /// Add prediction intervals with this coverage, such as 0.9
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    #[serde(default)]
    pub intervals: Option<f64>,
    /// The forecasting method
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    #[serde(default)]
    pub method: Method,
    /// Add the latent state of a state-space model, as columns
    #[cfg_attr(feature = "clap", arg(long))]
    #[serde(default)]
    pub states: bool,
    /// The future values of the actions. Each plan gets its own forecast.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(default)]
    pub plans: Vec<Plan>,
}

/// Forecasts the next rows of each series. Without a `model`, it fits one on `frame` first.
///
/// Trailing rows that have only some columns count as forecast rows, and their readings inform the other columns.
/// With several plans, the output has the rows of each in turn, numbered in the column `plan`.
pub async fn forecast(
    frame: &Frame,
    model: Option<&Model>,
    options: &ForecastOptions,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Output, Summary)> {
    let ForecastOptions { steps, intervals, method, states, ref plans } = *options;
    if plans.len() > MAX_PLAN_COUNT {
        let message = format!("the plan count {} exceeds the maximum of {MAX_PLAN_COUNT}", plans.len());
        return Err(Error::invalid_option(message).with_option("plan"));
    }
    let mut run = run.clone();
    if model.is_none() {
        run.actions.extend(plans.iter().flat_map(|plan| &plan.actions).map(|action| action.column.clone()));
    }
    let frame = &*apply_invalid_rules(frame, &run.invalid)?;
    let (grid, rows) = extend_grid(frame, model, steps, &run)?;
    let options = FillOptions { intervals, method, states, ..FillOptions::default() };
    let (output, summary) = TaskContext::run(&run, on_progress, async |context| {
        let mut aligned = align_frame(frame, grid.clone(), model, &run)?;
        if plans.is_empty() {
            return fill_rows(aligned, &rows, ModelSource::Given(model), &options, context).await;
        }
        // An invalid plan is rejected before any training.
        plans.iter().try_for_each(|plan| plan.apply(&mut aligned.clone(), &rows, steps))?;
        let is_requested = &find_requested_slots(&aligned, &rows, &aligned.column_indices);
        let impute = ImputeRequest { method, ..ImputeRequest::default() };
        let request = CalibrationRequest { goal: CalibrationGoal::Intervals, impute, is_requested };
        let prepared = PreparedModel::new(model, &mut aligned, FitTarget::Fill(method), request, context).await?;
        let (seed, mut results) = (context.rng.u64(..), vec![]);
        for (plan_number, plan) in (1..).zip(plans) {
            // With common random numbers, the forecasts differ only by their plans.
            context.rng.seed(seed);
            let mut aligned = aligned.clone();
            plan.apply(&mut aligned, &rows, steps)?;
            let (mut output, summary) =
                fill_rows(aligned, &rows, ModelSource::Prepared(&prepared), &options, context).await?;
            output
                .extra_columns
                .extend((plans.len() > 1).then(|| ("plan".into(), vec![f64::from(plan_number); rows.len()])));
            results.push((output, summary));
        }
        Ok(results.into_iter().reduce(concat_results).expect("there is a plan"))
    })
    .await?;
    Ok((Output { covers_input_rows: false, ..output }, summary))
}

fn concat_results(
    (mut output, mut summary): (Output, Summary),
    (next_output, next): (Output, Summary),
) -> (Output, Summary) {
    output.append(next_output);
    summary.inserted_row_count += next.inserted_row_count;
    summary.columns.iter_mut().zip(next.columns).for_each(|(column, next)| column.filled_count += next.filled_count);
    (output, summary)
}

/// Builds the grid with `step_count` forecast rows at the end of each series. Also returns those rows.
pub(super) fn extend_grid(
    frame: &Frame,
    model: Option<&Model>,
    step_count: usize,
    run: &RunOptions,
) -> Result<(Grid, Vec<RowRef>)> {
    check_range("steps", Some(step_count), 1..=limits::MAX_STEP_COUNT)?;
    let mut grid = build_grid(frame, model, run)?;
    let slot_count = grid.slots.len().saturating_add(step_count.saturating_mul(grid.last_sequence_indices.len()));
    limits::check_slot_count(slot_count, frame.times.len(), frame.columns.len())?;

    // An action may be logged only when it changes, so its trailing gap does not mark the end of a series.
    let model_actions = model.iter().flat_map(|model| &model.schema.sensors).filter(|sensor| sensor.is_action);
    let action_names = model_actions.map(|sensor| &sensor.name).chain(&run.actions);
    let action_indices: Vec<_> = action_names.filter_map(|name| frame.find_column(name).ok()).collect();
    let columns: Vec<_> = (0..frame.columns.len())
        .filter(|index| !action_indices.contains(index))
        .map(|index| grid.aggregate(&frame.columns[index].values, Aggregation::Last))
        .collect();
    let existing_counts: Vec<_> = grid
        .last_sequence_indices
        .iter()
        .map(|&index| count_future_rows(&columns, grid.sequences[index], step_count))
        .collect();
    let is_row = |grid: &Grid, slot: usize| grid.slots[slot].kind != SlotKind::Padding;
    let existing_counts: Vec<_> = (grid.last_sequence_indices.iter().zip(existing_counts))
        .map(|(&index, count)| {
            grid.sequences[index].into_iter().rev().take(count).filter(|&slot| is_row(&grid, slot)).count()
        })
        .collect();
    let new_counts: Vec<_> = existing_counts.iter().map(|&count| step_count.saturating_sub(count)).collect();
    grid.extend(&new_counts, |slot_count| {
        limits::check_slot_count(slot_count, frame.times.len(), frame.columns.len())
    })?;
    let mut rows = vec![];
    for (&index, existing_count) in grid.last_sequence_indices.iter().zip(existing_counts) {
        let slots: Vec<_> = grid.sequences[index].into_iter().filter(|&slot| is_row(&grid, slot)).collect();
        let future_slots = &slots[slots.len() - existing_count.max(step_count)..][..step_count];
        rows.extend(future_slots.iter().map(|&slot| grid.get_row_ref(slot)));
    }
    Ok((grid, rows))
}

/// Counts the trailing rows of `sequence` that are already in the future: those with no reading, those after most
/// columns have stopped, or those after one column has stopped for longer than its usual gap, up to `step_count`.
fn count_future_rows(columns: &[Vec<f64>], sequence: Span, step_count: usize) -> usize {
    let (mut blank_count, mut stopped_lengths) = (None::<usize>, vec![]);
    for column in columns.iter().filter(|column| column[sequence].iter().any(|value| !value.is_nan())) {
        let mut gaps: Vec<_> = find_gaps(&[sequence], |slot| column[slot].is_nan()).map(|gap| gap.rows).collect();
        let trailing_length = gaps.pop_if(|rows| rows.end == sequence.end).map_or(0, get_length);
        sort::sort_by_key(&mut gaps, |&rows| get_length(rows));
        let is_usual =
            gaps.get(gaps.len() * 3 / 4).is_some_and(|&upper_quartile| trailing_length <= get_length(upper_quartile));
        blank_count = Some(blank_count.map_or(trailing_length, |count| count.min(trailing_length)));
        stopped_lengths.push(if is_usual { 0 } else { trailing_length });
    }
    sort::sort_ascending(&mut stopped_lengths);
    let median_length = stopped_lengths.get(stopped_lengths.len().saturating_sub(1) / 2).copied();
    let max_length_in_horizon = stopped_lengths.iter().copied().rfind(|&length| length <= step_count);
    blank_count.max(median_length).max(max_length_in_horizon).unwrap_or(0)
}
