//! Decides which quality codes reject their readings: by a word such as `BAD`, or by disagreement with other sensors.

use super::{
    Rejection, RejectionCause,
    regression::{regress_column, select_regressors},
};
use crate::{
    data::{Frame, QualityCodes},
    math::select_quantile,
};

/// A label that starts with one of these rejects its readings, in any letter case.
const REJECTING_PREFIXES: [&str; 12] = [
    "bad",
    "invalid",
    "err",
    "fail",
    "fault",
    "reject",
    "malfunction",
    "broken",
    "defect",
    "fehler",
    "ungültig",
    "nok",
];
/// A label that starts with one of these never does.
const ACCEPTING_PREFIXES: [&str; 5] = ["good", "ok", "valid", "pass", "approved"];
/// A code disagrees if its median residual exceeds that of the reference code by this factor...
const MIN_RESIDUAL_RATIO: f64 = 4.0;
/// ...and exceeds this fraction of the median absolute deviation of the reference code's readings.
const MIN_RELATIVE_RESIDUAL: f64 = 0.75;
/// The reference code needs this many readings.
const MIN_REFERENCE_COUNT: usize = 30;

/// Returns the rejected readings of the column at `index`.
pub fn find_rejected_rows(frame: &Frame, index: usize) -> Vec<Rejection> {
    let (column, mut rejections) = (&frame.columns[index], vec![]);
    for quality in &column.quality {
        let is_rejecting = classify_codes(frame, index, quality);
        let is_rejected = |&row: &usize| is_rejecting[usize::from(quality.codes[row])] && !column.values[row].is_nan();
        let rows = (0..column.values.len()).filter(is_rejected);
        rejections.extend(rows.map(|row| Rejection { row, cause: RejectionCause::QualityCode }));
    }
    rejections
}

/// Returns whether each label rejects its readings.
fn classify_codes(frame: &Frame, index: usize, quality: &QualityCodes) -> Vec<bool> {
    let values = &frame.columns[index].values;
    let mut rows_by_code = vec![vec![]; quality.labels.len()];
    for row in (0..values.len()).filter(|&row| !values[row].is_nan()) {
        rows_by_code[usize::from(quality.codes[row])].push(row);
    }
    let has_prefix = |code: usize, prefixes: &[&str]| {
        prefixes.iter().any(|prefix| quality.labels[code].to_lowercase().starts_with(prefix))
    };
    let mut is_rejecting: Vec<_> = (0..rows_by_code.len()).map(|code| has_prefix(code, &REJECTING_PREFIXES)).collect();
    let undecided: Vec<_> =
        (0..rows_by_code.len()).filter(|&code| !is_rejecting[code] && !rows_by_code[code].is_empty()).collect();
    // A column with no accepted reading would have no model, so its codes are ignored.
    let Some(&reference) = undecided.iter().max_by_key(|&&code| rows_by_code[code].len()) else {
        return vec![false; rows_by_code.len()];
    };
    let reference_rows = &rows_by_code[reference];
    if undecided.len() == 1 || reference_rows.len() < MIN_REFERENCE_COUNT {
        return is_rejecting;
    }

    let columns: Vec<_> = frame.columns.iter().map(|column| &column.values[..]).collect();
    let regressors: Vec<_> =
        select_regressors(&columns, index, reference_rows).into_iter().map(|other| columns[other]).collect();
    let conditional = regress_column(values, &regressors, reference_rows);
    let marginal = vec![
        select_quantile(&mut reference_rows.iter().map(|&row| values[row]).collect::<Vec<_>>(), 0.5);
        values.len()
    ];
    // The result is NaN if most of `rows` have no prediction.
    let compute_median_residual = |predictions: &[f64], rows: &[usize]| {
        let residuals = rows.iter().map(|&row| (values[row] - predictions[row]).abs());
        let mut residuals: Vec<_> = residuals.filter(|residual| !residual.is_nan()).collect();
        if 4 * residuals.len() < rows.len() { f64::NAN } else { select_quantile(&mut residuals, 0.5) }
    };
    let spread = compute_median_residual(&marginal, reference_rows);
    for code in undecided.into_iter().filter(|&code| code != reference && !has_prefix(code, &ACCEPTING_PREFIXES)) {
        let compare = |predictions: &[f64]| {
            let [residual, reference_residual] =
                [&rows_by_code[code], reference_rows].map(|rows| compute_median_residual(predictions, rows));
            let threshold = (MIN_RESIDUAL_RATIO * reference_residual).max(MIN_RELATIVE_RESIDUAL * spread);
            (!(residual + reference_residual).is_nan()).then_some(spread > 0.0 && residual > threshold)
        };
        is_rejecting[code] = compare(&conditional).or_else(|| compare(&marginal)).unwrap_or(false);
    }
    is_rejecting
}
