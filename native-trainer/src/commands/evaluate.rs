//! `trainer evaluate`.

use std::path::Path;

use pollster::block_on;

use crate::{
    args::EvaluateArgs,
    error::CliError,
    input::{InputTable, read_model},
    output::{self, UsedFiles},
    progress, report,
    summary::SummaryFormat,
    summary_text,
};

pub fn run_evaluate(args: &EvaluateArgs, summary_format: SummaryFormat) -> Result<(), CliError> {
    let read_table = |path| InputTable::read(path, &args.read_options).map(|input| input.table);
    let test_table = read_table(&args.input)?;
    let training_table = args.train.as_deref().map(read_table).transpose()?;
    let models: Vec<_> = args.models.iter().map(|path| read_model(path)).collect::<Result<_, _>>()?;
    if let Some(report_path) = &args.report {
        check_report_path(args, report_path)?;
    }
    let model_names = args.models.iter().map(|path| path.with_extension("").display().to_string());
    let named_models: Vec<_> = model_names.zip(&models).collect();
    let evaluation = block_on(gapweave_core::evaluate(
        test_table.frame(),
        training_table.as_ref().map(|table| table.frame()),
        &named_models,
        &args.options,
        &args.run_options,
        &mut progress::create_progress_bar(),
    ))
    .map_err(|error| CliError::from_core(&args.input, error))?;
    if let Some(report_path) = &args.report {
        let title = args.input.file_name().unwrap_or_default().to_string_lossy();
        output::write_bytes(report_path, report::render_evaluation_report(&title, &evaluation))?;
    }
    output::write_stdout(summary_format.render(&evaluation, summary_text::format_evaluation))
}

fn check_report_path(args: &EvaluateArgs, report_path: &Path) -> Result<(), CliError> {
    let mut used_files = UsedFiles::default();
    used_files.add_inputs("the input", [&args.input]);
    used_files.add_inputs("--train", &args.train);
    used_files.add_inputs("--model", &args.models);
    used_files.add_stdout();
    used_files.add_output("--report", report_path)?;
    output::check_writable(report_path)
}
