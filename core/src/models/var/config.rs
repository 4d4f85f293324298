//! The hyperparameters of the VAR model. The constants that only fitting uses are in [`fitting`].

/// The short lags are `1..=MAX_SHORT_LAG`. Posterior variances and the preconditioner use only these lags.
pub const MAX_SHORT_LAG: usize = 3;
/// The non-seasonal diagonal lags that follow the short lags.
pub const MEDIUM_LAGS: [usize; 3] = [4, 6, 12];

/// The precision of a weak Gaussian prior around the baseline. It keeps the values of a long gap finite even if the
/// fitted model is unstable.
pub const PRIOR_PRECISION: f64 = 1e-4;
/// The lower bound of a posterior variance.
pub const MIN_VARIANCE: f64 = 1e-12;

/// The mean squared error, in units of the posterior variance, at which conjugate gradients stop for a prediction.
pub const FINE_TOLERANCE: f64 = 1e-6;
/// The equivalent of [`FINE_TOLERANCE`] for posterior samples and training inputs.
pub const COARSE_TOLERANCE: f64 = 1e-3;
/// The maximum number of conjugate gradient iterations.
pub const MAX_SOLVER_ITERATIONS: usize = 300;
/// Sequences are solved in parallel, in groups of at least this many cells.
pub const MIN_GROUP_CELL_COUNT: usize = 1 << 15;

/// The preconditioner's factor may hold this many entries for each missing cell, plus [`BASE_FACTOR_ENTRIES`].
pub const FACTOR_ENTRIES_PER_MISSING_CELL: u64 = 48;
/// The part of the factor's entry budget that does not depend on the number of missing cells.
pub const BASE_FACTOR_ENTRIES: u64 = 1 << 23;
/// The factorisation may take this many multiply-adds for each missing cell, plus [`BASE_FACTOR_OPERATIONS`]. Their
/// number grows with the square of the bandwidth.
pub const FACTOR_OPERATIONS_PER_MISSING_CELL: u64 = 1 << 12;
/// The part of the factorisation's multiply-add budget that does not depend on the number of missing cells.
pub const BASE_FACTOR_OPERATIONS: u64 = 1 << 26;

/// The maximum number of earlier rows of a gap that the online filter revises.
pub const MAX_REVISED_ROWS: usize = 256;
/// The online filter applies the prior only to a cell whose variance exceeds this; below it, the effect is negligible.
pub const DIFFUSE_VARIANCE: f64 = 100.0;

/// The hyperparameters of lag selection, channel clustering and regression.
#[cfg(feature = "train")]
pub mod fitting {
    /// The upper bound of any lag.
    pub const MAX_LAG: usize = 1500;
    /// The order between the short and the seasonal orders. Longer lags are seasonal.
    pub const MEDIUM_ORDER: usize = 12;
    /// Diagonal lags lie around this many multiples of the season length.
    pub const SEASON_MULTIPLE_COUNT: usize = 7;
    /// The seasonal model adds the lags within this distance of each seasonal lag.
    pub const SEASONAL_LAG_RADIUS: usize = 2;
    /// A short lag requires this many usable rows for each diagonal coefficient of a channel.
    pub const MIN_ROWS_PER_SHORT_LAG: usize = 4;
    /// The equivalent of [`MIN_ROWS_PER_SHORT_LAG`] for a longer lag.
    pub const MIN_ROWS_PER_LONG_LAG: usize = 40;
    /// The maximum of lags times channels. The cost of a fit is quadratic in it, so it bounds a wide table's lags.
    pub const MAX_REGRESSOR_COUNT: usize = 1024;
    /// The equivalent of [`MAX_REGRESSOR_COUNT`] for the full lags alone.
    pub const MAX_FULL_REGRESSOR_COUNT: usize = 400;

