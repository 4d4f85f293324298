//! Infers a schema from a frame.

use crate::{
    data::{Aggregation, Column, Frame, Grid, Kind, KindName, Scaler, Schema, Sensor, SeriesPrior, TimeFeatureSpec},
    error::{Error, Result},
    limits,
    models::var::{cluster_by_partial_correlation, select_block_width},
    options::{Family, RunOptions, TrainOptions, reject_option},
    pipeline::aligned::{AlignedFrame, iter_series, measure_series_scales},
    screening::{mask_rejections, screen_frame},
};
use gapweave_compute::{parallel, sort};

/// A sensor with its readings by slot.
struct SensorColumn {
    sensor: Sensor,
    readings: Vec<f64>,
}

/// What the user says about one column.
#[derive(Clone, Copy, Default)]
struct ColumnOverride {
    kind: Option<KindName>,
    is_action: bool,
}

/// Makes a sensor of every column that has a reading. `grid` is from [`TrainOptions::build_grid`].
pub fn infer_schema<'a>(
    frame: &'a Frame,
    grid: Grid,
    options: &TrainOptions,
    run: &RunOptions,
) -> Result<AlignedFrame<'a>> {
    options.check_applicability(run)?;
    let (overrides, is_standalone) = (resolve_overrides(frame, run)?, options.is_standalone_autoregressive());
    let mut columns = vec![];
    let rejections = screen_frame(frame, &grid, &|index| !is_standalone && !overrides[index].is_action);
    let results = parallel::map(
        frame.columns.iter().zip(overrides).zip(&rejections),
        |((column, column_override), rejections)| {
            create_sensor(&mask_rejections(column, rejections), &grid, column_override, is_standalone)
        },
    );
    for (column_index, result) in results.into_iter().enumerate() {
        let decimals = frame.columns[column_index].decimals;
        columns.extend(
            result?.map(|(sensor, readings)| SensorColumn {
                sensor: Sensor { column_index, decimals, ..sensor },
                readings,
            }),
        );
    }
    if columns.is_empty() {
        return Err(Error::invalid_table("no column has a reading to learn from"));
    }
    limits::check_sensor_count(columns.len())?;

    if options.family.is_state_space() {
        adapt_to_state_space(&mut columns, options.family);
    }
    let mut time_features = TimeFeatureSpec::default();
    if !is_standalone {
        // A canonical order, so that the order of a file's columns does not change its fills.
        sort::sort_by(&mut columns, |a, b| a.sensor.scaler.raw_std.total_cmp(&b.sensor.scaler.raw_std));
        time_features = TimeFeatureSpec {
            has_time_delta: options.family.is_neural_state_space(),
            ..TimeFeatureSpec::from_grid(&grid)
        };
    }
    if !is_standalone && !options.family.is_state_space() {
        columns.iter_mut().for_each(|column| fit_series_prior(column, &grid));
        columns = order_by_var_blocks(columns);
    }

    let step =
        grid.step.try_into().map_err(|_| Error::invalid_table("the time step is too long; count in larger units"))?;
    let (sensors, readings): (Vec<_>, Vec<_>) =
        columns.into_iter().map(|column| (column.sensor, column.readings)).unzip();
    let column_indices = sensors.iter().map(|sensor| Some(sensor.column_index)).collect();
    let series_scales = measure_series_scales(&sensors, &readings, &grid);
    let schema = Schema { sensors, time_kind: grid.time_kind, step, time_features };
    AlignedFrame { frame, grid, schema, column_indices, readings, series_scales, rejections }.with_bounds(&run.bounds)
}

fn resolve_overrides(frame: &Frame, run: &RunOptions) -> Result<Vec<ColumnOverride>> {
    let mut overrides = vec![ColumnOverride::default(); frame.columns.len()];
    for kind_override in &run.kinds {
        let index = frame.find_column(&kind_override.column).map_err(|error| error.with_option("kind"))?;
        overrides[index].kind = Some(kind_override.kind);
    }
    for name in &run.actions {
        let index = frame.find_column(name).map_err(|error| error.with_option("actions"))?;
        if overrides[index].kind.is_some() {
            return Err(reject_option("kind", &format!("{name:?}, which is one of --actions")).with_column(name));
        }
        overrides[index].is_action = true;
    }
    Ok(overrides)
}

