//! Maps the rows of a task's output to the data rows of the output file. The two differ in a long table.

use std::collections::HashMap;

use super::{
    Table,
    pivot::{CellIndex, LongRow, Pivot},
};
use crate::data::{CellStatus, Output, TimeValue};

/// A data row of the output file.
#[derive(Clone, Copy)]
pub struct WrittenRow {
    /// The sheet row that this row is or, if it is inserted, a neighbour in the same series.
    pub source_row: usize,
    /// `None` if the row is in the input.
    pub insertion: Option<Insertion>,
    /// `None` for a row of a long table whose sensor's values are text.
    pub position: Option<OutputPosition>,
}

/// The DST-free times of an inserted row and of its [`WrittenRow::source_row`].
#[derive(Clone, Copy)]
pub struct Insertion {
    pub source_time: TimeValue,
    pub time: TimeValue,
}

/// The location of a written row's values in an [`Output`].
#[derive(Clone, Copy)]
pub struct OutputPosition {
    pub row: usize,
    /// `None` in a wide table, where a row has a value for every column.
    pub column: Option<usize>,
}

impl WrittenRow {
    /// Returns the output cell of a long table's row.
    pub fn get_long_cell(&self) -> Option<CellIndex> {
        self.position.and_then(|position| Some(CellIndex { row: position.row, column: position.column? }))
    }
}

impl From<CellIndex> for OutputPosition {
    fn from(cell: CellIndex) -> Self {
        Self { row: cell.row, column: Some(cell.column) }
    }
}

impl Table {
    /// Calls `visit` for each data row of the file that `output` is written as, in order.
    pub(super) fn visit_written_rows(&self, output: &Output, mut visit: impl FnMut(WrittenRow)) {
        match &self.pivot {
            Some(pivot) if output.covers_input_rows => self.visit_long_input_rows(pivot, output, visit),
            Some(pivot) => self.visit_long_generated_rows(pivot, output, visit),
            None => {
                for (index, row) in output.rows.iter().enumerate() {
                    let insertion = row
                        .is_inserted
                        .then(|| Insertion { source_time: self.frame.times[row.source], time: row.time });
                    let position = Some(OutputPosition { row: index, column: None });
                    visit(WrittenRow { source_row: row.source, insertion, position });
                }
            }
        }
    }

    /// Visits each input row of a long table, and each absent row whose value was filled.
    fn visit_long_input_rows(&self, pivot: &Pivot, output: &Output, mut visit: impl FnMut(WrittenRow)) {
        let source_times = pivot.collect_source_times();
        let mut output_rows_by_frame_row = vec![0; self.frame.times.len()];
        for (index, row) in output.rows.iter().enumerate().filter(|(_, row)| !row.is_inserted) {
            output_rows_by_frame_row[row.source] = index;
        }
        let is_filled = |cell: CellIndex| output.columns[cell.column].statuses[cell.row] == CellStatus::Filled;
        for LongRow { row, cell } in &pivot.rows {
            let cell = cell.map(|cell| CellIndex { row: output_rows_by_frame_row[cell.row], ..cell });
            if !row.is_inserted || cell.is_some_and(is_filled) {
                let insertion =
                    row.is_inserted.then(|| Insertion { source_time: source_times[row.source], time: row.time });
                visit(WrittenRow { source_row: row.source, insertion, position: cell.map(Into::into) });
            }
        }
    }

    /// Visits one row for each sensor at each time of a forecast or a sample. The template of an inserted row is the
    /// latest input row of its sensor.
    fn visit_long_generated_rows(&self, pivot: &Pivot, output: &Output, mut visit: impl FnMut(WrittenRow)) {
        let source_times = pivot.collect_source_times();
        let (mut sources_by_cell, mut latest_sources) = (HashMap::new(), HashMap::new());
        for LongRow { row, cell } in pivot.iter_input_rows() {
            let Some(cell) = *cell else { continue };
            sources_by_cell.insert(cell, row.source);
            let latest = latest_sources.entry((self.frame.series.get(cell.row), cell.column)).or_insert(row.source);
            if row.time > source_times[*latest] {
                *latest = row.source;
            }
        }
        for (index, row) in output.rows.iter().enumerate() {
            for column in (0..output.columns.len()).filter(|&column| !output.columns[column].values[index].is_nan()) {
                let position = Some(OutputPosition { row: index, column: Some(column) });
                if !row.is_inserted
                    && let Some(&source_row) = sources_by_cell.get(&CellIndex { row: row.source, column })
                {
                    visit(WrittenRow { source_row, insertion: None, position });
                } else if let Some(&source_row) = latest_sources.get(&(self.frame.series.get(row.source), column)) {
                    let insertion = Some(Insertion { source_time: source_times[source_row], time: row.time });
                    visit(WrittenRow { source_row, insertion, position });
                }
            }
        }
    }
}
