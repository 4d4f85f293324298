//! Sums and means over calendar periods, with intervals.

mod periods;
mod statistics;

use serde::Deserialize;

use self::{periods::split_into_periods, statistics::SensorAggregator};
use super::{
    calibration::{CalibrationGoal, CalibrationRequest, REFERENCE_COVERAGE},
    estimates::GapEstimates,
    model_source::{PreparedModel, align_frame, build_grid},
    options::FitTarget,
    summary::create_summary,
};
use crate::{
    data::{AggregateColumn, Aggregates, Frame, Summary},
    error::Result,
    model::{ImputeRequest, Model},
    options::{RunOptions, apply_invalid_rules, check_probability, reject_option},
    runtime::{Progress, TaskContext},
};
use gapweave_compute::parallel;

/// The statistic of a period. Under either, a counter gives its increase, and an angle its circular mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    /// The sum of the period's values
    Sum,
    /// The mean of the period's values
    Mean,
}

/// The options of aggregation.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(deny_unknown_fields)]
pub struct AggregateOptions {
    /// The length of each period, such as 1h, 1d, 1w, 1mo or 1y, or `all`
    #[cfg_attr(feature = "clap", arg(long, value_name = "PERIOD"))]
    pub every: String,
    /// The statistic of each period; a counter gives its increase, and an angle its circular mean
    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    pub statistic: Statistic,
    /// The coverage of the intervals [default: 0.9]
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    #[serde(default)]
    pub intervals: Option<f64>,
}

/// Fills the gaps of `frame` with their means, and aggregates each period of each series. Without a `model`, it fits
/// one on `frame` first. A rejected reading is estimated like a missing one.
pub async fn aggregate(
    frame: &Frame,
    model: Option<&Model>,
    options: &AggregateOptions,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Aggregates, Summary)> {
    check_probability(options.intervals)?;
    if model.is_some_and(|model| !model.has_intervals()) {
        return Err(reject_option("model", "aggregation if it has the paper preset, which has no backtest"));
    }
    let frame = &*apply_invalid_rules(frame, &run.invalid)?;
    let grid = build_grid(frame, model, run)?;
    let periods = split_into_periods(frame, &grid, &options.every)?;
    TaskContext::run(run, on_progress, async |context| {
        let mut aligned = align_frame(frame, grid.clone(), model, run)?;
        let mut summary = create_summary(&aligned, context.devices.get_used_device());
        let is_requested = &vec![true; grid.slots.len()];
        let is_complete = aligned
            .column_indices
            .iter()
            .zip(&aligned.readings)
            .all(|(column, readings)| column.is_none() || readings.iter().all(|reading| !reading.is_nan()));
        let (mut prepared, mut estimates) = (None, None);
        if !is_complete {
            let impute = ImputeRequest::default();
            let request = CalibrationRequest { goal: CalibrationGoal::Totals, impute, is_requested };
            let target = FitTarget::Fill(impute.method);
            let prepared = prepared.insert(PreparedModel::new(model, &mut aligned, target, request, context).await?);
            estimates = Some(GapEstimates::compute(prepared, &aligned, is_requested, impute, context).await?);
            prepared.describe(&mut summary);
        }
        let aggregator = SensorAggregator {
            aligned: &aligned,
            estimates: estimates.as_ref(),
            periods: &periods,
            statistic: options.statistic,
            coverage: options.intervals.unwrap_or(REFERENCE_COVERAGE),
            seed: run.seed,
        };
        let columns = parallel::map(summary.columns.iter_mut().enumerate(), |(column_index, summary)| {
            Some(aggregator.aggregate_sensor(aligned.find_sensor(column_index)?, summary))
        });
        let columns: Vec<AggregateColumn> = columns.into_iter().flatten().collect();
        summary.device = context.devices.get_used_device();
        Ok((Aggregates { periods: periods.iter().map(|period| period.row).collect(), columns }, summary))
    })
    .await
}
