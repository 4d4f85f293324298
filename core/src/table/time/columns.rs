//! Parses the column, or group of columns, that contains one time for each row.

use std::{borrow::Cow, collections::HashSet};

use super::fields::{CalendarFields, FieldValue};
use crate::{
    data::{NANOS_PER_UNIT, TimeKind, TimeValue},
    error::{Error, Result},
    table::{
        cell::CellType,
        number::parse_number,
        sheet::{CHUNK_RECORD_COUNT, SAMPLE_ROW_COUNT, Sheet},
        statistics::sample_evenly,
        time_pattern::{DATE_ORDERS, DateOrder, NANOS_PER_DAY, ParsedTime, TimePattern},
    },
};
use gapweave_compute::{parallel, sort};

/// The ASCII unit separator, which joins the cells of a time that spans several columns.
pub const CELL_DELIMITER: u8 = 0x1F;
/// A date order is rejected if its [`measure_irregularity`] exceeds the minimum by this much. One step of a month
/// among steps of a day contributes more than 3.
const IRREGULARITY_TOLERANCE: f64 = 2.0;

/// The sheet columns that together form one time.
#[derive(Clone)]
pub struct TimeColumns {
    pub indices: Vec<usize>,
    pub encoding: TimeEncoding,
    /// The meaning of each cell, if some are numeric calendar fields. The encoding then applies to any text field.
    pub fields: Option<CalendarFields>,
    /// Whether `04:00-05:00` is a range instead of a time with a UTC offset.
    has_bare_ranges: bool,
    /// Whether `IST` is the summer time of `GMT`, instead of the standard time of India or Israel.
    has_irish_time: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimeEncoding {
    /// Step numbers.
    Steps,
    /// A number of units since 1970.
    Unix { nanos_per_unit: TimeValue },
    /// Dates or times of day. The order is `None` until [`TimeColumns::parse_and_resolve_order`] determines it, and
    /// remains `None` if several orders are valid and all rows have the same date.
    Text(Option<DateOrder>),
}

/// The result of parsing all rows under one date order.
struct OrderCandidate {
    order: DateOrder,
    times: Vec<ParsedTime>,
    irregularity: f64,
}

impl TimeColumns {
    pub fn new(indices: Vec<usize>, encoding: TimeEncoding) -> Self {
        Self { indices, encoding, fields: None, has_bare_ranges: false, has_irish_time: false }
    }

    pub fn with_fields(self, fields: CalendarFields) -> Self {
        Self { fields: Some(fields), ..self }
    }

    pub fn get_kind(&self) -> TimeKind {
        if self.encoding == TimeEncoding::Steps { TimeKind::Steps } else { TimeKind::Timestamps }
    }

    pub fn has_unresolved_order(&self) -> bool {
        self.encoding == TimeEncoding::Text(None)
    }

