//! Detects which columns contain times.

use std::{cmp::Ordering, collections::HashSet, ops::Range};

use super::{
    columns::{TimeColumns, TimeEncoding},
    field_search::{
        Assignment, DATE_LAYOUTS, FieldSearch, TEXT_DATE_LAYOUTS, YEARLESS_DATE_LAYOUTS, behaves_like_calendar,
        select_default_year,
    },
    fields::{CalendarFields, Field},
};
use crate::{
    data::NANOS_PER_UNIT,
    error::{Error, Result},
    table::{
        keys::has_key_name,
        keywords::{self, contains_keyword, equals_keyword},
        number::parse_with_either_separator,
        options::ReadOptions,
        sheet::Sheet,
        statistics::sample_evenly,
        time_pattern::{DateOrder, TimePattern},
    },
};
use gapweave_compute::sort;

/// The Unix times, in seconds, from 1990 to 2100.
const PLAUSIBLE_UNIX_SECONDS: Range<f64> = 6.3e8..4.1e9;
/// The approximate number of rows whose patterns decide whether columns contain times.
const PATTERN_SAMPLE_ROW_COUNT: usize = 24;
/// The number of leading rows in which distinct times are counted and monotonicity is tested.
const LEADING_ROW_COUNT: usize = 1000;

/// Returns every time in the sheet's rows, with the primary time first.
pub fn find_time_columns(sheet: &Sheet, options: &ReadOptions) -> Result<Vec<TimeColumns>> {
    let detector = TimeDetector::new(sheet, options.date_order);
    let mut times = detector.detect_times();
    let selected = match &options.time {
        None => return detector.check_for_unread_calendar(&times).map(|()| times),
        Some(name) if name == "none" && sheet.find_column(name).is_err() => return Ok(vec![]),
        Some(name) => resolve_time_option(sheet, name).map_err(|error| error.with_option("time"))?,
    };
    // Selecting a date column also selects the time-of-day column that was detected with it.
    let detected = times.iter().find(|time| {
        time.indices.len() == selected.len() && time.indices.iter().all(|column| selected.contains(column))
            || selected.len() == 1 && time.indices.contains(&selected[0]) && !detector.is_numeric(selected[0])
    });
    let primary = (detected.cloned().or_else(|| detector.assign_selected_fields(&selected)))
        .unwrap_or_else(|| detector.detect_encoding(selected));
    times.retain(|other| {
        other.encoding != TimeEncoding::Steps && other.indices.iter().all(|column| !primary.indices.contains(column))
    });
    times.insert(0, primary);
    Ok(times)
}

/// Interprets the `time` option as one column name or, if that fails, as a comma-separated list of names.
fn resolve_time_option(sheet: &Sheet, option: &str) -> Result<Vec<usize>> {
    sheet.find_column(option).map(|column| vec![column]).or_else(|error| {
        option.split(',').map(|name| sheet.find_column(name)).collect::<Result<_>>().map_err(|_| error)
    })
}

/// Returns whether `column` is part of none of `times`.
fn is_unassigned(times: &[TimeColumns], column: usize) -> bool {
    times.iter().all(|time| !time.indices.contains(&column))
}

struct TimeDetector<'a> {
    sheet: &'a Sheet,
    date_order: Option<DateOrder>,
    /// The result of [`Self::sample_patterns`] for each single column.
    column_patterns: Vec<Vec<TimePattern>>,
    /// For each column, the field that it is if it contains only dates or only times of day.
    text_fields: Vec<Option<Field>>,
}

impl<'a> TimeDetector<'a> {
    fn new(sheet: &'a Sheet, date_order: Option<DateOrder>) -> Self {
        let mut detector = Self { sheet, date_order, column_patterns: vec![], text_fields: vec![] };
        let sample_column = |column| detector.sample_patterns(&detector.create_text_time(vec![column]));
        detector.column_patterns = detector.iter_columns().map(sample_column).collect();
        let classify_column = |column| match detector.is_time_of_day(column) {
            true => Some(Field::ClockText),
            false => {
                detector.all_patterns_satisfy(column, |pattern| !pattern.has_time_of_day).then_some(Field::DateText)
            }
        };
        detector.text_fields = detector.iter_columns().map(classify_column).collect();
        detector
    }

