//! Chooses the unit for Parquet's INT96 timestamps, which Spark, Hive and Impala write.
//!
//! INT96 stores nanoseconds over any range of years. Arrow reads it as 64-bit nanoseconds by default, which silently
//! wraps outside the years 1677 to 2262, and `9999-12-31` is the usual end of an open period.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::{
    basic::Type,
    column::reader::get_typed_column_reader,
    data_type::Int96Type,
    file::{
        metadata::ParquetMetaData,
        reader::{FileReader, SerializedFileReader},
    },
};

use super::conversion::Result;

const BATCH_ROW_COUNT: usize = 1 << 16;

/// `schema` with each INT96 column in a unit that holds all its values exactly, or `None` if the file has no INT96.
pub fn choose_timestamp_units(
    file: &bytes::Bytes,
    metadata: &ParquetMetaData,
    schema: &Schema,
) -> Result<Option<Schema>> {
    let leaves = metadata.file_metadata().schema_descr().columns();
    let is_int96 = |index: usize| leaves[index].physical_type() == Type::INT96;
    if !(0..leaves.len()).any(is_int96) {
        return Ok(None);
    }
    let reader = SerializedFileReader::new(file.clone())?;
    let choose_leaf_unit = |index| is_int96(index).then(|| choose_unit(&reader, index)).transpose();
    let mut units = (0..leaves.len()).map(choose_leaf_unit).collect::<Result<Vec<_>>>()?.into_iter();
    let fields: Vec<_> = schema.fields().iter().map(|field| apply_units(field, &mut units)).collect();
    Ok(Some(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

/// Chooses microseconds, which Spark can read, unless a value has sub-microsecond precision.
fn choose_unit(reader: &impl FileReader, leaf_index: usize) -> Result<TimeUnit> {
    let (mut needs_nanoseconds, mut exceeds_nanosecond_range) = (false, false);
    for group_index in 0..reader.num_row_groups() {
        let column = reader.get_row_group(group_index)?.get_column_reader(leaf_index)?;
        let mut column = get_typed_column_reader::<Int96Type>(column);
        let mut values = vec![];
        while column.read_records(BATCH_ROW_COUNT, Some(&mut vec![]), Some(&mut vec![]), &mut values)?.0 > 0 {
            for value in values.drain(..) {
                let (micros, wrapped_nanos) = (value.to_micros(), value.to_nanos());
                needs_nanoseconds |= wrapped_nanos != micros.wrapping_mul(1000);
                exceeds_nanosecond_range |= wrapped_nanos.div_euclid(1000) != micros;
            }
        }
    }
    if needs_nanoseconds && exceeds_nanosecond_range {
        let column_name = reader.metadata().file_metadata().schema_descr().column(leaf_index).path().string();
        let problem = "has both nanosecond precision and years outside 1677 to 2262, which overflows 64 bits";
        return Err(format!("the INT96 column {column_name:?} {problem}; round it to microseconds").into());
    }
    Ok(if needs_nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond })
}

/// Takes one item of `units` for each leaf of `field`, in Parquet's depth-first order.
fn apply_units(field: &FieldRef, units: &mut dyn Iterator<Item = Option<TimeUnit>>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| apply_units(field, units)).collect()),
        DataType::List(item) => DataType::List(apply_units(item, units)),
        DataType::LargeList(item) => DataType::LargeList(apply_units(item, units)),
        DataType::ListView(item) => DataType::ListView(apply_units(item, units)),
        DataType::LargeListView(item) => DataType::LargeListView(apply_units(item, units)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(apply_units(item, units), *size),
        DataType::Map(entries, is_sorted) => DataType::Map(apply_units(entries, units), *is_sorted),
        leaf => match (leaf, units.next().flatten()) {
            (_, None) => leaf.clone(),
            (DataType::Dictionary(_, values), Some(unit)) => DataType::Timestamp(unit, get_zone(values)),
            (_, Some(unit)) => DataType::Timestamp(unit, get_zone(leaf)),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

fn get_zone(data_type: &DataType) -> Option<Arc<str>> {
    if let DataType::Timestamp(_, zone) = data_type { zone.clone() } else { None }
}
