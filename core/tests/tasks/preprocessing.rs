//! The filters that drop series and columns before training.

use gapweave_core::*;

use crate::{fixtures::*, runners::*};

#[test]
fn preprocessing_drops_short_series_series_with_outliers_and_correlated_columns() {
    let mut columns = vec![generate_ar1(403, 0.5, 1), generate_ar1(403, 0.5, 2)];
    columns[1][45] = 90.0;
    columns.insert(1, columns[0].iter().map(|value| 2.0 * value).collect());
    let preprocessing = Preprocessing { shortest: Some(7), drop_outliers: true, max_correlation: Some(0.95) };
    let options = TrainOptions { preparation: preprocessing, ..options_with_paper_preset(Family::Gbn, 1) };
    let (_, summary) = Model::fit(&create_multi_series_frame(&columns, 20), &options, &RunOptions::default()).unwrap();
    let reading_counts: Vec<_> =
        summary.columns.iter().map(|column| (column.name.as_str(), column.reading_count)).collect();
    assert_eq!(reading_counts, [("c1", 380), ("c2", 380), ("c0", 0)]);
}
