//! The contract of a generative model: scoring and sampling.

use crate::{
    data::SequenceBatch,
    error::Result,
    runtime::{LocalBoxFuture, TaskContext},
};

/// A recurrent network's state is assumed to be independent of the rows that are further back than this.
pub const WARMUP_ROWS: usize = 128;

/// A joint density over the rows of a sequence.
pub trait DensityModel {
    /// Computes each row's predictive log-density. Only the channels that are set in `channel_mask` contribute.
    fn score<'a>(
        &'a self,
        batch: &'a SequenceBatch,
        channel_mask: &'a [bool],
        particle_count: Option<usize>,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<RowScores>>;

    /// Returns `sample_count` consecutive copies of the values of `batch`, each with a sample of the missing cells.
    fn sample<'a>(
        &'a self,
        batch: &'a SequenceBatch,
        sample_count: usize,
        mode: SampleMode,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<Vec<f32>>>;

    /// The number of previous rows that a continuation of a sequence depends on.
    fn history_row_count(&self) -> usize {
        WARMUP_ROWS
    }

    /// For each channel, the channels of the same row that it is conditioned on. It is empty if they are not modelled.
    fn get_parents(&self) -> &[Vec<usize>] {
        &[]
    }
}

/// What a sample is conditioned on.
pub enum SampleMode {
    /// The observed cells.
    Conditional,
    /// Only the actions. The other observed cells are initial values of counters and constants.
    Unconditional,
    /// These values of all the copies, in which the caller has sampled the interior gaps.
    ContinueFrom(Vec<f32>),
}

/// The scores of consecutive rows, in standardised units.
#[derive(Default)]
pub struct RowScores {
    /// The log-density of each row's readings, given the previous rows.
    pub log_densities: Vec<f64>,
    /// `[row][channel]`: the absolute z-score under the one-step predictive distribution.
    pub z_scores: Vec<f32>,
    /// Each row's term of the evidence lower bound, if the model has one.
    pub elbo_terms: Option<Vec<f64>>,
}
