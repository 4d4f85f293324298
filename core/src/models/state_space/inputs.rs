//! The role of each channel, and the input tables that every state-space model reads.

use crate::data::SequenceBatch;
use gapweave_compute::{Span, create_span};

/// The channels of a batch by role. A channel with no role is a constant.
#[derive(Clone, Debug, PartialEq)]
pub struct ChannelLayout {
    pub gaussian_channels: Vec<usize>,
    pub bernoulli_channels: Vec<usize>,
    pub action_channels: Vec<usize>,
    pub time_feature_count: usize,
}

impl ChannelLayout {
    /// Yields the channels that the model emits, in its own order.
    pub fn iter_outputs(&self) -> impl Iterator<Item = usize> + Clone {
        self.gaussian_channels.iter().chain(&self.bernoulli_channels).copied()
    }

    pub fn output_size(&self) -> usize {
        self.gaussian_channels.len() + self.bernoulli_channels.len()
    }

    /// Counts the emitted channels that have a reading in `row`.
    pub fn count_readings(&self, batch: &SequenceBatch, row: usize) -> usize {
        self.iter_outputs().filter(|channel| !batch.values[row * batch.channel_count + channel].is_nan()).count()
    }

    pub fn count_readings_in_spans(&self, batch: &SequenceBatch, spans: &[Span]) -> usize {
        spans.iter().flat_map(|&rows| rows).map(|row| self.count_readings(batch, row)).sum()
    }

    pub fn input_widths(&self) -> Inputs<usize> {
        let (output_size, action_count) = (self.output_size(), self.action_channels.len());
        Inputs {
            values: output_size,
            mask: output_size,
            encoder_input: 2 * output_size + action_count + self.time_feature_count,
            controls: 1 + action_count,
            time_features: self.time_feature_count,
        }
    }
}

/// One item for each input: its width, its table, one row of it, or its graph node.
#[derive(Clone, Copy)]
pub struct Inputs<T> {
    /// The emitted channels. Gaps are forward-filled, so that they leak nothing of the future.
    pub values: T,
    /// 1 for a reading, and 0 for a missing cell.
    pub mask: T,
    /// For the inference network: the emitted channels with gaps interpolated linearly, 1 for each missing cell, the
    /// actions and the time features.
    pub encoder_input: T,
    /// A constant 1 and the actions. The next row reads them, so a sequence's first row reads zeros.
    pub controls: T,
    pub time_features: T,
}

impl<T> Inputs<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Inputs<U> {
        Inputs {
            values: convert(self.values),
            mask: convert(self.mask),
            encoder_input: convert(self.encoder_input),
            controls: convert(self.controls),
            time_features: convert(self.time_features),
        }
    }

    /// Pairs each item with the same input's item of `other`.
    pub fn zip<U>(self, other: Inputs<U>) -> [(T, U); 5] {
        [
            (self.values, other.values),
            (self.mask, other.mask),
            (self.encoder_input, other.encoder_input),
            (self.controls, other.controls),
            (self.time_features, other.time_features),
        ]
    }
}

/// The `[row][column]` table of each input.
pub struct InputTables {
    pub tables: Inputs<Vec<f32>>,
    widths: Inputs<usize>,
}

impl InputTables {
    pub fn new(layout: &ChannelLayout, batch: &SequenceBatch) -> Self {
        let (interpolated, forward_filled) = (batch.interpolate_linear(), batch.forward_fill());
        let widths = layout.input_widths();
        let mut tables = widths.map(|width| Vec::with_capacity(width * batch.row_count()));
        tables.time_features.extend(&batch.time_features);
        for row in 0..batch.row_count() {
            let [readings, interpolated, forward_filled] = [&batch.values, &interpolated, &forward_filled]
                .map(|table| &table[batch.cell_range(create_span(row, 1))]);
            let actions = layout.action_channels.iter().map(|&channel| forward_filled[channel]);
            tables.values.extend(layout.iter_outputs().map(|channel| forward_filled[channel]));
            tables.mask.extend(layout.iter_outputs().map(|channel| f32::from(!readings[channel].is_nan())));
            tables.encoder_input.extend(layout.iter_outputs().map(|channel| interpolated[channel]));
            tables.encoder_input.extend(layout.iter_outputs().map(|channel| f32::from(readings[channel].is_nan())));
            tables.encoder_input.extend(actions.clone().chain(batch.get_time_features(row).iter().copied()));
            tables.controls.extend([1.0].into_iter().chain(actions));
        }
        Self { tables, widths }
    }

    pub fn get_row(&self, row: usize) -> Inputs<&[f32]> {
        let (Self { tables, widths }, find_range) = (self, |width: usize| row * width..(row + 1) * width);
        Inputs {
            values: &tables.values[find_range(widths.values)],
            mask: &tables.mask[find_range(widths.mask)],
            encoder_input: &tables.encoder_input[find_range(widths.encoder_input)],
            controls: &tables.controls[find_range(widths.controls)],
            time_features: &tables.time_features[find_range(widths.time_features)],
        }
    }

    /// Returns `rows` up to the last one that has a reading.
    pub fn trim_forecast_rows(&self, rows: Span) -> Span {
        let last_observed = rows.into_iter().rfind(|&row| self.get_row(row).mask.contains(&1.0));
        Span { end: last_observed.map_or(rows.start, |row| row + 1), ..rows }
    }
}