    fn detect_times(&self) -> Vec<TimeColumns> {
        let mut times = vec![];
        let (dates, compact_dates): (Vec<_>, Vec<_>) = (self.iter_columns().filter(|&column| self.is_date(column)))
            .partition(|&column| column == 0 || !self.is_numeric(column) || self.name_contains(column, keywords::TIME));
        for column in dates.into_iter().chain(compact_dates.iter().copied()) {
            let time = is_unassigned(&times, column).then(|| self.extend_date(column, &times));
            let has_other_time = !times.is_empty();
            times.extend(
                time.filter(|time| !compact_dates.contains(&column) || self.is_compact_date(time, has_other_time)),
            );
        }
        times.extend(self.detect_field_time(&times).or_else(|| self.detect_component_time(&times)));
        times.extend(self.detect_unix_times(&times));
        if times.is_empty() {
            return self.detect_time_without_year().into_iter().collect();
        }
        self.sort_by_priority(&mut times);
        times
    }

    /// Returns whether `time`, whose first column parses as compact dates, is a time although its name does not say so.
    /// A constant may be a serial number, so it needs a clock in another column, or one of its own beside another time.
    fn is_compact_date(&self, time: &TimeColumns, has_other_time: bool) -> bool {
        let column = time.indices[0];
        let is_number = |text: &&[u8]| text.len() >= "YYYYMMDD".len() && text.iter().all(u8::is_ascii_digit);
        let numbers: HashSet<_> = self.sheet.sample_column(column).filter(is_number).collect();
        let has_own_clock = self.all_patterns_satisfy(column, |pattern| pattern.format.contains("%M"));
        let has_evidence = numbers.len() > 1 || time.fields.is_some() || has_other_time && has_own_clock;
        numbers.iter().all(|text| TimePattern::infer(text, DateOrder::Ymd).is_some())
            && (self.name_contains(column, keywords::COMPACT_DATE) || has_evidence && !has_key_name(self.sheet, column))
    }

