//! The standardised sequences that models read.

use std::ops::Range;

use gapweave_compute::{Span, get_length, pack_spans};

use super::{find_span_index, gather_rows};

/// Standardised values are clipped to this magnitude, so that neither an outlier nor a diverging prediction
/// overflows `f32`.
pub const MAX_STANDARDIZED_VALUE: f64 = 1e4;

/// One or more sequences of standardised readings on a regular grid.
#[derive(Clone)]
pub struct SequenceBatch {
    pub channel_count: usize,
    /// The row range of each sequence. The ranges are contiguous and start at row 0.
    pub sequences: Vec<Span>,
    /// `[row][channel]`, with NaN for a missing cell.
    pub values: Vec<f32>,
    /// `[row][feature]`; see [`super::TimeFeatureSpec`].
    pub time_features: Vec<f32>,
}

impl SequenceBatch {
    /// Returns the number of a channel's readings, if they are rarely consecutive.
    #[cfg(feature = "train")]
    pub fn count_sparse_readings(&self, channel: usize) -> Option<usize> {
        let readings = self.values[channel..].iter().step_by(self.channel_count).filter(|value| !value.is_nan());
        Some(readings.count()).filter(|count| 4 * self.find_gaps(channel).count() > 3 * count)
    }

    /// Copies the rows of `spans`, each span as a separate sequence.
    pub fn select(&self, spans: &[Span]) -> Self {
        Self {
            channel_count: self.channel_count,
            sequences: pack_spans(spans.iter().copied().map(get_length)),
            values: gather_rows(&self.values, self.channel_count, spans),
            time_features: gather_rows(&self.time_features, self.time_feature_count(), spans),
        }
    }

    pub fn row_count(&self) -> usize {
        self.values.len() / self.channel_count
    }

    pub fn time_feature_count(&self) -> usize {
        self.time_features.len() / self.row_count().max(1)
    }

    pub fn get_time_features(&self, row: usize) -> &[f32] {
        &self.time_features[row * self.time_feature_count()..][..self.time_feature_count()]
    }

    /// The index range of `rows` in [`Self::values`].
    pub fn cell_range(&self, rows: Span) -> Range<usize> {
        rows.start * self.channel_count..rows.end * self.channel_count
    }

    /// Returns the row range of the sequence that contains `row`.
    pub fn find_sequence(&self, row: usize) -> Span {
        self.sequences[find_span_index(&self.sequences, row)]
    }

    /// Returns the first of `rows` that has a missing cell.
    pub fn find_first_gap(&self, rows: Span) -> Option<usize> {
        let cell = self.values[self.cell_range(rows)].iter().position(|value| value.is_nan())?;
        Some(rows.start + cell / self.channel_count)
    }

    /// Returns the values with the last observation carried forward, and zero before a sequence's first.
    pub fn forward_fill(&self) -> Vec<f32> {
        let mut filled = self.values.clone();
        for cells in self.sequences.iter().map(|&rows| self.cell_range(rows)) {
            for cell in cells.clone().filter(|&cell| self.values[cell].is_nan()) {
                let is_first_row = cell < cells.start + self.channel_count;
                filled[cell] = if is_first_row { 0.0 } else { filled[cell - self.channel_count] };
            }
        }
        filled
    }

    /// Returns the values with each gap interpolated linearly. A gap at a sequence's end repeats the nearest
    /// observation, and a channel with no observation is zero.
    pub fn interpolate_linear(&self) -> Vec<f32> {
        let mut filled = self.values.clone();
        for channel in 0..self.channel_count {
            let to_cell = |row: usize| row * self.channel_count + channel;
            for gap in self.find_gaps(channel) {
                for row in gap.rows {
                    let value = gap.interpolate_at(row, |row| self.values[to_cell(row)].into());
                    filled[to_cell(row)] = if value.is_nan() { 0.0 } else { value as f32 };
                }
            }
        }
        filled
    }
}

/// Returns whether a table has so few rows for its channels that a model's parameters are uncertain. Such a table is
/// cross-fitted, so it must also have enough rows to leave some out, and few enough cells to be fitted many times.
pub fn is_short_table(row_count: usize, channel_count: usize) -> bool {
    const MIN_ROW_COUNT: usize = 100;
    const MAX_ROWS_PER_CHANNEL: usize = 100;
    const MAX_CELL_COUNT: usize = 50_000;
    (MIN_ROW_COUNT..MAX_ROWS_PER_CHANNEL * channel_count).contains(&row_count)
        && row_count * channel_count <= MAX_CELL_COUNT
}

/// Returns whether a table has few enough channels, and enough rows for each, to train a network with separate weights
/// for every channel.
#[cfg(feature = "train")]
pub fn is_narrow_table(row_count: usize, channel_count: usize) -> bool {
    const MAX_CHANNEL_COUNT: usize = 64;
    const MIN_ROWS_PER_CHANNEL: usize = 100;
    channel_count <= MAX_CHANNEL_COUNT && row_count >= MIN_ROWS_PER_CHANNEL * channel_count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolation_does_not_cross_sequences() {
        let nan = f32::NAN;
        let values = vec![nan, 1.0, nan, nan, 4.0, nan, nan, nan];
        let batch =
            SequenceBatch { channel_count: 1, sequences: pack_spans([6, 2]), values, time_features: vec![1.0; 8] };
        assert_eq!(batch.interpolate_linear(), [1.0, 1.0, 2.0, 3.0, 4.0, 4.0, 0.0, 0.0]);
    }
}
