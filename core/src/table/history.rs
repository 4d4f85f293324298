//! Relates an earlier file to the series and the time axis of a later one.

use std::collections::HashMap;

use super::{PassthroughReason, Table, keys::has_key_name, role::Role};
use crate::data::Frame;

impl Table {
    /// Returns the frame of `history` with this table's series indices and time axis, for
    /// [`crate::FillOptions::history`]. The rows of a series that this table lacks are dropped.
    pub fn align_history(&self, history: &Self) -> Frame {
        // A file of one station has no series key, but still has that station's label.
        let is_label = |&column: &usize| match self.roles[column] {
            Role::Passthrough { reason, is_copied } => {
                is_copied && reason != PassthroughReason::Ignored && has_key_name(&self.sheet, column)
            }
            _ => false,
        };
        let find_in_history = |column: usize| history.sheet.find_column(&self.sheet.column_names[column]).ok();
        let (own_keys, history_keys): (Vec<_>, Vec<_>) = (0..self.roles.len())
            .filter(|column| self.roles[*column] == Role::SeriesKey || is_label(column))
            .filter_map(|column| Some((column, find_in_history(column)?)))
            .unzip();
        let list_series = |table: &Self, keys: &[usize]| {
            let mut first_rows = HashMap::new();
            (0..table.frame.times.len())
                .for_each(|row| _ = first_rows.entry(table.frame.get_series_index(row)).or_insert(row));
            let format_name = |row| table.sheet.format_key(table.sheet.rows[table.get_sheet_row(row)] as usize, keys);
            let names: HashMap<_, _> = first_rows.iter().map(|(&index, &row)| (format_name(row), index)).collect();
            // Series that the shared columns do not tell apart cannot be matched.
            if names.len() == first_rows.len() { names } else { HashMap::new() }
        };
        let own_indices = list_series(self, &own_keys);
        let new_indices: HashMap<_, _> = (list_series(history, &history_keys).into_iter())
            .filter_map(|(name, index)| Some((index, *own_indices.get(&name)? as u32)))
            .collect();
        let mut frame = history.frame.filter_rows(|row| new_indices.contains_key(&history.frame.get_series_index(row)));
        frame.series = (0..frame.times.len()).map(|row| new_indices[&frame.get_series_index(row)]).collect();
        // Each file removes daylight saving relative to its own first row.
        if !frame.local_time.has_utc_offsets {
            let offset = frame.times.iter().max().map_or(0, |&end| frame.local_time.get_offset(end));
            frame.times.iter_mut().for_each(|time| *time += offset);
        }
        frame
    }
}
