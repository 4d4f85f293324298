//! Faulty readings do not inform a model, real extremes do, and counters keep their cycles.

use gapweave_core::*;
use pollster::block_on;

use crate::{fixtures::*, metrics::*, runners::*};

fn fill_with_fast_effort(frame: &Frame) -> (Output, Summary) {
    fill_and_check(frame, None, &FillOptions::default(), &options_with_fast_effort()).unwrap()
}

/// Asserts that the first column's readings in `rejected_rows` have no effect on any fill.
#[track_caller]
fn assert_rejected_rows(frame: &Frame, rejected_rows: &[usize]) {
    let mut blanked = frame.clone();
    blanked.columns[0].quality.clear();
    rejected_rows.iter().for_each(|&row| blanked.columns[0].values[row] = MISSING);
    let ((actual, summary), (expected, _)) = (fill_with_fast_effort(frame), fill_with_fast_effort(&blanked));
    assert_eq!(summary.columns[0].rejected_count, rejected_rows.len());
    for (actual, expected) in actual.columns.iter().zip(&expected.columns) {
        find_filled_rows(actual).for_each(|row| assert_eq!(actual.values[row], expected.values[row], "row {row}"));
    }
}

#[test]
fn gross_outliers_and_lone_error_codes_are_rejected() {
    let mut columns = generate_correlated(1000, 2, 1);
    columns[0] = mask_rows(&columns[0], 301..310);
    (columns[0][300], columns[0][700], columns[0][999]) = (7999.0, -1e6, 1e4);
    assert_rejected_rows(&create_frame(&columns), &[300, 700, 999]);
}

#[test]
fn real_peaks_are_not_rejected() {
    let columns = generate_correlated(1000, 2, 1);
    let count_rejections = |add_peak: &dyn Fn(&mut [Vec<f64>])| {
        let mut columns = columns.clone();
        add_peak(&mut columns);
        block_on(fill(&create_frame(&columns), None, &FillOptions::default(), &options_with_fast_effort(), &mut |_| {}))
            .unwrap()
            .1
            .columns[0]
            .rejected_count
    };
    let add_flood =
        |columns: &mut [Vec<f64>]| (0..12).for_each(|row| columns[0][500 + row] += 900.0 * 0.5_f64.powi(row as i32));
    let add_shared_peak = |columns: &mut [Vec<f64>]| columns.iter_mut().for_each(|column| column[500] += 200.0);
    let add_recurring_load =
        |columns: &mut [Vec<f64>]| (1..8).for_each(|run| columns[0][100 * run..][..2].fill(2000.0));
    assert_eq!(
        [count_rejections(&add_flood), count_rejections(&add_shared_peak), count_rejections(&add_recurring_load)],
        [0; 3]
    );
    assert_eq!(count_rejections(&|columns| columns[0][500] += 200.0), 1);
}

#[test]
fn quality_codes_reject_by_their_word_or_by_disagreement() {
    let truth = generate_correlated(1000, 3, 2);
    for (label, offset, is_rejected) in
        [("BAD", 0.0, true), ("2", 15.0, true), ("2", 0.0, false), ("GoodLocal", 15.0, false)]
    {
        let mut frame = create_frame(&truth);
        frame.columns[0].values = mask_rows(&truth[0], 500..520);
        frame.columns[0].values[400..500].iter_mut().for_each(|value| *value += offset);
        let codes = (0..1000).map(|row| u8::from((400..500).contains(&row))).collect();
        frame.columns[0].quality =
            vec![QualityCodes { name: "qc".into(), labels: vec!["0".into(), label.into()], codes }];
        assert_rejected_rows(&frame, &Vec::from_iter(400..if is_rejected { 500 } else { 400 }));
    }
}

fn accumulate_increments(row_count: usize) -> Vec<f64> {
    let mut total = 0.0;
    generate_ar1(row_count, 0.5, 3)
        .into_iter()
        .map(|noise| {
            total += 1.0 + 0.2 * noise.tanh();
            total
        })
        .collect()
}

#[test]
fn false_zeros_of_a_counter_are_rejected() {
    let mut readings = mask_rows(&accumulate_increments(500), 201..207);
    (readings[200], readings[350], readings[351]) = (0.0, 0.0, 0.0);
    assert_rejected_rows(&create_frame(&[readings]), &[200, 350, 351]);
}

#[test]
fn counter_keeps_its_daily_reset_or_its_modulus_in_gaps_and_forecasts() {
    let cumulative = accumulate_increments(560);
    let daily = (0..560).map(|row| cumulative[row] - cumulative[..row - row % 24].last().unwrap_or(&0.0)).collect();
    let wrapped = cumulative.iter().map(|total| total % 70.0).collect();
    for (truth, modulus) in [(daily, f64::INFINITY), (wrapped, 70.0)] {
        let truth: Vec<f64> = truth;
        let (output, _) = fill_with_fast_effort(&create_frame(&[mask_rows(&mask_rows(&truth, 200..260), 500..560)]));
        for row in find_filled_rows(&output.columns[0]) {
            let error = (output.columns[0].values[row] - truth[row]).abs();
            assert!(error.min(modulus - error) < 4.0 && output.columns[0].values[row] <= modulus, "row {row}: {error}");
        }
    }
}

#[test]
fn invalid_rules_replace_the_readings_where_their_condition_holds() {
    let frame = create_frame(&[vec![1.0, 9.0, 3.0, 8.0, 5.0], vec![1.0, 0.1, 1.0, MISSING, 1.0]]);
    let fill_with_rule = |rule: &str| {
        let run = RunOptions { invalid: vec![rule.into()], ..options_with_fast_effort() };
        let result = block_on(fill(&frame, None, &options_with_method(Method::Interpolation), &run, &mut |_| {}));
        result.map(|(output, _)| output.columns[0].values.iter().map(|value| value.round()).collect::<Vec<_>>())
    };
    assert_eq!(fill_with_rule("c0:c1<0.3").unwrap(), [1.0, 2.0, 3.0, 8.0, 5.0]);
    assert_eq!(fill_with_rule("C0: >= 8").unwrap(), [1.0, 2.0, 3.0, 4.0, 5.0]);
    for rule in ["c0", "c0>1", "c0:c2<1", "c2:c0<1", "c0:<high", "c0:<"] {
        assert_eq!(fill_with_rule(rule).unwrap_err().option, Some("invalid"), "{rule}");
    }
}
