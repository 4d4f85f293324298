//! The options that restrict a fill, invalid options, and frames that differ from a model's schema.

use std::ops::Range;

use gapweave_core::*;

use crate::{assertions::*, fixtures::*, metrics::*, runners::*};

#[test]
fn max_gap_and_columns_options_restrict_the_filled_cells() {
    let truth = generate_correlated(200, 2, 1);
    let frame = create_frame(&[mask_rows(&mask_rows(&truth[0], 10..16), 50..57), mask_rows(&truth[1], 90..92)]);
    let options = FillOptions { max_gap: Some("6h".into()), columns: vec!["c0".into()], ..options_with_intervals() };
    let (output, summary) = fill_and_check(&frame, None, &options, &options_with_fast_effort()).unwrap();
    assert!(find_filled_rows(&output.columns[0]).eq(10..16));
    assert_eq!(find_filled_rows(&output.columns[1]).count(), 0);
    assert_eq!(summary.columns[1].skip_reason, Some(SkipReason::NotSelected));
}

/// Returns whether `gap_rows` are filled under `max_gap`, in a frame that starts on 2021-01-01 and has the time `step`.
fn is_gap_filled(step: jiff::Span, gap_rows: Range<usize>, max_gap: &str) -> bool {
    let compute_time = |row: i64| {
        let date = jiff::civil::date(2021, 1, 1) + step * row;
        date.duration_since(jiff::civil::date(1970, 1, 1)).as_nanos()
    };
    let values = mask_rows(&generate_ar1(120, 0.5, 1), gap_rows.clone());
    let frame = Frame { times: (0..120).map(compute_time).collect(), ..create_frame(&[values]) };
    let options = FillOptions { max_gap: Some(max_gap.into()), ..options_with_method(Method::Interpolation) };
    let (output, _) = fill_and_check(&frame, None, &options, &options_with_fast_effort()).unwrap();
    output.columns[0].values[gap_rows.start].is_finite()
}

#[test]
fn max_gap_is_a_calendar_duration() {
    let (month, day) = (jiff::Span::new().months(1), jiff::Span::new().days(1));
    for start in 12..24 {
        assert!(is_gap_filled(month, start..start + 2, "2mo"), "{start}");
        assert!(!is_gap_filled(month, start..start + 3, "2mo"), "{start}");
        assert!(is_gap_filled(month, start..start + 12, "1y"), "{start}");
        assert!(!is_gap_filled(month, start..start + 13, "1y"), "{start}");
    }
    // February and March have 59 days, and July and August have 62.
    assert!(is_gap_filled(month, 13..15, "59d") && !is_gap_filled(month, 18..20, "61d"));
    // The first gap is all of March. The second is all of February and 1 March.
    assert!(is_gap_filled(day, 59..90, "1mo") && !is_gap_filled(day, 31..60, "1mo"));
}

#[test]
fn out_of_range_step_or_time_is_rejected() {
    let valid_frame = create_frame(&[vec![1.0, MISSING, 3.0]]);
    for step in [0, -HOUR, TimeValue::MAX] {
        let frame = Frame { step: Some(step), ..valid_frame.clone() };
        assert_rejected(inspect(&frame), ExpectedError::invalid_option("step", &format!("got {step}")));
    }
    let frame = Frame { times: vec![TimeValue::MIN, 0, TimeValue::MAX], ..valid_frame };
    let error =
        assert_rejected(inspect(&frame), ExpectedError::new(ErrorKind::InvalidTable, "the time must be within"));
    assert_eq!(error.row, Some(0));
}

#[test]
fn invalid_options_are_rejected() {
    let (frame, defaults) = (create_frame(&[vec![1.0, MISSING, 3.0]]), options_with_intervals());
    for (options, expected) in [
        (
            FillOptions { intervals: Some(90.0), ..defaults.clone() },
            ExpectedError::invalid_option("intervals", "between 0 and 1, such as 0.9, got 90"),
        ),
        (
            FillOptions { intervals: Some(f64::NAN), ..defaults.clone() },
            ExpectedError::invalid_option("intervals", "got NaN"),
        ),
        (
            FillOptions { max_gap: Some("soon".into()), ..defaults.clone() },
            ExpectedError::invalid_option("max-gap", r#"invalid duration "soon""#),
        ),
        (
            FillOptions { columns: vec!["c9".into()], ..defaults.clone() },
            ExpectedError::invalid_option("columns", r#"no column is named "c9""#).with_column("c9"),
        ),
    ] {
        assert_rejected(fill_and_check(&frame, None, &options, &options_with_fast_effort()), expected);
    }
    let run_options = RunOptions { bounds: vec!["c0=5:1".parse().unwrap()], ..options_with_fast_effort() };
    assert_rejected(
        fill_and_check(&frame, None, &defaults, &run_options),
        ExpectedError::invalid_option("bounds", "must be finite and ascending, got 5:1").with_column("c0"),
    );
}

#[test]
fn model_matches_columns_by_name_and_reports_schema_differences() {
    let model = train_model(&create_frame(&generate_correlated(600, 3, 2)), &options_with_epochs(3));
    let fill_frame =
        |frame: &Frame| fill_and_check(frame, Some(&model), &options_with_intervals(), &RunOptions::default());
    let mut frame = create_frame(&mask_randomly(&generate_correlated(100, 3, 3), 0.2, 4));
    let (original_output, _) = fill_frame(&frame).unwrap();
    frame.columns.reverse();
    let (reversed_output, _) = fill_frame(&frame).unwrap();
    assert_eq!(original_output.columns[0].values, reversed_output.columns[2].values);

    frame.columns[1].name = "other".into();
    let (_, summary) = fill_frame(&frame).unwrap();
    assert_eq!(summary.unobserved_columns, ["c1"]);
    assert_eq!(summary.columns[1].skip_reason, Some(SkipReason::NotInModel));

    frame.times.iter_mut().for_each(|time| *time /= 6);
    let expected = ExpectedError::new(ErrorKind::SchemaMismatch, "the table's time step is 10 min, expected 1 h");
    assert_rejected(fill_frame(&frame), expected);
}
