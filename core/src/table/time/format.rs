//! Formats the times of inserted rows like the existing times of their column.

use super::columns::{CELL_DELIMITER, TimeColumns, TimeEncoding};
use crate::{
    data::{NANOS_PER_UNIT, TimeValue},
    error::Result,
    table::{
        sheet::Sheet,
        statistics::sample_evenly,
        time_pattern::{NANOS_PER_DAY, ParsedTime, TimePattern},
    },
};
use gapweave_compute::sort;

pub struct TimeFormatter<'a> {
    sheet: &'a Sheet,
    columns: &'a TimeColumns,
    /// The distinct patterns in a sample of the rows, with the longest format first.
    patterns: Vec<TimePattern>,
}

impl<'a> TimeFormatter<'a> {
    pub fn new(sheet: &'a Sheet, columns: &'a TimeColumns) -> Self {
        let sample = sheet.rows.iter().take(100).chain(sample_evenly(&sheet.rows, 500));
        let mut patterns = columns.infer_patterns(sheet, sample);
        sort::sort_by(&mut patterns, |a, b| (b.format.len(), &b.format).cmp(&(a.format.len(), &a.format)));
        patterns.dedup_by(|a, b| a.format == b.format && a.range_end.is_none());
        Self { sheet, columns, patterns }
    }

    /// Returns one cell for each time column, for the wall-clock time of `record` plus `shift`. The UTC offset changes
    /// by `offset_change` too, if the column has a notation for the new offset.
    pub fn format_shifted_time(
        &self,
        record: usize,
        shift: TimeValue,
        offset_change: TimeValue,
    ) -> Result<Vec<String>> {
        let Self { sheet, columns, .. } = self;
        let create_format_error = || {
            let problem = "has a format that cannot represent the times of the inserted rows";
            sheet.create_cell_error(record, columns.indices[0], problem)
        };
        let (source_text, mut source_pattern) = (columns.get_text(sheet, record), None);
        let source_time = columns.parse_time(&source_text, &mut source_pattern).ok_or_else(create_format_error)?;
        let time = ParsedTime { local: source_time.local + shift, ..source_time };
        match columns.encoding {
            TimeEncoding::Unix { nanos_per_unit } => {
                return Ok(vec![format_numeric_time(time.local, nanos_per_unit, &source_text)]);
            }
            TimeEncoding::Steps => return Ok(vec![format_numeric_time(time.local, NANOS_PER_UNIT, &source_text)]),
            TimeEncoding::Text(_) => {}
        }
        if columns.has_unresolved_order()
            && time.local.div_euclid(NANOS_PER_DAY) != source_time.local.div_euclid(NANOS_PER_DAY)
        {
            return Err(columns.create_ambiguous_order_error(sheet));
        }
        let offset = time.offset.map(|offset| offset + (offset_change / NANOS_PER_UNIT) as i32);
        [ParsedTime { local: time.local + offset_change, offset }, time]
            .into_iter()
            .find_map(|time| self.format_cells(time, source_pattern.as_ref()))
            .ok_or_else(create_format_error)
    }

    /// Returns `None` unless the cells parse back to `time`.
    fn format_cells(&self, time: ParsedTime, source_pattern: Option<&TimePattern>) -> Option<Vec<String>> {
        let format_text = |local| self.format_text(ParsedTime { local, ..time }, source_pattern?);
        let Some(fields) = &self.columns.fields else {
            return Some(format_text(time.local)?.split(char::from(CELL_DELIMITER)).map(String::from).collect());
        };
        let cells = fields.format_cells(time.local, format_text)?;
        let text = cells.iter().map(String::as_bytes).collect::<Vec<_>>().join(&CELL_DELIMITER);
        let difference = self.columns.parse_time(&text, &mut source_pattern.cloned())?.local - time.local;
        // A date without a year may differ by a year of either length.
        (difference == 0 || fields.get_period().is_some() && difference % NANOS_PER_DAY == 0).then_some(cells)
    }

    /// Formats `time` with the first pattern that represents it exactly.
    fn format_text(&self, time: ParsedTime, source_pattern: &TimePattern) -> Option<String> {
        let patterns = &self.patterns;
        let hour_24_patterns = patterns.iter().filter(|pattern| pattern.has_hour_24 && time.local % NANOS_PER_DAY == 0);
        let finer_patterns = ["%S", "%S.%3f", "%S.%9f"].map(|specifier| source_pattern.with_seconds(specifier));
        hour_24_patterns.chain([source_pattern]).chain(patterns).chain(&finer_patterns).find_map(|pattern| {
            let (text, offset) = pattern.clone().adopt_column_style(patterns).format_time(time)?;
            (offset == time.offset).then_some(text)
        })
    }
}

/// Formats `time` in units of `nanos_per_unit`, with the decimal separator and minimum decimals of `source_text`.
fn format_numeric_time(time: TimeValue, nanos_per_unit: TimeValue, source_text: &[u8]) -> String {
    let fraction = format!("{:09}", time.abs() % nanos_per_unit * (NANOS_PER_UNIT / nanos_per_unit));
    let source_decimal_count = source_text.iter().skip_while(|byte| !matches!(byte, b'.' | b',')).skip(1).count();
    let decimal_count = fraction.trim_end_matches('0').len().max(source_decimal_count.min(9));
    let separator = match decimal_count {
        0 => "",
        _ if source_text.contains(&b',') => ",",
        _ => ".",
    };
    let sign = if time < 0 { "-" } else { "" };
    format!("{sign}{}{separator}{}", time.abs() / nanos_per_unit, &fraction[..decimal_count])
}
