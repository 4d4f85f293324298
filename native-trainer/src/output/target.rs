//! Resolves an output path to what it refers to.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::args::STDIO_PATH;

/// Linux's limit for one path lookup.
const MAX_SYMLINK_COUNT: usize = 40;

pub enum Target {
    Stdout,
    /// A duplicate of an inherited descriptor, such as `/dev/stdout`. It shares the original's offset and append mode.
    #[cfg(unix)]
    Descriptor(fs::File),
    /// A named pipe or a device, which can be written to but not replaced.
    Device,
    /// The canonical path of a regular file, which may not exist yet.
    File(PathBuf),
}

impl Target {
    /// Follows symbolic links one at a time. `fs::canonicalize` fails on a dangling link, and resolves `/dev/stdout`
    /// to the file that the shell has opened.
    pub fn resolve(path: &Path) -> io::Result<Self> {
        if path == STDIO_PATH {
            return Ok(Self::Stdout);
        }
        let mut current_path = std::path::absolute(path)?;
        for _ in 0..=MAX_SYMLINK_COUNT {
            let metadata = fs::metadata(&current_path).ok();
            let has_trailing_separator = current_path.to_string_lossy().ends_with(std::path::is_separator);
            let is_directory = has_trailing_separator || metadata.as_ref().is_some_and(fs::Metadata::is_dir);
            let Some((parent, name)) = current_path.parent().zip(current_path.file_name()).filter(|_| !is_directory)
            else {
                return Err(io::ErrorKind::IsADirectory.into());
            };
            let directory = fs::canonicalize(parent);
            #[cfg(unix)]
            if let Some(descriptor) = directory.as_ref().ok().and_then(|directory| parse_descriptor(directory, name)) {
                return duplicate_inherited_descriptor(descriptor).map(Self::Descriptor);
            }
            match fs::read_link(&current_path) {
                Ok(link_target) => current_path = directory?.join(link_target),
                Err(_) if metadata.is_some_and(|metadata| !metadata.is_file()) => return Ok(Self::Device),
                Err(_) => return Ok(Self::File(directory?.join(name))),
            }
        }
        Err(io::Error::other(format!("the path contains more than {MAX_SYMLINK_COUNT} symbolic links")))
    }
}

/// The regular file that writing to `path` replaces, with symbolic links resolved. `None` for a stream.
pub fn resolve_regular_file(path: &Path) -> Option<PathBuf> {
    if let Ok(Target::File(file_path)) = Target::resolve(path) { Some(file_path) } else { None }
}

/// The descriptor that `name` stands for, if the canonical `directory` lists this process's descriptors.
#[cfg(unix)]
fn parse_descriptor(directory: &Path, name: &std::ffi::OsStr) -> Option<std::os::fd::RawFd> {
    let descriptor = name.to_str()?.parse().ok()?;
    let is_directory_alias = |listing: &str| fs::canonicalize(listing).is_ok_and(|listing| listing == directory);
    ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"].into_iter().any(is_directory_alias).then_some(descriptor)
}

/// Fails on a descriptor that is closed, or that this process opened itself: those have `FD_CLOEXEC` set.
#[cfg(unix)]
#[expect(unsafe_code, reason = "`F_GETFD` only reads flags, and the open descriptor is borrowed only to duplicate it")]
fn duplicate_inherited_descriptor(descriptor: std::os::fd::RawFd) -> io::Result<fs::File> {
    if unsafe { libc::fcntl(descriptor, libc::F_GETFD) } != 0 {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    Ok(unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?.into())
}
