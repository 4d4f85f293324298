//! Runs an evaluation.

use std::borrow::Cow;

use serde::Serialize;

use super::{
    EvaluateOptions, Metrics,
    splits::{MIN_TEST_ROW_COUNT, mask_trajectories, split_into_windows, split_train_test},
    test_set::{MaskedTask, TestSet, aggregate_readings},
};
use crate::{
    data::Frame,
    error::{Error, Result},
    model::Model,
    models::registry::Method,
    options::{Effort, Family, Preset, RunOptions, TrainOptions, format_value},
    pipeline::{
        fill::fill_with_source,
        fit::{preprocess, train},
        model_source::{ModelSource, PreparedModel, align_frame, build_grid},
        options::{FillOptions, FitTarget, ScoreOptions},
        score::score,
    },
    runtime::{Progress, TaskContext},
};

/// The families that Dong et al. (2023) compare.
const REFERENCE_FAMILIES: [Family; 4] = [Family::Markov, Family::Point, Family::Gbn, Family::Mixture];

/// The results of an evaluation.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    /// The number of series or windows that were tested.
    pub series_count: usize,
    /// The columns that were tested.
    pub columns: Vec<String>,
    /// Linear interpolation, the VAR model, and then each model.
    pub results: Vec<ModelResult>,
}

/// The results of one model or baseline.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct ModelResult {
    /// The model's name.
    pub name: String,
    /// The errors with the last three rows of each series masked.
    pub trajectory: Metrics,
    /// The errors with half the columns masked in ten of the last twenty rows of each series.
    pub completion: Metrics,
    /// The log-likelihood of the standardised values, in nats per row, if the model has a density.
    pub log_likelihood: Option<f64>,
}

/// Tests the named `models` on `frame`.
///
/// With no models, it first trains the default model and the four families of Dong et al. (2023): on `training` or,
/// without it, on a part of `frame` that is then not tested.
pub async fn evaluate(
    frame: &Frame,
    training: Option<&Frame>,
    models: &[(String, &Model)],
    options: &EvaluateOptions,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Evaluation> {
    options.validate(!models.is_empty(), run)?;
    let frame = crate::options::apply_invalid_rules(frame, &run.invalid)?;
    let training = training.map(|frame| crate::options::apply_invalid_rules(frame, &run.invalid)).transpose()?;
    let run = &RunOptions { invalid: vec![], ..run.clone() };
    let (mut frame, mut training) = preprocess(&frame, training.as_deref(), &options.preparation)?;
    if models.is_empty() && training.is_none() {
        let (training_split, test_split) = split_train_test(&frame)?;
        if test_split.times.len() < MIN_TEST_ROW_COUNT {
            let row_count = test_split.times.len();
            return Err(Error::invalid_table(format!(
                "the test split has {row_count} rows; at least {MIN_TEST_ROW_COUNT} are required"
            )));
        }
        (training, frame) = (Some(Cow::Owned(training_split)), Cow::Owned(test_split));
    }
    let reference_models = match training.as_deref().filter(|_| models.is_empty()) {
        Some(training) => train_reference_models(training, options, run, on_progress).await?,
        None => vec![],
    };
    let models: Vec<_> =
        models.iter().cloned().chain(reference_models.iter().map(|(name, model)| (name.clone(), model))).collect();
    let test_set = TestSet::new(&frame, training.as_deref(), &models, options, run)?;

    let var_model = match models.iter().find(|(_, model)| model.get_var_model().is_some()) {
        Some((_, model)) => model.without_density_methods(),
        None => {
            // Without a training table, the baseline is fitted on the cells that neither task masks.
            let unmasked = mask_trajectories(&test_set.completion.frame, &test_set.series);
            fit_var_baseline(training.as_deref().unwrap_or(&unmasked), run, on_progress).await?
        }
    };
    let baselines = [("linear interpolation", &var_model, Method::Interpolation), ("VAR", &var_model, Method::Var)];
    // A trained model rejects `kinds` and `effort`, and its scores also reject `bounds`.
    let fill_run = RunOptions { kinds: vec![], effort: Effort::Default, ..run.clone() };
    let score_run = RunOptions { bounds: vec![], ..fill_run.clone() };
    let mut results = vec![];
    for (name, model, method) in
        baselines.into_iter().chain(models.iter().map(|(name, model)| (&name[..], *model, Method::Auto)))
    {
        let mut run_task = async |task: &MaskedTask| {
            let options = FillOptions { method, ..FillOptions::default() };
            let (filled, _) =
                fill_with_source(&task.frame, ModelSource::Uncalibrated(model), &options, &fill_run, on_progress)
                    .await?;
            test_set.compute_metrics(task, &filled)
        };
        let (trajectory, completion) = (run_task(&test_set.trajectory).await?, run_task(&test_set.completion).await?);
        let mut log_likelihood = None;
        if method != Method::Interpolation && model.get_density_model().is_ok() {
            let frame = test_set.select_scored_columns(model);
            let (scored, _) = score(&frame, Some(model), &ScoreOptions::default(), &score_run, on_progress).await?;
            log_likelihood = test_set.compute_log_likelihood(model, &scored);
        }
        results.push(ModelResult { name: name.into(), trajectory, completion, log_likelihood });
    }
    let columns = test_set.sensors.into_iter().map(|(sensor, _)| sensor.name).collect();
    Ok(Evaluation { series_count: test_set.series.len(), columns, results })
}

async fn fit_var_baseline(frame: &Frame, run: &RunOptions, on_progress: &mut dyn FnMut(Progress)) -> Result<Model> {
    TaskContext::run(run, on_progress, async |context| {
        let mut aligned = align_frame(frame, build_grid(frame, None, run)?, None, run)?;
        Ok(PreparedModel::get_or_fit(None, &mut aligned, FitTarget::Fill(Method::Var), context)
            .await?
            .model
            .into_owned())
    })
    .await
}

async fn train_reference_models(
    training: &Frame,
    &EvaluateOptions { window, epochs, restarts, trials, .. }: &EvaluateOptions,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Vec<(String, Model)>> {
    let default_options = TrainOptions { epochs, restarts, ..TrainOptions::default() };
    let (windows, _) =
        split_into_windows(training, window, usize::MAX, |column, grid| aggregate_readings(column, grid, &[], run))?;
    // The paper preset has fixed hyperparameters, and models every column as continuous.
    let paper_run = RunOptions { kinds: vec![], effort: Effort::Default, ..run.clone() };
    let mut models = vec![];
    for family in REFERENCE_FAMILIES {
        let options = TrainOptions { family, preset: Preset::Paper, trials, ..default_options.clone() };
        let (model, _) = train(&windows, None, &options, &paper_run, None, on_progress).await?;
        models.push((format!("paper {}", format_value(family)), model));
    }
    models.push(("default".into(), train(training, None, &default_options, run, None, on_progress).await?.0));
    Ok(models)
}
