//! The role of a column.

use super::detected_format::PassthroughReason;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The column is `time_columns[time_index].indices[cell_index]`. The primary time has `time_index` 0.
    Time { time_index: usize, cell_index: usize },
    /// The column identifies a row's series.
    SeriesKey,
    /// The column contains the sensor names of a long table.
    SensorKey,
    /// The column contains readings, and is modelled.
    Readings,
    Passthrough {
        reason: PassthroughReason,
        /// Whether an inserted row copies the cell of its neighbour, which requires a constant value in each series.
        is_copied: bool,
    },
}

impl Role {
    pub fn from_reason(reason: PassthroughReason) -> Self {
        Self::Passthrough { reason, is_copied: false }
    }

    pub fn get_passthrough_reason(self) -> Option<PassthroughReason> {
        if let Self::Passthrough { reason, .. } = self { Some(reason) } else { None }
    }
}

/// Returns the indices of the columns that have `role`.
pub fn find_columns(roles: &[Role], role: Role) -> Vec<usize> {
    (0..roles.len()).filter(|&column| roles[column] == role).collect()
}
