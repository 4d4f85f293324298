//! Totals are exact without gaps, and unbiased and covered with them.

use gapweave_core::*;
use pollster::block_on;

use crate::{fixtures::*, metrics::*, runners::*};

fn aggregate_frame(frame: &Frame, every: &str, statistic: Statistic) -> Result<Aggregates> {
    let options = AggregateOptions { every: every.into(), statistic, intervals: None };
    Ok(block_on(aggregate(frame, None, &options, &options_with_fast_effort(), &mut |_| {}))?.0)
}

/// A sensor that is zero in 70% of the rows, beside a noisy indicator of it.
fn generate_intermittent(row_count: usize) -> Vec<Vec<f64>> {
    let (latent, noise) = (generate_ar1(row_count, 0.7, 1), generate_ar1(row_count, 0.0, 2));
    let amounts = latent.iter().map(|value| (10.0 * (value - 0.7).max(0.0).powi(2)).round() / 10.0).collect();
    vec![amounts, latent.iter().zip(noise).map(|(value, noise)| value + 3.0 * noise).collect()]
}

#[test]
fn complete_table_has_exact_statistics_by_kind() {
    let (level, counter) =
        ((0..60).map(|row| f64::from(row % 5)).collect(), (0..60).map(|row| 2.0 * f64::from(row)).collect());
    let mut frame = create_frame(&[level, counter, (0..60).map(|row| [350.0, 20.0, 355.0, 15.0][row % 4]).collect()]);
    frame.columns[2].name = "wind direction".into();
    let Aggregates { periods, columns } = aggregate_frame(&frame, "1d", Statistic::Sum).unwrap();
    assert_eq!(
        Vec::from_iter(periods.iter().map(|period| (period.start / HOUR, period.coverage))),
        [(0, 1.0), (24, 1.0), (48, 0.5)]
    );
    assert_eq!(columns[0].values, [46.0, 47.0, 27.0]);
    assert_eq!(columns[1].values, [48.0, 48.0, 22.0]);
    assert_eq!(columns[2].values, [5.0; 3]);
    assert!(columns.iter().all(|column| column.lower == column.values && column.upper == column.values));
    assert_eq!(aggregate_frame(&frame, "all", Statistic::Mean).unwrap().columns[0].values, [2.0]);
    for every in ["10min", "1mo 1d", "daily", "0h"] {
        assert_eq!(aggregate_frame(&frame, every, Statistic::Sum).unwrap_err().option, Some("every"), "{every}");
    }
}

#[test]
fn sensor_with_a_longer_step_is_summed_at_its_own_step() {
    let slow = (0..240).map(|row| if row % 6 == 0 { 2.0 + f64::from(row / 6 % 2) } else { MISSING }).collect();
    let aggregates = aggregate_frame(&create_frame(&[slow, generate_ar1(240, 0.5, 1)]), "1d", Statistic::Sum).unwrap();
    assert_eq!(aggregates.columns[0].values, [10.0; 10]);
}

#[test]
fn daily_totals_of_an_intermittent_sensor_are_unbiased_and_covered() {
    let truth = generate_intermittent(24_000);
    let masked = mask_randomly(&truth, 0.2, 20).swap_remove(0);
    let masked_total: f64 =
        truth[0].iter().zip(&masked).filter(|(_, value)| value.is_nan()).map(|(truth, _)| truth).sum();
    let frame = create_frame(&[masked, truth[1].clone()]);
    let column = aggregate_frame(&frame, "1d", Statistic::Sum).unwrap().columns.swap_remove(0);
    let expected: Vec<f64> = truth[0].chunks(24).map(|day| day.iter().sum()).collect();
    let incomplete_days = (0..expected.len()).filter(|&day| column.filled_fractions[day] > 0.0);
    let coverage = compute_mean(
        incomplete_days
            .map(|day| f64::from((column.lower[day] - 1e-3..=column.upper[day] + 1e-3).contains(&expected[day]))),
    );
    let total: f64 = expected.iter().sum();
    assert!((0.85..0.97).contains(&coverage), "{coverage}");
    assert!((column.values.iter().sum::<f64>() - total).abs() < 0.15 * masked_total);

    let sum_fills = |estimate| {
        let options = FillOptions { estimate, ..options_with_intervals() };
        let (output, summary) = fill_and_check(&frame, None, &options, &options_with_fast_effort()).unwrap();
        (output.columns[0].values.iter().sum::<f64>(), summary.columns[0].filled_total)
    };
    let ((mean_total, _), (median_total, filled_total)) =
        (sum_fills(FillEstimate::Mean), sum_fills(FillEstimate::Median));
    assert!((mean_total - total).abs() < 0.15 * masked_total && median_total < total - 0.5 * masked_total);
    let FilledTotal { median_total, lower, upper, .. } = filled_total.unwrap();
    assert!(
        median_total < lower && 0.9 * lower < masked_total && masked_total < 1.1 * upper,
        "{filled_total:?}, {masked_total}"
    );

    let options = SampleOptions { count: Some(4), ..SampleOptions::default() };
    let (samples, _) = block_on(sample(&frame, None, &options, &options_with_fast_effort(), &mut |_| {})).unwrap();
    let sampled_total = samples.columns[0].values.iter().sum::<f64>() / 4.0;
    assert!(
        (sampled_total - total).abs() < 0.2 * masked_total,
        "{sampled_total} for {total}, of which {masked_total} is masked"
    );
}

#[test]
fn long_total_of_a_saturating_sensor_has_an_interval_on_both_sides() {
    let mut truth = generate_intermittent(24_000);
    truth[0].iter_mut().for_each(|value| *value = 70.0 - *value);
    let frame = create_frame(&mask_randomly(&truth, 0.3, 4));
    let column = aggregate_frame(&frame, "all", Statistic::Sum).unwrap().columns.swap_remove(0);
    let (below, above) = (column.values[0] - column.lower[0], column.upper[0] - column.values[0]);
    assert!(below.min(above) > 0.2 * below.max(above), "{below} below and {above} above");
}
