//! Encodes an edited table as a Parquet file.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch, StringArray, UInt64Array};
use arrow_cast::{CastOptions, cast, cast_with_options, display::FormatOptions};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use arrow_select::{concat::concat, take::take};
use gapweave_core::{DerivedCells, DerivedTable, Edit, EditedCell, OutputLine};
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

use super::conversion::{Result, UTC_OFFSET, replace_zone_with_utc};

/// A value that cannot be cast is an error. By default it would become null.
const STRICT_CAST: CastOptions = CastOptions { safe: false, format_options: FormatOptions::new() };

/// The columns of `input_batch` keep their types. Any other column is `Float64`, a timestamp or a string.
pub fn encode_file(edit: &Edit, input_batch: Option<&RecordBatch>) -> Result<Vec<u8>> {
    let mut fields = vec![];
    let mut columns = vec![];
    for (column_index, name) in edit.list_column_names().into_iter().enumerate() {
        let (field, column) = match input_batch.filter(|batch| column_index < batch.num_columns()) {
            Some(batch) => {
                let column = apply_edit(edit, column_index, batch.column(column_index))?;
                (batch.schema().field(column_index).clone(), column)
            }
            None => {
                let column = create_column(edit, column_index, input_batch.is_some());
                (Field::new(name, column.data_type().clone(), true), column)
            }
        };
        let is_nullable = field.is_nullable() || column.null_count() > 0;
        fields.push(field.with_nullable(is_nullable));
        columns.push(column);
    }
    let metadata = input_batch.map_or_default(|batch| batch.schema().metadata().clone());
    encode_batch(&RecordBatch::try_new(Arc::new(Schema::new(fields).with_metadata(metadata)), columns)?)
}

pub fn encode_derived(table: &DerivedTable) -> Result<Vec<u8>> {
    let create_array = |cells: &DerivedCells| -> ArrayRef {
        match cells {
            DerivedCells::Numbers(values) => {
                Arc::new(values.iter().map(|&value| (!value.is_nan()).then_some(value)).collect::<Float64Array>())
            }
            DerivedCells::Texts(texts) => Arc::new(StringArray::from_iter_values(texts)),
            DerivedCells::Timestamps(texts) => {
                let texts = StringArray::from_iter_values(texts);
                parse_timestamps(&texts).unwrap_or_else(|| Arc::new(texts))
            }
        }
    };
    let columns = table.columns.iter().map(|column| (&column.name, create_array(&column.cells), true));
    encode_batch(&RecordBatch::try_from_iter_with_nullable(columns)?)
}

fn encode_batch(batch: &RecordBatch) -> Result<Vec<u8>> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(vec![], batch.schema(), Some(properties))?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// Appends the new values to `input_column`, and gathers each output row from the concatenation.
fn apply_edit(edit: &Edit, column_index: usize, input_column: &ArrayRef) -> Result<ArrayRef> {
    let mut new_texts = vec![];
    let mut get_gather_index = |row_index| match edit.get_cell(row_index, column_index) {
        EditedCell::Copied { record, .. } => Some(to_batch_row_index(record)),
        EditedCell::Missing | EditedCell::Empty => None,
        EditedCell::Number(..) | EditedCell::Text(_) => {
            new_texts.push(edit.format_cell(row_index, column_index));
            Some((input_column.len() + new_texts.len() - 1) as u64)
        }
    };
    let gather_indices: UInt64Array = edit
        .list_lines()
        .map(|line| match line {
            OutputLine::Row(row_index) => get_gather_index(row_index),
            OutputLine::Record(record_index) => Some(to_batch_row_index(record_index)),
        })
        .collect();
    if new_texts.is_empty() {
        return Ok(take(input_column, &gather_indices, None)?);
    }
    let data_type = input_column.data_type();
    let utc_values = cast_with_options(&StringArray::from(new_texts), &replace_zone_with_utc(data_type), &STRICT_CAST)?;
    let new_values = cast(&utc_values, data_type)?;
    Ok(take(&concat(&[input_column, &new_values])?, &gather_indices, None)?)
}

/// Record 0 of the CSV is its header.
fn to_batch_row_index(record_index: usize) -> u64 {
    record_index as u64 - 1
}

/// With `is_parquet_input`, each all-null row of the input is null in this column too.
fn create_column(edit: &Edit, column_index: usize, is_parquet_input: bool) -> ArrayRef {
    let list_row_indices = || {
        edit.list_lines().filter_map(move |line| match line {
            OutputLine::Row(row_index) => Some(Some(row_index)),
            OutputLine::Record(_) => is_parquet_input.then_some(None),
        })
    };
    // The outer `None` means that the cell is not numeric, and the inner `None` that it is null.
    let get_nullable_number = |row_index: Option<usize>| match row_index {
        Some(row_index) => edit.get_number(row_index, column_index).map(|value| (!value.is_nan()).then_some(value)),
        None => Some(None),
    };
    if let Some(numbers) = list_row_indices().map(get_nullable_number).collect::<Option<Float64Array>>() {
        return Arc::new(numbers);
    }
    let texts: StringArray = list_row_indices()
        .map(|row_index| Some(edit.format_cell(row_index?, column_index)).filter(|text| !text.is_empty()))
        .collect();
    parse_timestamps(&texts).unwrap_or_else(|| Arc::new(texts))
}

/// `None` unless every non-null text is a timestamp, and there is at least one.
fn parse_timestamps(texts: &StringArray) -> Option<ArrayRef> {
    let has_utc_offset =
        |text: &str| text.get("YYYY-MM-DDT".len()..).is_some_and(|time| time.contains(['Z', '+', '-']));
    let zone = texts.iter().flatten().any(has_utc_offset).then(|| UTC_OFFSET.into());
    let timestamps = cast_with_options(texts, &DataType::Timestamp(TimeUnit::Nanosecond, zone), &STRICT_CAST).ok()?;
    (timestamps.null_count() < timestamps.len()).then_some(timestamps)
}
