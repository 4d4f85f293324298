//! Finds the columns of numeric calendar fields, by scoring every assignment of fields on the times that it produces.
//!
//! Names select the columns where they can. Without names, the columns must be adjacent and behave like a calendar.

mod evidence;

use std::{cell::OnceCell, cmp::Reverse};

pub use evidence::behaves_like_calendar;

use super::fields::{COMMON_YEAR, Field, FieldValue, LEAP_YEAR, NANOS_PER_HOUR, compose_time};
use crate::{
    data::TimeValue,
    table::{
        keywords::{self, contains_keyword, equals_keyword},
        sheet::Sheet,
        statistics::find_mode,
        time_pattern::{DateOrder, NANOS_PER_DAY, TimePattern},
    },
};
use Field::*;

/// Of two layouts with equal scores, the earlier one is chosen.
pub const DATE_LAYOUTS: &[&[Field]] = &[
    &[Year, DayOfYear, Month, Day],
    &[Year, Month, Day],
    &[Day, Month, Year],
    &[Month, Day, Year],
    &[Year, Month],
    &[Month, Year],
    &[Year, DayOfYear],
    &[YearMonth],
    &[ShortDate],
    &[YearDay],
];
pub const YEARLESS_DATE_LAYOUTS: &[&[Field]] = &[&[Month, Day], &[Day, Month], &[DayOfYear], &[]];
pub const TEXT_DATE_LAYOUTS: &[&[Field]] = &[&[DateText]];
const CLOCK_LAYOUTS: &[&[Field]] =
    &[&[], &[ClockText], &[Hour], &[Hour, Minute], &[Hour, Minute, Second], &[HourMinute], &[HourMinute, Second]];
/// The number of leading rows on which an assignment is scored.
const SCORED_ROW_COUNT: usize = 2000;
/// Fields without a name start within this many columns.
const MAX_START_COLUMN_COUNT: usize = 12;
/// With a longer step, a time of day alone cannot be told from a sensor that alternates between a few levels.
const MAX_CLOCK_STEP: TimeValue = 6 * NANOS_PER_HOUR;

/// An assignment of fields to columns, and the evidence for it.
pub struct Assignment {
    pub indices: Vec<usize>,
    pub fields: Vec<Field>,
    named_count: usize,
    steps: StepCounts,
}

/// Counts of the pairs of consecutive rows that have different times.
#[derive(Default)]
struct StepCounts {
    /// The pairs in the prevailing direction of time, and in the opposite one.
    forward: usize,
    backward: usize,
    /// The pairs that are about one modal step apart.
    regular: usize,
    /// The regular pairs in which the least significant field wraps, as from minute 55 to minute 0.
    carry: usize,
    /// The magnitude of the modal step.
    step: TimeValue,
}

impl StepCounts {
    fn is_regular(&self) -> bool {
        self.regular >= 3 && 5 * self.regular >= 3 * (self.forward + self.backward)
    }

    fn is_monotonic(&self) -> bool {
        self.forward >= 10 && 20 * self.backward <= self.forward
    }
}

impl Assignment {
    pub fn is_named(&self) -> bool {
        self.named_count == self.fields.len()
    }

    /// Returns whether the fields include a date, and the times never turn back.
    pub fn has_ordered_dates(&self) -> bool {
        !self.fields[0].is_clock() && self.steps.backward == 0
    }
}

pub struct FieldSearch<'a> {
    sheet: &'a Sheet,
    /// The candidate columns. A field without a name takes the successor, in this list, of the previous field's column.
    columns: Vec<usize>,
    /// For each sheet column, [`DateText`] or [`ClockText`] if it is one.
    text_fields: &'a [Option<Field>],
    /// For each sheet column, the numbers of its leading rows and then those of a sample of all rows.
    numbers: Vec<OnceCell<Vec<Option<FieldValue>>>>,
}

impl<'a> FieldSearch<'a> {
    pub fn new(sheet: &'a Sheet, columns: Vec<usize>, text_fields: &'a [Option<Field>]) -> Self {
        Self { sheet, columns, text_fields, numbers: vec![OnceCell::new(); text_fields.len()] }
    }

    /// Returns the best assignment that has one of `date_layouts` and satisfies `predicate`.
    pub fn find_best(&self, date_layouts: &[&[Field]], predicate: impl Fn(&Assignment) -> bool) -> Option<Assignment> {
        let named_positions: Vec<_> = list_numeric_fields().map(|field| (field, self.find_named(field))).collect();
        let mut assignments = vec![];
        for (date, clock) in date_layouts.iter().flat_map(|date| CLOCK_LAYOUTS.iter().map(move |clock| (date, clock))) {
            let fields = [*date, *clock].concat();
            let is_monthly = date.iter().all(|field| matches!(field, Year | YearMonth | Month)) && !date.is_empty();
            if fields.iter().all(|field| field.is_text()) || is_monthly && !clock.is_empty() {
                continue;
            }
            let find_named = |field| named_positions.iter().find(|(other, _)| *other == field)?.1;
            let starts = match find_named(fields[0]) {
                Some(position) => position..position + 1,
                None if fields[0] == DateText => 0..1,
                None => 0..self.columns.len().min(MAX_START_COLUMN_COUNT),
            };
            assignments.extend(starts.filter_map(|start| self.assign_columns(&fields, start, find_named)));
        }
        assignments.into_iter().filter(predicate).min_by_key(|assignment| {
            let Assignment { named_count, steps, fields, .. } = assignment;
            (Reverse((*named_count, steps.forward.saturating_sub(steps.backward), steps.regular)), fields.len())
        })
    }

