//! The interface of posterior inference on one sequence, exact or by particles.

use crate::models::density::RowScores;
use gapweave_compute::Span;

use super::inputs::InputTables;

/// One sequence of some input tables.
#[derive(Clone, Copy)]
pub struct Sequence<'a> {
    pub inputs: &'a InputTables,
    pub rows: Span,
    /// The row after the last one that has a reading.
    pub forecast_start: usize,
    /// The inference network's output for the rows before `forecast_start`, if the model has such a network.
    pub encoding: &'a [f32],
}

/// The posterior moments of one sequence.
#[derive(Default)]
pub struct SequencePosterior {
    /// `[row][emitted channel]`
    pub means: Vec<f32>,
    pub variances: Vec<f32>,
    /// `[row][state]`
    pub state_means: Vec<f32>,
}

pub trait SequenceSolver {
    fn compute_posterior(&mut self, sequence: Sequence) -> SequencePosterior;

    /// Returns `[sample][row][emitted channel]`.
    fn sample(&mut self, sequence: Sequence, sample_count: usize) -> Vec<Vec<f32>>;

    /// The z-scores are `[row][emitted channel]`. An exact solver ignores `particle_count`.
    fn score(&mut self, sequence: Sequence, particle_count: usize) -> RowScores;
}
