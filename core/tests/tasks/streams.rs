//! Online filtering agrees with batch smoothing of the same rows.

use gapweave_core::*;

use crate::{assertions::*, fixtures::*, metrics::*, runners::*};

/// A stream's estimates, indexed as `[column][row]`.
struct StreamEstimates {
    /// The estimates at the time that each row was pushed.
    online: Vec<Vec<PredictionInterval>>,
    /// The estimates after all revisions.
    revised: Vec<Vec<PredictionInterval>>,
}

fn train_var_model(columns: &[Vec<f64>]) -> Model {
    Model::fit(&create_frame(columns), &options_with_epochs(1), &options_with_fast_effort()).unwrap().0
}

fn create_stream(model: &Model) -> Stream {
    Stream::new(model, &StreamOptions::default()).unwrap()
}

/// Pushes every row of `columns` into a new stream.
fn stream_columns(model: &Model, columns: &[Vec<f64>]) -> StreamEstimates {
    let mut stream = create_stream(model);
    let column_indices: Vec<usize> =
        model.schema().sensors.iter().map(|sensor| sensor.name[1..].parse().unwrap()).collect();
    let (mut online, mut revised) = (vec![vec![]; columns.len()], vec![vec![]; columns.len()]);
    for row in 0..columns[0].len() {
        let readings: Vec<_> = column_indices.iter().map(|&column| columns[column][row]).collect();
        let update = stream.push(Some(row as TimeValue * HOUR), &readings).unwrap();
        for (&column, interval) in column_indices.iter().zip(update.intervals) {
            online[column].push(interval);
            revised[column].push(interval);
        }
        for Revision { time, sensor_index, interval } in update.revised {
            let (column, revised_row) = (column_indices[sensor_index], (time / HOUR) as usize);
            assert!(columns[column][revised_row].is_nan());
            revised[column][revised_row] = interval;
        }
    }
    StreamEstimates { online, revised }
}

/// Asserts that `interval` approximates the central 90% interval of a Gaussian with `mean` and `variance`.
#[track_caller]
fn assert_gaussian_interval(interval: PredictionInterval, mean: f64, variance: f64) {
    let (std_dev, width) = (variance.sqrt(), interval.upper - interval.lower);
    assert!((interval.value - mean).abs() < 0.3 * std_dev, "{interval:?}, expected the mean {mean}");
    assert!((width / (2.0 * 1.645 * std_dev) - 1.0).abs() < 0.3, "{interval:?}, expected the variance {variance}");
}

#[test]
fn online_and_revised_estimates_agree_with_the_smoother_on_the_same_rows() {
    let (model, truth) = (train_var_model(&generate_correlated(6000, 3, 1)), generate_correlated(400, 3, 2));
    let columns = [mask_rows(&truth[0], 380..390), mask_rows(&truth[1], 384..387), truth[2].clone()];
    let StreamEstimates { online, revised } = stream_columns(&model, &columns);
    let smooth_prefix = |row_count: usize| {
        let frame = create_frame(&columns.each_ref().map(|column| column[..row_count].to_vec()));
        fill_with_model(&frame, &model, &options_with_method(Method::Var)).columns.remove(0).values
    };
    for row in 380..390 {
        assert!((online[0][row].value - smooth_prefix(row + 1)[row]).abs() < 0.05, "row {row}");
        assert!((revised[0][row].value - smooth_prefix(391)[row]).abs() < 0.05, "row {row}");
    }
}

/// At offset `k` in a gap, a random walk has the variance `k`. Given a reading at offset `n`, it has `k (n - k) / n`.
#[test]
fn random_walk_is_estimated_by_its_last_reading_and_revised_to_a_brownian_bridge() {
    let truth = generate_ar1(20_000, 1.0, 2);
    let model = train_var_model(std::slice::from_ref(&truth));
    let StreamEstimates { online, revised } = stream_columns(&model, &[mask_rows(&truth[..1100], 1001..1040)]);
    for offset in [1, 5, 20, 39] {
        assert_gaussian_interval(online[0][1000 + offset], truth[1000], offset as f64);
        let bridge_mean = truth[1000] + (truth[1040] - truth[1000]) * offset as f64 / 40.0;
        assert_gaussian_interval(revised[0][1000 + offset], bridge_mean, (offset * (40 - offset)) as f64 / 40.0);
    }
}