    /// Returns the position in [`Self::columns`] of the first column that has the name and the values of `field`.
    fn find_named(&self, field: Field) -> Option<usize> {
        let has_month = self.columns.iter().any(|&column| self.has_name(column, Month));
        self.columns.iter().position(|&column| {
            // `mm` is the minute if the month precedes it.
            let is_month = || self.columns.iter().find(|&&other| self.has_name(other, Month)) == Some(&column);
            let is_other_field = match field {
                DayOfYear => has_month && self.has_name(column, Day),
                Minute => is_month(),
                _ => false,
            };
            self.has_name(column, field) && !is_other_field && self.has_values(column, field)
        })
    }

    fn has_name(&self, column: usize, field: Field) -> bool {
        let keyword_lists: &[&str] = match field {
            Year => &[keywords::YEAR],
            YearMonth => &[keywords::YEAR_MONTH, keywords::MONTH, "date"],
            ShortDate => &["yymmdd date"],
            YearDay => &["yyyyddd date"],
            Month => &[keywords::MONTH],
            Day => &[keywords::DAY],
            DayOfYear => &[keywords::DAY_OF_YEAR, keywords::DAY],
            Hour => &[keywords::HOUR, "time"],
            HourMinute => &[keywords::HOUR_MINUTE, keywords::HOUR, "time"],
            Minute => &[keywords::MINUTE],
            Second => &[keywords::SECOND],
            DateText | ClockText => &[],
        };
        keyword_lists.iter().any(|keywords| self.has_name_in(column, keywords))
    }

    /// Ignores the punctuation within the name, so that `Day of year` matches `dayofyear`.
    fn has_name_in(&self, column: usize, keywords: &str) -> bool {
        equals_keyword(&self.sheet.column_names[column].replace([' ', '_', '-', '.'], ""), keywords)
    }

    fn get_numbers(&self, column: usize) -> &[Option<FieldValue>] {
        self.numbers[column].get_or_init(|| {
            let leading_cells = self.sheet.iter_column(column).take(SCORED_ROW_COUNT);
            leading_cells.chain(self.sheet.sample_column(column)).map(FieldValue::parse).collect()
        })
    }

    fn iter_values(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.get_numbers(column).iter().flatten().map(|number| number.value)
    }

    /// A few cells may be outside the domain of `field`, because a footer or a message is not excluded yet.
    fn has_values(&self, column: usize, field: Field) -> bool {
        if field.is_text() {
            return self.text_fields[column] == Some(field);
        }
        let values = self.iter_values(column).filter(|&value| field.accepts(value));
        let minutes = values.clone().map(|value| (100.0 * value.fract()).round());
        4 * values.clone().count() >= 3 * self.get_numbers(column).len()
            && match field {
                // A day of the year, such as 227, is not a date in 2000 without its zeros.
                ShortDate => self.sheet.sample_column(column).any(|text| text.len() == "YYMMDD".len()),
                HourMinute => values.clone().any(|value| value >= 100.0),
                // `12.15` beside `12.45` and `13.00` is a time of day with a point.
                Hour => minutes.clone().any(|minute| minute >= 60.0) || is_rare(minutes, |minute| minute % 50.0 != 0.0),
                _ => true,
            }
    }

    /// Assigns `fields` to columns, from the position `start` onwards, and scores the result.
    fn assign_columns(
        &self,
        fields: &[Field],
        start: usize,
        find_named: impl Fn(Field) -> Option<usize>,
    ) -> Option<Assignment> {
        let (mut indices, mut named_count, mut next_position) = (vec![], 0, start);
        for &field in fields {
            let find_clock = || {
                let is_clock = |&position: &usize| self.text_fields[self.columns[position]] == Some(ClockText);
                (next_position..self.columns.len()).chain(0..next_position).find(is_clock)
            };
            let named = match field {
                DateText => Some(start),
                ClockText => Some(find_clock()?),
                _ => find_named(field),
            };
            let position = named.unwrap_or(next_position);
            let column = *self.columns.get(position)?;
            let has_other_name = || {
                list_numeric_fields().any(|other| self.has_name(column, other))
                    || contains_keyword(&self.sheet.column_names[column], keywords::STATION)
            };
            if indices.contains(&column) || named.is_none() && has_other_name() || !self.has_values(column, field) {
                return None;
            }
            indices.push(column);
            named_count += usize::from(named.is_some());
            next_position = next_position.max(position + 1);
        }
        // Only the least significant field may have a fraction.
        let has_fraction = |&column: &usize| !is_rare(self.iter_values(column), |value| value.fract() != 0.0);
        let mut leading_fields = indices.iter().zip(fields).take(fields.len() - 1);
        if leading_fields.any(|(column, field)| matches!(field, DayOfYear | Hour) && has_fraction(column)) {
            return None;
        }
        let steps = self.count_steps(&indices, fields);
        Some(Assignment { indices, fields: fields.to_vec(), named_count, steps })
    }

