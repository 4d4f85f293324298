//! Pivots series that share their times, such as the stations of a network, to one wide frame. Each then informs the
//! others, and has its own level and scale.

mod selection;
mod summary;

use crate::{
    data::{
        CellStatus, Column, Frame, Grid, MEAN_MONTH, Output, OutputColumn, QualityCodes, RowRef, SlotKind, Summary,
        TimeKind, TimeValue,
    },
    options::{Bounds, KindOverride, RunOptions},
};
use gapweave_compute::sort;

use self::summary::merge_summaries;
use super::options::FillOptions;

/// Each series must have at least this fraction of the times of all series.
const MIN_OVERLAP_FRACTION: f64 = 0.8;
/// With fewer rows, or fewer readings in a series' column, the series gain more from sharing one model's weights.
const MIN_ROW_COUNT: usize = 400;
const MIN_READING_COUNT: usize = 100;
const MIN_ROWS_PER_COLUMN: usize = 4;
const MAX_COLUMN_COUNT: usize = 500;

pub struct StationPivot {
    /// One series, with the columns `[series][input column]`.
    pub frame: Frame,
    series_count: usize,
    /// For each slot of the input's grid, its row of `frame` and its series.
    positions: Vec<Position>,
}

#[derive(Clone, Copy)]
struct Position {
    row: usize,
    series: usize,
}

impl StationPivot {
    /// Returns `None` unless the series of `input` are long, overlap in time, and each have every sensor.
    pub fn detect(input: &Frame, grid: &Grid, options: &FillOptions, run: &RunOptions) -> Option<Self> {
        let series_count = grid.last_sequence_indices.len();
        let column_count = series_count * input.columns.len();
        let has_common_step =
            grid.is_regular && grid.step < MEAN_MONTH / 2 && grid.steps.iter().all(|&step| step == grid.step);
        let has_unique_times = grid.count_slots(SlotKind::Observed) == input.times.len();
        // A repair must find the faults that `detect` lists, which does not pivot.
        if series_count < 2
            || options.repair
            || column_count > MAX_COLUMN_COUNT
            || grid.time_kind != TimeKind::Timestamps
            || !(has_common_step && has_unique_times && run.actions.is_empty())
        {
            return None;
        }
        let (times, positions) = assign_positions(grid)?;
        let mut slots_by_series = positions.chunk_by(|a, b| a.series == b.series);
        // A gap at the end of a shorter series would seem longer than it is.
        let min_fraction = if options.max_gap.is_some() { 1.0 } else { MIN_OVERLAP_FRACTION };
        if times.len() < MIN_ROW_COUNT.max(MIN_ROWS_PER_COLUMN * column_count)
            || slots_by_series.any(|slots| (slots.len() as f64) < min_fraction * times.len() as f64)
        {
            return None;
        }

        let create_column = |series: usize, column: &Column| Column {
            name: format_station_name(&column.name, series),
            values: vec![f64::NAN; times.len()],
            decimals: column.decimals,
            quality: column
                .quality
                .iter()
                .map(|codes| QualityCodes {
                    codes: vec![0; times.len()],
                    name: codes.name.clone(),
                    labels: codes.labels.clone(),
                })
                .collect(),
        };
        let mut columns: Vec<_> = (0..series_count)
            .flat_map(|series| input.columns.iter().map(move |column| create_column(series, column)))
            .collect();
        for (source_row, &slot) in grid.slot_indices.iter().enumerate() {
            let Position { row, series } = positions[slot as usize];
            for (target, source) in columns[series * input.columns.len()..].iter_mut().zip(&input.columns) {
                target.values[row] = source.values[source_row];
                for (target, source) in target.quality.iter_mut().zip(&source.quality) {
                    target.codes[row] = source.codes[source_row];
                }
            }
        }
        let count_readings = |column: &Column| column.values.iter().filter(|value| !value.is_nan()).count();
        let is_empty: Vec<_> = input.columns.iter().map(|column| count_readings(column) == 0).collect();
        let mut pairs = columns.iter().zip(is_empty.iter().cycle());
        pairs.all(|(column, &is_empty)| is_empty || count_readings(column) >= MIN_READING_COUNT).then(|| Self {
            frame: Frame { step: None, ..input.with_rows(times, vec![], columns) },
            series_count,
            positions,
        })
    }

