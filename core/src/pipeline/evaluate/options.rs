//! The options of an evaluation.

use serde::Deserialize;

use crate::{
    error::Result,
    options::{Effort, Preprocessing, RunOptions, check_range, reject_options_if},
};

/// The options of an evaluation. `epochs`, `restarts` and `trials` apply to the models that it trains if it is given
/// none.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct EvaluateOptions {
    /// Split series into windows of about this many rows [default: split only a long log]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub window: Option<usize>,
    /// The maximum number of series to test on; Dong et al. use 300
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub most_series: Option<usize>,
    /// Without a model: the maximum number of epochs
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub epochs: Option<usize>,
    /// Without a model: the number of random restarts of each; Dong et al. use 5
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub restarts: Option<usize>,
    /// Without a model: the number of search trials for each family of Dong et al., who use 50
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub trials: Option<usize>,
    /// The series and columns to drop first.
    #[cfg_attr(feature = "clap", command(flatten))]
    pub preparation: Preprocessing,
}

impl EvaluateOptions {
    pub(super) fn validate(&self, has_models: bool, run: &RunOptions) -> Result<()> {
        check_range("window", self.window, 4..=1_000_000)?;
        check_range("most-series", self.most_series, 1..=1_000_000_000)?;
        let training_options = [
            ("epochs", self.epochs.is_some()),
            ("restarts", self.restarts.is_some()),
            ("trials", self.trials.is_some()),
            ("effort", run.effort != Effort::Default),
        ];
        reject_options_if(has_models, &training_options, "models that are already trained")?;
        reject_options_if(
            true,
            &[("actions", !run.actions.is_empty())],
            "an evaluation; train a model with it, and evaluate that",
        )
    }
}
