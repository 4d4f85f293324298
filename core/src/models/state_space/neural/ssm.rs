//! The structure and the weights of a neural state-space model.

use crate::{
    nn::NamedParameters,
    options::{Family, Inference},
};
use gapweave_compute::RecurrentCell;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NeuralConfig {
    pub family: Family,
    /// The inference network, in a family that has a recurrent one.
    pub inference: Option<Inference>,
    /// Whether a structured posterior is gated with the prior and imputes its missing inputs. Otherwise it is the
    /// combiner of Krishnan et al. (2017) alone.
    pub has_prior_gate: bool,
    pub cell: RecurrentCell,
    /// The size of the latent state; 0 for the family `rnn`.
    pub state_size: usize,
    /// The size of the recurrent layers.
    pub hidden_size: usize,
    pub transition_hidden_size: usize,
    pub emission_hidden_size: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NeuralSsm {
    pub config: NeuralConfig,
    pub parameters: NamedParameters,
}
