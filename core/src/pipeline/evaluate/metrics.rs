//! The four error metrics of Dong et al. (2023). Each is computed on one series, and then averaged over the series.

use gapweave_compute::sort;
use serde::Serialize;

/// The regression error characteristic (REC) curve is evaluated at relative errors from 0 to 50%, in steps of 5%.
const REC_STEP_PERCENT: f64 = 5.0;
const REC_POINT_COUNT: usize = 11;
/// Added to the magnitude of the true value in the REC curve's relative error.
const REC_OFFSET: f64 = 0.01;

/// The errors of standardised values.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
pub struct Metrics {
    /// The mean absolute error.
    pub mae: f64,
    /// The mean absolute error relative to the true value, as a fraction.
    pub mape: f64,
    /// The median absolute error.
    pub mdae: f64,
    /// The area under `rec`, which is at most 50. Higher is better.
    pub mrec: f64,
    /// The fraction of the cells whose error is within 0, 5, ... 50% of the true value's magnitude plus 0.01.
    pub rec: [f64; REC_POINT_COUNT],
}

/// One masked cell, in standardised units.
#[derive(Clone, Copy)]
pub struct CellError {
    pub truth: f64,
    pub error: f64,
}

impl Metrics {
    /// Averages over the series that have a cell. Returns `None` if none has.
    pub(super) fn from_errors(series: &[Vec<CellError>]) -> Option<Self> {
        let (series, mut means) = (series.iter().filter(|cells| !cells.is_empty()), Self::default());
        let series_count = series.clone().count() as f64;
        for cells in series {
            let average = |compute_term: &dyn Fn(f64, f64) -> f64| {
                let sum: f64 = cells.iter().map(|cell| compute_term(cell.truth.abs(), cell.error.abs())).sum();
                sum / cells.len() as f64 / series_count
            };
            let mut errors: Vec<_> = cells.iter().map(|cell| cell.error.abs()).collect();
            sort::sort_floats(&mut errors);
            means.mae += average(&|_, error| error);
            means.mape += average(&|truth, error| error / truth.max(f64::EPSILON));
            means.mdae += errors[(errors.len() - 1) / 2].midpoint(errors[errors.len() / 2]) / series_count;
            for (index, fraction) in means.rec.iter_mut().enumerate() {
                let tolerance_percent = REC_STEP_PERCENT * index as f64;
                *fraction +=
                    average(&|truth, error| f64::from(100.0 * error <= tolerance_percent * (truth + REC_OFFSET)));
            }
        }
        let mrec = means.rec.array_windows().map(|[a, b]| REC_STEP_PERCENT * a.midpoint(*b)).sum();
        (series_count > 0.0).then_some(Self { mrec, ..means })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are from `mean_absolute_error`, `mean_absolute_percentage_error`, `median_absolute_error`
    /// and `auc`.
    #[test]
    fn the_metrics_match_scikit_learn() {
        let create_cell =
            |index: i32| CellError { truth: 2.0 * f64::from(index).sin(), error: 0.3 * f64::from(3 * index).cos() };
        let series = [(1..8).map(create_cell).collect(), vec![], (8..28).map(create_cell).collect()];
        let Metrics { mae, mape, mdae, mrec, .. } = Metrics::from_errors(&series).unwrap();
        for (actual, expected) in
            [mae, mape, mdae, mrec].into_iter().zip([0.2173372842, 0.6725039709, 0.2404911072, 29.3839285714])
        {
            assert!((actual - expected).abs() < 1e-9, "expected {expected}, got {actual}");
        }
    }
}
