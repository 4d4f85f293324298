//! Numeric columns in the row order and the units of their source.

use std::collections::HashSet;

use super::{
    local_time::LocalTime,
    time::{TimeKind, TimeValue},
};
use crate::{
    error::{Error, Result},
    limits,
};

/// The maximum magnitude of a time or a step. It exceeds any value that a reader produces, and sums do not overflow.
const MAX_TIME_MAGNITUDE: TimeValue = 10_i128.pow(30);
/// The maximum number of decimal places that [`Column::new`] infers.
const MAX_INFERRED_DECIMALS: u8 = 12;
/// The maximum number of column names that an error message lists.
const MAX_LISTED_NAME_COUNT: usize = 12;

/// One sensor's readings.
#[derive(Clone, Debug)]
pub struct Column {
    /// The name, which must be unique within the frame.
    pub name: String,
    /// The reading in each row, or NaN if it is missing.
    pub values: Vec<f64>,
    /// The number of decimal places of the readings, if it is known.
    pub decimals: Option<u8>,
    /// The quality columns that describe these readings.
    pub quality: Vec<QualityCodes>,
}

/// A quality column, such as `level_qc`. A model ignores the readings whose code marks them as bad.
#[derive(Clone, Debug, Hash)]
pub struct QualityCodes {
    /// The name of the quality column.
    pub name: String,
    /// The distinct texts of its cells.
    pub labels: Vec<String>,
    /// Each row's index in `labels`.
    pub codes: Vec<u8>,
}

impl QualityCodes {
    /// Appends a row with `label`. Any labels after the first 255 share the last code.
    pub(crate) fn push_label(&mut self, label: &str) {
        let index =
            self.labels.iter().position(|other| other == label).unwrap_or(self.labels.len()).min(u8::MAX.into());
        if index == self.labels.len() {
            self.labels.push(label.into());
        }
        self.codes.push(index as u8);
    }
}

impl Column {
    /// Creates a column with the fewest decimal places that represent every reading, so that its imputed values are
    /// rounded like those of a text file.
    pub fn new(name: String, values: Vec<f64>) -> Self {
        let represents_all_values = |&decimals: &u8| {
            let factor = 10.0_f64.powi(decimals.into());
            values.iter().all(|&value| value.is_nan() || (value * factor).round() / factor == value)
        };
        Self { name, decimals: (0..=MAX_INFERRED_DECIMALS).find(represents_all_values), values, quality: vec![] }
    }
}

/// The input of every task. Its rows may be in any order, and absent rows are gaps.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Whether the times are timestamps or step numbers.
    pub time_kind: TimeKind,
    /// The time of each row.
    pub times: Vec<TimeValue>,
    /// The series index of each row. It is empty if there is only one series.
    pub series: Vec<u32>,
    /// The sensor columns, each with a value for every row.
    pub columns: Vec<Column>,
    /// The time step that the user set. If it is `None`, the step is detected.
    pub step: Option<TimeValue>,
    /// The wall clock, which defines days and months. The default is UTC.
    pub local_time: LocalTime,
}

impl Frame {
    /// Returns the index of the column called `name`, by the matching rules of [`find_name`].
    pub(crate) fn find_column(&self, name: &str) -> Result<usize> {
        find_name(self.columns.iter().map(|column| &column.name), name)
    }

    /// Returns the series index of `row`.
    pub(crate) fn get_series_index(&self, row: usize) -> usize {
        self.series.get(row).map_or(0, |&series_index| series_index as usize)
    }

    /// Returns the maximum series index plus one.
    pub(crate) fn series_count(&self) -> usize {
        self.series.iter().max().map_or(1, |&series_index| series_index as usize + 1)
    }

