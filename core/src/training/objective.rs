//! The interface between a model and the trainer.

use std::ops::Range;

use crate::nn::NamedParameters;
use gapweave_compute::{Graph, Input, Span, Tensor};

use super::Hyperparameters;

/// A loss to minimise by gradient descent, with its data.
pub trait Objective {
    /// The graph's input handles.
    type Inputs;

    /// The number of epochs that [`Self::prepare_epochs`] prepares at once. It must not depend on the thread count.
    const EPOCHS_PER_PREPARATION: usize = 1;

    /// Builds the loss with randomly initialised weights.
    fn build_graph(&self, hyperparameters: &Hyperparameters, rng: &mut fastrand::Rng) -> TrainingGraph<Self::Inputs>;

    /// Returns the data that is loaded before the first epoch, with the rows that measure the initial loss. It is
    /// `None` if every epoch loads all the inputs.
    fn prepare_initial_pass(&self, inputs: &Self::Inputs, rng: &mut fastrand::Rng) -> Option<EpochData>;

    /// Returns the data of each of `epochs`.
    fn prepare_epochs(&self, inputs: &Self::Inputs, epochs: Range<usize>, rng: &mut fastrand::Rng) -> Vec<EpochData>;

    /// Returns the rows that are evaluated after every epoch. With none, the last epoch's weights are kept.
    fn get_validation_rows(&self) -> WeightedRows {
        WeightedRows::default()
    }
}

pub struct TrainingGraph<Inputs> {
    pub graph: Graph,
    pub loss: Tensor,
    pub inputs: Inputs,
    /// The initial weights.
    pub parameters: NamedParameters,
}

/// Sequences, and the number of cells that their summed loss is divided by.
#[derive(Clone, Default)]
pub struct WeightedRows {
    pub sequences: Vec<Span>,
    pub cell_count: f64,
}

/// An input and its new contents.
pub type InputUpdate = (Input, Vec<f32>);

pub struct EpochData {
    /// The inputs to load before the epoch. The others keep their contents.
    pub updates: Vec<InputUpdate>,
    /// The training sequences, already shuffled.
    pub rows: WeightedRows,
}
