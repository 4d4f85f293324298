//! Decides whether times follow a step, and on which clock.

use crate::data::{
    frame::Frame,
    step_detection::{detect_local_steps, is_step_multiple},
    time::{DAY, HOUR, MINUTE, TimeKind, TimeValue, count_steps, count_whole_months},
};
use gapweave_compute::sort;

/// Fewer differences do not show whether one of them prevails.
const MIN_EVENT_DIFFERENCE_COUNT: usize = 20;

/// How well the positive time differences of one or more series agree with their local steps.
#[derive(Default)]
pub(super) struct StepAgreement {
    difference_count: usize,
    /// The differences that are a multiple of their step, with any jitter.
    multiple_count: usize,
    /// The differences that are an exact multiple of a step that is coarser than the usual resolutions of a timestamp.
    significant_count: usize,
    single_step_count: usize,
    /// The step count of each multiple of two or more steps.
    gap_step_counts: Vec<TimeValue>,
}

impl StepAgreement {
    /// Adds the `differences` of one series.
    pub fn add_series(mut self, differences: &[TimeValue], nominal_step: TimeValue) -> Self {
        let pairs = differences.iter().zip(detect_local_steps(differences, nominal_step));
        for (&difference, step) in pairs.filter(|&(&difference, _)| difference > 0) {
            self.difference_count += 1;
            if is_step_multiple(difference, step) {
                let step_count = count_steps(difference, step);
                self.multiple_count += 1;
                self.significant_count += usize::from(step > MINUTE && step != DAY && difference == step_count * step);
                self.single_step_count += usize::from(step_count == 1);
                self.gap_step_counts.extend((step_count > 1).then_some(step_count));
            }
        }
        self
    }

    /// Returns whether at least `min_fraction` of the differences are multiples, and the times are not events.
    pub fn is_regular(&mut self, min_fraction: f64, time_kind: TimeKind) -> bool {
        self.multiple_count as f64 >= min_fraction * self.difference_count as f64
            && (time_kind == TimeKind::Steps || !self.are_events())
    }

    /// Events whose times are rounded to a second, a minute or a day are multiples of a step too, but no spacing
    /// accounts for a quarter of them.
    fn are_events(&mut self) -> bool {
        let is_minority = |count: usize| 4 * count < self.difference_count;
        if self.difference_count < MIN_EVENT_DIFFERENCE_COUNT
            || !is_minority(self.single_step_count)
            || 20 * self.significant_count >= 19 * self.difference_count
        {
            return false;
        }
        sort::sort_ascending(&mut self.gap_step_counts);
        self.gap_step_counts.chunk_by(|a, b| a == b).all(|run| is_minority(run.len()))
    }
}

/// Returns whether a `step` of several hours, of days or of months counts on the frame's wall clock, on which a day
/// of daylight saving has 23 or 25 hours. `row_pairs` yields the consecutive rows of each series.
pub(super) fn follows_wall_clock(frame: &Frame, step: TimeValue, row_pairs: impl Iterator<Item = [u32; 2]>) -> bool {
    let (clock, modulus) = (&frame.local_time, step.min(DAY));
    let is_calendar_step = DAY % step == 0 || step % DAY == 0 || count_whole_months(step, frame.time_kind).is_some();
    if clock.offsets.iter().all(|period| period.offset == 0) || step <= HOUR || !is_calendar_step {
        return false;
    }
    let count_votes = |rows: [u32; 2]| {
        let [earlier, later] = rows.map(|row| frame.times[row as usize]);
        let local_difference = clock.to_local(later) - clock.to_local(earlier);
        i64::from(local_difference % modulus == 0) - i64::from((later - earlier) % modulus == 0)
    };
    match row_pairs.map(count_votes).sum() {
        0 => !clock.has_utc_offsets || clock.to_local(frame.times[0]) % modulus == 0,
        votes => votes > 0,
    }
}
