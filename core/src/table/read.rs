//! Runs the steps that turn bytes into a [`Table`]: tokenising, then times, column roles and readings.

use super::{
    SourceFormat, Table,
    data_rows::select_rows_and_time_columns,
    detected_format::{DetectedFormat, PassthroughColumn, PassthroughReason},
    earlier_output::find_earlier_columns,
    encoding::Encoding,
    json_lines,
    messages::check_single_block,
    options::{ReadOptions, StructuredOptions},
    pivot::{Pivot, SensorGroups},
    quality::attach_quality_codes,
    readings::{ColumnStyle, Readings, SensorCells, parse_readings},
    role::{Role, find_columns},
    roles::{assign_roles, group_by_all_keys},
    row_groups::RowGroups,
    sheet::Sheet,
    statistics::find_mode,
    time::{TimeAxis, TimeColumns, parse_times},
    tokenize::{tokenize_structured, tokenize_text},
    uea_ts,
};
use crate::{
    data::Frame,
    error::{Error, Result},
};

impl Table {
    /// Reads delimited text, JSON lines, or a `.ts` file of the UEA or UCR archive. Whatever `options` does not set is
    /// detected.
    ///
    /// # Errors
    ///
    /// Fails if the file is malformed, ambiguous or too large, if it has no numeric column, or if an option is invalid.
    pub fn read(bytes: Vec<u8>, options: &ReadOptions) -> Result<Self> {
        let (encoding, bytes) = Encoding::decode(bytes)?;
        if json_lines::is_json(&bytes) {
            let json_lines::ConvertedFile { source, csv, line_numbers, notes } = json_lines::convert_to_csv(bytes)?;
            let sheet = tokenize_structured(csv, StructuredOptions::default())?;
            let sheet = Sheet { source_lines: line_numbers, notes, ..sheet };
            let options = ReadOptions { decimal: Some('.'), ..options.clone() };
            return Self::from_sheet(sheet, encoding, SourceFormat::JsonLines(source), &options);
        }
        match uea_ts::convert_to_csv(&bytes, options)? {
            Some(uea_ts::ConvertedFile { header, csv, options }) => {
                Self::from_sheet(tokenize_text(csv, &options)?, encoding, SourceFormat::UeaTs(header), &options)
            }
            None => Self::from_sheet(tokenize_text(bytes, options)?, encoding, SourceFormat::Delimited, options),
        }
    }

    /// Reads a source whose rows and columns are known, such as a Parquet file or an array of objects.
    ///
    /// The source is passed as CSV, so that the same rules detect its times, series and sensors. `csv` is RFC 4180 text
    /// with decimal points, in which a first cell that starts with `#` must be quoted. The first record is the header
    /// and every other record is a row: none is treated as a title, a comment, a repeated header or a footer.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`Self::read`].
    pub fn read_structured(csv: Vec<u8>, options: &ReadOptions, structured: &StructuredOptions) -> Result<Self> {
        let options = ReadOptions { decimal: Some('.'), ..options.clone() };
        Self::from_sheet(
            tokenize_structured(csv, structured.clone())?,
            Encoding::Utf8,
            SourceFormat::Delimited,
            &options,
        )
    }

