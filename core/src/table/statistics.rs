//! Sampling and summary statistics for the detection heuristics.

use gapweave_compute::sort;

/// Returns about `count` evenly spaced items, or all of them if there are fewer.
pub fn sample_evenly<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> + Clone {
    // The stride is odd, so that the sample covers both kinds of row when two kinds alternate.
    items.iter().step_by((items.len() / count) | 1)
}

/// The most frequent item of a collection.
pub struct Mode<T> {
    pub value: T,
    pub count: usize,
}

/// Returns the most frequent item. A tie is resolved in favour of the greatest item.
pub fn find_mode<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Option<Mode<T>> {
    let mut items: Vec<_> = items.collect();
    sort::sort_ascending(&mut items);
    items.chunk_by(|a, b| a == b).map(|run| Mode { value: run[0], count: run.len() }).max_by_key(|mode| mode.count)
}
