//! The table that a task returns, in the user's units.

use super::{Column, Frame, Row};

/// The rows and values that a task returns. Every list has one entry for each of [`Self::rows`].
#[derive(Clone, Debug)]
pub struct Output {
    /// The time and the source of each row.
    pub rows: Vec<Row>,
    /// Whether every input row appears exactly once. It is false for forecasts and samples.
    pub covers_input_rows: bool,
    /// One for each of the frame's columns.
    pub columns: Vec<OutputColumn>,
    /// Each row's log-likelihood given the previous rows, in nats. It is NaN for a row with no reading.
    pub log_likelihood: Option<Vec<f64>>,
    /// The one-based index of the sample that each row belongs to.
    pub sample_indices: Option<Vec<u32>>,
    /// Additional columns by name: the ELBO, a latent state, or the index of a plan.
    pub extra_columns: Vec<(String, Vec<f64>)>,
}

/// One column of an [`Output`].
#[derive(Clone, Debug)]
pub struct OutputColumn {
    /// The name of the input column.
    pub name: String,
    /// The readings, exactly as given, and the fills. NaN is a cell that remains missing.
    pub values: Vec<f64>,
    /// What the task did to each cell.
    pub statuses: Vec<CellStatus>,
    /// Whether the statuses are to be written as a column.
    pub has_flag_column: bool,
    /// The lower and the upper ends of the prediction intervals. Both ends of a reading equal the reading.
    pub intervals: Option<[Vec<f64>; 2]>,
    /// The absolute z-score of each reading under its one-step predictive distribution.
    pub z_scores: Option<Vec<f64>>,
}

/// What a task did to one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum CellStatus {
    /// The cell is a reading, or remains missing.
    Unchanged,
    /// The cell was missing, and is imputed.
    Filled,
    /// The cell's reading was replaced.
    Repaired,
}

impl Output {
    pub(crate) fn new(columns: Vec<OutputColumn>, rows: Vec<Row>) -> Self {
        Self {
            columns,
            rows,
            covers_input_rows: true,
            log_likelihood: None,
            sample_indices: None,
            extra_columns: vec![],
        }
    }

    /// Copies `rows` from `frame`, with nothing filled.
    pub fn from_frame(frame: &Frame, rows: Vec<Row>) -> Self {
        let columns = frame.columns.iter().map(|column| OutputColumn::from_column(column, rows.iter().copied()));
        Self::new(columns.collect(), rows)
    }

    /// Appends the rows of `other`, which has the same columns.
    pub(crate) fn append(&mut self, other: Self) {
        self.rows.extend(other.rows);
        for ((_, values), (_, other_values)) in self.extra_columns.iter_mut().zip(other.extra_columns) {
            values.extend(other_values);
        }
        for (column, other) in self.columns.iter_mut().zip(other.columns) {
            column.values.extend(other.values);
            column.statuses.extend(other.statuses);
            for (ends, other_ends) in column.intervals.iter_mut().flatten().zip(other.intervals.into_iter().flatten()) {
                ends.extend(other_ends);
            }
        }
    }

    pub(crate) fn count_inserted_rows(&self) -> usize {
        self.rows.iter().filter(|row| row.is_inserted).count()
    }
}

impl OutputColumn {
    /// Copies `rows` from `column`, with NaN in inserted rows.
    pub(crate) fn from_column(column: &Column, rows: impl Iterator<Item = Row>) -> Self {
        let values: Vec<_> =
            rows.map(|row| if row.is_inserted { f64::NAN } else { column.values[row.source] }).collect();
        Self {
            name: column.name.clone(),
            statuses: vec![CellStatus::Unchanged; values.len()],
            values,
            has_flag_column: false,
            intervals: None,
            z_scores: None,
        }
    }

    pub(crate) fn count_cells(&self, status: CellStatus) -> usize {
        self.statuses.iter().filter(|&&other| other == status).count()
    }
}
