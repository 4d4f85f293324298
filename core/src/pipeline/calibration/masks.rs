//! Copies of a table's own gaps at other times.

use super::{MAX_SHORT_GAP_LENGTH, sampling_pattern::SamplingPattern};
use crate::{
    data::{RawSequences, find_gaps, find_span_index, split_spans},
    math::shuffle,
    pipeline::aligned::AlignedFrame,
};
use gapweave_compute::{Span, create_span, get_length, pack_spans, sort, sum_lengths};

/// The fraction of all cells that a pass masks.
const MASKED_FRACTION: f64 = 0.12;
/// Two copies in one sensor are separated by a multiple of their length in this range.
const SPACING: std::ops::Range<f64> = 2.0..5.0;
/// A pass has at most this many cells, and at least this many rows if the table has them.
const MAX_PASS_CELL_COUNT: usize = 1_200_000;
const MIN_PASS_ROW_COUNT: usize = 2048;
/// A window is this many times as long as the longest gap, if the budget allows.
const WINDOW_LENGTH_MULTIPLE: usize = 6;
/// A saved model is also checked on the sensors that have no gap, with gaps of these lengths.
const GENERIC_LENGTHS: [usize; 3] = [1, 4, 16];
/// A long gap is compared with this many earlier ones to find a simultaneous outage.
const MERGE_SEARCH_COUNT: usize = 64;

#[derive(Clone, Copy)]
pub struct ReplayBudget {
    /// The number of cells that all passes together impute, masked or not.
    pub cell_count: usize,
    pub max_pass_count: usize,
    /// No further pass is added once this many gaps are masked.
    pub sufficient_gap_count: usize,
}

impl ReplayBudget {
    pub const fn new(cell_count: usize, max_pass_count: usize) -> Self {
        Self { cell_count, max_pass_count, sufficient_gap_count: usize::MAX }
    }
}

/// A gap of the table, in which some sensors are missing together.
struct Outage {
    slots: Span,
    /// The length of its copies.
    length: usize,
    sensors: Vec<usize>,
}

pub struct MaskPlan {
    pub passes: Vec<Pass>,
    pub max_gap_length: usize,
}

/// One imputation of some `windows` of the table.
pub struct Pass {
    /// Slot ranges, in ascending order.
    pub windows: Vec<Span>,
    /// The masked slots of each sensor, in ascending order.
    masks: Vec<Vec<Span>>,
}

impl Pass {
    /// Copies the slots of `spans`, without the masked readings.
    pub fn select_masked(&self, aligned: &AlignedFrame, spans: &[Span]) -> RawSequences {
        let mut raw = aligned.select(spans);
        for (column, masks) in raw.columns.iter_mut().zip(&self.masks) {
            for (span, rows) in spans.iter().zip(&raw.sequences) {
                for mask in masks[find_span_index(masks, span.start)..].iter().take_while(|mask| mask.start < span.end)
                {
                    let slots = mask.start.max(span.start) - span.start..mask.end.min(span.end) - span.start;
                    column[*rows][slots].fill(f64::NAN);
                }
            }
        }
        raw
    }
}

impl MaskPlan {
    /// Returns `None` if no requested slot is in a long gap that can be copied.
    pub fn for_long_gaps(
        aligned: &AlignedFrame,
        patterns: &[SamplingPattern],
        is_requested: &[bool],
        budget: ReplayBudget,
        rng: &mut fastrand::Rng,
    ) -> Option<Self> {
        let has_long_gap = patterns.iter().any(|pattern| pattern.max_gap_length > MAX_SHORT_GAP_LENGTH);
        let sequences = if has_long_gap { &aligned.grid.sequences[..] } else { &[] };
        Self::new(aligned, list_outages(aligned, sequences, patterns, is_requested, true), budget, rng)
    }

    /// With `covers_all_sensors`, a sensor that has no short gap gets generic ones.
    pub fn for_short_gaps(
        aligned: &AlignedFrame,
        patterns: &[SamplingPattern],
        is_requested: &[bool],
        covers_all_sensors: bool,
        budget: ReplayBudget,
        rng: &mut fastrand::Rng,
    ) -> Option<Self> {
        let sample = sample_windows(aligned, MAX_PASS_CELL_COUNT, MAX_SHORT_GAP_LENGTH, rng);
        let mut outages = list_outages(aligned, &sample, patterns, is_requested, false);
        let mut is_covered: Vec<_> =
            aligned.schema.sensors.iter().map(|sensor| !covers_all_sensors || sensor.is_action).collect();
        outages.iter().flat_map(|outage| &outage.sensors).for_each(|&sensor| is_covered[sensor] = true);
        for sensor in (0..is_covered.len()).filter(|&sensor| !is_covered[sensor]) {
            let create_outage = |length| Outage { slots: create_span(0, length), length, sensors: vec![sensor] };
            outages.extend(GENERIC_LENGTHS.map(create_outage));
        }
        Self::new(aligned, outages, budget, rng)
    }

