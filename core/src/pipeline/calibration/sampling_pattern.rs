//! The statistics of a sensor's gaps that decide how it can be tested.

use crate::data::find_gaps;
use gapweave_compute::{Span, get_length};

/// How one sensor's readings are spread over the table.
pub struct SamplingPattern {
    /// Whether its readings are rarely consecutive.
    pub is_sparse: bool,
    /// The number of its missing cells in the requested slots.
    pub requested_count: usize,
    pub reading_count: usize,
    pub max_gap_length: usize,
    /// A longer gap would leave too few readings to fit on.
    pub max_testable_length: usize,
}

impl SamplingPattern {
    pub fn measure(readings: &[f64], sequences: &[Span], is_requested: &[bool]) -> Self {
        let (mut gap_count, mut missing_count, mut requested_count, mut max_gap_length) = (0, 0, 0, 0);
        for gap in find_gaps(sequences, |slot| readings[slot].is_nan()) {
            gap_count += 1;
            missing_count += get_length(gap.rows);
            requested_count += is_requested[gap.rows].iter().filter(|&&is_requested| is_requested).count();
            max_gap_length = max_gap_length.max(get_length(gap.rows));
        }
        let reading_count = readings.len() - missing_count;
        let is_sparse = 4 * gap_count > 3 * reading_count && reading_count > 2 * sequences.len();
        let max_testable_length = if is_sparse { readings.len() / 3 } else { reading_count / 3 };
        Self { is_sparse, requested_count, reading_count, max_gap_length, max_testable_length }
    }
}
