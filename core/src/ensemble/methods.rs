//! The fitted methods of one ensemble.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use crate::{
    data::{ByScope, RawSequences, Sensor},
    error::Result,
    models::{
        imputer::{Capabilities, ImputeInput, Imputer},
        registry::Method,
        var::{Tolerance, VarModel},
    },
    runtime::TaskContext,
};
use gapweave_compute::create_span;

use super::MethodOutputs;

#[derive(Clone, Debug, PartialEq)]
pub struct MethodSet {
    /// The model whose posterior every method starts from.
    pub var: Arc<VarModel>,
    pub imputers: BTreeMap<Method, Arc<dyn Imputer>>,
}

impl MethodSet {
    /// Runs each method on the scopes that `select_scopes` requests from it. A method with no such cell is skipped.
    /// The outputs are in pooled units.
    pub async fn run(
        &self,
        raw: &RawSequences,
        sensors: &[Sensor],
        select_scopes: impl Fn(Method, Capabilities) -> ByScope<bool>,
        iterations: Option<u32>,
        context: &mut TaskContext<'_>,
    ) -> Result<MethodOutputs> {
        let batch = &raw.standardize(sensors);
        let (gap_classes, posterior) = (batch.classify_gaps(), self.var.compute_posterior(batch, Tolerance::Fine));
        let (mut by_method, row_estimates) = (BTreeMap::new(), &OnceLock::new());
        let row_model = self.imputers.values().find_map(|imputer| imputer.as_row_model());
        for (&method, imputer) in &self.imputers {
            context.check_cancellation()?;
            let capabilities = imputer.capabilities();
            let mut scopes = select_scopes(method, capabilities);
            scopes.forecast &= capabilities.can_forecast;
            let (var, var_posterior) = (&*self.var, &posterior);
            let input = ImputeInput {
                sensors,
                raw,
                batch,
                gap_classes: &gap_classes,
                var,
                var_posterior,
                row_model,
                row_estimates,
                scopes,
                iterations,
            };
            if scopes != ByScope::default() && input.has_requested_cell(create_span(0, batch.row_count())) {
                by_method.insert(method, imputer.impute(&input, context).await?);
            }
        }
        let mut outputs = MethodOutputs {
            channel_count: batch.channel_count,
            gap_classes,
            base_means: posterior.means,
            base_std_devs: posterior.std_devs,
            by_method,
        };
        outputs.convert_to_pooled_units(raw, sensors);
        Ok(outputs)
    }

    /// Fits the closed-form models again on the observed cells of `batch`; see [`Imputer::refit`].
    #[cfg(feature = "train")]
    pub fn refit(&self, batch: &crate::data::SequenceBatch, imputed: &[f32]) -> Self {
        let refit_imputer = |(&method, imputer): (&Method, &Arc<dyn Imputer>)| {
            (method, imputer.refit(batch, imputed).unwrap_or_else(|| imputer.clone()))
        };
        let var = Arc::new(VarModel::fit_imputed(batch, imputed, self.var.lags.clone()).stabilize());
        Self { var, imputers: gapweave_compute::sort::collect_map(self.imputers.iter().map(refit_imputer)) }
    }
}
