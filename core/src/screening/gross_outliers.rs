//! Finds the few readings that are many times as far from the median as any other reading.
//!
//! A storm or a flood has intermediate readings, recurs, or is extreme in another sensor too.

use crate::{data::find_span_index, math::select_quantile};
use gapweave_compute::{Span, sort};

const MIN_READING_COUNT: usize = 8;
/// The maximum fraction of the readings that can be outliers, and the number that is allowed in any case.
const MAX_OUTLIER_FRACTION: f64 = 0.005;
const OUTLIER_ALLOWANCE: usize = 3;
/// Outliers are this many times as far from the median as the next reading.
const MIN_RATIO: f64 = 6.0;
/// The equivalent of [`MIN_RATIO`] in a heavy-tailed column, or one with fewer than [`SMALL_READING_COUNT`] readings.
const MIN_HEAVY_TAILED_RATIO: f64 = 30.0;
const SMALL_READING_COUNT: usize = 50;
/// Above this ratio, neither another sensor nor a position at the end of the series makes a reading plausible.
const IMPLAUSIBLE_RATIO: f64 = 100.0;
/// A reading is extreme, and a tail is heavy, at this multiple of the upper quartile of the distances.
const EXTREME_QUARTILE_MULTIPLE: f64 = 6.0;
/// The scale of a column that rests at one value is unknown until this many readings differ from that value.
const MIN_ACTIVE_READING_COUNT: usize = 20;
/// More separate runs of distant readings are a mode of operation, such as an appliance that switches on.
const MAX_RUN_COUNT: usize = 4;
const MEDIAN_SAMPLE_SIZE: usize = 4096;

/// The readings of one column that are farthest from its median.
#[derive(Default)]
pub struct Tail {
    /// The slots of the extreme readings, in ascending order.
    extreme_slots: Vec<usize>,
    /// The slots of the outlier candidates, in ascending order.
    candidate_slots: Vec<usize>,
    /// The distance of the nearest candidate over that of the farthest other reading.
    ratio: f64,
}

#[derive(Clone, Copy)]
struct Deviation {
    slot: usize,
    distance: f64,
}

impl Tail {
    pub fn new(readings: &[f64], sequences: &[Span]) -> Self {
        let iter_readings = || readings.iter().copied().filter(|value| !value.is_nan());
        let reading_count = iter_readings().count();
        if reading_count < MIN_READING_COUNT {
            return Self::default();
        }
        let mut sample: Vec<_> = iter_readings().step_by(reading_count.div_ceil(MEDIAN_SAMPLE_SIZE)).collect();
        let median = select_quantile(&mut sample, 0.5);
        sample.iter_mut().for_each(|value| *value = (*value - median).abs());
        let extreme_distance = EXTREME_QUARTILE_MULTIPLE * select_quantile(&mut sample, 0.75);
        let deviations =
            (readings.iter().enumerate()).map(|(slot, value)| Deviation { slot, distance: (value - median).abs() });
        let mut extremes: Vec<_> = deviations.clone().filter(|cell| cell.distance > extreme_distance).collect();
        if extremes.is_empty() {
            return Self::default();
        }
        let max_count = ((MAX_OUTLIER_FRACTION * reading_count as f64) as usize)
            .max(OUTLIER_ALLOWANCE)
            .min(reading_count / MIN_READING_COUNT);
        let extreme_count = extremes.len();
        let ordinary = deviations.filter(|cell| cell.distance <= extreme_distance);
        extremes.extend(ordinary.max_by(|a, b| a.distance.total_cmp(&b.distance)));
        sort::sort_by(&mut extremes, |a, b| b.distance.total_cmp(&a.distance));

        let list_slots = |count: usize| {
            let mut slots: Vec<_> = extremes[..count].iter().map(|cell| cell.slot).collect();
            sort::sort_ascending(&mut slots);
            slots
        };
        let extreme_slots = list_slots(extreme_count.min(max_count));
        for count in (1..=extreme_count.min(max_count)).rev() {
            let next_distance = extremes[count].distance;
            let ratio = extremes[count - 1].distance / next_distance;
            let is_heavy_tailed = next_distance > extreme_distance || reading_count < SMALL_READING_COUNT;
            let has_scale = extreme_distance > 0.0 || extreme_count - count >= MIN_ACTIVE_READING_COUNT;
            if has_scale
                && ratio >= if is_heavy_tailed { MIN_HEAVY_TAILED_RATIO } else { MIN_RATIO }
                && let candidate_slots = list_slots(count)
                && are_isolated(&candidate_slots, ratio, readings, sequences)
            {
                return Self { extreme_slots, candidate_slots, ratio };
            }
        }
        Self { extreme_slots, ..Self::default() }
    }
}

/// Returns whether `slots` are a few short excursions from ordinary readings.
fn are_isolated(slots: &[usize], ratio: f64, readings: &[f64], sequences: &[Span]) -> bool {
    let runs: Vec<_> = slots.chunk_by(|a, b| a + 1 == *b).collect();
    let is_implausible = ratio >= IMPLAUSIBLE_RATIO;
    let has_ordinary_neighbors = |run: &&[usize]| {
        let sequence = sequences[find_span_index(sequences, run[0])];
        let has_reading = |range: std::ops::Range<usize>| range.into_iter().any(|slot| !readings[slot].is_nan());
        let [has_earlier, has_later] = [sequence.start..run[0], run[run.len() - 1] + 1..sequence.end].map(has_reading);
        has_later && has_earlier || is_implausible && (has_later || has_earlier)
    };
    (runs.len() <= MAX_RUN_COUNT || is_implausible && runs.len() == slots.len())
        && runs.iter().all(has_ordinary_neighbors)
}

/// Returns the candidates of the column at `index`, unless another column is extreme at most of their slots.
pub fn confirm_outliers(tails: &[&Tail], index: usize) -> Vec<usize> {
    let Tail { candidate_slots, ratio, .. } = tails[index];
    let is_corroborated_by = |other: usize| {
        let is_shared = |slot: &&usize| tails[other].extreme_slots.binary_search(slot).is_ok();
        other != index
            && tails[other].ratio < IMPLAUSIBLE_RATIO
            && 2 * candidate_slots.iter().filter(is_shared).count() > candidate_slots.len()
    };
    let is_real = *ratio < IMPLAUSIBLE_RATIO && (0..tails.len()).any(is_corroborated_by);
    if is_real { vec![] } else { candidate_slots.clone() }
}
