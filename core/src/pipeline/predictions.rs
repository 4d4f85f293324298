//! The predictions for a whole table. They are made in chunks and kept for the missing cells only, so that memory
//! grows with the gaps and not with the table.

use crate::{
    data::{Chunk, GapClass, batch_chunks, split_into_chunks, split_spans},
    error::Result,
    model::{ImputeRequest, Model, Prediction},
    runtime::TaskContext,
};
use gapweave_compute::{Span, get_length};

use super::aligned::AlignedFrame;

/// A table with up to this many cells is predicted at once. A larger one is predicted in batches of half as many.
const MAX_UNCHUNKED_CELL_COUNT: usize = 1 << 20;
/// The number of observed rows of context on each side of a chunk, in addition to the VAR model's maximum lag.
const CONTEXT_ROWS: usize = 128;
/// A chunk's core has this many rows for each row of context on one side.
const CORE_ROWS_PER_CONTEXT_ROW: usize = 32;

/// The prediction for one missing cell, in standardised units.
#[derive(Clone, Copy)]
struct CellPrediction {
    cell: u32,
    value: f32,
    scale: f32,
    gap_class: GapClass,
}

pub struct SparsePredictions {
    channel_count: usize,
    /// Sorted by cell.
    cells: Vec<CellPrediction>,
    /// `[row][state]`, or empty if the states were not requested.
    pub states: Vec<f32>,
}

impl SparsePredictions {
    /// Predicts the missing cells of `aligned`, at least in the slots that are set in `is_requested`.
    pub async fn compute(
        model: &Model,
        aligned: &AlignedFrame<'_>,
        is_requested: &[bool],
        request: ImputeRequest,
        context: &mut TaskContext<'_>,
    ) -> Result<Self> {
        let channel_count = aligned.schema.channel_count();
        let is_large = aligned.grid.slots.len() * aligned.readings.len() > MAX_UNCHUNKED_CELL_COUNT;
        // Only an ensemble has a bounded context. The other models split long sequences themselves.
        let mut chunks = match model.get_var_model().filter(|_| is_large) {
            Some(var) => split_at_observed_rows(aligned, var.lags.max_lag() + CONTEXT_ROWS),
            None => split_into_chunks(&aligned.grid.sequences, usize::MAX, 0),
        };
        if chunks.len() > aligned.grid.sequences.len() {
            chunks.retain(|chunk| is_requested[chunk.core].contains(&true));
        }
        let row_budget = if is_large { MAX_UNCHUNKED_CELL_COUNT / 2 / channel_count } else { usize::MAX };
        let chunk_batches = batch_chunks(&chunks, row_budget);

        let mut predictions = Self { channel_count, cells: vec![], states: vec![] };
        for (index, chunk_batch) in chunk_batches.iter().enumerate() {
            context.select_batch(index, chunk_batches.len());
            context.report_progress(0, 1)?;
            let raw = aligned.select(&chunk_batch.source_spans);
            let Prediction { imputation, gap_classes, states, .. } =
                model.impute(&raw, &aligned.schema.sensors, request, context).await?;
            for (cell, packed_cell) in chunk_batch.iter_core_cells(channel_count) {
                let gap_class = gap_classes[packed_cell];
                if gap_class.length > 0 {
                    let (value, scale) =
                        (imputation.values[packed_cell], imputation.scales.get(packed_cell).copied().unwrap_or(0.0));
                    predictions.cells.push(CellPrediction { cell: cell as u32, value, scale, gap_class });
                }
            }
            predictions.states.extend(states);
        }
        context.select_batch(0, 1);
        Ok(predictions)
    }

    pub fn get_gap_class(&self, slot: usize, channel: usize) -> GapClass {
        self.find_cell(slot, channel).map_or_default(|prediction| prediction.gap_class)
    }

    /// Returns NaN for a cell that has no prediction.
    pub fn get_value_and_scale(&self, slot: usize, channel: usize) -> [f32; 2] {
        self.find_cell(slot, channel).map_or([f32::NAN; 2], |prediction| [prediction.value, prediction.scale])
    }

    fn find_cell(&self, slot: usize, channel: usize) -> Option<&CellPrediction> {
        let index = self
            .cells
            .binary_search_by_key(&(slot * self.channel_count + channel), |prediction| prediction.cell as usize);
        index.ok().map(|index| &self.cells[index])
    }
}

/// Splits the sequences into chunks whose context has `context_rows` rows with a reading. The context extends across
/// blank rows, so that a blackout is predicted whole and from both sides.
fn split_at_observed_rows(aligned: &AlignedFrame, context_rows: usize) -> Vec<Chunk> {
    let is_observed = |&slot: &usize| aligned.readings.iter().any(|readings| !readings[slot].is_nan());
    let mut chunks: Vec<Chunk> = vec![];
    for &sequence in &aligned.grid.sequences {
        let first_index = chunks.len();
        let find_context_end =
            |core_end: usize| (core_end..sequence.end).filter(is_observed).nth(context_rows).unwrap_or(sequence.end);
        for core in split_spans(&[sequence], CORE_ROWS_PER_CONTEXT_ROW * context_rows) {
            match chunks[first_index..].last_mut() {
                // A chunk whose context covers most of the next core absorbs that core, so no row is read many times.
                Some(previous) if previous.rows.end > core.start + get_length(core) / 2 => {
                    previous.core.end = core.end;
                    if previous.rows.end <= core.end + context_rows {
                        previous.rows.end = find_context_end(core.end);
                    }
                }
                previous => {
                    let min_start = previous.map_or(sequence.start, |previous| previous.core.start);
                    let start =
                        (min_start..core.start).rev().filter(is_observed).nth(context_rows).unwrap_or(min_start);
                    chunks.push(Chunk { rows: Span { start, end: find_context_end(core.end) }, core });
                }
            }
        }
    }
    chunks
}
