//! The results of `aggregate` and `detect`, whose rows are not those of the input.

use gapweave_core::{self as core, FaultKind, Frame, PeriodRow, TimeKind, time_to_number};
use js_sys::Float64Array;
use serde::Serialize;
use tsify::Tsify;

use crate::convert::{Preserved, to_typed_array};

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Aggregates {
    times: Preserved<Float64Array>,
    /// The index of an input row in each period's series.
    source_rows: Preserved<Float64Array>,
    period_coverage: Preserved<Float64Array>,
    columns: Vec<AggregateColumn>,
}

#[derive(Serialize, Tsify)]
struct AggregateColumn {
    name: String,
    values: Preserved<Float64Array>,
    lower: Preserved<Float64Array>,
    upper: Preserved<Float64Array>,
    filled: Preserved<Float64Array>,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Fault {
    /// The index of an input row in the fault's series.
    source_row: usize,
    column: String,
    start: f64,
    end: f64,
    kind: FaultKind,
    z_score: f64,
}

impl Aggregates {
    pub fn new(core::Aggregates { periods, columns }: core::Aggregates, time_kind: TimeKind) -> Self {
        let collect_field =
            |get_field: &dyn Fn(&PeriodRow) -> f64| to_typed_array(&periods.iter().map(get_field).collect::<Vec<_>>());
        let convert_column = |column: core::AggregateColumn| AggregateColumn {
            name: column.name,
            values: to_typed_array(&column.values),
            lower: to_typed_array(&column.lower),
            upper: to_typed_array(&column.upper),
            filled: to_typed_array(&column.filled_fractions),
        };
        Self {
            times: collect_field(&|period| time_to_number(period.start, time_kind)),
            source_rows: collect_field(&|period| period.source_row as f64),
            period_coverage: collect_field(&|period| period.coverage),
            columns: columns.into_iter().map(convert_column).collect(),
        }
    }
}

impl Fault {
    pub fn new(&core::Fault { column, source_row, start, end, kind, z_score }: &core::Fault, frame: &Frame) -> Self {
        let [start, end] = [start, end].map(|time| time_to_number(time, frame.time_kind));
        Self { source_row, column: frame.columns[column].name.clone(), start, end, kind, z_score }
    }
}
