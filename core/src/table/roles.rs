//! Assigns a role to each column.

use super::{
    cell::{self, CellType},
    detected_format::PassthroughReason,
    earlier_output::EarlierColumns,
    keys,
    keywords::{self, contains_keyword, equals_keyword},
    options::ReadOptions,
    passthrough::detect_passthrough_reason,
    quality::describes_readings,
    readings::detect_labels,
    role::{Role, find_columns},
    row_groups::RowGroups,
    sheet::Sheet,
    statistics::{find_mode, sample_evenly},
    text::normalize_label,
    time::TimeColumns,
};
use crate::{
    data::{TimeKind, TimeValue},
    error::{Error, Result},
};
use gapweave_compute::parallel;

/// A long table with more sensor names than this is read as that many series of one sensor.
const MAX_PIVOT_COLUMN_COUNT: usize = 200;
/// A table with more numeric columns than this is wide even if one is named `value`, unless the `names` option is set.
const MAX_LONG_TABLE_NUMERIC_COLUMN_COUNT: usize = 3;

/// Partitions the rows by series and, in a long table, by sensor.
pub fn group_by_all_keys(sheet: &Sheet, roles: &[Role]) -> RowGroups {
    let key_columns = [find_columns(roles, Role::SeriesKey), find_columns(roles, Role::SensorKey)].concat();
    RowGroups::from_columns(sheet, &key_columns)
}

/// Returns the role of each sheet column. `times` is each row's primary time, and is empty if `time_columns` is.
pub fn assign_roles(
    sheet: &Sheet,
    time_columns: &[TimeColumns],
    times: &[TimeValue],
    earlier_columns: &[EarlierColumns],
    options: &ReadOptions,
) -> Result<Vec<Role>> {
    let mut roles = parallel::map(0..sheet.column_names.len(), |column| {
        detect_passthrough_reason(sheet, column, options).map_or(Role::Readings, Role::from_reason)
    });
    for column in earlier_columns.iter().flat_map(EarlierColumns::iter_columns) {
        roles[column] = Role::from_reason(PassthroughReason::EarlierOutput);
    }
    for (time_index, time) in time_columns.iter().enumerate() {
        let is_generated = time_index == 0 || has_constant_lag(sheet, time, times);
        for (cell_index, &column) in time.indices.iter().enumerate() {
            roles[column] = if is_generated {
                Role::Time { time_index, cell_index }
            } else {
                Role::from_reason(PassthroughReason::Time)
            };
        }
    }
    apply_role_options(sheet, &mut roles, options)?;
    if options.series.is_empty() && options.names.is_empty() {
        assign_key_roles(sheet, &mut roles, times, time_columns.first().map(TimeColumns::get_kind), options);
    }
    if let Some(structured) = sheet.structured.as_ref().filter(|_| options.names.is_empty()) {
        apply_known_sensors(sheet, &mut roles, &structured.known_sensors);
    }
    if roles.contains(&Role::SensorKey) {
        select_single_value_column(sheet, &mut roles, options)?;
    }
    detect_copied_columns(sheet, &mut roles);
    // A long table has one value column, and the npm package returns only numbers in an array's rows.
    if !roles.contains(&Role::SensorKey) && !sheet.is_array() {
        for column in find_columns(&roles, Role::from_reason(PassthroughReason::Text)) {
            if detect_labels(sheet, column, &sheet.rows, options).is_some() {
                roles[column] = Role::Readings;
            }
        }
    }
    Ok(roles)
}

/// Returns whether a `secondary` time varies, and has a constant lag from `primary_times` apart from daylight saving.
fn has_constant_lag(sheet: &Sheet, secondary: &TimeColumns, primary_times: &[TimeValue]) -> bool {
    let get_text = |row: usize| secondary.get_text(sheet, sheet.rows[row] as usize);
    let rows: Vec<_> = (0..primary_times.len()).collect();
    let lags = sample_evenly(&rows, 50)
        .map(|&row| Some(secondary.parse_time(&get_text(row), &mut None)?.local - primary_times[row]));
    rows.iter().any(|&row| get_text(row) != get_text(0))
        && find_mode(lags.clone()).is_some_and(|mode| mode.value.is_some() && 5 * mode.count > 2 * lags.count())
}

/// Applies the options that list columns. If several list the same column, the last one here takes precedence.
fn apply_role_options(sheet: &Sheet, roles: &mut [Role], options: &ReadOptions) -> Result<()> {
    let is_series_disabled = options.series == ["none"] && sheet.find_column("none").is_err();
    let series_names = if is_series_disabled { &[] } else { &options.series[..] };
    for (option, names, role) in [
        ("include", &options.include[..], Role::Readings),
        ("ignore", &options.ignore, Role::from_reason(PassthroughReason::Ignored)),
        ("series", series_names, Role::SeriesKey),
        ("names", &options.names, Role::SensorKey),
    ] {
        let columns: Result<Vec<_>> = names.iter().map(|name| sheet.find_column(name)).collect();
        for column in columns.map_err(|error| error.with_option(option))? {
            if matches!(roles[column], Role::Time { time_index: 0, .. }) {
                let name = &sheet.column_names[column];
                let message =
                    format!("`{option}` lists {name:?}, which is the time column; select another with --time");
                return Err(Error::invalid_option(message).with_column(name).with_option(option));
            }
            roles[column] = role;
        }
    }
    Ok(())
}

