//! Each row's log-likelihood given the previous rows, and each reading's z-score.

use crate::{
    data::{Frame, Kind, Output, SequenceBatch, Summary, find_span_index, sensors_by_channel, with_channel_offsets},
    error::Result,
    model::{Model, report_not_finite},
    models::density::RowScores,
    options::{RunOptions, apply_invalid_rules},
    runtime::{Progress, Stage, TaskContext},
};
use gapweave_compute::create_span;

use super::{
    aligned::AlignedFrame,
    model_source::{PreparedModel, align_frame, build_grid},
    options::{FitTarget, ScoreOptions},
    summary::create_summary,
};

const ELBO_COLUMN: &str = "log_likelihood_bound";

/// Scores the rows of `frame`. Without a `model`, it fits one on `frame` first.
pub async fn score(
    frame: &Frame,
    model: Option<&Model>,
    options: &ScoreOptions,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Output, Summary)> {
    options.validate(model, run)?;
    let frame = &*apply_invalid_rules(frame, &run.invalid)?;
    TaskContext::run(run, on_progress, async |context| {
        let mut aligned = align_frame(frame, build_grid(frame, model, run)?, model, run)?;
        let PreparedModel { model, networks, .. } =
            PreparedModel::get_or_fit(model, &mut aligned, FitTarget::Score, context).await?;
        // The model has not learned from the rejected readings, but it scores them.
        aligned.restore_rejections();
        context.begin_stage(Stage::SCORING)?;
        let mut batch = aligned.select_all().standardize(&aligned.schema.sensors);
        // A constant has no density, and an action is not predicted. A constant's gaps are known, and need no
        // particles.
        let channel_sensors = sensors_by_channel(&aligned.schema.sensors);
        let channel_mask: Vec<_> = channel_sensors.iter().map(|sensor| sensor.is_predicted()).collect();
        let cells = batch.values.iter_mut().zip(channel_sensors.iter().cycle());
        cells.filter(|(_, sensor)| sensor.kind == Kind::Constant).for_each(|(value, _)| *value = 0.0);

        let scores = model.get_density_model()?.score(&batch, &channel_mask, options.particles, context).await?;
        if !scores.log_densities.iter().chain(scores.elbo_terms.iter().flatten()).all(|value| value.is_finite()) {
            return Err(report_not_finite("a row's log-likelihood"));
        }
        let output = build_output(&scores, &aligned, &batch);
        let log_likelihood = output.log_likelihood.as_deref().and_then(compute_mean_score);
        let elbo = output.extra_columns.first().and_then(|(_, terms)| compute_mean_score(terms));
        Ok((
            output,
            Summary { networks, log_likelihood, elbo, ..create_summary(&aligned, context.devices.get_used_device()) },
        ))
    })
    .await
}

/// Converts `scores`, which are by slot and in standardised units, to the frame's rows and units.
fn build_output(scores: &RowScores, aligned: &AlignedFrame, batch: &SequenceBatch) -> Output {
    let AlignedFrame { frame, grid, .. } = aligned;
    let rows = grid.list_row_refs(frame).into_iter().map(|row| (row.get_slot(), grid.resolve_row(frame, row)));
    let (slots, rows): (Vec<_>, Vec<_>) = rows.filter(|(_, row)| !row.is_inserted).unzip();
    let mut output = Output::from_frame(frame, rows);
    let (mut log_jacobians, mut has_reading) = (vec![0.0; slots.len()], vec![false; slots.len()]);
    for (sensor_index, (sensor, first_channel)) in with_channel_offsets(&aligned.schema.sensors).enumerate() {
        let Some(column) = aligned.column_indices[sensor_index].map(|index| &mut output.columns[index]) else {
            continue;
        };
        let mut z_scores = vec![f64::NAN; slots.len()];
        let constant_log_derivative =
            sensor.scaler.transform.is_none().then(|| sensor.scaler.inverse_derivative(0.0).ln());
        let compute_log_derivative = |cell: usize| {
            let get_log_gain = |_| {
                let sequence_index = find_span_index(&grid.sequences, cell / batch.channel_count);
                aligned.series_scales.get(sensor_index, sequence_index).gain.ln()
            };
            constant_log_derivative.unwrap_or_else(|| sensor.scaler.inverse_derivative(batch.values[cell]).ln())
                + sensor.series_prior.map_or(0.0, get_log_gain)
        };
        for (row, &slot) in slots.iter().enumerate() {
            let cells = create_span(slot * batch.channel_count + first_channel, sensor.channel_count()).into_iter();
            let scored_cells = cells.filter(|&cell| sensor.is_predicted() && !batch.values[cell].is_nan());
            if sensor.has_unit_density() {
                log_jacobians[row] -= scored_cells.clone().map(compute_log_derivative).sum::<f64>();
            }
            if !column.values[row].is_nan() {
                let max_z_score = scored_cells.map(|cell| f64::from(scores.z_scores[cell])).reduce(f64::max);
                let z_score = max_z_score.unwrap_or_else(|| sensor.get_degenerate_z_score(column.values[row]));
                z_scores[row] = (100.0 * z_score).round() / 100.0;
                has_reading[row] |= !sensor.is_action;
            }
        }
        column.z_scores = Some(z_scores);
    }
    let convert_scores = |slot_scores: &[f64]| -> Vec<f64> {
        let convert = |row: usize| ((slot_scores[slots[row]] + log_jacobians[row]) * 1e4).round() / 1e4;
        (0..slots.len()).map(|row| if has_reading[row] { convert(row) } else { f64::NAN }).collect()
    };
    output.log_likelihood = Some(convert_scores(&scores.log_densities));
    output.extra_columns.extend(scores.elbo_terms.as_deref().map(|terms| (ELBO_COLUMN.into(), convert_scores(terms))));
    output
}

/// The mean over the rows that have a score, if there are any.
fn compute_mean_score(scores: &[f64]) -> Option<f64> {
    let scored = scores.iter().filter(|score| !score.is_nan());
    Some(scored.clone().sum::<f64>() / scored.count() as f64).filter(|mean| mean.is_finite())
}
