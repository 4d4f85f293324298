//! A fitted model of any kind. Tasks reach the kinds through the methods here, and do not match on them.

use std::{collections::BTreeMap, sync::Arc};

use gapweave_compute::sort::collect_map;

use crate::{
    data::{ByScope, GapClass, GapScope, Imputation, MethodWeight, RawSequences, Schema, Sensor, sensors_by_channel},
    ensemble::{Backtest, EnsembleWeights, MethodOutputs, MethodReport, MethodSet},
    error::{Error, ErrorKind, Result},
    models::{
        autoregressive::{AutoregressiveNetwork, create_var_density},
        density::DensityModel,
        imputer::Imputer,
        interpolation::interpolate,
        registry::Method,
        state_space::StateSpaceModel,
        var::VarModel,
    },
    options::{Family, format_value},
    runtime::TaskContext,
};

/// A trained model. It takes and returns the user's units, and matches a table's columns by name.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) schema: Schema,
    pub(crate) kind: ModelKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ModelKind {
    /// The default: methods on top of a VAR model, combined by stacking.
    Ensemble {
        methods: MethodSet,
        weights: EnsembleWeights,
        backtest: Backtest,
    },
    /// The model of Dong et al. (2023), which has no backtest.
    Autoregressive(AutoregressiveNetwork),
    StateSpace {
        model: StateSpaceModel,
        backtest: Backtest,
    },
}

/// A model's description for people.
#[derive(Clone, Debug)]
pub struct ModelDescription {
    /// One sentence for each fitted component.
    pub components: Vec<String>,
    /// For each of the schema's sensors, the indices of the other sensors of the same row that it is conditioned on.
    pub parents: Vec<Vec<usize>>,
}

/// What to impute with.
#[derive(Clone, Copy, Default)]
pub struct ImputeRequest {
    pub method: Method,
    pub iterations: Option<u32>,
    pub includes_states: bool,
    /// Whether the VAR model's mean takes the weights of an ensemble's iterative methods, which is faster.
    pub skips_iterative: bool,
}

/// The imputation of some sequences.
pub struct Prediction {
    pub imputation: Imputation,
    /// `[row][channel]`
    pub gap_classes: Vec<GapClass>,
    /// `[row][state]`, or empty if the states were not requested.
    pub states: Vec<f32>,
    /// `[row][channel]`: the imputation of the base model, such as an ensemble's VAR model.
    pub base_values: Vec<f32>,
}

impl Model {
    /// The columns and the time step that the model expects.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Whether the model gives prediction intervals. An autoregressive model of the `paper` preset does not.
    pub fn has_intervals(&self) -> bool {
        self.backtest().is_some()
    }

    /// Describes the model's components and its dependency structure.
    pub fn describe(&self) -> ModelDescription {
        let components = match &self.kind {
            ModelKind::Ensemble { methods, .. } => {
                let descriptions = methods.imputers.values().filter_map(|imputer| imputer.describe());
                std::iter::once(methods.var.describe()).chain(descriptions).collect()
            }
            ModelKind::Autoregressive(network) => Vec::from_iter(network.describe()),
            ModelKind::StateSpace { model, .. } => vec![model.describe()],
        };
        let sensors = &self.schema.sensors;
        let sensor_indices: Vec<_> =
            (0..sensors.len()).flat_map(|index| std::iter::repeat_n(index, sensors[index].channel_count())).collect();
        let mut parents = vec![vec![]; sensors.len()];
        let channel_parents = self.get_density_model().map_or_default(|density| density.get_parents().to_vec());
        for (&child, channel_parents) in sensor_indices.iter().zip(channel_parents) {
            for parent in channel_parents.into_iter().map(|channel| sensor_indices[channel]) {
                if parent != child && !parents[child].contains(&parent) {
                    parents[child].push(parent);
                }
            }
        }
        ModelDescription { components, parents }
    }

    pub(crate) fn backtest(&self) -> Option<&Backtest> {
        match &self.kind {
            ModelKind::Ensemble { backtest, .. } | ModelKind::StateSpace { backtest, .. } => Some(backtest),
            ModelKind::Autoregressive(_) => None,
        }
    }

    pub(crate) fn get_report(&self, method: Method) -> Option<&MethodReport> {
        self.backtest()?.method_reports.get(&method)
    }

