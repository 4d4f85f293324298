//! Detects, parses and formats the time columns.

mod axis;
mod columns;
mod detect;
mod dst;
mod field_search;
mod fields;
mod format;
mod offsets;
mod typical_year;

pub use axis::{TimeAxis, parse_times};
pub use columns::{TimeColumns, TimeEncoding};
pub use detect::find_time_columns;
pub use dst::DstTransitions;
pub use format::TimeFormatter;
