//! The state that the steps of one task share: devices, random numbers, progress and cancellation.

use crate::{
    error::{Error, ErrorKind, Result},
    options::{CancellationToken, Effort, RunOptions},
};
use gapweave_compute::DeviceSelector;
use std::pin::Pin;

use serde::Serialize;

/// The future of a trait method that may wait for a GPU. Large functions return one too, because the body of an
/// `async fn` is compiled again in each crate that polls it.
pub type LocalBoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// A progress event: `done` of `total` units of a stage are complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
pub struct Progress {
    /// The current stage.
    #[cfg_attr(feature = "tsify", tsify(type = "string"))]
    pub stage: Stage,
    /// The number of completed units.
    pub done: usize,
    /// The number of units in the stage.
    pub total: usize,
}

/// A stage of a task. A method that trains a model can define its own. It is serialised as its `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Stage {
    /// A stable identifier, such as `backtest`.
    pub id: &'static str,
    /// A description for a progress bar.
    #[serde(skip)]
    pub label: &'static str,
}

impl Stage {
    pub(crate) const VAR: Self = Self { id: "linear", label: "Fitting the VAR model" };
    pub(crate) const TUNING: Self = Self { id: "tuning", label: "Searching hyperparameters" };
    pub(crate) const GENERATIVE: Self = Self { id: "generative", label: "Training the generative model" };
    pub(crate) const BACKTEST: Self = Self { id: "backtest", label: "Backtesting" };
    pub(crate) const FILLING: Self = Self { id: "filling", label: "Filling" };
    pub(crate) const SCORING: Self = Self { id: "scoring", label: "Scoring" };
    pub(crate) const SAMPLING: Self = Self { id: "sampling", label: "Sampling" };
}

pub struct TaskContext<'a> {
    pub devices: DeviceSelector,
    pub rng: fastrand::Rng,
    pub effort: Effort,
    stage: Stage,
    /// The stage is processed in `batch_count` batches, and progress reports refer to the one at `batch_index`.
    batch_index: usize,
    batch_count: usize,
    cancellation: CancellationToken,
    on_progress: &'a mut dyn FnMut(Progress),
}

impl<'a> TaskContext<'a> {
    /// Runs `task`. If a GPU that was selected automatically fails, the task restarts on the CPU.
    pub async fn run<T>(
        options: &RunOptions,
        on_progress: &'a mut dyn FnMut(Progress),
        task: impl AsyncFn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut context = Self {
            devices: DeviceSelector::new(options.device).await?,
            rng: fastrand::Rng::with_seed(options.seed),
            effort: options.effort,
            stage: Stage::VAR,
            batch_index: 0,
            batch_count: 1,
            cancellation: options.cancellation.clone(),
            on_progress,
        };
        context.check_cancellation()?;
        loop {
            match task(&mut context).await {
                Err(error) if error.kind == ErrorKind::Gpu && context.devices.fall_back_to_cpu() => {
                    context.rng.seed(options.seed);
                }
                result => return result,
            }
        }
    }

    pub fn begin_stage(&mut self, stage: Stage) -> Result<()> {
        self.stage = stage;
        self.select_batch(0, 1);
        self.report_progress(0, 1)
    }

    /// Scales later progress reports to batch `index` of `count` equal batches.
    pub fn select_batch(&mut self, index: usize, count: usize) {
        (self.batch_index, self.batch_count) = (index, count);
    }

    /// Calls the progress callback, and fails if the task has been cancelled.
    pub fn report_progress(&mut self, done: usize, total: usize) -> Result<()> {
        let (done, total) = (self.batch_index * total + done, self.batch_count * total);
        (self.on_progress)(Progress { stage: self.stage, done, total });
        self.check_cancellation()
    }

    pub fn check_cancellation(&self) -> Result<()> {
        if self.cancellation.is_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "the task was cancelled"));
        }
        Ok(())
    }
}
