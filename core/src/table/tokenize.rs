//! Builds a [`Sheet`] from bytes: its cells, its column names and its candidate data rows.

use std::collections::HashSet;

use super::{
    cell,
    encoding::UTF8_BOM,
    header::find_upper_names,
    layout::{Layout, detect_layout},
    options::{ReadOptions, StructuredOptions},
    records::{Records, Separator},
    separator::detect_separator,
    sheet::{CHUNK_RECORD_COUNT, Sheet},
};
use crate::{
    error::{Error, Result},
    limits,
};
use gapweave_compute::parallel;

/// The number of leading bytes that decide whether a file is binary.
const BINARY_CHECK_BYTES: usize = 1024;

/// Tokenises a text file, and detects its separator and layout.
pub fn tokenize_text(bytes: Vec<u8>, options: &ReadOptions) -> Result<Sheet> {
    let start = if bytes.starts_with(UTF8_BOM) { UTF8_BOM.len() } else { 0 };
    if bytes[start..].trim_ascii().is_empty() {
        return Err(Error::invalid_table("the file is empty"));
    }
    limits::check_file_size(bytes.len() as u64, limits::MAX_FILE_BYTES)?;
    if is_binary(&bytes[..bytes.len().min(BINARY_CHECK_BYTES)]) {
        return Err(Error::invalid_table(
            "the file is not text: it contains a NUL byte, as spreadsheets and archives do; convert it to CSV",
        ));
    }
    let separator = detect_separator(&bytes, start, options.separator.as_deref())?;
    let mut sheet = split_records(bytes, start, separator, None)?;

    let Layout { header_record, first_body_record, column_count } = detect_layout(&sheet, options.header)?;
    limits::check_column_count(column_count)?;
    sheet.header_record = header_record;
    sheet.upper_names = header_record.and_then(|header| find_upper_names(&sheet, header)).unwrap_or_default();
    sheet.column_names = build_column_names(&sheet, column_count);
    sheet.rows = list_candidate_rows(&sheet, first_body_record);
    limits::check_cell_count(sheet.rows.len().saturating_mul(column_count))?;
    exclude_truncated_row(&mut sheet);
    Ok(sheet)
}

/// Loggers pad text with runs of NUL bytes. A binary file also has other control characters, and UTF-16 without a
/// byte-order mark has a NUL beside most characters.
fn is_binary(bytes: &[u8]) -> bool {
    let run_count = bytes.chunk_by(|a, b| (*a == 0) == (*b == 0)).filter(|run| run[0] == 0).count();
    let has_control_character = bytes.iter().any(|byte| matches!(byte, 1..=8 | 0x0E..=0x19));
    run_count > 0 && (has_control_character || 4 * run_count > bytes.iter().filter(|&&byte| byte != 0).count())
}

/// Tokenises comma-separated `bytes` in which record 0 is the header and every other record is a row.
pub fn tokenize_structured(bytes: Vec<u8>, structured: StructuredOptions) -> Result<Sheet> {
    limits::check_file_size(bytes.len() as u64, limits::MAX_FILE_BYTES)?;
    let mut sheet = split_records(bytes, 0, Separator::Byte(b','), Some(structured))?;
    if sheet.records.len() < 2 {
        return Err(Error::invalid_table("the table has no rows"));
    }
    let column_count = sheet.records.count_cells(0);
    limits::check_column_count(column_count)?;
    sheet.header_record = Some(0);
    sheet.column_names = build_column_names(&sheet, column_count);
    sheet.rows = (1..sheet.records.len() as u32).collect();
    Ok(sheet)
}

/// Returns a sheet that has records, but no header or rows.
fn split_records(
    bytes: Vec<u8>,
    start: usize,
    separator: Separator,
    structured: Option<StructuredOptions>,
) -> Result<Sheet> {
    limits::check_cell_count(memchr::memchr3_iter(separator.to_byte(), b'\n', b'\r', &bytes).count())?;
    let records = Records::split(&bytes, start, separator);
    Ok(Sheet {
        bytes,
        separator,
        records,
        column_names: vec![],
        header_record: None,
        upper_names: vec![],
        rows: vec![],
        type_records: vec![],
        source_lines: vec![],
        notes: vec![],
        structured,
    })
}

/// Returns a unique name for each column. A duplicate becomes `name (2)`, and an empty name becomes `column 3`.
fn build_column_names(sheet: &Sheet, column_count: usize) -> Vec<String> {
    let (mut names, mut used_names) = (vec![], HashSet::new());
    for column in 0..column_count {
        let text = &*sheet.header_record.map_or_default(|header| sheet.get_header_text(header, column));
        let may_have_comment_prefix = column == 0 && text.len() > 1 && !sheet.is_array();
        let text = if may_have_comment_prefix { text.trim_prefix(b"#").trim_ascii() } else { text };
        let base = if text.is_empty() { format!("column {}", column + 1) } else { cell::decode_text(text) };
        let mut candidates = (1..).map(|count| if count == 1 { base.clone() } else { format!("{base} ({count})") });
        names.extend(candidates.find(|name| used_names.insert(name.clone())));
    }
    names
}

/// Returns the records from `first_record` onwards that are neither comments nor repeated headers.
fn list_candidate_rows(sheet: &Sheet, first_record: usize) -> Vec<u32> {
    let record_count = sheet.records.len();
    let filter_chunk = |start: usize| -> Vec<u32> {
        let records = (start..record_count).take(CHUNK_RECORD_COUNT);
        let rows = records.filter(|&record| !sheet.is_comment(record) && !sheet.equals_header(record));
        rows.map(|record| record as u32).collect()
    };
    parallel::map((first_record..record_count).step_by(CHUNK_RECORD_COUNT), filter_chunk).concat()
}

/// Excludes a last row that is incomplete and has no line ending. A logger that stops during a write produces such a
/// row, and its last number may lack digits.
fn exclude_truncated_row(sheet: &mut Sheet) {
    let [.., previous, last] = sheet.rows[..] else { return };
    let (previous, last, records) = (previous as usize, last as usize, &sheet.records);
    let is_incomplete = records.count_cells(last) < records.count_cells(previous) || sheet.has_unterminated_quote(last);
    let is_single_line = !sheet.get_record_bytes(last).iter().any(|byte| matches!(byte, b'\n' | b'\r'));
    let is_unterminated = records.get_record_range(last).end == sheet.bytes.len();
    if is_incomplete && is_single_line && is_unterminated && !sheet.is_blank(last) {
        sheet.rows.pop();
        sheet.notes.push(format!("Line {} is truncated, and is copied unchanged.", sheet.get_line_number(last)));
    }
}
