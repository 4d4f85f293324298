//! Adapts a model's intervals and error figures to the table at hand, by replaying that table's own gaps on readings
//! whose values are known. `docs/models.md` explains when each replay runs.

mod extrapolation;
mod factors;
mod masks;
mod metrics;
mod replay;
mod rescale;
mod residuals;
mod sampling_pattern;

pub use metrics::summarize_accuracy;
pub use residuals::{CellDistribution, ResidualPool};

use self::{
    extrapolation::Extrapolation,
    factors::{BandReport, fit_band},
    masks::{MaskPlan, ReplayBudget},
    replay::{Replay, Replayer},
    sampling_pattern::SamplingPattern,
};
use super::{aligned::AlignedFrame, fit_rows::FitRows};
use crate::{
    data::{CellEstimate, GapClass, Kind, Sensor, is_short_table},
    ensemble::IntervalMultipliers,
    error::Result,
    model::{ImputeRequest, Model},
    models::registry::Method,
    runtime::{LocalBoxFuture, Stage, TaskContext},
};
use gapweave_compute::parallel;

/// The coverage at which widths are compared and corrected, and its half-width under a standard normal distribution.
pub const REFERENCE_COVERAGE: f64 = 0.9;
pub const REFERENCE_Z_SCORE: f64 = 1.645;
/// The backtest of a fit has gaps of up to this many rows. A longer gap is long.
const MAX_SHORT_GAP_LENGTH: usize = 128;
/// A shorter table is not replayed.
const MIN_REPLAY_ROW_COUNT: usize = 200;
/// A skewed sensor with this many missing cells gets the total of its fills checked.
const MIN_CHECKED_TOTAL_CELL_COUNT: usize = 200;
/// If a saved model's intervals need this factor, its sensors may have been recalibrated or replaced.
const RESCALING_FACTOR: f64 = 1.5;

const LONG_GAP_BUDGET: ReplayBudget = ReplayBudget { sufficient_gap_count: 400, ..ReplayBudget::new(4_000_000, 5) };
const TOTALS_BUDGET: ReplayBudget = ReplayBudget::new(2_000_000, 10);
const REFIT_BUDGET: ReplayBudget = ReplayBudget::new(250_000, 4);
const CHECK_BUDGET: ReplayBudget = ReplayBudget::new(200_000, 1);

/// What a task needs of the distribution of its errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CalibrationGoal {
    /// The model's stored intervals, with no replay.
    Stored,
    /// An interval for each cell.
    Intervals,
    /// Also each cell's mean, and the correlation of the errors in time.
    Totals,
}

#[derive(Clone, Copy)]
pub struct CalibrationRequest<'a> {
    pub goal: CalibrationGoal,
    pub impute: ImputeRequest,
    /// The slots that the task returns.
    pub is_requested: &'a [bool],
}

/// The estimate of one missing cell.
#[derive(Clone, Copy)]
pub struct MissingCell {
    pub estimate: CellEstimate,
    pub gap_class: GapClass,
    /// Whether the cell is unlike any that was tested, so that its interval is widened.
    pub is_extrapolated: bool,
}

/// Separate values for short and for long gaps.
#[derive(Clone, Copy, Default)]
struct ByBand<T> {
    short: T,
    long: T,
}

impl<T> ByBand<T> {
    fn get(&self, gap_class: GapClass) -> &T {
        if is_long(gap_class) { &self.long } else { &self.short }
    }
}

fn is_long(gap_class: GapClass) -> bool {
    !gap_class.is_forecast() && usize::from(gap_class.length) > MAX_SHORT_GAP_LENGTH
}

pub struct TableCalibration {
    /// The model's multipliers at [`REFERENCE_COVERAGE`].
    pub multipliers: IntervalMultipliers,
    pub sensors: Vec<SensorCalibration>,
    /// Whether the model was fitted on another table.
    is_model_saved: bool,
}

