//! Chooses an output's format from its file name.

use std::path::Path;

use super::target::resolve_regular_file;
use crate::{error::CliError, input::InputTable};

/// Extensions of formats that `trainer` cannot write a table in.
const UNSUPPORTED_EXTENSIONS: &str = "7z arrow avro br bz2 db duckdb feather h5 hdf5 htm html ipc json jsonl lz4 mat nc \
    ndjson npy npz ods orc pdf pickle pkl rar safetensors sqlite tar tgz xls xlsb xlsm xlsx xml xz yaml yml zip zst zstd";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableFormat {
    /// Delimited text in the input's dialect.
    Delimited,
    TabSeparated,
    /// The `.ts` format of the UEA and UCR archives.
    UeaTs,
    JsonLines,
    Parquet,
}

impl TableFormat {
    pub fn from_input(input: &InputTable) -> Self {
        match input.parquet_batch {
            Some(_) => Self::Parquet,
            None if input.table.is_uea_ts() => Self::UeaTs,
            None if input.table.is_json_lines() => Self::JsonLines,
            None => Self::Delimited,
        }
    }

    /// The format that the extension of `output_path` specifies, or `None` to use the input's.
    pub fn from_output_path(
        output_path: &Path,
        input_path: &Path,
        input_format: Self,
    ) -> Result<Option<Self>, CliError> {
        let extension = parse_file_name(output_path).extension;
        // Some loggers save delimited text as `.xls`, or commas in a `.tsv`. Such a file keeps its dialect.
        let has_same_extension = input_format == Self::Delimited && extension == parse_file_name(input_path).extension;
        match &extension[..] {
            "parquet" | "parq" | "pq" => Ok(Some(Self::Parquet)),
            "ts" => Ok(Some(Self::UeaTs)),
            _ if has_same_extension => Ok(None),
            "json" | "jsonl" | "ndjson" if input_format == Self::JsonLines => Ok(Some(Self::JsonLines)),
            "csv" => Ok(Some(Self::Delimited)),
            "tsv" | "tab" => Ok(Some(Self::TabSeparated)),
            "txt" | "log" if input_format == Self::Parquet => Ok(Some(Self::Delimited)),
            _ if UNSUPPORTED_EXTENSIONS.split(' ').any(|unsupported| unsupported == extension) => {
                let hint = "use .csv, .tsv or .parquet, with or without .gz";
                Err(CliError::invalid_usage(format_args!("--output: cannot write the format .{extension}; {hint}")))
            }
            _ => Ok(None),
        }
    }
}

pub fn has_gzip_extension(path: &Path) -> bool {
    parse_file_name(path).is_gzip
}

struct FileName {
    /// In lower case, and before any `.gz`. It is empty if there is none.
    extension: String,
    is_gzip: bool,
}

/// A symbolic link with no extension, such as `latest`, has that of its target.
fn parse_file_name(path: &Path) -> FileName {
    let target = path.extension().is_none().then(|| resolve_regular_file(path)).flatten();
    let name = target.as_deref().unwrap_or(path).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let stem = name.strip_suffix(".gz");
    let extension = stem.unwrap_or(&name).rsplit_once('.').map_or_default(|(_, extension)| extension.into());
    FileName { extension, is_gzip: stem.is_some() }
}
