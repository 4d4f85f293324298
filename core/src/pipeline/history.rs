//! Fills a frame after earlier rows that are context only.

use std::collections::HashMap;

use crate::{
    data::{
        CellStatus, Column, ColumnSummary, Frame, Grid, Output, OutputColumn, QualityCodes, Row, SamplingSummary,
        Summary,
    },
    error::{Error, Result},
};

/// Returns the rows of `history` that precede their series in `frame`, followed by the rows of `frame`. The history's
/// columns are matched by name.
pub fn prepend_history(frame: &Frame, history: &Frame) -> Result<Frame> {
    frame.validate()?;
    let reject = |problem: &str| Err(Error::invalid_option(format!("--history {problem}")).with_option("history"));
    if history.times.is_empty() {
        return reject("has no row of the input's series");
    }
    history.validate()?;
    if history.time_kind != frame.time_kind {
        return reject("must have timestamps if the input has, and step numbers otherwise");
    }
    if frame.columns.iter().all(|column| history.find_column(&column.name).is_err()) {
        return reject("has none of the input's columns");
    }
    let mut start_times = HashMap::new();
    for (row, &time) in frame.times.iter().enumerate() {
        start_times.entry(frame.get_series_index(row)).and_modify(|start| *start = time.min(*start)).or_insert(time);
    }
    let earlier = history.filter_rows(|row| {
        start_times.get(&history.get_series_index(row)).is_some_and(|&start| history.times[row] < start)
    });
    let row_count = earlier.times.len();
    if row_count == 0 {
        return reject("has no row that is earlier than the input's rows of the same series");
    }
    let concat_columns = |column: &Column| {
        let other = earlier.find_column(&column.name).ok().map(|index| &earlier.columns[index]);
        let concat_codes = |quality: &QualityCodes| {
            let other = other.and_then(|other| other.quality.iter().find(|other| other.name == quality.name));
            let mut combined = QualityCodes { name: quality.name.clone(), labels: vec![], codes: vec![] };
            for row in 0..row_count {
                combined.push_label(other.map_or("", |other| &other.labels[usize::from(other.codes[row])]));
            }
            quality.codes.iter().for_each(|&code| combined.push_label(&quality.labels[usize::from(code)]));
            combined
        };
        let earlier_values = other.map_or(vec![f64::NAN; row_count], |other| other.values.clone());
        Column {
            name: column.name.clone(),
            values: [&earlier_values[..], &column.values].concat(),
            decimals: column.decimals.max(other.and_then(|other| other.decimals)),
            quality: column.quality.iter().map(concat_codes).collect(),
        }
    };
    let series = (0..row_count).map(|row| earlier.get_series_index(row) as u32).chain(frame.series.iter().copied());
    let series = if frame.series.is_empty() { vec![] } else { series.collect() };
    Ok(frame.with_rows(
        [&earlier.times[..], &frame.times].concat(),
        series,
        frame.columns.iter().map(concat_columns).collect(),
    ))
}

/// The rows of a frame within the result of [`prepend_history`].
pub struct OwnRows {
    /// The frame's own grid, at the combined frame's step.
    grid: Grid,
    history_row_count: usize,
}

impl OwnRows {
    pub fn new(frame: &Frame, combined: &Frame, combined_grid: &Grid) -> Result<Self> {
        let frame = Frame {
            step: combined_grid.is_regular.then_some(combined_grid.step),
            ..frame.with_rows(frame.times.clone(), frame.series.clone(), vec![])
        };
        let grid = Grid::new(&frame, Some((frame.time_kind, combined_grid.step)))?;
        Ok(Self { grid, history_row_count: combined.times.len() - frame.times.len() })
    }

    /// Returns whether `row` of the combined frame is one of the frame's rows, or may be inserted between them.
    pub fn contains(&self, row: Row) -> bool {
        row.is_inserted || row.source >= self.history_row_count
    }

    /// Converts the fill of the `combined` frame to that of `frame`.
    pub fn select(&self, frame: &Frame, combined: &Frame, output: &Output, mut summary: Summary) -> (Output, Summary) {
        let get_key = |frame: &Frame, row: &Row, first_row: usize| match row.is_inserted {
            true => (row.time, frame.get_series_index(row.source), None),
            false => (0, 0, Some(row.source + first_row)),
        };
        let indices: HashMap<_, _> = output.rows.iter().map(|row| get_key(combined, row, 0)).zip(0..).collect();
        let own_rows = self.grid.resolve_rows(frame, &self.grid.list_row_refs(frame));
        let (rows, indices): (Vec<_>, Vec<usize>) = (own_rows.into_iter())
            .filter_map(|row| Some((row, *indices.get(&get_key(frame, &row, self.history_row_count))?)))
            .unzip();
        let gather = |values: &Vec<f64>| indices.iter().map(|&index| values[index]).collect();
        let select_column = |column: &OutputColumn| OutputColumn {
            name: column.name.clone(),
            values: gather(&column.values),
            statuses: indices.iter().map(|&index| column.statuses[index]).collect(),
            has_flag_column: column.has_flag_column,
            intervals: column.intervals.as_ref().map(|ends| ends.each_ref().map(gather)),
            z_scores: None,
        };
        let extra_columns = output.extra_columns.iter().map(|(name, values)| (name.clone(), gather(values))).collect();
        let output = Output { extra_columns, ..Output::new(output.columns.iter().map(select_column).collect(), rows) };
        for ((summary, input), column) in summary.columns.iter_mut().zip(&frame.columns).zip(&output.columns) {
            let ColumnSummary { reading_count, missing_count, max_gap_length, .. } =
                ColumnSummary::from_column(input, &self.grid);
            (summary.reading_count, summary.missing_count, summary.max_gap_length) =
                (reading_count, missing_count, max_gap_length);
            summary.filled_count = column.count_cells(CellStatus::Filled);
            summary.repaired_count = column.count_cells(CellStatus::Repaired);
        }
        (summary.sampling, summary.inserted_row_count) =
            (SamplingSummary::from_grid(&self.grid), output.count_inserted_rows());
        (output, summary)
    }
}
