//! Ridge regression of each row on its lagged rows. One Gram matrix serves every order.

use faer::{
    Accum, Mat, MatRef, Par, Side,
    linalg::matmul::triangular::{BlockStructure, matmul},
};

use crate::{
    data::SequenceBatch,
    math::solve_cholesky_or_zero,
    models::var::{
        config::{
            MAX_SHORT_LAG,
            fitting::{
                BASE_LONG_LAG_RIDGE, DIAGONAL_ONLY_LONG_LAG_RIDGE_PER_ROW, FOLD_COUNT, FULL_LAG_RIDGES,
                LONG_LAG_RIDGE_PER_ROW, MAX_FOLD_CHUNK_ROWS, MAX_REGRESSION_ROW_COUNT, MIN_MEAN_SQUARED_DIFFERENCE,
                NOISE_VARIANCE_FLOOR, SHORT_LAG_RIDGE, SMALL_SAMPLE_VARIANCE_FLOOR,
            },
        },
        lags::VarLags,
        model::VarCoefficients,
    },
};
use gapweave_compute::{create_span, parallel};

/// Fits the coefficients of each of `lags.orders` to `centered`, the imputed values of `batch` minus the baseline.
pub(super) fn fit_coefficients(batch: &SequenceBatch, centered: &[f32], lags: &VarLags) -> Vec<VarCoefficients> {
    let split = GramSplit::new(batch, centered, lags);
    let gram = GramMatrix {
        products: &split.training.products + &split.validation.products,
        row_count: split.training.row_count + split.validation.row_count,
    };
    let regression = RidgeRegression::new(lags, batch.channel_count, &gram);
    let losses = parallel::map(&FULL_LAG_RIDGES, |&ridge| regression.compute_validation_loss(&split, ridge));
    // The reversal resolves a tie in favour of the strongest penalty.
    let best_ridge = (losses.iter().zip(FULL_LAG_RIDGES).rev())
        .min_by(|(left_loss, _), (right_loss, _)| left_loss.total_cmp(right_loss))
        .map_or(FULL_LAG_RIDGES[0], |(_, ridge)| ridge);

    parallel::map(&lags.orders, |&order| {
        let solution = regression.solve(&gram, order, best_ridge);
        VarCoefficients {
            diagonal: to_row_major_f32(&solution.diagonal),
            full: to_row_major_f32(&solution.full),
            whitening: to_row_major_f32(&regression.compute_whitening(&gram, &solution.error_weights)),
        }
    })
}

fn to_row_major_f32(matrix: &Mat<f64>) -> Vec<f32> {
    matrix.row_iter().flat_map(|row| row.iter().map(|&value| value as f32)).collect()
}

/// `X^T X` for a design matrix `X` whose columns are `[lag][channel]`, for lag 0 and then each diagonal lag.
struct GramMatrix {
    products: Mat<f64>,
    /// The number of rows of `X`.
    row_count: f64,
}

/// The Gram matrices of the rows that fit a candidate ridge penalty, and of the rows that evaluate it.
struct GramSplit {
    training: GramMatrix,
    validation: GramMatrix,
}

impl GramSplit {
    fn new(batch: &SequenceBatch, centered: &[f32], lags: &VarLags) -> Self {
        // A row with no observation holds only samples from the previous fit, so it is no regression target.
        let has_observation =
            |&row: &usize| batch.values[batch.cell_range(create_span(row, 1))].iter().any(|value| !value.is_nan());
        let target_rows: Vec<_> = (batch.sequences.iter())
            .flat_map(|sequence| sequence.start + lags.max_lag()..sequence.end)
            .filter(has_observation)
            .collect();
        let chunk_size = target_rows.len().div_ceil(2 * FOLD_COUNT).clamp(1, MAX_FOLD_CHUNK_ROWS);
        let chunk_stride = target_rows.len().div_ceil(MAX_REGRESSION_ROW_COUNT).max(1);
        let chunks: Vec<_> = target_rows.chunks(chunk_size).step_by(chunk_stride).collect();
        let folds = parallel::map(0..FOLD_COUNT, |fold_index| {
            accumulate_lower_gram(batch, centered, lags, chunks.iter().copied().skip(fold_index).step_by(FOLD_COUNT))
        });
        let (training_folds, validation_folds) = folds.split_at(FOLD_COUNT - 1);
        Self { training: sum_lower_grams(training_folds), validation: sum_lower_grams(validation_folds) }
    }
}

