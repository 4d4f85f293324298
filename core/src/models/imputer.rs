//! The contract of a fitted imputation method.

use std::{any::Any, fmt::Debug, sync::OnceLock};

use crate::{
    data::{ByScope, GapClass, RawSequences, Sensor, SequenceBatch},
    error::{Error, Result},
    runtime::{LocalBoxFuture, TaskContext},
    storage::TensorStore,
};
use gapweave_compute::Span;
use serde_json::Value;

use super::{
    density::DensityModel,
    var::{VarModel, VarPosterior},
};

/// A fitted method that imputes missing cells.
pub trait Imputer: DynEq + Debug + Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// Imputes the cells that `input` requests. It must not depend on `context.rng`, and sequences must not affect
    /// each other.
    fn impute<'a>(
        &'a self,
        input: &'a ImputeInput,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<MethodOutput>>;

    /// Adds the method's tensors, and returns its record for the model file's metadata.
    fn save(&self, tensors: &mut TensorStore) -> Value;

    /// Returns one sentence about the fitted model, if the method has one of its own.
    fn describe(&self) -> Option<String> {
        None
    }

    /// Returns the method as a density over rows, if it is one.
    fn as_density_model<'a>(&'a self, _var: &'a VarModel) -> Option<Box<dyn DensityModel + 'a>> {
        None
    }

    /// Returns the method as a source of inputs for the methods that follow it in the registry, if it is one.
    fn as_row_model(&self) -> Option<&dyn RowModel> {
        None
    }

    /// Fits the method again on the observed cells of `batch`, whose other cells `imputed` fills. The backtest calls
    /// this with its rows masked. A method that is trained on the training split alone returns `None`.
    #[cfg(feature = "train")]
    fn refit(&self, _batch: &SequenceBatch, _imputed: &[f32]) -> Option<std::sync::Arc<dyn Imputer>> {
        None
    }
}

/// A model that predicts each cell from the other channels of its row.
pub trait RowModel: Sync {
    /// `imputed` is the values of `batch` with every missing cell imputed.
    fn estimate_cells(&self, batch: &SequenceBatch, imputed: &[f32]) -> RowEstimates;
}

/// The output of a [`RowModel`]. All lists are `[row][channel]`, and include the observed cells.
pub struct RowEstimates {
    /// The predictions from the other channels alone.
    pub predictions: Vec<f32>,
    /// The predictions plus the channel's own smoothed residuals.
    pub fills: Vec<f32>,
    /// The weighted fraction of a cell's predictors that are missing.
    pub missing_fractions: Vec<f32>,
}

/// How the ensemble may use a method.
#[derive(Clone, Copy)]
pub struct Capabilities {
    /// Whether the method imputes forecast cells. If it does not, they are never requested from it.
    pub can_forecast: bool,
    /// The scopes in which the method can have a weight in the ensemble.
    pub ensemble_scopes: ByScope<bool>,
    /// The number of previous rows that a forecast needs, if that may exceed the VAR model's lags.
    pub forecast_context_rows: usize,
    /// The prior of the ensemble's weights is the eligible method with the highest rank.
    pub prior_rank: u8,
    /// Whether [`MethodOutput::scales`] is set. The ensemble uses the scales of the last such method, even if that has
    /// no weight.
    pub predicts_scales: bool,
}

impl Capabilities {
    /// A fast point predictor for all gaps.
    pub const fn with_prior_rank(prior_rank: u8) -> Self {
        Self {
            can_forecast: true,
            ensemble_scopes: ByScope::BOTH,
            forecast_context_rows: 0,
            prior_rank,
            predicts_scales: false,
        }
    }
}

/// The sequences to impute, with what all methods share.
#[derive(Clone, Copy)]
pub struct ImputeInput<'a> {
    pub sensors: &'a [Sensor],
    /// The readings in the user's units.
    pub raw: &'a RawSequences,
    /// The same readings, standardised.
    pub batch: &'a SequenceBatch,
    /// One for each cell of `batch`.
    pub gap_classes: &'a [GapClass],
    pub var: &'a VarModel,
    /// The posterior of `batch` under `var`.
    pub var_posterior: &'a VarPosterior,
    pub row_model: Option<&'a dyn RowModel>,
    /// The cache of [`Self::get_row_estimates`].
    pub row_estimates: &'a OnceLock<RowEstimates>,
    /// The scopes whose missing cells are requested.
    pub scopes: ByScope<bool>,
    /// The user's number of optimisation steps.
    pub iterations: Option<u32>,
}

impl ImputeInput<'_> {
    /// Returns the estimates of `row_model` from the VAR posterior's means.
    pub fn get_row_estimates(&self) -> Result<&RowEstimates> {
        let model =
            self.row_model.ok_or_else(|| Error::invalid_model("a method reads the row regression, which is absent"))?;
        Ok(self.row_estimates.get_or_init(|| model.estimate_cells(self.batch, &self.var_posterior.means)))
    }

    pub fn is_requested(&self, cell: usize) -> bool {
        self.batch.values[cell].is_nan() && self.scopes[self.gap_classes[cell].get_scope()]
    }

    pub fn has_requested_cell(&self, rows: Span) -> bool {
        self.batch.cell_range(rows).any(|cell| self.is_requested(cell))
    }
}

/// A method's predictions, as `[row][channel]` in standardised units.
pub struct MethodOutput {
    /// Finite in every cell. Only the requested cells are read.
    pub values: Vec<f32>,
    /// The expected absolute error of each interior missing cell, if [`Capabilities::predicts_scales`].
    pub scales: Option<Vec<f32>>,
}

impl MethodOutput {
    pub fn from_values(values: Vec<f32>) -> Self {
        Self { values, scales: None }
    }
}

/// `PartialEq` for trait objects.
pub trait DynEq: Any {
    fn dyn_eq(&self, other: &dyn Any) -> bool;
}

impl<T: Any + PartialEq> DynEq for T {
    fn dyn_eq(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

impl PartialEq for dyn Imputer {
    fn eq(&self, other: &Self) -> bool {
        DynEq::dyn_eq(self, other)
    }
}
