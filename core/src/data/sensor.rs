//! A model's description of one column: its kind, its scaler and its limits.

use std::f64::consts::{SQRT_2, TAU};

use super::{
    aggregation::Aggregation,
    frame::Column,
    grid::Grid,
    kind::{ColumnStatistics, Kind, KindName},
    scaler::{AsinhTransform, RunningMoments, Scaler},
    series_scaling::{SeriesPrior, SeriesScale},
};
use gapweave_compute::Span;

/// The fraction of readings at an extreme value that indicates saturation.
const MIN_SATURATED_FRACTION: f64 = 0.01;
/// The fraction of readings at one limit that makes a sensor intermittent.
const INTERMITTENT_FRACTION: f64 = 0.75;

/// The encoding and the constraints of one modelled column.
#[derive(Clone, Debug, PartialEq)]
pub struct Sensor {
    /// The column's name.
    pub name: String,
    /// The column's index in the training table.
    pub(crate) column_index: usize,
    /// The kind of quantity.
    pub kind: Kind,
    /// The scaler of the readings or, for a counter, of its increments.
    pub(crate) scaler: Scaler,
    /// It is set if each series has its own level and scale. `scaler` then has no transform.
    pub(crate) series_prior: Option<SeriesPrior>,
    /// The lower limit of predictions.
    pub(crate) min: Option<Limit>,
    /// The upper limit of predictions.
    pub(crate) max: Option<Limit>,
    /// The number of decimal places to which predictions are rounded.
    pub(crate) decimals: Option<u8>,
    /// Whether the column is an action: a control input that the model conditions on and does not predict.
    pub is_action: bool,
    /// The minimum and the maximum of an action in the training data. It is `None` for other sensors.
    pub(crate) training_range: Option<[f64; 2]>,
    /// Whether the two levels are encoded as 0 and 1, and have a Bernoulli likelihood instead of a density.
    pub(crate) is_binary: bool,
    /// Whether one task imputes the sensor by the VAR model alone. A model's own schema never sets it.
    pub(crate) skips_networks: bool,
}

/// A value at which predictions are clamped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    /// The limit, in raw units.
    pub value: f64,
    /// A prediction within this distance becomes `value`. It is positive for a sensor that saturates at the limit, as a
    /// rain gauge does at zero.
    pub snap_tolerance: f64,
    /// Whether the user set the limit. Such a limit stays even if a reading violates it.
    pub is_user_set: bool,
}

impl Sensor {
    /// Fits a sensor to `column`, and returns it with the column's values by slot. Returns `None` if the column has no
    /// reading. Without a `kind_override`, the kind is detected.
    pub(crate) fn from_column(
        column: &Column,
        grid: &Grid,
        kind_override: Option<KindName>,
    ) -> Option<(Self, Vec<f64>)> {
        let select_kind = |statistics: &ColumnStatistics| match kind_override {
            Some(kind_name) => statistics.resolve_kind(kind_name),
            None => statistics.detect_kind(&column.name),
        };
        let mut slot_values = grid.aggregate(&column.values, Aggregation::Mean);
        let mut statistics = ColumnStatistics::new(&slot_values, &grid.sequences)?;
        let mut kind = select_kind(&statistics);
        // Averaging destroys discrete levels and the wrap-around of an angle, so the unaggregated values decide. The
        // means still identify a counter whose duplicate rows are out of order.
        if let Some(unaggregated) = grid.sort_unaggregated(&column.values) {
            kind = match (select_kind(&ColumnStatistics::new(&unaggregated.values, &unaggregated.sequences)?), kind) {
                (Kind::Continuous, Kind::Counter) => Kind::Counter,
                (unaggregated_kind, _) => unaggregated_kind,
            };
            slot_values = grid.aggregate(&column.values, Aggregation::for_kind(&kind));
            statistics = ColumnStatistics::new(&slot_values, &grid.sequences)?;
        }
        Some((Self::fit(&column.name, &slot_values, &grid.sequences, &statistics, kind), slot_values))
    }

