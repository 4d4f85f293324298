//! Copies the rows of a batch from a resident input to a padded buffer.

use crate::{Span, kernel::View};

/// Copies the rows `spans` of `resident_input` to consecutive rows of `target`, which has the layout `view`.
pub fn run(view: View, spans: &[Span], resident_input: &[f32], target: &mut [f32]) {
    let mut padded_rows = target.chunks_exact_mut(view.stride);
    for span in spans {
        let rows = resident_input[span.start * view.width..span.end * view.width].chunks_exact(view.width);
        rows.zip(&mut padded_rows).for_each(|(row, padded_row)| padded_row[..view.width].copy_from_slice(row));
    }
}
