//! Decides whether an assignment of calendar fields is a time, or a coincidence among readings.

use std::collections::HashSet;

use super::{Assignment, FieldSearch, MAX_START_COLUMN_COUNT, SCORED_ROW_COUNT};
use crate::{
    data::TimeValue,
    table::{
        keywords,
        time::fields::Field::{self, *},
        time_pattern::NANOS_PER_DAY,
    },
};

/// An unnamed hour without a carry needs this many distinct values, so that it is not the number of a station.
const MIN_CLOCK_VALUE_COUNT: usize = 7;
/// An unnamed day of the year that never exceeds this value, but restarts each year, is a week or a quarter.
const MAX_WEEK_NUMBER: f64 = 53.0;
/// With a longer step, the column that would be the year changes too often to be more than a reading.
const MAX_UNNAMED_STEP: TimeValue = 100 * NANOS_PER_DAY;

impl FieldSearch<'_> {
    /// Returns whether the names or the values show that `assignment`, whose date has a year, is a time.
    pub fn is_supported(&self, assignment: &Assignment) -> bool {
        let Assignment { indices, fields, steps, .. } = assignment;
        let has_evidence = |(&column, &field): (&usize, &Field)| {
            field.is_text() || self.has_name(column, field) || self.behaves_like_field(assignment, column, field)
        };
        // `DDMMYY` is a valid `YYMMDD` too, in which a day is a year.
        let has_short_step = steps.step <= MAX_UNNAMED_STEP;
        assignment.is_named() && (has_short_step || !fields.contains(&ShortDate))
            || has_short_step
                && (steps.is_regular() || steps.is_monotonic())
                && indices.iter().zip(fields).all(has_evidence)
    }

    /// Returns whether the unnamed `column` is `field` of `assignment`, instead of a reading or the number of a
    /// station.
    fn behaves_like_field(&self, assignment: &Assignment, column: usize, field: Field) -> bool {
        let Assignment { indices, fields, steps, named_count } = assignment;
        // A field that the step does not advance only adds noise to the times.
        let max_step = if field == Day { 16 * NANOS_PER_DAY } else { field.get_modulus() / 2 };
        match field {
            _ if (field == Day || field.is_clock()) && steps.step > max_step => false,
            DayOfYear if !fields.contains(&Month) => {
                let mut years = self.iter_values(indices[0]);
                let has_one_year = years.next().is_some_and(|first| years.all(|year| year == first));
                (has_one_year || self.iter_values(column).any(|day| day > MAX_WEEK_NUMBER))
                    && (steps.carry > 0 || fields.len() > 2 || *named_count > 0 || self.sheet.header_record.is_none())
            }
            _ if steps.carry > 0 => true,
            Hour | HourMinute | Minute | Second => {
                let values: HashSet<_> = self.iter_values(column).map(|value| value as u16).collect();
                let is_part_of_day = steps.is_regular() && values.iter().min() > Some(&1);
                let is_event_time =
                    steps.backward == 0 && fields.contains(&Minute) && field != Hour && *named_count == 0;
                values.len() >= MIN_CLOCK_VALUE_COUNT && (is_part_of_day || is_event_time)
                    || steps.backward == 0 && fields.iter().max() > Some(&field)
            }
            YearMonth | ShortDate | YearDay => false,
            _ => fields.len() > 2 || fields.contains(&DayOfYear),
        }
    }

    /// Returns whether `assignment`, which has no year, has a name or an encoding that only a time has.
    pub fn is_supported_without_year(&self, assignment: &Assignment) -> bool {
        let Assignment { indices, fields, steps, .. } = assignment;
        // A day that falls before it reaches 32 is a day of the month.
        let is_day_of_month =
            fields[0] == DayOfYear && steps.backward > 0 && self.iter_values(indices[0]).all(|day| day <= 31.0);
        match fields[..] {
            _ if is_day_of_month => false,
            [DayOfYear] => self.has_name_in(indices[0], keywords::DAY_OF_YEAR),
            [HourMinute, ..] if self.has_name_in(indices[0], keywords::HOUR_MINUTE) => true,
            [Hour] => false,
            [HourMinute, ..] => behaves_like_calendar(assignment),
            _ => {
                assignment.is_named()
                    || behaves_like_calendar(assignment)
                        && fields.iter().any(|field| matches!(field, HourMinute | ClockText))
            }
        }
    }

    /// Returns a column of years and the next column, if that one counts up within each year and then restarts.
    pub fn find_year_with_counter(&self) -> Option<[usize; 2]> {
        self.columns.array_windows().take(MAX_START_COLUMN_COUNT).copied().find(|&[year, counter]| {
            if !self.has_values(year, Year) {
                return false;
            }
            let [years, counts] = [year, counter].map(|column| {
                let numbers = self.get_numbers(column).iter().take(self.sheet.rows.len().min(SCORED_ROW_COUNT));
                numbers.map(|number| number.map_or(f64::NAN, |number| number.value)).collect::<Vec<_>>()
            });
            let pairs = || years.array_windows().zip(counts.array_windows());
            let restart_count = pairs().filter(|([a, b], [c, d])| b - a == 1.0 && d < c).count();
            let increment_count = pairs().filter(|([a, b], [c, d])| a == b && d - c == 1.0).count();
            restart_count > 0
                && increment_count > restart_count
                && 5 * (restart_count + increment_count) >= 4 * years.len()
        })
    }
}

/// Returns whether the times of `assignment` are regular across a carry from one field to the next.
pub fn behaves_like_calendar(assignment: &Assignment) -> bool {
    assignment.steps.is_regular() && assignment.steps.carry > 0
}
