//! Linear interpolation has nothing to fit, and is part of every model.

use super::LinearInterpolation;
use crate::{
    error::Result,
    models::{
        estimator::{Estimator, FittedMethod, Requirements, TrainingData},
        var::VarModel,
    },
    runtime::{LocalBoxFuture, TaskContext},
    training::Checkpoint,
};

impl Estimator for LinearInterpolation {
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
