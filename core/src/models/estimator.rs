//! The contract for fitting a method.

use std::sync::Arc;

use crate::{
    data::{NetworkSummary, Sensor, SequenceBatch},
    error::{Error, Result},
    options::TrainOptions,
    runtime::{LocalBoxFuture, TaskContext},
    training::{Checkpoint, DataSplit, MaskSampler},
};
use gapweave_compute::Span;

use super::{
    imputer::{Imputer, RowModel},
    var::VarModel,
};

/// Fits an [`Imputer`].
pub trait Estimator {
    /// Whether a model with these `requirements` includes the method, when the user has not selected it by name.
    fn is_needed(&self, requirements: Requirements) -> bool;

    fn fit<'a>(
        &'a self,
        data: &'a TrainingData,
        var: &'a VarModel,
        checkpoint: &'a mut Checkpoint,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<FittedMethod>>;
}

/// What a model will be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requirements {
    pub forecasts: bool,
    /// Whether the model scores or samples.
    pub density: bool,
    /// Whether the model fills by the ensemble, and the data and the effort justify neural networks in it.
    pub ensemble_networks: bool,
    /// Whether the model will be saved.
    pub is_reusable: bool,
    pub is_thorough: bool,
    /// See [`crate::data::is_narrow_table`].
    pub is_narrow_table: bool,
    /// Whether the table is small enough for the ensemble to include methods that optimise at inference time.
    pub allows_iterative: bool,
}

pub struct FittedMethod {
    pub imputer: Arc<dyn Imputer>,
    /// The training statistics, if the method is trained iteratively.
    pub summary: Option<NetworkSummary>,
}

impl FittedMethod {
    pub fn new(imputer: impl Imputer, summary: Option<NetworkSummary>) -> Self {
        Self { imputer: Arc::new(imputer), summary }
    }
}

/// The data and the options that every model is fitted on.
pub struct TrainingData<'a> {
    pub options: &'a TrainOptions,
    pub sensors: &'a [Sensor],
    /// The sequences of the input table, followed by those of the validation table if there is one.
    pub batch: &'a SequenceBatch,
    /// The sequences of `batch` that come from the input table.
    pub input_sequences: &'a [Span],
    /// The number of rows in a week, if that is a whole number above 1.
    pub week_length: Option<usize>,
    /// The values of `batch` with a VAR posterior sample in each gap or, without a VAR model, linear interpolation.
    pub imputed: &'a [f32],
    /// The row model among the methods that have been fitted so far.
    pub row_model: Option<&'a dyn RowModel>,
    pub split: &'a DataSplit,
    pub mask_sampler: &'a MaskSampler,
    /// Whether the split holds out whole sequences, which training then does not cut into windows.
    pub keeps_sequences_whole: bool,
    /// Whether the model will be applied to other tables, whose lengths and gaps may differ.
    pub is_reusable: bool,
    /// Whether the model is also used to score or sample.
    pub needs_density: bool,
}

impl TrainingData<'_> {
    /// Fails if the training split has no rows.
    pub fn check_training_rows(&self) -> Result<()> {
        if self.split.training.is_empty() {
            return Err(Error::invalid_table("there are too few readings to train a network on"));
        }
        Ok(())
    }
}
