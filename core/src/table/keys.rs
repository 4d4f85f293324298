//! Detects the key columns, which identify a row's station or, in a long table, its measured quantity.

use super::{
    keywords::{self, contains_keyword},
    number::{parse_number, parse_with_either_separator},
    row_groups::RowGroups,
    sheet::Sheet,
};
use crate::data::TimeValue;
use gapweave_compute::sort;

/// The number of leading rows in which the levels of interleaved groups are compared.
const LEVEL_SAMPLE_ROW_COUNT: usize = 10_000;

/// Returns the `candidates` that are keys. `times` is empty without a time column, and `value_column` is any column of
/// readings.
pub fn detect_keys(
    sheet: &Sheet,
    times: &[TimeValue],
    mut candidates: Vec<usize>,
    value_column: Option<usize>,
) -> Vec<usize> {
    // Of two equivalent columns, the non-numeric one gives more readable series names.
    sort::sort_by_key(&mut candidates, |&column| {
        let is_numeric = sheet.sample_column(column).all(|text| parse_number(text, b'.').is_some());
        (!has_key_name(sheet, column), is_numeric)
    });
    let mut selector =
        KeySelector { sheet, times, value_column, keys: vec![], groups: RowGroups::default(), distinct_count: None };
    candidates.into_iter().for_each(|column| selector.add_if_key(column));
    selector.keys
}

pub fn has_key_name(sheet: &Sheet, column: usize) -> bool {
    let name = &sheet.column_names[column];
    contains_keyword(name, keywords::STATION) || contains_keyword(name, keywords::QUANTITY)
}

/// The state of a greedy selection of key columns.
struct KeySelector<'a> {
    sheet: &'a Sheet,
    times: &'a [TimeValue],
    value_column: Option<usize>,
    keys: Vec<usize>,
    /// The partition of the rows by `keys`.
    groups: RowGroups,
    /// The cached result of [`RowGroups::count_distinct_times`] for `groups`.
    distinct_count: Option<usize>,
}

impl KeySelector<'_> {
    fn add_if_key(&mut self, column: usize) {
        let sheet = self.sheet;
        if sheet.sample_column(column).any(<[u8]>::is_empty) && !has_key_name(sheet, column) {
            return;
        }
        let refined = self.groups.split_by_column(sheet, column);
        if sheet.column_names[column].eq_ignore_ascii_case("series") || self.is_key(column, &refined) {
            self.keys.push(column);
            self.groups = refined;
            self.distinct_count = None;
        }
    }

    /// `refined` is the partition of the rows by the selected keys and `column`.
    fn is_key(&mut self, column: usize, refined: &RowGroups) -> bool {
        let (sheet, times, row_count) = (self.sheet, self.times, self.sheet.rows.len());
        // In a snapshot, a key may have a different value in nearly every row.
        if refined.count <= self.groups.count.max(1) || 3 * refined.count > 2 * row_count && !is_snapshot(times) {
            return false;
        }
        if times.is_empty() {
            return has_key_name(sheet, column) && (refined.is_contiguous() || refined.is_interleaved());
        }
        let old_count = *self.distinct_count.get_or_insert_with(|| self.groups.count_distinct_times(times));
        let new_count = if old_count == row_count { row_count } else { refined.count_distinct_times(times) };
        let resolves_duplicate_times =
            10 * (new_count - old_count) >= row_count && 2 * (row_count - new_count) <= row_count - old_count;
        let has_parallel_series = || {
            refined.is_contiguous() && have_overlapping_time_ranges(refined, times)
                || self.value_column.is_some_and(|value_column| have_interleaved_levels(sheet, refined, value_column))
        };
        resolves_duplicate_times
            || (self.keys.is_empty() || new_count > old_count) && has_key_name(sheet, column)
            || self.keys.is_empty() && has_parallel_series()
    }
}

/// Returns whether there are at most two distinct times, and more rows than distinct times.
fn is_snapshot(times: &[TimeValue]) -> bool {
    let second_time = times.iter().find(|&&time| time != times[0]);
    times.len() > 1 + usize::from(second_time.is_some())
        && times.iter().all(|time| *time == times[0] || Some(time) == second_time)
}

/// Returns whether `column` contains integer device identifiers, regardless of its name.
///
/// It must resolve nearly all duplicate times. A sensor that alternates within each time step does so too. Therefore
/// the groups must also be contiguous, or `value_column` must vary and have a separate level in each group.
pub fn is_numeric_key(sheet: &Sheet, times: &[TimeValue], column: usize, value_column: usize) -> bool {
    let row_count = times.len();
    let is_integer = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    // Strictly increasing times have no duplicates, so most files skip the sort in `count_distinct_times`.
    if times.is_sorted_by(|a, b| a < b)
        || !sheet.sample_column(column).all(is_integer)
        || 4 * RowGroups::default().count_distinct_times(times) > 3 * row_count
    {
        return false;
    }
    let groups = RowGroups::from_columns(sheet, &[column]);
    let is_binary = sheet.sample_column(column).all(|text| matches!(text, b"0" | b"1"));
    let has_varying_values = || RowGroups::from_columns(sheet, &[value_column]).count > groups.count;
    3 * groups.count <= row_count
        && 20 * groups.count_distinct_times(times) >= 19 * row_count
        && (groups.is_contiguous()
            || !is_binary && has_varying_values() && have_interleaved_levels(sheet, &groups, value_column))
}

/// Returns whether the lengths of the groups' time ranges add up to more than 1.5 times the table's time range.
fn have_overlapping_time_ranges(groups: &RowGroups, times: &[TimeValue]) -> bool {
    let mut ranges = vec![(TimeValue::MAX, TimeValue::MIN); groups.count];
    for (&id, &time) in groups.ids.iter().zip(times) {
        let (min, max) = &mut ranges[id as usize];
        (*min, *max) = (time.min(*min), time.max(*max));
    }
    let summed_length: TimeValue = ranges.iter().map(|(min, max)| max - min).sum();
    let table_length = times.iter().max().zip(times.iter().min()).map_or(0, |(max, min)| max - min);
    2 * summed_length > 3 * table_length
}

/// Returns whether the groups are interleaved, and the readings in `value_column` are on average less than half as far
/// from the previous reading of their group as from that of the previous row.
fn have_interleaved_levels(sheet: &Sheet, groups: &RowGroups, value_column: usize) -> bool {
    let (mut last_by_group, mut last_overall) = (vec![None; groups.count], None);
    let (mut within_group_distance, mut adjacent_row_distance) = (0.0, 0.0);
    for (text, &id) in sheet.iter_column(value_column).zip(&groups.ids).take(LEVEL_SAMPLE_ROW_COUNT) {
        let Some(value) = parse_with_either_separator(text).map(|number| number.value) else { continue };
        if let (Some(previous_in_group), Some(previous)) =
            (last_by_group[id as usize].replace(value), last_overall.replace(value))
        {
            within_group_distance += (value - previous_in_group).abs();
            adjacent_row_distance += (value - previous).abs();
        }
    }
    groups.is_interleaved() && within_group_distance < 0.5 * adjacent_row_distance
}
