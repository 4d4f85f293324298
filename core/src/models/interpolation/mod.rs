//! Linear interpolation. It has no parameters, and is the smallest example of a method.

use std::sync::Arc;

use serde_json::Value;

#[cfg(feature = "train")]
mod train;

use crate::{
    data::{Kind, RawSequences, Sensor},
    error::Result,
    models::{
        imputer::{Capabilities, ImputeInput, Imputer, MethodOutput},
        method::MethodSpec,
    },
    runtime::{LocalBoxFuture, TaskContext},
    storage::{TensorStore, decode_record},
};

pub const METHOD: MethodSpec = MethodSpec {
    id: "interpolation",
    is_iterative: false,
    load: |record, _, _| decode_record(record, "interpolation").map(|()| Arc::new(LinearInterpolation) as _),
    #[cfg(feature = "train")]
    estimator: &LinearInterpolation,
};

#[derive(Debug, PartialEq)]
struct LinearInterpolation;

impl Imputer for LinearInterpolation {
    fn capabilities(&self) -> Capabilities {
        Capabilities::with_prior_rank(0)
    }

    fn impute<'a>(
        &'a self,
        input: &'a ImputeInput,
        _: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<MethodOutput>> {
        Box::pin(async { Ok(interpolate(input.raw, input.sensors)) })
    }

    fn save(&self, _: &mut TensorStore) -> Value {
        Value::Null
    }
}

/// Interpolates in the user's units, and standardises the result. An angle is interpolated through its sine and
/// cosine, so that it takes the shorter arc.
pub fn interpolate(raw: &RawSequences, sensors: &[Sensor]) -> MethodOutput {
    let mut filled = raw.clone();
    for (index, column) in filled.columns.iter_mut().enumerate() {
        for gap in raw.find_gaps(index).filter(|_| !matches!(sensors[index].kind, Kind::Angle { .. })) {
            gap.rows.into_iter().for_each(|row| column[row] = gap.interpolate_at(row, |row| raw.columns[index][row]));
        }
    }
    MethodOutput::from_values(filled.standardize(sensors).interpolate_linear())
}
