//! Detects the columns that contain no readings: text, quality codes and identifiers.

use super::{
    cell,
    detected_format::PassthroughReason,
    keywords::{self, contains_keyword, equals_keyword},
    number::{parse_number, parse_with_either_separator},
    options::ReadOptions,
    readings::is_numeric_column,
    sheet::Sheet,
};

/// The number of leading rows in which an integer column is tested for being a row number or nearly constant.
const IDENTIFIER_SAMPLE_ROW_COUNT: usize = 1000;
/// In fewer rows, a column of ones with gaps is more likely to be a constant.
const MIN_FLAG_ROW_COUNT: usize = 10;

/// Returns `None` if `column` contains readings.
pub fn detect_passthrough_reason(sheet: &Sheet, column: usize, options: &ReadOptions) -> Option<PassthroughReason> {
    if !sheet.has_header_name(column) && sheet.iter_column(column).all(<[u8]>::is_empty) {
        return Some(PassthroughReason::Blank);
    }
    if sheet.is_array() && is_array_text_column(sheet, column, options) {
        return Some(PassthroughReason::Text);
    }
    let name = &sheet.column_names[column];
    let is_numeric = is_numeric_column(sheet, column, &sheet.rows, options);
    // A program selects an array's properties, and can omit a quality code that must not be modelled.
    if keywords::is_code_name(name)
        && !sheet.is_array()
        && !contains_keyword(name, keywords::STATION)
        && (!is_numeric || sheet.sample_column(column).all(|text| is_integer_or_empty(text) || cell::is_missing(text)))
    {
        return Some(PassthroughReason::Quality);
    }
    if !is_numeric {
        return Some(PassthroughReason::Text);
    }
    if is_presence_flag(sheet, column) {
        return Some(PassthroughReason::Flag);
    }
    is_identifier_column(sheet, column).then_some(PassthroughReason::Identifier)
}

/// Returns whether `column` is 1 where something is present, and missing in at least a tenth of the rows.
fn is_presence_flag(sheet: &Sheet, column: usize) -> bool {
    let is_one =
        |text| parse_with_either_separator(text).is_some_and(|number| number.value == 1.0 && number.unit.is_empty());
    let row_count = sheet.rows.len();
    row_count >= MIN_FLAG_ROW_COUNT
        && sheet.iter_column(column).all(|text| cell::is_missing(text) || is_one(text))
        && (1..=row_count * 9 / 10).contains(&sheet.iter_column(column).filter(|text| is_one(text)).count())
}

fn is_integer_or_empty(text: &[u8]) -> bool {
    text.trim_prefix(b"-").iter().all(u8::is_ascii_digit)
}

fn is_identifier_column(sheet: &Sheet, column: usize) -> bool {
    if !sheet.sample_column(column).all(|text| !text.is_empty() && is_integer_or_empty(text)) {
        return false;
    }
    let texts = sheet.iter_column(column).take(IDENTIFIER_SAMPLE_ROW_COUNT);
    let values: Vec<_> = texts.filter_map(|text| Some(parse_number(text, b'.')?.value)).collect();
    let get_percentage_with_difference = |difference: f64| {
        let pair_count = values.len().saturating_sub(1).max(1);
        100 * values.array_windows().filter(|[a, b]| (b - a).abs() == difference).count() / pair_count
    };
    let is_row_number = get_percentage_with_difference(1.0) >= 70;
    let is_nearly_constant = get_percentage_with_difference(0.0) >= 90;

    let name = &sheet.column_names[column];
    let has_key_name = equals_keyword(name, keywords::STATION)
        || equals_keyword(name, keywords::QUANTITY)
        || contains_keyword(name, "id");
    // `NO` is also nitric oxide, so an identifier keyword is not sufficient without evidence from the values.
    let is_named_identifier =
        contains_keyword(name, keywords::IDENTIFIER) && (is_row_number || is_nearly_constant && name != "NO");
    let is_unnamed_index =
        column == 0 && sheet.header_record.is_some() && (!sheet.has_header_name(0) || name == "#") && is_row_number;
    let is_padded_code = is_nearly_constant
        && !values.contains(&0.0)
        && sheet.sample_column(column).all(|text| matches!(text, [b'0', _, ..]));
    has_key_name || is_named_identifier || is_unnamed_index || is_padded_code
}

/// Returns whether an array's column has only strings, and one of them is not a plain number, such as `3 items` or
/// `02139`.
fn is_array_text_column(sheet: &Sheet, column: usize, options: &ReadOptions) -> bool {
    let is_non_string =
        |&record: &u32| sheet.get_raw(record as usize, column).first().is_some_and(|&byte| byte != b'"');
    let is_text = |text: &[u8]| {
        let has_leading_zero = matches!(text, [b'0', b'0'..=b'9', ..]);
        let is_missing = || cell::is_missing(text) || options.is_sentinel(&sheet.column_names[column], text);
        has_leading_zero || fast_float2::parse::<f64, _>(text).is_err() && !is_missing()
    };
    !sheet.rows.iter().any(is_non_string) && sheet.iter_column(column).any(is_text)
}
