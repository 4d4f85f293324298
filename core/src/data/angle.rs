//! Detects circular quantities from their readings and their names.

use std::{
    f64::consts::{PI, TAU},
    ops::Range,
};

/// A column name that contains one of these suggests an angle.
const NAME_SUBSTRINGS: &str = "direction winddir wind_dir wdir azimut heading bearing richtung richting direcci direção \
    direcao direzione riktning retning suunta kierunek";
/// A column name suggests an angle if one of these is a whole word in it.
const NAME_WORDS: &str = "wd mwd dir";
const LONGITUDE_WORDS: &str = "lon lng longitude";
/// The conventional ranges of an angle, in order of preference.
const RANGES: [AngleRange; 4] = [
    AngleRange { min: 0.0, period: 360.0 },
    AngleRange { min: -180.0, period: 360.0 },
    AngleRange { min: 0.0, period: TAU },
    AngleRange { min: -PI, period: TAU },
];
/// A rounded angle may exceed its range by this much.
pub(super) const RANGE_TOLERANCE: f64 = 1e-3;
/// The sizes of jumps between consecutive readings, in periods.
const WRAP_JUMP: Range<f64> = 0.75..2.0;
const HALF_TURN_JUMP: Range<f64> = 0.375..0.625;
/// The maximum number of distinct codes in a column of directions.
const MAX_CODE_COUNT: usize = 2;
/// The minimum number of readings in each of the two twelfths of a circle that meet at its wrap.
const MIN_END_COUNT: usize = 5;

pub(super) struct AngleRange {
    pub min: f64,
    pub period: f64,
}

/// The readings of a column that may be an angle.
pub(super) struct AngleEvidence<'a> {
    /// The readings in ascending order. There is at least one.
    pub sorted: &'a [f64],
    /// The readings in time order, with NaN after each sequence.
    pub chronological: &'a [f64],
}

impl AngleEvidence<'_> {
    fn get_bounds(&self) -> [f64; 2] {
        [self.sorted[0], self.sorted[self.sorted.len() - 1]]
    }

    /// Finds a range that contains the readings, if they wrap around it or `column_name` suggests degrees.
    pub fn detect_range(&self, column_name: &str) -> Option<AngleRange> {
        let [lowest, highest] = self.get_bounds();
        let is_degrees = (is_angle_name(column_name) || self.are_compass_points()) && highest - lowest > 180.0;
        RANGES.into_iter().find(|&AngleRange { min, period }| {
            (lowest >= min - RANGE_TOLERANCE && highest <= min + period + RANGE_TOLERANCE)
                && (self.wraps_around(period)
                    || period == 360.0 && (is_degrees || self.fills_circle(min) || min < 0.0 && self.crosses_wrap()))
        })
    }

    /// Yields the pairs of consecutive readings whose distance, in periods, is in `size_range`.
    fn find_jumps(&self, period: f64, size_range: Range<f64>) -> impl Iterator<Item = &[f64; 2]> {
        let pairs = self.chronological.array_windows();
        pairs.filter(move |[previous, next]| size_range.contains(&((previous - next).abs() / period)))
    }

    /// Returns whether the readings jump between the two ends of a range of length `period`, with varying endpoints,
    /// more often than they jump by half a period.
    pub fn wraps_around(&self, period: f64) -> bool {
        let find_jumps = |size_range| self.find_jumps(period, size_range);
        let has_varying_endpoint = |select_endpoint: fn(f64, f64) -> f64| {
            let mut endpoints = find_jumps(WRAP_JUMP).map(|&[previous, next]| select_endpoint(previous, next));
            endpoints.next().is_some_and(|first| endpoints.any(|endpoint| endpoint != first))
        };
        // A steady rotation may wrap at the same values each time, but then it visits every octant in small steps.
        let is_steady_rotation =
            || self.count_octants(period) >= 8 && find_jumps(0.25..WRAP_JUMP.start).next().is_none();
        let [lowest, highest] = self.get_bounds();
        highest - lowest > 0.9 * period
            && find_jumps(WRAP_JUMP).count() > find_jumps(HALF_TURN_JUMP).count()
            && (has_varying_endpoint(f64::min) && has_varying_endpoint(f64::max) || is_steady_rotation())
    }

    fn count_octants(&self, period: f64) -> usize {
        self.sorted.chunk_by(|a, b| (8.0 * a / period).floor() == (8.0 * b / period).floor()).count()
    }

    /// Returns whether noisy readings cover every direction, and are about equally dense up to both ends of the 360
    /// degrees from `min`. Any other quantity thins out, or piles up at a limit.
    fn fills_circle(&self, min: f64) -> bool {
        // The ends themselves are excluded, because 0 may also be a code for calm.
        let count_within = |range: Range<f64>| {
            self.sorted.partition_point(|&value| value < min + range.end)
                - self.sorted.partition_point(|&value| value <= min + range.start)
        };
        let [low_count, high_count] = [count_within(0.0..30.0), count_within(330.0..360.0)];
        let [lowest, highest] = self.get_bounds();
        let max_margin = 10.0_f64.min(3.0 + 100.0 / low_count.min(high_count) as f64);
        low_count.min(high_count) >= MIN_END_COUNT
            && low_count.max(high_count) <= 3 * low_count.min(high_count)
            && 2 * count_within(0.0..360.0) > self.sorted.len()
            && lowest <= min + max_margin
            && highest >= min + 360.0 - max_margin
            && self.count_octants(360.0) >= 8
            && 10 * self.find_jumps(360.0, WRAP_JUMP).count() >= low_count.min(high_count)
    }

    /// Returns whether a smooth track crosses the wrap, as a longitude does at the date line.
    fn crosses_wrap(&self) -> bool {
        let distinct_count = self.sorted.chunk_by(|a, b| a == b).take(20).count();
        distinct_count == 20
            && self.find_jumps(360.0, 0.95..1.01).next().is_some()
            && self.find_jumps(360.0, 0.1..0.9).next().is_none()
    }

    /// Returns whether the readings are three or more of the sixteen points of the compass.
    fn are_compass_points(&self) -> bool {
        self.sorted.iter().all(|value| value % 22.5 == 0.0 && (0.0..360.0).contains(value))
            && self.sorted.chunk_by(|a, b| a == b).count() >= 3
    }
}

/// Returns the values above 360 of a column whose other values could be degrees, if they are few enough to be codes.
pub(super) fn list_code_candidates(values: &[f64]) -> Vec<f64> {
    let mut codes = vec![];
    for &value in values.iter().filter(|value| !value.is_nan()) {
        if value > 360.0 + RANGE_TOLERANCE && !codes.contains(&value) {
            codes.push(value);
        }
        if value < 0.0 || codes.len() > MAX_CODE_COUNT {
            return vec![];
        }
    }
    if codes.iter().all(|code| code.fract() == 0.0) { codes } else { vec![] }
}

fn has_word(column_name: &str, words: &str) -> bool {
    let is_listed = |word: &str| words.split(' ').any(|other| other.eq_ignore_ascii_case(word));
    column_name.split(|character: char| !character.is_alphabetic()).any(is_listed)
}

fn is_angle_name(column_name: &str) -> bool {
    let name = column_name.to_lowercase();
    NAME_SUBSTRINGS.split(' ').any(|substring| name.contains(substring))
        || has_word(column_name, NAME_WORDS)
        || is_longitude_name(column_name)
}

/// `long` is a longitude only as the whole name, unlike in `long wave`.
pub(super) fn is_longitude_name(column_name: &str) -> bool {
    has_word(column_name, LONGITUDE_WORDS) || column_name.eq_ignore_ascii_case("long")
}
