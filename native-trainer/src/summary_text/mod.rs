//! Formats summaries as text for the terminal.

mod columns;
mod detected_format;
mod devices;
mod evaluation;
mod model;
mod networks;
mod sampling;
mod table;
mod task;
mod text;

pub use self::{
    detected_format::format_detected_format,
    devices::{format_benchmark_results, format_device_list},
    evaluation::format_evaluation,
    model::format_model,
    table::format_table_summary,
    task::{format_aggregates, format_faults, format_task_summary, format_training_summary},
};
