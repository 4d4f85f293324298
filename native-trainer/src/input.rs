//! Reads the input files: tables and models.

use std::{
    fs,
    io::{self, Read},
    path::Path,
};

use arrow_array::RecordBatch;
use flate2::bufread::GzDecoder;
use gapweave_core::{Model, ReadOptions, StructuredOptions, Table, limits};

use crate::{
    args::STDIO_PATH,
    error::CliError,
    parquet::{self, DecodedParquet},
};

const GZIP_MAGIC: &[u8] = b"\x1F\x8B";
/// The typical ratio of a log's size as text to its size as gzip or Parquet.
const COMPRESSION_RATIO: u64 = 10;

pub struct InputTable {
    pub table: Table,
    /// The original typed columns, if the file is Parquet.
    pub parquet_batch: Option<RecordBatch>,
}

impl InputTable {
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self, CliError> {
        Self::parse(path, read_file(path)?, options)
    }

    /// Returns the name of a format that has no dialect.
    pub fn get_format_name(&self) -> Option<&'static str> {
        self.parquet_batch.as_ref().map(|_| "Parquet").or(self.table.is_json_lines().then_some("JSON lines"))
    }

    pub fn parse(path: &Path, bytes: Vec<u8>, options: &ReadOptions) -> Result<Self, CliError> {
        let to_cli_error = |error| CliError::from_core(path, error);
        if !parquet::is_parquet(&bytes) {
            return Ok(Self { table: Table::read(bytes, options).map_err(to_cli_error)?, parquet_batch: None });
        }
        let DecodedParquet { batch, csv } = parquet::decode_file(bytes)
            .map_err(|error| CliError::for_file(path, format_args!("cannot read the file as Parquet: {error}")))?;
        let table = Table::read_structured(csv, options, &StructuredOptions::default()).map_err(to_cli_error)?;
        Ok(Self { table, parquet_batch: Some(batch) })
    }
}

/// Reads standard input if `path` is `-`, and decompresses gzip.
pub fn read_file(path: &Path) -> Result<Vec<u8>, CliError> {
    read_file_with_limit(path, limits::MAX_FILE_BYTES)
}

pub fn read_model(path: &Path) -> Result<Model, CliError> {
    let bytes = read_file_with_limit(path, limits::MAX_MODEL_BYTES)?;
    Model::from_bytes(&bytes).map_err(|error| CliError::from_core(path, error))
}

/// Reads only the magic number. The estimate is unbounded for a pipe, and 0 for a path that cannot be accessed.
pub fn estimate_text_bytes(path: &Path) -> u64 {
    let Ok(metadata) = fs::metadata(path) else { return 0 };
    if !metadata.is_file() {
        return u64::MAX;
    }
    let mut magic = [0; 4];
    let has_magic = fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok();
    let is_compressed = has_magic && (magic.starts_with(GZIP_MAGIC) || magic == parquet::MAGIC);
    metadata.len().saturating_mul(if is_compressed { COMPRESSION_RATIO } else { 1 })
}

fn read_file_with_limit(path: &Path, max_bytes: u64) -> Result<Vec<u8>, CliError> {
    let check_size =
        |byte_count| limits::check_file_size(byte_count, max_bytes).map_err(|error| CliError::from_core(path, error));
    let to_cli_error = |error| CliError::for_file(path, format_args!("cannot read the file: {error}"));
    let mut bytes = vec![];
    let reader: Box<dyn Read> = if path == STDIO_PATH {
        Box::new(io::stdin())
    } else {
        let file = fs::File::open(path).map_err(to_cli_error)?;
        let byte_count = fs::metadata(path).map_err(to_cli_error)?.len();
        check_size(byte_count)?;
        bytes.reserve_exact(byte_count as usize);
        Box::new(file)
    };
    reader.take(max_bytes + 1).read_to_end(&mut bytes).map_err(to_cli_error)?;
    if bytes.starts_with(GZIP_MAGIC) {
        let compressed = std::mem::take(&mut bytes);
        let mut members = &compressed[..];
        // Like `gzip`, this ignores the zeros that pad the last member to a block.
        while bytes.len() as u64 <= max_bytes && members.iter().any(|&byte| byte != 0) {
            let mut decoder = GzDecoder::new(&mut members).take(max_bytes + 1 - bytes.len() as u64);
            decoder.read_to_end(&mut bytes).map_err(to_cli_error)?;
        }
    }
    check_size(bytes.len() as u64)?;
    Ok(bytes)
}
