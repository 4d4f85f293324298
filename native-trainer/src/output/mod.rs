//! Writes the outputs of a run: each file atomically, and never over a file that the run needs.

mod format;
mod overlap;
mod target;
mod temp_file;
mod writer;

pub use self::{
    format::TableFormat,
    overlap::{UsedFiles, is_same_file},
    target::resolve_regular_file,
    writer::{Chunks, OutputFile, check_writable, write_bytes, write_files, write_stderr, write_stdout},
};