/// Computes the lower triangle of the Gram matrix of the target rows in `chunks`.
fn accumulate_lower_gram<'a>(
    batch: &SequenceBatch,
    centered: &[f32],
    lags: &VarLags,
    chunks: impl Iterator<Item = &'a [usize]>,
) -> GramMatrix {
    let column_count = (1 + lags.diagonal_lags.len()) * batch.channel_count;
    let mut gram = GramMatrix { products: Mat::zeros(column_count, column_count), row_count: 0.0 };
    let mut design_values = vec![];
    for chunk in chunks {
        design_values.clear();
        for row in chunk {
            for lag in [&0].into_iter().chain(&lags.diagonal_lags) {
                design_values
                    .extend(centered[batch.cell_range(create_span(row - lag, 1))].iter().copied().map(f64::from));
            }
        }
        let design = MatRef::from_row_major_slice(&design_values, chunk.len(), column_count);
        let (lower, dense) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        matmul(&mut gram.products, lower, Accum::Add, design.transpose(), dense, design, dense, 1.0, Par::Seq);
        gram.row_count += chunk.len() as f64;
    }
    gram
}

/// Sums the lower triangles of `folds` into one symmetric Gram matrix.
fn sum_lower_grams(folds: &[GramMatrix]) -> GramMatrix {
    let size = folds[0].products.nrows();
    GramMatrix {
        products: Mat::from_fn(size, size, |i, j| folds.iter().map(|fold| fold.products[(i.max(j), i.min(j))]).sum()),
        row_count: folds.iter().map(|fold| fold.row_count).sum(),
    }
}

struct RidgeRegression<'a> {
    lags: &'a VarLags,
    channel_count: usize,
    /// Each channel's mean squared first difference, which is the unit of its penalties.
    mean_squared_differences: Vec<f64>,
}

struct RidgeSolution {
    /// The weights of the diagonal lags, with shape `[lag][channel]`.
    diagonal: Mat<f64>,
    /// The weights of the full lags, with shape `[lag, input channel][output channel]`.
    full: Mat<f64>,
    /// The linear map from the design matrix's columns to each channel's prediction error.
    error_weights: Mat<f64>,
}

impl<'a> RidgeRegression<'a> {
    fn new(lags: &'a VarLags, channel_count: usize, GramMatrix { products, row_count }: &GramMatrix) -> Self {
        let compute_mean_squared_difference = |channel: usize| {
            if lags.diagonal_lags.is_empty() || *row_count == 0.0 {
                return 1.0;
            }
            let lagged = channel + channel_count;
            let sum = products[(channel, channel)] + products[(lagged, lagged)] - 2.0 * products[(channel, lagged)];
            (sum / row_count).max(MIN_MEAN_SQUARED_DIFFERENCE)
        };
        let mean_squared_differences = (0..channel_count).map(compute_mean_squared_difference).collect();
        Self { lags, channel_count, mean_squared_differences }
    }

    /// Returns the design matrix's column for `channel` at `lag`.
    fn find_design_column(&self, lag: usize, channel: usize) -> usize {
        self.lags.count_lags_within(lag).diagonal * self.channel_count + channel
    }

    /// Fits the highest order to the training rows, and returns the negative log-likelihood per validation row.
    fn compute_validation_loss(&self, GramSplit { training, validation }: &GramSplit, full_lag_ridge: f64) -> f64 {
        let solution = self.solve(training, self.lags.max_lag(), full_lag_ridge);
        let whitening = self.compute_whitening(training, &solution.error_weights);
        let residual_weights = &solution.error_weights * &whitening;
        let residual_products = residual_weights.transpose() * &validation.products * &residual_weights;
        let mean_squared_norm = residual_products.diagonal().column_vector().sum() / validation.row_count.max(1.0);
        let log_determinant = whitening.diagonal().column_vector().iter().map(|entry| entry.ln()).sum::<f64>();
        0.5 * mean_squared_norm - log_determinant
    }

