//! Relates a task's output to the rows of a long table. A task processes the pivoted frame, so it also fills cells
//! for which no row is written.

use super::{
    Table,
    pivot::CellIndex,
    role::{Role, find_columns},
};
use crate::data::{CellStatus, Output, OutputColumn, Row, Summary};

impl Table {
    /// Sets the counts of filled cells and inserted rows in `summary` to those of the file that `output` is written as.
    pub fn update_summary_counts(&self, output: &Output, summary: &mut Summary) {
        if self.pivot.is_none() {
            return;
        }
        summary.inserted_row_count = 0;
        summary.columns.iter_mut().for_each(|column| column.filled_count = 0);
        self.visit_written_rows(output, |written| {
            summary.inserted_row_count += usize::from(written.insertion.is_some());
            if let Some(CellIndex { row, column }) = written.get_long_cell() {
                summary.columns[column].filled_count +=
                    usize::from(output.columns[column].statuses[row] == CellStatus::Filled);
            }
        });
    }

    /// Resets to NaN each cell of `output` for which no row is written. The output of a wide table is unchanged.
    pub fn discard_unwritten_fills(&self, output: &mut Output) {
        if self.pivot.is_none() {
            return;
        }
        let mut is_written = vec![vec![false; output.rows.len()]; output.columns.len()];
        self.visit_written_rows(output, |written| {
            if let Some(CellIndex { row, column }) = written.get_long_cell() {
                is_written[column][row] = true;
            }
        });
        for (column, is_written) in output.columns.iter_mut().zip(is_written) {
            for row in (0..is_written.len()).filter(|&row| !is_written[row]) {
                column.values[row] = f64::NAN;
                column.statuses[row] = CellStatus::Unchanged;
            }
        }
    }

    /// Converts `output` to long format: one row for each written row, and the file's single value column. Each
    /// [`Row::source`] is then an index into the file's data rows. The output of a wide table is returned unchanged.
    pub fn unpivot(&self, output: Output) -> Output {
        let Some(pivot) = &self.pivot else { return output };
        let source_times = pivot.collect_source_times();
        let (mut rows, mut cells) = (vec![], vec![]);
        self.visit_written_rows(&output, |written| {
            let time = written.insertion.map_or(source_times[written.source_row], |insertion| insertion.time);
            rows.push(Row { time, source: written.source_row, is_inserted: written.insertion.is_some() });
            cells.push(written.get_long_cell());
        });

        let name = self.sheet.column_names[find_columns(&self.roles, Role::Readings)[0]].clone();
        let gather_floats = |values: &[f64]| gather_by_row(&cells, values, f64::NAN);
        Output {
            rows,
            covers_input_rows: output.covers_input_rows,
            columns: vec![stack_columns(name, &output.columns, &cells)],
            log_likelihood: output.log_likelihood.as_deref().map(gather_floats),
            sample_indices: output.sample_indices.as_ref().map(|indices| gather_by_row(&cells, indices, 0)),
            extra_columns: (output.extra_columns.iter())
                .map(|(name, values)| (name.clone(), gather_floats(values)))
                .collect(),
        }
    }
}

/// Returns the entry of `values` for the row of each of `cells`, or `default` where there is no cell.
fn gather_by_row<T: Copy>(cells: &[Option<CellIndex>], values: &[T], default: T) -> Vec<T> {
    cells.iter().map(|cell| cell.map_or(default, |cell| values[cell.row])).collect()
}

/// Gathers the `cells` of `columns` into one column.
fn stack_columns(name: String, columns: &[OutputColumn], cells: &[Option<CellIndex>]) -> OutputColumn {
    let gather_field = |get_field: &dyn Fn(&OutputColumn) -> Option<&Vec<f64>>| {
        let get_value = |cell: CellIndex| Some(get_field(&columns[cell.column])?[cell.row]);
        let has_field = columns.iter().any(|column| get_field(column).is_some());
        has_field.then(|| cells.iter().map(|cell| cell.and_then(get_value).unwrap_or(f64::NAN)).collect::<Vec<_>>())
    };
    let [lower, upper] = [0, 1].map(|bound| gather_field(&|column| Some(&column.intervals.as_ref()?[bound])));
    let get_status = |cell: CellIndex| columns[cell.column].statuses[cell.row];
    OutputColumn {
        name,
        values: gather_field(&|column| Some(&column.values)).unwrap_or_default(),
        statuses: cells.iter().map(|cell| cell.map_or(CellStatus::Unchanged, get_status)).collect(),
        has_flag_column: columns.iter().any(|column| column.has_flag_column),
        intervals: lower.zip(upper).map(Into::into),
        z_scores: gather_field(&|column| column.z_scores.as_ref()),
    }
}
