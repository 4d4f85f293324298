//! The options of training, and of preprocessing its table.

use crate::{
    data::{Frame, Grid},
    error::Result,
};
use gapweave_compute::RecurrentCell;
use serde::Deserialize;

use super::{Effort, Family, Inference, RunOptions, check_range, format_value, reject_options_if};

/// The maximum size of a latent state.
pub const MAX_STATE_SIZE: usize = 256;
/// The Kalman filter's cost is cubic in the state size.
const MAX_KALMAN_STATE_SIZE: usize = 64;
const DEFAULT_TRIAL_COUNT: usize = 50;

/// A set of default hyperparameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// Sized for the table; an autoregressive network models the residuals of a VAR model
    #[default]
    Default,
    /// The model and training of Dong et al. (2023), or the sizes and combiner of Krishnan et al. (2017)
    Paper,
}

/// The options of training. An unset option takes its value from the preset and the table's size.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TrainOptions {
    /// The family of the generative model
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub family: Family,
    /// The default hyperparameters
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub preset: Preset,
    /// The number of mixture components [default: 3]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub components: Option<usize>,
    /// The recurrent cell [default: gru]
    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    pub cell: Option<RecurrentCell>,
    /// The inference network of dmm, dmm-aug or storn [default: dks; storn: mf-l]
    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    pub inference: Option<Inference>,
    /// The size of a state-space family's latent state
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub states: Option<usize>,
    /// The fraction of the rows used for validation; 0 trains on all rows for exactly --epochs
    #[cfg_attr(feature = "clap", arg(long, value_name = "FRACTION"))]
    pub holdout: Option<f64>,
    /// The maximum number of epochs
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub epochs: Option<usize>,
    /// The hidden size of each layer of the generative model
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub hidden: Option<usize>,
    /// The number of stacked layers
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub layers: Option<usize>,
    /// The batch size, in sequences
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub batch: Option<usize>,
    /// The peak learning rate
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub learning_rate: Option<f32>,
    /// The dropout rate
    #[cfg_attr(feature = "clap", arg(long, value_name = "FRACTION"))]
    pub dropout: Option<f32>,
    /// AdamW's weight decay; with the preset of Dong et al., Adam's L2 penalty
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub weight_decay: Option<f32>,
    /// The number of random restarts; the best after a tenth of the epochs continues
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub restarts: Option<usize>,
    /// The number of autoregressive networks to train and keep as an ensemble
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub members: Option<usize>,
    /// The number of trials in a search over the hidden size, dropout, learning rate and weight decay that are not set
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub trials: Option<usize>,
    /// The series and columns to drop before training.
    #[cfg_attr(feature = "clap", command(flatten))]
    pub preparation: Preprocessing,
}

impl TrainOptions {
    /// Returns these options with a hyperparameter search. Unless [`Self::trials`] is set, it has the 50 trials of Dong
    /// et al. (2023).
    pub fn with_search(self) -> Self {
        Self { trials: self.trials.or(Some(DEFAULT_TRIAL_COUNT)), ..self }
    }

    /// The options for a task that is given no model.
    pub(crate) fn default_for_implicit_fit(has_actions: bool) -> Self {
        Self { family: if has_actions { Family::Dmm } else { Family::default() }, ..Self::default() }
    }

    /// Whether the model is that of Dong et al. (2023): an autoregressive network on standardised readings, with no
    /// VAR model, column kinds or backtest.
    pub(crate) fn is_standalone_autoregressive(&self) -> bool {
        self.preset == Preset::Paper && !self.family.is_state_space()
    }

    /// Builds the grid to train on. A model that reads the time since the previous row needs no padding.
    pub(crate) fn build_grid(&self, frame: &Frame) -> Result<Grid> {
        let grid = Grid::new(frame, None)?;
        Ok(if self.family.is_neural_state_space() { grid.without_padding() } else { grid })
    }

    /// Checks that every value is in its range.
    pub(crate) fn validate(&self) -> Result<()> {
        let max_state_size = if self.family == Family::Kalman { MAX_KALMAN_STATE_SIZE } else { MAX_STATE_SIZE };
        check_range("states", self.states, 1..=max_state_size)?;
        check_range("components", self.components, 1..=100)?;
        check_range("members", self.members, 1..=32)?;
        check_range("trials", self.trials, 1..=10_000)?;
        check_range("holdout", self.holdout, 0.0..=0.9)?;
        check_range("epochs", self.epochs, 1..=1_000_000)?;
        check_range("hidden", self.hidden, 1..=2048)?;
        check_range("layers", self.layers, 1..=8)?;
        check_range("batch", self.batch, 1..=1_000_000)?;
        check_range("learning-rate", self.learning_rate, 0.0..=f32::MAX)?;
        check_range("dropout", self.dropout, 0.0..=0.9)?;
        check_range("weight-decay", self.weight_decay, 0.0..=f32::MAX)?;
        check_range("restarts", self.restarts, 1..=1000)
    }

    /// Rejects the options that the family or the preset would ignore.
    pub(crate) fn check_applicability(&self, run: &RunOptions) -> Result<()> {
        let family = self.family;
        let reject_if = |condition, options: &[_], reason| {
            reject_options_if(condition, options, &format!("the family {}, which {reason}", format_value(family)))
        };
        reject_if(!family.is_mixture(), &[("components", self.components.is_some())], "is not mixture or gbn-mixture")?;
        reject_if(!family.is_recurrent(), &[("cell", self.cell.is_some())], "has no recurrent cell")?;
        reject_if(
            !family.has_inference_network(),
            &[("inference", self.inference.is_some())],
            "is not dmm, dmm-aug or storn",
        )?;
        reject_if(
            !family.has_latent_state(),
            &[("states", self.states.is_some())],
            "has no latent state; dmm and kalman have one",
        )?;
        reject_if(
            !family.is_state_space(),
            &[("actions", !run.actions.is_empty())],
            "is not a state-space family, such as dmm or kalman",
        )?;
        reject_if(
            family.is_state_space(),
            &[("layers", self.layers.is_some()), ("members", self.members.is_some())],
            "has one layer and one member",
        )?;
        reject_if(
            !family.has_hidden_layer(),
            &[("hidden", self.hidden.is_some()), ("dropout", self.dropout.is_some())],
            "has no hidden layer",
        )?;
        let optimizer_options = [
            ("batch", self.batch.is_some()),
            ("restarts", self.restarts.is_some()),
            ("trials", self.trials.is_some()),
            ("learning-rate", self.learning_rate.is_some()),
            ("weight-decay", self.weight_decay.is_some()),
            ("preset", self.preset == Preset::Paper),
        ];
        reject_if(family == Family::Kalman, &optimizer_options, "has no network; it takes --states and --epochs")?;
        reject_options_if(
            self.is_standalone_autoregressive(),
            &[("kind", !run.kinds.is_empty()), ("effort", run.effort != Effort::Default)],
            "--preset paper, which has fixed hyperparameters and models every column as continuous",
        )
    }
}

/// The data filters of Dong et al. (2023). Nothing is dropped by default.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Preprocessing {
    /// Drop series with fewer rows; Dong et al. use 7
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub shortest: Option<usize>,
    /// Drop series in which over 1% of the readings are outliers
    #[cfg_attr(feature = "clap", arg(long))]
    pub drop_outliers: bool,
    /// Drop columns until no pair has a higher absolute correlation; Dong et al. use 0.95
    #[cfg_attr(feature = "clap", arg(long, value_name = "X"))]
    pub max_correlation: Option<f64>,
}
