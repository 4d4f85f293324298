//! Builds common options, and runs tasks with them.

use gapweave_core::*;
use pollster::block_on;

use crate::{assertions::assert_fill_invariants, fixtures::create_frame};

pub fn options_with_family(family: Family, epoch_count: usize) -> TrainOptions {
    TrainOptions { family, ..options_with_epochs(epoch_count) }
}

pub fn options_with_epochs(epoch_count: usize) -> TrainOptions {
    TrainOptions { epochs: Some(epoch_count), ..TrainOptions::default() }
}

pub fn options_with_paper_preset(family: Family, epoch_count: usize) -> TrainOptions {
    TrainOptions { preset: Preset::Paper, ..options_with_family(family, epoch_count) }
}

pub fn options_with_fast_effort() -> RunOptions {
    RunOptions { effort: Effort::Fast, ..RunOptions::default() }
}

/// Requests 90% prediction intervals.
pub fn options_with_intervals() -> FillOptions {
    FillOptions { intervals: Some(0.9), ..FillOptions::default() }
}

pub fn options_with_method(method: Method) -> FillOptions {
    FillOptions { method, ..FillOptions::default() }
}

/// Runs [`fill`], and checks its output with [`assert_fill_invariants`].
pub fn fill_and_check(
    frame: &Frame,
    model: Option<&Model>,
    options: &FillOptions,
    run_options: &RunOptions,
) -> Result<(Output, Summary)> {
    let (output, summary) = block_on(fill(frame, model, options, run_options, &mut |_| {}))?;
    assert_fill_invariants(frame, options, &output);
    Ok((output, summary))
}

/// Fills `frame` with a trained `model` and the default run options.
pub fn fill_with_model(frame: &Frame, model: &Model, options: &FillOptions) -> Output {
    fill_and_check(frame, Some(model), options, &RunOptions::default()).unwrap().0
}

/// Fills `columns` with 90% prediction intervals, at the default effort.
pub fn fill_columns(columns: &[Vec<f64>]) -> (Output, Summary) {
    fill_and_check(&create_frame(columns), None, &options_with_intervals(), &RunOptions::default()).unwrap()
}

pub fn train_model(frame: &Frame, options: &TrainOptions) -> Model {
    Model::fit(frame, options, &RunOptions::default()).unwrap().0
}

/// Scores `frame` with the default options.
pub fn score_frame(frame: &Frame, model: Option<&Model>) -> (Output, Summary) {
    block_on(score(frame, model, &ScoreOptions::default(), &RunOptions::default(), &mut |_| {})).unwrap()
}

/// Requests `particle_count` particles, except for the family `kalman`, which rejects the option.
pub fn options_with_particles(model: &Model, particle_count: usize) -> ScoreOptions {
    let has_exact_likelihood = model.metadata()["model"]["state_space"]["dynamics"]["family"] == "kalman";
    ScoreOptions { particles: (!has_exact_likelihood).then_some(particle_count) }
}

/// Evaluates one trained `model` on `frame`, with the default evaluation options.
pub fn evaluate_model(frame: &Frame, model: &Model, run_options: &RunOptions) -> Result<Evaluation> {
    let models = [("model".to_owned(), model)];
    block_on(evaluate(frame, None, &models, &EvaluateOptions::default(), run_options, &mut |_| {}))
}
