//! The columns and the time step that a model was trained on.

use crate::{
    error::{Error, Result},
    limits,
};
use gapweave_compute::sort;

use super::{Column, Frame, Grid, NANOS_PER_UNIT, Sensor, TimeFeatureSpec, TimeKind, TimeValue, add_steps};

/// From 2000-01-01 to 9999-01-01, so that every year has four digits.
const TEMPLATE_PERIOD: std::ops::Range<TimeValue> = 946_684_800 * NANOS_PER_UNIT..253_370_764_800 * NANOS_PER_UNIT;

/// The columns and the time step that a model expects.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    /// The modelled columns, in the model's channel order.
    pub sensors: Vec<Sensor>,
    /// Whether the times are timestamps or step numbers.
    pub time_kind: TimeKind,
    /// The time step, in billionths of a second or of a step number.
    pub step: u64,
    pub(crate) time_features: TimeFeatureSpec,
}

impl Schema {
    /// Builds the grid of `frame` at this schema's time step. Fails if the frame has another step.
    pub(crate) fn build_grid(&self, frame: &Frame) -> Result<Grid> {
        let grid = Grid::new(frame, Some((self.time_kind, self.step.into())))?;
        Ok(if self.time_features.has_time_delta { grid.without_padding() } else { grid })
    }

    /// Creates a frame of `row_count` rows for unconditional sampling, starting at step 0 or in the year 2000.
    ///
    /// Its columns are in the order of the training table, and hold a valid initial value for each sensor.
    pub fn create_template(&self, row_count: usize) -> Result<Frame> {
        let (time_kind, step) = (self.time_kind, TimeValue::from(self.step));
        let (start, max_row_count) = match time_kind {
            TimeKind::Steps => (0, limits::MAX_STEP_COUNT),
            TimeKind::Timestamps => {
                let step_count = (TEMPLATE_PERIOD.end - TEMPLATE_PERIOD.start) / step;
                (TEMPLATE_PERIOD.start, step_count.min(limits::MAX_STEP_COUNT as TimeValue) as usize)
            }
        };
        if !(1..=max_row_count).contains(&row_count) {
            let message = format!("--steps must be in 1..={max_row_count}, got {row_count}");
            return Err(Error::invalid_option(message).with_option("steps"));
        }
        limits::check_cell_count(row_count * self.sensors.len())?;
        let mut sensors: Vec<_> = self.sensors.iter().collect();
        sort::sort_by_key(&mut sensors, |sensor| sensor.column_index);
        let create_column = |sensor: &Sensor| Column::new(sensor.name.clone(), vec![sensor.initial_value(); row_count]);
        let times = (0..row_count as TimeValue).map(|row| add_steps(start, row, step, time_kind)).collect();
        let columns = sensors.into_iter().map(create_column).collect();
        Ok(Frame { time_kind, times, series: vec![], columns, step: None, local_time: Default::default() })
    }

    pub(crate) fn has_actions(&self) -> bool {
        self.sensors.iter().any(|sensor| sensor.is_action)
    }

    pub(crate) fn channel_count(&self) -> usize {
        self.sensors.iter().map(Sensor::channel_count).sum()
    }
}
