//! Detects the kind of quantity in a column from its readings and its name.

use std::f64::consts::TAU;

use serde::Deserialize;

use super::angle::{AngleEvidence, AngleRange, RANGE_TOLERANCE, is_longitude_name, list_code_candidates};
use gapweave_compute::{Span, sort};

/// A column with more distinct values than this is not detected as [`Kind::Levels`].
const MAX_LEVEL_COUNT: usize = 12;
/// [`Kind::Levels`] requires this mean number of readings per distinct value, unless the values are 0 and 1.
const MIN_READINGS_PER_LEVEL: usize = 10;
/// The minimum number of readings for a column of 0 and 1 to be [`Kind::Levels`].
const MIN_BINARY_READING_COUNT: usize = 4;
/// A counter requires this many increases for each run between resets.
const MIN_INCREASES_PER_COUNTER_RUN: usize = 5;

/// A column kind that the user can set. Its parameters are inferred from the readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum KindName {
    /// A real-valued quantity.
    Continuous,
    /// A quantity that takes only the values that occur in the column.
    Levels,
    /// A circular quantity, in degrees or radians.
    Angle,
    /// A cumulative quantity that never decreases, except at resets.
    Counter,
}

/// The kind of quantity in a column, with its parameters.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A real-valued quantity.
    Continuous,
    /// A quantity that is constant within each sequence.
    Constant,
    /// A quantity that takes only these values, which are in ascending order.
    Levels(Vec<f64>),
    /// A circular quantity that wraps from `min + period` to `min`. Models receive its sine and cosine.
    Angle {
        /// The lower end of the range.
        min: f64,
        /// The length of one full turn.
        period: f64,
    },
    /// A cumulative quantity that never decreases, except at resets. Models receive its increments.
    Counter,
}

/// A column's readings, in the two orders that kind detection needs.
pub(super) struct ColumnStatistics {
    /// The readings in ascending order. There is at least one.
    pub sorted: Vec<f64>,
    /// The readings in time order, with NaN after each sequence.
    chronological: Vec<f64>,
    /// The number of decreases between adjacent rows.
    adjacent_decrease_count: usize,
    /// Whether each of them is to less than half the value.
    has_only_adjacent_resets: bool,
}

impl ColumnStatistics {
    /// Collects the readings of `column`, or returns `None` if it has none.
    pub(super) fn new(column: &[f64], sequences: &[Span]) -> Option<Self> {
        let mut chronological = vec![];
        for &sequence in sequences {
            chronological.extend(column[sequence].iter().filter(|value| !value.is_nan()).chain([&f64::NAN]));
        }
        let mut sorted: Vec<_> = chronological.iter().copied().filter(|value: &f64| !value.is_nan()).collect();
        sort::sort_floats(&mut sorted);
        let mut decreases = (sequences.iter().flat_map(|&sequence| column[sequence].array_windows()))
            .filter(|[previous, next]| next < previous);
        let adjacent_decrease_count = decreases.clone().count();
        let has_only_adjacent_resets = decreases.all(is_reset);
        (!sorted.is_empty()).then_some(Self {
            sorted,
            chronological,
            adjacent_decrease_count,
            has_only_adjacent_resets,
        })
    }

    /// Returns the minimum reading.
    pub(super) fn min(&self) -> f64 {
        self.sorted[0]
    }

    /// Returns the maximum reading.
    pub(super) fn max(&self) -> f64 {
        self.sorted[self.sorted.len() - 1]
    }

    /// Detects the kind of the column.
    pub(super) fn detect_kind(&self, column_name: &str) -> Kind {
        let detect_angle = || self.get_angle_evidence().detect_range(column_name);
        // A longitude that rises through 360 resembles a counter with a reset.
        let is_longitude = || is_longitude_name(column_name) && detect_angle().is_some();
        if self.is_constant() {
            Kind::Constant
        } else if self.is_counter() && !is_longitude() {
            Kind::Counter
        } else if let Some(AngleRange { min, period }) = detect_angle() {
            Kind::Angle { min, period }
        } else if !find_angle_codes(column_name, &self.chronological).is_empty() {
            Kind::Angle { min: 0.0, period: 360.0 }
        } else if self.is_discrete() {
            self.resolve_kind(KindName::Levels)
        } else {
            Kind::Continuous
        }
    }

