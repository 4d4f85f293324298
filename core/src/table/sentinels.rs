//! Detects missing-value sentinels: numbers such as -9999 that denote the absence of a reading.

use std::collections::HashMap;

use gapweave_compute::sort;

/// The conventional sentinels, in addition to those that consist of nines.
const CONVENTIONAL_SENTINELS: [f64; 11] =
    [-200.0, -127.0, -888.0, -8888.0, -6999.0, 6999.0, -7999.0, 7999.0, -32768.0, 32767.0, 65535.0];
/// The minimum distance from a sentinel to the nearest reading, as a fraction of the sentinel's magnitude.
const MIN_RELATIVE_DISTANCE: f64 = 0.3;
/// The maximum number of distinct sentinels at each end of a column's range.
const MAX_SENTINELS_PER_END: usize = 3;

/// Returns the sentinels of each of `columns`.
pub fn detect_sentinels(columns: &[&[f64]]) -> Vec<Vec<f64>> {
    let candidates: Vec<_> = columns.iter().map(|values| find_candidates(values)).collect();
    // A value that is isolated in one column needs less evidence in the others.
    let mut isolated_counts = HashMap::new();
    for candidate in candidates.iter().flatten().filter(|candidate| candidate.is_isolated) {
        *isolated_counts.entry(candidate.value.to_bits()).or_insert(0) += candidate.count;
    }
    let accept = |&Candidate { value, is_isolated, .. }: &Candidate| {
        let isolated_count = isolated_counts.get(&value.to_bits()).copied().unwrap_or(0);
        let min_count = if value <= -999.0 && is_all_nines(value) { 1 } else { 2 };
        ((is_isolated || value.abs() > 100.0) && isolated_count >= min_count).then_some(value)
    };
    candidates.iter().map(|column_candidates| column_candidates.iter().filter_map(accept).collect()).collect()
}

/// An extreme value that is at least [`MIN_RELATIVE_DISTANCE`] from the readings.
struct Candidate {
    value: f64,
    count: usize,
    /// Whether that distance is also large relative to the tail of the readings' distribution.
    is_isolated: bool,
}

/// A distinct value of a column, and its number of occurrences.
#[derive(Clone, Copy)]
struct ValueCount {
    value: f64,
    count: usize,
}

fn find_candidates(values: &[f64]) -> Vec<Candidate> {
    let iter_observed = || values.iter().copied().filter(|value| !value.is_nan());
    let (min, max) = iter_observed().fold((f64::MAX, f64::MIN), |(min, max), value| (min.min(value), max.max(value)));
    if min > max || !(can_be_sentinel(min) && min < 0.0 || is_conventional(max)) {
        return vec![];
    }
    let mut sorted: Vec<_> = iter_observed().collect();
    sort::sort_floats(&mut sorted);
    let distinct: Vec<_> =
        sorted.chunk_by(|a, b| a == b).map(|run| ValueCount { value: run[0], count: run.len() }).collect();
    if distinct.len() <= 2 && distinct.iter().all(|entry| is_conventional(entry.value)) {
        return create_candidates(&distinct, true);
    }
    let mut candidates = find_lowest_candidates(&distinct, can_be_sentinel);
    let negated: Vec<_> = distinct.iter().rev().map(|&entry| ValueCount { value: -entry.value, ..entry }).collect();
    let highest = find_lowest_candidates(&negated, |value| is_conventional(-value));
    candidates.extend(highest.into_iter().map(|candidate| Candidate { value: -candidate.value, ..candidate }));
    candidates
}

fn create_candidates(entries: &[ValueCount], is_isolated: bool) -> Vec<Candidate> {
    entries.iter().map(|&ValueCount { value, count }| Candidate { value, count, is_isolated }).collect()
}

/// Returns the candidates among the lowest values of the ascending list `distinct`. Only negative values qualify.
/// The longest isolated prefix is preferred, and otherwise the longest prefix.
fn find_lowest_candidates(distinct: &[ValueCount], is_eligible: impl Fn(f64) -> bool) -> Vec<Candidate> {
    let lowest = distinct[..distinct.len() - 1].iter().take(MAX_SENTINELS_PER_END);
    let eligible_count = lowest.take_while(|entry| entry.value < 0.0 && is_eligible(entry.value)).count();
    let prefixes = (1..=eligible_count).rev().filter_map(|count| split_candidates(distinct, count));
    prefixes.min_by_key(|candidates| !candidates[0].is_isolated).unwrap_or_default()
}

/// Returns the first `count` values of `distinct` as candidates, if they are far enough from the other values.
fn split_candidates(distinct: &[ValueCount], count: usize) -> Option<Vec<Candidate>> {
    let (sentinels, readings) = distinct.split_at(count);
    let (sentinel, min_reading) = (sentinels[count - 1], readings[0].value);
    let (distance, magnitude) = (min_reading - sentinel.value, sentinel.value.abs());
    let is_isolated = if is_conventional(magnitude) || is_conventional(sentinel.value) {
        let tail_width = readings[readings.len() / 20].value - min_reading;
        // Values such as 0 and 99 may be the states of a discrete sensor.
        (distance > 3.0 * tail_width || min_reading >= 0.0) && (readings.len() > 2 || magnitude > 100.0)
    } else {
        // An unconventional sentinel must also be distant relative to the whole range of the readings.
        let reading_range = readings[readings.len() - 1].value - min_reading;
        readings.len() >= 10 && distance > 2.0 * reading_range && sentinel.count >= 3
    };
    (distance > MIN_RELATIVE_DISTANCE * magnitude).then(|| create_candidates(sentinels, is_isolated))
}

fn can_be_sentinel(value: f64) -> bool {
    is_conventional(value) || value <= -50.0 && value.fract() == 0.0
}

/// This includes the very large numbers, up to `f32::MAX`, that NetCDF and some loggers write.
fn is_conventional(value: f64) -> bool {
    CONVENTIONAL_SENTINELS.contains(&value) || is_all_nines(value) || (1e20..1e39).contains(&value.abs())
}

fn is_all_nines(value: f64) -> bool {
    (99.0..1e10).contains(&value.abs()) && value.abs().to_string().bytes().all(|byte| matches!(byte, b'9' | b'.'))
}
