//! The blocking interface, for targets on which a thread can wait for the GPU.

use pollster::block_on;

use super::{
    aggregate::{AggregateOptions, aggregate},
    faults::detect,
    fill::fill,
    forecast::{ForecastOptions, forecast},
    options::{FillOptions, SampleOptions, ScoreOptions},
    sample::sample,
    score::score,
};
use crate::{
    data::{Aggregates, Fault, Frame, Output, Summary},
    error::Result,
    model::Model,
    options::RunOptions,
};

/// Each method blocks until its task ends or [`RunOptions::cancellation`] is set. For progress events, use the `async`
/// function that it links to.
impl Model {
    /// Trains a model on `frame`, with a holdout for validation. See [`crate::train`].
    #[cfg(feature = "train")]
    pub fn fit(frame: &Frame, options: &crate::options::TrainOptions, run: &RunOptions) -> Result<(Self, Summary)> {
        block_on(super::fit::train(frame, None, options, run, None, &mut |_| {}))
    }

    /// Fills the gaps of `frame`. See [`fill`].
    pub fn fill(&self, frame: &Frame, options: &FillOptions, run: &RunOptions) -> Result<(Output, Summary)> {
        block_on(fill(frame, Some(self), options, run, &mut |_| {}))
    }

    /// Forecasts the rows after each series of `frame`. See [`forecast`].
    pub fn forecast(&self, frame: &Frame, options: &ForecastOptions, run: &RunOptions) -> Result<(Output, Summary)> {
        block_on(forecast(frame, Some(self), options, run, &mut |_| {}))
    }

    /// Aggregates `frame` over periods. See [`aggregate`].
    pub fn aggregate(
        &self,
        frame: &Frame,
        options: &AggregateOptions,
        run: &RunOptions,
    ) -> Result<(Aggregates, Summary)> {
        block_on(aggregate(frame, Some(self), options, run, &mut |_| {}))
    }

    /// Lists the faults of `frame`. See [`detect`].
    pub fn detect(&self, frame: &Frame, run: &RunOptions) -> Result<(Vec<Fault>, Summary)> {
        block_on(detect(frame, Some(self), run, &mut |_| {}))
    }

    /// Scores the rows of `frame`. See [`score`].
    pub fn score(&self, frame: &Frame, options: &ScoreOptions, run: &RunOptions) -> Result<(Output, Summary)> {
        block_on(score(frame, Some(self), options, run, &mut |_| {}))
    }

    /// Samples the gaps or the continuations of `frame`. See [`sample`].
    pub fn sample(&self, frame: &Frame, options: &SampleOptions, run: &RunOptions) -> Result<(Output, Summary)> {
        block_on(sample(frame, Some(self), options, run, &mut |_| {}))
    }
}
