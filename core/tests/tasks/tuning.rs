//! Hyperparameter search.

use gapweave_core::*;

use crate::{fixtures::*, metrics::*, runners::*};

#[test]
fn search_stays_in_its_space_prunes_trials_and_improves_on_earlier_trials() {
    let frame = create_multi_series_frame(&generate_correlated(1500, 3, 1), 15);
    let options = TrainOptions { trials: Some(32), dropout: Some(0.0), ..options_with_paper_preset(Family::Gbn, 20) };
    let (model, summary) = Model::fit(&frame, &options, &RunOptions::default()).unwrap();
    let trials = &summary.networks[0].trials;
    assert_eq!(trials.len(), 32);
    assert!(trials.iter().all(|trial| (6..=24).contains(&trial.hidden) && trial.dropout == 0.0));
    assert!(trials[..4].iter().all(|trial| trial.epoch_count > 12));
    assert!(trials.iter().any(|trial| trial.epoch_count == 3));
    let compute_mean_first_loss = |trials: &[Trial]| compute_mean(trials.iter().map(|trial| trial.losses[0]));
    assert!(compute_mean_first_loss(&trials[24..]) < compute_mean_first_loss(&trials[..8]));
    let best_trial =
        trials.iter().min_by(|left, right| left.get_final_loss().total_cmp(&right.get_final_loss())).unwrap();
    assert_eq!(model.metadata()["model"]["autoregressive"]["network"]["hidden_size"], best_trial.hidden);
}

#[test]
fn paper_preset_is_tunable_on_a_single_series() {
    let frame = create_frame(&generate_correlated(600, 2, 1));
    let options = TrainOptions { trials: Some(2), ..options_with_paper_preset(Family::Gbn, 3) };
    let (_, summary) = Model::fit(&frame, &options, &RunOptions::default()).unwrap();
    assert!(summary.networks[0].validation_loss.is_some());
    assert_eq!(summary.networks[0].trials.len(), 2);
}