    fn create_search(&self, columns: impl Iterator<Item = usize>) -> FieldSearch<'_> {
        FieldSearch::new(self.sheet, columns.collect(), &self.text_fields)
    }

    fn create_field_time(&self, Assignment { indices, fields, .. }: Assignment) -> TimeColumns {
        let default_year = select_default_year(self.sheet, &indices, &fields);
        let calendar_fields = CalendarFields::infer(self.sheet, &indices, &fields, default_year);
        self.create_text_time(indices).with_fields(calendar_fields)
    }

    /// Detects numeric calendar fields that include a year. Beside another time, they must have names.
    fn detect_field_time(&self, assigned: &[TimeColumns]) -> Option<TimeColumns> {
        let search = self.create_search(self.iter_columns().filter(|&column| is_unassigned(assigned, column)));
        let is_year = |column| self.name_equals(column, keywords::YEAR);
        if !assigned.is_empty() && !self.iter_columns().any(is_year) {
            return None;
        }
        let is_time = |fields: &Assignment| (fields.is_named() || assigned.is_empty()) && search.is_supported(fields);
        search.find_best(DATE_LAYOUTS, is_time).map(|fields| self.create_field_time(fields))
    }

    /// Detects calendar fields without a year, a time of day or step numbers.
    fn detect_time_without_year(&self) -> Option<TimeColumns> {
        let (fallback, search) = (self.detect_fallback_time(), self.create_search(self.iter_columns()));
        let is_time = |fields: &Assignment| {
            fallback.as_ref().is_none_or(|fallback| fields.indices.contains(&fallback.indices[0]))
                && search.is_supported_without_year(fields)
        };
        let is_dated_time = |fields: &Assignment| is_time(fields) && fields.has_ordered_dates();
        let fields = search
            .find_best(YEARLESS_DATE_LAYOUTS, is_dated_time)
            .or_else(|| search.find_best(YEARLESS_DATE_LAYOUTS, is_time));
        fields.map(|fields| self.create_field_time(fields)).or(fallback)
    }

    /// Finds the calendar fields of the columns that the `time` option lists.
    fn assign_selected_fields(&self, selected: &[usize]) -> Option<TimeColumns> {
        let search = self.create_search(selected.iter().copied());
        let is_time = |fields: &Assignment| match fields.fields[..] {
            [field] if field.has_year() => search.is_supported(fields),
            [_] => search.is_supported_without_year(fields),
            _ => true,
        } && fields.indices.len() == selected.len();
        // A year of two digits is text, and must not be taken for a day.
        let has_pattern =
            || selected.len() > 1 && !self.sample_patterns(&self.create_text_time(selected.into())).is_empty();
        let fields = search.find_best(&[DATE_LAYOUTS, TEXT_DATE_LAYOUTS].concat(), is_time).or_else(|| {
            search.find_best(YEARLESS_DATE_LAYOUTS, |fields| is_time(fields) && (fields.is_named() || !has_pattern()))
        });
        fields.map(|fields| self.create_field_time(fields))
    }

    /// Fails if numeric columns behave like a calendar, but are not part of a date. They would be filled as sensors.
    fn check_for_unread_calendar(&self, times: &[TimeColumns]) -> Result<()> {
        let search = self.create_search(self.iter_columns());
        let columns = match times {
            [] => (search.find_year_with_counter().map(Vec::from)).or_else(|| {
                let is_calendar = |fields: &Assignment| fields.fields.len() > 1 && behaves_like_calendar(fields);
                Some(search.find_best(YEARLESS_DATE_LAYOUTS, is_calendar)?.indices)
            }),
            [time] if time.encoding == TimeEncoding::Steps => {
                search.find_year_with_counter().filter(|columns| columns.contains(&time.indices[0])).map(Vec::from)
            }
            _ => None,
        };
        let Some(columns) = columns else { return Ok(()) };
        let names: Vec<_> = columns.iter().map(|&column| &self.sheet.column_names[column]).collect();
        let message = format!(
            "the columns {names:?} behave like a calendar, but no time was detected; list the time columns with --time, \
             or use --time none for the row order"
        );
        Err(Error::invalid_table(message).with_column(names[0]).with_option("time"))
    }

    /// Combines the column `date` with any columns for its time of day, minute and zone that are not in `assigned`.
    fn extend_date(&self, date: usize, assigned: &[TimeColumns]) -> TimeColumns {
        let others = (date + 1..self.sheet.column_names.len()).chain(0..date);
        let others = others.filter(|&column| is_unassigned(assigned, column));
        if self.text_fields[date] == Some(Field::DateText) && !others.clone().any(|column| self.is_time_of_day(column))
        {
            let search = self.create_search([date].into_iter().chain(others.clone()));
            // Beside dates that are all different, an unnamed number is a reading.
            let is_time =
                |fields: &Assignment| fields.is_named() || self.has_repeats(date) && search.is_supported(fields);
            if let Some(fields) = search.find_best(TEXT_DATE_LAYOUTS, is_time) {
                return self.create_field_time(fields);
            }
        }
        let is_time_of_day = |column| {
            self.is_time_of_day(column)
                || self.name_contains(column, keywords::TIME)
                || self.name_equals(column, keywords::HOUR)
        };
        let is_minute = |column| self.name_equals(column, keywords::MINUTE);
        let is_zone = |column| self.name_contains(column, keywords::TIME_ZONE);

        let mut time = self.create_text_time(vec![date]);
        for is_candidate in [&is_time_of_day as &dyn Fn(usize) -> bool, &is_minute, &is_zone] {
            let extended = (others.clone())
                .filter(|&column| !time.indices.contains(&column) && is_candidate(column))
                .filter(|&column| self.sheet.sample_column(column).any(|text| !text.is_empty()))
                .map(|column| self.create_text_time([&time.indices[..], &[column]].concat()))
                .find(|extended| !self.sample_patterns(extended).is_empty());
            time = extended.unwrap_or(time);
        }
        if time.indices.len() == 1 {
            time.indices.extend(self.find_unparsable_hour(date));
        }
        time
    }

    /// Returns a numeric hour column that does not parse together with the repeating dates in the column `date`.
    /// Including it causes an error, whereas omitting it would silently give all rows of a day the same time.
    fn find_unparsable_hour(&self, date: usize) -> Option<usize> {
        if self.text_fields[date] != Some(Field::DateText) || !self.has_repeats(date) {
            return None;
        }
        let has_hour_name = |column| self.name_equals(column, keywords::HOUR) || self.name_equals(column, "time");
        let hour = self.iter_columns().find(|&column| column != date && has_hour_name(column))?;
        (!self.is_date(hour) && self.detect_encoding(vec![hour]).encoding == TimeEncoding::Steps).then_some(hour)
    }

    /// Returns whether two consecutive rows among the first ones have the same cell in `column`.
    fn has_repeats(&self, column: usize) -> bool {
        let get_text = |record: u32| self.sheet.get_text(record as usize, column);
        self.sheet.rows.array_windows().take(20).any(|&[a, b]| get_text(a) == get_text(b))
    }

    /// Detects named columns for the components of a time that only a pattern parses: a year of two digits, or a month
    /// that is a word.
    fn detect_component_time(&self, assigned: &[TimeColumns]) -> Option<TimeColumns> {
        let mut components = vec![];
        for component_keywords in keywords::TIME_COMPONENTS {
            let named = self.iter_columns().find(|&column| {
                self.name_equals(column, component_keywords)
                    && !components.contains(&column)
                    && is_unassigned(assigned, column)
            });
            // A time of day may follow the year, month and day.
            let find_time_of_day =
                || self.iter_columns().find(|&column| components.len() == 3 && self.is_time_of_day(column));
            let Some(column) = named.or_else(find_time_of_day) else { break };
            components.push(column);
        }
        let encoding = TimeEncoding::Text(Some(DateOrder::Ymd));
        (2..=components.len())
            .rev()
            .map(|count| TimeColumns::new(components[..count].to_vec(), encoding))
            .find(|time| !self.sample_patterns(time).is_empty())
    }

    fn detect_unix_times(&self, assigned: &[TimeColumns]) -> Vec<TimeColumns> {
        let is_candidate = |column| {
            self.name_contains(column, keywords::TIME)
                || self.name_contains(column, keywords::AMBIGUOUS_TIME)
                || column == 0 && !self.sheet.has_header_name(0)
        };
        self.iter_columns()
            .filter(|&column| is_candidate(column) && is_unassigned(assigned, column))
            .map(|column| self.detect_encoding(vec![column]))
            .filter(|time| matches!(time.encoding, TimeEncoding::Unix { .. }))
            .collect()
    }

    /// Detects a time of day or step numbers in a sheet without dates. The criteria are in descending priority.
    fn detect_fallback_time(&self) -> Option<TimeColumns> {
        let criteria: [&dyn Fn(usize) -> bool; 4] = [
            &|column| self.is_time_of_day(column),
            &|column| self.name_equals(column, keywords::TIME),
            &|column| {
                self.name_contains(column, keywords::TIME)
                    && (self.is_mostly_monotonic(column) || column == 0 && !self.is_numeric(0))
            },
            &|column| {
                self.name_equals(column, keywords::AMBIGUOUS_TIME) && column < 2 && self.is_mostly_monotonic(column)
            },
        ];
        let column = criteria.iter().find_map(|is_match| self.iter_columns().find(|&column| is_match(column)))?;
        Some(self.detect_encoding(vec![column]))
    }

    /// Prefers times with many distinct values, then times with a UTC offset, then the leftmost. The start and stop of
    /// a query, and a date beside a full timestamp, have few distinct values.
    fn sort_by_priority(&self, times: &mut [TimeColumns]) {
        let sheet = self.sheet;
        let count_distinct = |time: &TimeColumns| {
            let texts = sheet.rows.iter().take(LEADING_ROW_COUNT).map(|&record| time.get_text(sheet, record as usize));
            texts.collect::<HashSet<_>>().len()
        };
        let max_distinct_count = times.iter().map(count_distinct).max().unwrap_or(0);
        sort::sort_by_key(times, |time| {
            let first_time = time.parse_time(&time.get_text(sheet, sheet.rows[0] as usize), &mut None);
            let has_offset = first_time.is_some_and(|parsed| parsed.offset.is_some());
            let has_few_values = 2 * count_distinct(time) <= max_distinct_count;
            (has_few_values, !has_offset, time.indices[0])
        });
    }

    fn create_text_time(&self, indices: Vec<usize>) -> TimeColumns {
        TimeColumns::new(indices, TimeEncoding::Text(self.date_order))
    }

    /// Returns the columns `indices` as one time, with the encoding that fits their cells best.
    fn detect_encoding(&self, indices: Vec<usize>) -> TimeColumns {
        let column = indices[0];
        if indices.len() > 1 || !self.is_numeric(column) || !self.column_patterns[column].is_empty() {
            return self.create_text_time(indices);
        }
        let mut numbers: Vec<_> = self.sample_numbers(column).collect();
        sort::sort_floats(&mut numbers);
        let median = numbers[numbers.len() / 2];
        let encoding = [NANOS_PER_UNIT, 1_000_000, 1000, 1]
            .into_iter()
            .find(|&nanos_per_unit| PLAUSIBLE_UNIX_SECONDS.contains(&(median * nanos_per_unit as f64 / 1e9)))
            .map_or(TimeEncoding::Steps, |nanos_per_unit| TimeEncoding::Unix { nanos_per_unit });
        TimeColumns::new(indices, encoding)
    }

    /// Returns the patterns of a sample of rows, or an empty list unless most of those rows have one.
    fn sample_patterns(&self, time: &TimeColumns) -> Vec<TimePattern> {
        let texts: Vec<_> = sample_evenly(&self.sheet.rows, PATTERN_SAMPLE_ROW_COUNT)
            .map(|&record| time.get_text(self.sheet, record as usize))
            .filter(|text| !text.is_empty())
            .collect();
        let patterns: Vec<_> = texts.iter().filter_map(|text| time.infer_pattern(text)).collect();
        // Integers often parse as compact dates by chance, so all of them must parse.
        let is_integer_column = texts.iter().all(|text| text.iter().all(u8::is_ascii_digit));
        let is_time = patterns.len() == texts.len() || !is_integer_column && 2 * patterns.len() > texts.len();
        if is_time { patterns } else { vec![] }
    }

    fn iter_columns(&self) -> Range<usize> {
        0..self.sheet.column_names.len()
    }

    fn name_contains(&self, column: usize, keywords: &str) -> bool {
        contains_keyword(&self.sheet.column_names[column], keywords)
    }

    fn name_equals(&self, column: usize, keywords: &str) -> bool {
        equals_keyword(&self.sheet.column_names[column], keywords)
    }

    /// Returns false if `column` has no patterns.
    fn all_patterns_satisfy(&self, column: usize, predicate: fn(&TimePattern) -> bool) -> bool {
        let patterns = &self.column_patterns[column];
        !patterns.is_empty() && patterns.iter().all(predicate)
    }

    fn is_date(&self, column: usize) -> bool {
        self.all_patterns_satisfy(column, |pattern| pattern.has_date)
    }

    fn is_time_of_day(&self, column: usize) -> bool {
        self.all_patterns_satisfy(column, |pattern| !pattern.has_date)
    }

    /// Returns the unitless numbers in a sample of `column`.
    fn sample_numbers(&self, column: usize) -> impl Iterator<Item = f64> {
        let numbers = self.sheet.sample_column(column).filter_map(parse_with_either_separator);
        numbers.filter(|number| number.unit.is_empty()).map(|number| number.value)
    }

    fn is_numeric(&self, column: usize) -> bool {
        2 * self.sample_numbers(column).count() > self.sheet.sample_column(column).count()
    }

    /// Returns whether `column` is numeric, has no gaps, and is monotonic except where a new series starts.
    fn is_mostly_monotonic(&self, column: usize) -> bool {
        let texts = self.sheet.iter_column(column).take(LEADING_ROW_COUNT);
        let values: Option<Vec<_>> = texts.map(|text| Some(parse_with_either_separator(text)?.value)).collect();
        let Some(values) = values else { return false };
        let count_pairs = |order| values.array_windows().filter(|[a, b]| a.partial_cmp(b) == Some(order)).count();
        let (increase_count, decrease_count) = (count_pairs(Ordering::Less), count_pairs(Ordering::Greater));
        increase_count.max(decrease_count) > 5 * increase_count.min(decrease_count)
    }
}
