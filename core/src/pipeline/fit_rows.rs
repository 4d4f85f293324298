//! The rows of a table that a model was fitted on.

use gapweave_compute::Span;

/// Slot ranges of the table's grid.
pub struct FitRows {
    /// The rows of the closed-form models.
    pub fitted: Vec<Span>,
    /// The rows that the networks were trained on, in ascending order.
    pub trained: Vec<Span>,
}
