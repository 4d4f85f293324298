//! The folds of a backtest: copies of held-out blocks with some readings masked, and each method's predictions.

use crate::{
    data::{CounterCycle, GapScope, RawSequences, Sensor, SequenceBatch},
    error::Result,
    runtime::TaskContext,
    training::{MAX_BLOCK_ROWS, MaskSampler},
};
use gapweave_compute::{Span, create_span, get_length, sum_lengths};

use super::{MethodOutputs, MethodSet};

/// The fraction of the cells that an interior fold masks.
const MASKED_FRACTION: f64 = 0.15;
/// An interior fold repeats each block with new masks up to this often, to reach this many cells.
const MAX_REPEAT_COUNT: usize = 10;
const INTERIOR_CELL_BUDGET: usize = 250_000;
/// A forecast fold has this many forecasts, or one for each block, within a budget of cells.
const FORECAST_COUNT: usize = 48;
const MIN_FORECAST_COUNT: usize = 4;
const FORECAST_CELL_BUDGET: usize = 400_000;
/// The rows of context that networks get, in addition to any lags.
const NETWORK_CONTEXT_ROWS: usize = 32;

pub struct BacktestFold {
    pub truth: RawSequences,
    pub masked: RawSequences,
    /// For each row, the index of the held-out block that it copies. Context rows have none, and are not scored.
    pub block_indices: Vec<Option<u32>>,
    /// Each sensor's, for the rows of the fold.
    pub cycles: Vec<CounterCycle>,
    pub outputs: MethodOutputs,
}

/// The number of rows before a held-out block that a fold includes.
#[derive(Clone, Copy)]
pub struct ContextRows {
    interior: usize,
    forecast: usize,
}

impl ContextRows {
    pub const WITHOUT_LAGS: Self = Self { interior: NETWORK_CONTEXT_ROWS, forecast: 2 * NETWORK_CONTEXT_ROWS };

    pub fn for_methods(MethodSet { var, imputers }: &MethodSet) -> Self {
        let context_rows = imputers.values().map(|imputer| imputer.capabilities().forecast_context_rows);
        let max_lag = context_rows.fold(var.lags.max_lag(), usize::max);
        let max_full_lag = var.lags.full_lags.last().copied().unwrap_or(0);
        Self { interior: max_full_lag + NETWORK_CONTEXT_ROWS, forecast: max_lag + NETWORK_CONTEXT_ROWS }
    }
}

/// Rows that a fold copies as a separate sequence.
#[derive(Clone, Copy)]
struct Window {
    rows: Span,
    scored_rows: Span,
    block_index: u32,
}

pub struct FoldSampler<'a> {
    pub sensors: &'a [Sensor],
    pub raw: &'a RawSequences,
    /// `raw`, standardised.
    pub batch: &'a SequenceBatch,
    pub cycles: &'a [CounterCycle],
    pub mask_sampler: &'a MaskSampler,
    /// The scopes to make a fold for.
    pub scopes: &'a [GapScope],
}

