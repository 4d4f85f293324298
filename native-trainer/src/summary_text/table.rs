//! The result of `trainer inspect` for a table.

use gapweave_core::{ColumnSummary, TableSummary};

use super::{
    sampling::format_sampling,
    text::{format_count, format_table, sanitize_name},
};

pub fn format_table_summary(summary: &TableSummary) -> String {
    let TableSummary { row_count, missing_row_count, sampling, columns, missing_fraction_bins } = summary;
    let headings = ["column", "kind", "readings", "missing", "longest gap", "missing over time"];
    let rows = columns.iter().zip(missing_fraction_bins).map(|(column, bins)| format_column_row(column, bins));
    [
        format_sampling(sampling),
        format!("{}, and {missing_row_count} missing.\n", format_count(*row_count, "row")),
        format_table(headings, rows),
    ]
    .concat()
}

fn format_column_row(column: &ColumnSummary, missing_fractions: &[f32]) -> [String; 6] {
    [
        sanitize_name(&column.name),
        column.kind.clone(),
        column.reading_count.to_string(),
        column.missing_count.to_string(),
        column.max_gap_length.to_string(),
        missing_fractions.iter().copied().map(select_shade).collect(),
    ]
}

/// The dot is reserved for a fraction of exactly 0, and the full block for exactly 1.
fn select_shade(missing_fraction: f32) -> char {
    if missing_fraction == 1.0 { '█' } else { ['·', '░', '▒', '▓'][(3.0 * missing_fraction).ceil() as usize] }
}
