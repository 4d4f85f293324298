//! Selects the season of the naive forecast.

use gapweave_compute::get_length;

use super::SeasonalNaive;
use crate::{
    error::Result,
    models::{
        estimator::{Estimator, FittedMethod, Requirements, TrainingData},
        var::VarModel,
    },
    runtime::{LocalBoxFuture, TaskContext},
    training::Checkpoint,
};

/// A week of five-minute rows. With a longer context, the backtest could afford too few forecasts.
const MAX_SEASON_LENGTH: usize = 2016;

pub struct SeasonalNaiveEstimator;

impl Estimator for SeasonalNaiveEstimator {
    fn is_needed(&self, requirements: Requirements) -> bool {
        requirements.forecasts
    }

    fn fit<'a>(
        &'a self,
        data: &'a TrainingData,
        _: &'a VarModel,
        _: &'a mut Checkpoint,
        _: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<FittedMethod>> {
        // The backtest needs a week before the rows that it forecasts.
        let is_testable = |&length: &usize| {
            length <= MAX_SEASON_LENGTH && data.input_sequences.iter().any(|&rows| get_length(rows) >= 2 * length)
        };
        let model = SeasonalNaive { season_length: data.week_length.filter(is_testable) };
        Box::pin(async { Ok(FittedMethod::new(model, None)) })
    }
}
