//! Temporary files that replace their targets atomically, and are deleted on an error, a panic or a terminating signal.

use std::{
    collections::BTreeMap,
    fs, io,
    path::PathBuf,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use tempfile::TempPath;

/// The temporary files that exist, by path. Removing an entry deletes its file.
type Registry = BTreeMap<PathBuf, TempPath>;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry::new());
static CLEANUP_HANDLERS: LazyLock<io::Result<()>> = LazyLock::new(|| {
    install_panic_hook();
    install_signal_handler()
});

pub struct PersistError {
    pub target_path: PathBuf,
    pub source: io::Error,
}

pub struct TempFile {
    pub file: fs::File,
    path: PathBuf,
    target_path: PathBuf,
}

impl TempFile {
    /// Creates it in the directory of the absolute `target_path`, with the permissions of that file if it exists.
    pub fn create_for_target(target_path: PathBuf) -> io::Result<Self> {
        CLEANUP_HANDLERS
            .as_ref()
            .map_err(|error| io::Error::other(format!("cannot install the signal handler: {error}")))?;
        let directory = target_path.parent().expect("an absolute file path has a parent");
        let mut registry = lock_registry();
        let (file, temp_path) = tempfile::Builder::new()
            .prefix(".gapweave")
            .make_in(directory, |path| fs::File::create_new(path))?
            .into_parts();
        if let Ok(metadata) = fs::metadata(&target_path) {
            file.set_permissions(metadata.permissions())?;
        }
        let path = temp_path.to_path_buf();
        registry.insert(path.clone(), temp_path);
        Ok(Self { file, path, target_path })
    }

    /// Renames each file to its target, with no signal handled in between.
    pub fn persist_all(temp_files: Vec<Self>) -> Result<(), PersistError> {
        let mut registry = lock_registry();
        temp_files.iter().try_for_each(|Self { path, target_path, .. }| {
            let temp_path = registry.remove(path).expect("a temporary file is registered until it is dropped");
            temp_path
                .persist(target_path)
                .map_err(|error| PersistError { target_path: target_path.clone(), source: error.error })
        })
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        lock_registry().remove(&self.path);
    }
}

fn lock_registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A release build aborts on a panic, so no destructor deletes the files.
fn install_panic_hook() {
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        // The panicking thread may hold the lock, so waiting for it could deadlock.
        if let Ok(mut registry) = REGISTRY.try_lock() {
            registry.clear();
        }
        previous_hook(info);
    }));
}

/// The registry stays locked during `terminate`, so that no other thread creates or renames a file.
fn delete_all_and_terminate(terminate: impl FnOnce()) {
    let mut registry = lock_registry();
    registry.clear();
    terminate();
}

#[cfg(unix)]
fn install_signal_handler() -> io::Result<()> {
    use signal_hook::{
        consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ},
        iterator::Signals,
        low_level::emulate_default_handler,
    };

    // A signal that the parent process ignores must stay ignored, as SIGHUP must under `nohup`.
    #[expect(unsafe_code, reason = "with a null action, `sigaction` only writes the current one to a plain struct")]
    let is_ignored = |signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    };
    let terminating_signals = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ];
    let mut signals = Signals::new(terminating_signals.into_iter().filter(|&signal| !is_ignored(signal)))?;
    let handle_signals = move || {
        signals.forever().for_each(|signal| delete_all_and_terminate(|| _ = emulate_default_handler(signal)));
    };
    std::thread::Builder::new().spawn(handle_signals).map(drop)
}

#[cfg(windows)]
fn install_signal_handler() -> io::Result<()> {
    const STATUS_CONTROL_C_EXIT: i32 = 0xC000_013A_u32.cast_signed();
    ctrlc::set_handler(|| delete_all_and_terminate(|| std::process::exit(STATUS_CONTROL_C_EXIT)))
        .map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::TempFile;

    #[test]
    fn panic_deletes_temp_files_without_their_destructors() {
        let directory = tempfile::tempdir().unwrap();
        let temp_file = TempFile::create_for_target(directory.path().join("output.csv")).unwrap();
        assert!(temp_file.path.exists());
        std::panic::catch_unwind(|| panic!("expected by the test")).unwrap_err();
        assert!(!temp_file.path.exists());
    }
}