impl FoldSampler<'_> {
    /// Masks the held-out `blocks` for each scope, and passes the result to `predict`.
    pub async fn run_folds(
        &self,
        blocks: &[Span],
        context_rows: ContextRows,
        context: &mut TaskContext<'_>,
        predict: impl AsyncFn(&RawSequences, GapScope, &mut TaskContext) -> Result<MethodOutputs>,
    ) -> Result<Vec<BacktestFold>> {
        let mut folds = vec![];
        for &scope in self.scopes {
            let windows = match scope {
                GapScope::Interior => self.build_imputation_windows(blocks, context_rows.interior),
                GapScope::Forecast => self.build_forecast_windows(blocks, context_rows.forecast, &mut context.rng),
            };
            if windows.is_empty() {
                continue;
            }
            let truth = self.raw.select(&windows.iter().map(|window| window.rows).collect::<Vec<_>>());
            let mut block_indices = vec![];
            for Window { rows, scored_rows, block_index } in windows {
                block_indices.extend(rows.into_iter().map(|row| scored_rows.contains(&row).then_some(block_index)));
            }
            let masked = self.mask_readings(&truth, &block_indices, scope, &mut context.rng);
            let outputs = predict(&masked, scope, context).await?;
            let cycles = self
                .cycles
                .iter()
                .zip(&truth.columns)
                .map(|(cycle, column)| cycle.transfer(column, &truth.sequences))
                .collect();
            folds.push(BacktestFold { truth, masked, cycles, block_indices, outputs });
        }
        Ok(folds)
    }

    /// Actions are never masked.
    fn mask_readings(
        &self,
        truth: &RawSequences,
        block_indices: &[Option<u32>],
        scope: GapScope,
        rng: &mut fastrand::Rng,
    ) -> RawSequences {
        let mut masked = truth.clone();
        let mut mask_rows = |sensor: usize, rows: Span| {
            if !self.sensors[sensor].is_action {
                masked.columns[sensor][rows].fill(f64::NAN);
            }
        };
        match scope {
            GapScope::Interior => self.mask_sampler.sample_mask(&truth.sequences, MASKED_FRACTION, rng, mask_rows),
            GapScope::Forecast => {
                for row in (0..truth.row_count()).filter(|&row| block_indices[row].is_some()) {
                    (0..self.sensors.len()).for_each(|sensor| mask_rows(sensor, create_span(row, 1)));
                }
            }
        }
        masked
    }

    /// Returns each block with context on both sides, repeated within the cell budget.
    fn build_imputation_windows(&self, blocks: &[Span], context_rows: usize) -> Vec<Window> {
        let add_context = |(block_index, &block): (u32, &Span)| {
            let sequence = self.batch.find_sequence(block.start);
            let start = block.start.saturating_sub(context_rows).max(sequence.start);
            let end = (block.end + context_rows.min(MAX_BLOCK_ROWS)).min(sequence.end);
            Window { rows: Span { start, end }, scored_rows: block, block_index }
        };
        let windows: Vec<_> = (0..).zip(blocks).map(add_context).collect();
        let cell_count = windows.iter().map(|window| get_length(window.rows)).sum::<usize>() * self.batch.channel_count;
        windows.repeat((INTERIOR_CELL_BUDGET / cell_count.max(1)).clamp(1, MAX_REPEAT_COUNT))
    }

    /// Returns windows that each end with a block, which is forecast from a random origin.
    fn build_forecast_windows(&self, blocks: &[Span], context_rows: usize, rng: &mut fastrand::Rng) -> Vec<Window> {
        let mean_sequence_rows = self.batch.row_count() / self.batch.sequences.len();
        let window_rows = sum_lengths(blocks) / blocks.len().max(1) + context_rows.min(mean_sequence_rows);
        let affordable_count = FORECAST_CELL_BUDGET / (window_rows * self.batch.channel_count);
        let count = FORECAST_COUNT.max(blocks.len()).min(affordable_count.max(MIN_FORECAST_COUNT));
        let sample_window = |index: usize| {
            let block_index = index * blocks.len() / count;
            let block = *blocks.get(block_index)?;
            let sequence = self.batch.find_sequence(block.start);
            let min_origin = block.start.max(sequence.start + context_rows.min(get_length(sequence).div_ceil(2)));
            let origin_count = block.end.checked_sub(min_origin).filter(|&count| count > 0)?;
            // In a block of a longer sequence the origin is in the first half, so that long horizons are tested.
            let origin_count = if block == sequence { origin_count } else { origin_count.div_ceil(2) };
            let origin = min_origin + rng.u32(..origin_count as u32) as usize;
            let rows = Span { start: origin.saturating_sub(context_rows).max(sequence.start), ..block };
            Some(Window { rows, scored_rows: Span { start: origin, ..block }, block_index: block_index as u32 })
        };
        (0..count).filter_map(sample_window).collect()
    }
}