    /// Returns the time of each scored row. The order of a text date is not known yet, so each new date is the next
    /// day.
    fn compose_times(&self, indices: &[usize], fields: &[Field]) -> Vec<Option<TimeValue>> {
        let (mut previous_date, mut midnight, mut clock_pattern) = (None, 0, None::<TimePattern>);
        let compose_row = |(row, &record): (usize, &u32)| {
            let (mut time, mut numbers) = (0, Vec::with_capacity(fields.len()));
            for (&column, &field) in indices.iter().zip(fields) {
                let text = self.sheet.get_text(record as usize, column);
                if field == DateText {
                    midnight += if previous_date.replace(text) == Some(text) { 0 } else { NANOS_PER_DAY };
                    time += midnight;
                } else if field == ClockText {
                    let parse = |pattern: &Option<TimePattern>| pattern.as_ref()?.parse_time(text);
                    let parsed = parse(&clock_pattern).or_else(|| {
                        clock_pattern = TimePattern::infer(text, DateOrder::Ymd);
                        parse(&clock_pattern)
                    });
                    time += parsed?.local;
                } else {
                    numbers.push((field, self.get_numbers(column)[row]?));
                }
            }
            Some(time + compose_time(numbers.into_iter(), COMMON_YEAR)?)
        };
        self.sheet.rows.iter().take(SCORED_ROW_COUNT).enumerate().map(compose_row).collect()
    }

    fn count_steps(&self, indices: &[usize], fields: &[Field]) -> StepCounts {
        let times = self.compose_times(indices, fields);
        let (&field, &column) = fields.iter().zip(indices).max().expect("a layout has a field");
        let get_difference = |row: usize| {
            let difference = times[row]? - times[row - 1]?;
            let half_day = NANOS_PER_DAY / 2;
            let within_day = (difference + half_day).rem_euclid(NANOS_PER_DAY) - half_day;
            Some(if fields[0].is_clock() { within_day } else { difference }).filter(|&difference| difference != 0)
        };
        let differences: Vec<_> = (1..times.len()).filter_map(|row| Some((row, get_difference(row)?))).collect();
        let step = find_mode(differences.iter().map(|(_, difference)| *difference)).map_or(0, |mode| mode.value);
        let is_carry = |row: usize| {
            if field == ClockText {
                let get_day = |row: usize| times[row].map(|time| time.div_euclid(NANOS_PER_DAY));
                return get_day(row) != get_day(row - 1);
            }
            let [previous, next] =
                [row - 1, row].map(|row| self.get_numbers(column)[row].map_or(0.0, |cell| cell.value));
            // A packed field carries within its own number.
            let radix = match field {
                YearDay => 1000.0,
                YearMonth | ShortDate => 100.0,
                HourMinute if step.abs() < NANOS_PER_HOUR => 100.0,
                _ => f64::INFINITY,
            };
            (next - previous) * (step as f64) < 0.0 || (next / radix).floor() != (previous / radix).floor()
        };
        let mut counts = StepCounts { step: step.abs(), ..StepCounts::default() };
        for (row, difference) in differences {
            *(if difference.signum() == step.signum() { &mut counts.forward } else { &mut counts.backward }) += 1;
            if 5 * (difference - step).abs() <= step.abs() {
                counts.regular += 1;
                counts.carry += usize::from(
                    (difference == step || matches!(field, Month | YearMonth))
                        && is_carry(row)
                        && (!fields[0].is_clock() || counts.step <= MAX_CLOCK_STEP),
                );
            }
        }
        counts
    }
}

/// Returns whether at most a tenth of `values` satisfy `predicate`, as those of a title or a footer may.
fn is_rare(values: impl Iterator<Item = f64> + Clone, predicate: impl Fn(f64) -> bool) -> bool {
    10 * values.clone().filter(|&value| predicate(value)).count() <= values.count()
}

fn list_numeric_fields() -> impl Iterator<Item = Field> {
    [Year, YearMonth, ShortDate, YearDay, Month, Day, DayOfYear, Hour, HourMinute, Minute, Second].into_iter()
}

/// Returns the year in which dates without one are placed: a leap year if they include a leap day.
pub fn select_default_year(sheet: &Sheet, indices: &[usize], fields: &[Field]) -> i16 {
    let has_value = |record: u32, field: Field, value: f64| {
        let Some(position) = fields.iter().position(|&other| other == field) else { return false };
        FieldValue::parse(sheet.get_text(record as usize, indices[position]))
            .is_some_and(|cell| cell.value.floor() == value)
    };
    let is_leap_day = |&record: &u32| {
        has_value(record, DayOfYear, 366.0) || has_value(record, Day, 29.0) && has_value(record, Month, 2.0)
    };
    if !fields.iter().any(|field| field.has_year()) && sheet.rows.iter().any(is_leap_day) {
        LEAP_YEAR
    } else {
        COMMON_YEAR
    }
}
