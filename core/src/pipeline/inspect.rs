//! Describes a frame and its gaps, without training.

use serde::Serialize;

use crate::{
    data::{Column, ColumnSummary, Frame, Grid, SamplingSummary, Sensor, SlotKind},
    error::Result,
};

const MAX_BIN_COUNT: usize = 48;

/// The statistics of a table.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct TableSummary {
    /// The number of rows.
    pub row_count: usize,
    /// The number of time steps that have no row.
    pub missing_row_count: usize,
    /// The table's time grid.
    pub sampling: SamplingSummary,
    /// One for each numeric column.
    pub columns: Vec<ColumnSummary>,
    /// For each column, the fraction of missing cells in each of up to 48 equal ranges of rows.
    pub missing_fraction_bins: Vec<Vec<f32>>,
}

/// Detects the time step and the kind of each column of `frame`, and counts its gaps.
pub fn inspect(frame: &Frame) -> Result<TableSummary> {
    let grid = Grid::new(frame, None)?;
    let row_slots: Vec<_> = (0..grid.slots.len()).filter(|&slot| grid.slots[slot].kind != SlotKind::Padding).collect();
    let summarize_column = |column: &Column| {
        let (sensor, readings) = Sensor::from_column(column, &grid, None).unzip();
        let is_missing = |&&slot: &&usize| readings.as_ref().is_none_or(|readings| readings[slot].is_nan());
        let bins = row_slots.chunks(row_slots.len().div_ceil(MAX_BIN_COUNT));
        let missing_fractions =
            bins.map(|slots| slots.iter().filter(is_missing).count() as f32 / slots.len() as f32).collect();
        let kind = sensor.map_or_default(|sensor| sensor.describe());
        (ColumnSummary { kind, ..ColumnSummary::from_column(column, &grid) }, missing_fractions)
    };
    let (columns, missing_fraction_bins) = frame.columns.iter().map(summarize_column).unzip();
    Ok(TableSummary {
        row_count: frame.times.len(),
        missing_row_count: grid.count_slots(SlotKind::Inserted),
        sampling: SamplingSummary::from_grid(&grid),
        columns,
        missing_fraction_bins,
    })
}
