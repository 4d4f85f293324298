//! Other sensors and other stations give the level in a long outage.

use gapweave_core::*;

use crate::{assertions::assert_round_trips, fixtures::*, metrics::compute_mean, runners::*};

const ROW_COUNT: usize = 1500;
const OUTAGE: std::ops::Range<usize> = 600..800;

fn compute_outage_mae(values: &[f64], truth: &[f64]) -> f64 {
    compute_mean(OUTAGE.map(|row| (values[row] - truth[row]).abs()))
}

/// Stacks `stations` as series with the same times. Each has one column.
fn create_station_frame(stations: &[Vec<f64>]) -> Frame {
    let times = (0..stations.len() * ROW_COUNT).map(|row| (row % ROW_COUNT) as TimeValue * HOUR).collect();
    Frame { times, ..create_multi_series_frame(&[stations.concat()], ROW_COUNT) }
}

/// Returns the truth and the readings of three stations whose sizes differ by factors of 100.
fn generate_stations() -> [Vec<Vec<f64>>; 2] {
    let common = generate_ar1(ROW_COUNT, 0.95, 1);
    let generate_station = |index: i32| {
        let noise = generate_ar1(ROW_COUNT, 0.0, 2 + index as u64);
        common.iter().zip(noise).map(|(value, noise)| 100_f64.powi(index) * (20.0 + value + 0.1 * noise)).collect()
    };
    let truth: Vec<Vec<_>> = (0..3).map(generate_station).collect();
    let readings = vec![mask_rows(&truth[0], OUTAGE), mask_rows(&truth[1], 10..15), truth[2].clone()];
    [truth, readings]
}

#[test]
fn nonlinear_relation_fills_a_long_outage() {
    let [x, y] = [1, 2].map(|seed| generate_ar1(4 * ROW_COUNT, 0.8, seed));
    let truth: Vec<_> = x.iter().zip(&y).map(|(x, y)| x.abs() - y.abs()).collect();
    let frame = create_frame(&[mask_rows(&truth, OUTAGE), x, y]);
    let [linear_mae, regression_mae, ensemble_mae] = [Method::Var, Method::Regression, Method::Auto].map(|method| {
        let (output, _) = fill_and_check(&frame, None, &options_with_method(method), &RunOptions::default()).unwrap();
        compute_outage_mae(&output.columns[0].values, &truth)
    });
    assert!(regression_mae.max(ensemble_mae) < 0.15 * linear_mae, "{linear_mae}, {regression_mae}, {ensemble_mae}");
}

#[test]
fn stations_are_filled_as_their_pivoted_table_is() {
    let [truth, readings] = generate_stations();
    let fill_frame = |frame| fill_and_check(&frame, None, &options_with_intervals(), &options_with_fast_effort());
    let (expected, _) = fill_frame(create_frame(&readings)).unwrap();
    let (output, summary) = fill_frame(create_station_frame(&readings)).unwrap();
    let column = &output.columns[0];
    for (index, expected) in expected.columns.iter().enumerate() {
        let rows = index * ROW_COUNT..(index + 1) * ROW_COUNT;
        assert_eq!(column.values[rows.clone()], expected.values);
        assert_eq!(column.intervals.as_ref().unwrap()[1][rows], expected.intervals.as_ref().unwrap()[1]);
    }
    // The two stations' noise alone gives 0.11, and the station's own past about 2.5.
    assert!(compute_outage_mae(&column.values, &truth[0]) < 0.2);
    assert_eq!((summary.columns.len(), summary.columns[0].filled_count), (1, OUTAGE.len() + 5));
}

