//! Detects an output that would replace an input, a model or another output, through any path to the same file.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use file_id::{FileId, get_file_id};

use super::target::resolve_regular_file;
use crate::{args::STDIO_PATH, error::CliError};

#[derive(PartialEq, Eq, Hash)]
enum FileIdentity {
    Existing(FileId),
    /// The canonical path of a file that does not exist yet.
    New(PathBuf),
}

impl FileIdentity {
    /// `None` for anything but a regular file. Standard input may be redirected from one.
    fn from_input(path: &Path) -> Option<Self> {
        let path = if path == STDIO_PATH { Path::new("/dev/stdin") } else { path };
        path.is_file().then(|| get_file_id(path).ok())?.map(Self::Existing)
    }

    /// `None` for a stream, since writing to one replaces nothing.
    fn from_output(path: &Path) -> Option<Self> {
        let file_path = resolve_regular_file(path)?;
        Some(Self::from_input(&file_path).unwrap_or(Self::New(file_path)))
    }
}

/// Whether writing to `output_path` would replace `input_path`.
pub fn is_same_file(input_path: &Path, output_path: &Path) -> bool {
    FileIdentity::from_input(input_path)
        .is_some_and(|identity| FileIdentity::from_output(output_path) == Some(identity))
}

/// The files that a run reads or writes, each with the name of its argument.
#[derive(Default)]
pub struct UsedFiles(HashMap<FileIdentity, &'static str>);

impl UsedFiles {
    pub fn add_inputs(&mut self, argument: &'static str, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        let identities = paths.into_iter().filter_map(|path| FileIdentity::from_input(path.as_ref()));
        self.0.extend(identities.map(|identity| (identity, argument)));
    }

    /// For a run that prints its result: a file that standard output is redirected to must not be replaced.
    pub fn add_stdout(&mut self) {
        self.add_inputs("standard output", ["/dev/stdout"]);
    }

    /// Fails if `path` is a file that was added before.
    pub fn add_output(&mut self, argument: &'static str, path: &Path) -> Result<(), CliError> {
        match FileIdentity::from_output(path).and_then(|identity| self.0.insert(identity, argument)) {
            Some(other_argument) => Err(CliError::for_file(
                path,
                format_args!("the run already uses this file for {other_argument}; choose another path for {argument}"),
            )),
            None => Ok(()),
        }
    }
}
