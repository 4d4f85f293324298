//! Tables that are too long for one chunk, or too wide for one block of the VAR model.

use std::ops::Range;

use gapweave_core::*;

use crate::{assertions::*, fixtures::*, metrics::*, runners::*};

#[test]
fn chunked_fill_matches_the_fills_of_separate_row_ranges_across_long_gaps() {
    let mut truth = generate_correlated(220_000, 4, 1);
    let counter = generate_ar1(220_000, 0.0, 9).into_iter().scan(0.0, |sum, noise| {
        *sum += noise.abs();
        Some(*sum)
    });
    truth.push(counter.collect());
    let mut columns = mask_randomly(&truth, 0.1, 20);
    // One gap in all columns and one in the counter alone, each longer than any chunk.
    columns.iter_mut().for_each(|column| column[101_000..116_000].fill(MISSING));
    columns[4][40_000..70_000].fill(MISSING);
    let slice_frame = |row_range: Range<usize>| {
        let sliced_columns: Vec<_> = columns.iter().map(|column| column[row_range.clone()].to_vec()).collect();
        Frame { times: row_range.map(|row| row as TimeValue * HOUR).collect(), ..create_frame(&sliced_columns) }
    };
    let model = train_model(&slice_frame(0..3000), &options_with_epochs(2));
    let options = FillOptions { method: Method::Var, ..options_with_intervals() };
    let fill_row_range = |row_range| fill_with_model(&slice_frame(row_range), &model, &options).columns;
    let full_columns = fill_row_range(0..220_000);
    assert!(full_columns[4].values.is_sorted());
    for row_range in [0..30_000, 80_000..140_000] {
        for (full_column, slice_column) in full_columns.iter().zip(fill_row_range(row_range.clone())) {
            let [_, full_upper] = full_column.intervals.as_ref().unwrap();
            let [_, slice_upper] = slice_column.intervals.as_ref().unwrap();
            for slice_row in 2000..row_range.len() - 2000 {
                let row = row_range.start + slice_row;
                let value_difference = full_column.values[row] - slice_column.values[slice_row];
                let upper_difference = full_upper[row] - slice_upper[slice_row];
                // Each table's intervals are calibrated on its own readings.
                let upper_tolerance = 0.05 + 0.25 * (full_upper[row] - full_column.values[row]);
                assert!(
                    value_difference.abs() < 0.05 && upper_difference.abs() < upper_tolerance,
                    "{}, row {row}: the value differs by {value_difference}, the upper end by {upper_difference}",
                    slice_column.name,
                );
            }
        }
    }
}

/// Each of four AR(1) factors is observed by 24 interleaved columns. A gap can be imputed accurately only from a block
/// that has other columns of the same factor.
#[test]
fn wide_table_is_clustered_into_blocks_of_correlated_columns() {
    let factors: Vec<_> = (0..4).map(|seed| generate_ar1(1500, 0.8, seed)).collect();
    let get_scale = |index: usize| 1.0 + (index * 7 % 11) as f64;
    let generate_column = |index: usize| {
        let noise = generate_ar1(1500, 0.0, 100 + index as u64);
        factors[index % 4].iter().zip(noise).map(|(factor, noise)| get_scale(index) * (factor + 0.2 * noise)).collect()
    };
    let truth: Vec<Vec<f64>> = (0..96).map(generate_column).collect();
    let frame = create_frame(&mask_randomly(&truth, 0.1, 20));
    let model = train_model(&frame, &options_with_epochs(1));
    assert_eq!(model.metadata()["model"]["ensemble"]["var"]["block_width"], 32);
    assert_round_trips(&model);
    for method in [Method::Var, Method::Map] {
        let output = fill_with_model(&frame, &model, &FillOptions { method, ..options_with_intervals() });
        let scaled_mae =
            compute_mean((0..96).map(|index| compute_mae(&output.columns[index], &truth[index]) / get_scale(index)));
        // The irreducible error is 0.16, and that of linear interpolation is about 1.2.
        assert!(scaled_mae < 0.2, "{method:?}: {scaled_mae}");
    }
}
