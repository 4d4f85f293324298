//! Selects a VAR model's lags. Short sequences and wide tables get fewer lags.

use super::clustering::select_block_width;
use crate::{
    data::SequenceBatch,
    models::var::{
        config::{
            MAX_SHORT_LAG, MEDIUM_LAGS,
            fitting::{
                BLOCK_COST_FACTOR, MAX_AUTOCOVARIANCE_CELL_COUNT, MAX_BLOCKED_FULL_LAG_COUNT,
                MAX_DETECTED_SEASON_LENGTH, MAX_FULL_REGRESSOR_COUNT, MAX_LAG, MAX_REGRESSOR_COUNT, MEDIUM_ORDER,
                MIN_PEAK_AUTOCORRELATION, MIN_PEAK_Z_SCORE, MIN_RELATIVE_PEAK_HEIGHT, MIN_ROWS_PER_LONG_LAG,
                MIN_ROWS_PER_SHORT_LAG, SEASON_MULTIPLE_COUNT, SEASONAL_LAG_RADIUS,
            },
        },
        lags::VarLags,
    },
};
use gapweave_compute::{get_length, sort};

/// Selects the lags for `batch`. Without a `season_length` from the timestamps, one is detected in `imputed`, which is
/// `batch.values` with every missing cell imputed.
pub(super) fn select_lags(batch: &SequenceBatch, imputed: &[f32], season_length: Option<usize>) -> VarLags {
    let block_width = select_block_width(batch.channel_count);
    let effective_channel_count = block_width.map_or(batch.channel_count, |width| BLOCK_COST_FACTOR * width);
    let season_length = season_length.or_else(|| detect_season_length(batch, imputed));
    let list_seasonal_lags = |multiple: usize| {
        season_length
            .into_iter()
            .flat_map(move |season_length| multiple * season_length - 1..=multiple * season_length + 1)
    };

    let seasonal_lags = (1..=SEASON_MULTIPLE_COUNT).flat_map(list_seasonal_lags);
    let mut diagonal_lags: Vec<_> = (1..=MAX_SHORT_LAG).chain(MEDIUM_LAGS).chain(seasonal_lags).collect();
    sort::sort_ascending(&mut diagonal_lags);
    diagonal_lags.dedup();
    let feasible_count = ((1..).zip(&diagonal_lags))
        .take_while(|&(lag_count, &lag)| is_lag_feasible(batch, effective_channel_count, lag, lag_count))
        .count();
    diagonal_lags.truncate(feasible_count);

    let max_full_lag_count = match block_width {
        Some(_) => MAX_BLOCKED_FULL_LAG_COUNT,
        None => (MAX_FULL_REGRESSOR_COUNT / effective_channel_count).max(1),
    };
    let is_full_lag =
        |&lag: &usize| lag <= MAX_SHORT_LAG || list_seasonal_lags(1).any(|seasonal_lag| seasonal_lag == lag);
    let full_lags = diagonal_lags.iter().copied().filter(is_full_lag).take(max_full_lag_count).collect();

    let candidate_orders = (1..=MAX_SHORT_LAG)
        .chain([MEDIUM_ORDER])
        .chain(list_seasonal_lags(1).last())
        .chain(diagonal_lags.last().copied());
    let mut orders: Vec<_> = candidate_orders.filter(|order| diagonal_lags.contains(order)).chain([0]).collect();
    sort::sort_ascending(&mut orders);
    orders.dedup();
    VarLags { diagonal_lags, full_lags, orders, block_width }
}