    /// Copies the rows whose index satisfies `predicate`.
    pub(crate) fn filter_rows(&self, predicate: impl Fn(usize) -> bool) -> Self {
        fn select_rows<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().filter_map(|&row| values.get(row).copied()).collect()
        }
        let rows: Vec<_> = (0..self.times.len()).filter(|&row| predicate(row)).collect();
        let select_codes =
            |quality: &QualityCodes| QualityCodes { codes: select_rows(&quality.codes, &rows), ..quality.clone() };
        let select_column = |column: &Column| Column {
            name: column.name.clone(),
            values: select_rows(&column.values, &rows),
            decimals: column.decimals,
            quality: column.quality.iter().map(select_codes).collect(),
        };
        let columns = self.columns.iter().map(select_column).collect();
        self.with_rows(select_rows(&self.times, &rows), select_rows(&self.series, &rows), columns)
    }

    /// Creates a frame with the same time axis and other rows.
    pub(crate) fn with_rows(&self, times: Vec<TimeValue>, series: Vec<u32>, columns: Vec<Column>) -> Self {
        Self { times, series, columns, local_time: self.local_time.clone(), ..*self }
    }

    /// Checks that the lengths agree, the names are unique, and the times, the size and the values are within limits.
    pub(crate) fn validate(&self) -> Result<()> {
        let row_count = self.times.len();
        if row_count == 0 {
            return Err(Error::invalid_table("the table has no rows; at least 1 is required"));
        }
        if !self.series.is_empty() && self.series.len() != row_count {
            let message =
                format!("`series` has {} values, expected 0 or {row_count} (one per time)", self.series.len());
            return Err(Error::invalid_table(message));
        }
        if let Some(step) = self.step.filter(|step| !(1..=MAX_TIME_MAGNITUDE).contains(step)) {
            let message = format!("`step` must be in 1..=1e30 billionths of a second or step, got {step}");
            return Err(Error::invalid_option(message).with_option("step"));
        }
        if let Some(row) = self.times.iter().position(|time| !(-MAX_TIME_MAGNITUDE..=MAX_TIME_MAGNITUDE).contains(time))
        {
            let time = self.times[row];
            let message =
                format!("row {row}: the time must be within ±1e30 billionths of a second or step, got {time}");
            return Err(Error::invalid_table(message).with_row(row));
        }
        limits::check_slot_count(row_count, row_count, self.columns.len())?;
        self.validate_columns()
    }

    fn validate_columns(&self) -> Result<()> {
        let row_count = self.times.len();
        let mut names = HashSet::new();
        for Column { name, values, quality, .. } in &self.columns {
            for QualityCodes { name, labels, codes } in quality {
                if codes.len() != row_count || codes.iter().any(|&code| usize::from(code) >= labels.len()) {
                    let message = format!("quality column {name:?} must have an index of `labels` for each time");
                    return Err(Error::invalid_table(message).with_column(name));
                }
            }
            if values.len() != row_count {
                let message = format!("column {name:?} has {} values for {row_count} times", values.len());
                return Err(Error::invalid_table(message).with_column(name));
            }
            if !names.insert(name) {
                let message = format!("two columns are named {name:?}; column names must be unique");
                return Err(Error::invalid_table(message).with_column(name));
            }
            for (row, &value) in values.iter().enumerate() {
                limits::check_reading(value).map_err(|problem| Error::invalid_cell(row, name, problem))?;
            }
        }
        Ok(())
    }
}

/// Returns the index of `query` in the column `names`. Without an exact match, it ignores letter case and the
/// whitespace around `query`.
pub fn find_name<'a>(names: impl Iterator<Item = &'a String> + Clone, query: &str) -> Result<usize> {
    let find_ignoring_case = || names.clone().position(|name| name.to_lowercase() == query.trim().to_lowercase());
    names.clone().position(|name| name == query).or_else(find_ignoring_case).ok_or_else(|| {
        let listed_names: Vec<_> = names.take(MAX_LISTED_NAME_COUNT).collect();
        let message = format!("no column is named {query:?}; the first column names are {listed_names:?}");
        Error::invalid_option(message).with_column(query)
    })
}