    /// Fits the scaler and the limits of a sensor whose `kind` is known.
    fn fit(name: &str, column: &[f64], sequences: &[Span], statistics: &ColumnStatistics, kind: Kind) -> Self {
        let to_detected_limit = |value| Limit { value, snap_tolerance: 0.0, is_user_set: false };
        let is_non_negative = statistics.min() >= 0.0;
        let zero_limit = is_non_negative.then(|| to_detected_limit(0.0));
        let percentage_limit = (is_non_negative && statistics.max() == 100.0).then(|| to_detected_limit(100.0));
        let (runs, reading_count) = (statistics.sorted.chunk_by(|a, b| a == b), statistics.sorted.len());
        let (min, max) = match kind {
            Kind::Continuous => (
                detect_saturation(runs.clone(), reading_count).or(zero_limit),
                detect_saturation(runs.rev(), reading_count).or(percentage_limit),
            ),
            Kind::Counter => (zero_limit, None),
            _ => (None, None),
        };
        let scaler = match kind {
            Kind::Continuous => {
                Scaler::fit(column, AsinhTransform::select(column, sequences, [statistics.min(), statistics.max()]))
            }
            Kind::Counter => Scaler::fit(&compute_counter_rates(column, sequences), None),
            _ => Scaler::fit(column, None),
        };
        Self { kind, min, max, ..Self::from_scaler(name, scaler) }
    }

    /// Fits a sensor that is only standardised, as in the `paper` preset. Returns `None` if `column` has no reading.
    pub(crate) fn new_unconstrained(name: &str, column: &[f64]) -> Option<Self> {
        column.iter().any(|value| !value.is_nan()).then(|| Self::from_scaler(name, Scaler::fit(column, None)))
    }

    /// Creates a continuous sensor without limits.
    fn from_scaler(name: &str, scaler: Scaler) -> Self {
        Self {
            name: name.into(),
            column_index: 0,
            kind: Kind::Continuous,
            scaler,
            series_prior: None,
            min: None,
            max: None,
            decimals: None,
            is_action: false,
            training_range: None,
            is_binary: false,
            skips_networks: false,
        }
    }

    /// Fits the sensor of an action. Returns `None` if `column` is constant or has no reading.
    pub(crate) fn from_action_column(name: &str, column: &[f64]) -> Option<Self> {
        let [min, max] =
            [f64::min, f64::max].map(|select_extreme| column.iter().copied().fold(f64::NAN, select_extreme));
        (min < max).then(|| Self {
            is_action: true,
            training_range: Some([min, max]),
            ..Self::from_scaler(name, Scaler::fit(column, None))
        })
    }

    /// Converts the sensor to a binary one that encodes the level `low` as 0 and `high` as 1.
    pub(crate) fn into_binary(self, [low, high]: [f64; 2]) -> Self {
        let raw_std = if self.scaler.raw_std > 0.0 { self.scaler.raw_std } else { high - low };
        let scaler = Scaler { transform: None, mean: low, transformed_std: high - low, raw_std };
        Self { kind: Kind::Levels(vec![low, high]), scaler, min: None, max: None, is_binary: true, ..self }
    }

    /// Returns the aggregation of readings that share a time step. An action keeps its latest value.
    pub(crate) fn get_aggregation(&self) -> Aggregation {
        if self.is_action { Aggregation::Last } else { Aggregation::for_kind(&self.kind) }
    }

    /// Returns whether the likelihood is a density in the column's raw units, and therefore depends on those units.
    pub(crate) fn has_unit_density(&self) -> bool {
        self.is_predicted() && self.channel_count() == 1 && !self.is_binary
    }

    /// Returns whether a model assigns a likelihood to the sensor's readings.
    pub(crate) fn is_predicted(&self) -> bool {
        !self.is_action && self.kind != Kind::Constant
    }