    pub(crate) fn get_var_model(&self) -> Option<&Arc<VarModel>> {
        if let ModelKind::Ensemble { methods, .. } = &self.kind { Some(&methods.var) } else { None }
    }

    pub(crate) fn state_space_family(&self) -> Option<Family> {
        if let ModelKind::StateSpace { model, .. } = &self.kind { Some(model.family()) } else { None }
    }

    /// Whether [`Method::Auto`] optimises interior gaps iteratively.
    pub(crate) fn is_auto_iterative(&self) -> bool {
        match &self.kind {
            ModelKind::Ensemble { weights, .. } => weights
                .methods
                .iter()
                .any(|&method| method.is_iterative() && weights.has_weight(method, GapScope::Interior)),
            ModelKind::Autoregressive(_) => true,
            ModelKind::StateSpace { .. } => false,
        }
    }

    /// Returns the density that scores and samples. An ensemble without a density method uses its VAR model's.
    pub(crate) fn get_density_model(&self) -> Result<Box<dyn DensityModel + '_>> {
        match &self.kind {
            ModelKind::Ensemble { methods, .. } => {
                let density = methods.imputers.values().find_map(|imputer| imputer.as_density_model(&methods.var));
                Ok(density.unwrap_or_else(|| create_var_density(&methods.var)))
            }
            ModelKind::Autoregressive(network) => network.as_standalone_density_model().ok_or_else(|| {
                Error::invalid_option("a point model of the paper preset has no density to score or sample from")
            }),
            ModelKind::StateSpace { model, .. } => Ok(Box::new(model)),
        }
    }

    /// Returns a copy of an ensemble whose density is that of its VAR model alone.
    pub(crate) fn without_density_methods(&self) -> Self {
        let mut model = self.clone();
        if let ModelKind::Ensemble { methods: MethodSet { var, imputers }, .. } = &mut model.kind {
            imputers.retain(|_, imputer| imputer.as_density_model(var).is_none());
        }
        model
    }

    /// Returns a copy whose closed-form models are fitted again on `raw`, which is the training data with more gaps.
    #[cfg(feature = "train")]
    pub(crate) fn refit(&self, raw: &RawSequences, rng: &mut fastrand::Rng) -> Self {
        let mut model = self.clone();
        if let ModelKind::Ensemble { methods, .. } = &mut model.kind {
            let batch = raw.standardize(&self.schema.sensors);
            *methods = methods.refit(&batch, &methods.var.impute_for_refit(&batch, rng));
        }
        model
    }

    /// Returns the mean weight of each method with which `method` fills cells of `channel` in `gap_classes`.
    pub(crate) fn compute_mean_weights(
        &self,
        method: Method,
        channel: usize,
        gap_classes: &[GapClass],
    ) -> Vec<MethodWeight> {
        let name = match (&self.kind, method) {
            _ if gap_classes.is_empty() => return vec![],
            (ModelKind::Ensemble { weights, .. }, Method::Auto) => {
                let mut sums = vec![0.0; weights.methods.len()];
                for &gap_class in gap_classes {
                    sums.iter_mut()
                        .zip(weights.iter_weights(channel, gap_class))
                        .for_each(|(sum, weight)| *sum += f64::from(weight));
                }
                let create_entry = |(&method, sum): (&Method, f64)| MethodWeight {
                    method: format_value(method),
                    weight: (1e3 * sum / gap_classes.len() as f64).round() / 1e3,
                };
                return weights.methods.iter().zip(sums).map(create_entry).filter(|entry| entry.weight > 0.0).collect();
            }
            (ModelKind::StateSpace { model, .. }, Method::Auto) => format_value(model.family()),
            (_, Method::Auto) => format_value(Method::Map),
            _ => format_value(method),
        };
        vec![MethodWeight { method: name, weight: 1.0 }]
    }

    fn supports_method(&self, method: Method) -> bool {
        matches!(method, Method::Auto | Method::Interpolation)
            || match &self.kind {
                ModelKind::Ensemble { methods, .. } => methods.imputers.contains_key(&method),
                ModelKind::Autoregressive(_) => method == Method::Map,
                ModelKind::StateSpace { .. } => false,
            }
    }

    /// Imputes every missing cell of `raw`. `sensors` are the schema's, adapted to the table.
    pub(crate) async fn impute(
        &self,
        raw: &RawSequences,
        sensors: &[Sensor],
        ImputeRequest { method, iterations, includes_states, skips_iterative }: ImputeRequest,
        context: &mut TaskContext<'_>,
    ) -> Result<Prediction> {
        if !self.supports_method(method) {
            let message = format!("this model cannot fill by --method {}; choose another", format_value(method));
            return Err(Error::invalid_option(message).with_option("method"));
        }
        let (outputs, weights, states) = match &self.kind {
            ModelKind::Ensemble { methods, weights, .. } => {
                let scale_source = methods.imputers.iter().rfind(|(_, imputer)| imputer.capabilities().predicts_scales);
                let select_scopes = |other: Method, _| {
                    ByScope::from_fn(|scope| match method {
                        Method::Auto if skips_iterative && other.is_iterative() => false,
                        Method::Auto => {
                            scale_source.is_some_and(|(&source, _)| source == other) || weights.has_weight(other, scope)
                        }
                        _ => other == method,
                    })
                };
                (methods.run(raw, sensors, select_scopes, iterations, context).await?, Some(weights), vec![])
            }
            ModelKind::Autoregressive(network) => {
                let batch = raw.standardize(sensors);
                let base_means = match method {
                    Method::Interpolation => interpolate(raw, sensors).values,
                    _ => network.impute_standalone(&batch, iterations, context).await?,
                };
                let (channel_count, gap_classes) = (batch.channel_count, batch.classify_gaps());
                let outputs = MethodOutputs {
                    channel_count,
                    gap_classes,
                    base_means,
                    base_std_devs: vec![],
                    by_method: BTreeMap::new(),
                };
                (outputs, None, vec![])
            }
            ModelKind::StateSpace { model, .. } => {
                let (outputs, states) = run_state_space_methods(model, raw, sensors, includes_states, context).await?;
                (outputs, None, states)
            }
        };
        let mut imputation = outputs.combine(method, weights);
        for (channel, _) in sensors_by_channel(sensors).iter().enumerate().filter(|(_, sensor)| sensor.skips_networks) {
            outputs.copy_base_channel(channel, &mut imputation);
        }
        check_finite(&imputation.values, sensors)?;
        check_finite(&imputation.scales, sensors)?;
        if !states.iter().all(|state| state.is_finite()) {
            return Err(report_not_finite("a latent state"));
        }
        Ok(Prediction { imputation, gap_classes: outputs.gap_classes, states, base_values: outputs.base_means })
    }
}

