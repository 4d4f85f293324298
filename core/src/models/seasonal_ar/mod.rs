//! A seasonal autoregression: a VAR model with only diagonal lags, and more of them around each season. It forecasts
//! better than the shared VAR model, and interpolates worse.

use std::sync::Arc;

use serde_json::Value;

#[cfg(feature = "train")]
mod train;

use crate::{
    data::{ByScope, Schema},
    error::Result,
    models::{
        imputer::{Capabilities, ImputeInput, Imputer, MethodOutput},
        method::MethodSpec,
        var::{Tolerance, VarModel},
    },
    runtime::{LocalBoxFuture, TaskContext},
    storage::TensorStore,
};

const ID: &str = "seasonal_ar";

pub const METHOD: MethodSpec = MethodSpec {
    id: ID,
    is_iterative: false,
    load,
    #[cfg(feature = "train")]
    estimator: &train::SeasonalArEstimator,
};

#[derive(Debug, PartialEq)]
struct SeasonalAr {
    /// `None` if the sequences are too short for long lags. The method then returns the shared VAR model's mean.
    model: Option<VarModel>,
}

fn load(record: Value, schema: &Schema, tensors: &mut TensorStore) -> Result<Arc<dyn Imputer>> {
    let model = (!record.is_null()).then(|| VarModel::load(ID, record, schema, tensors)).transpose()?;
    Ok(Arc::new(SeasonalAr { model }))
}

impl Imputer for SeasonalAr {
    fn capabilities(&self) -> Capabilities {
        let has_season = self.model.as_ref().is_some_and(|model| model.lags.has_season());
        Capabilities {
            ensemble_scopes: ByScope { interior: false, forecast: self.model.is_some() },
            ..Capabilities::with_prior_rank(if has_season { 50 } else { 10 })
        }
    }

    fn impute<'a>(
        &'a self,
        input: &'a ImputeInput,
        _: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<MethodOutput>> {
        Box::pin(async move {
            let var_means = &input.var_posterior.means;
            let Some(model) = &self.model else { return Ok(MethodOutput::from_values(var_means.clone())) };
            // The gaps that are not requested are conditioned on at the shared VAR model's mean.
            let mut batch = input.batch.clone();
            for (cell, value) in batch.values.iter_mut().enumerate().filter(|&(cell, _)| !input.is_requested(cell)) {
                *value = var_means[cell];
            }
            Ok(MethodOutput::from_values(model.compute_posterior(&batch, Tolerance::Fine).means))
        })
    }

    fn save(&self, tensors: &mut TensorStore) -> Value {
        self.model.as_ref().map_or(Value::Null, |model| model.save(ID, tensors))
    }

    #[cfg(feature = "train")]
    fn refit(&self, batch: &crate::data::SequenceBatch, imputed: &[f32]) -> Option<Arc<dyn Imputer>> {
        let model = VarModel::fit_imputed(batch, imputed, self.model.as_ref()?.lags.clone());
        Some(Arc::new(Self { model: Some(model) }))
    }
}
