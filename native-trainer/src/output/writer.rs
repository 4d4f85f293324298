//! Writes regular files atomically, and streams directly.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};

use super::{format, target::Target, temp_file::TempFile};
use crate::{args::STDIO_PATH, error::CliError};

/// A file's bytes, one chunk at a time.
pub type Chunks<'a> = Box<dyn Iterator<Item = Vec<u8>> + 'a>;

pub struct OutputFile<'a> {
    pub path: &'a Path,
    pub chunks: Chunks<'a>,
}

impl<'a> OutputFile<'a> {
    pub fn from_bytes(path: &'a Path, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path, chunks: Box::new(std::iter::once(bytes.into())) }
    }
}

/// Fails if `path` could not be written. Call it before any long computation.
pub fn check_writable(path: &Path) -> Result<(), CliError> {
    let probe_target = || match Target::resolve(path)? {
        Target::File(file_path) if fs::metadata(&file_path).is_ok_and(|metadata| metadata.permissions().readonly()) => {
            Err(io::ErrorKind::PermissionDenied.into())
        }
        Target::File(file_path) => TempFile::create_for_target(file_path).map(drop),
        _ => Ok(()),
    };
    probe_target().map_err(|error| create_write_error(path, &error))
}

/// Writes each output. No regular file changes until all outputs have been written in full.
pub fn write_files<'a>(outputs: impl IntoIterator<Item = OutputFile<'a>>) -> Result<(), CliError> {
    let mut temp_files = vec![];
    for OutputFile { path, chunks } in outputs {
        temp_files.extend(write_output(path, chunks).map_err(|error| create_write_error(path, &error))?);
    }
    TempFile::persist_all(temp_files).map_err(|error| create_write_error(&error.target_path, &error.source))
}

pub fn write_bytes(path: &Path, bytes: impl Into<Vec<u8>>) -> Result<(), CliError> {
    write_files([OutputFile::from_bytes(path, bytes)])
}

pub fn write_stdout(bytes: impl Into<Vec<u8>>) -> Result<(), CliError> {
    write_bytes(Path::new(STDIO_PATH), bytes)
}

/// Ignores errors, because the result is already saved when a summary is printed.
pub fn write_stderr(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// Returns the temporary file that holds the bytes, unless `path` is a stream.
fn write_output(path: &Path, chunks: Chunks) -> io::Result<Option<TempFile>> {
    let is_gzip = format::has_gzip_extension(path);
    let mut stream: Box<dyn Write> = match Target::resolve(path)? {
        Target::File(file_path) => {
            let mut temp_file = TempFile::create_for_target(file_path)?;
            write_chunks(&mut temp_file.file, chunks, is_gzip)?;
            temp_file.file.sync_all()?;
            return Ok(Some(temp_file));
        }
        Target::Stdout => Box::new(io::stdout().lock()),
        #[cfg(unix)]
        Target::Descriptor(file) => Box::new(file),
        Target::Device => Box::new(fs::File::create(path)?),
    };
    match write_chunks(&mut stream, chunks, is_gzip) {
        // A reader may stop early, as `head` does.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(None),
    }
}

fn write_chunks(writer: &mut dyn Write, mut chunks: Chunks, is_gzip: bool) -> io::Result<()> {
    let mut copy_to = |writer: &mut dyn Write| chunks.try_for_each(|chunk| writer.write_all(&chunk));
    if is_gzip {
        let mut encoder = GzEncoder::new(&mut *writer, Compression::default());
        copy_to(&mut encoder)?;
        encoder.try_finish()?;
    } else {
        copy_to(writer)?;
    }
    writer.flush()
}

fn create_write_error(path: &Path, error: &io::Error) -> CliError {
    let path = if path == STDIO_PATH { Path::new("standard output") } else { path };
    CliError::for_file(path, format_args!("cannot write the file: {error}"))
}
