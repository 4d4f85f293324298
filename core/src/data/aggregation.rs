//! Reduces the readings that share a time step to one value.

use std::f64::consts::TAU;

use super::kind::Kind;

/// Below this length of the summed unit vectors, the angles cancel and have no circular mean.
const MIN_RESULTANT_LENGTH: f64 = 1e-9;

/// The reduction that combines the readings of one time step.
#[derive(Clone, Copy)]
pub enum Aggregation {
    /// The arithmetic mean.
    Mean,
    /// The latest reading, for a quantity whose mean may not be a valid value.
    Last,
    /// The circular mean, in `min..min + period`.
    Circular {
        /// The lower end of the angle's range.
        min: f64,
        /// The length of one full turn.
        period: f64,
    },
}

impl Aggregation {
    /// Returns the aggregation for a sensor of the given `kind`.
    pub fn for_kind(kind: &Kind) -> Self {
        match *kind {
            Kind::Continuous | Kind::Constant => Self::Mean,
            Kind::Levels(_) | Kind::Counter => Self::Last,
            Kind::Angle { min, period } => Self::Circular { min, period },
        }
    }

    /// Reduces `readings`, which are in time order. Returns NaN if there are none, and their exact value if all are
    /// equal.
    pub fn reduce(self, readings: impl DoubleEndedIterator<Item = f64> + Clone) -> f64 {
        let last = readings.clone().next_back().unwrap_or(f64::NAN);
        match self {
            Self::Last => last,
            _ if readings.clone().all(|reading| reading == last) => last,
            Self::Mean => {
                readings.zip(1_u32..).fold(0.0, |mean, (value, count)| mean + (value - mean) / f64::from(count))
            }
            Self::Circular { min, period } => compute_circular_mean(readings, min, period).unwrap_or(last),
        }
    }
}

/// Returns the circular mean in `min..min + period`, or `None` if the angles cancel.
fn compute_circular_mean(angles: impl Iterator<Item = f64>, min: f64, period: f64) -> Option<f64> {
    let (mut sine_sum, mut cosine_sum) = (0.0_f64, 0.0);
    for angle in angles {
        let (sine, cosine) = (TAU * angle / period).sin_cos();
        sine_sum += sine;
        cosine_sum += cosine;
    }
    if sine_sum.hypot(cosine_sum) < MIN_RESULTANT_LENGTH {
        return None;
    }
    // Rounding maps -1e-17 to 0, which would otherwise wrap to the upper end of the range.
    let mean = (1e9 * sine_sum.atan2(cosine_sum) * period / TAU).round() / 1e9;
    Some(min + (mean - min).rem_euclid(period))
}
