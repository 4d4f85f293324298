//! The difference between a task that is given a model and one that fits its own.

use std::borrow::Cow;

use super::{
    aligned::AlignedFrame,
    calibration::{CalibrationRequest, TableCalibration},
    fit_rows::FitRows,
    options::FitTarget,
};
use crate::{
    data::{Frame, Grid, NetworkSummary, Summary},
    error::Result,
    model::Model,
    options::{RunOptions, TrainOptions},
    runtime::TaskContext,
};

/// Builds the grid that [`align_frame`] takes.
pub fn build_grid(frame: &Frame, model: Option<&Model>, run: &RunOptions) -> Result<Grid> {
    match model {
        Some(model) => model.schema.build_grid(frame),
        None => TrainOptions::default_for_implicit_fit(!run.actions.is_empty()).build_grid(frame),
    }
}

/// Aligns `frame` to the schema of `model` or, without a model, to a schema that is inferred from it.
pub fn align_frame<'a>(
    frame: &'a Frame,
    grid: Grid,
    model: Option<&Model>,
    run: &RunOptions,
) -> Result<AlignedFrame<'a>> {
    let Some(model) = model else {
        cfg_select! {
            feature = "train" => {
                let options = TrainOptions::default_for_implicit_fit(!run.actions.is_empty());
                return super::fit::infer_schema(frame, grid, &options, run);
            }
            _ => {
                let message = "a model is required, because this build has no `train` feature";
                return Err(crate::Error::invalid_option(message));
            }
        }
    };
    run.check_for_trained_model()?;
    AlignedFrame::align_to_schema(frame, grid, &model.schema, &run.bounds, model.has_intervals())
}

/// Where a fill gets its model.
#[derive(Clone, Copy)]
pub enum ModelSource<'a> {
    /// A saved model or, without one, a model that is fitted on the table.
    Given(Option<&'a Model>),
    /// A saved model that is not adapted to the table.
    Uncalibrated(&'a Model),
    Prepared(&'a PreparedModel<'a>),
}

impl<'a> ModelSource<'a> {
    pub fn get_model(self) -> Option<&'a Model> {
        match self {
            Self::Given(model) => model,
            Self::Uncalibrated(model) => Some(model),
            Self::Prepared(prepared) => Some(&prepared.model),
        }
    }
}

/// The model of one task.
pub struct PreparedModel<'a> {
    pub model: Cow<'a, Model>,
    pub networks: Vec<NetworkSummary>,
    /// `None` for a saved model.
    fit_rows: Option<FitRows>,
    /// `None` for a model without intervals, and for a task that needs none.
    pub calibration: Option<TableCalibration>,
}

impl<'a> PreparedModel<'a> {
    /// Takes or fits a model as [`Self::get_or_fit`] does, and calibrates it for `aligned`.
    pub async fn new(
        model: Option<&'a Model>,
        aligned: &mut AlignedFrame<'_>,
        target: FitTarget,
        request: CalibrationRequest<'_>,
        context: &mut TaskContext<'_>,
    ) -> Result<Self> {
        let prepared = Self::get_or_fit(model, aligned, target, context).await?;
        let calibration =
            TableCalibration::measure(&prepared.model, prepared.fit_rows.as_ref(), aligned, request, context).await?;
        Ok(Self { calibration, ..prepared })
    }

    /// Takes `model` if there is one. Otherwise fits one on `aligned`, which then takes the fitted schema.
    #[cfg_attr(not(feature = "train"), expect(unused_variables))]
    pub async fn get_or_fit(
        model: Option<&'a Model>,
        aligned: &mut AlignedFrame<'_>,
        target: FitTarget,
        context: &mut TaskContext<'_>,
    ) -> Result<Self> {
        if let Some(model) = model {
            return Ok(Self { model: Cow::Borrowed(model), networks: vec![], fit_rows: None, calibration: None });
        }
        cfg_select! {
            feature = "train" => {
                let options = TrainOptions::default_for_implicit_fit(aligned.schema.has_actions());
                let checkpoint = &mut Default::default();
                let super::fit::Fit { model, networks, rows } =
                    super::fit::fit_model(aligned, None, target, &options, checkpoint, context).await?;
                aligned.schema = model.schema.clone();
                Ok(Self { model: Cow::Owned(model), networks, fit_rows: Some(rows), calibration: None })
            }
            _ => unreachable!("`align_frame` fails without a model"),
        }
    }

    /// Sets the fields of `summary` that describe the model.
    pub fn describe(&self, summary: &mut Summary) {
        summary.networks.clone_from(&self.networks);
        summary.is_out_of_sample = self.model.backtest().is_none_or(|backtest| backtest.is_out_of_sample);
    }
}