    /// Infers the parameters of the kind `kind_name`.
    pub(super) fn resolve_kind(&self, kind_name: KindName) -> Kind {
        match kind_name {
            KindName::Continuous => Kind::Continuous,
            KindName::Counter => Kind::Counter,
            KindName::Levels => Kind::Levels(self.iter_distinct_values().collect()),
            KindName::Angle => {
                let is_radians =
                    self.max() - self.min() <= TAU + RANGE_TOLERANCE && self.get_angle_evidence().wraps_around(TAU);
                let period = if is_radians { TAU } else { 360.0 };
                Kind::Angle { min: if self.min() < 0.0 { -0.5 * period } else { 0.0 }, period }
            }
        }
    }

    /// Pairs each reading with the next one of the same sequence.
    fn iter_consecutive_pairs(&self) -> impl Iterator<Item = &[f64; 2]> + Clone {
        self.chronological.array_windows().filter(|[previous, next]| !previous.is_nan() && !next.is_nan())
    }

    fn iter_distinct_values(&self) -> impl Iterator<Item = f64> {
        self.sorted.chunk_by(|a, b| a == b).map(|run| run[0])
    }

    fn is_constant(&self) -> bool {
        let mut pairs = self.iter_consecutive_pairs().peekable();
        self.min() == self.max() || pairs.peek().is_some() && pairs.all(|[previous, next]| previous == next)
    }

    fn is_discrete(&self) -> bool {
        let reading_count = self.sorted.len();
        let level_count = self.iter_distinct_values().take(MAX_LEVEL_COUNT + 1).count();
        let is_binary = level_count == 2 && self.min() == 0.0 && self.max() == 1.0;
        is_binary && reading_count >= MIN_BINARY_READING_COUNT
            || level_count <= MAX_LEVEL_COUNT && reading_count >= MIN_READINGS_PER_LEVEL * level_count
    }

    /// Returns whether increases far outnumber decreases, and every decrease is a reset. A counter that has reset
    /// repeatedly between adjacent rows may have any value after a gap.
    fn is_counter(&self) -> bool {
        let increase_count = self.iter_consecutive_pairs().filter(|[previous, next]| next > previous).count();
        let mut decreases = self.iter_consecutive_pairs().filter(|[previous, next]| next < previous);
        let reset_count = decreases.clone().count();
        increase_count >= MIN_INCREASES_PER_COUNTER_RUN * (reset_count + 1)
            && (reset_count == 0 || self.min() >= 0.0)
            && (self.adjacent_decrease_count >= 2 && self.has_only_adjacent_resets || decreases.all(is_reset))
    }

    fn get_angle_evidence(&self) -> AngleEvidence<'_> {
        AngleEvidence { sorted: &self.sorted, chronological: &self.chronological }
    }
}

fn is_reset([previous, next]: &[f64; 2]) -> bool {
    *next < 0.5 * previous
}

/// Returns the values above 360, such as 990 for a variable wind, of a column whose other `readings` are directions.
pub fn find_angle_codes(column_name: &str, readings: &[f64]) -> Vec<f64> {
    let codes = list_code_candidates(readings);
    let is_direction = || {
        let directions: Vec<_> = readings.iter().copied().filter(|value| !codes.contains(value)).collect();
        let statistics = ColumnStatistics::new(&directions, &[Span { start: 0, end: directions.len() }]);
        statistics
            .is_some_and(|statistics| matches!(statistics.detect_kind(column_name), Kind::Angle { period: 360.0, .. }))
    };
    if !codes.is_empty() && is_direction() { codes } else { vec![] }
}