#[test]
fn intervals_have_90_percent_coverage_even_for_a_sensor_with_no_readings() {
    let (model, truth) = (train_var_model(&generate_correlated(6000, 4, 1)), generate_correlated(6000, 4, 3));
    let mut columns = mask_randomly(&truth, 0.2, 8);
    columns[3].fill(MISSING);
    let StreamEstimates { online, revised } = stream_columns(&model, &columns);
    for estimates in [online, revised] {
        for ((intervals, column), truth) in estimates.iter().zip(&columns).zip(&truth) {
            let missing_rows = (0..truth.len()).filter(|&row| column[row].is_nan());
            let is_covered = |row: usize| (intervals[row].lower..=intervals[row].upper).contains(&truth[row]);
            let coverage = compute_mean(missing_rows.clone().map(is_covered).map(f64::from));
            assert!((0.84..0.96).contains(&coverage), "{coverage}");
            assert!(compute_mean(missing_rows.map(|row| (intervals[row].value - truth[row]).abs())) < 0.5);
        }
    }
}

#[test]
fn counter_is_monotonic_in_gaps_and_is_revised_towards_its_next_reading() {
    let increments = generate_ar1(3000, 0.5, 1).into_iter().map(|noise| 10.0 + noise);
    let truth: Vec<_> = increments
        .scan(4e7, |sum, increment| {
            *sum += increment;
            Some(*sum)
        })
        .collect();
    let model = train_var_model(std::slice::from_ref(&truth));
    let readings = mask_rows(&mask_rows(&truth[..1000], 100..120), 300..900);
    let StreamEstimates { online, revised } = stream_columns(&model, &[readings]);
    assert!(online[0][99..120].iter().chain(&online[0][299..900]).map(|interval| interval.value).is_sorted());
    assert!(revised[0][..300].iter().map(|interval| interval.value).is_sorted());
    assert!((online[0][899].value - truth[899]).abs() < 200.0 && (revised[0][899].value - truth[899]).abs() < 5.0);
}

#[test]
fn stream_handles_missing_duplicate_out_of_order_and_outlying_timestamps() {
    let model = train_var_model(&generate_correlated(2000, 2, 1));
    let (mut regular_stream, mut irregular_stream) = (create_stream(&model), create_stream(&model));
    for (hour, readings) in [(0, [1.0, 2.0]), (1, [MISSING; 2]), (2, [MISSING; 2]), (3, [0.5, 1.0])] {
        regular_stream.push(Some(hour * HOUR), &readings).unwrap();
    }

    // The rows of hours 1 and 2 are missing, and hour 3 arrives as two rows.
    irregular_stream.push(Some(0), &[1.0, 2.0]).unwrap();
    let revisions = irregular_stream.push(Some(3 * HOUR), &[0.5, MISSING]).unwrap().revised;
    assert_eq!(revisions.iter().map(|revision| revision.time).collect::<Vec<_>>(), [HOUR, 2 * HOUR]);
    assert!(revisions.iter().all(|revision| revision.sensor_index == 0));
    irregular_stream.push(Some(3 * HOUR + 1), &[MISSING, 1.0]).unwrap();

    // Rejected rows do not change the stream's state.
    assert_rejected(
        irregular_stream.push(Some(HOUR), &[9.0, 9.0]),
        ExpectedError::new(ErrorKind::InvalidTable, "older than the previous one"),
    );
    assert_rejected(
        irregular_stream.push(None, &[f64::INFINITY, 0.0]),
        ExpectedError::new(ErrorKind::InvalidTable, "inf").with_column(&model.schema().sensors[0].name),
    );
    let expected = regular_stream.push(None, &[MISSING; 2]).unwrap();
    let actual = irregular_stream.push(None, &[MISSING; 2]).unwrap();
    assert_eq!(actual.time, 4 * HOUR);
    assert_eq!(actual.intervals, expected.intervals);

    // One timestamp far in the future does not cause the following rows to be rejected.
    irregular_stream.push(Some(1_000_000 * HOUR), &[1.0, 2.0]).unwrap();
    assert!(irregular_stream.push(Some(5 * HOUR), &[50.0, 2.0]).unwrap().z_scores[0] > 10.0);
}
