//! Operations on lists of row ranges.

use gapweave_compute::{Span, get_length};

const MIN_SHORT_SEQUENCE_COUNT: usize = 10;
const MAX_SHORT_SEQUENCE_ROWS: usize = 512;

/// Returns the index of the one of the sorted `spans` that contains `row`, or of the first span after it.
pub fn find_span_index(spans: &[Span], row: usize) -> usize {
    spans.partition_point(|span| span.end <= row)
}

pub fn spans_contain(spans: &[Span], row: usize) -> bool {
    spans.get(find_span_index(spans, row)).is_some_and(|rows| rows.contains(&row))
}

/// Whether `sequences` are a data set of independent examples, as opposed to one or a few long logs.
pub fn are_many_and_short(sequences: &[Span]) -> bool {
    sequences.len() >= MIN_SHORT_SEQUENCE_COUNT
        && sequences.iter().all(|&rows| get_length(rows) <= MAX_SHORT_SEQUENCE_ROWS)
}

/// Concatenates the `row_ranges` of a row-major `matrix` with `column_count` columns.
pub fn gather_rows<T: Copy>(matrix: &[T], column_count: usize, row_ranges: &[Span]) -> Vec<T> {
    row_ranges
        .iter()
        .map(|rows| &matrix[rows.start * column_count..rows.end * column_count])
        .collect::<Vec<_>>()
        .concat()
}