    fn from_sheet(mut sheet: Sheet, encoding: Encoding, source: SourceFormat, options: &ReadOptions) -> Result<Self> {
        let mut time_columns = select_rows_and_time_columns(&mut sheet, options)?;
        let row_times = parse_times(&sheet, &mut time_columns)?;
        check_single_block(&sheet, &row_times.values)?;
        let mut earlier_columns = find_earlier_columns(&sheet, options);
        let roles = assign_roles(&sheet, &time_columns, &row_times.values, &earlier_columns, options)?;
        earlier_columns.retain(|group| roles[group.source] == Role::Readings);
        let (primary_time, groups) = (time_columns.first(), group_by_all_keys(&sheet, &roles));
        let TimeAxis { kind, times, step, dst_transitions, local_time, format: time_format } =
            TimeAxis::build(&sheet, primary_time, row_times, &groups, options)?;
        let mut frame = Frame { time_kind: kind, times, series: groups.ids, columns: vec![], step, local_time };

        let (series_keys, sensor_keys) = (find_columns(&roles, Role::SeriesKey), find_columns(&roles, Role::SensorKey));
        let reading_columns = find_columns(&roles, Role::Readings);
        let long_sensors =
            (!sensor_keys.is_empty()).then(|| SensorGroups::new(&sheet, &sensor_keys, reading_columns[0], options));
        let sensor_cells = match &long_sensors {
            Some(sensors) => sensors.list_sensor_cells(),
            None => list_wide_sensor_cells(&sheet, &reading_columns),
        };
        let Readings { mut columns, styles, sentinels, notes } = parse_readings(&sheet, &sensor_cells, options)?;
        attach_quality_codes(&sheet, &roles, &sensor_cells, &mut columns);
        for (sensor, column) in sensor_cells.iter().zip(&mut columns) {
            if let Some(group) = earlier_columns.iter().find(|group| group.source == sensor.column) {
                let cells = column.values.iter_mut().zip(sensor.records);
                cells
                    .filter(|&(_, &record)| group.is_fill(&sheet, record as usize))
                    .for_each(|(value, _)| *value = f64::NAN);
            }
        }
        let mut pivot = None;
        if let Some(sensors) = &long_sensors {
            let series = RowGroups::from_columns(&sheet, &series_keys);
            let (mapping, pivoted_frame) = Pivot::build(&frame, &series.ids, sensors, &columns)?;
            (pivot, frame) = (Some(mapping), pivoted_frame);
        } else {
            frame.columns = columns;
        }
        if frame.columns.is_empty() {
            return Err(Error::invalid_table("no column is numeric; check the separator and the header line"));
        }

        let get_names = |columns: &[usize]| columns.iter().map(|&column| sheet.column_names[column].clone()).collect();
        let detected_format = DetectedFormat {
            encoding,
            separator: sheet.separator.to_byte().into(),
            decimal: find_common_decimal_separator(&styles),
            header_line: sheet.header_record.map(|record| sheet.get_line_number(record)),
            time: primary_time.map_or_default(|time| get_names(&time.indices)),
            time_format,
            daylight_saving: dst_transitions.zone_name.clone(),
            series: get_names(&series_keys),
            names: get_names(&sensor_keys),
            missing_sentinels: sentinels,
            passthrough_columns: list_passthrough_columns(&sheet, &roles, long_sensors.as_ref()),
            notes: [list_notes(&sheet, primary_time, &source), notes].concat(),
        };
        Ok(Self {
            sheet,
            roles,
            time_columns,
            dst_transitions,
            styles,
            pivot,
            earlier_columns,
            source,
            frame,
            detected_format,
        })
    }
}

fn list_wide_sensor_cells<'a>(sheet: &'a Sheet, reading_columns: &[usize]) -> Vec<SensorCells<'a>> {
    (reading_columns.iter())
        .map(|&column| SensorCells { name: sheet.column_names[column].clone(), column, records: &sheet.rows })
        .collect()
}

fn find_common_decimal_separator(styles: &[ColumnStyle]) -> char {
    let formats = styles.iter().map(|style| &style.number_format).filter(|format| format.labels.is_none());
    find_mode(formats.map(|format| format.decimal_separator)).map_or('.', |mode| mode.value.into())
}

fn list_passthrough_columns(
    sheet: &Sheet,
    roles: &[Role],
    long_sensors: Option<&SensorGroups>,
) -> Vec<PassthroughColumn> {
    let columns = roles.iter().zip(&sheet.column_names).filter_map(|(role, name)| match *role {
        Role::Passthrough { reason, .. } if reason != PassthroughReason::Blank => Some((name, reason)),
        Role::Time { time_index: 1.., .. } => Some((name, PassthroughReason::Time)),
        _ => None,
    });
    let text_sensors = long_sensors.into_iter().flat_map(|sensors| &sensors.text_sensor_names);
    columns
        .chain(text_sensors.map(|name| (name, PassthroughReason::Text)))
        .map(|(name, reason)| PassthroughColumn { name: name.clone(), reason })
        .collect()
}

fn list_notes(sheet: &Sheet, primary_time: Option<&TimeColumns>, source: &SourceFormat) -> Vec<String> {
    let mut notes = sheet.notes.clone();
    if matches!(source, SourceFormat::UeaTs(_)) {
        notes.push("The input is a .ts file, and is read as a table with one row for each step of each series.".into());
    }
    if primary_time.is_some_and(TimeColumns::has_unresolved_order) {
        notes.push("All rows have the same date, so the order of day and month is ambiguous; set --date-order.".into());
    }
    if let Some(year) = primary_time.and_then(|time| time.fields.as_ref()?.get_assumed_year()) {
        notes.push(format!("The dates have no year, and are counted from {year}."));
    }
    notes
}
