//! Fits a VAR model to data with gaps by stochastic EM: it alternates between fitting and sampling the missing cells.

use faer::Mat;

use super::{block_joining::join_blocks, lag_selection::select_lags, regression::fit_coefficients};
use crate::{
    data::{SequenceBatch, is_short_table, split_spans},
    math::solve_cholesky_or_zero,
    models::var::{
        blocks::{select_channels, select_columns},
        config::fitting::{BASELINE_RIDGE_FACTOR, BASELINE_RIDGE_OFFSET, CROSS_FITTING_FOLD_COUNT, REFIT_COUNT},
        lags::VarLags,
        model::{VarModel, subtract_baseline},
        posterior::Tolerance,
    },
};
use gapweave_compute::{LinearWeights, create_span, parallel};

/// The baseline's normal equations are accumulated over chunks of this many rows, which bounds the memory use.
const BASELINE_CHUNK_ROWS: usize = 4096;

/// The result of [`VarModel::fit`].
pub struct VarFit {
    /// The fitted model.
    pub model: VarModel,
    /// The batch's values, with the missing cells sampled from the posterior of `model`.
    pub imputed: Vec<f32>,
}

impl VarModel {
    /// Selects the lags and fits a model, then resamples the missing cells and refits `refit_count` times.
    ///
    /// Without a `season_length` in rows, one is detected from the values. The refits use posterior samples because the
    /// posterior mean is too smooth, and would make the data appear more predictable than it is.
    pub fn fit(
        batch: &SequenceBatch,
        season_length: Option<usize>,
        refit_count: usize,
        rng: &mut fastrand::Rng,
    ) -> VarFit {
        let imputed = batch.interpolate_linear();
        let lags = select_lags(batch, &imputed, season_length);
        Self::fit_with_lags(batch, imputed, lags, refit_count, rng)
    }

    /// Returns an imputation of `batch`, which is this model's training data with more gaps, to fit the model again on.
    pub fn impute_for_refit(&self, batch: &SequenceBatch, rng: &mut fastrand::Rng) -> Vec<f32> {
        let mut imputed = batch.interpolate_linear();
        // The model of a short table has memorised the readings in those gaps.
        if is_short_table(batch.row_count(), batch.channel_count) {
            return Self::fit_with_lags(batch, imputed, self.lags.clone(), REFIT_COUNT, rng).imputed;
        }
        self.sample_posterior(batch, &mut imputed, rng);
        imputed
    }

    fn fit_with_lags(
        batch: &SequenceBatch,
        mut imputed: Vec<f32>,
        lags: VarLags,
        refit_count: usize,
        rng: &mut fastrand::Rng,
    ) -> VarFit {
        let mut model = Self::fit_imputed(batch, &imputed, lags);
        if batch.values.iter().any(|value| value.is_nan()) {
            let is_short = is_short_table(batch.row_count(), batch.channel_count);
            // Posterior means lose the errors of the initial values much faster than samples do.
            for _ in (0..refit_count.min(REFIT_COUNT)).filter(|_| is_short) {
                model.impute_out_of_fold(batch, &mut imputed, None);
            }
            for _ in 0..refit_count {
                if is_short {
                    model.impute_out_of_fold(batch, &mut imputed, Some(rng));
                } else {
                    model.sample_posterior(batch, &mut imputed, rng);
                }
                model = Self::fit_imputed(batch, &imputed, model.lags);
            }
            model.sample_posterior(batch, &mut imputed, rng);
        }
        VarFit { model: model.stabilize(), imputed }
    }

    /// Samples the missing cells of each fold from a model with these lags that is fitted on the other folds. In a short
    /// table, a model that is fitted on all rows memorises `imputed`, and so keeps the errors of its initial values.
    ///
    /// Without an `rng`, the cells take their posterior means.
    fn impute_out_of_fold(&self, batch: &SequenceBatch, imputed: &mut [f32], mut rng: Option<&mut fastrand::Rng>) {
        let row_count = batch.row_count();
        for rows in split_spans(&[create_span(0, row_count)], row_count.div_ceil(CROSS_FITTING_FOLD_COUNT)) {
            let (cells, mut without_fold, mut sample) = (batch.cell_range(rows), batch.clone(), imputed.to_vec());
            without_fold.values[cells.clone()].fill(f32::NAN);
            let model = Self::fit_imputed(&without_fold, imputed, self.lags.clone());
            match &mut rng {
                Some(rng) => model.sample_posterior(batch, &mut sample, rng),
                None => sample = model.compute_posterior(batch, Tolerance::Coarse).means,
            }
            imputed[cells.clone()].copy_from_slice(&sample[cells]);
        }
    }

    /// Fits a model with the given `lags` to the rows of `imputed` in which `batch` has an observation.
    pub fn fit_imputed(batch: &SequenceBatch, imputed: &[f32], lags: VarLags) -> Self {
        if let Some(channel_ranges) = lags.list_block_ranges(batch.channel_count) {
            let block_models = parallel::map(&channel_ranges, |channel_range| {
                let block_imputed = select_columns(imputed, batch.channel_count, channel_range);
                Self::fit_imputed(&select_channels(batch, channel_range), &block_imputed, lags.to_block_lags())
            });
            return join_blocks(&block_models, lags);
        }
        let baseline = fit_baseline(batch, imputed);
        let centered = subtract_baseline(&baseline, batch, imputed);
        Self { coefficients: fit_coefficients(batch, &centered, &lags), baseline, lags }
    }
}

/// Regresses the first differences of `imputed` on those of the time features. Differencing prevents trends and level
/// shifts from being fitted as cycles.
fn fit_baseline(batch: &SequenceBatch, imputed: &[f32]) -> LinearWeights {
    let (channel_count, feature_count) = (batch.channel_count, batch.time_feature_count());
    let rows_with_predecessor: Vec<_> =
        batch.sequences.iter().flat_map(|sequence| sequence.start + 1..sequence.end).collect();
    let mut normal_matrix = Mat::<f64>::zeros(feature_count, feature_count);
    let mut rhs = Mat::<f64>::zeros(feature_count, channel_count);
    for rows in rows_with_predecessor.chunks(BASELINE_CHUNK_ROWS) {
        let regressors = compute_first_differences(&batch.time_features, feature_count, rows);
        normal_matrix += regressors.transpose() * &regressors;
        rhs += regressors.transpose() * compute_first_differences(imputed, channel_count, rows);
    }
    for i in 0..feature_count {
        normal_matrix[(i, i)] = BASELINE_RIDGE_FACTOR * normal_matrix[(i, i)] + BASELINE_RIDGE_OFFSET;
    }
    let weights = solve_cholesky_or_zero(&normal_matrix, rhs.as_ref());
    let mut baseline = LinearWeights::without_bias(feature_count, channel_count, |feature, channel| {
        weights[(feature, channel)] as f32
    });

    // The first time feature is the intercept. Differences do not identify it, so it is the mean of the remainder.
    let remainder = subtract_baseline(&baseline, batch, imputed);
    for (channel, intercept) in baseline.values[..channel_count].iter_mut().enumerate() {
        let sum: f64 = remainder[channel..].iter().step_by(channel_count).copied().map(f64::from).sum();
        *intercept = (sum / batch.row_count() as f64) as f32;
    }
    baseline
}

/// Computes `matrix[row] - matrix[row - 1]` for each of `rows`, where `matrix` is row-major.
fn compute_first_differences(matrix: &[f32], column_count: usize, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), column_count, |index, column| {
        let cell = rows[index] * column_count + column;
        f64::from(matrix[cell] - matrix[cell - column_count])
    })
}
