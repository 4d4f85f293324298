//! Reads delimited text into a [`Frame`], and writes results in the same format. `docs/files.md` specifies the rules.
//!
//! The input is retained as bytes, so every cell that a task does not change is written back byte for byte.

mod cell;
mod censored;
mod data_rows;
mod decimal_separator;
mod derived;
mod detected_format;
mod earlier_output;
mod edit;
mod encoding;
mod header;
mod history;
mod json_lines;
mod keys;
mod keywords;
mod labels;
mod layout;
mod messages;
mod missing_marks;
mod number;
mod options;
mod passthrough;
mod pivot;
mod quality;
mod read;
mod readings;
mod records;
mod role;
mod roles;
mod row_groups;
mod sentinels;
mod separator;
mod sheet;
mod statistics;
mod text;
mod time;
mod time_pattern;
mod tokenize;
mod uea_ts;
mod unpivot;
mod write;
mod written_rows;

pub use derived::{DerivedCells, DerivedColumn, DerivedTable};
pub use detected_format::{DetectedFormat, MissingSentinel, PassthroughColumn, PassthroughReason};
pub use edit::{Edit, EditedCell, OutputLine};
pub use encoding::Encoding;
pub use options::{ReadOptions, StructuredOptions};
pub use time_pattern::DateOrder;

use crate::data::Frame;

/// A parsed input file: its original bytes, its detected format, and its readings as a [`Frame`].
pub struct Table {
    sheet: sheet::Sheet,
    /// The role of each sheet column.
    roles: Vec<role::Role>,
    /// The primary time, which indexes the frame, followed by any secondary times.
    time_columns: Vec<time::TimeColumns>,
    dst_transitions: time::DstTransitions,
    /// The style of each frame column.
    styles: Vec<readings::ColumnStyle>,
    /// `None` for a wide table, in which the frame's rows are the sheet's rows.
    pivot: Option<pivot::Pivot>,
    /// The columns that an earlier fill added, which a new fill overwrites.
    earlier_columns: Vec<earlier_output::EarlierColumns>,
    source: SourceFormat,
    frame: Frame,
    detected_format: DetectedFormat,
}

/// The format of the file. The sheet of any but delimited text is a conversion to CSV.
enum SourceFormat {
    Delimited,
    UeaTs(uea_ts::UeaTsHeader),
    JsonLines(json_lines::JsonLines),
}

impl Table {
    /// Returns the times and readings, which are the input of every task.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// Returns the dialect and the column roles with which the file was read.
    pub fn detected_format(&self) -> &DetectedFormat {
        &self.detected_format
    }

    /// Returns whether the input is a `.ts` file of the UEA or UCR archive.
    pub fn is_uea_ts(&self) -> bool {
        matches!(self.source, SourceFormat::UeaTs(_))
    }

    /// Returns whether the input has one JSON object on each line.
    pub fn is_json_lines(&self) -> bool {
        matches!(self.source, SourceFormat::JsonLines(_))
    }

    /// Returns the series name of the frame row `row`: its cells in the series columns, joined by `/`.
    pub fn get_series_name(&self, row: usize) -> String {
        let series_columns = role::find_columns(&self.roles, role::Role::SeriesKey);
        self.sheet.format_key(self.sheet.rows[self.get_sheet_row(row)] as usize, &series_columns)
    }

    /// Returns a sheet row that is in the same series as the frame row `row`.
    fn get_sheet_row(&self, row: usize) -> usize {
        self.pivot.as_ref().map_or(row, |pivot| pivot.source_rows[row])
    }
}