    /// Returns the time cells of `record`, joined by [`CELL_DELIMITER`].
    pub fn get_text<'a>(&self, sheet: &'a Sheet, record: usize) -> Cow<'a, [u8]> {
        if let [column] = self.indices[..] {
            return sheet.get_text(record, column).into();
        }
        let cells: Vec<_> = self.indices.iter().map(|&column| sheet.get_text(record, column)).collect();
        cells.join(&CELL_DELIMITER).into()
    }

    /// Returns the part of one row's `text` that a pattern parses, or `None` if all its fields are numeric.
    fn select_pattern_text<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.fields.as_ref().map_or(Some(text), |fields| split_cells(text).nth(fields.find_text_cell()?))
    }

    /// Returns the pattern of one row's `text`, or `None` if it is invalid or entirely numeric.
    pub fn infer_pattern(&self, text: &[u8]) -> Option<TimePattern> {
        let TimeEncoding::Text(order) = self.encoding else { return None };
        let text = self.select_pattern_text(text)?;
        let infer = if self.has_bare_ranges { TimePattern::infer_bare_range } else { TimePattern::infer };
        let orders = order.as_ref().map_or(&DATE_ORDERS[..], std::slice::from_ref);
        let mut pattern = orders.iter().find_map(|&order| infer(text, order))?;
        if self.has_irish_time && pattern.format.contains("IST") {
            pattern.abbreviation_offset = Some(3600);
        }
        Some(pattern)
    }

    pub fn infer_first_pattern(&self, sheet: &Sheet) -> Option<TimePattern> {
        self.infer_pattern(&self.get_text(sheet, sheet.rows[0] as usize))
    }

    /// Returns the patterns of `records`. Inference is slow, so it runs once for texts that differ only in digits.
    pub fn infer_patterns<'a>(&self, sheet: &Sheet, records: impl Iterator<Item = &'a u32>) -> Vec<TimePattern> {
        let (mut seen_keys, mut patterns) = (HashSet::new(), vec![]);
        for text in records.map(|&record| self.get_text(sheet, record as usize)) {
            let key = normalize_digits(self.select_pattern_text(&text).unwrap_or_default());
            if !seen_keys.contains(&key)
                && let Some(pattern) = self.infer_pattern(&text)
            {
                seen_keys.insert(key);
                patterns.push(pattern);
            }
        }
        patterns
    }

    /// Parses one row's `text`. `cached_pattern` stores the previous row's pattern, which nearly always matches.
    pub fn parse_time(&self, text: &[u8], cached_pattern: &mut Option<TimePattern>) -> Option<ParsedTime> {
        match self.encoding {
            TimeEncoding::Steps => Some(ParsedTime { local: parse_numeric_time(text, NANOS_PER_UNIT)?, offset: None }),
            TimeEncoding::Unix { nanos_per_unit } => {
                Some(ParsedTime { local: parse_numeric_time(text, nanos_per_unit)?, offset: Some(0) })
            }
            TimeEncoding::Text(_) => {
                let local = self.fields.as_ref().map_or(Some(0), |fields| fields.parse_numbers(split_cells(text)))?;
                let Some(pattern_text) = self.select_pattern_text(text) else {
                    return Some(ParsedTime { local, offset: None });
                };
                let time =
                    cached_pattern.as_ref().and_then(|pattern| pattern.parse_time(pattern_text)).or_else(|| {
                        *cached_pattern = self.infer_pattern(text);
                        cached_pattern.as_ref()?.parse_time(pattern_text)
                    })?;
                Some(ParsedTime { local: local + time.local, ..time })
            }
        }
    }

    /// Returns the time of each row, or the index of the first record whose time is invalid.
    fn parse_rows(&self, sheet: &Sheet) -> Result<Vec<ParsedTime>, usize> {
        let mut times = vec![ParsedTime { local: 0, offset: None }; sheet.rows.len()];
        let chunks = times.chunks_mut(CHUNK_RECORD_COUNT).zip(sheet.rows.chunks(CHUNK_RECORD_COUNT));
        let results = parallel::map(chunks, |(times, records)| self.parse_chunk(sheet, records, times));
        results.into_iter().find_map(Result::err).map_or(Ok(times), Err)
    }

    fn parse_chunk(&self, sheet: &Sheet, records: &[u32], times: &mut [ParsedTime]) -> Result<(), usize> {
        let mut cached_pattern = None;
        for (time, &record) in times.iter_mut().zip(records) {
            let record = record as usize;
            *time = self.parse_time(&self.get_text(sheet, record), &mut cached_pattern).ok_or(record)?;
        }
        Ok(())
    }

    /// Returns the time of each row, and stores the date order that the rows imply in [`Self::encoding`].
    pub fn parse_and_resolve_order(&mut self, sheet: &Sheet) -> Result<Vec<ParsedTime>> {
        self.detect_conventions(sheet);
        if self.has_unresolved_order() {
            if self.depends_on_order(sheet) {
                return self.parse_with_best_order(sheet);
            }
            // The sample needs no order, so an unsampled date with the day or the month first must be an error.
            self.encoding = TimeEncoding::Text(Some(DateOrder::Ymd));
        }
        self.parse_rows(sheet).map_err(|record| self.create_invalid_time_error(sheet, record))
    }

    /// Resolves the notations that are ambiguous in a single row.
    fn detect_conventions(&mut self, sheet: &Sheet) {
        let sample = sample_evenly(&sheet.rows, SAMPLE_ROW_COUNT).chain(sheet.rows.last());
        let patterns = self.infer_patterns(sheet, sample.clone());
        let is_used = |abbreviation| patterns.iter().any(|pattern| pattern.format.contains(abbreviation));
        self.has_irish_time = is_used("GMT") && is_used("IST");

        // The end of a range moves with its start, whereas a UTC offset does not.
        let as_ranges = Self { has_bare_ranges: true, ..self.clone() };
        let parse_range = |&record: &u32| {
            let (text, mut pattern) = (self.get_text(sheet, record as usize), None);
            let start = as_ranges.parse_time(&text, &mut pattern)?;
            Some((start.local.rem_euclid(NANOS_PER_DAY), pattern?.range_end?.get_length_within_day()))
        };
        let mut ranges = sample.map(parse_range);
        let Some((first_start, length)) = ranges.next().flatten() else { return };
        let others: Option<Vec<_>> = ranges.map(|range| range.filter(|range| range.1 == length)).collect();
        let start_count = others.map_or(0, |others| others.iter().filter(|range| range.0 != first_start).count());
        self.has_bare_ranges = start_count > 2;
    }

    fn depends_on_order(&self, sheet: &Sheet) -> bool {
        let sample = sample_evenly(&sheet.rows, SAMPLE_ROW_COUNT);
        self.infer_first_pattern(sheet).is_some_and(|pattern| pattern.depends_on_order)
            || self.infer_patterns(sheet, sample).iter().any(|pattern| pattern.depends_on_order)
    }

    /// Selects the date order under which every row is valid and the time steps are the most regular.
    fn parse_with_best_order(&mut self, sheet: &Sheet) -> Result<Vec<ParsedTime>> {
        // If every order fails, the one that fails last is most likely the intended order.
        let (mut candidates, mut last_invalid_record) = (vec![], 0);
        for order in DATE_ORDERS {
            match (Self { encoding: TimeEncoding::Text(Some(order)), ..self.clone() }).parse_rows(sheet) {
                Ok(times) => {
                    candidates.push(OrderCandidate { order, irregularity: measure_irregularity(&times), times })
                }
                Err(record) => last_invalid_record = last_invalid_record.max(record),
            }
        }
        // By convention, a date with points never has the month first.
        if candidates.len() > 1 && self.infer_first_pattern(sheet).is_some_and(|first| first.format.contains(".%Y")) {
            candidates.retain(|candidate| candidate.order == DateOrder::Dmy);
        }
        let min_irregularity = candidates.iter().map(|candidate| candidate.irregularity).fold(f64::MAX, f64::min);
        candidates.retain(|candidate| candidate.irregularity < min_irregularity + IRREGULARITY_TOLERANCE);
        let Some(first) = candidates.first() else {
            return Err(self.create_invalid_time_error(sheet, last_invalid_record));
        };
        let get_day = |time: &ParsedTime| time.local.div_euclid(NANOS_PER_DAY);
        let is_single_day = first.times.iter().all(|time| get_day(time) == get_day(&first.times[0]));
        if candidates.iter().all(|candidate| candidate.times == first.times) {
            self.encoding = TimeEncoding::Text((candidates.len() == 1 || !is_single_day).then_some(first.order));
        } else if !is_single_day {
            return Err(self.create_ambiguous_order_error(sheet));
        }
        Ok(candidates.swap_remove(0).times)
    }

    fn create_invalid_time_error(&self, sheet: &Sheet, record: usize) -> Error {
        let is_invalid = |&(position, &column): &(usize, &usize)| match self
            .fields
            .as_ref()
            .and_then(|fields| fields.iter_fields().nth(position))
        {
            Some(field) if !field.is_text() => {
                !FieldValue::parse(sheet.get_text(record, column)).is_some_and(|cell| field.accepts(cell.value))
            }
            _ => sheet.classify_cell(record, column) != CellType::Time,
        };
        let column = self.indices.iter().enumerate().find(is_invalid).map_or(self.indices[0], |(_, &column)| column);
        let problem = "is not a time in the column's format; correct it, or select the time column with --time";
        sheet.create_cell_error(record, column, problem).with_option("time")
    }

    pub fn create_ambiguous_order_error(&self, sheet: &Sheet) -> Error {
        let problem = "has an ambiguous order of day and month; set --date-order to dmy, mdy or ymd";
        sheet.create_cell_error(sheet.rows[0] as usize, self.indices[0], problem).with_option("date-order")
    }
}

