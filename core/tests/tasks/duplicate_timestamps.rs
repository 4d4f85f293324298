//! Rows that share a time step are aggregated according to their column's kind.

use gapweave_core::*;

use crate::{fixtures::*, metrics::*, runners::*};

/// A column's detected kind, and its imputed value at hour 30.
#[derive(Debug, PartialEq)]
struct GapFill {
    kind: String,
    value: f64,
}

/// Creates two rows for each of 60 hours, from `get_readings(hour)`. Both rows of hour 30 are missing.
fn create_paired_frame(column_name: &str, get_readings: impl Fn(f64) -> [f64; 2]) -> Frame {
    let values = (0..60).flat_map(|hour| if hour == 30 { [MISSING; 2] } else { get_readings(hour.into()) }).collect();
    let times = (0..120).map(|row| row / 2 * HOUR).collect();
    Frame { times, columns: vec![Column::new(column_name.into(), values)], ..create_frame(&[vec![]]) }
}

fn interpolate_gap(frame: &Frame, model: Option<&Model>) -> GapFill {
    let options = options_with_method(Method::Interpolation);
    let (output, mut summary) = fill_and_check(frame, model, &options, &RunOptions::default()).unwrap();
    let row = find_filled_rows(&output.columns[0]).next().unwrap();
    GapFill { kind: summary.columns.remove(0).kind, value: output.columns[0].values[row] }
}

#[test]
fn angles_aggregate_by_circular_mean_and_levels_and_counters_by_last_reading() {
    let create_fill = |kind: &str, value| GapFill { kind: kind.into(), value };
    for (mut frame, expected) in [
        (create_paired_frame("direction", |_| [350.0, 10.0]), create_fill("angle", 0.0)),
        (create_paired_frame("direction", |_| [340.0, 60.0]), create_fill("angle", 20.0)),
        (create_paired_frame("pump", |_| [0.0, 1.0]), create_fill("2 levels", 1.0)),
        (create_paired_frame("energy", |hour| [10.0 * hour, 10.0 * hour + 4.0]), create_fill("counter", 304.0)),
        (create_paired_frame("level", |hour| [-90.0 - hour, -10.0 - hour]), create_fill("continuous", -80.0)),
    ] {
        assert_eq!(interpolate_gap(&frame, None), expected);
        assert_eq!(inspect(&frame).unwrap().columns[0].kind, expected.kind);
        let model = train_model(&frame, &options_with_family(Family::Gbn, 1));
        assert_eq!(interpolate_gap(&frame, Some(&model)), expected);

        let mut oversampled_frame = Frame { step: Some(HOUR), ..frame.clone() };
        oversampled_frame.times.iter_mut().skip(1).step_by(2).for_each(|time| *time += HOUR / 4);
        assert_eq!(interpolate_gap(&oversampled_frame, None), expected, "with an explicit step");

        frame.times.reverse();
        frame.columns[0].values.reverse();
        assert_eq!(interpolate_gap(&frame, None), expected, "in descending time order");
    }
}
