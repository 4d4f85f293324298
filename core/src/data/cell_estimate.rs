//! The estimate of one missing cell, before it is decoded.

/// The prediction for one missing cell. [`Sensor::decode_value`] and [`Sensor::decode_interval`] decode it.
#[derive(Clone, Copy, Debug)]
pub struct CellEstimate {
    /// The cell's row.
    pub row: usize,
    /// The point estimate, or NaN if there is none. It is standardised for [`Kind::Continuous`] and [`Kind::Levels`],
    /// and in raw units otherwise.
    pub location: f64,
    /// The expected absolute error, in the units of `location`.
    pub scale: f64,
    /// The lower bound that the adjacent readings impose.
    pub(super) min: f64,
    /// The upper bound that the adjacent readings impose.
    pub(super) max: f64,
}

impl CellEstimate {
    /// Returns the same estimate with another `scale`.
    pub fn with_scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }
}
