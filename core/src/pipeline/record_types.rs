//! Recognises series that are types of record, each with a column of its own.

use crate::data::Grid;
use gapweave_compute::Span;

/// Returns, for each sensor, the slots of the series in which its column is unused. `readings` is `[sensor][slot]`.
///
/// There are none unless at least two sensors have readings and no series has two of them. Nothing then relates a sensor
/// to another series, so its empty cells there are not gaps.
pub fn find_unused_spans(grid: &Grid, readings: &[Vec<f64>]) -> Vec<Vec<Span>> {
    let (mut unused_spans, mut is_used) = (vec![vec![]; readings.len()], vec![false; readings.len()]);
    let mut start = 0;
    for end in grid.last_sequence_indices.iter().map(|&index| grid.sequences[index].end) {
        let slots = Span { start: std::mem::replace(&mut start, end), end };
        let mut used_count = 0;
        for (sensor, readings) in readings.iter().enumerate() {
            if readings[slots].iter().all(|value| value.is_nan()) {
                unused_spans[sensor].push(slots);
            } else {
                (used_count, is_used[sensor]) = (used_count + 1, true);
            }
        }
        if used_count > 1 {
            return vec![vec![]; readings.len()];
        }
    }
    if is_used.iter().filter(|&&is_used| is_used).count() > 1 { unused_spans } else { vec![vec![]; readings.len()] }
}
