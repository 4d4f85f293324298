//! Pivots a long table (time, name, value) to a frame with one column for each name, and retains the inverse mapping.

use super::{
    options::ReadOptions,
    readings::{SensorCells, is_numeric_column},
    row_groups::RowGroups,
    sheet::Sheet,
};
use crate::{
    data::{Column, Frame, Grid, MEAN_MONTH, QualityCodes, Row, TimeValue},
    error::Result,
    limits,
};
use gapweave_compute::sort;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CellIndex {
    pub row: usize,
    pub column: usize,
}

/// The rows of a long table, grouped by sensor.
pub struct SensorGroups {
    /// The numeric sensors, in the order of the frame's columns.
    sensors: Vec<SensorRecords>,
    /// The names of the sensors whose values are text.
    pub text_sensor_names: Vec<String>,
    /// For each sheet row, its index in `sensors` and in that sensor's records, or `None` if its sensor is text.
    reading_indices: Vec<Option<CellIndex>>,
    value_column: usize,
}

struct SensorRecords {
    name: String,
    records: Vec<u32>,
}

impl SensorGroups {
    pub fn new(sheet: &Sheet, sensor_keys: &[usize], value_column: usize, options: &ReadOptions) -> Self {
        let groups = RowGroups::from_columns(sheet, sensor_keys);
        let mut records_by_group = vec![vec![]; groups.count];
        let mut indices_in_group = Vec::with_capacity(sheet.rows.len());
        for (&id, &record) in groups.ids.iter().zip(&sheet.rows) {
            indices_in_group.push(records_by_group[id as usize].len());
            records_by_group[id as usize].push(record);
        }
        let (mut sensors, mut text_sensor_names, mut columns_by_group) = (vec![], vec![], vec![]);
        for records in records_by_group {
            let name = sheet.format_key(records[0] as usize, sensor_keys);
            if is_numeric_column(sheet, value_column, &records, options) {
                columns_by_group.push(Some(sensors.len()));
                sensors.push(SensorRecords { name, records });
            } else {
                columns_by_group.push(None);
                text_sensor_names.push(name);
            }
        }
        let reading_indices = (groups.ids.iter().zip(indices_in_group))
            .map(|(&id, row)| Some(CellIndex { row, column: columns_by_group[id as usize]? }))
            .collect();
        Self { sensors, text_sensor_names, reading_indices, value_column }
    }

    pub fn list_sensor_cells(&self) -> Vec<SensorCells<'_>> {
        let column = self.value_column;
        (self.sensors.iter())
            .map(|sensor| SensorCells { name: sensor.name.clone(), column, records: &sensor.records })
            .collect()
    }
}

/// The mapping between the rows of a long table and the cells of its frame.
pub struct Pivot {
    /// The sheet's rows, and the rows that are absent from each sensor's own time grid, in output order.
    pub rows: Vec<LongRow>,
    /// For each frame row, a sheet row of the same series.
    pub source_rows: Vec<usize>,
}

pub struct LongRow {
    /// [`Row::source`] is a sheet row.
    pub row: Row,
    /// The corresponding frame cell, or `None` if the sensor's values are text.
    pub cell: Option<CellIndex>,
}

/// The destination of a [`LongRow`]. The field order is the sort order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PivotKey {
    series: Option<u32>,
    time: TimeValue,
    column: usize,
    /// The index in [`Pivot::rows`].
    long_row: usize,
}

