//! Finds the readings that must not inform a model, before any model exists. `docs/faults.md` has the rules.
//!
//! A rejected reading stays in the output. The rules are conservative, because a real extreme must inform the model.

mod false_drops;
mod gross_outliers;
mod quality_codes;
mod regression;

use std::borrow::Cow;

pub use regression::{regress_column, select_regressors};

use crate::data::{Aggregation, Column, Frame, Grid, find_angle_codes};
use gapweave_compute::{parallel, sort};

/// The reason why a reading is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RejectionCause {
    /// The reading is far outside the range of the column's other readings.
    GrossOutlier,
    /// A counter drops, and then continues from its earlier value.
    FalseDrop,
    /// The reading has a quality code that marks it as bad.
    QualityCode,
}

#[derive(Clone, Copy, Debug)]
pub struct Rejection {
    /// The row of the frame.
    pub row: usize,
    pub cause: RejectionCause,
}

/// Returns the rejected readings of each column of `frame`, in row order. `is_screened` selects the columns by index.
pub fn screen_frame(frame: &Frame, grid: &Grid, is_screened: &(dyn Fn(usize) -> bool + Sync)) -> Vec<Vec<Rejection>> {
    let mut rejections = parallel::map(0..frame.columns.len(), |index| match is_screened(index) {
        true => quality_codes::find_rejected_rows(frame, index),
        false => vec![],
    });
    let mut screens = parallel::map(frame.columns.iter().zip(&rejections), |(column, rejections)| {
        let mut readings = grid.aggregate(&mask_rejections(column, rejections).values, Aggregation::Mean);
        let false_drops = false_drops::find_false_drops(&readings, &grid.sequences);
        false_drops.iter().for_each(|&slot| readings[slot] = f64::NAN);
        let codes = find_angle_codes(&column.name, &column.values);
        (false_drops, gross_outliers::Tail::new(&readings, &grid.sequences), codes)
    });
    let tails: Vec<_> = screens.iter().map(|(_, tail, _)| tail).collect();
    let outliers: Vec<_> = (0..tails.len()).map(|index| gross_outliers::confirm_outliers(&tails, index)).collect();
    for (index, outliers) in outliers.into_iter().enumerate().filter(|&(index, _)| is_screened(index)) {
        let false_drops = std::mem::take(&mut screens[index].0);
        for (slots, cause) in [(outliers, RejectionCause::GrossOutlier), (false_drops, RejectionCause::FalseDrop)] {
            let is_rejected = |&row: &usize| {
                slots.binary_search(&(grid.slot_indices[row] as usize)).is_ok()
                    && !frame.columns[index].values[row].is_nan()
            };
            let rows = 0..if slots.is_empty() { 0 } else { frame.times.len() };
            rejections[index].extend(rows.filter(is_rejected).map(|row| Rejection { row, cause }));
        }
        // A code among directions, such as 990 for a variable wind, is outside the range of any direction.
        let (values, codes) = (&frame.columns[index].values, &screens[index].2);
        let code_rows =
            (0..if codes.is_empty() { 0 } else { values.len() }).filter(|&row| codes.contains(&values[row]));
        rejections[index].extend(code_rows.map(|row| Rejection { row, cause: RejectionCause::GrossOutlier }));
        sort::sort_by_key(&mut rejections[index], |rejection| rejection.row);
        rejections[index].dedup_by_key(|rejection| rejection.row);
    }
    rejections
}

/// Returns `column` with NaN for each of its `rejections`.
pub fn mask_rejections<'a>(column: &'a Column, rejections: &[Rejection]) -> Cow<'a, Column> {
    let mut column = Cow::Borrowed(column);
    rejections.iter().for_each(|rejection| column.to_mut().values[rejection.row] = f64::NAN);
    column
}
