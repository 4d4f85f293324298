//! Times whose calendar fields are numbers in separate cells, such as a year, a day of the year and `HHMM`.

use std::ops::RangeInclusive;

use jiff::civil::Date;

use crate::{
    data::{NANOS_PER_UNIT, TimeValue},
    table::{
        number::{NumberFormat, ParsedNumber, parse_number},
        sheet::Sheet,
        time_pattern::{NANOS_PER_DAY, convert_date, convert_to_datetime},
    },
};

const NANOS_PER_MINUTE: TimeValue = 60 * NANOS_PER_UNIT;
pub const NANOS_PER_HOUR: TimeValue = 60 * NANOS_PER_MINUTE;
const YEAR_RANGE: RangeInclusive<f64> = 1600.0..=2300.0;
/// Dates without a year are placed in one of these years.
pub const LEAP_YEAR: i16 = 2000;
pub const COMMON_YEAR: i16 = 2001;

/// The meaning of one cell. The variants are in descending order of significance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    /// A date that a `strftime` pattern parses.
    DateText,
    Year,
    /// `YYYYMM`.
    YearMonth,
    /// `YYMMDD`, from 1969 to 2068.
    ShortDate,
    /// `YYYYDDD`, with the day of the year.
    YearDay,
    Month,
    Day,
    /// It starts at 1, and may have a fraction.
    DayOfYear,
    /// A time of day that a `strftime` pattern parses.
    ClockText,
    /// It may have a fraction.
    Hour,
    /// `HHMM`, with or without leading zeros.
    HourMinute,
    Minute,
    /// It may have a fraction.
    Second,
}

impl Field {
    pub fn is_text(self) -> bool {
        matches!(self, Self::DateText | Self::ClockText)
    }

    pub fn is_clock(self) -> bool {
        self >= Self::ClockText
    }

    pub fn has_year(self) -> bool {
        matches!(self, Self::DateText | Self::Year | Self::YearMonth | Self::ShortDate | Self::YearDay)
    }

    /// Returns whether `value` is in the domain of this numeric field.
    pub fn accepts(self, value: f64) -> bool {
        let is_integer_in = |range: RangeInclusive<f64>, value: f64| range.contains(&value) && value.fract() == 0.0;
        match self {
            Self::DateText | Self::ClockText => false,
            Self::Year => is_integer_in(YEAR_RANGE, value),
            Self::YearMonth => Self::Year.accepts((value / 100.0).floor()) && Self::Month.accepts(value % 100.0),
            Self::ShortDate => {
                (0.0..1e6).contains(&value)
                    && Self::Month.accepts((value / 100.0).floor() % 100.0)
                    && Self::Day.accepts(value % 100.0)
            }
            Self::YearDay => Self::Year.accepts((value / 1000.0).floor()) && is_integer_in(1.0..=366.0, value % 1000.0),
            Self::Month => is_integer_in(1.0..=12.0, value),
            Self::Day => is_integer_in(1.0..=31.0, value),
            Self::DayOfYear => (1.0..=367.0).contains(&value),
            Self::Hour => (0.0..=24.0).contains(&value),
            Self::HourMinute => is_integer_in(0.0..=2400.0, value) && value % 100.0 < 60.0,
            Self::Minute => is_integer_in(0.0..=60.0, value),
            Self::Second => (0.0..=60.0).contains(&value),
        }
    }

    /// Returns the duration after which a field of the clock wraps.
    pub fn get_modulus(self) -> TimeValue {
        match self {
            Self::Second => NANOS_PER_MINUTE,
            Self::Minute => NANOS_PER_HOUR,
            _ => NANOS_PER_DAY,
        }
    }

    /// Returns the duration of `number` in a field of the clock.
    fn convert_to_duration(self, number: FieldValue) -> TimeValue {
        let integer = number.value as TimeValue;
        match self {
            Self::Hour => number.multiply(NANOS_PER_HOUR),
            Self::HourMinute => integer / 100 * NANOS_PER_HOUR + integer % 100 * NANOS_PER_MINUTE,
            Self::Minute => integer * NANOS_PER_MINUTE,
            _ => (number.value * 1e9).round() as TimeValue,
        }
    }

    /// Returns the `strftime` specifiers that describe the field.
    fn get_specifiers(self) -> &'static str {
        match self {
            Self::DateText | Self::ClockText => "",
            Self::Year => "%Y",
            Self::YearMonth => "%Y%m",
            Self::ShortDate => "%y%m%d",
            Self::YearDay => "%Y%j",
            Self::Month => "%m",
            Self::Day => "%d",
            Self::DayOfYear => "%j",
            Self::Hour => "%H",
            Self::HourMinute => "%H%M",
            Self::Minute => "%M",
            Self::Second => "%S",
        }
    }
}

/// The number in a field's cell.
#[derive(Clone, Copy)]
pub struct FieldValue {
    pub value: f64,
    pub decimal_count: u8,
}

