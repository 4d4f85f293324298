//! Excludes the records among the data that are not rows: messages, records of other types, codes and a footer.

use super::{
    cell::{self, CellType},
    keywords,
    sheet::{CHUNK_RECORD_COUNT, Sheet},
    statistics::{find_mode, sample_evenly},
    time::TimeColumns,
};
use crate::{data::TimeValue, error::Result};
use gapweave_compute::parallel;

/// Totals and remarks below the data occupy at most this many rows.
const MAX_FOOTER_ROW_COUNT: usize = 20;
/// Lines of numeric codes above a table without a header occupy at most this many rows.
const MAX_CODE_ROW_COUNT: usize = 3;

/// Removes the records that are not rows from `sheet.rows`, and adds a note for each kind. They are copied unchanged.
pub fn exclude_non_rows(sheet: &mut Sheet, primary: &TimeColumns) -> Result<()> {
    exclude_leading_codes(sheet, primary);
    exclude_footer(sheet, primary);
    exclude_messages(sheet, primary)
}

fn has_valid_time(sheet: &Sheet, primary: &TimeColumns, record: usize) -> bool {
    primary.parse_time(&primary.get_text(sheet, record), &mut None).is_some()
}

/// In a file of only numbers, a first line of codes differs from a row only by its invalid calendar fields.
fn exclude_leading_codes(sheet: &mut Sheet, primary: &TimeColumns) {
    if sheet.header_record.is_none() && primary.fields.is_some() {
        let mut first_rows = sheet.rows.iter().take(MAX_CODE_ROW_COUNT + 1);
        if let Some(count @ 1..) = first_rows.position(|&record| has_valid_time(sheet, primary, record as usize)) {
            let line = sheet.get_line_number(sheet.rows[count] as usize);
            sheet.notes.push(format!("The lines above line {line} have no valid time, and are copied unchanged."));
            sheet.rows.drain(..count);
        }
    }
}

fn exclude_footer(sheet: &mut Sheet, primary: &TimeColumns) {
    let is_footer = |&&record: &&u32| {
        let record = record as usize;
        let has_text = || sheet.iter_record(record).any(|text| cell::classify_cell(text) == CellType::Text);
        // A record whose time cell starts with a digit is a data row, even if the time is invalid.
        !(starts_with_digit(&primary.get_text(sheet, record)) || has_valid_time(sheet, primary, record))
            && (has_text() || sheet.iter_record(record).all(cell::is_missing))
    };
    let footer_row_count = sheet.rows[1..].iter().rev().take(MAX_FOOTER_ROW_COUNT).take_while(is_footer).count();
    let data_row_count = sheet.rows.len() - footer_row_count;
    if let Some(&record) = sheet.rows.get(data_row_count) {
        let line = sheet.get_line_number(record as usize);
        sheet.notes.push(format!("The footer from line {line} has no times, and is copied unchanged."));
    }
    sheet.rows.truncate(data_row_count);
}

fn starts_with_digit(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_digit)
}

/// The reason why a record among the rows is not a row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NonRow {
    Message,
    /// Its first cell, which is constant in the rows, has another code.
    OtherType,
    /// It is the header of another table.
    Header,
}

struct RowShape<'a> {
    sheet: &'a Sheet,
    primary: &'a TimeColumns,
    cell_count: usize,
    /// Whether the times start with a digit.
    starts_with_digit: bool,
    /// The integer in the first cell of every row with a time, if it is constant.
    type_code: Option<&'a [u8]>,
}

impl<'a> RowShape<'a> {
    fn infer(sheet: &'a Sheet, primary: &'a TimeColumns) -> Option<Self> {
        let sample = sample_evenly(&sheet.rows, 50).map(|&record| record as usize);
        let sample: Vec<_> = sample.filter(|&record| has_valid_time(sheet, primary, record)).collect();
        let cell_count = find_mode(sample.iter().map(|&record| sheet.records.count_cells(record)))?.value;
        let type_code = Some(sheet.get_text(sample[0], 0)).filter(|&code| {
            is_integer(code)
                && !primary.indices.contains(&0)
                && sample.iter().all(|&row| sheet.get_text(row, 0) == code)
        });
        let starts_with_digit = starts_with_digit(sheet.get_text(sample[0], primary.indices[0]));
        Some(Self { sheet, primary, starts_with_digit, cell_count, type_code })
    }

