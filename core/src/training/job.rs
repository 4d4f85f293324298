//! The description of a network's training.

use super::Hyperparameters;
use crate::options::TrainOptions;

/// The training of a generative model's networks, with the user's `trials` and `restarts`.
pub struct NetworkJob<'a, O> {
    /// The model's name in summaries and checkpoints.
    pub name: &'static str,
    pub objective: &'a O,
    pub hyperparameters: Hyperparameters,
    pub options: &'a TrainOptions,
    pub member_count: usize,
    /// The number of predicted channels, which bounds the hidden sizes that a search tries.
    pub channel_count: usize,
    /// The multiply-adds of one row's forward pass.
    pub row_cost: usize,
    /// The number of training rows, and the approximate number of windows that they are cut into.
    pub row_count: usize,
    pub window_count: usize,
}