impl FieldValue {
    pub fn parse(text: &[u8]) -> Option<Self> {
        // The comma of `0,125` or `12,500` is a decimal separator, because no field has grouped digits.
        let decimal_separator = if text.contains(&b',') { b',' } else { b'.' };
        let ParsedNumber { value, decimal_count, unit, .. } = parse_number(text, decimal_separator)?;
        unit.is_empty().then_some(Self { value, decimal_count })
    }

    /// Returns the duration of this many `unit`s. A rounded fraction, such as 0.167 hours, is restored to the nearest
    /// half hour, five minutes, minute or second that rounds to it.
    fn multiply(self, unit: TimeValue) -> TimeValue {
        let nanos = self.value * unit as f64;
        let tolerance = match self.decimal_count {
            ..2 => 1e3,
            count => 0.51 * unit as f64 / 10.0_f64.powi(count.into()),
        };
        let mut rounded = ([1800e9, 300e9, 60e9, 1e9, 1e6].into_iter())
            .map(|resolution: f64| (nanos / resolution).round() * resolution);
        rounded.find(|rounded| (rounded - nanos).abs() <= tolerance).unwrap_or(nanos.round()) as TimeValue
    }
}

/// Returns the wall-clock time of numeric `fields`. Without a year, a date is in `default_year`.
pub fn compose_time(fields: impl Iterator<Item = (Field, FieldValue)>, default_year: i16) -> Option<TimeValue> {
    let (mut year, mut month, mut day, mut day_offset) = (default_year, None, 1, None);
    let (mut duration, mut has_date) = (0, false);
    for (field, number) in fields {
        if !field.accepts(number.value) {
            return None;
        }
        has_date |= !field.is_clock();
        match field {
            Field::Year => year = number.value as i16,
            Field::YearMonth => (year, month) = ((number.value / 100.0) as i16, Some((number.value % 100.0) as i8)),
            Field::ShortDate => {
                let digits = number.value as i32;
                (year, month, day) = (
                    1969 + (digits / 10_000 + 31) as i16 % 100,
                    Some((digits / 100 % 100) as i8),
                    (digits % 100) as i8,
                );
            }
            Field::YearDay => {
                (year, day_offset) =
                    ((number.value / 1000.0) as i16, Some((number.value as TimeValue % 1000 - 1) * NANOS_PER_DAY));
            }
            Field::Month => month = Some(number.value as i8),
            Field::Day => day = number.value as i8,
            Field::DayOfYear => day_offset = Some(number.multiply(NANOS_PER_DAY) - NANOS_PER_DAY),
            _ => duration += field.convert_to_duration(number),
        }
    }
    if !has_date {
        return Some(duration);
    }
    let convert = |month, day| Date::new(year, month, day).ok().map(convert_date);
    let date = match (month, day_offset) {
        (None, _) => convert(1, 1)? + day_offset?,
        // A day of the year beside a month and a day must agree with them.
        (Some(month), Some(offset)) => convert(month, day).filter(|&date| Some(date - offset) == convert(1, 1))?,
        (Some(month), None) => convert(month, day)?,
    };
    Some(date + duration)
}

/// A field, and the style in which its column writes it.
#[derive(Clone)]
struct FieldColumn {
    field: Field,
    /// The integer part is padded with zeros to this length.
    digit_count: usize,
    number_format: NumberFormat,
    max_decimal_count: u8,
    /// Whether the field wraps after its modulus instead of at it, as hours from 1 to 24 do.
    includes_modulus: bool,
}

impl FieldColumn {
    fn infer(sheet: &Sheet, column: usize, field: Field) -> Self {
        let mut style = Self {
            field,
            digit_count: 0,
            number_format: NumberFormat { min_decimal_count: u8::MAX, ..NumberFormat::new(b'.') },
            max_decimal_count: 0,
            includes_modulus: field == Field::ClockText
                && sheet.iter_column(column).any(|text| text.starts_with(b"24")),
        };
        let mut previous_text = None;
        for text in sheet.iter_column(column).filter(|&text| previous_text.replace(text) != Some(text)) {
            let Some(number) = FieldValue::parse(text).filter(|number| field.accepts(number.value)) else { continue };
            if let [b'0', b'0'..=b'9', ..] = text {
                style.digit_count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
            }
            if text.contains(&b',') {
                style.number_format.decimal_separator = b',';
            }
            style.number_format.min_decimal_count = style.number_format.min_decimal_count.min(number.decimal_count);
            style.max_decimal_count = style.max_decimal_count.max(number.decimal_count);
            style.includes_modulus |= field.is_clock() && field.convert_to_duration(number) == field.get_modulus();
        }
        style
    }

