//! Model-independent training: data splits, mask sampling, the epoch loop, early stopping, restarts, hyperparameter
//! search and checkpoints.

mod checkpoint;
mod hyperparameters;
mod job;
mod masks;
mod objective;
mod run;
mod search;
mod split;
mod trainer;

pub use checkpoint::{Checkpoint, CheckpointStore};
pub use hyperparameters::{Hyperparameters, Optimizer, PlateauAction};
pub use job::NetworkJob;
pub use masks::MaskSampler;
pub use objective::{EpochData, Objective, TrainingGraph, WeightedRows};
pub use run::Run;
pub use split::{DataSplit, MAX_BLOCK_ROWS, sample_holdout, sample_windows, split_into_blocks};
pub use trainer::{
    EpochOptimizer, STEP_COST_PER_FORWARD_PASS, TrainedNetworks, run_training_loop, train_networks, train_runs,
};
