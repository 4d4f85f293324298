//! Recognises the `_lo`, `_hi` and `_flag` columns of an earlier fill, so that its fills are gaps again.

use std::collections::HashSet;

use super::{cell, options::ReadOptions, sheet::Sheet};

/// Bounds without a flag column must equal the reading in this fraction of the rows, with this many distinct values.
/// The minimum and the maximum that a logger records rarely do.
const MIN_EQUAL_FRACTION: f64 = 0.5;
const MIN_DISTINCT_COUNT: usize = 3;

/// The sheet columns that an earlier run added for one column of readings.
#[derive(Clone, Copy)]
pub struct EarlierColumns {
    pub source: usize,
    /// The lower and the upper bounds.
    pub bounds: Option<[usize; 2]>,
    pub flag: Option<usize>,
}

impl EarlierColumns {
    pub fn iter_columns(&self) -> impl Iterator<Item = usize> {
        self.bounds.into_iter().flatten().chain(self.flag)
    }

    /// Returns whether the value in `record` is a fill. A fill whose interval has no width is known only by its flag.
    pub fn is_fill(&self, sheet: &Sheet, record: usize) -> bool {
        match (self.flag, self.bounds.map(|bounds| bounds.map(|column| sheet.get_text(record, column)))) {
            (Some(flag), _) => is_fill_flag(sheet.get_text(record, flag)),
            (None, bounds) => bounds.is_some_and(|[lower, upper]| lower != upper),
        }
    }
}

fn is_fill_flag(text: &[u8]) -> bool {
    matches!(text, b"filled" | b"repaired")
}

/// Matches the last columns of `sheet` against the layout that a fill writes. `--include` keeps a column as a sensor.
pub fn find_earlier_columns(sheet: &Sheet, options: &ReadOptions) -> Vec<EarlierColumns> {
    let (names, mut groups) = (&sheet.column_names, vec![]);
    let mut end = if sheet.is_array() { 0 } else { names.len() };
    while let Some(stem) = names[..end].last().and_then(|name| name.strip_suffix("_flag").or(name.strip_suffix("_hi")))
    {
        let mut take_column = |suffix: &str| {
            let column = end.checked_sub(1).filter(|&column| names[column].strip_prefix(stem) == Some(suffix))?;
            end = column;
            Some(column)
        };
        let (flag, upper) = (take_column("_flag"), take_column("_hi"));
        let lower = upper.and_then(|_| take_column("_lo"));
        let Some(source) = names[..end].iter().position(|name| name == stem) else { break };
        let group = EarlierColumns { source, bounds: lower.zip(upper).map(<[usize; 2]>::from), flag };
        let is_flag = |text| cell::is_missing(text) || is_fill_flag(text);
        let is_included = |column: usize| options.include.iter().any(|name| name.eq_ignore_ascii_case(&names[column]));
        if lower.is_some() != upper.is_some()
            || flag.is_some_and(|flag| !sheet.iter_column(flag).all(is_flag))
            || group.iter_columns().any(is_included)
        {
            break;
        }
        groups.push(group);
    }
    let has_fill_flag =
        groups.iter().filter_map(|group| group.flag).any(|flag| sheet.iter_column(flag).any(is_fill_flag));
    let has_only_flags = groups.iter().all(|group| group.bounds.is_none());
    if has_fill_flag || has_only_flags || groups.iter().any(|group| has_copied_bounds(sheet, group)) {
        groups
    } else {
        vec![]
    }
}

/// Returns whether the bounds are copies of most readings, and differ from each other wherever they are not.
fn has_copied_bounds(sheet: &Sheet, group: &EarlierColumns) -> bool {
    let Some([lower, upper]) = group.bounds else { return false };
    let (mut equal_count, mut bounded_count, mut distinct_texts) = (0, 0, HashSet::new());
    for &record in &sheet.rows {
        let [value, lower, upper] = [group.source, lower, upper].map(|column| sheet.get_text(record as usize, column));
        bounded_count += usize::from(!cell::is_missing(lower));
        if !cell::is_missing(value) && lower == value && upper == value {
            equal_count += 1;
            distinct_texts.extend((distinct_texts.len() < MIN_DISTINCT_COUNT).then_some(value));
        }
    }
    f64::from(equal_count) >= MIN_EQUAL_FRACTION * bounded_count as f64 && distinct_texts.len() >= MIN_DISTINCT_COUNT
}
