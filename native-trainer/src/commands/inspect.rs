//! `trainer inspect`.

use gapweave_core::{Model, ReadOptions};

use crate::{
    args::InspectArgs,
    error::CliError,
    input::{self, InputTable},
    output,
    summary::SummaryFormat,
    summary_text,
};

pub fn run_inspect(args: &InspectArgs, summary_format: SummaryFormat) -> Result<(), CliError> {
    let bytes = input::read_file(&args.input)?;
    let to_cli_error = |error| CliError::from_core(&args.input, error);
    if is_safetensors(&bytes) {
        if args.read_options != ReadOptions::default() {
            return Err(CliError::invalid_usage("the flags for reading a table do not apply to a model file"));
        }
        let model = Model::from_bytes(&bytes).map_err(to_cli_error)?;
        return output::write_stdout(summary_format.render(&model.metadata(), |_| summary_text::format_model(&model)));
    }
    let input = InputTable::parse(&args.input, bytes, &args.read_options)?;
    let summary = gapweave_core::inspect(input.table.frame()).map_err(to_cli_error)?;
    output::write_stdout(summary_format.render_with_input(&input, None, &summary, summary_text::format_table_summary))
}

/// A safetensors file starts with its header's length as a little-endian `u64`, whose last byte is zero, and then the
/// header, which is a JSON object.
fn is_safetensors(bytes: &[u8]) -> bool {
    bytes.get(7..9) == Some(b"\0{")
}
