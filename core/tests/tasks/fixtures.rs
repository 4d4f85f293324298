//! Generates synthetic series, masks their cells, and builds frames from them.

use std::{f64::consts::TAU, ops::Range};

use fastrand::Rng;
use gapweave_core::*;

pub const HOUR: TimeValue = 3600 * NANOS_PER_UNIT;
pub const MISSING: f64 = f64::NAN;

/// Samples the standard normal distribution by the Box-Muller transform.
pub fn sample_normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

/// Generates the AR(1) process `x[t] = coefficient * x[t - 1] + noise`, with standard normal noise.
pub fn generate_ar1(row_count: usize, coefficient: f64, seed: u64) -> Vec<f64> {
    let (mut rng, mut state) = (Rng::with_seed(seed), 0.0);
    let generate_value = |_| {
        state = coefficient * state + sample_normal(&mut rng);
        state
    };
    (0..row_count).map(generate_value).collect()
}

/// Generates channels that are the sum of a shared AR(1) process, a sinusoid with a period of 24 rows, and
/// low-amplitude noise that is independent between channels.
pub fn generate_correlated(row_count: usize, channel_count: usize, seed: u64) -> Vec<Vec<f64>> {
    let common_factor = generate_ar1(row_count, 0.9, seed);
    let generate_channel = |channel: usize| {
        let noise = generate_ar1(row_count, 0.5, 1000 * seed + 1 + channel as u64);
        let compute_seasonal_term = |row: usize| 3.0 * (TAU * row as f64 / 24.0 + channel as f64).sin();
        (0..row_count).map(|row| common_factor[row] + compute_seasonal_term(row) + 0.3 * noise[row]).collect()
    };
    (0..channel_count).map(generate_channel).collect()
}

/// Creates an hourly frame of one series, with columns named `c0`, `c1` and so on.
pub fn create_frame(columns: &[Vec<f64>]) -> Frame {
    let create_column = |(index, values): (usize, &Vec<f64>)| Column {
        quality: vec![],
        name: format!("c{index}"),
        values: values.clone(),
        decimals: None,
    };
    Frame {
        local_time: Default::default(),
        time_kind: TimeKind::Timestamps,
        times: (0..columns[0].len() as TimeValue).map(|row| row * HOUR).collect(),
        series: vec![],
        columns: columns.iter().enumerate().map(create_column).collect(),
        step: None,
    }
}

/// Like [`create_frame`], but splits the rows into series of `series_length` rows.
pub fn create_multi_series_frame(columns: &[Vec<f64>], series_length: usize) -> Frame {
    let series = (0..columns[0].len()).map(|row| (row / series_length) as u32).collect();
    Frame { series, ..create_frame(columns) }
}

/// Returns a copy of `values` in which `row_range` is missing.
pub fn mask_rows(values: &[f64], row_range: Range<usize>) -> Vec<f64> {
    let mut values = values.to_vec();
    values[row_range].fill(MISSING);
    values
}

/// Masks about `missing_fraction` of each column, in gaps of up to `max_gap_length` rows, which may overlap.
pub fn mask_randomly(columns: &[Vec<f64>], missing_fraction: f64, max_gap_length: usize) -> Vec<Vec<f64>> {
    let (mut rng, mut columns) = (Rng::with_seed(7), columns.to_vec());
    for column in &mut columns {
        let row_count = column.len();
        let gap_count = -(1.0 - missing_fraction).ln() * row_count as f64 * 2.0 / (max_gap_length + 1) as f64;
        for _ in 0..gap_count.ceil() as usize {
            let start = rng.usize(..row_count);
            column[start..row_count.min(start + rng.usize(1..=max_gap_length))].fill(MISSING);
        }
    }
    columns
}
