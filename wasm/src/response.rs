//! The response to a task. Numeric vectors are returned as typed arrays.

use gapweave_core::{
    self as core, DetectedFormat, Evaluation, Model, Precision, Result, Summary, TableSummary, TimeKind, time_to_number,
};
use js_sys::{Float64Array, Uint8Array, Uint32Array};
use serde::Serialize;
use tsify::Tsify;

use crate::{
    convert::{Preserved, to_typed_array},
    derived::{Aggregates, Fault},
    input::Input,
    rows::{RowsLayout, unpivot_rows},
};

/// Each task sets only the fields that it produces.
#[derive(Default, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct TaskResponse {
    output: Option<Output>,
    aggregates: Option<Aggregates>,
    faults: Option<Vec<Fault>>,
    summary: Option<Summary>,
    table_summary: Option<TableSummary>,
    evaluation: Option<Evaluation>,
    model_bytes: Option<Preserved<Uint8Array>>,
    /// Set if the input is a file or row objects.
    detected_format: Option<DetectedFormat>,
    /// Set if the input is row objects.
    rows_layout: Option<RowsLayout>,
    /// The output in the input file's dialect.
    file_bytes: Option<Preserved<Uint8Array>>,
    /// The series of each output row, period or fault, as the input names it.
    series_labels: Option<Vec<String>>,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct Output {
    times: Preserved<Float64Array>,
    /// Each output row's index in the input. An inserted row has the index of a neighbor in the same series.
    source_rows: Preserved<Uint32Array>,
    is_inserted: Preserved<Uint8Array>,
    columns: Vec<OutputColumn>,
    log_likelihood: Option<Preserved<Float64Array>>,
    sample_indices: Option<Preserved<Uint32Array>>,
    /// The entries of a map from column names to values.
    extra_columns: Vec<(String, Preserved<Float64Array>)>,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct OutputColumn {
    name: String,
    values: Preserved<Float64Array>,
    /// 0 for an unchanged cell, 1 for a filled cell and 2 for a repaired cell.
    statuses: Preserved<Uint8Array>,
    lower: Option<Preserved<Float64Array>>,
    upper: Option<Preserved<Float64Array>>,
    z_scores: Option<Preserved<Float64Array>>,
}

impl TaskResponse {
    pub fn from_output(input: &Input, mut output: core::Output, mut summary: Summary) -> Result<Self> {
        let mut response = Self::from_input(input);
        if let Some(table) = input.table() {
            table.update_summary_counts(&output, &mut summary);
        }
        match input {
            Input::File(table) => {
                response.file_bytes = Some(to_typed_array(&table.write(&output)?));
                response.series_labels = list_series_labels(input, output.rows.iter().map(|row| row.source));
            }
            Input::Rows(table) => {
                let (unpivoted, layout) = unpivot_rows(table, output)?;
                output = unpivoted;
                response.rows_layout = Some(layout);
            }
            Input::Arrays(_) => {}
        }
        Ok(Self { output: Some(Output::new(output, input.frame().time_kind)), summary: Some(summary), ..response })
    }

    pub fn from_aggregates(input: &Input, aggregates: core::Aggregates, summary: Summary) -> Self {
        let series_labels = list_series_labels(input, aggregates.periods.iter().map(|period| period.source_row));
        let aggregates = Some(Aggregates::new(aggregates, input.frame().time_kind));
        Self { aggregates, series_labels, summary: Some(summary), ..Self::from_input(input) }
    }

    pub fn from_faults(input: &Input, faults: &[core::Fault], summary: Summary) -> Self {
        let series_labels = list_series_labels(input, faults.iter().map(|fault| fault.source_row));
        let faults = Some(faults.iter().map(|fault| Fault::new(fault, input.frame())).collect());
        Self { faults, series_labels, summary: Some(summary), ..Self::from_input(input) }
    }

    pub fn from_model(input: &Input, model: &Model, summary: Summary) -> Self {
        let model_bytes = Some(to_typed_array(&model.to_bytes(Precision::F32)));
        Self { model_bytes, summary: Some(summary), ..Self::from_input(input) }
    }

    pub fn from_table_summary(input: &Input, table_summary: TableSummary) -> Self {
        Self { table_summary: Some(table_summary), ..Self::from_input(input) }
    }

    pub fn from_evaluation(evaluation: Evaluation) -> Self {
        Self { evaluation: Some(evaluation), ..Self::default() }
    }

    fn from_input(input: &Input) -> Self {
        Self { detected_format: input.table().map(|table| table.detected_format().clone()), ..Self::default() }
    }
}

/// Returns `None` unless `input` is a file or row objects with series columns.
fn list_series_labels(input: &Input, source_rows: impl Iterator<Item = usize>) -> Option<Vec<String>> {
    let table = input.table().filter(|table| !table.detected_format().series.is_empty())?;
    Some(source_rows.map(|row| table.get_series_name(row)).collect())
}

impl Output {
    fn new(output: core::Output, time_kind: TimeKind) -> Self {
        let core::Output { rows, columns, log_likelihood, sample_indices, extra_columns, .. } = output;
        Self {
            times: to_typed_array(&rows.iter().map(|row| time_to_number(row.time, time_kind)).collect::<Vec<_>>()),
            source_rows: to_typed_array(&rows.iter().map(|row| row.source as u32).collect::<Vec<_>>()),
            is_inserted: to_typed_array(&rows.iter().map(|row| u8::from(row.is_inserted)).collect::<Vec<_>>()),
            columns: columns.into_iter().map(OutputColumn::from).collect(),
            log_likelihood: log_likelihood.as_deref().map(to_typed_array),
            sample_indices: sample_indices.as_deref().map(to_typed_array),
            extra_columns: extra_columns.into_iter().map(|(name, values)| (name, to_typed_array(&values))).collect(),
        }
    }
}

impl From<core::OutputColumn> for OutputColumn {
    fn from(column: core::OutputColumn) -> Self {
        let (lower, upper) =
            column.intervals.map(|[lower, upper]| (to_typed_array(&lower), to_typed_array(&upper))).unzip();
        Self {
            name: column.name,
            values: to_typed_array(&column.values),
            statuses: to_typed_array(&column.statuses.into_iter().map(|status| status as u8).collect::<Vec<_>>()),
            lower,
            upper,
            z_scores: column.z_scores.as_deref().map(to_typed_array),
        }
    }
}
