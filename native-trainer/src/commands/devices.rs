//! `trainer devices`.

use std::time::Instant;

use gapweave_core::{BenchmarkResult, DeviceChoice, DeviceInfo, DeviceKind};
use pollster::block_on;

use crate::{args::DevicesArgs, error::CliError, output, summary::SummaryFormat, summary_text};

pub fn run_devices(args: &DevicesArgs, summary_format: SummaryFormat) -> Result<(), CliError> {
    let devices = block_on(gapweave_core::list_devices());
    if !args.bench {
        return output::write_stdout(summary_format.render(&devices[..], summary_text::format_device_list));
    }
    let results = run_benchmarks(&devices)?;
    output::write_stdout(summary_format.render(&results[..], |results| {
        summary_text::format_device_list(&devices) + &summary_text::format_benchmark_results(results)
    }))
}

/// Skips software GPUs, whose timings do not predict those of hardware.
fn run_benchmarks(devices: &[DeviceInfo]) -> Result<Vec<BenchmarkResult>, CliError> {
    let has_hardware_gpu = devices.iter().any(|device| device.kind == DeviceKind::Gpu);
    let start_time = Instant::now();
    let get_elapsed_seconds = || start_time.elapsed().as_secs_f64();
    let mut results = vec![];
    for device in [DeviceChoice::Cpu].into_iter().chain(has_hardware_gpu.then_some(DeviceChoice::Gpu)) {
        results.extend(block_on(gapweave_core::benchmark(device, get_elapsed_seconds)).map_err(CliError::new)?);
    }
    Ok(results)
}
