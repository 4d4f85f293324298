//! The input as cells of text.
//!
//! A *record* is any line of the file, or several lines if a quoted cell spans them. A *row* is a record with data.

use std::{borrow::Cow, fmt::Display, ops::Range};

use super::{
    cell::{self, CellType},
    encoding::UTF8_BOM,
    options::StructuredOptions,
    records::{Records, Separator, match_line_ending},
    statistics::sample_evenly,
};
use crate::{
    data::find_name,
    error::{Error, Result},
};

/// The number of records in one parallel work item.
pub const CHUNK_RECORD_COUNT: usize = 8192;
/// The approximate number of rows from which a column's properties are inferred.
pub const SAMPLE_ROW_COUNT: usize = 300;
/// A cell's text is truncated to this many characters in an error message.
const MAX_MESSAGE_CELL_LENGTH: usize = 40;

pub struct Sheet {
    pub bytes: Vec<u8>,
    pub separator: Separator,
    pub records: Records,
    /// The names are unique and non-empty.
    pub column_names: Vec<String>,
    pub header_record: Option<usize>,
    /// For each column of a two-line header, the byte range of its cell in the upper line. Otherwise it is empty.
    pub upper_names: Vec<Range<usize>>,
    /// The record index of each data row, in ascending order. All other records are copied to the output unchanged.
    pub rows: Vec<u32>,
    /// The records among the rows whose first cell has another type code than the rows have.
    pub type_records: Vec<u32>,
    /// The line number of each record in the file that the sheet was converted from. Otherwise it is empty.
    pub source_lines: Vec<u32>,
    /// Irregularities of the file, as complete sentences.
    pub notes: Vec<String>,
    /// `None` for a text file, whose layout is detected.
    pub structured: Option<StructuredOptions>,
}

impl Sheet {
    pub fn is_array(&self) -> bool {
        self.structured.as_ref().is_some_and(|structured| structured.is_array)
    }

    /// Returns a cell including its quotes and padding.
    pub fn get_raw(&self, record: usize, column: usize) -> &[u8] {
        &self.bytes[self.records.get_cell_range(record, column)]
    }

    /// Returns a cell without its quotes and padding.
    pub fn get_text(&self, record: usize, column: usize) -> &[u8] {
        cell::unquote(self.get_raw(record, column))
    }

    /// Returns a record without its line ending.
    pub fn get_record_bytes(&self, record: usize) -> &[u8] {
        &self.bytes[self.records.get_record_range(record)]
    }

    pub fn classify_cell(&self, record: usize, column: usize) -> CellType {
        cell::classify_cell(self.get_text(record, column))
    }

    /// Returns the text of each cell of `record`.
    pub fn iter_record(&self, record: usize) -> impl Iterator<Item = &[u8]> {
        (0..self.records.count_cells(record)).map(move |column| self.get_text(record, column))
    }

    /// Returns the text of `column` in each of `records`.
    pub fn iter_cells<'a>(&'a self, column: usize, records: &'a [u32]) -> impl Iterator<Item = &'a [u8]> + Clone {
        records.iter().map(move |&record| self.get_text(record as usize, column))
    }

    /// Returns the text of `column` in each data row.
    pub fn iter_column(&self, column: usize) -> impl Iterator<Item = &[u8]> + Clone {
        self.iter_cells(column, &self.rows)
    }

    /// Returns the text of `column` in about [`SAMPLE_ROW_COUNT`] evenly spaced rows.
    pub fn sample_column(&self, column: usize) -> impl Iterator<Item = &[u8]> + Clone {
        sample_evenly(&self.rows, SAMPLE_ROW_COUNT).map(move |&record| self.get_text(record as usize, column))
    }

    pub fn is_blank(&self, record: usize) -> bool {
        self.iter_record(record).all(<[u8]>::is_empty)
    }

    /// Returns whether `record` is blank, or a marker without a value in a table of several columns.
    pub fn is_divider(&self, record: usize) -> bool {
        let mut cells = self.iter_record(record).filter(|text| !text.is_empty());
        cells.next().is_none_or(|text| cell::classify_cell(text) == CellType::Text && cells.next().is_none())
    }

