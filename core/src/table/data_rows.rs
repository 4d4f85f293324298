//! Selects and validates the data rows. The time columns are detected in the same step, because they identify a footer.

use super::{
    messages::exclude_non_rows,
    options::{ReadOptions, StructuredOptions},
    sheet::Sheet,
    time::{TimeColumns, TimeEncoding, find_time_columns},
};
use crate::{
    data::{NANOS_PER_UNIT, TimeKind},
    error::{Error, Result},
};

/// Reduces `sheet.rows` to the data rows, and returns the sheet's times with the primary time first.
pub fn select_rows_and_time_columns(sheet: &mut Sheet, options: &ReadOptions) -> Result<Vec<TimeColumns>> {
    let candidate_rows = std::mem::take(&mut sheet.rows);
    sheet.rows = candidate_rows.iter().copied().filter(|&record| has_data(sheet, record)).collect();
    if sheet.rows.is_empty() {
        return Err(Error::invalid_table("the table has no rows below its header"));
    }
    let mut time_columns = find_time_columns(sheet, options)?;
    match (time_columns.first_mut(), &sheet.structured) {
        (Some(primary), Some(structured)) => apply_declared_encoding(primary, structured),
        (Some(primary), None) => exclude_non_rows(sheet, primary)?,
        (None, _) => restore_blank_rows(sheet, candidate_rows, options),
    }
    validate_rows(sheet)?;
    Ok(time_columns)
}

/// Every element of an array counts as data, even if it is blank.
fn has_data(sheet: &Sheet, record: u32) -> bool {
    sheet.is_array() || !sheet.is_blank(record as usize)
}

fn apply_declared_encoding(primary: &mut TimeColumns, structured: &StructuredOptions) {
    let is_compact_date = structured.allows_compact_dates
        && matches!(primary.encoding, TimeEncoding::Text(_))
        && primary.fields.is_none();
    if let Some(kind) = structured.numeric_time_kind.filter(|_| !is_compact_date) {
        primary.fields = None;
        primary.encoding = match kind {
            TimeKind::Steps => TimeEncoding::Steps,
            TimeKind::Timestamps => TimeEncoding::Unix { nanos_per_unit: NANOS_PER_UNIT / 1000 },
        };
    }
}

/// Without a time column, the row order is the time, so a row of empty cells is a gap in every column.
fn restore_blank_rows(sheet: &mut Sheet, candidate_rows: Vec<u32>, options: &ReadOptions) {
    let last_data_record = sheet.rows[sheet.rows.len() - 1];
    let has_series_column =
        !options.series.is_empty() || sheet.column_names.iter().any(|name| name.eq_ignore_ascii_case("series"));
    let is_row = |&record: &u32| match sheet.records.count_cells(record as usize) {
        _ if has_data(sheet, record) => true,
        1 => sheet.column_names.len() == 1 && (record < last_data_record || sheet.structured.is_some()),
        _ => !has_series_column,
    };
    sheet.rows = candidate_rows.into_iter().filter(is_row).collect();
}

/// Fails if a row's cells cannot be assigned to columns, and adds a note if rows lack trailing cells.
fn validate_rows(sheet: &mut Sheet) -> Result<()> {
    let (column_count, mut short_records) = (sheet.column_names.len(), vec![]);
    for record in sheet.rows.iter().map(|&record| record as usize) {
        let cell_count = sheet.records.count_cells(record);
        let create_count_error = |advice| {
            let problem = format_args!("the row has {cell_count} cells, expected {column_count}; {advice}");
            sheet.create_row_error(record, problem)
        };
        if sheet.has_unterminated_quote(record) {
            let error = sheet.create_row_error(record, "a quoted cell has no closing quote");
            return Err(Error { column: sheet.column_names.get(cell_count - 1).cloned(), ..error });
        }
        if cell_count > column_count && sheet.iter_record(record).skip(column_count).any(|text| !text.is_empty()) {
            return Err(create_count_error("quote cells that contain the separator"));
        }
        if cell_count < column_count && sheet.has_header_name(cell_count) {
            if sheet.separator.is_spaces() {
                return Err(create_count_error("write NA for a missing value"));
            }
            short_records.push(record);
        }
    }
    if let Some(&first_record) = short_records.first() {
        let (count, line) = (short_records.len(), sheet.get_line_number(first_record));
        sheet.notes.push(format!(
            "Rows with fewer than {column_count} cells ({count}, from line {line}) are padded with missing values."
        ));
    }
    Ok(())
}
