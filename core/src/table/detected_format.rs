//! The report of how a file was read.

use serde::Serialize;

use super::encoding::Encoding;

/// The dialect and the column roles of a file, whether they were detected or set by options.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct DetectedFormat {
    /// The text encoding.
    pub encoding: Encoding,
    /// The cell separator. A space denotes space-aligned columns.
    pub separator: char,
    /// The decimal separator of most sensors.
    pub decimal: char,
    /// The one-based line number of the header, if there is one.
    pub header_line: Option<usize>,
    /// The columns that form the time. The list is empty if the row order is the time.
    pub time: Vec<String>,
    /// A `strftime` pattern or, for numeric times, a description such as `ms since 1970`.
    pub time_format: String,
    /// The region or time zone whose daylight saving rule was applied.
    pub daylight_saving: Option<String>,
    /// The key columns that identify each series.
    pub series: Vec<String>,
    /// The key columns that contain the sensor names of a long table.
    pub names: Vec<String>,
    /// The non-empty cell texts that were read as missing values.
    pub missing_sentinels: Vec<MissingSentinel>,
    /// The columns, and the sensors of a long table, that are not modelled.
    pub passthrough_columns: Vec<PassthroughColumn>,
    /// Irregularities of the file, as complete sentences.
    pub notes: Vec<String>,
}

/// A cell text that was read as a missing value.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct MissingSentinel {
    /// The text, without quotes.
    pub text: String,
    /// The number of cells with this text.
    pub cell_count: usize,
}

/// A column that is copied to the output without being modelled.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
pub struct PassthroughColumn {
    /// The name of the column, or of the sensor in a long table.
    pub name: String,
    /// The reason why it is not modelled.
    pub reason: PassthroughReason,
}

/// The reason why a column is copied to the output without being modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "kebab-case")]
pub enum PassthroughReason {
    /// The column is not numeric.
    Text,
    /// The column contains row numbers or numeric identifiers.
    Identifier,
    /// The column contains quality codes.
    Quality,
    /// The column is 1 where something is present, and is otherwise empty.
    Flag,
    /// The column is a secondary time.
    Time,
    /// The column is numeric, but is not the value column of its long table.
    Detail,
    /// The column has the bounds or the flags of an earlier fill, and is rewritten.
    EarlierOutput,
    /// The `ignore` option lists the column.
    Ignored,
    /// The column has no name, and all its cells are empty.
    Blank,
}
