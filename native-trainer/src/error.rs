//! The command line's error type: a one-line message and an exit code.

use std::{fmt::Display, path::Path, process::ExitCode};

use gapweave_core::{Error, ErrorKind};

use crate::args::STDIO_PATH;

/// The exit code that clap gives to invalid arguments.
const USAGE_EXIT_CODE: u8 = 2;

pub struct CliError {
    pub message: String,
    pub exit_code: ExitCode,
}

impl CliError {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), exit_code: ExitCode::FAILURE }
    }

    pub fn invalid_usage(message: impl Display) -> Self {
        Self { exit_code: USAGE_EXIT_CODE.into(), ..Self::new(message) }
    }

    /// Prefixes `message` with `path`.
    pub fn for_file(path: &Path, message: impl Display) -> Self {
        Self::new(format_args!("{}{message}", format_path_prefix(path)))
    }

    /// Prefixes the message with `path`, unless `error` concerns an option, a device or the checkpoint's own file.
    pub fn from_core(path: &Path, error: Error) -> Self {
        match error.kind {
            ErrorKind::InvalidOption => Self::invalid_usage(error),
            ErrorKind::NoGpu | ErrorKind::Gpu | ErrorKind::CheckpointWrite => Self::new(error),
            _ => Self::for_file(path, error),
        }
    }

    /// The message, with exactly one `path` prefix. In a batch, an option or device error must name its input too.
    pub fn format_with_path(&self, path: &Path) -> String {
        let prefix = format_path_prefix(path);
        if self.message.starts_with(&prefix) { self.message.clone() } else { prefix + &self.message }
    }
}

fn format_path_prefix(path: &Path) -> String {
    if path == STDIO_PATH { "standard input: ".into() } else { format!("{}: ", path.display()) }
}