pub struct SensorCalibration {
    bands: ByBand<BandReport>,
    extrapolation: Extrapolation,
    pub residuals: Option<ResidualPool>,
    pub is_rescaled: bool,
}

impl TableCalibration {
    /// Returns `None` for a model without intervals. `fit_rows` is set if `model` was fitted on `aligned`; otherwise
    /// the scalers of `aligned` may be adapted.
    pub fn measure<'a>(
        model: &'a Model,
        fit_rows: Option<&'a FitRows>,
        aligned: &'a mut AlignedFrame<'_>,
        request: CalibrationRequest<'a>,
        context: &'a mut TaskContext<'_>,
    ) -> LocalBoxFuture<'a, Result<Option<Self>>> {
        Box::pin(async move {
            let Some(report) = model.get_report(request.impute.method) else { return Ok(None) };
            let multipliers = report.calibration.compute_multipliers(REFERENCE_COVERAGE);
            let patterns = parallel::map(&aligned.readings, |readings| {
                SamplingPattern::measure(readings, &aligned.grid.sequences, request.is_requested)
            });
            let is_model_saved = fit_rows.is_none();
            let can_replay =
                request.goal != CalibrationGoal::Stored && aligned.grid.slots.len() >= MIN_REPLAY_ROW_COUNT;
            // The networks memorise the few events of an intermittent sensor, so a replay would misjudge its totals.
            let has_trained_networks = fit_rows.is_some_and(|rows| !rows.trained.is_empty());
            if can_replay
                && has_trained_networks
                && request.goal == CalibrationGoal::Totals
                && request.impute.method == Method::Auto
            {
                for (sensor, readings) in aligned.schema.sensors.iter_mut().zip(&aligned.readings) {
                    sensor.skips_networks =
                        model.get_var_model().is_some() && sensor.is_intermittent(readings.iter().copied());
                }
            }
            let has_sparse_gaps = patterns.iter().any(|pattern| pattern.is_sparse && pattern.requested_count > 0);
            let is_short = !is_model_saved
                && model.get_var_model().is_some()
                && is_short_table(aligned.grid.slots.len(), aligned.schema.channel_count());
            let refits = has_sparse_gaps || is_short;
            let checks_total = |(sensor, pattern): (&Sensor, &SamplingPattern)| {
                is_skewed(sensor) && pattern.requested_count >= MIN_CHECKED_TOTAL_CELL_COUNT
            };
            let short_budget = match request.goal {
                _ if !can_replay => None,
                CalibrationGoal::Totals => Some(TOTALS_BUDGET),
                _ if refits => Some(REFIT_BUDGET),
                _ if is_model_saved || aligned.schema.sensors.iter().zip(&patterns).any(checks_total) => {
                    Some(CHECK_BUDGET)
                }
                _ => None,
            };
            let impute = ImputeRequest { includes_states: false, ..request.impute };
            let task_rng = context.rng.clone();
            let mut rng = context.rng.fork();
            let short_plan = short_budget.and_then(|budget| {
                MaskPlan::for_short_gaps(aligned, &patterns, request.is_requested, is_model_saved, budget, &mut rng)
            });
            let long_plan = can_replay
                .then(|| MaskPlan::for_long_gaps(aligned, &patterns, request.is_requested, LONG_GAP_BUDGET, &mut rng))
                .flatten();
            if short_plan.is_some() || long_plan.is_some() {
                context.begin_stage(Stage::BACKTEST)?;
            }

            let replayer = Replayer { model, fit_rows, impute };
            let mut short = replayer.run(aligned, short_plan.as_ref(), refits, &mut rng, context).await?;
            let fit_short_band = |short: &Replay, sensors: &[Sensor]| {
                let is_tested = |index: usize| {
                    is_model_saved || is_short || patterns[index].is_sparse || sensors[index].skips_networks
                };
                fit_band(short, sensors, &multipliers, is_short, &is_tested)
            };
            let mut short_reports = fit_short_band(&short, &aligned.schema.sensors);
            let mut rescaled = vec![];
            if let (true, Some(plan), Some(var)) = (is_model_saved, &short_plan, model.get_var_model())
                && short_reports.iter().any(|report| report.factor > RESCALING_FACTOR)
            {
                rescaled = rescale::rescale_sensors(var, aligned, &plan.passes[0]);
                if !rescaled.is_empty() {
                    short = replayer.run(aligned, Some(plan), false, &mut rng, context).await?;
                    short_reports = fit_short_band(&short, &aligned.schema.sensors);
                }
            }
            let skips_iterative = request.goal != CalibrationGoal::Totals;
            let replayer = Replayer { impute: ImputeRequest { skips_iterative, ..impute }, ..replayer };
            let long = replayer.run(aligned, long_plan.as_ref(), true, &mut rng, context).await?;
            // The task's own random sequence does not depend on the replays.
            context.rng = task_rng;
            let sensors = &aligned.schema.sensors;
            let long_reports = fit_band(&long, sensors, &multipliers, true, &|_| true);

            let tested_length = long_plan.filter(|_| long.has_cells()).map_or(0, |plan| plan.max_gap_length);
            let needs_residuals = |index: usize| {
                request.goal == CalibrationGoal::Totals || checks_total((&sensors[index], &patterns[index]))
            };
            let calibrations = parallel::map(0..sensors.len(), |index| {
                let bands = ByBand { short: short_reports[index], long: long_reports[index] };
                let cells = ByBand { short: &short.cells[index][..], long: &long.cells[index][..] };
                SensorCalibration {
                    extrapolation: Extrapolation::new(
                        aligned,
                        index,
                        &patterns[index],
                        is_model_saved,
                        tested_length,
                        cells.short,
                    ),
                    residuals: needs_residuals(index)
                        .then(|| ResidualPool::new(&sensors[index], index, cells, &bands, &multipliers))
                        .flatten(),
                    bands,
                    is_rescaled: rescaled.contains(&index),
                }
            });
            Ok(Some(Self { multipliers, sensors: calibrations, is_model_saved }))
        })
    }

    /// Corrects the scale of a `cell` that is `distance` rows from the nearest reading of its sensor.
    /// `series_gain` is the standard deviation of its series in pooled units.
    pub fn adjust_cell(&self, sensor_index: usize, cell: &mut MissingCell, distance: usize, series_gain: f64) {
        let SensorCalibration { bands, extrapolation, .. } = &self.sensors[sensor_index];
        let factor = bands.get(cell.gap_class).factor;
        if cell.gap_class.is_forecast() {
            // Interior gaps can show that a forecast's interval is too narrow, but not that it is too wide.
            cell.estimate.scale *= if self.is_model_saved { factor.max(1.0) } else { 1.0 };
            return;
        }
        extrapolation.widen(
            cell,
            factor,
            self.multipliers.get(sensor_index, cell.gap_class).into(),
            distance,
            series_gain,
        );
    }

    /// Returns the predictive distribution of `cell`.
    pub fn get_distribution(&self, sensor: &Sensor, sensor_index: usize, cell: &MissingCell) -> CellDistribution<'_> {
        let pool = self.sensors[sensor_index].residuals.as_ref();
        let pool = pool.filter(|_| !cell.is_extrapolated && !cell.gap_class.is_forecast());
        CellDistribution::new(sensor, &cell.estimate, self.multipliers.get(sensor_index, cell.gap_class), pool)
    }
}

/// Returns whether the median of a sensor's predictive distribution may be far from its mean.
fn is_skewed(sensor: &Sensor) -> bool {
    let rests_at_limit = [sensor.min, sensor.max].into_iter().flatten().any(|limit| limit.snap_tolerance > 0.0);
    sensor.kind == Kind::Continuous && (rests_at_limit || sensor.scaler.transform.is_some())
}
