//! Encodes a task's result in the format that its output path and its input select.

use std::path::Path;

use gapweave_core::{DerivedTable, Edit, Table};

use crate::{
    error::CliError,
    input::InputTable,
    output::{self, Chunks, TableFormat},
    parquet,
};

pub struct OutputFormat {
    format: TableFormat,
    /// Whether the output path dictates `format`. If not, a `.ts` table with added columns or rows becomes CSV.
    is_required: bool,
}

impl OutputFormat {
    pub fn select(input: &InputTable, input_path: &Path, output_path: &Path) -> Result<Self, CliError> {
        let input_format = TableFormat::from_input(input);
        let extension_format = TableFormat::from_output_path(output_path, input_path, input_format)?;
        let is_in_place = output::is_same_file(input_path, output_path);
        if is_in_place && extension_format.is_some_and(|format| format != input_format) {
            let message = "the file's format does not match its extension, so it cannot be overwritten in place; \
                choose another path for --output";
            return Err(CliError::for_file(output_path, message));
        }
        Ok(Self {
            format: extension_format.unwrap_or(input_format),
            is_required: extension_format.is_some() || is_in_place,
        })
    }

    pub fn encode_table<'a>(
        &self,
        edit: &'a Edit,
        input: &InputTable,
        input_path: &Path,
    ) -> Result<Chunks<'a>, CliError> {
        match self.format {
            TableFormat::Parquet => {
                let result = parquet::encode_file(edit, input.parquet_batch.as_ref());
                Ok(Box::new(std::iter::once(result.map_err(|error| create_parquet_error(input_path, &*error))?)))
            }
            TableFormat::TabSeparated => Ok(Box::new(edit.encode_tab_separated())),
            TableFormat::Delimited => Ok(Box::new(edit.encode_chunks(true))),
            TableFormat::UeaTs if self.is_required && !edit.is_uea_ts() => Err(CliError::invalid_usage(
                "--output: the .ts format requires the fill of a .ts input with no added columns; use .csv",
            )),
            TableFormat::UeaTs | TableFormat::JsonLines => Ok(Box::new(edit.encode_chunks(false))),
        }
    }

    pub fn encode_derived(
        &self,
        derived: &DerivedTable,
        input: &Table,
        input_path: &Path,
    ) -> Result<Vec<u8>, CliError> {
        match self.format {
            TableFormat::Parquet => {
                parquet::encode_derived(derived).map_err(|error| create_parquet_error(input_path, &*error))
            }
            TableFormat::TabSeparated => Ok(input.write_derived(derived, Some(b'\t'))),
            TableFormat::UeaTs if self.is_required => {
                Err(CliError::invalid_usage("--output: the .ts format cannot hold this result; use .csv"))
            }
            TableFormat::JsonLines if self.is_required => {
                Err(CliError::invalid_usage("--output: this result cannot be written as JSON lines; use .csv"))
            }
            TableFormat::Delimited | TableFormat::UeaTs | TableFormat::JsonLines => {
                Ok(input.write_derived(derived, None))
            }
        }
    }
}

fn create_parquet_error(input_path: &Path, error: &dyn std::error::Error) -> CliError {
    CliError::for_file(input_path, format_args!("cannot encode the output as Parquet: {error}"))
}
