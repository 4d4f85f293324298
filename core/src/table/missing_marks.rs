//! Selects the text of the cells that an inserted row leaves missing, so that it matches the file's own.

use super::{
    Table, cell,
    role::Role,
    statistics::{find_mode, sample_evenly},
};

/// A longer word, such as `None` or `unknown`, may be a label of its own in a text column.
const MAX_MARK_LETTER_COUNT: usize = 3;
const SAMPLED_ROW_COUNT: usize = 5000;

impl Table {
    /// Returns the raw mark for each sheet column: its own or, in a column without a missing cell, that of the sensors.
    pub(super) fn list_missing_marks(&self) -> Vec<Vec<u8>> {
        let sheet = &self.sheet;
        let sensor_marks = self.styles.iter().filter_map(|style| Some(style.missing_text.as_ref()?.trim_ascii()));
        // A sentinel of one sensor may be a reading of another.
        let common_mark =
            find_mode(sensor_marks.filter(|raw| cell::is_missing(cell::unquote(raw)))).map(|mode| mode.value);
        let find_own_mark = |column: usize| {
            let raw_cells = sample_evenly(&sheet.rows, SAMPLED_ROW_COUNT)
                .map(|&record| sheet.get_raw(record as usize, column).trim_ascii());
            let is_mark = |raw: &&[u8]| {
                raw.iter().filter(|byte| byte.is_ascii_alphabetic()).count() <= MAX_MARK_LETTER_COUNT
                    && cell::is_missing(cell::unquote(raw))
            };
            find_mode(raw_cells.filter(is_mark)).map(|mode| mode.value)
        };
        let select_mark = |(column, role): (usize, &Role)| match role {
            Role::Readings => common_mark,
            // Aligned columns have no empty cells.
            Role::Passthrough { is_copied: false, .. } => {
                find_own_mark(column).or(common_mark.filter(|_| sheet.separator.is_spaces()))
            }
            _ => None,
        };
        self.roles.iter().enumerate().map(|entry| select_mark(entry).unwrap_or_default().to_vec()).collect()
    }
}
