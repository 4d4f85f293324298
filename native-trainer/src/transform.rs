//! Transforms one table into another: reads it, runs the task, and writes the output and the report.

use std::path::Path;

use gapweave_core::{Aggregates, DerivedTable, Error, Fault, Model, Output, Progress, ReadOptions, Summary, Table};

use crate::{
    args::{STDIO_PATH, TransformArgs},
    error::CliError,
    input::InputTable,
    output::{self, OutputFile, UsedFiles},
    report, summary_text,
    table_encoder::OutputFormat,
    template,
};

/// The coverage of a report's prediction intervals when `--intervals` is not given.
const DEFAULT_REPORT_COVERAGE: f64 = 0.9;

pub struct TaskInput<'a> {
    pub table: &'a Table,
    pub model: Option<&'a Model>,
    /// The coverage of the prediction intervals to compute, for the output or for the report.
    pub interval_coverage: Option<f64>,
    pub on_progress: &'a mut dyn FnMut(Progress),
}

pub enum TaskOutput {
    /// The input's rows, or rows that continue them.
    Rows(Output),
    Aggregates(Aggregates),
    Faults(Vec<Fault>),
}

pub type Task<'a> = dyn Fn(TaskInput) -> Result<(TaskOutput, Summary), Error> + Sync + 'a;

/// The settings that differ between the commands.
#[derive(Clone, Copy, Default)]
pub struct TransformOptions<'a> {
    /// With no input, the task gets a template with the model's columns and this many rows.
    pub template_row_count: Option<usize>,
    pub report_path: Option<&'a Path>,
    pub history_path: Option<&'a Path>,
    /// The `--plan` arguments, which may be paths.
    pub plans: &'a [String],
    /// The value of `--intervals`.
    pub interval_coverage: Option<f64>,
    /// Whether the output contains every line and reading of the input, so that it may overwrite that file.
    pub preserves_input: bool,
}

pub struct CompletedTransform {
    pub input: InputTable,
    pub summary: Summary,
    /// What the task did, if it did not return rows.
    pub result_text: Option<String>,
}

/// The state that all the files of one command share.
pub struct Transform<'a> {
    pub args: &'a TransformArgs,
    pub model: Option<Model>,
    pub options: TransformOptions<'a>,
    pub task: &'a Task<'a>,
}

impl Transform<'_> {
    /// Fails if the report or one of `output_paths` would overwrite a file that the run needs, or each other.
    pub fn check_overlap<'a>(&self, output_paths: impl IntoIterator<Item = &'a Path>) -> Result<(), CliError> {
        let Self { args, options, .. } = self;
        let mut used_files = UsedFiles::default();
        used_files.add_inputs("--model", &args.model);
        used_files.add_inputs("--history", options.history_path);
        used_files.add_inputs("--plan", options.plans);
        // Only an explicit file path may overwrite the input. A path derived from an output directory may not.
        let may_overwrite_input = |path: &&Path| options.preserves_input && args.output.as_deref() == Some(*path);
        let (in_place_paths, other_paths): (Vec<_>, Vec<_>) = output_paths.into_iter().partition(may_overwrite_input);
        in_place_paths.into_iter().try_for_each(|path| used_files.add_output("--output", path))?;
        used_files.add_inputs("the input", &args.inputs);
        other_paths.into_iter().try_for_each(|path| used_files.add_output("--output", path))?;
        if args.output.as_deref().and_then(output::resolve_regular_file).is_none() {
            used_files.add_stdout();
        }
        options.report_path.map_or(Ok(()), |path| used_files.add_output("--report", path))
    }

    /// Without `input_path` the input is the model's template, and without `output_path` it writes standard output.
    pub fn process_file(
        &self,
        input_path: Option<&Path>,
        output_path: Option<&Path>,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<CompletedTransform, CliError> {
        let TransformOptions { report_path, plans, .. } = self.options;
        let output_path = output_path.unwrap_or(Path::new(STDIO_PATH));
        [output_path].into_iter().chain(report_path).try_for_each(output::check_writable)?;
        let source_path = input_path.or(self.args.model.as_deref()).expect("clap requires an input or --model");
        let to_cli_error = |error| CliError::from_core(source_path, error);
        let input = match input_path {
            Some(path) => InputTable::read(path, &self.args.read_options)?,
            None => self.create_template_input().map_err(to_cli_error)?,
        };
        let output_format = OutputFormat::select(&input, source_path, output_path)?;

        let table = &input.table;
        let interval_coverage = self.select_interval_coverage();
        let task_input = TaskInput { table, model: self.model.as_ref(), interval_coverage, on_progress };
        let (task_output, mut summary) = (self.task)(task_input).map_err(to_cli_error)?;
        let title = source_path.file_name().unwrap_or_default().to_string_lossy();
        let write_derived = |derived: DerivedTable, report_page: Option<String>| {
            let output_file =
                OutputFile::from_bytes(output_path, output_format.encode_derived(&derived, table, source_path)?);
            let report_file = report_path.zip(report_page).map(|(path, page)| OutputFile::from_bytes(path, page));
            output::write_files(report_file.into_iter().chain([output_file]))
        };
        let mut task_output = match task_output {
            TaskOutput::Rows(output) => output,
            TaskOutput::Aggregates(aggregates) => {
                let result_text = Some(summary_text::format_aggregates(&aggregates, &summary));
                write_derived(table.tabulate_aggregates(aggregates), None)?;
                return Ok(CompletedTransform { input, summary, result_text });
            }
            TaskOutput::Faults(faults) => {
                let page = report_path.map(|_| report::render_fault_page(&title, table, &faults, &summary));
                write_derived(table.tabulate_faults(&faults), page)?;
                return Ok(CompletedTransform {
                    input,
                    summary,
                    result_text: Some(summary_text::format_faults(&faults)),
                });
            }
        };
        table.update_summary_counts(&task_output, &mut summary);
        let report_file = report_path.map(|path| {
            table.discard_unwritten_fills(&mut task_output);
            let page = report::render_page(&title, table, &task_output, &summary, interval_coverage, plans);
            OutputFile::from_bytes(path, page)
        });
        if self.options.interval_coverage.is_none() {
            task_output.columns.iter_mut().for_each(|column| column.intervals = None);
        }

        let edit = table.edit(&task_output).map_err(to_cli_error)?;
        let chunks = output_format.encode_table(&edit, &input, source_path)?;
        output::write_files(report_file.into_iter().chain([OutputFile { path: output_path, chunks }]))?;
        drop(edit);
        Ok(CompletedTransform { input, summary, result_text: None })
    }

    /// A report shows prediction intervals even without `--intervals`, if the model can compute them.
    fn select_interval_coverage(&self) -> Option<f64> {
        let report_has_intervals =
            self.options.report_path.is_some() && self.model.as_ref().is_none_or(Model::has_intervals);
        self.options.interval_coverage.or(report_has_intervals.then_some(DEFAULT_REPORT_COVERAGE))
    }

    fn create_template_input(&self) -> Result<InputTable, Error> {
        if self.args.read_options != ReadOptions::default() {
            return Err(Error::invalid_option("the flags for reading a table require an input table"));
        }
        let Some((model, row_count)) = self.model.as_ref().zip(self.options.template_row_count) else {
            return Err(Error::invalid_option("--steps is required without an input table"));
        };
        Ok(InputTable { table: template::create_template_table(model, row_count)?, parquet_batch: None })
    }
}
