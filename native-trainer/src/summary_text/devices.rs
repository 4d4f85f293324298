//! Devices and their benchmark results.

use std::env::consts::{ARCH, OS};

use gapweave_core::{BenchmarkResult, DeviceInfo, DeviceKind};

use super::text::{format_number, format_table};

pub fn format_device(DeviceInfo { kind, name }: &DeviceInfo) -> String {
    match kind {
        DeviceKind::Cpu => format!("CPU ({name})"),
        DeviceKind::Gpu => format!("GPU {name}"),
        DeviceKind::SoftwareGpu => format!("software GPU {name}"),
    }
}

pub fn format_device_list(devices: &[DeviceInfo]) -> String {
    let mut text = String::new();
    for device in devices {
        let note = if device.kind == DeviceKind::SoftwareGpu { "; used only with --device gpu" } else { "" };
        text += &format!("{}{note}\n", format_device(device));
    }
    if devices.iter().all(|device| device.kind == DeviceKind::Cpu) {
        text += "No GPU was found.\n";
    }
    text
}

pub fn format_benchmark_results(results: &[BenchmarkResult]) -> String {
    let headings = ["device", "parameters", "batch", "ms", "dispatches", "submissions", "bytes read"];
    let table = format_table(headings, results.iter().map(format_benchmark_row));
    let version = env!("CARGO_PKG_VERSION");
    format!("\nOne training step of the GRU-GBN, with trainer {version} on {OS} {ARCH}:\n{table}")
}

fn format_benchmark_row(result: &BenchmarkResult) -> [String; 7] {
    [
        format_device(&result.device),
        result.parameter_count.to_string(),
        format!("{} x {}", result.sequence_count, result.row_count),
        format_number(result.milliseconds),
        result.gpu_counters.map_or_default(|counters| counters.dispatch_count.to_string()),
        result.gpu_counters.map_or_default(|counters| counters.submission_count.to_string()),
        result.gpu_counters.map_or_default(|counters| counters.bytes_read.to_string()),
    ]
}
