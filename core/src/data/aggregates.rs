//! The result of aggregating a table over periods.

use super::TimeValue;

/// A statistic of each sensor in each period of each series.
#[derive(Clone, Debug)]
pub struct Aggregates {
    /// The periods, by series and then by time.
    pub periods: Vec<PeriodRow>,
    /// One for each of the frame's columns that the model has.
    pub columns: Vec<AggregateColumn>,
}

/// One period of one series.
#[derive(Clone, Copy, Debug)]
pub struct PeriodRow {
    /// The start of the period, on the frame's time axis.
    pub start: TimeValue,
    /// The index of a row of the frame that is in the same series.
    pub source_row: usize,
    /// The fraction of the period that the statistics cover. It is below 1 where the series starts, ends or breaks.
    pub coverage: f64,
}

/// One sensor's results, with an entry for each of [`Aggregates::periods`].
#[derive(Clone, Debug, Default)]
pub struct AggregateColumn {
    /// The name of the input column.
    pub name: String,
    /// The expected value of the statistic.
    pub values: Vec<f64>,
    /// The lower end of its interval.
    pub lower: Vec<f64>,
    /// The upper end of its interval.
    pub upper: Vec<f64>,
    /// The fraction of the period's cells that were estimated.
    pub filled_fractions: Vec<f64>,
}