/// Splits the result of [`TimeColumns::get_text`] into its cells.
fn split_cells(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == CELL_DELIMITER)
}

/// Replaces each digit with `1`, except for a leading zero and the hour 24, which affect the pattern.
fn normalize_digits(text: &[u8]) -> Vec<u8> {
    let mut normalized = text.to_vec();
    for run in normalized.chunk_by_mut(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() && run != b"24" {
            let leading_zero_count = usize::from(run[0] == b'0');
            run[leading_zero_count..].fill(b'1');
        }
    }
    normalized
}

/// Returns the sum of `|ln(step / median step)|`, which is independent of scale. It is large under a wrong date order,
/// because consecutive days are then a month apart.
fn measure_irregularity(times: &[ParsedTime]) -> f64 {
    let mut steps: Vec<_> = times.array_windows().map(|[a, b]| (b.local - a.local).abs() as f64).collect();
    steps.retain(|&step| step > 0.0);
    sort::sort_floats(&mut steps);
    steps.iter().map(|step| (step / steps[steps.len() / 2]).ln().abs()).sum()
}

/// Parses a number and multiplies it by `nanos_per_unit`. The integer part is parsed exactly, because an `f64` cannot
/// represent nanoseconds since 1970.
fn parse_numeric_time(text: &[u8], nanos_per_unit: TimeValue) -> Option<TimeValue> {
    let number = parse_number(text, b'.')
        .filter(|number| number.thousands_separator.is_empty())
        .or_else(|| parse_number(text, b','))
        .filter(|number| number.value.abs() < 1e20 && number.unit.is_empty())?;
    let text = str::from_utf8(text).ok()?;
    let (integer, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let to_nanos = |units: f64| (units * nanos_per_unit as f64).round() as TimeValue;
    Some(match integer.parse::<TimeValue>() {
        Ok(integer) if fraction.is_empty() => integer * nanos_per_unit,
        Ok(integer) if !number.has_exponent => {
            let fraction: f64 = fast_float2::parse(format!("0.{fraction}")).ok()?;
            integer * nanos_per_unit + to_nanos(fraction.copysign(number.value))
        }
        _ => to_nanos(number.value),
    })
}