    /// Repeats each option that names a column of `input` for every series. The names must be valid.
    pub fn expand_options(&self, input: &Frame, options: &FillOptions, run: &RunOptions) -> (FillOptions, RunOptions) {
        let expand_name = |name: &str| {
            let column = input.find_column(name).ok().map(|index| &input.columns[index].name);
            column.into_iter().flat_map(|name| (0..self.series_count).map(|series| format_station_name(name, series)))
        };
        let columns = options.columns.iter().flat_map(|name| expand_name(name)).collect();
        let bounds =
            run.bounds.iter().flat_map(|bounds| expand_name(&bounds.column).map(|column| Bounds { column, ..*bounds }));
        let kinds =
            run.kinds.iter().flat_map(|kind| expand_name(&kind.column).map(|column| KindOverride { column, ..*kind }));
        (
            FillOptions { columns, ..options.clone() },
            RunOptions { bounds: bounds.collect(), kinds: kinds.collect(), ..run.clone() },
        )
    }

    /// Converts the fill of every row of [`Self::frame`] to that of `rows` of `input`, and completes its `summary`.
    pub fn unpivot(
        &self,
        (wide_output, wide_summary): (Output, Summary),
        input: &Frame,
        grid: &Grid,
        rows: &[RowRef],
        mut summary: Summary,
    ) -> (Output, Summary) {
        let own_rows = wide_output.rows.iter().enumerate().filter(|(_, row)| !row.is_inserted);
        let output_indices: Vec<_> = own_rows.map(|(index, _)| index).collect();
        let positions = rows.iter().map(|row| self.positions[row.get_slot()]);
        let positions: Vec<_> =
            positions.map(|position| Position { row: output_indices[position.row], ..position }).collect();
        let has_equal_rows = self.positions.len() == self.series_count * self.frame.times.len();
        let mut columns = vec![];
        for (index, summary) in summary.columns.iter_mut().enumerate() {
            let stations: Vec<_> = wide_output.columns[index..].iter().step_by(input.columns.len()).collect();
            let gather = |select: &dyn Fn(&OutputColumn) -> &[f64]| {
                positions.iter().map(|position| select(stations[position.series])[position.row]).collect()
            };
            let gather_end =
                |end: usize| gather(&|station| station.intervals.as_ref().map_or(&station.values, |ends| &ends[end]));
            let column = columns.push_mut(OutputColumn {
                name: summary.name.clone(),
                values: gather(&|station| &station.values),
                statuses: positions.iter().map(|position| stations[position.series].statuses[position.row]).collect(),
                has_flag_column: stations[0].has_flag_column,
                intervals: stations[0].intervals.as_ref().map(|_| [0, 1].map(gather_end)),
                z_scores: None,
            });
            let station_summaries: Vec<_> = wide_summary.columns[index..].iter().step_by(input.columns.len()).collect();
            merge_summaries(&station_summaries, summary);
            summary.filled_total = summary.filled_total.filter(|_| has_equal_rows);
            summary.filled_count = column.count_cells(CellStatus::Filled);
        }
        let output = Output::new(columns, grid.resolve_rows(input, rows));
        let Summary { device, networks, is_out_of_sample, .. } = wide_summary;
        let inserted_row_count = output.count_inserted_rows();
        (output, Summary { device, networks, is_out_of_sample, inserted_row_count, ..summary })
    }
}

fn format_station_name(column_name: &str, series: usize) -> String {
    format!("{column_name} of series {}", series + 1)
}

/// Rounds the slots' times to common ones. Returns those, and each slot's position, unless two slots get the same one.
fn assign_positions(grid: &Grid) -> Option<(Vec<TimeValue>, Vec<Position>)> {
    let origin = grid.slots[0].time;
    let round_time = |time: TimeValue| origin + (time - origin + grid.step / 2).div_euclid(grid.step) * grid.step;
    let mut times: Vec<_> = grid.slots.iter().map(|slot| round_time(slot.time)).collect();
    sort::sort_ascending(&mut times);
    times.dedup();
    let mut positions = Vec::with_capacity(grid.slots.len());
    for (series, &last_index) in grid.last_sequence_indices.iter().enumerate() {
        let slots = &grid.slots[positions.len()..grid.sequences[last_index].end];
        let find_row = |time| times.partition_point(|&other| other < round_time(time));
        positions.extend(slots.iter().map(|slot| Position { row: find_row(slot.time), series }));
    }
    positions.array_windows().all(|[a, b]| a.series != b.series || a.row < b.row).then_some((times, positions))
}