#[test]
fn stations_keep_their_own_rows_and_obey_column_options() {
    let [_, readings] = generate_stations();
    let full = create_station_frame(&readings);
    // The first station lacks a row, and the last one starts later.
    let rows = (0..full.times.len()).filter(|&row| row != 50 && !(2 * ROW_COUNT..2 * ROW_COUNT + 100).contains(&row));
    let frame = Frame {
        times: rows.clone().map(|row| full.times[row]).collect(),
        series: rows.clone().map(|row| full.series[row]).collect(),
        ..create_frame(&[rows.map(|row| full.columns[0].values[row]).collect()])
    };
    let bounds = vec!["c0=21:".parse().unwrap()];
    let run_options = RunOptions { bounds, ..options_with_fast_effort() };
    let (output, summary) = fill_and_check(&frame, None, &FillOptions::default(), &run_options).unwrap();
    assert_eq!((output.rows.len(), summary.inserted_row_count), (3 * ROW_COUNT - 100, 1));
    assert!(output.rows[50].is_inserted && output.columns[0].values[50] >= 21.0);
    assert_eq!(output.columns[0].values[OUTAGE].iter().copied().fold(f64::MAX, f64::min), 21.0);
}

#[test]
fn independent_stations_share_one_model() {
    let stations: Vec<_> =
        (0..5).map(|seed| mask_randomly(&generate_correlated(ROW_COUNT, 2, seed + 1), 0.1, 20)).collect();
    let columns = [0, 1].map(|index| Vec::from_iter(stations.iter().flat_map(|station| station[index].clone())));
    let consecutive = create_multi_series_frame(&columns, ROW_COUNT);
    let times = (0..5 * ROW_COUNT).map(|row| (row % ROW_COUNT) as TimeValue * HOUR).collect();
    let simultaneous = Frame { times, ..consecutive };
    let (output, _) =
        fill_and_check(&simultaneous, None, &FillOptions::default(), &options_with_fast_effort()).unwrap();
    let model = Model::fit(&simultaneous, &options_with_epochs(1), &options_with_fast_effort()).unwrap().0;
    let expected = fill_with_model(&simultaneous, &model, &options_with_method(Method::Var));
    let truth: Vec<_> = (0..5).flat_map(|seed| generate_correlated(ROW_COUNT, 2, seed + 1).swap_remove(0)).collect();
    let [mae, shared_mae] = [output, expected]
        .map(|output| compute_mean(output.columns[0].values.iter().zip(&truth).map(|(a, b)| (a - b).abs())));
    assert!(mae < 1.02 * shared_mae, "{mae} and {shared_mae}");
}

/// The 70 channels form three clusters, of which the last is completed with channels of the others.
#[test]
fn graph_network_is_the_same_on_both_devices_and_after_saving() {
    let truth = generate_correlated(480, 70, 1);
    let frame = create_frame(&mask_randomly(&truth, 0.1, 8));
    let model = Model::fit(&frame, &options_with_epochs(2), &RunOptions::default()).unwrap().0;
    assert_round_trips(&model);
    let short_frame =
        create_frame(&mask_randomly(&truth.iter().map(|column| column[..60].to_vec()).collect::<Vec<_>>(), 0.1, 8));
    let [on_cpu, on_gpu, interpolated] = [
        (Method::GraphNetwork, DeviceChoice::Cpu),
        (Method::GraphNetwork, DeviceChoice::Gpu),
        (Method::Interpolation, DeviceChoice::Cpu),
    ]
    .map(|(method, device)| {
        let run_options = RunOptions { device, ..RunOptions::default() };
        fill_and_check(&short_frame, Some(&model), &options_with_method(method), &run_options).unwrap().0.columns
    });
    let compute_mae = |columns: &[OutputColumn], expected: &[&Vec<f64>]| {
        compute_mean(
            columns
                .iter()
                .zip(expected)
                .flat_map(|(column, expected)| column.values.iter().zip(*expected))
                .map(|(a, b)| (a - b).abs()),
        )
    };
    let truth: Vec<_> = truth.iter().collect();
    let [mae, interpolation_mae] = [&on_cpu, &interpolated].map(|columns| compute_mae(columns, &truth));
    assert!(mae < 0.5 * interpolation_mae, "{mae} and {interpolation_mae}");
    assert!(compute_mae(&on_gpu, &on_cpu.iter().map(|column| &column.values).collect::<Vec<_>>()) < 1e-3 * mae);
}
