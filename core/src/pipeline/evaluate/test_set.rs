//! The series and columns that an evaluation tests on, and its metrics in standardised units.

use crate::{
    data::{Column, Frame, Grid, Kind, KindName, Output, Scaler, Sensor, find_name},
    error::{Error, Result},
    model::Model,
    options::RunOptions,
};
use gapweave_compute::{Span, get_length};

use super::{
    EvaluateOptions, Metrics,
    metrics::CellError,
    splits::{MIN_TEST_ROW_COUNT, mask_for_completion, mask_trajectories, split_into_windows},
};

pub struct TestSet {
    /// The tested columns, which vary and are in every model, followed by the models' actions, which are never masked.
    frame: Frame,
    pub series: Vec<Span>,
    pub trajectory: MaskedTask,
    pub completion: MaskedTask,
    /// For each tested column, its sensor, and the scaler of the training table or else of the column itself.
    pub sensors: Vec<(Sensor, Scaler)>,
}

/// The test set with one task's cells masked.
pub struct MaskedTask {
    pub frame: Frame,
    /// The masked cells, for an error message.
    description: &'static str,
}

impl TestSet {
    pub fn new(
        frame: &Frame,
        training: Option<&Frame>,
        models: &[(String, &Model)],
        options: &EvaluateOptions,
        run: &RunOptions,
    ) -> Result<Self> {
        for kind_override in &run.kinds {
            training.unwrap_or(frame).find_column(&kind_override.column).map_err(|error| error.with_option("kind"))?;
        }
        let get_readings = |column: &Column, grid: &Grid| aggregate_readings(column, grid, models, run);
        let (windows, series) =
            split_into_windows(frame, options.window, options.most_series.unwrap_or(usize::MAX), get_readings)?;
        let grid = Grid::new(&windows, None)?;
        let (mut columns, mut actions, mut sensors) = (vec![], vec![], vec![]);
        for column in &windows.columns {
            let model_sensors: Vec<_> = models.iter().map(|(_, model)| find_sensor(model, column)).collect();
            if model_sensors.iter().flatten().any(|sensor| sensor.is_action) {
                actions.push(column.clone());
                continue;
            }
            let training_column =
                training.and_then(|training| Some(&training.columns[training.find_column(&column.name).ok()?]));
            let scaler = Scaler::fit(&training_column.unwrap_or(column).values, None);
            if let Some((sensor, _)) = Sensor::from_column(column, &grid, find_kind_override(run, column))
                && sensor.kind != Kind::Constant
                && scaler.raw_std > 0.0
                && model_sensors.iter().all(Option::is_some)
            {
                columns.push(column.clone());
                sensors.push((sensor, scaler));
            }
        }
        if sensors.is_empty() {
            return Err(Error::invalid_table("no column both varies in the test rows and is in every model"));
        }
        if series.iter().all(|&rows| get_length(rows) < MIN_TEST_ROW_COUNT) {
            return Err(Error::invalid_table(format!(
                "the test split has no series of {MIN_TEST_ROW_COUNT} rows; use a longer table"
            )));
        }
        let append_actions = |mut frame: Frame| {
            frame.columns.extend(actions.iter().cloned());
            frame
        };
        let frame = Frame { columns, ..windows };
        let trajectory = MaskedTask {
            frame: append_actions(mask_trajectories(&frame, &series)),
            description: "the last 3 rows of any series (trajectory)",
        };
        let completion = MaskedTask {
            frame: append_actions(mask_for_completion(&frame, &series, &mut fastrand::Rng::with_seed(run.seed))),
            description: "the masked cells of any series' last 20 rows (completion)",
        };
        Ok(Self { frame: append_actions(frame), series, trajectory, completion, sensors })
    }