    /// Returns whether most of `readings` are at one limit, as a rain gauge's are.
    pub(crate) fn is_intermittent(&self, readings: impl Iterator<Item = f64> + Clone) -> bool {
        let reading_count = readings.clone().filter(|reading| !reading.is_nan()).count();
        [self.min, self.max].into_iter().flatten().any(|limit| {
            let resting_count = readings.clone().filter(|&reading| reading == limit.value).count();
            resting_count as f64 > INTERMITTENT_FRACTION * reading_count as f64
        })
    }

    /// Removes the detected limits and levels that `column` violates. It may differ from the training data.
    pub(crate) fn adapt_to(&mut self, column: &[f64]) {
        let iter_readings = || column.iter().filter(|value| !value.is_nan());
        self.min = self.min.filter(|limit| limit.is_user_set || iter_readings().all(|&value| value >= limit.value));
        self.max = self.max.filter(|limit| limit.is_user_set || iter_readings().all(|&value| value <= limit.value));
        if matches!(&self.kind, Kind::Levels(levels) if iter_readings().any(|value| !levels.contains(value))) {
            self.kind = Kind::Continuous;
        }
    }

    /// Returns a placeholder for the first reading of a new series, which satisfies the sensor's constraints.
    pub(crate) fn initial_value(&self) -> f64 {
        match &self.kind {
            _ if let Some([min, _]) = self.training_range => min,
            Kind::Counter => 0.0,
            Kind::Levels(levels) => levels[0],
            Kind::Angle { min, .. } => *min,
            _ => self.round_value(self.scaler.inverse_transform(0.0)),
        }
    }

    /// Returns the z-score of a `reading` that has no density: zero for a constant's own value, and NaN otherwise. A
    /// counter's reading has no density after a gap or a decrease.
    pub(crate) fn get_degenerate_z_score(&self, reading: f64) -> f64 {
        if self.kind == Kind::Constant && reading == self.scaler.mean { 0.0 } else { f64::NAN }
    }

    /// Returns the number of model channels that encode the sensor.
    pub(crate) fn channel_count(&self) -> usize {
        if matches!(self.kind, Kind::Angle { .. }) { 2 } else { 1 }
    }

    /// Returns the quantity that the sensor's channel standardises: a counter's increment, or the reading.
    pub(crate) fn get_channel_value(&self, reading: f64, previous_reading: f64) -> f64 {
        match self.kind {
            Kind::Counter if reading >= previous_reading => reading - previous_reading,
            Kind::Counter => f64::NAN,
            _ => reading,
        }
    }

    /// Computes the moments of the channel's values in the `sequences` of one series.
    pub(crate) fn measure_series(&self, readings: &[f64], sequences: &[Span]) -> RunningMoments {
        let iter_values = |&rows: &Span| {
            let previous_readings = [f64::NAN].iter().chain(&readings[rows]);
            readings[rows]
                .iter()
                .zip(previous_readings)
                .map(|(&reading, &previous)| self.get_channel_value(reading, previous))
        };
        sequences.iter().flat_map(iter_values).collect()
    }

    /// Estimates the scale of a series whose channel values have `moments`.
    pub(crate) fn estimate_series_scale(&self, moments: RunningMoments) -> SeriesScale {
        self.series_prior.map_or(SeriesScale::POOLED, |prior| prior.estimate_scale(moments, &self.scaler))
    }

    /// Writes the `channels` of `reading` in the units of its series. Both it and the previous row's reading may be NaN.
    pub(crate) fn encode(&self, reading: f64, previous_reading: f64, scale: SeriesScale, channels: &mut [f32]) {
        match self.kind {
            Kind::Continuous | Kind::Levels(_) | Kind::Counter => {
                channels[0] =
                    scale.create_scaler(&self.scaler).standardize(self.get_channel_value(reading, previous_reading));
            }
            Kind::Constant => channels[0] = if reading.is_nan() { f32::NAN } else { 0.0 },
            Kind::Angle { period, .. } => {
                let (sine, cosine) = (TAU * reading / period).sin_cos();
                channels.copy_from_slice(&[sine, cosine].map(|component| (SQRT_2 * component) as f32));
            }
        }
    }