/// Detects the key columns, and decides which of them are pivoted. `time_kind` is `None` without a time column.
fn assign_key_roles(
    sheet: &Sheet,
    roles: &mut [Role],
    times: &[TimeValue],
    time_kind: Option<TimeKind>,
    options: &ReadOptions,
) {
    if let [first, second, ..] = find_columns(roles, Role::Readings)[..]
        && keys::is_numeric_key(sheet, times, first, second)
    {
        roles[first] = Role::from_reason(PassthroughReason::Identifier);
    }
    let value_column = find_named_value_column(sheet, roles, options);
    let is_candidate = |&column: &usize| {
        let reason = roles[column].get_passthrough_reason();
        Some(column) != value_column && matches!(reason, Some(PassthroughReason::Text | PassthroughReason::Identifier))
    };
    let candidates = (0..roles.len()).filter(is_candidate).collect();
    let reading_columns = find_columns(roles, Role::Readings);
    let keys = keys::detect_keys(sheet, times, candidates, value_column.or(reading_columns.first().copied()));

    // Stations with one sensor each are pivoted too, so that the model uses their correlation. Independent trials,
    // which have step numbers instead of timestamps, are not.
    let is_long = value_column.is_some() && time_kind.is_some()
        || reading_columns.len() == 1 && time_kind == Some(TimeKind::Timestamps);
    let sensor_keys = if is_long { select_sensor_keys(sheet, &keys, value_column.is_some()) } else { vec![] };
    for key in keys {
        roles[key] = if sensor_keys.contains(&key) { Role::SensorKey } else { Role::SeriesKey };
    }
}

/// Returns the `keys` of a long table to pivot: all of them if possible, and otherwise those that name a quantity.
fn select_sensor_keys(sheet: &Sheet, keys: &[usize], has_named_value_column: bool) -> Vec<usize> {
    let is_quantity_key = |&key: &usize| {
        let name = &sheet.column_names[key];
        has_named_value_column && contains_keyword(name, keywords::QUANTITY) && !equals_keyword(name, "series")
    };
    let quantity_keys: Vec<_> = keys.iter().copied().filter(is_quantity_key).collect();
    let keeps_station_series =
        quantity_keys.is_empty() && sheet.structured.as_ref().is_some_and(|structured| structured.keeps_station_series);
    let pivots_all = !keeps_station_series && RowGroups::from_columns(sheet, keys).count <= MAX_PIVOT_COLUMN_COUNT;
    if pivots_all { keys.to_vec() } else { quantity_keys }
}

/// Returns the value column of a long table, if it has a name such as `value`. It may be partly text, because some
/// sensors report states such as `on`.
fn find_named_value_column(sheet: &Sheet, roles: &[Role], options: &ReadOptions) -> Option<usize> {
    if find_columns(roles, Role::Readings).len() > MAX_LONG_TABLE_NUMERIC_COLUMN_COUNT && options.names.is_empty() {
        return None;
    }
    (0..roles.len()).find(|&column| {
        let is_partly_numeric = || {
            roles[column] == Role::from_reason(PassthroughReason::Text)
                && sheet.sample_column(column).any(|text| cell::classify_cell(text) == CellType::Number)
        };
        equals_keyword(&sheet.column_names[column], keywords::VALUE)
            && (roles[column] == Role::Readings || is_partly_numeric())
    })
}

/// A column that is named after a known sensor contains its readings. The table is then wide, so its keys are series.
fn apply_known_sensors(sheet: &Sheet, roles: &mut [Role], known_sensors: &[String]) {
    let can_be_sensor = |role: Role| {
        role == Role::Readings
            || matches!(
                role.get_passthrough_reason(),
                Some(PassthroughReason::Identifier | PassthroughReason::Quality | PassthroughReason::Flag)
            )
    };
    let mut columns: Vec<_> = known_sensors.iter().filter_map(|name| sheet.find_column(name).ok()).collect();
    columns.retain(|&column| can_be_sensor(roles[column]));
    if !columns.is_empty() {
        roles.iter_mut().filter(|role| **role == Role::SensorKey).for_each(|role| *role = Role::SeriesKey);
        columns.into_iter().for_each(|column| roles[column] = Role::Readings);
    }
}

/// Ensures that exactly one column of a long table has [`Role::Readings`].
fn select_single_value_column(sheet: &Sheet, roles: &mut [Role], options: &ReadOptions) -> Result<()> {
    let reading_columns = find_columns(roles, Role::Readings);
    let count = reading_columns.len();
    if count == 1 {
        return Ok(());
    }
    let value_column = find_named_value_column(sheet, roles, options).ok_or_else(|| {
        let message = format!("a long table must have 1 value column, got {count}; exclude any others with --ignore");
        Error::invalid_option(message).with_option("ignore")
    })?;
    reading_columns.into_iter().for_each(|column| roles[column] = Role::from_reason(PassthroughReason::Detail));
    roles[value_column] = Role::Readings;
    Ok(())
}

/// Sets `is_copied` for each pass-through column that is constant within every series.
fn detect_copied_columns(sheet: &Sheet, roles: &mut [Role]) {
    let groups = group_by_all_keys(sheet, roles);
    let reading_columns = find_columns(roles, Role::Readings);
    parallel::map(roles.iter_mut().enumerate(), |(column, role)| {
        if let Role::Passthrough { reason, is_copied } = role {
            // A quality code to the left of the readings describes their source.
            let is_reading_code = *reason == PassthroughReason::Quality && Some(&column) > reading_columns.first();
            *is_copied = !(is_reading_code && describes_readings(sheet, column, &reading_columns))
                && is_constant_within_groups(sheet, column, &groups);
            if is_reading_code && *is_copied {
                *reason = PassthroughReason::Identifier;
            }
        }
    });
}

fn is_constant_within_groups(sheet: &Sheet, column: usize, groups: &RowGroups) -> bool {
    let mut first_texts = vec![None; groups.count.max(1)];
    sheet.iter_column(column).enumerate().all(|(row, text)| {
        let first = *first_texts[groups.get_id(row)].get_or_insert(text);
        first == text || normalize_label(first) == normalize_label(text)
    })
}
