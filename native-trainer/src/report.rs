//! The HTML reports: the pages that `web/report` builds, with a task's output embedded as JSON.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use gapweave_core::{
    CellStatus, Column, Evaluation, Fault, Frame, Output, OutputColumn, Row, Summary, Table, TimeKind, time_to_number,
};
use serde_json::{Value, json};

const REPORT_TEMPLATE: &str = include_str!("../assets/report.html");
const EVALUATION_TEMPLATE: &str = include_str!("../assets/evaluation.html");
/// A browser loads this many cells in a few seconds.
const MAX_CELL_COUNT: usize = 1_500_000;

/// One time step of a chart.
#[derive(Clone, Copy)]
struct ChartRow {
    row: Row,
    /// The index in the output's rows. `None` for an input row that precedes a forecast.
    output_index: Option<usize>,
}

/// Renders the report of a fill or a forecast.
///
/// `coverage` is the nominal coverage of the output's prediction intervals. `plan_names` names a forecast's plans,
/// whose rows are consecutive in the output.
pub fn render_page(
    title: &str,
    table: &Table,
    output: &Output,
    summary: &Summary,
    coverage: Option<f64>,
    plan_names: &[String],
) -> String {
    embed_data(REPORT_TEMPLATE, &serialize_report(title, table, output, summary, coverage, plan_names))
}

fn serialize_report(
    title: &str,
    table: &Table,
    output: &Output,
    summary: &Summary,
    coverage: Option<f64>,
    plan_names: &[String],
) -> Value {
    let frame = table.frame();
    let view_count = plan_names.len().max(1);
    let rows_per_view = output.rows.len() / view_count;
    let max_row_count = MAX_CELL_COUNT / view_count / frame.columns.len();
    let mut views = vec![];
    for index in 0..view_count {
        let rows = list_chart_rows(frame, output, index * rows_per_view..(index + 1) * rows_per_view);
        let omitted_row_count = rows.len().saturating_sub(max_row_count);
        let series = serialize_all_series(table, output, &rows[omitted_row_count..]);
        views.push(json!({ "plan": plan_names.get(index), "series": series, "omittedRowCount": omitted_row_count }));
    }
    json!({
        "title": title,
        "hasTimestamps": frame.time_kind == TimeKind::Timestamps,
        "coverage": coverage,
        "views": views,
        "summary": summary,
    })
}

/// Renders the report of a detection: the readings, with those of each fault marked.
pub fn render_fault_page(title: &str, table: &Table, faults: &[Fault], summary: &Summary) -> String {
    let frame = table.frame();
    let rows = frame.times.iter().enumerate().map(|(source, &time)| Row { time, source, is_inserted: false });
    let output = Output::from_frame(frame, rows.collect());
    let describe_fault = |fault: &Fault| {
        json!({
            "series": table.get_series_name(fault.source_row),
            "column": frame.columns[fault.column].name,
            "start": time_to_number(fault.start, frame.time_kind),
            "end": time_to_number(fault.end, frame.time_kind),
            "kind": fault.kind,
            "zScore": fault.z_score,
        })
    };
    let mut data = serialize_report(title, table, &output, summary, None, &[]);
    data["faults"] = faults.iter().map(describe_fault).collect();
    embed_data(REPORT_TEMPLATE, &data)
}

/// Renders the report of an evaluation.
pub fn render_evaluation_report(title: &str, evaluation: &Evaluation) -> String {
    let data = json!({
        "title": title,
        "seriesCount": evaluation.series_count,
        "columnCount": evaluation.columns.len(),
        "results": evaluation.results,
    });
    embed_data(EVALUATION_TEMPLATE, &data)
}

/// Lists the output rows in `output_range`, and the input rows that the output lacks, sorted by time.
///
/// The input rows let a chart show a forecast after its history.
fn list_chart_rows(frame: &Frame, output: &Output, output_range: Range<usize>) -> Vec<ChartRow> {
    let output_sources: HashSet<_> = output.rows.iter().filter(|row| !row.is_inserted).map(|row| row.source).collect();
    let history_rows = (0..frame.times.len()).filter(|source| !output_sources.contains(source)).map(|source| {
        ChartRow { row: Row { time: frame.times[source], source, is_inserted: false }, output_index: None }
    });
    let output_rows = output_range.map(|index| ChartRow { row: output.rows[index], output_index: Some(index) });
    let mut rows: Vec<_> = history_rows.chain(output_rows).collect();
    rows.sort_by_key(|chart_row| chart_row.row.time);
    rows
}

fn serialize_all_series(table: &Table, output: &Output, rows: &[ChartRow]) -> Vec<Value> {
    let mut rows_by_series = BTreeMap::<_, Vec<_>>::new();
    for chart_row in rows {
        rows_by_series.entry(table.frame().series.get(chart_row.row.source)).or_default().push(*chart_row);
    }
    rows_by_series.values().map(|series_rows| serialize_series(table, output, series_rows)).collect()
}

/// Serializes one series, with a track for each column that has a reading.
fn serialize_series(table: &Table, output: &Output, rows: &[ChartRow]) -> Value {
    let frame = table.frame();
    let tracks: Vec<_> = (frame.columns.iter().zip(&output.columns))
        .filter(|(input_column, _)| input_column.values.iter().any(|value| !value.is_nan()))
        .map(|(input_column, output_column)| serialize_track(input_column, output_column, rows))
        .collect();
    let times: Vec<_> = rows.iter().map(|chart_row| time_to_number(chart_row.row.time, frame.time_kind)).collect();
    json!({ "name": table.get_series_name(rows[0].row.source), "times": times, "tracks": tracks })
}

/// Serializes one column as the `Track` of `web/charts/track.ts`.
///
/// Each array is null except in the cells that its line draws, which keeps the page small.
fn serialize_track(input_column: &Column, output_column: &OutputColumn, rows: &[ChartRow]) -> Value {
    let statuses = &output_column.statuses;
    let select_readings = |status: CellStatus| -> Vec<Option<f64>> {
        let select_reading = |&ChartRow { row, output_index }: &ChartRow| {
            let has_status = output_index.map_or(CellStatus::Unchanged, |index| statuses[index]) == status;
            (has_status && !row.is_inserted).then(|| input_column.values[row.source])
        };
        rows.iter().map(select_reading).collect()
    };
    let select_imputed = |values: &[f64]| -> Vec<Option<f64>> {
        let is_imputed = |&index: &usize| statuses[index] != CellStatus::Unchanged;
        rows.iter().map(|chart_row| chart_row.output_index.filter(is_imputed).map(|index| values[index])).collect()
    };
    let intervals = output_column.intervals.as_ref();
    json!({
        "name": output_column.name,
        "readings": select_readings(CellStatus::Unchanged),
        "values": select_imputed(&output_column.values),
        "lower": intervals.map(|[lower, _]| select_imputed(lower)),
        "upper": intervals.map(|[_, upper]| select_imputed(upper)),
        "maskedReadings": statuses.contains(&CellStatus::Repaired).then(|| select_readings(CellStatus::Repaired)),
    })
}

fn embed_data(template: &str, data: &Value) -> String {
    // Escaping `<` prevents a column name from closing the script element.
    let json = data.to_string().replace('<', "\\u003c");
    template.replacen("<!-- data -->", &format!("<script type=\"application/json\" id=\"data\">{json}</script>"), 1)
}