    /// Returns the name of `column` in `header_record`, after any word above it in a two-line header.
    pub fn get_header_text(&self, header_record: usize, column: usize) -> Cow<'_, [u8]> {
        let upper = self.upper_names.get(column).map_or(&b""[..], |range| cell::unquote(&self.bytes[range.clone()]));
        match self.get_text(header_record, column) {
            lower if upper.is_empty() => lower.into(),
            b"" => upper.into(),
            lower => [upper, b" ", lower].concat().into(),
        }
    }

    /// Returns whether `record` starts with `#`, except for data rows such as those that start with `#N/A` or `#3`.
    pub fn is_comment(&self, record: usize) -> bool {
        let first_cell = self.get_text(record, 0);
        let is_numbered_row = || {
            first_cell.get(1).is_some_and(u8::is_ascii_digit) && self.iter_record(record).any(cell::is_number_or_time)
        };
        first_cell.starts_with(b"#") && !cell::is_missing(first_cell) && !is_numbered_row()
    }

    /// Returns whether `record` has the same cells as the header. Concatenated files repeat their header.
    pub fn equals_header(&self, record: usize) -> bool {
        let iter_names = |record| self.iter_record(record).map(|text| cell::unquote(text.trim_prefix(UTF8_BOM)));
        self.header_record.is_some_and(|header| iter_names(header).eq(iter_names(record)))
    }

    /// Returns whether the last cell of `record` has an unterminated quote, which extends it to the end of the file.
    pub fn has_unterminated_quote(&self, record: usize) -> bool {
        let last_cell = self.get_raw(record, self.records.count_cells(record) - 1);
        cell::is_quoted(last_cell) && memchr::memchr_iter(b'"', last_cell).count() % 2 == 1
    }

    /// Returns whether the name of `column` comes from the header instead of being generated.
    pub fn has_header_name(&self, column: usize) -> bool {
        self.header_record.is_some_and(|header| !self.get_header_text(header, column).is_empty())
    }

    /// Joins the cells of `record` in `columns` with `/`.
    pub fn format_key(&self, record: usize, columns: &[usize]) -> String {
        columns.iter().map(|&column| cell::decode_text(self.get_text(record, column))).collect::<Vec<_>>().join("/")
    }

    pub fn find_column(&self, name: &str) -> Result<usize> {
        find_name(self.column_names.iter(), name).map_err(|error| error.with_column(name))
    }

    /// Returns the one-based number of the line on which `record` starts.
    pub fn get_line_number(&self, record: usize) -> usize {
        if let Some(&line) = self.source_lines.get(record) {
            return line as usize;
        }
        let preceding = &self.bytes[..self.records.get_record_range(record).start];
        1 + memchr::memchr_iter(*self.get_line_ending().last().unwrap_or(&b'\n'), preceding).count()
    }

    /// Returns the line ending of the first data row or, if that has none, of the first record.
    pub fn get_line_ending(&self) -> &[u8] {
        let first_row = self.rows.first().map_or(0, |&record| record as usize);
        let get_ending = |record| match_line_ending(&self.bytes[self.records.get_record_range(record).end..]);
        [first_row, 0].map(get_ending).into_iter().find(|ending| !ending.is_empty()).unwrap_or(b"\n")
    }

    /// Creates an error for a whole record, and prefixes `problem` with its location.
    pub fn create_row_error(&self, record: usize, problem: impl Display) -> Error {
        self.create_located_error(record, format_args!(": {problem}"))
    }

    /// Creates an error for one cell, and prefixes `problem` with its location and text.
    pub fn create_cell_error(&self, record: usize, column: usize, problem: impl Display) -> Error {
        let text: String =
            cell::decode_text(self.get_text(record, column)).chars().take(MAX_MESSAGE_CELL_LENGTH).collect();
        let name = &self.column_names[column];
        self.create_located_error(record, format_args!(", column {name:?}: {text:?} {problem}")).with_column(name)
    }

    fn create_located_error(&self, record: usize, suffix: std::fmt::Arguments) -> Error {
        // In a structured source, record 0 is the header and counts as line 1, and every other record is a row.
        let (row, line) = match &self.structured {
            Some(_) if !self.source_lines.is_empty() => (Some(record - 1), Some(self.get_line_number(record))),
            Some(structured) => (Some(record - 1), (!structured.is_array).then_some(record + 1)),
            None => (self.rows.binary_search(&(record as u32)).ok(), Some(self.get_line_number(record))),
        };
        let error = match line {
            Some(line) => Error::invalid_table(format!("line {line}{suffix}")).with_line(line as u32),
            None => Error::invalid_table(format!("row {}{suffix}", record - 1)),
        };
        Error { row, ..error }
    }
}
