//! The posterior mean of the shared VAR model, as a method of the ensemble.

use std::sync::Arc;

use serde_json::Value;

#[cfg(feature = "train")]
mod train;

use crate::{
    error::Result,
    models::{
        imputer::{Capabilities, ImputeInput, Imputer, MethodOutput},
        method::MethodSpec,
    },
    runtime::{LocalBoxFuture, TaskContext},
    storage::{TensorStore, decode_record},
};

pub const METHOD: MethodSpec = MethodSpec {
    id: "var_mean",
    is_iterative: false,
    load: |record, _, _| decode_record(record, "var_mean").map(|()| Arc::new(VarMean) as _),
    #[cfg(feature = "train")]
    estimator: &VarMean,
};

#[derive(Debug, PartialEq)]
struct VarMean;

impl Imputer for VarMean {
    fn capabilities(&self) -> Capabilities {
        Capabilities::with_prior_rank(20)
    }

    fn impute<'a>(
        &'a self,
        input: &'a ImputeInput,
        _: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<MethodOutput>> {
        Box::pin(async { Ok(MethodOutput::from_values(input.var_posterior.means.clone())) })
    }

    fn save(&self, _: &mut TensorStore) -> Value {
        Value::Null
    }
}
