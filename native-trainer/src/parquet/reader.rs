//! Decodes a Parquet file to Arrow columns and to CSV.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_cast::{
    cast,
    display::{ArrayFormatter, FormatOptions},
};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use gapweave_core::limits;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::{
    conversion::{Result, replace_zone_with_utc},
    int96,
};

const BATCH_ROW_COUNT: usize = 1 << 16;

pub struct DecodedParquet {
    pub batch: RecordBatch,
    /// A header, and then one record for each row of `batch`.
    pub csv: Vec<u8>,
}

pub fn decode_file(bytes: Vec<u8>) -> Result<DecodedParquet> {
    let batch = read_record_batch(bytes.into())?;
    let csv = encode_csv(&batch)?;
    Ok(DecodedParquet { batch, csv })
}

fn read_record_batch(file: Bytes) -> Result<RecordBatch> {
    let mut builder = ParquetRecordBatchReaderBuilder::try_new(file.clone())?;
    let metadata = builder.metadata();
    let row_count = usize::try_from(metadata.file_metadata().num_rows())?;
    limits::check_cell_count(row_count.saturating_mul(builder.schema().fields().len()))?;
    let uncompressed_bytes =
        metadata.row_groups().iter().fold(0_u64, |sum, group| sum.saturating_add(group.total_byte_size() as u64));
    limits::check_file_size(uncompressed_bytes, limits::MAX_FILE_BYTES)?;
    if let Some(schema) = int96::choose_timestamp_units(&file, metadata, builder.schema())? {
        let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
        builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?;
    }
    let schema = builder.schema().clone();
    let reader = builder.with_batch_size(BATCH_ROW_COUNT).with_limit(row_count).build()?;
    let batches: Vec<_> = reader.collect::<Result<_, _>>()?;
    Ok(concat_batches(&schema, &batches)?)
}

fn encode_csv(batch: &RecordBatch) -> Result<Vec<u8>> {
    let utc_columns = batch.columns().iter().map(|column| cast(column, &replace_zone_with_utc(column.data_type())));
    let utc_columns: Vec<_> = utc_columns.collect::<Result<_, _>>()?;
    let format_options = FormatOptions::new();
    let formatters = utc_columns.iter().map(|column| ArrayFormatter::try_new(column, &format_options));
    let formatters: Vec<_> = formatters.collect::<Result<_, _>>()?;
    let mut writer = csv::WriterBuilder::new().comment(Some(b'#')).from_writer(vec![]);
    writer.write_record(batch.schema_ref().fields().iter().map(|field| field.name()))?;
    let mut cell_text = String::new();
    for row_index in 0..batch.num_rows() {
        for formatter in &formatters {
            cell_text.clear();
            formatter.value(row_index).write(&mut cell_text)?;
            writer.write_field(&cell_text)?;
        }
        writer.write_record(None::<&[u8]>)?;
        limits::check_file_size(writer.get_ref().len() as u64, limits::MAX_FILE_BYTES)?;
    }
    Ok(writer.into_inner()?)
}
