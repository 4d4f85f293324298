//! The VAR model is fitted before any method, so its mean is part of every ensemble at no cost.

use super::VarMean;
use crate::{
    error::Result,
    models::{
        estimator::{Estimator, FittedMethod, Requirements, TrainingData},
        var::VarModel,
    },
    runtime::{LocalBoxFuture, TaskContext},
    training::Checkpoint,
};

impl Estimator for VarMean {
    fn is_needed(&self, _: Requirements) -> bool {
        true
    }

    fn fit<'a>(
        &'a self,
        _: &'a TrainingData,
        _: &'a VarModel,
        _: &'a mut Checkpoint,
        _: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<FittedMethod>> {
        Box::pin(async { Ok(FittedMethod::new(Self, None)) })
    }
}
