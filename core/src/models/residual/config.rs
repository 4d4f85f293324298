//! The hyperparameters that the residual networks share. `docs/models.md` explains them.

/// The range that the predicted log scale is clipped to.
pub const LOG_SCALE_RANGE: [f32; 2] = [-5.0, 3.0];
/// The number of input values that go to the device at a time.
pub const INFERENCE_BATCH_VALUES: usize = 1 << 21;
/// The maximum scale, in standard deviations. Next to an outlier the network predicts larger ones, which an asinh
/// transform would amplify exponentially.
pub const MAX_SCALE: f32 = 0.75;

#[cfg(feature = "train")]
pub use training::*;

#[cfg(feature = "train")]
mod training {
    /// The initial weights of the heads are scaled by this, so that training starts at the VAR model's imputation.
    pub const HEAD_INIT_GAIN: f32 = 0.01;
    /// If the table exceeds an epoch, the epoch masks and imputes a sample of segments with this many rows.
    pub const SEGMENT_ROWS: usize = 144;
    /// Otherwise the table's own outages are imitated up to this length, beyond which no input depends on it.
    pub const MAX_OUTAGE_ROWS: usize = 600;
    /// The fraction of the cells that an epoch masks.
    pub const MASKED_FRACTION: f64 = 0.25;
    /// The loss weight of a row with no reading. Its errors are large and correlated, and little about them can be learned.
    pub const BLACKOUT_WEIGHT: f32 = 0.1;
    /// A reusable model also meets short tables with many gaps, so one epoch in this many imitates them.
    pub const SPARSE_EPOCH_PERIOD: usize = 3;
    /// Such an epoch has windows of a length in this range.
    pub const SPARSE_WINDOW_ROWS: std::ops::RangeInclusive<u32> = 16..=96;
    /// It masks this fraction of the cells in gaps, and in each window up to this fraction of single cells.
    pub const SPARSE_MASKED_FRACTION: f64 = 0.05;
    pub const SPARSE_MAX_POINT_FRACTION: f32 = 0.6;
    /// The validation loss is measured on at most this fraction of an epoch's cells, if the table exceeds an epoch.
    pub const VALIDATION_FRACTION: f64 = 0.2;
}
