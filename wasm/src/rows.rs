//! The layout that the wrapper needs to convert an output to row objects.

use gapweave_core::{DetectedFormat, Edit, EditedCell, Output, PassthroughReason, Result, Table};
use serde::Serialize;
use tsify::Tsify;

/// Columns are identified by their index in the CSV.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct RowsLayout {
    /// The CSV column of each column of the unpivoted output.
    sensor_columns: Vec<usize>,
    /// The columns that identify a series, or a sensor of a long table.
    key_columns: Vec<usize>,
    /// The columns that an inserted row has in addition to the sensors.
    inserted_row_columns: Vec<InsertedRowColumn>,
}

#[derive(Serialize, Tsify)]
struct InsertedRowColumn {
    column: usize,
    /// For a time column, each inserted row's cell. In other columns, an inserted row copies its neighbor's cell.
    times: Option<Vec<String>>,
}

/// Returns `output` with one row per row object, and the layout of those objects.
pub fn unpivot_rows(table: &Table, output: Output) -> Result<(Output, RowsLayout)> {
    let edit = table.edit_without_new_columns(&output)?;
    let format = table.detected_format();
    let column_names = edit.list_column_names();
    let inserted_row_columns = list_inserted_row_columns(&edit, format);
    let find_column = |name: &String| column_names.iter().position(|column_name| column_name == name);
    let key_columns = format.series.iter().chain(&format.names).filter_map(find_column).collect();
    let output = table.unpivot(output);
    let sensor_columns = output.columns.iter().filter_map(|column| find_column(&column.name)).collect();
    Ok((output, RowsLayout { sensor_columns, key_columns, inserted_row_columns }))
}

fn list_inserted_row_columns(edit: &Edit, format: &DetectedFormat) -> Vec<InsertedRowColumn> {
    let inserted_rows: Vec<_> = (0..edit.row_count()).filter(|&row| edit.is_inserted(row)).collect();
    let Some(&first_row) = inserted_rows.first() else { return vec![] };
    let mut columns = vec![];
    for (column, name) in edit.list_column_names().iter().enumerate() {
        let times = match edit.get_cell(first_row, column) {
            EditedCell::Copied { .. } if !is_text_or_ignored(format, name) => None,
            EditedCell::Text(_) => Some(inserted_rows.iter().map(|&row| edit.format_cell(row, column)).collect()),
            _ => continue,
        };
        columns.push(InsertedRowColumn { column, times });
    }
    columns
}

fn is_text_or_ignored(format: &DetectedFormat, column_name: &str) -> bool {
    format.passthrough_columns.iter().any(|column| {
        column.name == column_name && matches!(column.reason, PassthroughReason::Text | PassthroughReason::Ignored)
    })
}