    /// Computes the metrics of `filled` on the readings that `task` masks. Fails if it masks none.
    pub fn compute_metrics(&self, task: &MaskedTask, filled: &Output) -> Result<Metrics> {
        let mut errors_by_series = vec![vec![]; self.series.len()];
        for (index, (sensor, Scaler { mean, raw_std, .. })) in self.sensors.iter().enumerate() {
            for (row, &fill) in
                filled.rows.iter().zip(&filled.columns[index].values).filter(|(row, _)| !row.is_inserted)
            {
                let truth = self.frame.columns[index].values[row.source];
                if task.frame.columns[index].values[row.source].is_nan() && !(truth + fill).is_nan() {
                    let cell = CellError {
                        truth: (truth - mean) / raw_std,
                        error: sensor.compute_difference(truth, fill) / raw_std,
                    };
                    errors_by_series[self.frame.get_series_index(row.source)].push(cell);
                }
            }
        }
        Metrics::from_errors(&errors_by_series).ok_or_else(|| {
            Error::invalid_table(format!(
                "no reading to test on in {}; remove the empty rows at their ends",
                task.description
            ))
        })
    }

    /// Omits another model's action if `model` would predict it, so that all likelihoods are of the same columns.
    pub fn select_scored_columns(&self, model: &Model) -> Frame {
        let mut frame = self.frame.clone();
        let mut actions = frame.columns.split_off(self.sensors.len());
        actions.retain(|column| find_sensor(model, column).is_some_and(|sensor| sensor.is_action));
        frame.columns.extend(actions);
        frame
    }

    /// Computes the mean over the series of each one's mean log-likelihood per row, in standardised units.
    pub fn compute_log_likelihood(&self, model: &Model, scored: &Output) -> Option<f64> {
        let mut row_scores = scored.log_likelihood.clone()?;
        for ((column, output), (_, scaler)) in self.frame.columns.iter().zip(&scored.columns).zip(&self.sensors) {
            if find_sensor(model, column).is_some_and(Sensor::has_unit_density) {
                // A reading without a z-score, such as a counter's first, has no density.
                let cells = row_scores.iter_mut().zip(output.z_scores.iter().flatten());
                cells.filter(|(_, z_score)| !z_score.is_nan()).for_each(|(score, _)| *score += scaler.raw_std.ln());
            }
        }
        let mut sums_and_counts = vec![(0.0, 0.0); self.series.len()];
        for (row, score) in scored.rows.iter().zip(row_scores).filter(|(_, score)| !score.is_nan()) {
            let (sum, count) = &mut sums_and_counts[self.frame.get_series_index(row.source)];
            (*sum, *count) = (*sum + score, *count + 1.0);
        }
        let means = sums_and_counts.iter().filter(|(_, count)| *count > 0.0).map(|(sum, count)| sum / count);
        Some(means.clone().sum::<f64>() / means.count() as f64).filter(|mean| mean.is_finite())
    }
}

/// Returns `column` by slot. An action of one of `models` is forward-filled, and any other is aggregated by its kind.
pub fn aggregate_readings(column: &Column, grid: &Grid, models: &[(String, &Model)], run: &RunOptions) -> Vec<f64> {
    match models.iter().filter_map(|(_, model)| find_sensor(model, column)).find(|sensor| sensor.is_action) {
        Some(action) => grid.forward_fill(&grid.aggregate(&column.values, action.get_aggregation())),
        None => Sensor::from_column(column, grid, find_kind_override(run, column))
            .map_or_else(|| vec![f64::NAN; grid.slots.len()], |(_, readings)| readings),
    }
}

fn find_sensor<'a>(model: &'a Model, column: &Column) -> Option<&'a Sensor> {
    let sensors = &model.schema.sensors;
    Some(&sensors[find_name(sensors.iter().map(|sensor| &sensor.name), &column.name).ok()?])
}

/// If several overrides name the column, the last one applies.
fn find_kind_override(run: &RunOptions, column: &Column) -> Option<KindName> {
    let overrides = run.kinds.iter().rev();
    let index = find_name(overrides.clone().map(|kind_override| &kind_override.column), &column.name).ok()?;
    overrides.map(|kind_override| kind_override.kind).nth(index)
}
