//! Fits the seasonal autoregression on the shared VAR model's imputation.

use super::SeasonalAr;
use crate::{
    error::Result,
    models::{
        estimator::{Estimator, FittedMethod, Requirements, TrainingData},
        var::VarModel,
    },
    runtime::{LocalBoxFuture, TaskContext},
    training::Checkpoint,
};

pub struct SeasonalArEstimator;

impl Estimator for SeasonalArEstimator {
    fn is_needed(&self, requirements: Requirements) -> bool {
        requirements.forecasts
    }

    fn fit<'a>(
        &'a self,
        data: &'a TrainingData,
        var: &'a VarModel,
        _: &'a mut Checkpoint,
        _: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<FittedMethod>> {
        Box::pin(async {
            let batch = data.batch.select(data.input_sequences);
            let lags = var.lags.derive_seasonal_lags(batch.channel_count);
            let model =
                lags.map(|lags| VarModel::fit_imputed(&batch, &data.imputed[..batch.values.len()], lags).stabilize());
            Ok(FittedMethod::new(SeasonalAr { model }, None))
        })
    }
}
