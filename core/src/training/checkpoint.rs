//! Checkpoints, from which an interrupted training resumes to the same bytes.
//!
//! A checkpoint holds the state of each network and the finished trials. The other steps of training are fast, and
//! are repeated on resumption.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    data::Trial,
    error::{Error, ErrorKind, Result},
    storage::{Container, TensorStore},
};

const METADATA_KEY: &str = "gapweave-checkpoint";

/// The storage of a training's checkpoints.
pub trait CheckpointStore {
    /// Returns the last saved checkpoint, if there is one.
    fn load(&self) -> Option<&[u8]>;
    /// Whether enough time has passed since the last save for another.
    fn should_save(&self) -> bool;
    /// Replaces the saved checkpoint with `bytes`.
    fn save(&self, bytes: &[u8]) -> Result<()>;
}

/// The resumable state of a training, and its store if it has one.
#[derive(Default)]
pub struct Checkpoint<'a> {
    store: Option<&'a dyn CheckpointStore>,
    metadata: CheckpointMetadata,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckpointMetadata {
    /// A hash of the input data, the options and the version.
    fingerprint: u64,
    /// By model name.
    models: BTreeMap<String, ModelState>,
}

/// The progress of one model's training.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelState {
    pub trials: Vec<Trial>,
    /// One for each ensemble member.
    pub runs: Vec<RunSnapshot>,
}

/// One network between two epochs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunSnapshot {
    pub state: TrainingState,
    /// The weights, Adam's two moments and the best weights, flattened. They are stored as a tensor.
    #[serde(skip)]
    pub values: Vec<f32>,
}

/// The counters and losses of one network's training.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingState {
    /// The state of the run's random number generator.
    pub seed: u64,
    /// Adam's step count.
    pub step_count: u32,
    pub epoch_count: usize,
    /// The training loss before the first epoch, if it was measured.
    pub initial_loss: Option<f64>,
    /// The last epoch's training loss, or `f64::MAX` if it was not finite.
    pub loss: f64,
    pub rollback_count: u16,
    pub best: Option<BestEpoch>,
    /// The epoch count at which a plateau shortened the learning-rate schedule.
    pub plateau_epoch: Option<usize>,
}

/// The epoch with the lowest validation loss.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BestEpoch {
    pub epoch: usize,
    pub validation_loss: f64,
}

impl<'a> Checkpoint<'a> {
    /// Loads the last checkpoint of `store`, or starts an empty one.
    pub fn open(store: &'a dyn CheckpointStore, fingerprint: u64) -> Result<Self> {
        let metadata = match store.load() {
            Some(bytes) => parse_checkpoint(bytes).map_err(|problem| reject_checkpoint(&problem))?,
            None => CheckpointMetadata { fingerprint, models: BTreeMap::new() },
        };
        if metadata.fingerprint != fingerprint {
            return Err(reject_checkpoint("fingerprint mismatch: the input data, the options or the version differ"));
        }
        Ok(Self { store: Some(store), metadata })
    }

    pub(super) fn get_model_state(&mut self, name: &str) -> &mut ModelState {
        self.metadata.models.entry(name.into()).or_default()
    }

    pub(super) fn has_store(&self) -> bool {
        self.store.is_some()
    }

    pub(super) fn should_save(&self) -> bool {
        self.store.is_some_and(CheckpointStore::should_save)
    }

    pub(super) fn save(&self) -> Result<()> {
        let Some(store) = self.store else { return Ok(()) };
        let mut tensors = TensorStore::default();
        for (name, model) in &self.metadata.models {
            for (index, run) in model.runs.iter().enumerate() {
                tensors.insert(format!("{name}.{index}"), vec![run.values.len()], run.values.clone());
            }
        }
        let metadata = serde_json::to_string(&self.metadata).expect("the metadata is plain data");
        store.save(&Container::write(METADATA_KEY, metadata, &tensors))
    }
}

fn parse_checkpoint(bytes: &[u8]) -> Result<CheckpointMetadata, String> {
    let mut container = Container::parse(bytes, METADATA_KEY)?;
    container.verify_checksum()?;
    let mut metadata: CheckpointMetadata =
        serde_json::from_str(&container.metadata).map_err(|error| format!("invalid metadata: {error}"))?;
    let mut tensors = container.decode_tensors()?;
    for (name, model) in &mut metadata.models {
        for (index, run) in model.runs.iter_mut().enumerate() {
            let name = format!("{name}.{index}");
            run.values = tensors.remove(&name).ok_or_else(|| format!("tensor {name:?} is missing"))?.values;
        }
    }
    Ok(metadata)
}

pub(super) fn reject_checkpoint(problem: &str) -> Error {
    let message = format!("cannot resume from this checkpoint: {problem}; delete it to start again");
    Error::new(ErrorKind::InvalidCheckpoint, message)
}
