//! The train-test split, the test windows, and the masks of the two tasks.

use crate::{
    data::{Column, Frame, Grid, SlotKind, are_many_and_short, find_span_index, split_spans},
    error::Result,
};
use gapweave_compute::{Span, create_span, get_length};

/// With at least this many series, whole ones are held out for the test.
const MIN_WHOLE_SERIES_COUNT: usize = 10;
const TRAJECTORY_ROWS: usize = 3;
/// A series needs one row before its trajectory.
pub const MIN_TEST_ROW_COUNT: usize = TRAJECTORY_ROWS + 1;
/// The completion task masks cells in this many rows, which it samples from this many last rows.
const COMPLETION_ROWS: usize = 10;
const COMPLETION_CANDIDATE_ROWS: usize = 20;

/// Returns 70% of `frame` for training and the rest for testing: whole series if there are many, and otherwise the end
/// of each.
pub fn split_train_test(frame: &Frame) -> Result<(Frame, Frame)> {
    let grid = Grid::new(frame, None)?;
    let is_test_row = |row: usize| {
        let slot = grid.slot_indices[row] as usize;
        let index = find_span_index(&grid.sequences, slot);
        match grid.sequences.len() {
            MIN_WHOLE_SERIES_COUNT.. => matches!(index % 10, 2 | 5 | 8),
            _ => 10 * (slot - grid.sequences[index].start) >= 7 * get_length(grid.sequences[index]),
        }
    };
    Ok((frame.filter_rows(|row| !is_test_row(row)), frame.filter_rows(is_test_row)))
}

/// Returns `frame` in time order with one row for each step, split into series of about `window_rows` rows, and the
/// row range of each series. `get_readings` returns a whole column by slot.
pub fn split_into_windows(
    frame: &Frame,
    window_rows: Option<usize>,
    max_window_count: usize,
    get_readings: impl Fn(&Column, &Grid) -> Vec<f64>,
) -> Result<(Frame, Vec<Span>)> {
    let grid = Grid::new(frame, None)?;
    let default_rows =
        if are_many_and_short(&grid.sequences) { usize::MAX } else { (grid.slots.len() / 20).clamp(24, 192) };
    let (mut slots, mut series, mut spans) = (vec![], vec![], vec![]);
    for window in split_spans(&grid.sequences, window_rows.unwrap_or(default_rows)).into_iter().take(max_window_count) {
        let start = slots.len();
        slots.extend(window.into_iter().filter(|&slot| grid.slots[slot].kind != SlotKind::Padding));
        series.resize(slots.len(), spans.len() as u32);
        spans.push(Span { start, end: slots.len() });
    }
    let select_column = |column: &Column| {
        let readings = get_readings(column, &grid);
        Column {
            name: column.name.clone(),
            values: slots.iter().map(|&slot| readings[slot]).collect(),
            quality: vec![],
            ..*column
        }
    };
    let times = slots.iter().map(|&slot| grid.slots[slot].time).collect();
    Ok((frame.with_rows(times, series, frame.columns.iter().map(select_column).collect()), spans))
}

/// Masks the last three rows of each series.
pub fn mask_trajectories(frame: &Frame, series: &[Span]) -> Frame {
    let mut masked = frame.clone();
    for &rows in series.iter().filter(|&&rows| get_length(rows) >= MIN_TEST_ROW_COUNT) {
        let trajectory = create_span(rows.end - TRAJECTORY_ROWS, TRAJECTORY_ROWS);
        masked.columns.iter_mut().for_each(|column| column.values[trajectory].fill(f64::NAN));
    }
    masked
}

/// Masks half the columns in ten of the last twenty rows of each series.
pub fn mask_for_completion(frame: &Frame, series: &[Span], rng: &mut fastrand::Rng) -> Frame {
    let (mut masked, column_count) = (frame.clone(), frame.columns.len());
    for &rows in series {
        let candidate_rows = Span { start: rows.end.saturating_sub(COMPLETION_CANDIDATE_ROWS).max(rows.start), ..rows };
        for row in sample_without_replacement(candidate_rows, COMPLETION_ROWS, rng) {
            for column in sample_without_replacement(create_span(0, column_count), (column_count / 2).max(1), rng) {
                masked.columns[column].values[row] = f64::NAN;
            }
        }
    }
    masked
}

/// `Rng::shuffle` depends on the pointer width, and the masks must be the same in WebAssembly.
fn sample_without_replacement(range: Span, count: usize, rng: &mut fastrand::Rng) -> Vec<usize> {
    let mut items = Vec::from_iter(range);
    (1..items.len()).for_each(|index| items.swap(index, rng.u32(..=index as u32) as usize));
    items.truncate(count);
    items
}
