//! Detects the time step of a series from the differences between its consecutive times.

use std::cmp::Reverse;

use super::time::{TimeValue, count_steps};
use gapweave_compute::sort;

/// A difference that is within this fraction of a step counts as that step.
const JITTER_TOLERANCE: f64 = 0.2;
/// Jitter is tolerated only in a difference of at most this many steps.
const MAX_JITTERED_STEP_COUNT: TimeValue = 3;
/// This many consecutive equal differences establish a new step.
const MIN_STEP_RUN_LENGTH: usize = 20;

/// Returns the step of which most `differences` are multiples, or `None` if all are zero.
pub(super) fn detect_step(differences: impl Iterator<Item = TimeValue>) -> Option<TimeValue> {
    let mut sorted: Vec<_> = differences.filter(|&difference| difference > 0).collect();
    sort::sort_ascending(&mut sorted);
    let runs: Vec<_> = sorted.chunk_by(|a, b| a == b).collect();
    find_exact_step(&runs, sorted.len()).or_else(|| find_jittered_step(&runs, &sorted))
}

/// Finds the smallest frequent difference that divides at least 80% of the differences. Each of `runs` holds the
/// occurrences of one value, in ascending order of value.
///
/// If most rows are absent, the mode is a multiple of the step, so the step need not be the mode. The frequency
/// thresholds prevent a single off-grid row from defining the step.
fn find_exact_step(runs: &[&[TimeValue]], difference_count: usize) -> Option<TimeValue> {
    let mode_count = runs.iter().map(|run| run.len()).max()?;
    let is_frequent = |count: usize| (mode_count <= 4 || 5 * count >= 2 * mode_count) && 14 * count >= difference_count;
    let count_multiples = |step| runs.iter().filter(|run| run[0] % step == 0).map(|run| run.len()).sum::<usize>();
    runs.iter()
        .find(|run| is_frequent(run.len()) && 5 * count_multiples(run[0]) >= 4 * difference_count)
        .map(|run| run[0])
}

/// Returns the median of the largest cluster of differences that lie between a value and 1.25 times that value.
fn find_jittered_step(runs: &[&[TimeValue]], sorted: &[TimeValue]) -> Option<TimeValue> {
    let get_cluster = |min: TimeValue| {
        let start = sorted.partition_point(|&difference| difference < min);
        &sorted[start..sorted.partition_point(|&difference| 4 * difference <= 5 * min)]
    };
    let cluster =
        runs.iter().map(|run| get_cluster(run[0])).max_by_key(|cluster| (cluster.len(), Reverse(cluster[0])))?;
    Some(cluster[cluster.len() / 2])
}

/// Returns the step that applies at each of one series' `differences`: `default_step`, until a run of equal differences
/// establishes another.
pub(super) fn detect_local_steps(differences: &[TimeValue], default_step: TimeValue) -> Vec<TimeValue> {
    let mut steps = vec![default_step; differences.len()];
    let (mut current_step, mut run_start, mut has_established_step) = (default_step, 0, false);
    while run_start < differences.len() {
        let run_value = differences[run_start];
        let run_length = (differences[run_start..].iter())
            .take_while(|&&difference| difference == run_value || is_within_jitter(difference, run_value))
            .count();
        if run_length >= MIN_STEP_RUN_LENGTH && run_value > 0 {
            current_step = if is_within_jitter(run_value, default_step) { default_step } else { run_value };
            // The first established step also applies to the earlier differences, if they are all multiples of it.
            let is_compatible = |&difference: &TimeValue| difference == 0 || is_step_multiple(difference, current_step);
            if !has_established_step && differences[..run_start].iter().all(is_compatible) {
                steps[..run_start].fill(current_step);
            }
            has_established_step = true;
        }
        steps[run_start..run_start + run_length].fill(current_step);
        run_start += run_length;
    }
    steps
}

/// Returns whether `difference` equals `step` to within [`JITTER_TOLERANCE`].
pub(super) fn is_within_jitter(difference: TimeValue, step: TimeValue) -> bool {
    (difference - step).abs() as f64 <= JITTER_TOLERANCE * step as f64
}

/// Returns whether `difference` is an exact multiple of `step`, or a small multiple with jitter.
pub fn is_step_multiple(difference: TimeValue, step: TimeValue) -> bool {
    let step_count = count_steps(difference, step);
    difference == step_count * step
        || (1..=MAX_JITTERED_STEP_COUNT).contains(&step_count)
            && is_within_jitter(difference - (step_count - 1) * step, step)
}