    fn format_value(&self, value: f64) -> String {
        // A column of integers gets no fraction, and one of half hours gets the second decimal of a quarter hour.
        let decimal_count = match self.max_decimal_count {
            1 if self.field == Field::Hour && (10.0 * value).fract() != 0.0 => 2,
            count => count.min(12),
        };
        let (factor, mut text) = (10.0_f64.powi(decimal_count.into()), vec![]);
        self.number_format.write_number((value * factor).round() / factor, &mut text);
        let digit_count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        "0".repeat(self.digit_count.saturating_sub(digit_count)) + &String::from_utf8_lossy(&text)
    }
}

/// The fields of one time, in the order of its cells. At most one of them is text.
#[derive(Clone)]
pub struct CalendarFields {
    columns: Vec<FieldColumn>,
    /// The year of dates that have none.
    default_year: i16,
}

impl CalendarFields {
    pub fn infer(sheet: &Sheet, indices: &[usize], fields: &[Field], default_year: i16) -> Self {
        let mut columns: Vec<_> =
            indices.iter().zip(fields).map(|(&column, &field)| FieldColumn::infer(sheet, column, field)).collect();
        // A column without a value below 10 is padded if another one is.
        if columns.iter().any(|column| column.digit_count > 0) {
            for (style, &column) in columns.iter_mut().zip(indices).filter(|(style, _)| style.digit_count == 0) {
                style.digit_count = 2 * usize::from(sheet.iter_column(column).all(|text| text.len() == 2));
            }
        }
        Self { columns, default_year }
    }

    pub fn iter_fields(&self) -> impl Iterator<Item = Field> + Clone {
        self.columns.iter().map(|column| column.field)
    }

    pub fn find_text_cell(&self) -> Option<usize> {
        self.iter_fields().position(Field::is_text)
    }

    /// Returns the duration after which the times repeat, if they have no year.
    pub fn get_period(&self) -> Option<TimeValue> {
        let day_count = match self.default_year {
            _ if self.iter_fields().any(Field::has_year) => return None,
            _ if self.iter_fields().all(Field::is_clock) => 1,
            LEAP_YEAR => 366,
            _ => 365,
        };
        Some(day_count * NANOS_PER_DAY)
    }

    /// Returns the year in which the first date is placed, if the dates have none.
    pub fn get_assumed_year(&self) -> Option<i16> {
        (self.get_period()? > NANOS_PER_DAY).then_some(self.default_year)
    }

    /// Returns a `strftime` pattern for the summary. `text_format` is that of the text field.
    pub fn describe(&self, text_format: &str) -> String {
        let describe_field = |field: Field| if field.is_text() { text_format } else { field.get_specifiers() };
        self.iter_fields().map(describe_field).collect::<Vec<_>>().join(" ")
    }

    /// Returns the wall-clock time of the numeric fields among `cells`.
    pub fn parse_numbers<'a>(&self, cells: impl Iterator<Item = &'a [u8]>) -> Option<TimeValue> {
        let invalid = FieldValue { value: f64::NAN, decimal_count: 0 };
        let numeric_cells = self.iter_fields().zip(cells).filter(|(field, _)| !field.is_text());
        let numbers = numeric_cells.map(|(field, text)| (field, FieldValue::parse(text).unwrap_or(invalid)));
        compose_time(numbers, self.default_year)
    }

    /// Formats the wall-clock time `local`. `format_text` gets the part of it that a text field represents.
    pub fn format_cells(
        &self,
        mut local: TimeValue,
        format_text: impl Fn(TimeValue) -> Option<String>,
    ) -> Option<Vec<String>> {
        let mut cells = vec![String::new(); self.columns.len()];
        let mut order: Vec<_> = (0..cells.len()).collect();
        gapweave_compute::sort::sort_by_key(&mut order, |&index| self.columns[index].field);
        for index in order.into_iter().rev() {
            let column @ &FieldColumn { field, includes_modulus, .. } = &self.columns[index];
            let shift = TimeValue::from(includes_modulus);
            let duration = (local - shift).rem_euclid(field.get_modulus()) + shift;
            local -= if field.is_clock() { duration } else { 0 };
            let (date, count) = (convert_to_datetime(local)?.date(), |unit: TimeValue| duration as f64 / unit as f64);
            cells[index] = match field {
                Field::DateText => format_text(local)?,
                Field::Year => column.format_value(date.year().into()),
                Field::YearMonth | Field::ShortDate | Field::YearDay => {
                    date.strftime(field.get_specifiers()).to_string()
                }
                Field::Month => column.format_value(date.month().into()),
                Field::Day => column.format_value(date.day().into()),
                Field::DayOfYear => column.format_value(f64::from(date.day_of_year()) + count(NANOS_PER_DAY)),
                Field::ClockText => format_text(duration)?,
                Field::Hour => column.format_value(count(NANOS_PER_HOUR)),
                Field::HourMinute => {
                    column.format_value(count(NANOS_PER_MINUTE) + 40.0 * count(NANOS_PER_HOUR).floor())
                }
                Field::Minute => column.format_value(count(NANOS_PER_MINUTE)),
                Field::Second => column.format_value(count(NANOS_PER_UNIT)),
            };
        }
        Some(cells)
    }
}
