//! Samples have the expected moments, and preserve every reading.

use fastrand::Rng;
use gapweave_core::*;
use pollster::block_on;

use crate::{fixtures::*, metrics::*, runners::*};

#[derive(Debug)]
struct Moments {
    mean: f64,
    variance: f64,
}

impl Moments {
    fn from_values(values: impl Iterator<Item = f64> + Clone) -> Self {
        let mean = compute_mean(values.clone());
        Self { mean, variance: compute_mean(values.map(|value| (value - mean).powi(2))) }
    }
}

/// Returns the samples of the first column, indexed as `[sample][row]`.
fn sample_first_column(frame: &Frame, model: &Model, options: SampleOptions) -> Vec<Vec<f64>> {
    let (output, _) = model.sample(frame, &options, &RunOptions::default()).unwrap();
    let (sample_indices, sample_count) = (output.sample_indices.unwrap(), options.count.unwrap());
    assert!(sample_indices.is_sorted() && sample_indices[sample_indices.len() - 1] as usize == sample_count);
    output.columns[0].values.chunks(sample_indices.len() / sample_count).map(<[f64]>::to_vec).collect()
}

#[track_caller]
fn assert_moments(values: impl Iterator<Item = f64> + Clone, expected: Moments) {
    let actual = Moments::from_values(values);
    assert!((actual.mean - expected.mean).abs() < 0.3 * expected.variance.sqrt(), "{actual:?}, expected {expected:?}");
    assert!((0.65..1.4).contains(&(actual.variance / expected.variance)), "{actual:?}, expected {expected:?}");
}

/// `x[t] = 0.8 x[t - 1] + noise` has the stationary variance `1 / 0.36`, and the autocorrelation `0.8^k` at lag `k`.
#[test]
fn imputations_continuations_and_unconditional_samples_follow_an_ar1_process() {
    let (stationary_variance, count) = (1.0 / 0.36, Some(1000));
    let compute_autocorrelation = |lag: usize| 0.8_f64.powi(lag as i32);
    let training_frame = create_multi_series_frame(&[generate_ar1(12_000, 0.8, 1)], 30);
    let frame = create_frame(&[vec![0.5, 1.0, 2.0, MISSING, MISSING, MISSING, -2.5, -2.0, -1.5, -2.0]]);
    for options in [options_with_epochs(6), options_with_paper_preset(Family::Gbn, 40)] {
        let model = train_model(&training_frame, &options);

        let imputations = sample_first_column(&frame, &model, SampleOptions { count, ..SampleOptions::default() });
        assert!(imputations.iter().all(|sample| sample[..3] == [0.5, 1.0, 2.0] && sample[6] == -2.5));
        for offset in 1..=3 {
            // The Gaussian conditional on the readings to the left and the right of the gap.
            let left_correlation = compute_autocorrelation(offset);
            let right_correlation = compute_autocorrelation(4 - offset);
            let endpoint_correlation = compute_autocorrelation(4);
            let determinant = 1.0 - endpoint_correlation * endpoint_correlation;
            let left_weight = (left_correlation - endpoint_correlation * right_correlation) / determinant;
            let right_weight = (right_correlation - endpoint_correlation * left_correlation) / determinant;
            let explained_fraction = left_weight * left_correlation + right_weight * right_correlation;
            let expected = Moments {
                mean: 2.0 * left_weight - 2.5 * right_weight,
                variance: stationary_variance * (1.0 - explained_fraction),
            };
            assert_moments(imputations.iter().map(|sample| sample[2 + offset]), expected);
        }

        let continuations = sample_first_column(&frame, &model, SampleOptions { count, steps: Some(5), fresh: false });
        for horizon in [1, 5] {
            let correlation = compute_autocorrelation(horizon);
            let expected =
                Moments { mean: -2.0 * correlation, variance: stationary_variance * (1.0 - correlation.powi(2)) };
            assert_moments(continuations.iter().map(|sample| sample[horizon - 1]), expected);
        }

        let unconditional = sample_first_column(&frame, &model, SampleOptions { count, steps: None, fresh: true });
        let last_values = unconditional.iter().map(|sample| sample[9]);
        assert_moments(last_values, Moments { mean: 0.0, variance: stationary_variance });
        let innovations = unconditional.iter().map(|sample| sample[9] - 0.8 * sample[8]);
        assert_moments(innovations, Moments { mean: 0.0, variance: 1.0 });
    }
}

/// 12,000 samples with their history need two batches.
#[test]
fn samples_of_later_batches_are_distinct_and_identically_distributed() {
    let training_frame = create_frame(&[generate_ar1(3000, 0.8, 1)]);
    let history = create_frame(&[[&training_frame.columns[0].values[..126], &[-2.0]].concat()]);
    for options in [options_with_family(Family::Gbn, 6), options_with_family(Family::Kalman, 60)] {
        let sample_options = SampleOptions { count: Some(12_000), steps: Some(2), fresh: false };
        let mut samples = sample_first_column(&history, &train_model(&training_frame, &options), sample_options);
        let first_batch_mean = compute_mean(samples[..2000].iter().map(|sample| sample[0]));
        assert!((first_batch_mean + 1.6).abs() < 0.5, "{first_batch_mean}");
        let expected = Moments { mean: first_batch_mean, variance: 1.0 };
        assert_moments(samples[10_000..].iter().map(|sample| sample[0]), expected);
        samples.sort_by(|left, right| left.partial_cmp(right).unwrap());
        samples.dedup();
        assert_eq!(samples.len(), 12_000);
    }
}

#[test]
fn samples_keep_counters_monotonic_and_respect_limits() {
    let rainfall: Vec<_> = generate_ar1(900, 0.5, 2).iter().map(|value| value.max(0.0)).collect();
    let counter: Vec<_> = (0..900).map(|row| 1e6 + row as f64 + rainfall[..row].iter().sum::<f64>()).collect();
    let frame = create_frame(&[mask_rows(&counter, 500..520), mask_rows(&rainfall, 490..530), vec![7.0; 900]]);
    for is_unconditional in [false, true] {
        let options = SampleOptions { count: Some(3), steps: None, fresh: is_unconditional };
        let (output, _) = block_on(sample(&frame, None, &options, &options_with_fast_effort(), &mut |_| {})).unwrap();
        let counter_samples = &output.columns[0].values;
        assert!(counter_samples.chunks(900).all(|sample| sample.is_sorted()));
        assert_ne!(counter_samples[510], counter_samples[900 + 510]);
        assert!(output.columns[1].values.iter().all(|&value| value >= 0.0));
        assert!(output.columns[2].values.iter().all(|&value| value == 7.0));
    }
}

/// Skewed noise biases the location of a Student-t network. A process near a unit root can accumulate that bias to
/// many standard deviations.
#[test]
fn long_unconditional_sample_keeps_the_moments_of_a_persistent_process() {
    let (mut rng, mut state) = (Rng::with_seed(0), 0.0);
    let generate_value = |_| {
        state = 0.99 * state - (1.0 - rng.f64()).ln() - 1.0;
        state
    };
    let frame = create_frame(&[(0..8000).map(generate_value).collect()]);
    let (model, _) = Model::fit(&frame, &options_with_epochs(24), &options_with_fast_effort()).unwrap();
    let samples = sample_first_column(&frame, &model, SampleOptions { count: Some(4), steps: None, fresh: true });
    assert_moments(samples.concat().into_iter(), Moments::from_values(frame.columns[0].values.iter().copied()));
}
