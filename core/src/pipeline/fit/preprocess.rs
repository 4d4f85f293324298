//! The data filters of Dong et al. (2023), which drop short series, series with outliers, and correlated columns.

use std::borrow::Cow;

use crate::{
    data::{Frame, Scaler},
    error::{Error, Result},
    options::{Preprocessing, check_range},
};
use gapweave_compute::sort;

/// A series is dropped if more than one in this many of its readings are outliers.
const READINGS_PER_OUTLIER: f64 = 100.0;

/// Filters one or two tables. Their statistics are pooled, as Dong et al. pool a training set and its test set.
pub fn preprocess<'a>(
    first: &'a Frame,
    second: Option<&'a Frame>,
    options: &Preprocessing,
) -> Result<(Cow<'a, Frame>, Option<Cow<'a, Frame>>)> {
    check_range("max-correlation", options.max_correlation, 0.0..=1.0)?;
    let mut frames: Vec<_> = std::iter::once(first).chain(second).map(Cow::Borrowed).collect();
    frames.iter().try_for_each(|frame| frame.validate())?;
    let names: Vec<_> = first.columns.iter().map(|column| column.name.as_str()).collect();
    if let Some(min_length) = options.shortest {
        frames
            .iter_mut()
            .try_for_each(|frame| retain_series(frame, |_| 1.0, |row_count| row_count >= min_length as f64))?;
    }
    if options.drop_outliers {
        drop_outlier_series(&mut frames, &names)?;
    }
    if let Some(max_correlation) = options.max_correlation {
        let dropped_names = select_correlated_columns(&frames, &names, max_correlation);
        for frame in &mut frames {
            frame.to_mut().columns.retain(|column| !dropped_names.contains(&column.name.as_str()));
        }
    }
    Ok((frames.remove(0), frames.pop()))
}

fn drop_outlier_series(frames: &mut [Cow<Frame>], names: &[&str]) -> Result<()> {
    let thresholds: Vec<_> = names.iter().map(|name| OutlierThreshold::fit(pool_column(frames, name))).collect();
    for frame in frames {
        // The sum over a series is positive if it has too many outliers.
        let mut row_balances = vec![0.0; frame.times.len()];
        for (name, OutlierThreshold { mean, max_distance }) in names.iter().zip(&thresholds) {
            for (balance, value) in
                row_balances.iter_mut().zip(iter_column(frame, name)).filter(|(_, value)| !value.is_nan())
            {
                *balance += READINGS_PER_OUTLIER * f64::from((value - mean).abs() > *max_distance) - 1.0;
            }
        }
        retain_series(frame, |row| row_balances[row], |balance| balance <= 0.0)?;
    }
    Ok(())
}

/// Greedily selects columns to drop until no pair exceeds `max_correlation`, each time the one in most such pairs.
fn select_correlated_columns<'a>(frames: &[Cow<Frame>], names: &[&'a str], max_correlation: f64) -> Vec<&'a str> {
    let columns: Vec<_> = names.iter().map(|name| pool_column(frames, name)).collect();
    let mut neighbors = vec![vec![]; names.len()];
    for (a, b) in (0..names.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        if compute_correlation(&columns[a], &columns[b]).abs() > max_correlation {
            neighbors[a].push(b);
            neighbors[b].push(a);
        }
    }
    let mut dropped_names = vec![];
    while let Some(index) =
        (0..names.len()).rev().filter(|&index| !neighbors[index].is_empty()).max_by_key(|&index| neighbors[index].len())
    {
        neighbors[index].clear();
        neighbors.iter_mut().for_each(|others| others.retain(|&other| other != index));
        dropped_names.push(names[index]);
    }
    dropped_names
}

/// Keeps the series for which the sum of `get_row_value` over its rows `is_accepted`.
fn retain_series(
    frame: &mut Cow<Frame>,
    get_row_value: impl Fn(usize) -> f64,
    is_accepted: impl Fn(f64) -> bool,
) -> Result<()> {
    let mut sums = vec![0.0; frame.series_count()];
    (0..frame.times.len()).for_each(|row| sums[frame.get_series_index(row)] += get_row_value(row));
    *frame = Cow::Owned(frame.filter_rows(|row| is_accepted(sums[frame.get_series_index(row)])));
    if frame.times.is_empty() {
        return Err(Error::invalid_table("no series is left after the short ones and those with outliers are dropped"));
    }
    Ok(())
}

/// Yields the values of the column `name`, or NaN for each row if `frame` lacks it.
fn iter_column<'a>(frame: &'a Frame, name: &str) -> impl Iterator<Item = f64> + use<'a> {
    let values = frame.find_column(name).ok().map(|index| &frame.columns[index].values);
    (0..frame.times.len()).map(move |row| values.map_or(f64::NAN, |values| values[row]))
}

fn pool_column(frames: &[Cow<Frame>], name: &str) -> Vec<f64> {
    frames.iter().flat_map(|frame| iter_column(frame, name)).collect()
}

/// A reading is an outlier if it is further than `max_distance` from `mean`.
struct OutlierThreshold {
    mean: f64,
    max_distance: f64,
}

impl OutlierThreshold {
    /// The distance is twice the larger of the standard deviation and the range from the 5th to the 95th percentile.
    fn fit(mut values: Vec<f64>) -> Self {
        let Scaler { mean, raw_std, .. } = Scaler::fit(&values, None);
        values.retain(|value| !value.is_nan());
        sort::sort_floats(&mut values);
        let get_quantile =
            |level: f64| values.get((level * (values.len() as f64 - 1.0)).round() as usize).copied().unwrap_or(0.0);
        Self { mean, max_distance: 2.0 * (get_quantile(0.95) - get_quantile(0.05)).max(raw_std) }
    }
}

/// Pearson's correlation over the rows in which both columns have a reading.
fn compute_correlation(xs: &[f64], ys: &[f64]) -> f64 {
    let pairs = xs.iter().zip(ys).filter(|(x, y)| !x.is_nan() && !y.is_nan());
    let [count, x_sum, y_sum] =
        pairs.clone().fold([0.0; 3], |[count, x_sum, y_sum], (x, y)| [count + 1.0, x_sum + x, y_sum + y]);
    let centered = pairs.map(|(x, y)| (x - x_sum / count, y - y_sum / count));
    let [xy, xx, yy] = centered.fold([0.0; 3], |[xy, xx, yy], (x, y)| [xy + x * y, xx + x * x, yy + y * y]);
    xy / xx.sqrt() / yy.sqrt()
}
