//! The families of generative models, and the components that each has.

use serde::{Deserialize, Serialize};

/// A family of generative models. `docs/models.md` and `docs/state-space.md` have the equations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    /// A Gaussian Bayesian network over the next row, conditioned on all previous rows
    #[default]
    Gbn,
    /// A mixture density network whose components have independent channels
    Mixture,
    /// A mixture of Gaussian Bayesian networks
    GbnMixture,
    /// A Gaussian Bayesian network conditioned on the previous row only
    Markov,
    /// A point predictor, trained on the squared error
    Point,
    /// The Deep Markov Model: a latent state, with irregular time steps and actions
    Dmm,
    /// A Deep Markov Model that also conditions on the previous row, with a NADE emission
    DmmAug,
    /// A linear-Gaussian state-space model, with exact inference
    Kalman,
    /// A recurrent network with independent channels and no latent variable
    Rnn,
    /// A stochastic recurrent network, with an independent latent variable in each row
    Storn,
    /// A temporal sigmoid belief network: binary latent states, conditioned on the previous row
    Tsbn,
    /// A hidden Markov sigmoid belief network: binary latent states only
    Hmsbn,
}

impl Family {
    /// Whether the family models the rows directly, without a VAR model. The others are autoregressive networks.
    pub(crate) fn is_state_space(self) -> bool {
        match self {
            Self::Gbn | Self::Mixture | Self::GbnMixture | Self::Markov | Self::Point => false,
            Self::Dmm | Self::DmmAug | Self::Kalman | Self::Rnn | Self::Storn | Self::Tsbn | Self::Hmsbn => true,
        }
    }

    /// Whether the family is a state-space model with neural networks. Those read the time since the previous row.
    pub(crate) fn is_neural_state_space(self) -> bool {
        self.is_state_space() && self != Self::Kalman
    }

    pub(crate) fn has_latent_state(self) -> bool {
        self.is_state_space() && self != Self::Rnn
    }

    pub(crate) fn is_recurrent(self) -> bool {
        !matches!(self, Self::Markov | Self::Kalman | Self::Tsbn | Self::Hmsbn)
    }

    /// Whether the `hidden` and `dropout` options have a layer to act on.
    pub(crate) fn has_hidden_layer(self) -> bool {
        !matches!(self, Self::Kalman | Self::Tsbn | Self::Hmsbn)
    }

    pub(crate) fn has_inference_network(self) -> bool {
        matches!(self, Self::Dmm | Self::DmmAug | Self::Storn)
    }

    /// Whether a recurrent layer precedes the emission.
    pub(crate) fn has_recurrent_decoder(self) -> bool {
        matches!(self, Self::Rnn | Self::Storn)
    }

    pub(crate) fn conditions_on_previous_row(self) -> bool {
        self.has_recurrent_decoder() || matches!(self, Self::DmmAug | Self::Tsbn)
    }

    pub(crate) fn is_mixture(self) -> bool {
        matches!(self, Self::Mixture | Self::GbnMixture)
    }
}

/// What the approximate posterior of each latent state conditions on, as named by Krishnan et al. (2017).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "kebab-case")]
pub enum Inference {
    /// Mean-field: the current and past rows
    MfL,
    /// Mean-field: all rows
    MfLr,
    /// Structured: the previous state, and the current and past rows
    StL,
    /// Deep Kalman smoother: the previous state, and the current and future rows, like the true posterior
    Dks,
    /// Structured: the previous state and all rows
    StLr,
}

impl Inference {
    /// Whether the posterior conditions on the previous state.
    pub(crate) fn is_structured(self) -> bool {
        !matches!(self, Self::MfL | Self::MfLr)
    }
}
