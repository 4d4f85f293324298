//! The table that `sample` writes new series into when it has no input.

use gapweave_core::{Error, Frame, Model, ReadOptions, StructuredOptions, Table, TimeKind, TimeValue, time_to_number};
use jiff::Timestamp;

/// Converts the template frame of the model's schema to a table whose first column is the time.
pub fn create_template_table(model: &Model, row_count: usize) -> Result<Table, Error> {
    let frame = model.schema().create_template(row_count)?;
    let column_names: Vec<_> = frame.columns.iter().map(|column| column.name.clone()).collect();
    let has_step_times = frame.time_kind == TimeKind::Steps;
    let mut time_column_name = if has_step_times { "step" } else { "time" }.to_string();
    while column_names.contains(&time_column_name) {
        time_column_name.push('_');
    }
    let csv = encode_csv(&frame, &time_column_name, &column_names).expect("writing to memory does not fail");
    let read_options = ReadOptions {
        time: Some(time_column_name),
        include: column_names,
        missing: vec!["none".into()],
        series: vec!["none".into()],
        ..ReadOptions::default()
    };
    let numeric_time_kind = has_step_times.then_some(TimeKind::Steps);
    Table::read_structured(csv, &read_options, &StructuredOptions { numeric_time_kind, ..Default::default() })
}

/// Every row has the values of the frame's first row.
fn encode_csv(frame: &Frame, time_column_name: &String, column_names: &[String]) -> csv::Result<Vec<u8>> {
    let cells: Vec<_> = frame.columns.iter().map(|column| column.values[0].to_string()).collect();
    let mut writer = csv::WriterBuilder::new().comment(Some(b'#')).from_writer(vec![]);
    writer.write_record([time_column_name].into_iter().chain(column_names))?;
    for &time in &frame.times {
        writer.write_record([&format_time(time, frame.time_kind)].into_iter().chain(&cells))?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

fn format_time(time: TimeValue, time_kind: TimeKind) -> String {
    match time_kind {
        TimeKind::Steps => time_to_number(time, time_kind).to_string(),
        TimeKind::Timestamps => {
            Timestamp::from_nanosecond(time).expect("a template ends before the year 10000").to_string()
        }
    }
}