impl Pivot {
    /// Returns the mapping and the pivoted frame.
    ///
    /// `time_index` has the sheet's times, one series for each sensor of each station, and no columns. `series` is the
    /// station of each sheet row, or is empty if there is only one. `readings` has the values of each of `sensors`.
    pub fn build(
        time_index: &Frame,
        series: &[u32],
        sensors: &SensorGroups,
        readings: &[Column],
    ) -> Result<(Self, Frame)> {
        let grid = Grid::new(time_index, None)?;
        let rows = grid.resolve_rows(time_index, &grid.list_row_refs(time_index));
        let mut pivot =
            Self { rows: rows.into_iter().map(|row| LongRow { row, cell: None }).collect(), source_rows: vec![] };

        // Times are rounded to the shortest step, so that sensors with the same step and different phases share rows.
        let min_step = grid.last_sequence_indices.iter().map(|&index| grid.steps[index]).min();
        let step = min_step.filter(|&step| grid.is_regular && step < MEAN_MONTH / 2);
        let origin = time_index.times[0];
        let round_time =
            |time: TimeValue| step.map_or(time, |step| origin + (time - origin + step / 2).div_euclid(step) * step);
        let create_key = |(long_row, LongRow { row, .. }): (usize, &LongRow)| {
            let column = sensors.reading_indices[row.source]?.column;
            Some(PivotKey { series: series.get(row.source).copied(), time: round_time(row.time), column, long_row })
        };
        let mut keys: Vec<_> = pivot.rows.iter().enumerate().filter_map(create_key).collect();
        sort::sort_ascending(&mut keys);

        let mut frame = Frame { step: None, ..time_index.with_rows(vec![], vec![], vec![]) };
        pivot.assign_cells(&keys, &mut frame);
        limits::check_cell_count(frame.times.len().saturating_mul(readings.len()))?;
        frame.columns = pivot.scatter_readings(sensors, readings);
        Ok((pivot, frame))
    }

    /// Assigns a cell to each of `sorted_keys`, and appends the times and series of the required rows to `frame`.
    fn assign_cells(&mut self, sorted_keys: &[PivotKey], frame: &mut Frame) {
        for simultaneous in sorted_keys.chunk_by(|a, b| (a.series, a.time) == (b.series, b.time)) {
            let first_row = frame.times.len();
            // If a sensor has several readings at one time, each duplicate goes in an additional row.
            for duplicates in simultaneous.chunk_by(|a, b| a.column == b.column) {
                for (row, key) in (first_row..).zip(duplicates) {
                    let long_row = &mut self.rows[key.long_row];
                    if row == frame.times.len() {
                        frame.times.push(key.time);
                        frame.series.extend(key.series);
                        self.source_rows.push(long_row.row.source);
                    }
                    long_row.cell = Some(CellIndex { row, column: key.column });
                }
            }
        }
    }

    /// Returns the frame's columns, in which cells without a sheet row are NaN.
    fn scatter_readings(&self, sensors: &SensorGroups, readings: &[Column]) -> Vec<Column> {
        let create_empty_column = |column: &Column| Column {
            name: column.name.clone(),
            values: vec![f64::NAN; self.source_rows.len()],
            decimals: column.decimals,
            quality: column
                .quality
                .iter()
                .map(|quality| QualityCodes { codes: vec![0; self.source_rows.len()], ..quality.clone() })
                .collect(),
        };
        let mut columns: Vec<_> = readings.iter().map(create_empty_column).collect();
        for LongRow { row, cell } in self.iter_input_rows() {
            if let (Some(target), Some(source)) = (cell, sensors.reading_indices[row.source]) {
                let (target_column, source_column) = (&mut columns[target.column], &readings[source.column]);
                target_column.values[target.row] = source_column.values[source.row];
                for (target_quality, source_quality) in target_column.quality.iter_mut().zip(&source_column.quality) {
                    target_quality.codes[target.row] = source_quality.codes[source.row];
                }
            }
        }
        columns
    }

    /// Returns the rows that are in the sheet.
    pub fn iter_input_rows(&self) -> impl Iterator<Item = &LongRow> {
        self.rows.iter().filter(|long_row| !long_row.row.is_inserted)
    }

    /// Returns the time of each sheet row.
    pub fn collect_source_times(&self) -> Vec<TimeValue> {
        let mut times = vec![0; self.iter_input_rows().count()];
        self.iter_input_rows().for_each(|LongRow { row, .. }| times[row.source] = row.time);
        times
    }
}
