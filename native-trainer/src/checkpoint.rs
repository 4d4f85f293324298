//! A checkpoint store that is backed by a file.

use std::{
    cell::Cell,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use gapweave_core::{CheckpointStore, Error, ErrorKind};

use crate::{error::CliError, input, output};

const SAVE_INTERVAL: Duration = Duration::from_secs(5);

pub struct CheckpointFile {
    path: PathBuf,
    /// `path` with symbolic links resolved.
    resolved_path: PathBuf,
    /// The file's content when it was opened, if it existed.
    initial_bytes: Option<Vec<u8>>,
    last_save_time: Cell<Instant>,
}

impl CheckpointFile {
    pub fn open(path: &Path) -> Result<Self, CliError> {
        output::check_writable(path)?;
        let resolved_path = output::resolve_regular_file(path).ok_or_else(|| {
            CliError::invalid_usage(format_args!("--checkpoint must be a regular file, got {path:?}"))
        })?;
        let initial_bytes = resolved_path.exists().then(|| input::read_file(path)).transpose()?;
        Ok(Self { path: path.into(), resolved_path, initial_bytes, last_save_time: Cell::new(Instant::now()) })
    }

    /// Call it after the model is saved, when there is nothing left to resume.
    pub fn delete(self) {
        _ = std::fs::remove_file(self.resolved_path);
    }
}

impl CheckpointStore for CheckpointFile {
    fn load(&self) -> Option<&[u8]> {
        self.initial_bytes.as_deref()
    }

    fn should_save(&self) -> bool {
        self.last_save_time.get().elapsed() >= SAVE_INTERVAL
    }

    fn save(&self, bytes: &[u8]) -> Result<(), Error> {
        output::write_bytes(&self.path, bytes)
            .map_err(|error| Error::new(ErrorKind::CheckpointWrite, error.message))?;
        self.last_save_time.set(Instant::now());
        Ok(())
    }
}
