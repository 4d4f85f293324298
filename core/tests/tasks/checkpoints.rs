//! Training resumes from a checkpoint to the same model.

use std::cell::RefCell;

use fastrand::Rng;
use gapweave_core::*;
use pollster::block_on;

use crate::{assertions::*, fixtures::*, runners::*, safetensors_file::get_data_offset};

/// Records every checkpoint. By default, it requests one at every opportunity.
#[derive(Default)]
struct MemoryStore {
    initial_checkpoint: Option<Vec<u8>>,
    skips_periodic_saves: bool,
    saved_checkpoints: RefCell<Vec<Vec<u8>>>,
}

impl MemoryStore {
    fn from_checkpoint(bytes: &[u8]) -> Self {
        Self { initial_checkpoint: Some(bytes.to_vec()), ..Self::default() }
    }
}

impl CheckpointStore for MemoryStore {
    fn load(&self) -> Option<&[u8]> {
        self.initial_checkpoint.as_deref()
    }

    fn should_save(&self) -> bool {
        !self.skips_periodic_saves
    }

    fn save(&self, bytes: &[u8]) -> Result<()> {
        self.saved_checkpoints.borrow_mut().push(bytes.to_vec());
        Ok(())
    }
}

fn train_with_store(frame: &Frame, options: &TrainOptions, store: &MemoryStore) -> Result<(Model, Summary)> {
    block_on(train(frame, None, options, &RunOptions::default(), Some(store), &mut |_| {}))
}

/// Resumes from every `stride`-th checkpoint and from the last. Each resumed run must give the same model, and save
/// only as many checkpoints as remained. Returns the summary of the uninterrupted training.
fn assert_resumes(frame: &Frame, options: &TrainOptions, stride: usize) -> Summary {
    let store = MemoryStore::default();
    let (expected_model, expected_summary) = train_with_store(frame, options, &store).unwrap();
    assert_eq!(train_model(frame, options), expected_model);
    let checkpoints = store.saved_checkpoints.into_inner();
    assert!(checkpoints.len() > 3 * stride, "{:?}: {} checkpoints", options.family, checkpoints.len());
    let last_index = checkpoints.len() - 1;
    for index in (0..last_index).step_by(stride).chain([last_index]) {
        let store = MemoryStore::from_checkpoint(&checkpoints[index]);
        let (model, summary) = train_with_store(frame, options, &store).unwrap();
        let description = format!("{:?}, checkpoint {index}", options.family);
        assert!(model == expected_model, "{description}");
        assert_eq!(summary.networks[0].rollback_count, expected_summary.networks[0].rollback_count, "{description}");
        assert_eq!(store.saved_checkpoints.borrow().len(), last_index - index, "{description}");
    }
    expected_summary
}

fn create_first_checkpoint(frame: &Frame, options: &TrainOptions) -> Vec<u8> {
    let store = MemoryStore::default();
    train_with_store(frame, options, &store).unwrap();
    store.saved_checkpoints.into_inner().remove(0)
}

#[test]
fn trials_restarts_and_ensemble_members_resume() {
    let options =
        TrainOptions { trials: Some(6), restarts: Some(2), members: Some(2), ..options_with_family(Family::Gbn, 4) };
    assert_resumes(&create_frame(&mask_randomly(&generate_correlated(700, 2, 1), 0.1, 4)), &options, 2);
}

#[test]
fn paper_preset_and_state_space_networks_resume() {
    let frame = create_frame(&mask_randomly(&generate_correlated(300, 2, 1), 0.1, 4));
    for options in [
        options_with_paper_preset(Family::Mixture, 5),
        options_with_family(Family::DmmAug, 5),
        options_with_family(Family::Tsbn, 5),
    ] {
        assert_resumes(&frame, &options, 1);
    }
}

#[test]
fn state_space_model_resumes_before_and_after_a_rollback() {
    let options = TrainOptions { learning_rate: Some(0.5), batch: Some(2), ..options_with_family(Family::Dmm, 12) };
    let summary = assert_resumes(&create_multi_series_frame(&generate_correlated(800, 2, 5), 80), &options, 1);
    assert!(summary.networks[0].rollback_count > 0);
}

#[test]
fn each_network_saves_a_final_checkpoint() {
    let frame = create_frame(&mask_randomly(&generate_correlated(3000, 3, 1), 0.1, 4));
    let store = MemoryStore { skips_periodic_saves: true, ..MemoryStore::default() };
    let (_, summary) = train_with_store(&frame, &options_with_epochs(2), &store).unwrap();
    let network_names: Vec<_> = summary.networks.iter().map(|network| network.name.as_str()).collect();
    assert_eq!(network_names, ["autoregressive", "row regression", "bidirectional GRU"]);
    assert_eq!(store.saved_checkpoints.borrow().len(), 3);
}

#[test]
fn checkpoint_of_another_frame_is_rejected() {
    let (frame, options) = (create_frame(&generate_correlated(100, 2, 1)), options_with_family(Family::Gbn, 2));
    let store = MemoryStore::from_checkpoint(&create_first_checkpoint(&frame, &options));
    let edits: [fn(&mut Frame); 5] = [
        |frame| frame.columns[0].values[7] += 1.0,
        |frame| (frame.columns[0].name, frame.columns[1].name) = ("c1".into(), "c0".into()),
        |frame| frame.columns[0].decimals = Some(3),
        |frame| frame.time_kind = TimeKind::Steps,
        |frame| frame.times[99] += HOUR,
    ];
    for edit_frame in edits {
        let mut edited_frame = frame.clone();
        edit_frame(&mut edited_frame);
        let expected = ExpectedError::new(ErrorKind::InvalidCheckpoint, "fingerprint mismatch");
        assert_rejected(train_with_store(&edited_frame, &options, &store), expected);
    }
}

#[test]
fn truncated_or_corrupted_checkpoint_is_rejected() {
    let (frame, options) = (create_frame(&generate_correlated(100, 2, 1)), options_with_family(Family::Gbn, 2));
    let checkpoint = create_first_checkpoint(&frame, &options);
    let resume_training = |bytes: &[u8]| train_with_store(&frame, &options, &MemoryStore::from_checkpoint(bytes));
    assert!(resume_training(&checkpoint).is_ok());
    assert_rejected(resume_training(&checkpoint[..99]), ExpectedError::new(ErrorKind::InvalidCheckpoint, "corrupt"));

    let (data_offset, mut rng) = (get_data_offset(&checkpoint), Rng::with_seed(0));
    for (byte_range, message_fragment) in [
        (0..data_offset, "cannot resume from this checkpoint"),
        (data_offset..checkpoint.len(), "its checksum does not match its contents"),
    ] {
        for _ in 0..100 {
            // No single-bit flip turns the header's padding into other JSON whitespace.
            let mut corrupted = checkpoint.clone();
            corrupted[rng.usize(byte_range.clone())] ^= 1 << rng.u8(..8);
            let expected = ExpectedError::new(ErrorKind::InvalidCheckpoint, message_fragment);
            assert_rejected(resume_training(&corrupted), expected);
        }
    }
}
