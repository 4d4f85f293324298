//! Structure learning for the Gaussian Bayesian network.

use crate::models::autoregressive::config::MAX_PARENT_COUNT;
use faer::MatRef;
use gapweave_compute::sort;

/// For each channel, selects the earlier channels with the highest absolute correlation: `ceil(log2 channel_count)` of
/// them, up to [`MAX_PARENT_COUNT`].
///
/// `values` is `[row][channel]`, standardised and with no missing cell.
pub fn select_parents(values: &[f32], channel_count: usize) -> Vec<Vec<usize>> {
    let rows = MatRef::from_row_major_slice(values, values.len() / channel_count, channel_count);
    let gram = rows.transpose() * rows;
    let parent_count = (channel_count.next_power_of_two().ilog2() as usize).min(MAX_PARENT_COUNT);
    let select_for_child = |child: usize| {
        // The child's own norm is the same for every candidate, so it is omitted.
        let compute_correlation =
            |&parent: &usize| gram[(child, parent)].abs() / (gram[(parent, parent)] + 1e-6).sqrt();
        let mut candidates: Vec<_> = (0..child).collect();
        sort::sort_by(&mut candidates, |a, b| compute_correlation(b).total_cmp(&compute_correlation(a)));
        candidates.truncate(parent_count);
        candidates
    };
    (0..channel_count).map(select_for_child).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_are_the_most_correlated_earlier_channels() {
        let mut rng = fastrand::Rng::with_seed(0);
        let sample_row = |_| {
            let [a, b, c] = [(); 3].map(|()| rng.f32() - 0.5);
            [a, b, c, 0.5 * a - c]
        };
        let parents = select_parents(&(0..500).flat_map(sample_row).collect::<Vec<_>>(), 4);
        assert_eq!((&parents[0], &parents[1], &parents[3]), (&vec![], &vec![0], &vec![2, 0]));
    }
}
