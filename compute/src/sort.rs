//! Stable sorts. Each instantiation of the standard sort adds kilobytes of code, so in WebAssembly they share one.

use std::{cmp::Ordering, collections::BTreeMap};

/// Sorts `items` stably with the comparator `compare`.
pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    match cfg!(target_family = "wasm") {
        true => sort_by_permutation(items, compare),
        false => items.sort_by(compare),
    }
}

/// Sorts `items` stably in ascending order of `get_key`.
pub fn sort_by_key<T, Key: Ord>(items: &mut [T], get_key: impl Fn(&T) -> Key) {
    sort_by(items, |a, b| get_key(a).cmp(&get_key(b)));
}

/// Sorts `items` stably in ascending order.
pub fn sort_ascending<T: Ord>(items: &mut [T]) {
    sort_by(items, T::cmp);
}

/// Sorts `values` in the ascending order of [`f64::total_cmp`].
pub fn sort_floats(values: &mut [f64]) {
    values.sort_unstable_by(f64::total_cmp);
}

/// Collects `entries` by insertion, because `BTreeMap::from_iter` instantiates a sort for each iterator type.
pub fn collect_map<Key: Ord, Value>(entries: impl IntoIterator<Item = (Key, Value)>) -> BTreeMap<Key, Value> {
    let mut map = BTreeMap::new();
    map.extend(entries);
    map
}

fn sort_by_permutation<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = compute_swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    swaps.into_iter().enumerate().for_each(|(index, other_index)| items.swap(index, other_index));
}

/// Returns the index to swap with each index, in ascending order, to sort `item_count` items.
#[inline(never)]
fn compute_swaps(item_count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<_> = (0..item_count).collect();
    order.sort_unstable_by(|&a, &b| compare(a, b).then(a.cmp(&b)));
    for index in 0..item_count {
        // An item that started at a lower index has been moved by that index's swap.
        while order[index] < index {
            order[index] = order[order[index]];
        }
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn permutation_sort_matches_the_standard_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(0);
        for item_count in 0..200 {
            let mut items: Vec<_> = (0..item_count).map(|index| (rng.u8(..20), index)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            super::sort_by_permutation(&mut items, |a, b| a.0.cmp(&b.0));
            assert_eq!(items, expected);
        }
    }
}
