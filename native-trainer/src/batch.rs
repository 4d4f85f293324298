//! Runs one task on many files: derives the output paths, schedules the files on threads, and continues after errors.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::atomic::{AtomicUsize, Ordering},
};

use gapweave_core::{DeviceChoice, DeviceKind, Progress};
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;

use crate::{
    args::{STDIO_PATH, TransformArgs},
    error::CliError,
    input::estimate_text_bytes,
    output::write_stderr,
    progress,
    summary::SummaryFormat,
};

/// The limit on the total text size of the files that run in parallel. A fill needs 16 times as much memory.
const MAX_PARALLEL_TEXT_BYTES: u64 = 128 << 20;

/// Reads an item's input, writes its output, and returns the rendered summary.
pub type ProcessItem<'a> = dyn Fn(&BatchItem, &mut dyn FnMut(Progress)) -> Result<String, CliError> + Sync + 'a;

pub struct BatchItem {
    pub input_path: PathBuf,
    pub output_path: PathBuf,
}

struct FailedItem<'a> {
    input_path: &'a Path,
    error: CliError,
}

struct Schedule<'a> {
    parallel_items: Vec<&'a BatchItem>,
    sequential_items: Vec<&'a BatchItem>,
}

pub struct Batch {
    items: Vec<BatchItem>,
    device: DeviceChoice,
}

impl Batch {
    /// `None` unless there are several inputs or the output is a directory. Creates the output directory if needed.
    pub fn from_args(
        TransformArgs { inputs, output, run_options, .. }: &TransformArgs,
    ) -> Result<Option<Self>, CliError> {
        let is_directory = |path: &Path| path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let output_directory = match (inputs.len(), output.as_deref().filter(|output| *output != STDIO_PATH)) {
            (1, Some(path)) if is_directory(path) => path,
            (0 | 1, _) => return Ok(None),
            (_, Some(path)) => path,
            (input_count, None) => {
                let message = format_args!("--output must be a directory when there are {input_count} inputs");
                return Err(CliError::invalid_usage(message));
            }
        };
        let items = create_items(inputs, output_directory)?;
        // A path such as `new/../logs` does not resolve until `new` exists, so this precedes the overlap check.
        fs::create_dir_all(output_directory).map_err(|error| {
            CliError::for_file(output_directory, format_args!("cannot create the output directory: {error}"))
        })?;
        Ok(Some(Self { items, device: run_options.device }))
    }

    pub fn output_paths(&self) -> impl Iterator<Item = &Path> {
        self.items.iter().map(|item| item.output_path.as_path())
    }

    /// Prints each summary when its item finishes, and the errors last, so that they do not scroll out of view.
    pub fn process_items(&self, summary_format: SummaryFormat, process_item: &ProcessItem) -> ExitCode {
        let Schedule { parallel_items, sequential_items } = self.schedule_items();
        let mut failed_items = process_in_parallel(&parallel_items, process_item);
        for item in sequential_items {
            // A separate statement, so that the progress bar is cleared before the summary is printed.
            let result = process_item(item, &mut progress::create_progress_bar());
            match result {
                Ok(summary) => write_stderr(&summary),
                Err(error) => failed_items.push(FailedItem { input_path: &item.input_path, error }),
            }
        }
        failed_items.sort_by_key(|item| item.input_path);
        for FailedItem { input_path, error } in &failed_items {
            let message = error.format_with_path(input_path);
            let entry = json!({ "input": input_path.to_string_lossy(), "error": message });
            write_stderr(&summary_format.render(&entry, |_| format!("error: {message}\n")));
        }
        if failed_items.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    fn schedule_items(&self) -> Schedule<'_> {
        let max_bytes_per_thread = MAX_PARALLEL_TEXT_BYTES / rayon::current_num_threads() as u64;
        let (small_items, large_items): (Vec<_>, _) =
            self.items.iter().partition(|item| estimate_text_bytes(&item.input_path) <= max_bytes_per_thread);
        if small_items.len() > 1 && !self.may_use_gpu() {
            Schedule { parallel_items: small_items, sequential_items: large_items }
        } else {
            Schedule { parallel_items: vec![], sequential_items: self.items.iter().collect() }
        }
    }

    /// A GPU processes one file at a time, and `auto` selects its device only after a file's task has started.
    fn may_use_gpu(&self) -> bool {
        match self.device {
            DeviceChoice::Cpu => false,
            DeviceChoice::Gpu => true,
            DeviceChoice::Auto => {
                pollster::block_on(gapweave_core::list_devices()).iter().any(|device| device.kind == DeviceKind::Gpu)
            }
        }
    }
}

/// Gives each input an output of the same file name in `output_directory`.
fn create_items(input_paths: &[PathBuf], output_directory: &Path) -> Result<Vec<BatchItem>, CliError> {
    let mut items = vec![];
    let mut inputs_by_file_name = HashMap::new();
    for input_path in input_paths {
        let Some(file_name) = input_path.file_name().filter(|_| input_path != STDIO_PATH) else {
            return Err(CliError::for_file(input_path, "an input needs a file name when --output is a directory"));
        };
        // The output directory may be on a case-insensitive file system.
        if let Some(other_path) = inputs_by_file_name.insert(file_name.to_ascii_lowercase(), input_path) {
            let message =
                format_args!("{} has the same file name, so their outputs would collide", other_path.display());
            return Err(CliError::for_file(input_path, message));
        }
        items.push(BatchItem { input_path: input_path.clone(), output_path: output_directory.join(file_name) });
    }
    Ok(items)
}

/// Each thread takes items from a queue, and steals work from the other threads once that is empty. With `par_iter`,
/// a thread that blocks within one item could start another, so the number of files in memory would be unbounded.
fn process_in_parallel<'a>(items: &[&'a BatchItem], process_item: &ProcessItem) -> Vec<FailedItem<'a>> {
    let progress_bar = ProgressBar::new(items.len() as u64).with_finish(ProgressFinish::AndClear);
    let next_index = AtomicUsize::new(0);
    let failed_items_by_thread = rayon::broadcast(|_| {
        let mut failed_items = vec![];
        while let Some(&item) = items.get(next_index.fetch_add(1, Ordering::Relaxed)) {
            match process_item(item, &mut |_| {}) {
                Ok(summary) => progress_bar.suspend(|| write_stderr(&summary)),
                Err(error) => failed_items.push(FailedItem { input_path: &item.input_path, error }),
            }
            progress_bar.inc(1);
        }
        failed_items
    });
    failed_items_by_thread.into_iter().flatten().collect()
}
