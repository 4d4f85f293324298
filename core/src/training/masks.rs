//! Synthetic gaps for self-supervised training and for backtests. They mix the table's own gaps with generic patterns.

use std::ops::Range;

use crate::data::{RawSequences, find_gaps, find_span_index};
use gapweave_compute::{Span, get_length, sort, sum_lengths};

use super::MAX_BLOCK_ROWS;

/// Copies of the table's own gaps mask at most this fraction of any sensor's rows.
const MAX_SENSOR_FRACTION: f64 = 0.3;

/// A generic kind of gap.
struct SyntheticPattern {
    /// Its fraction of the cells that the table's own gaps leave to mask.
    cell_fraction: f64,
    /// Lengths are log-uniform in this range.
    lengths: Range<f64>,
    masks_all_sensors: bool,
}

/// Single cells, outages of one sensor, and blackouts of all sensors.
const SYNTHETIC_PATTERNS: [SyntheticPattern; 3] = [
    SyntheticPattern { cell_fraction: 0.4, lengths: 1.0..1.0, masks_all_sensors: false },
    SyntheticPattern { cell_fraction: 0.4, lengths: 2.0..64.0, masks_all_sensors: false },
    SyntheticPattern { cell_fraction: 0.2, lengths: 1.0..32.0, masks_all_sensors: true },
];

/// A gap of the table, in which some sensors are missing together.
#[derive(Clone)]
struct ObservedGap {
    row_count: usize,
    sensors: Vec<usize>,
}

#[derive(Clone)]
pub struct MaskSampler {
    sensor_count: usize,
    observed_gaps: Vec<ObservedGap>,
    /// An observed outage is copied up to this length.
    max_outage_length: usize,
    /// The maximum fraction of the masked cells that copy `observed_gaps`.
    observed_fraction: f64,
}

impl MaskSampler {
    pub fn from_observed_gaps(sequences: &RawSequences, observed_fraction: f64) -> Self {
        let (sensor_count, observed_gaps) = (sequences.columns.len(), list_observed_gaps(sequences));
        Self { sensor_count, observed_gaps, max_outage_length: MAX_BLOCK_ROWS, observed_fraction }
    }

    /// Returns a sampler that copies outages of up to `max_outage_length` rows. One that is longer than a held-out
    /// block may cover a whole sequence.
    pub fn with_max_outage_length(&self, max_outage_length: usize) -> Self {
        Self { max_outage_length, ..self.clone() }
    }

    fn get_copied_length(&self, gap: &ObservedGap) -> usize {
        let is_blackout = gap.sensors.len() == self.sensor_count;
        gap.row_count.min(if is_blackout { MAX_BLOCK_ROWS } else { self.max_outage_length })
    }

    /// Calls `mask_rows(sensor, rows)` for about a `fraction` of the cells of `sequences`, which are contiguous.
    pub fn sample_mask(
        &self,
        sequences: &[Span],
        fraction: f64,
        rng: &mut fastrand::Rng,
        mut mask_rows: impl FnMut(usize, Span),
    ) {
        let row_count = sum_lengths(sequences) as f64;
        let target_cell_count = fraction * (sum_lengths(sequences) * self.sensor_count) as f64;
        let mut remaining_cells = target_cell_count;
        if !self.observed_gaps.is_empty() {
            let mut cell_counts = vec![0.0; self.sensor_count];
            for gap in &self.observed_gaps {
                gap.sensors.iter().for_each(|&sensor| cell_counts[sensor] += self.get_copied_length(gap) as f64);
            }
            let copies_per_gap = (self.observed_fraction * target_cell_count / cell_counts.iter().sum::<f64>())
                .min(MAX_SENSOR_FRACTION * row_count / cell_counts.into_iter().fold(0.0, f64::max));
            for _ in 0..(copies_per_gap * self.observed_gaps.len() as f64 + rng.f64()) as usize {
                let gap = &self.observed_gaps[rng.u32(..self.observed_gaps.len() as u32) as usize];
                let (rows, gap_length) = sample_gap_position(sequences, self.get_copied_length(gap), rng);
                gap.sensors.iter().for_each(|&sensor| mask_rows(sensor, rows));
                remaining_cells -= (gap.sensors.len() * gap_length) as f64;
            }
        }
        for SyntheticPattern { cell_fraction, lengths, masks_all_sensors } in SYNTHETIC_PATTERNS {
            let mut cell_budget = cell_fraction * remaining_cells;
            loop {
                let gap_length = (lengths.start * (lengths.end / lengths.start).powf(rng.f64())).round();
                let sensor = rng.u32(..self.sensor_count as u32) as usize;
                let sensors = if masks_all_sensors { 0..self.sensor_count } else { sensor..sensor + 1 };
                // The last gap is accepted in proportion to the budget that is left for it.
                if cell_budget < rng.f64() * gap_length.min(row_count / 3.0) * sensors.len() as f64 {
                    break;
                }
                let (rows, gap_length) = sample_gap_position(sequences, gap_length as usize, rng);
                cell_budget -= (sensors.len() * gap_length) as f64;
                sensors.for_each(|sensor| mask_rows(sensor, rows));
            }
        }
    }
}

/// Lists the blackouts, and then the outages, with those of equal start and length merged.
fn list_observed_gaps(sequences: &RawSequences) -> Vec<ObservedGap> {
    let is_blank: Vec<_> =
        (0..sequences.row_count()).map(|row| sequences.columns.iter().all(|column| column[row].is_nan())).collect();
    let blackouts = find_gaps(&sequences.sequences, |row| is_blank[row]).filter(|gap| gap.after.is_some());
    let mut gaps: Vec<_> = blackouts
        .map(|gap| ObservedGap { row_count: get_length(gap.rows), sensors: (0..sequences.columns.len()).collect() })
        .collect();
    let mut outages = vec![];
    for (sensor, column) in sequences.columns.iter().enumerate() {
        let sensor_gaps = find_gaps(&sequences.sequences, |row| column[row].is_nan() && !is_blank[row]);
        outages.extend(sensor_gaps.map(|gap| (gap.rows, sensor)));
    }
    sort::sort_by_key(&mut outages, |&(rows, sensor)| (rows.start, rows.end, sensor));
    for simultaneous in outages.chunk_by(|a, b| a.0 == b.0) {
        let sensors = simultaneous.iter().map(|&(_, sensor)| sensor).collect();
        gaps.push(ObservedGap { row_count: get_length(simultaneous[0].0), sensors });
    }
    gaps
}

/// Samples the rows of a gap. Also returns its length before clipping, which is at most a third of its sequence unless
/// it exceeds a block.
fn sample_gap_position(sequences: &[Span], requested_length: usize, rng: &mut fastrand::Rng) -> (Span, usize) {
    let row_count = sequences.last().map_or(0, |sequence| sequence.end);
    let center = rng.u32(..row_count as u32) as usize;
    let sequence = sequences[find_span_index(sequences, center)];
    let max_length =
        if requested_length > MAX_BLOCK_ROWS { get_length(sequence) } else { get_length(sequence).div_ceil(3) };
    let gap_length = requested_length.min(max_length);
    let start = center.saturating_sub(gap_length / 2).max(sequence.start);
    // A gap keeps its sequence's last row observed, because forecasts are tested separately.
    let end = (start + gap_length).min(sequence.end - usize::from(start + 1 < sequence.end));
    (Span { start, end }, gap_length)
}