    /// Fits the diagonal and the full weights of `order` jointly.
    ///
    /// All channels share the regressors of the full lags, so those are factorised once. Each channel then solves only
    /// the Schur complement for its few diagonal regressors.
    fn solve(&self, gram: &GramMatrix, order: usize, full_lag_ridge: f64) -> RidgeSolution {
        let (products, channel_count) = (&gram.products, self.channel_count);
        let lag_counts = self.lags.count_lags_within(order);
        let diagonal_lags = &self.lags.diagonal_lags[..lag_counts.diagonal];
        let shared_columns: Vec<_> = (self.lags.full_lags[..lag_counts.full].iter())
            .flat_map(|&lag| (0..channel_count).map(move |channel| self.find_design_column(lag, channel)))
            .collect();
        let shared_count = shared_columns.len();
        let mut normal_matrix =
            Mat::from_fn(shared_count, shared_count, |i, j| products[(shared_columns[i], shared_columns[j])]);
        for i in 0..shared_count {
            normal_matrix[(i, i)] += full_lag_ridge * self.mean_squared_differences[i % channel_count];
        }
        // `cross_products` has a group of columns for each channel: its target, then its diagonal regressors.
        let group_size = 1 + diagonal_lags.len();
        let to_design_column = |index: usize| index % group_size * channel_count + index / group_size;
        let cross_products = Mat::from_fn(shared_count, channel_count * group_size, |i, j| {
            products[(shared_columns[i], to_design_column(j))]
        });
        let projections = solve_cholesky_or_zero(&normal_matrix, cross_products.as_ref());

        let mut solution = RidgeSolution {
            diagonal: Mat::zeros(diagonal_lags.len(), channel_count),
            full: Mat::zeros(shared_count, channel_count),
            error_weights: Mat::identity(products.nrows(), channel_count),
        };
        for channel in 0..channel_count {
            let group_start = channel * group_size;
            let projection = projections.subcols(group_start, group_size);
            let group_products = Mat::from_fn(group_size, group_size, |i, j| {
                products[(to_design_column(group_start + i), to_design_column(group_start + j))]
            });
            let mut schur_complement =
                group_products - cross_products.subcols(group_start, group_size).transpose() * projection;
            for (i, &lag) in (1..).zip(diagonal_lags) {
                schur_complement[(i, i)] +=
                    self.compute_diagonal_ridge(lag, gram.row_count) * self.mean_squared_differences[channel];
            }
            let diagonal_weights =
                solve_cholesky_or_zero(&schur_complement.get(1.., 1..).to_owned(), schur_complement.get(1.., ..1));
            let full_weights = projection.get(.., ..1) - projection.get(.., 1..) * &diagonal_weights;
            for i in 0..diagonal_lags.len() {
                solution.diagonal[(i, channel)] = diagonal_weights[(i, 0)];
                solution.error_weights[(to_design_column(group_start + 1 + i), channel)] -= diagonal_weights[(i, 0)];
            }
            for (i, &column) in shared_columns.iter().enumerate() {
                solution.full[(i, channel)] = full_weights[(i, 0)];
                solution.error_weights[(column, channel)] -= full_weights[(i, 0)];
            }
        }
        solution
    }

    /// Returns the ridge penalty of a diagonal `lag` in a regression on `row_count` rows.
    fn compute_diagonal_ridge(&self, lag: usize, row_count: f64) -> f64 {
        if lag <= MAX_SHORT_LAG {
            return SHORT_LAG_RIDGE;
        }
        let ridge_per_row =
            if self.lags.full_lags.is_empty() { DIAGONAL_ONLY_LONG_LAG_RIDGE_PER_ROW } else { LONG_LAG_RIDGE_PER_ROW };
        ridge_per_row * row_count + BASE_LONG_LAG_RIDGE
    }

    /// Computes the matrix that maps the prediction errors to independent noise with unit variance.
    fn compute_whitening(&self, GramMatrix { products, row_count }: &GramMatrix, error_weights: &Mat<f64>) -> Mat<f64> {
        let channel_count = self.channel_count;
        let error_products = error_weights.transpose() * (products * error_weights);
        // The correlations shrink towards zero when there are few rows per channel, and every variance has a floor.
        let shrinkage_factor = row_count / (row_count + channel_count as f64);
        let relative_variance_floor = NOISE_VARIANCE_FLOOR + SMALL_SAMPLE_VARIANCE_FLOOR / (row_count + 1.0);
        let noise_covariance = Mat::from_fn(channel_count, channel_count, |i, j| {
            let covariance = error_products[(i, j)] / row_count.max(1.0);
            if i == j {
                covariance.max(0.0) + self.mean_squared_differences[i] * relative_variance_floor
            } else {
                shrinkage_factor * covariance
            }
        });
        let mut whitening = Mat::identity(channel_count, channel_count);
        if let Ok(factor) = noise_covariance.llt(Side::Lower) {
            factor.L().solve_lower_triangular_in_place(whitening.as_mut().transpose_mut());
        }
        whitening
    }
}
