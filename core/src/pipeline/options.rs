//! The options of filling, scoring and sampling. A field's name is also its flag, and its doc comment is its help text.

use serde::Deserialize;

use crate::{
    data::{Frame, Schema},
    error::Result,
    model::Model,
    models::registry::Method,
    options::{
        Effort, Family, RunOptions, TrainOptions, check_probability, check_range, format_value, reject_options_if,
    },
};

/// What a model is fitted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FitTarget {
    /// Any task, on any table with the same schema.
    SavedModel,
    /// Filling the gaps of the training table by one method.
    Fill(Method),
    /// Scoring the training table.
    Score,
}

/// The statistic of each missing cell's predictive distribution that fills it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum FillEstimate {
    /// The value with the least expected absolute error
    #[default]
    Median,
    /// The expected value, so that the cells add up to unbiased totals
    Mean,
}

/// The options of filling.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct FillOptions {
    /// Add prediction intervals with this coverage, such as 0.9
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    pub intervals: Option<f64>,
    /// The statistic that fills each cell
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub estimate: FillEstimate,
    /// The imputation method
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub method: Method,
    /// The number of optimisation steps of MAP imputation
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub iterations: Option<u32>,
    /// Do not fill gaps that are longer than this, such as 6h
    #[cfg_attr(feature = "clap", arg(long, value_name = "LENGTH"))]
    pub max_gap: Option<String>,
    /// Fill only these columns; the others are still used as inputs
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B", value_delimiter = ','))]
    pub columns: Vec<String>,
    /// Add columns that flag the filled cells
    #[cfg_attr(feature = "clap", arg(long))]
    pub flags: bool,
    /// Also replace spikes, stuck readings and dropouts, and flag them
    #[cfg_attr(feature = "clap", arg(long))]
    pub repair: bool,
    /// Add the latent state of a state-space model, as columns
    #[cfg_attr(feature = "clap", arg(long))]
    pub states: bool,
    /// Earlier rows that are context, and are not returned. Their series indices are those of the filled frame.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub history: Option<Frame>,
}

impl FillOptions {
    /// Checks the values, and rejects the options that the model or the method would ignore. Without a `model`, one
    /// will be fitted for `schema` with `effort`.
    pub(super) fn validate(&self, model: Option<&Model>, schema: &Schema, effort: Effort) -> Result<()> {
        check_probability(self.intervals)?;
        check_range("iterations", self.iterations, 0..=1_000_000)?;
        reject_options_if(
            model.is_some_and(|model| !model.has_intervals()),
            &[
                ("intervals", self.intervals.is_some()),
                ("repair", self.repair),
                ("estimate", self.estimate == FillEstimate::Mean),
            ],
            "a model of the paper preset, which has no backtest",
        )?;
        let implicit_family = TrainOptions::default_for_implicit_fit(schema.has_actions()).family;
        let family = model.map_or(Some(implicit_family), Model::state_space_family);
        reject_options_if(
            !family.is_some_and(Family::has_latent_state),
            &[("states", self.states)],
            "this model, which has no latent state; train one of the family dmm or kalman",
        )?;

        let iterations = [("iterations", self.iterations.is_some())];
        reject_options_if(
            family.is_some_and(Family::is_state_space),
            &iterations,
            "a state-space model, which does not use MAP imputation",
        )?;
        if self.method != Method::Auto {
            let context = format!("--method {}; it sets the steps of --method ascent", format_value(self.method));
            return reject_options_if(!self.method.is_iterative(), &iterations, &context);
        }
        let is_iterative = model.map_or(effort != Effort::Fast, Model::is_auto_iterative);
        reject_options_if(
            !is_iterative,
            &iterations,
            "an ensemble that gives MAP imputation no weight; add --method ascent",
        )
    }
}

/// The options of scoring.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ScoreOptions {
    /// The number of particles [default: 32, or 500 for a state-space model; fewer in a large table]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub particles: Option<usize>,
}

impl ScoreOptions {
    pub(super) fn validate(&self, model: Option<&Model>, run: &RunOptions) -> Result<()> {
        check_range("particles", self.particles, 1..=100_000)?;
        reject_options_if(
            model.is_some(),
            &[("bounds", !run.bounds.is_empty())],
            "a trained model's scores; it limits fills",
        )?;
        reject_options_if(
            model.and_then(Model::state_space_family) == Some(Family::Kalman),
            &[("particles", self.particles.is_some())],
            "the family kalman, whose likelihood is exact",
        )
    }
}

/// The options of sampling. With neither `steps` nor `fresh`, each sample is the table with its gaps sampled.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct SampleOptions {
    /// The number of samples [default: 5]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub count: Option<usize>,
    /// Sample only this many rows after the end of each series
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub steps: Option<usize>,
    /// Sample unconditionally at the table's times, ignoring its readings
    #[cfg_attr(feature = "clap", arg(long))]
    pub fresh: bool,
}

impl SampleOptions {
    pub(super) fn validate(&self) -> Result<()> {
        check_range("count", self.count, 1..=100_000)?;
        reject_options_if(self.fresh, &[("steps", self.steps.is_some())], "--fresh, which samples the table's own rows")
    }
}