/// Returns whether `lag`, as the last of `lag_count` diagonal lags, is within the limits on data and cost.
///
/// The usable rows, those with `lag` predecessors, must be a third of all rows for a short lag and three quarters for a
/// longer one. They must also suffice for `lag_count` coefficients.
fn is_lag_feasible(batch: &SequenceBatch, channel_count: usize, lag: usize, lag_count: usize) -> bool {
    let row_count = batch.row_count();
    let usable_row_count: usize =
        batch.sequences.iter().map(|&sequence| get_length(sequence).saturating_sub(lag)).sum();
    let has_enough_rows = if lag <= MAX_SHORT_LAG {
        3 * usable_row_count >= row_count && usable_row_count >= MIN_ROWS_PER_SHORT_LAG * lag_count
    } else {
        4 * usable_row_count >= 3 * row_count && usable_row_count >= MIN_ROWS_PER_LONG_LAG * lag_count
    };
    // The regressor count includes lag 0, and the limit always admits two lags.
    has_enough_rows && lag <= MAX_LAG && (lag_count + 1) * channel_count <= MAX_REGRESSOR_COUNT.max(3 * channel_count)
}

impl VarLags {
    /// Derives the lags of the seasonal model, or returns `None` if all lags are short.
    ///
    /// The seasonal model has only diagonal lags, with more of them around each multiple of the season length. It
    /// forecasts better than the main model, and interpolates worse.
    pub fn derive_seasonal_lags(&self, channel_count: usize) -> Option<Self> {
        let is_near_existing_lag = |&candidate: &usize| {
            (self.diagonal_lags.iter())
                .any(|&lag| lag == candidate || lag > MEDIUM_ORDER && lag.abs_diff(candidate) <= SEASONAL_LAG_RADIUS)
        };
        let extended_lags: Vec<_> = (1..=self.max_lag()).filter(is_near_existing_lag).collect();
        let is_within_budget = extended_lags.len() * channel_count < MAX_REGRESSOR_COUNT;
        (self.max_lag() > MAX_SHORT_LAG).then(|| Self {
            diagonal_lags: if is_within_budget { extended_lags } else { self.diagonal_lags.clone() },
            full_lags: vec![],
            orders: self.orders.clone(),
            block_width: self.block_width,
        })
    }
}

/// Returns the lag of the first significant peak in the autocovariance of the longest sequence's first differences.
fn detect_season_length(batch: &SequenceBatch, imputed: &[f32]) -> Option<usize> {
    let channel_count = batch.channel_count;
    let longest_sequence = *batch.sequences.iter().max_by_key(|&&sequence| get_length(sequence))?;
    let values = &imputed[batch.cell_range(longest_sequence)];
    // Differencing keeps a trend from appearing seasonal, and the signed square root does so for a pair of spikes.
    let differences: Vec<_> = (values.iter().zip(&values[channel_count..]).take(MAX_AUTOCOVARIANCE_CELL_COUNT))
        .map(|(previous, current)| (current - previous) / (current - previous).abs().max(1e-12).sqrt())
        .collect();
    let row_count = differences.len() / channel_count;
    let compute_autocovariance = |lag: usize| {
        let products =
            differences.iter().zip(&differences[lag * channel_count..]).map(|(earlier, later)| earlier * later);
        products.fold(0.0, f32::algebraic_add) / (differences.len() - lag * channel_count) as f32
    };
    let lag_count = (row_count / 4).min(MAX_DETECTED_SEASON_LENGTH + 2);
    let autocovariances: Vec<_> = (0..lag_count).map(compute_autocovariance).collect();
    let threshold =
        autocovariances.first()? * (MIN_PEAK_Z_SCORE / (row_count as f32).sqrt()).max(MIN_PEAK_AUTOCORRELATION);
    // A peak is the maximum over the lags from 0.5 to 1.5 times its own.
    let is_peak = |&lag: &usize| {
        let neighborhood = &autocovariances[lag / 2..lag_count.min(lag + lag / 2)];
        autocovariances[lag] > threshold && neighborhood.iter().all(|&neighbor| neighbor <= autocovariances[lag])
    };
    let peak_lags: Vec<_> = (MAX_SHORT_LAG + 1..lag_count - 1).filter(is_peak).collect();
    let max_peak_height = peak_lags.iter().map(|&lag| autocovariances[lag]).reduce(f32::max)?;
    peak_lags.into_iter().find(|&lag| autocovariances[lag] >= MIN_RELATIVE_PEAK_HEIGHT * max_peak_height)
}
