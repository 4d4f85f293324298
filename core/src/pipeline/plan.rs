//! The values of the actions in the rows of a forecast.

use std::str::FromStr;

use crate::{
    data::{Column, Frame, RowRef, TimeKind, TimeValue},
    error::{Error, Result},
    limits::MAX_STEP_COUNT,
};
use gapweave_compute::sort;
use serde::Deserialize;

use super::aligned::AlignedFrame;

/// A planned value may lie outside the training range by this fraction of that range.
const MAX_EXTRAPOLATION: f64 = 0.5;

/// The future values of some actions. An action keeps its last value until the plan gives another.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The actions that the plan sets.
    pub actions: Vec<PlannedAction>,
    /// The start time of each value. Without times, the values are those of consecutive rows.
    #[serde(skip)]
    times: Option<(TimeKind, Vec<TimeValue>)>,
}

/// The future values of one action.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(deny_unknown_fields)]
pub struct PlannedAction {
    /// The action's column.
    pub column: String,
    /// Its values in order. NaN keeps the previous value.
    pub values: Vec<f64>,
}

impl Plan {
    /// Creates a plan from a table of actions. Unless `has_times`, its rows are the forecast's rows in order.
    pub fn from_frame(frame: &Frame, has_times: bool) -> Result<Self> {
        if frame.series_count() > 1 {
            let message =
                format!("the plan has {} series, expected 1; a plan applies to all series", frame.series_count());
            return Err(Error::invalid_table(message).with_option("plan"));
        }
        let mut order: Vec<_> = (0..frame.times.len()).collect();
        sort::sort_by_key(&mut order, |&row| frame.times[row]);
        let to_action = |column: &Column| PlannedAction {
            column: column.name.clone(),
            values: order.iter().map(|&row| column.values[row]).collect(),
        };
        let times = has_times.then(|| (frame.time_kind, order.iter().map(|&row| frame.times[row]).collect()));
        Ok(Self { actions: frame.columns.iter().map(to_action).collect(), times })
    }

    /// Writes the plan into `rows` of `aligned`, which are `step_count` consecutive rows for each series.
    pub(super) fn apply(&self, aligned: &mut AlignedFrame, rows: &[RowRef], step_count: usize) -> Result<()> {
        for action in &self.actions {
            let result = self.apply_action(action, aligned, rows, step_count);
            result.map_err(|error| error.with_option("plan").with_column(&action.column))?;
        }
        Ok(())
    }

    fn apply_action(
        &self,
        action: &PlannedAction,
        aligned: &mut AlignedFrame,
        rows: &[RowRef],
        step_count: usize,
    ) -> Result<()> {
        let (PlannedAction { column, values }, reject) =
            (action, |message: String| Err(Error::invalid_option(message)));
        let sensor_index = aligned.find_sensor(aligned.frame.find_column(column)?);
        let Some((index, [min, max])) =
            sensor_index.and_then(|index| Some((index, aligned.schema.sensors[index].training_range?)))
        else {
            return reject(format!("{column:?} is not one of the model's actions; train with it among --actions"));
        };
        if let Some(value) =
            values.iter().find(|&&value| (value - value.clamp(min, max)).abs() > MAX_EXTRAPOLATION * (max - min))
        {
            return reject(format!(
                "the plan sets {column:?} to {value}, and the model was trained only on {min} to {max}"
            ));
        }
        let (sensor, readings) = (&mut aligned.schema.sensors[index], &mut aligned.readings[index]);
        let plan_decimals = Column::new(String::new(), values.clone()).decimals;
        sensor.decimals = sensor.decimals.zip(plan_decimals).map(|(a, b)| a.max(b));
        for series_rows in rows.chunks(step_count) {
            let (mut used_count, mut current_value) = (0, f64::NAN);
            for (step, &row) in series_rows.iter().enumerate() {
                let started_count = match &self.times {
                    None => values.len().min(step + 1),
                    Some((time_kind, times)) if *time_kind == aligned.grid.time_kind => {
                        let row_time = aligned.grid.resolve_row(aligned.frame, row).time;
                        times.partition_point(|&time| time <= row_time)
                    }
                    Some(_) => 0,
                };
                current_value = values[used_count..started_count]
                    .iter()
                    .copied()
                    .rfind(|value| !value.is_nan())
                    .unwrap_or(current_value);
                used_count = started_count;
                if current_value.is_nan() {
                    continue;
                }
                if !readings[row.get_slot()].is_nan() {
                    return reject(format!("the table's last rows already give {column:?}; remove them or the plan"));
                }
                readings[row.get_slot()] = current_value;
            }
            if current_value.is_nan() {
                return reject(format!("the plan has no value of {column:?} for the times of the forecast"));
            }
        }
        Ok(())
    }
}

impl FromStr for Plan {
    type Err = &'static str;

    /// Parses text such as `heater=1x6,0;fan=2`, in which `1x6` is the value 1 for six rows.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const USAGE: &str = "expected a plan such as heater=1 or 'heater=1x6,0;fan=2', or the name of a file";
        let parse_action = |text: &str| {
            let ((column, runs), mut values) = (text.rsplit_once('=').ok_or(USAGE)?, vec![]);
            for run in runs.split(',') {
                let (value, count) = run.split_once(['x', 'X']).unwrap_or((run, "1"));
                let value =
                    fast_float2::parse(value.trim()).ok().filter(|value: &f64| value.is_finite()).ok_or(USAGE)?;
                let count: usize = count.trim().parse().or(Err(USAGE))?;
                values.extend(std::iter::repeat_n(value, count.min(MAX_STEP_COUNT - values.len())));
            }
            Ok(PlannedAction { column: column.trim().into(), values })
        };
        Ok(Self { actions: text.split(';').map(parse_action).collect::<Result<_, _>>()?, times: None })
    }
}
