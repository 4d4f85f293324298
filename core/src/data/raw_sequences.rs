//! A frame's columns on its time grid, before standardisation.

use super::{
    SequenceBatch,
    gaps::{Gap, find_gaps},
    sensor::Sensor,
    series_scaling::SeriesScale,
    spans::{find_span_index, gather_rows},
};
use gapweave_compute::{Span, create_span, get_length, pack_spans};

/// Gridded sequences in raw units.
#[derive(Clone)]
pub struct RawSequences {
    /// The consecutive row ranges of the sequences.
    pub sequences: Vec<Span>,
    /// The values of each sensor by row, with NaN for a missing value.
    pub columns: Vec<Vec<f64>>,
    /// The time features, with shape `[row][feature]`; see [`super::TimeFeatureSpec`].
    pub time_features: Vec<f32>,
    pub series_scales: SeriesScales,
}

/// The scale of each sequence's series, for each sensor. The list of a sensor without a series prior is empty.
#[derive(Clone, Default)]
pub struct SeriesScales(pub Vec<Vec<SeriesScale>>);

impl SeriesScales {
    pub fn get(&self, sensor_index: usize, sequence_index: usize) -> SeriesScale {
        self.0[sensor_index].get(sequence_index).copied().unwrap_or(SeriesScale::POOLED)
    }

    /// Returns the scales of `spans`, each of which is within one of `sequences`.
    pub fn select(&self, sequences: &[Span], spans: &[Span]) -> Self {
        let select_sensor = |scales: &Vec<SeriesScale>| {
            let spans = spans.iter().take_while(|_| !scales.is_empty());
            spans.map(|span| scales[find_span_index(sequences, span.start)]).collect()
        };
        Self(self.0.iter().map(select_sensor).collect())
    }
}

impl RawSequences {
    /// Returns the total number of rows.
    pub fn row_count(&self) -> usize {
        self.sequences.last().map_or(0, |sequence| sequence.end)
    }

    /// Finds the gaps of one sensor, in row order.
    pub fn find_gaps(&self, sensor_index: usize) -> impl Iterator<Item = Gap> {
        find_gaps(&self.sequences, move |row| self.columns[sensor_index][row].is_nan())
    }

    /// Copies each of `row_ranges` as a separate sequence.
    pub fn select(&self, row_ranges: &[Span]) -> Self {
        Self {
            sequences: pack_spans(row_ranges.iter().copied().map(get_length)),
            columns: self.columns.iter().map(|column| gather_rows(column, 1, row_ranges)).collect(),
            time_features: gather_rows(&self.time_features, self.time_features.len() / self.row_count(), row_ranges),
            series_scales: self.series_scales.select(&self.sequences, row_ranges),
        }
    }

    /// Appends the sequences of `other`, which must have the same sensors and time features.
    pub fn append(&mut self, other: &Self) {
        let row_offset = self.row_count();
        self.sequences.extend(
            other.sequences.iter().map(|&sequence| create_span(row_offset + sequence.start, get_length(sequence))),
        );
        self.columns.iter_mut().zip(&other.columns).for_each(|(column, other_column)| column.extend(other_column));
        self.time_features.extend(&other.time_features);
        self.series_scales.0.iter_mut().zip(&other.series_scales.0).for_each(|(scales, other)| scales.extend(other));
    }

    /// Encodes each column as the standardised channels of its entry in `sensors`, in series units.
    pub fn standardize(&self, sensors: &[Sensor]) -> SequenceBatch {
        let channel_count = sensors.iter().map(Sensor::channel_count).sum();
        let mut values = vec![f32::NAN; self.row_count() * channel_count];
        for (index, ((sensor, channel_offset), column)) in with_channel_offsets(sensors).zip(&self.columns).enumerate()
        {
            for (sequence_index, sequence) in self.sequences.iter().enumerate() {
                let (scale, mut previous_reading) = (self.series_scales.get(index, sequence_index), f64::NAN);
                for row in *sequence {
                    let channels = &mut values[row * channel_count + channel_offset..][..sensor.channel_count()];
                    sensor.encode(column[row], previous_reading, scale, channels);
                    previous_reading = column[row];
                }
            }
        }
        SequenceBatch {
            channel_count,
            sequences: self.sequences.clone(),
            values,
            time_features: self.time_features.clone(),
        }
    }

    /// Applies `convert`, such as [`SeriesScale::to_pooled_value`], to the cells of a `[row][channel]` table whose
    /// series have their own scales.
    pub fn convert_units(&self, sensors: &[Sensor], table: &mut [f32], convert: fn(SeriesScale, f64) -> f64) {
        let channel_count = sensors.iter().map(Sensor::channel_count).sum();
        for ((_, channel), scales) in with_channel_offsets(sensors).zip(&self.series_scales.0) {
            for (&scale, rows) in scales.iter().zip(&self.sequences) {
                for row in table[rows.start * channel_count..rows.end * channel_count].chunks_exact_mut(channel_count) {
                    row[channel] = convert(scale, row[channel].into()) as f32;
                }
            }
        }
    }
}

/// Pairs each sensor with the index of its first channel.
pub fn with_channel_offsets(sensors: &[Sensor]) -> impl Iterator<Item = (&Sensor, usize)> {
    sensors.iter().scan(0, |offset, sensor| Some((sensor, std::mem::replace(offset, *offset + sensor.channel_count()))))
}

/// Returns the sensor of each channel.
pub fn sensors_by_channel(sensors: &[Sensor]) -> Vec<&Sensor> {
    sensors.iter().flat_map(|sensor| std::iter::repeat_n(sensor, sensor.channel_count())).collect()
}
