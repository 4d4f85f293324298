//! A sensor fault that detection reports.

use serde::Serialize;

use super::TimeValue;

/// Consecutive faulty readings of one sensor.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// The index of the frame's column.
    pub column: usize,
    /// The index of a row of the frame that is in the same series.
    pub source_row: usize,
    /// The time of the first faulty reading.
    pub start: TimeValue,
    /// The time of the last faulty reading.
    pub end: TimeValue,
    /// What the readings do.
    pub kind: FaultKind,
    /// The greatest distance of the readings from their prediction, in standard deviations of its error.
    pub z_score: f64,
}

/// What a faulty sensor's readings do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum FaultKind {
    /// One or a few readings are far from those around them.
    Spike,
    /// One value repeats for far longer than usual.
    Stuck,
    /// The readings drop to zero abruptly, and then recover.
    Dropout,
    /// The readings move away from the other sensors gradually.
    Drift,
    /// The readings move away from the other sensors in one step.
    Shift,
}

impl FaultKind {
    /// Returns the kind's name in an output table.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Spike => "spike",
            Self::Stuck => "stuck",
            Self::Dropout => "dropout",
            Self::Drift => "drift",
            Self::Shift => "shift",
        }
    }
}
