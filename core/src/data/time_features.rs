//! Time features: Fourier terms of the daily, weekly and annual cycles, and the time since the previous row.

use std::f32::consts::TAU;

use super::{
    grid::Grid,
    time::{NANOS_PER_UNIT, TimeKind, TimeValue},
};
use gapweave_compute::{Span, get_length, sum_lengths};

const SECONDS_PER_DAY: u32 = 86_400;
const SECONDS_PER_WEEK: u32 = 7 * SECONDS_PER_DAY;
const SECONDS_PER_YEAR: u32 = 31_556_952;
/// A cycle gets features only if the data covers it this many times.
const MIN_CYCLE_COUNT: TimeValue = 3;
/// The minimum number of rows in a season.
const MIN_SEASON_LENGTH: usize = 4;
/// The time delta is clipped at this many steps, because a network would give a rare, longer one too much weight.
const MAX_TIME_DELTA_STEPS: f32 = 16.0;

/// The time features of a model. A row's features are an intercept of 1, then a sine and a cosine for each period.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeFeatureSpec {
    /// The periods of the Fourier terms, in seconds.
    pub periods: Vec<u32>,
    /// Whether the features `delta - 1` and `ln(delta)` follow, where `delta` is the number of steps since the previous
    /// row. Both are zero after one nominal step.
    pub has_time_delta: bool,
}

impl TimeFeatureSpec {
    /// Selects the harmonics below the Nyquist frequency of the cycles that `grid` covers repeatedly.
    pub fn from_grid(grid: &Grid) -> Self {
        let total_duration: TimeValue =
            grid.sequences.iter().map(|&sequence| get_length(sequence) as TimeValue * grid.step).sum();
        let has_timestamps = grid.time_kind == TimeKind::Timestamps;
        let harmonics_by_cycle = [(SECONDS_PER_DAY, 1..=4), (SECONDS_PER_WEEK, 1..=2), (SECONDS_PER_YEAR, 1..=1)];
        let periods = (harmonics_by_cycle.into_iter())
            .filter(|&(cycle, _)| has_timestamps && total_duration >= MIN_CYCLE_COUNT * seconds_to_time(cycle))
            .flat_map(|(cycle, harmonics)| harmonics.map(move |harmonic| cycle / harmonic))
            .filter(|&period| seconds_to_time(period) > 2 * grid.step);
        Self { periods: periods.collect(), has_time_delta: false }
    }

    /// Returns the number of rows in a day or, for a coarser grid, in a week or a year.
    pub fn get_season_length(grid: &Grid) -> Option<usize> {
        ([SECONDS_PER_DAY, SECONDS_PER_WEEK, SECONDS_PER_YEAR].into_iter())
            .filter_map(|cycle| count_cycle_rows(grid, cycle))
            .find(|&row_count| row_count >= MIN_SEASON_LENGTH)
    }

    /// Returns the number of rows in a week, if that is a whole number above 1.
    #[cfg(feature = "train")]
    pub fn get_week_length(grid: &Grid) -> Option<usize> {
        count_cycle_rows(grid, SECONDS_PER_WEEK).filter(|&row_count| row_count > 1)
    }

    /// Returns the number of features in each row.
    pub fn feature_count(&self) -> usize {
        1 + 2 * (self.periods.len() + usize::from(self.has_time_delta))
    }

    /// Computes the features of the slots in `slot_ranges`, with shape `[slot][feature]`.
    pub fn compute_features(&self, grid: &Grid, slot_ranges: &[Span]) -> Vec<f32> {
        let mut features = Vec::with_capacity(sum_lengths(slot_ranges) * self.feature_count());
        for &slot_range in slot_ranges {
            for slot in slot_range {
                let time = grid.slots[slot].time;
                features.extend(self.compute_fourier_features(time));
                if self.has_time_delta {
                    let delta = if slot > slot_range.start { time - grid.slots[slot - 1].time } else { grid.step };
                    let delta_steps =
                        (delta as f32 / grid.step as f32).clamp(MAX_TIME_DELTA_STEPS.recip(), MAX_TIME_DELTA_STEPS);
                    features.extend([delta_steps - 1.0, delta_steps.ln()]);
                }
            }
        }
        features
    }

    /// Computes the intercept and the Fourier terms at `time`.
    pub fn compute_fourier_features(&self, time: TimeValue) -> impl Iterator<Item = f32> {
        let seconds = time as f64 / NANOS_PER_UNIT as f64;
        let compute_sin_cos =
            move |&period: &u32| <[f32; 2]>::from((TAU * (seconds / f64::from(period)).fract() as f32).sin_cos());
        [1.0].into_iter().chain(self.periods.iter().flat_map(compute_sin_cos))
    }
}

/// Returns the number of rows in `cycle_seconds`, if that is a whole number.
fn count_cycle_rows(grid: &Grid, cycle_seconds: u32) -> Option<usize> {
    let cycle = seconds_to_time(cycle_seconds);
    (cycle / grid.step).try_into().ok().filter(|_| grid.time_kind == TimeKind::Timestamps && cycle % grid.step == 0)
}

fn seconds_to_time(seconds: u32) -> TimeValue {
    TimeValue::from(seconds) * NANOS_PER_UNIT
}