/// Runs a state-space model as the base model, and linear interpolation. Also returns the latent states.
pub async fn run_state_space_methods(
    model: &StateSpaceModel,
    raw: &RawSequences,
    sensors: &[Sensor],
    includes_states: bool,
    context: &mut TaskContext<'_>,
) -> Result<(MethodOutputs, Vec<f32>)> {
    let mut batch = raw.standardize(sensors);
    let posterior = model.compute_posterior(&batch, includes_states, context).await?;
    // A row that has only actions is classified as a row with no reading.
    for row in batch.values.chunks_exact_mut(batch.channel_count) {
        model.action_channels().iter().for_each(|&channel| row[channel] = f32::NAN);
    }
    let outputs = MethodOutputs {
        channel_count: batch.channel_count,
        gap_classes: batch.classify_gaps(),
        base_means: posterior.means,
        base_std_devs: posterior.std_devs,
        by_method: collect_map([(Method::Interpolation, interpolate(raw, sensors))]),
    };
    Ok((outputs, posterior.state_means))
}

/// Fails if a `[row][channel]` table has a value that is not finite. A model's arithmetic can overflow on readings
/// that are far from its training data.
pub fn check_finite(values: &[f32], sensors: &[Sensor]) -> Result<()> {
    let Some(cell) = values.iter().position(|value| !value.is_finite()) else { return Ok(()) };
    let channel_sensors = sensors_by_channel(sensors);
    let name = &channel_sensors[cell % channel_sensors.len()].name;
    Err(report_not_finite(&format!("the prediction for column {name:?}")).with_column(name))
}

pub fn report_not_finite(quantity: &str) -> Error {
    Error::new(ErrorKind::NotFinite, format!("{quantity} is not finite; train the model again on readings like these"))
}
