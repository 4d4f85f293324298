//! The split into training and validation rows, and the windows of an epoch.

use crate::{
    data::{SequenceBatch, split_spans},
    math::shuffle,
};
use gapweave_compute::{Span, create_span, get_length};

/// A long sequence is held out in blocks of at most this many rows.
pub const MAX_BLOCK_ROWS: usize = 128;
const MIN_BLOCK_ROWS: usize = 4;
/// A short table is split into about this many blocks.
const TARGET_BLOCK_COUNT: usize = 30;

/// Disjoint, sorted row ranges of a batch.
pub struct DataSplit {
    pub training: Vec<Span>,
    pub validation: Vec<Span>,
}

impl DataSplit {
    /// Trains on the `blocks` that are not in `validation`, merged where they are adjacent within a sequence.
    pub fn new(batch: &SequenceBatch, blocks: &[Span], validation: Vec<Span>) -> Self {
        let is_training = |block: &&Span| validation.binary_search_by_key(&block.start, |rows| rows.start).is_err();
        let mut training: Vec<Span> = vec![];
        for &block in blocks.iter().filter(is_training) {
            match training.last_mut() {
                Some(last) if last.end == block.start && batch.find_sequence(block.start).start < block.start => {
                    last.end = block.end;
                }
                _ => training.push(block),
            }
        }
        Self { training, validation }
    }
}

/// Splits `sequences` into the blocks that can be held out, and drops the blocks that have no reading.
pub fn split_into_blocks(batch: &SequenceBatch, sequences: &[Span], keeps_sequences_whole: bool) -> Vec<Span> {
    let block_rows = (batch.row_count() / TARGET_BLOCK_COUNT).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS);
    let mut blocks = split_spans(sequences, if keeps_sequences_whole { usize::MAX } else { block_rows });
    blocks.retain(|&rows| batch.values[batch.cell_range(rows)].iter().any(|value| !value.is_nan()));
    blocks
}

/// Samples a `fraction` of `blocks`, one from each of that many equal strata. At least one block is not sampled.
pub fn sample_holdout(blocks: &[Span], fraction: f64, rng: &mut fastrand::Rng) -> Vec<Span> {
    let count = ((fraction * blocks.len() as f64).ceil() as usize).min(blocks.len().saturating_sub(1));
    let find_start = |stratum: usize| (stratum as u64 * blocks.len() as u64 / count as u64) as u32;
    (0..count).map(|stratum| blocks[rng.u32(find_start(stratum)..find_start(stratum + 1)) as usize]).collect()
}

/// Covers `spans` with shuffled windows of `window_rows`, from a random offset. A span of up to twice that length
/// stays whole, as does every span if `window_rows` is `None`.
pub fn sample_windows(spans: &[Span], window_rows: Option<usize>, rng: &mut fastrand::Rng) -> Vec<Span> {
    let mut windows = vec![];
    for &rows in spans {
        let Some(window_rows) = window_rows.filter(|&window_rows| get_length(rows) > 2 * window_rows) else {
            windows.push(rows);
            continue;
        };
        let first = create_span(rows.start, rng.u32(1..=window_rows as u32) as usize);
        windows.push(first);
        let starts = (first.end..rows.end).step_by(window_rows);
        windows.extend(starts.map(|start| create_span(start, window_rows.min(rows.end - start))));
    }
    shuffle(&mut windows, rng);
    windows
}