    /// Returns `None` for a row, which may still be invalid.
    fn classify(&self, record: usize) -> Option<NonRow> {
        let Self { sheet, primary, .. } = *self;
        let (cell_count, first_cell) = (sheet.records.count_cells(record), sheet.get_text(record, 0));
        let has_other_type = self.type_code.is_some_and(|code| code != first_cell && is_integer(first_cell));
        let time_cell = sheet.get_text(record, primary.indices[0]);
        let resembles_time = if self.starts_with_digit {
            starts_with_digit(time_cell)
        } else {
            time_cell.iter().any(u8::is_ascii_digit)
        };
        // This test passes nearly every row, without parsing its time.
        if cell_count == self.cell_count && !has_other_type && resembles_time {
            return None;
        }
        let iter_cells = || sheet.iter_record(record).enumerate().filter(|(_, text)| !text.is_empty());
        let is_text = |text: &[u8]| cell::classify_cell(text) == CellType::Text;
        let is_sentence =
            |text: &[u8]| is_text(text) && text.contains(&b' ') && text.iter().any(u8::is_ascii_alphabetic);
        if has_valid_time(sheet, primary, record) {
            let mut others = iter_cells().filter(|(column, _)| !primary.indices.contains(column));
            let is_message =
                |(column, text)| cell_count < self.cell_count && is_sentence(text) && self.is_numeric(column);
            return (others.next().is_some_and(is_message) && others.next().is_none()).then_some(NonRow::Message);
        }
        let has_value = iter_cells().any(|(_, text)| cell::is_number_or_time(text));
        let has_text = iter_cells().any(|(_, text)| is_text(text));
        let is_prose = sheet.separator.is_spaces() && cell_count != self.cell_count && is_text(first_cell);
        if has_other_type {
            Some(NonRow::OtherType)
        } else if starts_with_digit(time_cell) {
            (cell_count == 1 && is_sentence(time_cell)).then_some(NonRow::Message)
        } else if self.repeats_preamble(record) {
            Some(NonRow::Message)
        } else if !has_value && iter_cells().count() > 1 && self.resembles_header(record) {
            Some(NonRow::Header)
        } else {
            (has_text && !has_value || is_prose).then_some(NonRow::Message)
        }
    }

    fn is_numeric(&self, column: usize) -> bool {
        let cell_types = || self.sheet.sample_column(column).map(cell::classify_cell);
        2 * cell_types().filter(|&cell_type| cell_type == CellType::Number).count() > cell_types().count()
    }

    /// Concatenated files repeat their titles and their rows of units.
    fn repeats_preamble(&self, record: usize) -> bool {
        let mut preamble = (0..self.sheet.rows[0] as usize).rev().take(100);
        preamble.any(|other| self.sheet.get_record_bytes(other) == self.sheet.get_record_bytes(record))
    }

    fn resembles_header(&self, record: usize) -> bool {
        let sheet = self.sheet;
        let name_count = sheet.iter_record(record).filter(|text| !cell::is_missing(text)).count();
        let starts_block =
            || record > 0 && sheet.is_blank(record - 1) || keywords::has_time_name(sheet.iter_record(record));
        name_count == self.cell_count || name_count > 1 && !sheet.separator.is_spaces() && starts_block()
    }
}

fn is_integer(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

fn exclude_messages(sheet: &mut Sheet, primary: &TimeColumns) -> Result<()> {
    let Some(shape) = RowShape::infer(sheet, primary) else { return Ok(()) };
    let classify_chunk = |records: &[u32]| -> Vec<_> {
        records.iter().filter_map(|&record| Some((record, shape.classify(record as usize)?))).collect()
    };
    let non_rows = parallel::map(sheet.rows.chunks(CHUNK_RECORD_COUNT), classify_chunk).concat();
    let Some(&(first_record, _)) = non_rows.first() else { return Ok(()) };
    if let Some(&(record, _)) = non_rows.iter().find(|(_, kind)| *kind == NonRow::Header) {
        let problem = "another table starts here; split the file, or select this table with --header";
        return Err(sheet.create_row_error(record as usize, problem).with_option("header"));
    }
    sheet.rows.retain(|record| non_rows.binary_search_by_key(record, |&(other, _)| other).is_err());
    sheet.type_records =
        non_rows.iter().filter(|(_, kind)| *kind == NonRow::OtherType).map(|&(record, _)| record).collect();
    let (count, line) = (non_rows.len(), sheet.get_line_number(first_record as usize));
    sheet.notes.push(format!("Messages and records of other types ({count}, from line {line}) are copied unchanged."));
    Ok(())
}

/// Fails if the `times` of the rows restart after a record of another type. That record starts the block of another
/// meter or channel, whose readings must not be mixed with the earlier ones.
pub fn check_single_block(sheet: &Sheet, times: &[TimeValue]) -> Result<()> {
    let direction = times.array_windows().map(|[a, b]| (b - a).signum()).sum::<TimeValue>().signum();
    for &record in &sheet.type_records {
        let row = sheet.rows.partition_point(|&other| other < record);
        if row > 0 && row < times.len() && (times[row] - times[row - 1]) * direction <= 0 {
            let problem = "the times restart after this record, as in a meter file with a block of days for each channel; \
                split the file into one for each block";
            return Err(sheet.create_row_error(record as usize, problem));
        }
    }
    Ok(())
}
