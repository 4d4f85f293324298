//! Finds and classifies runs of missing cells.

use super::SequenceBatch;
use gapweave_compute::{Span, create_span, get_length};

/// The maximum length of a [`GapKind::Point`] gap.
const MAX_POINT_GAP_LENGTH: usize = 2;

/// A maximal run of missing cells in one column of one sequence.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    /// The rows of the missing cells.
    pub rows: Span,
    /// The observed row before the gap, or `None` at the start of the sequence.
    pub before: Option<usize>,
    /// The observed row after the gap, or `None` at the end of the sequence.
    pub after: Option<usize>,
}

impl Gap {
    /// Interpolates linearly at `row` between the readings that `get_reading` returns for the adjacent rows. With only
    /// one adjacent row, the result is its reading; with none, it is NaN.
    pub fn interpolate_at(&self, row: usize, get_reading: impl Fn(usize) -> f64) -> f64 {
        let start_value = self.before.or(self.after).map_or(f64::NAN, &get_reading);
        let end_value = self.after.or(self.before).map_or(f64::NAN, &get_reading);
        start_value
            + (end_value - start_value) * (row + 1 - self.rows.start) as f64 / (get_length(self.rows) + 1) as f64
    }
}

/// Finds every run of rows that satisfy `is_missing` within each of `sequences`, in row order.
pub fn find_gaps(sequences: &[Span], is_missing: impl Fn(usize) -> bool + Copy) -> impl Iterator<Item = Gap> {
    sequences.iter().flat_map(move |&sequence| {
        let mut next_row = sequence.start;
        std::iter::from_fn(move || {
            let start = (next_row..sequence.end).find(|&row| is_missing(row))?;
            let after = (start..sequence.end).find(|&row| !is_missing(row));
            next_row = after.unwrap_or(sequence.end);
            Some(Gap {
                rows: Span { start, end: next_row },
                before: (start > sequence.start).then(|| start - 1),
                after,
            })
        })
    })
}

/// The pattern of observations around a missing cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GapKind {
    /// The gap has one or two cells, and another channel is observed in this row.
    #[default]
    Point,
    /// The gap is longer, and another channel is observed in this row.
    Outage,
    /// No channel is observed in this row.
    Blackout,
    /// No channel is observed in this row or in any later row of the sequence.
    Forecast,
}

/// The kind and length of a missing cell's gap.
#[derive(Clone, Copy, Debug, Default)]
pub struct GapClass {
    /// The pattern of observations around the cell.
    pub kind: GapKind,
    /// The length of the gap in rows or, for a forecast, the cell's horizon.
    pub length: u16,
}

impl GapClass {
    /// Creates a class. `length` saturates at `u16::MAX`.
    pub fn new(kind: GapKind, length: usize) -> Self {
        Self { kind, length: length.try_into().unwrap_or(u16::MAX) }
    }

    /// Creates the class of a gap of `length` rows during which another channel is observed.
    pub fn from_interior_length(length: usize) -> Self {
        Self::new(if length > MAX_POINT_GAP_LENGTH { GapKind::Outage } else { GapKind::Point }, length)
    }

    /// Returns whether the kind is [`GapKind::Forecast`].
    pub fn is_forecast(self) -> bool {
        self.kind == GapKind::Forecast
    }

    /// Returns the base-4 logarithm of the length, clamped to `0..=max_exponent`.
    pub fn log4_length(self, max_exponent: usize) -> f32 {
        (0.5 * f32::from(self.length.max(1)).log2()).min(max_exponent as f32)
    }
}

impl SequenceBatch {
    /// Returns the gap class of every cell. The entries of observed cells are meaningless.
    pub fn classify_gaps(&self) -> Vec<GapClass> {
        let mut classes = vec![GapClass::default(); self.values.len()];
        for channel in 0..self.channel_count {
            for Gap { rows, .. } in self.find_gaps(channel) {
                let class = GapClass::from_interior_length(get_length(rows));
                rows.into_iter().for_each(|row| classes[row * self.channel_count + channel] = class);
            }
        }
        let is_row_missing =
            |row: usize| self.values[self.cell_range(create_span(row, 1))].iter().all(|value| value.is_nan());
        for Gap { rows, after, .. } in find_gaps(&self.sequences, is_row_missing) {
            for (horizon, row) in (1..).zip(rows) {
                for class in &mut classes[self.cell_range(create_span(row, 1))] {
                    *class = match after {
                        Some(_) => GapClass { kind: GapKind::Blackout, ..*class },
                        None => GapClass::new(GapKind::Forecast, horizon),
                    };
                }
            }
        }
        classes
    }

    /// Finds the gaps of `channel`, in row order.
    pub fn find_gaps(&self, channel: usize) -> impl Iterator<Item = Gap> {
        find_gaps(&self.sequences, move |row| self.values[row * self.channel_count + channel].is_nan())
    }
}