    /// Returns the cost, in raw standard deviations, of an error of one standardised unit at the value `standardized`.
    pub(crate) fn compute_loss_weight(&self, standardized: f32) -> f32 {
        match (&self.kind, self.scaler.transform) {
            (Kind::Constant, _) => 0.0,
            (Kind::Angle { .. }, _) => 0.5,
            (_, None) => 1.0,
            (_, Some(_)) => (self.scaler.inverse_derivative(standardized) / self.scaler.raw_std) as f32,
        }
    }

    /// Returns the signed error of `prediction` after clamping to the limits, in raw standard deviations. Both
    /// arguments are standardised.
    pub(crate) fn compute_normalized_error(&self, prediction: f32, target: f32) -> f32 {
        if self.kind != Kind::Continuous {
            return self.compute_loss_weight(target) * (prediction - target);
        }
        let [prediction, target] = [prediction, target].map(|value| self.scaler.inverse_transform(value.into()));
        let prediction = self.min.map_or(prediction, |limit| prediction.max(limit.value));
        let prediction = self.max.map_or(prediction, |limit| prediction.min(limit.value));
        ((prediction - target) / self.scaler.raw_std.max(f64::MIN_POSITIVE)) as f32
    }

    /// Returns `end - start`. For an angle, the difference follows the shorter arc.
    pub(crate) fn compute_difference(&self, start: f64, end: f64) -> f64 {
        match self.kind {
            Kind::Angle { period, .. } => end - start - period * ((end - start) / period).round(),
            _ => end - start,
        }
    }

    /// The standard deviation of the training readings or, for a counter, of their increments.
    pub fn std_dev(&self) -> f64 {
        self.scaler.raw_std
    }

    /// Formats the kind and the limits for a summary.
    pub fn describe(&self) -> String {
        let limits = [self.min, self.max].map(|limit| limit.map(|limit| limit.value));
        match (&self.kind, limits) {
            _ if self.is_action => "action".into(),
            (Kind::Constant, _) => "constant".into(),
            (Kind::Counter, _) => "counter".into(),
            (Kind::Angle { .. }, _) => "angle".into(),
            (Kind::Levels(levels), _) => format!("{} levels", levels.len()),
            (Kind::Continuous, [Some(min), Some(max)]) => format!("{min} to {max}"),
            (Kind::Continuous, [Some(min), None]) => format!("from {min}"),
            (Kind::Continuous, [None, Some(max)]) => format!("up to {max}"),
            (Kind::Continuous, [None, None]) => "continuous".into(),
        }
    }
}

/// Returns a limit at the extreme value if the sensor saturates there. `runs` yields the groups of equal readings,
/// starting from that extreme.
fn detect_saturation<'a>(mut runs: impl Iterator<Item = &'a [f64]>, reading_count: usize) -> Option<Limit> {
    let (extreme_run, adjacent_run) = (runs.next()?, runs.next()?);
    let reading_count = reading_count as f64;
    let min_count_for_size = (MIN_SATURATED_FRACTION * reading_count).max(10.0).min(0.3 * reading_count).max(3.0);
    // A coarsely quantised sensor also repeats its extreme value, but no more often than the adjacent value.
    let min_count = min_count_for_size.max(2.0 * adjacent_run.len() as f64);
    let snap_tolerance = 0.5 * (adjacent_run[0] - extreme_run[0]).abs();
    (extreme_run.len() as f64 >= min_count).then_some(Limit {
        value: extreme_run[0],
        snap_tolerance,
        is_user_set: false,
    })
}

/// Computes a counter's increment per row between each pair of consecutive readings, excluding resets.
fn compute_counter_rates(column: &[f64], sequences: &[Span]) -> Vec<f64> {
    let mut rates = vec![];
    for &sequence in sequences {
        let observed_rows: Vec<_> = sequence.into_iter().filter(|&row| !column[row].is_nan()).collect();
        let sequence_rates =
            observed_rows.array_windows().map(|&[start, end]| (column[end] - column[start]) / (end - start) as f64);
        rates.extend(sequence_rates.filter(|&rate| rate >= 0.0));
    }
    rates
}
