//! The sizes above which a job is rejected before it allocates. `docs/limits.md` lists them.

use crate::error::{Error, Result};

/// The maximum number of sensors. A VAR model's matrices grow with the square of the channel count.
pub const MAX_SENSOR_COUNT: usize = 1000;
/// The maximum number of columns of any kind.
pub const MAX_COLUMN_COUNT: usize = 10_000;
/// The maximum size of a table file. Byte offsets are `u32`, and UTF-16 can grow by half when it is decoded.
pub const MAX_FILE_BYTES: u64 = 2 << 30;
/// The maximum size of a model file.
pub const MAX_MODEL_BYTES: u64 = 1 << 30;
/// The maximum absolute value of a reading. Above it, a column's variance could overflow.
pub const MAX_READING_MAGNITUDE: f64 = 1e100;
/// The maximum of rows times columns, inserted rows included.
pub const MAX_CELL_COUNT: usize = if cfg!(target_pointer_width = "32") { 20_000_000 } else { 200_000_000 };
/// The maximum number of rows in one forecast.
pub const MAX_STEP_COUNT: usize = 1_000_000;
/// A table may gain this many rows for each input row, in addition to [`INSERTED_ROW_ALLOWANCE`].
const MAX_INSERTED_ROWS_PER_ROW: usize = 50;
const INSERTED_ROW_ALLOWANCE: usize = 1_000_000;

/// Fails if a table of `row_count` by `column_count` cells may not grow to `slot_count` time steps.
pub(crate) fn check_slot_count(slot_count: usize, row_count: usize, column_count: usize) -> Result<()> {
    let max_count = (MAX_INSERTED_ROWS_PER_ROW + 1).saturating_mul(row_count).saturating_add(INSERTED_ROW_ALLOWANCE);
    check_maximum("the row count with inserted rows", slot_count, max_count, "choose a longer time step")?;
    check_cell_count(slot_count.saturating_mul(column_count))
}

/// Returns the description of the problem if `value` exceeds [`MAX_READING_MAGNITUDE`].
pub(crate) fn check_reading(value: f64) -> Result<(), String> {
    if value.abs() > MAX_READING_MAGNITUDE {
        return Err(format!(
            "{value:e} is too large: the maximum magnitude is {MAX_READING_MAGNITUDE:e}; \
             leave the cell empty to fill it"
        ));
    }
    Ok(())
}

/// Fails if `cell_count` exceeds [`MAX_CELL_COUNT`].
pub fn check_cell_count(cell_count: usize) -> Result<()> {
    check_maximum("the cell count", cell_count, MAX_CELL_COUNT, "split the table")
}

pub(crate) fn check_column_count(column_count: usize) -> Result<()> {
    check_maximum("the column count", column_count, MAX_COLUMN_COUNT, "split the table")
}

pub(crate) fn check_sensor_count(sensor_count: usize) -> Result<()> {
    check_maximum("the sensor count", sensor_count, MAX_SENSOR_COUNT, "split the table")
}

/// Fails if `byte_count` exceeds `max_bytes`, which is [`MAX_FILE_BYTES`] or [`MAX_MODEL_BYTES`].
pub fn check_file_size(byte_count: u64, max_bytes: u64) -> Result<()> {
    if byte_count > max_bytes {
        return Err(Error::invalid_table(format!("the file is larger than the limit of {} GiB", max_bytes >> 30)));
    }
    Ok(())
}

fn check_maximum(quantity: &str, count: usize, max_count: usize, advice: &str) -> Result<()> {
    if count > max_count {
        return Err(Error::invalid_table(format!("{quantity} {count} exceeds the maximum of {max_count}; {advice}")));
    }
    Ok(())
}
