//! Detects whether a sensor's numbers have a decimal point or a decimal comma.

use super::{number::parse_number, sheet::Sheet};
use crate::error::{Error, Result};

/// This many unambiguous cells are sufficient to determine a sensor's decimal separator.
const MAX_VOTE_COUNT: usize = 50;

/// Returns the number of `cells` that parse only with a decimal comma, minus the number that parse only with a point.
pub fn count_comma_votes<'a>(cells: impl Iterator<Item = &'a [u8]>) -> i32 {
    let get_vote = |text: &[u8]| {
        let parses_with = |separator| i32::from(parse_number(text, separator).is_some());
        if text.iter().any(|byte| matches!(byte, b'.' | b',')) { parses_with(b',') - parses_with(b'.') } else { 0 }
    };
    cells.map(get_vote).filter(|&vote| vote != 0).take(MAX_VOTE_COUNT).sum()
}

/// Returns the decimal separator of `column` in `records`, from the `decimal` option or else from `comma_votes`.
pub fn select_decimal_separator(
    sheet: &Sheet,
    column: usize,
    records: &[u32],
    comma_votes: i32,
    option: Option<char>,
) -> Result<u8> {
    match (option, comma_votes) {
        (Some(separator @ ('.' | ',')), _) => Ok(separator as u8),
        (Some(other), _) => {
            Err(Error::invalid_option(format!("`decimal` must be '.' or ',', got {other:?}")).with_option("decimal"))
        }
        (None, 1..) => Ok(b','),
        (None, ..0) => Ok(b'.'),
        (None, 0) => resolve_tied_votes(sheet, column, records),
    }
}

/// Handles a file in which every point or comma precedes three digits, so that it may be a thousands separator.
/// If every cell has one, both interpretations give the same filled text.
fn resolve_tied_votes(sheet: &Sheet, column: usize, records: &[u32]) -> Result<u8> {
    let iter_cells = || sheet.iter_cells(column, records);
    let find_row_with = |separator: u8| {
        iter_cells().position(|text| text.contains(&separator) && parse_number(text, separator).is_some())
    };
    // `987` beside `1,013` suggests a thousands separator, whereas `2` beside `2,125` suggests a decimal comma.
    let has_three_digit_integer = || iter_cells().any(|text| text.len() == 3 && text.iter().all(u8::is_ascii_digit));
    let reject_row = |row: usize| {
        let problem = "may have a decimal separator or a thousands separator; set --decimal to '.' or ','";
        Err(sheet.create_cell_error(records[row] as usize, column, problem).with_option("decimal"))
    };
    match (find_row_with(b','), sheet.separator.to_byte()) {
        (Some(_), b',') => Ok(b'.'),
        (Some(row), _) if has_three_digit_integer() || find_row_with(b'.').is_some() => reject_row(row),
        (Some(_), _) => Ok(b','),
        (None, b';') => find_row_with(b'.').filter(|_| has_three_digit_integer()).map_or(Ok(b'.'), reject_row),
        (None, _) => Ok(b'.'),
    }
}
