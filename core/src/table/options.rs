//! The options of the reader.

use serde::Deserialize;

use super::{number, time_pattern::DateOrder};
use crate::data::TimeKind;

/// Overrides for the detection of a file's format. `docs/files.md` specifies the detection rules.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(
    feature = "clap",
    derive(clap::Args),
    command(next_help_heading = "Input format (each option is detected by default)")
)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ReadOptions {
    /// The time column, several comma-separated columns that form one time, or `none`
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub time: Option<String>,
    /// The order of day, month and year in dates
    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    pub date_order: Option<DateOrder>,
    /// The time zone whose daylight saving applies to times without a UTC offset, such as Europe/Berlin, or `none`
    #[cfg_attr(feature = "clap", arg(long))]
    pub zone: Option<String>,
    /// The time step, such as 10min; a row is inserted for each step that has none
    #[cfg_attr(feature = "clap", arg(long, value_name = "DURATION"))]
    pub step: Option<String>,
    /// The key columns that identify each series, or `none`
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN", value_delimiter = ','))]
    pub series: Vec<String>,
    /// The key columns that contain the sensor names of a long table
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN", value_delimiter = ','))]
    pub names: Vec<String>,
    /// A missing-value sentinel, as VALUE or COLUMN=VALUE, or `none`; disables the detection of numeric sentinels
    #[cfg_attr(feature = "clap", arg(long, value_name = "VALUE", value_delimiter = ',', allow_hyphen_values = true))]
    pub missing: Vec<String>,
    /// Columns to copy to the output without modelling them
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B", value_delimiter = ','))]
    pub ignore: Vec<String>,
    /// Columns to model as sensors, regardless of their names
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B", value_delimiter = ','))]
    pub include: Vec<String>,
    /// The cell separator: one character, `tab` or `spaces`
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR"))]
    pub separator: Option<String>,
    /// The decimal separator: a point or a comma
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR"))]
    pub decimal: Option<char>,
    /// The line number of the header, or 0 if there is no header
    #[cfg_attr(feature = "clap", arg(long, value_name = "LINE"))]
    pub header: Option<usize>,
}

impl ReadOptions {
    /// Returns whether [`Self::missing`] lists `text`, or a numerically equal value, for the column `column_name`.
    pub(super) fn is_sentinel(&self, column_name: &str, text: &[u8]) -> bool {
        let parse_value = |text| number::parse_with_either_separator(text).map(|number| number.value);
        self.missing.iter().any(|entry| {
            let (entry_column, sentinel) = entry.rsplit_once('=').unwrap_or((column_name, entry));
            let sentinel = sentinel.trim().as_bytes();
            entry_column.trim().eq_ignore_ascii_case(column_name)
                && (sentinel.eq_ignore_ascii_case(text)
                    || parse_value(sentinel).is_some_and(|value| parse_value(text) == Some(value)))
        })
    }
}

/// The metadata of a structured source: one whose rows and columns are known, such as Parquet or an array of objects.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct StructuredOptions {
    /// Declares that the time column is numeric, and whether it contains step numbers or milliseconds since 1970.
    pub numeric_time_kind: Option<TimeKind>,
    /// Whether numeric times that parse as compact dates, such as 20240131, are read as dates.
    pub allows_compact_dates: bool,
    /// The sensor names from a model or an option. A column with one of these names is never pivoted.
    pub known_sensors: Vec<String>,
    /// Whether stations with one sensor each remain series of that sensor, so that their model accepts any station.
    pub keeps_station_series: bool,
    /// Whether the records are the elements of an array. If so, errors report an index instead of a line number, an
    /// element with only missing values is a data row, and a cell is quoted if it is a string.
    pub is_array: bool,
}
