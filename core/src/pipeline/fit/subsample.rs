//! Selects the rows of a long table to fit on.

use crate::data::split_spans;
use gapweave_compute::{Span, get_length, sum_lengths};

/// The maximum length of a selected span.
const MAX_SPAN_ROWS: usize = 8192;
const MIN_SPAN_COUNT: usize = 3;

/// Selects about `row_budget` rows of `sequences`, in spans that are spread evenly over the rows that have readings.
/// Every one of `columns` that has a reading keeps some.
pub fn subsample_rows(columns: &[Vec<f64>], sequences: &[Span], row_budget: usize) -> Vec<Span> {
    if sum_lengths(sequences) <= row_budget {
        return sequences.to_vec();
    }
    let count_readings = |column: &[f64], rows: Span| column[rows].iter().filter(|value| !value.is_nan()).count();
    let mut spans = split_spans(sequences, MAX_SPAN_ROWS.min(row_budget / MIN_SPAN_COUNT));
    spans.retain(|&rows| columns.iter().any(|column| count_readings(column, rows) > 0));

    // Error diffusion selects the target fraction. It starts at the end, because a forecast depends most on those rows.
    let (target_fraction, mut row_deficit) = (row_budget as f64 / sum_lengths(&spans) as f64, 0.0);
    let mut selected = vec![];
    for &rows in spans.iter().rev() {
        let is_selected = row_deficit >= 0.0;
        row_deficit += (target_fraction - f64::from(is_selected)) * get_length(rows) as f64;
        selected.extend(is_selected.then_some(rows));
    }
    for column in columns {
        if selected.iter().all(|&rows| count_readings(column, rows) == 0) {
            selected.extend(spans.iter().max_by_key(|&&rows| count_readings(column, rows)));
        }
    }
    selected
}
