//! Assigns the columns of a wide table to blocks, by their partial correlations.

use faer::{Mat, Side, linalg::solvers::Solve};

use crate::models::var::config::fitting::{
    CLUSTERING_RIDGE_PER_ROW, CLUSTERING_SAMPLE_SIZE, MAX_BLOCK_WIDTH, MAX_SCALED_DIFFERENCE,
    MAX_UNBLOCKED_CHANNEL_COUNT,
};

/// A column that is not yet in a block.
struct Candidate {
    column: usize,
    /// The sum of its affinities with the columns of the current block.
    affinity: f64,
}

/// Returns the number of channels in each block but the last, or `None` if the table needs no blocks.
pub fn select_block_width(channel_count: usize) -> Option<usize> {
    (channel_count > MAX_UNBLOCKED_CHANNEL_COUNT)
        .then(|| channel_count.div_ceil(channel_count.div_ceil(MAX_BLOCK_WIDTH)))
}

/// Returns a permutation of the column indices in which each run of `block_width` columns is a cluster, selected
/// greedily by squared partial correlation.
///
/// Marginal correlations would be dominated by the factors common to all columns, which any block can estimate.
pub fn cluster_by_partial_correlation(columns: &[&[f64]], block_width: usize) -> Vec<usize> {
    let correlations =
        estimate_partial_correlations(columns.len(), columns[0].len(), 1, &|column, row| columns[column][row]);
    cluster_by_affinity(&correlations.map(|value| value * value), block_width)
}

/// Returns a permutation of the indices of `affinities` in which each run of `block_width` is a greedy cluster.
pub fn cluster_by_affinity(affinities: &Mat<f64>, block_width: usize) -> Vec<usize> {
    let mut permutation = vec![];
    let mut candidates: Vec<_> = (0..affinities.nrows()).map(|column| Candidate { column, affinity: 0.0 }).collect();
    while !candidates.is_empty() {
        if permutation.len() % block_width == 0 {
            candidates.iter_mut().for_each(|candidate| candidate.affinity = 0.0);
        }
        // The reversal resolves a tie in favour of the first candidate.
        let best_index = ((0..candidates.len()).rev())
            .max_by(|&i, &j| candidates[i].affinity.total_cmp(&candidates[j].affinity))
            .unwrap_or(0);
        let selected_column = *permutation.push_mut(candidates.remove(best_index).column);
        for candidate in &mut candidates {
            candidate.affinity += affinities[(candidate.column, selected_column)];
        }
    }
    permutation
}

/// Estimates the partial correlations of the columns' differences over `lag` rows. The diagonal is zero.
pub fn estimate_partial_correlations(
    column_count: usize,
    row_count: usize,
    lag: usize,
    get_value: &dyn Fn(usize, usize) -> f64,
) -> Mat<f64> {
    let sampled_rows: Vec<_> = (lag..row_count).step_by(row_count.div_ceil(CLUSTERING_SAMPLE_SIZE)).collect();
    let mut differences = Mat::from_fn(sampled_rows.len(), column_count, |index, column| {
        get_value(column, sampled_rows[index]) - get_value(column, sampled_rows[index] - lag)
    });
    (0..column_count).for_each(|column| scale_differences(differences.col_as_slice_mut(column)));
    let identity = Mat::<f64>::identity(column_count, column_count);
    let ridge = CLUSTERING_RIDGE_PER_ROW * sampled_rows.len() as f64 + column_count as f64;
    let gram_matrix = differences.transpose() * &differences + &identity * ridge;
    let precision = gram_matrix.llt(Side::Lower).map_or_else(|_| identity.clone(), |factor| factor.solve(&identity));
    Mat::from_fn(column_count, column_count, |i, j| {
        identity[(i, j)] - precision[(i, j)] / (precision[(i, i)] * precision[(j, j)]).sqrt()
    })
}

/// Divides `differences` by their mean magnitude, and clips them. One that involves a missing value becomes zero.
fn scale_differences(differences: &mut [f64]) {
    let observed = differences.iter().filter(|difference| !difference.is_nan());
    let mean_magnitude = observed.clone().map(|difference| difference.abs()).sum::<f64>() / observed.count() as f64;
    for difference in differences {
        let scaled = (*difference / mean_magnitude).clamp(-MAX_SCALED_DIFFERENCE, MAX_SCALED_DIFFERENCE);
        *difference = if scaled.is_nan() { 0.0 } else { scaled };
    }
}
