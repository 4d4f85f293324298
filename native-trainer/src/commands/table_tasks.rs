//! `trainer fill`, `forecast`, `score`, `sample`, `aggregate` and `detect`, which write a table for each input table.

use std::{path::Path, process::ExitCode};

use gapweave_core::{FillOptions, ForecastOptions, Output, Summary};
use pollster::block_on;

use crate::{
    args::{AggregateArgs, DetectArgs, FillArgs, ForecastArgs, SampleArgs, ScoreArgs, TransformArgs},
    batch::{Batch, BatchItem},
    error::CliError,
    input::{self, InputTable},
    output, plan, progress,
    summary::SummaryFormat,
    summary_text,
    transform::{CompletedTransform, Task, TaskInput, TaskOutput, Transform, TransformOptions},
};

pub fn run_fill(args: FillArgs, summary_format: SummaryFormat) -> Result<ExitCode, CliError> {
    let FillArgs { options, history_path, report, transform_args } = args;
    let history = history_path.as_ref().map(|path| InputTable::read(path, &transform_args.read_options)).transpose()?;
    let transform_options = TransformOptions {
        report_path: report.as_deref(),
        interval_coverage: options.intervals,
        history_path: history_path.as_deref(),
        preserves_input: !options.repair && transform_args.run_options.invalid.is_empty(),
        ..Default::default()
    };
    let task = |TaskInput { table, model, interval_coverage, on_progress }: TaskInput| {
        let history = history.as_ref().map(|history| table.align_history(&history.table));
        let options = FillOptions { intervals: interval_coverage, history, ..options.clone() };
        block_on(gapweave_core::fill(table.frame(), model, &options, &transform_args.run_options, on_progress))
            .map(wrap_output)
    };
    run_task(&task, &transform_args, transform_options, summary_format)
}

pub fn run_forecast(args: ForecastArgs, summary_format: SummaryFormat) -> Result<ExitCode, CliError> {
    let ForecastArgs { mut options, plans, report, transform_args } = args;
    let read_plan = |argument: &String| plan::read_plan(argument, &transform_args.read_options);
    options.plans = plans.iter().map(read_plan).collect::<Result<_, _>>()?;
    let transform_options = TransformOptions {
        report_path: report.as_deref(),
        interval_coverage: options.intervals,
        plans: &plans,
        ..Default::default()
    };
    let task = |TaskInput { table, model, interval_coverage, on_progress }: TaskInput| {
        let options = ForecastOptions { intervals: interval_coverage, ..options.clone() };
        block_on(gapweave_core::forecast(table.frame(), model, &options, &transform_args.run_options, on_progress))
            .map(wrap_output)
    };
    run_task(&task, &transform_args, transform_options, summary_format)
}

pub fn run_score(args: ScoreArgs, summary_format: SummaryFormat) -> Result<ExitCode, CliError> {
    let ScoreArgs { options, transform_args } = args;
    let transform_options = TransformOptions { preserves_input: true, ..Default::default() };
    let task = |TaskInput { table, model, on_progress, .. }: TaskInput| {
        block_on(gapweave_core::score(table.frame(), model, &options, &transform_args.run_options, on_progress))
            .map(wrap_output)
    };
    run_task(&task, &transform_args, transform_options, summary_format)
}

pub fn run_sample(args: SampleArgs, summary_format: SummaryFormat) -> Result<ExitCode, CliError> {
    let SampleArgs { mut options, transform_args } = args;
    let mut transform_options = TransformOptions::default();
    // Without an input, `--steps` is the length of a template that is sampled unconditionally.
    if transform_args.inputs.is_empty() {
        transform_options.template_row_count = options.steps.take();
        options.fresh = true;
    }
    let task = |TaskInput { table, model, on_progress, .. }: TaskInput| {
        block_on(gapweave_core::sample(table.frame(), model, &options, &transform_args.run_options, on_progress))
            .map(wrap_output)
    };
    run_task(&task, &transform_args, transform_options, summary_format)
}

pub fn run_aggregate(args: AggregateArgs, summary_format: SummaryFormat) -> Result<ExitCode, CliError> {
    let AggregateArgs { options, transform_args } = args;
    let task = |TaskInput { table, model, on_progress, .. }: TaskInput| {
        let (aggregates, summary) = block_on(gapweave_core::aggregate(
            table.frame(),
            model,
            &options,
            &transform_args.run_options,
            on_progress,
        ))?;
        Ok((TaskOutput::Aggregates(aggregates), summary))
    };
    run_task(&task, &transform_args, TransformOptions::default(), summary_format)
}

pub fn run_detect(
    DetectArgs { report, transform_args }: DetectArgs,
    summary_format: SummaryFormat,
) -> Result<ExitCode, CliError> {
    let task = |TaskInput { table, model, on_progress, .. }: TaskInput| {
        let (faults, summary) =
            block_on(gapweave_core::detect(table.frame(), model, &transform_args.run_options, on_progress))?;
        Ok((TaskOutput::Faults(faults), summary))
    };
    let transform_options = TransformOptions { report_path: report.as_deref(), ..Default::default() };
    run_task(&task, &transform_args, transform_options, summary_format)
}

fn wrap_output((output, summary): (Output, Summary)) -> (TaskOutput, Summary) {
    (TaskOutput::Rows(output), summary)
}

fn run_task(
    task: &Task,
    args: &TransformArgs,
    options: TransformOptions,
    summary_format: SummaryFormat,
) -> Result<ExitCode, CliError> {
    let input_count = args.inputs.len();
    if options.report_path.is_some() && input_count > 1 {
        return Err(CliError::invalid_usage(format_args!("--report requires a single input, got {input_count}")));
    }
    let model = args.model.as_deref().map(input::read_model).transpose()?;
    let transform = Transform { args, model, options, task };
    let render_summary = |CompletedTransform { input, summary, result_text }, batch_path: Option<&Path>| {
        summary_format.render_with_input(&input, batch_path, &summary, |summary| {
            summary_text::format_task_summary(summary, result_text)
        })
    };
    if let Some(batch) = Batch::from_args(args)? {
        transform.check_overlap(batch.output_paths())?;
        return Ok(batch.process_items(summary_format, &|BatchItem { input_path, output_path }, on_progress| {
            let completed = transform.process_file(Some(input_path), Some(output_path), on_progress)?;
            Ok(render_summary(completed, Some(input_path)))
        }));
    }
    let input_path = args.inputs.first().map(Path::new);
    let output_path = args.output.as_deref();
    transform.check_overlap(output_path)?;
    let completed = transform.process_file(input_path, output_path, &mut progress::create_progress_bar())?;
    output::write_stderr(&render_summary(completed, None));
    Ok(ExitCode::SUCCESS)
}
