//! The network as an imputer and as a density model.

use std::borrow::Cow;

use crate::{
    data::{ByScope, SequenceBatch},
    error::Result,
    models::{
        density::{DensityModel, RowScores, SampleMode},
        imputer::{Capabilities, ImputeInput, Imputer, MethodOutput},
        var::VarModel,
    },
    options::{Family, format_value},
    runtime::{LocalBoxFuture, TaskContext},
    storage::TensorStore,
};
use gapweave_compute::Span;
use serde_json::Value;

use super::{map::MapProblem, model::AutoregressiveModel, network::AutoregressiveNetwork, rollout::DecodingStrategy};

impl Imputer for AutoregressiveNetwork {
    fn capabilities(&self) -> Capabilities {
        Capabilities::with_prior_rank(30)
    }

    fn impute<'a>(
        &'a self,
        input: &'a ImputeInput,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<MethodOutput>> {
        Box::pin(async move {
            let ImputeInput { batch, scopes, iterations, .. } = *input;
            let model = AutoregressiveModel { network: self, var: Some(input.var) };
            let initial_values = &input.var_posterior.means;
            // Forecast cells have no later readings, so a rollout replaces their optimisation.
            let interior = ImputeInput { scopes: ByScope { forecast: false, ..scopes }, ..*input };
            let problem = MapProblem { model, batch, initial_values, iterations, perturbations: None };
            let mut values = problem.solve(|rows: Span| interior.has_requested_cell(rows), context).await?;
            if scopes.forecast {
                model.forecast_trailing_rows(batch, &mut values, DecodingStrategy::Mean);
            }
            Ok(MethodOutput::from_values(values))
        })
    }

    fn save(&self, tensors: &mut TensorStore) -> Value {
        self.save_record(tensors)
    }

    fn describe(&self) -> Option<String> {
        let config = &self.config;
        let components = match config.density.component_count {
            1 => String::new(),
            count => format!(" with {count} components"),
        };
        Some(format!(
            "Autoregressive network: {}{components}; {} x {} {} units; {} x {} parameters.",
            format_value(config.family),
            config.layer_count,
            config.hidden_size,
            config.cell.map_or("ReLU".into(), format_value),
            self.members.len(),
            config.parameter_count()
        ))
    }

    fn as_density_model<'a>(&'a self, var: &'a VarModel) -> Option<Box<dyn DensityModel + 'a>> {
        Some(Box::new(NetworkDensity { network: Cow::Borrowed(self), var: Some(var) }))
    }
}

impl AutoregressiveNetwork {
    /// Imputes without a VAR model, by Algorithm 1 of Dong et al. (2023): a greedy rollout, then MAP optimisation.
    pub async fn impute_standalone(
        &self,
        batch: &SequenceBatch,
        iterations: Option<u32>,
        context: &mut TaskContext<'_>,
    ) -> Result<Vec<f32>> {
        let model = AutoregressiveModel { network: self, var: None };
        let initial_values = &model.roll_out(batch, DecodingStrategy::Mode);
        MapProblem { model, batch, initial_values, iterations, perturbations: None }.solve(|_| true, context).await
    }

    /// Returns the density without a VAR model. A point predictor has none.
    pub fn as_standalone_density_model(&self) -> Option<Box<dyn DensityModel + '_>> {
        (self.config.family != Family::Point)
            .then(|| Box::new(NetworkDensity { network: Cow::Borrowed(self), var: None }) as _)
    }
}

/// Returns the density of `var` alone.
pub fn create_var_density(var: &VarModel) -> Box<dyn DensityModel + '_> {
    let network = AutoregressiveNetwork::standard_normal(var.baseline.output_size, var.baseline.input_size);
    Box::new(NetworkDensity { network: Cow::Owned(network), var: Some(var) })
}

struct NetworkDensity<'a> {
    network: Cow<'a, AutoregressiveNetwork>,
    var: Option<&'a VarModel>,
}

impl NetworkDensity<'_> {
    fn as_model(&self) -> AutoregressiveModel<'_> {
        AutoregressiveModel { network: &self.network, var: self.var }
    }
}

impl DensityModel for NetworkDensity<'_> {
    fn score<'a>(
        &'a self,
        batch: &'a SequenceBatch,
        channel_mask: &'a [bool],
        particle_count: Option<usize>,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<RowScores>> {
        Box::pin(self.as_model().score_rows(batch, channel_mask, particle_count, context))
    }

    fn sample<'a>(
        &'a self,
        batch: &'a SequenceBatch,
        sample_count: usize,
        mode: SampleMode,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<Vec<f32>>> {
        Box::pin(self.as_model().sample_copies(batch, sample_count, mode, context))
    }

    fn history_row_count(&self) -> usize {
        self.as_model().context_row_count()
    }

    fn get_parents(&self) -> &[Vec<usize>] {
        &self.network.config.density.component.parents
    }
}
