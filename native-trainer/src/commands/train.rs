//! `trainer train` and `trainer tune`.

use gapweave_core::{CheckpointStore, Error, ErrorKind};
use pollster::block_on;

use crate::{
    args::TrainArgs,
    checkpoint::CheckpointFile,
    error::CliError,
    input::InputTable,
    output::{self, UsedFiles},
    progress,
    summary::SummaryFormat,
    summary_text,
};

pub fn run_tune(mut args: TrainArgs, summary_format: SummaryFormat) -> Result<(), CliError> {
    args.options = args.options.with_search();
    args.checkpoint.get_or_insert(args.output.with_added_extension("checkpoint"));
    run_train(&args, summary_format)
}

pub fn run_train(args: &TrainArgs, summary_format: SummaryFormat) -> Result<(), CliError> {
    check_output_paths(args)?;
    let read_table = |path| InputTable::read(path, &args.read_options);
    let input = read_table(&args.input)?;
    let validation_input = args.validation.as_deref().map(read_table).transpose()?;
    let checkpoint_file = args.checkpoint.as_deref().map(CheckpointFile::open).transpose()?;
    let (model, summary) = block_on(gapweave_core::train(
        input.table.frame(),
        validation_input.as_ref().map(|input| input.table.frame()),
        &args.options,
        &args.run_options,
        checkpoint_file.as_ref().map(|file| file as &dyn CheckpointStore),
        &mut progress::create_progress_bar(),
    ))
    .map_err(|error| attribute_error(args, error))?;
    output::write_bytes(&args.output, model.to_bytes(args.precision))?;
    if let Some(file) = checkpoint_file {
        file.delete();
    }
    output::write_stderr(&summary_format.render_with_input(
        &input,
        None,
        &summary,
        summary_text::format_training_summary,
    ));
    Ok(())
}

fn check_output_paths(args: &TrainArgs) -> Result<(), CliError> {
    let mut used_files = UsedFiles::default();
    used_files.add_inputs("the input", [&args.input]);
    used_files.add_inputs("--validation", &args.validation);
    used_files.add_output("--output", &args.output)?;
    if let Some(checkpoint_path) = &args.checkpoint {
        used_files.add_output("--checkpoint", checkpoint_path)?;
    }
    output::check_writable(&args.output)
}

/// Names the file that caused `error`: the checkpoint, the validation table or the input.
fn attribute_error(args: &TrainArgs, error: Error) -> CliError {
    let path = match error.kind {
        ErrorKind::InvalidCheckpoint => args.checkpoint.as_ref(),
        _ if error.is_in_validation_table => args.validation.as_ref(),
        _ => None,
    };
    CliError::from_core(path.unwrap_or(&args.input), error)
}