/// Returns the sensor and its readings by slot, or `None` for a column with no reading.
fn create_sensor(
    column: &Column,
    grid: &Grid,
    column_override: ColumnOverride,
    is_unconstrained: bool,
) -> Result<Option<(Sensor, Vec<f64>)>> {
    let name = &column.name;
    if column_override.is_action {
        let readings = grid.aggregate(&column.values, Aggregation::Last);
        let sensor = Sensor::from_action_column(name, &grid.forward_fill(&readings)).ok_or_else(|| {
            Error::invalid_table(format!("the action {name:?} never changes, so its effect cannot be learned"))
                .with_column(name)
        })?;
        return Ok(Some((sensor, readings)));
    }
    if is_unconstrained {
        let readings = grid.aggregate(&column.values, Aggregation::Mean);
        return Ok(Sensor::new_unconstrained(name, &readings).map(|sensor| (sensor, readings)));
    }
    Ok(Sensor::from_column(column, grid, column_override.kind))
}

/// Gives each series of a sensor its own level and scale, if they differ. A transform would treat the series unequally,
/// so it is then removed.
fn fit_series_prior(SensorColumn { sensor, readings }: &mut SensorColumn, grid: &Grid) {
    let is_eligible = grid.last_sequence_indices.len() > 1
        && matches!(sensor.kind, Kind::Continuous | Kind::Counter)
        && !sensor.is_action;
    if is_eligible {
        let moments: Vec<_> = iter_series(grid).map(|sequences| sensor.measure_series(readings, sequences)).collect();
        sensor.series_prior = SeriesPrior::fit(&moments);
        if sensor.series_prior.is_some() && sensor.scaler.transform.is_some() {
            sensor.scaler = Scaler::fit(readings, None);
        }
    }
}

/// In a table that is too wide for one VAR block, orders the sensors so that each block holds correlated ones.
fn order_by_var_blocks(columns: Vec<SensorColumn>) -> Vec<SensorColumn> {
    let channel_count = columns.iter().map(|column| column.sensor.channel_count()).sum();
    let Some(block_width) = select_block_width(channel_count) else { return columns };
    let readings: Vec<_> = columns.iter().map(|column| &column.readings[..]).collect();
    let order = cluster_by_partial_correlation(&readings, block_width);
    let mut remaining: Vec<_> = columns.into_iter().map(Some).collect();
    order.into_iter().filter_map(|index| remaining[index].take()).collect()
}

/// Removes the asinh transforms, which only a VAR model can validate, and marks the binary sensors of a neural family.
/// If the table has a 0/1 column, a column that is constantly 0 or constantly 1 is binary too.
fn adapt_to_state_space(columns: &mut [SensorColumn], family: Family) {
    let has_indicator =
        columns.iter().any(|column| matches!(&column.sensor.kind, Kind::Levels(levels) if levels[..] == [0.0, 1.0]));
    for SensorColumn { sensor, readings } in columns.iter_mut().filter(|column| !column.sensor.is_action) {
        let is_indicator = || readings.iter().all(|&value| value.is_nan() || value == 0.0 || value == 1.0);
        let two_levels = match &sensor.kind {
            Kind::Levels(levels) => levels[..].try_into().ok(),
            Kind::Constant if has_indicator && is_indicator() => Some([0.0, 1.0]),
            _ => None,
        };
        if let Some(levels) = two_levels.filter(|_| family.is_neural_state_space()) {
            *sensor = sensor.clone().into_binary(levels);
        } else if sensor.scaler.transform.is_some() {
            sensor.scaler = Scaler::fit(readings, None);
        }
    }
}