    fn new(
        aligned: &AlignedFrame,
        mut outages: Vec<Outage>,
        budget: ReplayBudget,
        rng: &mut fastrand::Rng,
    ) -> Option<Self> {
        let max_length = outages.iter().map(|outage| outage.length).max()?;
        let table_cell_count = aligned.grid.slots.len() * aligned.readings.len();
        let pass_cell_count = table_cell_count.min(MAX_PASS_CELL_COUNT).min(budget.cell_count);
        let pass_count = (budget.cell_count / pass_cell_count).min(budget.max_pass_count);
        shuffle(&mut outages, rng);
        let mut queue = outages.iter().cycle();
        let (mut passes, mut gap_count) = (vec![], 0);
        while passes.len() < pass_count && gap_count < budget.sufficient_gap_count {
            let windows = sample_windows(aligned, pass_cell_count, max_length, rng);
            let masks = place_outages(&mut queue, &windows, aligned.readings.len(), rng);
            gap_count += masks.iter().map(Vec::len).sum::<usize>();
            passes.push(Pass { windows, masks });
        }
        let max_gap_length =
            passes.iter().flat_map(|pass| pass.masks.iter().flatten()).copied().map(get_length).max()?;
        Some(Self { passes, max_gap_length })
    }
}

/// Lists the long or the short gaps in `spans` that have a requested slot, with the simultaneous ones merged. Blank rows
/// at the end of a sequence are a forecast, not a gap.
fn list_outages(
    aligned: &AlignedFrame,
    spans: &[Span],
    patterns: &[SamplingPattern],
    is_requested: &[bool],
    selects_long: bool,
) -> Vec<Outage> {
    let trim_blank_rows = |&span: &Span| {
        let is_observed = |&slot: &usize| aligned.readings.iter().any(|readings| !readings[slot].is_nan());
        Span { end: (span.start..span.end).rfind(is_observed).map_or(span.start, |slot| slot + 1), ..span }
    };
    let spans: Vec<_> = spans.iter().map(trim_blank_rows).collect();
    let mut gaps = vec![];
    for (sensor, readings) in aligned.readings.iter().enumerate() {
        for gap in find_gaps(&spans, |slot| readings[slot].is_nan()) {
            let length = get_length(gap.rows).min(patterns[sensor].max_testable_length);
            let is_selected = length > 0 && (length > MAX_SHORT_GAP_LENGTH) == selects_long;
            if is_selected && !aligned.schema.sensors[sensor].is_action && is_requested[gap.rows].contains(&true) {
                gaps.push(Outage { slots: gap.rows, length, sensors: vec![sensor] });
            }
        }
    }
    sort::sort_by_key(&mut gaps, |gap| (gap.slots.start, gap.slots.end));
    let mut outages: Vec<Outage> = vec![];
    for gap in gaps {
        let is_simultaneous = |other: &&mut Outage| {
            let mismatch = other.slots.start.abs_diff(gap.slots.start) + other.slots.end.abs_diff(gap.slots.end);
            10 * mismatch <= get_length(gap.slots)
        };
        match outages.iter_mut().rev().take(if selects_long { MERGE_SEARCH_COUNT } else { 2 }).find(is_simultaneous) {
            Some(outage) => {
                outage.sensors.extend(gap.sensors);
                outage.length = outage.length.min(gap.length);
            }
            None => outages.push(gap),
        }
    }
    outages
}

/// Samples slot ranges with about `cell_count` cells in total, or returns the sequences of a smaller table.
fn sample_windows(
    aligned: &AlignedFrame,
    cell_count: usize,
    max_gap_length: usize,
    rng: &mut fastrand::Rng,
) -> Vec<Span> {
    let row_budget = (cell_count / aligned.readings.len()).max(MIN_PASS_ROW_COUNT);
    if aligned.grid.slots.len() <= row_budget {
        return aligned.grid.sequences.clone();
    }
    let window_rows = (WINDOW_LENGTH_MULTIPLE * max_gap_length).clamp(MIN_PASS_ROW_COUNT, row_budget);
    let mut windows = split_spans(&aligned.grid.sequences, window_rows);
    shuffle(&mut windows, rng);
    let mut row_count = 0;
    windows.retain(|&window| {
        let is_kept = row_count + get_length(window) / 2 <= row_budget;
        row_count += if is_kept { get_length(window) } else { 0 };
        is_kept
    });
    sort::sort_by_key(&mut windows, |window| window.start);
    windows
}

/// Places outages from `queue` one after another, so that as few as possible overlap in time. Overlapping copies would
/// remove more context than the table's own gaps do.
fn place_outages<'a>(
    queue: &mut impl Iterator<Item = &'a Outage>,
    windows: &[Span],
    sensor_count: usize,
    rng: &mut fastrand::Rng,
) -> Vec<Vec<Span>> {
    let (packed, row_count) = (pack_spans(windows.iter().copied().map(get_length)), sum_lengths(windows));
    let concurrent_count = (MASKED_FRACTION * sensor_count as f64).max(0.9);
    let (mut masks, mut next_free_rows) = (vec![vec![]; sensor_count], vec![0; sensor_count]);
    let mut cursor = None;
    for Outage { length, sensors, .. } in queue {
        let position = cursor.get_or_insert_with(|| rng.f64() * (*length).min(row_count / 3) as f64);
        if *position >= row_count as f64 {
            break;
        }
        let start = sensors.iter().map(|&sensor| next_free_rows[sensor]).fold(*position as usize, usize::max);
        let window_index = find_span_index(&packed, start).min(packed.len() - 1);
        let window = packed[window_index];
        let length = (*length).min(get_length(window).div_ceil(3));
        *position += (length * sensors.len()) as f64 / concurrent_count;
        // The window's last row stays observed, so that no copy becomes a forecast.
        let end = (start + length).min(window.end - 1);
        if end > start + length / 2 {
            let spacing = SPACING.start + rng.f64() * (SPACING.end - SPACING.start);
            for &sensor in sensors {
                masks[sensor].push(create_span(windows[window_index].start + start - window.start, end - start));
                next_free_rows[sensor] = end + (spacing * length as f64) as usize;
            }
        }
    }
    masks
}
