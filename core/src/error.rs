//! The error type of every fallible operation.

use gapweave_compute::Error as DeviceError;

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The table cannot be read or used.
    InvalidTable,
    /// An option is out of range, or does not apply to the model.
    InvalidOption,
    /// The model file is corrupt, or has a newer format.
    InvalidModel,
    /// The table's columns or time step differ from the model's schema.
    SchemaMismatch,
    /// The checkpoint is corrupt, or belongs to another training run.
    InvalidCheckpoint,
    /// A checkpoint store could not save a checkpoint.
    CheckpointWrite,
    /// The training loss diverged.
    Diverged,
    /// A prediction is NaN or infinite.
    NotFinite,
    /// The task's cancellation token was set.
    Cancelled,
    /// A GPU was requested, and there is no adapter.
    NoGpu,
    /// The GPU failed, or the job exceeds its buffer limits. The job can still run on the CPU.
    Gpu,
}

/// A failure, with its location where that is known.
///
/// The message is one line. It names the location too, but not the file, which only the caller knows.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The category.
    pub kind: ErrorKind,
    /// The description for users.
    pub message: String,
    /// The zero-based index of the data row.
    pub row: Option<usize>,
    /// The one-based line number in a text file.
    pub line: Option<u32>,
    /// The name of the column.
    pub column: Option<String>,
    /// The option, as its command-line flag without the leading dashes, such as `max-gap`.
    pub option: Option<&'static str>,
    /// Whether the error is in the validation table instead of the training table.
    pub is_in_validation_table: bool,
}

impl Error {
    /// Creates an error without a location.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message, row: None, line: None, column: None, option: None, is_in_validation_table: false }
    }

    /// Creates an [`ErrorKind::InvalidTable`] error.
    pub fn invalid_table(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidTable, message)
    }

    /// Creates an [`ErrorKind::InvalidTable`] error for one cell, and prefixes `problem` with its location.
    pub fn invalid_cell(row: usize, column: &str, problem: impl std::fmt::Display) -> Self {
        Self::invalid_table(format!("row {row}, column {column:?}: {problem}")).with_row(row).with_column(column)
    }

    /// Creates an [`ErrorKind::InvalidOption`] error. [`Self::with_option`] adds the option's name.
    pub fn invalid_option(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidOption, message)
    }

    pub(crate) fn invalid_model(problem: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidModel, format!("not a usable Gapweave model: {problem}"))
    }

    pub(crate) fn schema_mismatch(problem: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::SchemaMismatch, format!("the model does not fit this table: {problem}"))
    }

    /// Sets [`Self::row`].
    pub fn with_row(self, row: usize) -> Self {
        Self { row: Some(row), ..self }
    }

    /// Sets [`Self::line`].
    pub fn with_line(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Sets [`Self::column`].
    pub fn with_column(self, column: impl Into<String>) -> Self {
        Self { column: Some(column.into()), ..self }
    }

    /// Sets [`Self::option`].
    pub fn with_option(self, option: &'static str) -> Self {
        Self { option: Some(option), ..self }
    }
}

impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        let kind = if matches!(error, DeviceError::NoGpu) { ErrorKind::NoGpu } else { ErrorKind::Gpu };
        Self::new(kind, error.to_string())
    }
}

/// The result of a fallible operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;