    /// The maximum season length, in rows, that is detected from the autocovariance.
    pub const MAX_DETECTED_SEASON_LENGTH: usize = 400;
    /// The maximum number of cells from which the autocovariance is estimated.
    pub const MAX_AUTOCOVARIANCE_CELL_COUNT: usize = 1 << 17;
    /// An autocorrelation peak must exceed this many standard errors of white noise's autocorrelation.
    pub const MIN_PEAK_Z_SCORE: f32 = 5.0;
    /// An autocorrelation peak must exceed this value at any sample size.
    pub const MIN_PEAK_AUTOCORRELATION: f32 = 0.05;
    /// The season is the first peak that reaches this fraction of the highest peak.
    pub const MIN_RELATIVE_PEAK_HEIGHT: f32 = 0.7;

    /// A table with more channels than this is split into blocks.
    pub const MAX_UNBLOCKED_CHANNEL_COUNT: usize = 64;
    /// The maximum number of channels in a block.
    pub const MAX_BLOCK_WIDTH: usize = 32;
    /// The maximum number of full lags in a model with blocks.
    pub const MAX_BLOCKED_FULL_LAG_COUNT: usize = 2;
    /// The blocks share one computation budget, so each gets the lags of a table that is this many times as wide.
    pub const BLOCK_COST_FACTOR: usize = 3;
    /// The number of first differences that suffices to estimate the columns' partial correlations.
    pub const CLUSTERING_SAMPLE_SIZE: usize = 4096;
    /// Differences are clipped at this multiple of their mean magnitude, so that spikes do not affect the clustering.
    pub const MAX_SCALED_DIFFERENCE: f64 = 4.0;
    /// The ridge penalty, per sampled row, of the precision matrix that the clustering uses.
    pub const CLUSTERING_RIDGE_PER_ROW: f64 = 0.1;

    /// The gaps of a short table are sampled by cross-fitting with this many folds.
    pub const CROSS_FITTING_FOLD_COUNT: usize = 5;
    /// A fit samples the gaps and fits the model again this many times.
    pub const REFIT_COUNT: usize = 4;

    /// The baseline's ridge penalty multiplies the diagonal of the normal matrix by this factor.
    pub const BASELINE_RIDGE_FACTOR: f64 = 1.001;
    /// The baseline's ridge penalty then adds this, because the intercept's differences are all zero.
    pub const BASELINE_RIDGE_OFFSET: f64 = 1e-12;

    /// The number of interleaved folds. The last is the validation set for the ridge penalty; the final fit uses all.
    pub const FOLD_COUNT: usize = 4;
    /// The maximum number of consecutive rows that are assigned to one fold.
    pub const MAX_FOLD_CHUNK_ROWS: usize = 256;
    /// Longer inputs are subsampled to this row count, because further rows no longer change the fit.
    pub const MAX_REGRESSION_ROW_COUNT: usize = 200_000;
    /// The candidate ridge penalties of the full lags. Every penalty is a multiple of the channel's mean squared first
    /// difference, so that it has the same effect at any sampling rate.
    pub const FULL_LAG_RIDGES: [f64; 6] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e6];
    /// The ridge penalty of the short diagonal lags.
    pub const SHORT_LAG_RIDGE: f64 = 0.1;
    /// The ridge penalty of the longer diagonal lags is this value plus a term per row.
    pub const BASE_LONG_LAG_RIDGE: f64 = 100.0;
    /// The term per row in a model that has full lags.
    pub const LONG_LAG_RIDGE_PER_ROW: f64 = 0.1;
    /// The term per row in a model that has only diagonal lags.
    pub const DIAGONAL_ONLY_LONG_LAG_RIDGE_PER_ROW: f64 = 0.01;
    /// The lower bound of a channel's mean squared first difference.
    pub const MIN_MEAN_SQUARED_DIFFERENCE: f64 = 1e-8;
    /// This fraction of a channel's mean squared first difference is added to its noise variance to keep it positive.
    pub const NOISE_VARIANCE_FLOOR: f64 = 1e-3;
    /// This value, divided by the row count plus one, is added to [`NOISE_VARIANCE_FLOOR`].
    pub const SMALL_SAMPLE_VARIANCE_FLOOR: f64 = 0.1;
}
