//! Groups rows by the text of their key columns.

use std::collections::HashMap;

use super::{sheet::Sheet, text::normalize_label};
use crate::data::TimeValue;
use gapweave_compute::sort;

/// A partition of the rows. Groups are numbered in order of first appearance.
#[derive(Clone, Default)]
pub struct RowGroups {
    /// The group of each row. The list is empty if there is no key column.
    pub ids: Vec<u32>,
    /// The number of groups, or 0 if there is no key column.
    pub count: usize,
}

impl RowGroups {
    pub fn from_columns(sheet: &Sheet, key_columns: &[usize]) -> Self {
        key_columns.iter().fold(Self::default(), |groups, &column| groups.split_by_column(sheet, column))
    }

    /// Returns the partition with `column` as an additional key.
    pub fn split_by_column(&self, sheet: &Sheet, column: usize) -> Self {
        // Consecutive rows usually have the same key, so caching the previous one avoids most hash lookups.
        let (mut ids_by_key, mut previous) = (HashMap::new(), None);
        let assign_id = |(row, text)| match (previous, (self.ids.get(row), text)) {
            (Some((previous_key, id)), key) if previous_key == key => id,
            (_, key) => {
                let next_id = ids_by_key.len() as u32;
                let id = *ids_by_key.entry((key.0, normalize_label(text))).or_insert(next_id);
                previous = Some((key, id));
                id
            }
        };
        let ids = sheet.iter_column(column).enumerate().map(assign_id).collect();
        Self { ids, count: ids_by_key.len() }
    }

    /// Returns the group of `row`, which is 0 if there is no key column.
    pub fn get_id(&self, row: usize) -> usize {
        self.ids.get(row).map_or(0, |&id| id as usize)
    }

    /// Counts the distinct pairs of group and time.
    pub fn count_distinct_times(&self, times: &[TimeValue]) -> usize {
        let mut pairs: Vec<_> = times.iter().enumerate().map(|(row, &time)| (self.ids.get(row), time)).collect();
        sort::sort_ascending(&mut pairs);
        pairs.dedup();
        pairs.len()
    }

    fn count_id_changes(&self) -> usize {
        self.ids.array_windows().filter(|[a, b]| a != b).count()
    }

    /// Returns whether the rows of each group are consecutive.
    pub fn is_contiguous(&self) -> bool {
        self.count_id_changes() < self.count
    }

    /// Returns whether most rows are in a different group from the previous row.
    pub fn is_interleaved(&self) -> bool {
        2 * self.count_id_changes() > self.ids.len()
    }
}
