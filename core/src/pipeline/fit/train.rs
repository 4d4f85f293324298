//! Trains a model to save.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{
    data::{Column, ColumnSummary, Frame, SkipReason, Summary},
    error::{Error, Result},
    model::Model,
    options::{RunOptions, TrainOptions, apply_invalid_rules, reject_options_if},
    pipeline::{
        aligned::AlignedFrame,
        options::FitTarget,
        summary::{add_training_metrics, create_summary},
    },
    runtime::{Progress, TaskContext},
    training::{Checkpoint, CheckpointStore},
};
use gapweave_compute::DeviceChoice;

use super::{
    execute::{Fit, fit_model},
    preprocess::preprocess,
    schema::infer_schema,
};

/// Trains a model on `frame`, which may have gaps. The model is validated on `validation` or, without it, on a holdout
/// of `frame`.
///
/// With `checkpoints`, training resumes from the store's last checkpoint, and saves more as it goes.
pub async fn train(
    frame: &Frame,
    validation: Option<&Frame>,
    options: &TrainOptions,
    run: &RunOptions,
    checkpoints: Option<&dyn CheckpointStore>,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Model, Summary)> {
    options.validate()?;
    reject_options_if(
        validation.is_some(),
        &[("holdout", options.holdout.is_some())],
        "training with --validation, which replaces the holdout",
    )?;
    let input_columns = &frame.columns;
    let frame = apply_invalid_rules(frame, &run.invalid)?;
    let validation = validation.map(|frame| apply_invalid_rules(frame, &run.invalid)).transpose()?;
    let (frame, validation) = preprocess(&frame, validation.as_deref(), &options.preparation)?;
    let aligned = infer_schema(&frame, options.build_grid(&frame)?, options, run)?;
    let select_validation = |frame| {
        Ok(AlignedFrame::align_to_schema(
            frame,
            aligned.schema.build_grid(frame)?,
            &aligned.schema,
            &run.bounds,
            !options.is_standalone_autoregressive(),
        )?
        .select_all())
    };
    let validation_sequences = validation.as_deref().map(select_validation).transpose();
    let validation_sequences =
        validation_sequences.map_err(|error: Error| Error { is_in_validation_table: true, ..error })?;

    TaskContext::run(run, on_progress, async |context| {
        let frames = std::iter::once(&*frame).chain(validation.as_deref());
        let checkpoint = checkpoints.map(|store| Checkpoint::open(store, compute_fingerprint(frames, options, run)));
        let mut checkpoint = checkpoint.transpose()?.unwrap_or_default();
        let Fit { model, networks, .. } = fit_model(
            &aligned,
            validation_sequences.as_ref(),
            FitTarget::SavedModel,
            options,
            &mut checkpoint,
            context,
        )
        .await?;

        let mut summary = Summary { networks, ..create_summary(&aligned, context.devices.get_used_device()) };
        add_training_metrics(&mut summary, &aligned, &model);
        for Column { name, .. } in
            input_columns.iter().filter(|column| frame.columns.iter().all(|kept| kept.name != column.name))
        {
            summary.columns.push(ColumnSummary {
                name: name.clone(),
                skip_reason: Some(SkipReason::Correlated),
                ..ColumnSummary::default()
            });
        }
        Ok((model, summary))
    })
    .await
}

/// Hashes everything that a training depends on. A checkpoint can be resumed on another device.
fn compute_fingerprint<'a>(frames: impl Iterator<Item = &'a Frame>, options: &TrainOptions, run: &RunOptions) -> u64 {
    let run = RunOptions { device: DeviceChoice::Auto, cancellation: Default::default(), ..run.clone() };
    let mut hasher = DefaultHasher::new();
    format!("{} {options:?} {run:?}", env!("CARGO_PKG_VERSION")).hash(&mut hasher);
    // These patterns have no `..`, so that a new field does not compile until it is hashed.
    for Frame { time_kind, times, series, columns, step, local_time } in frames {
        (*time_kind as u8, times, series, step, local_time, columns.len()).hash(&mut hasher);
        for Column { name, values, decimals, quality } in columns {
            (name, decimals, quality).hash(&mut hasher);
            values.iter().for_each(|value| hasher.write_u64(value.to_bits()));
        }
    }
    hasher.finish()
}
