//! Fits the ensemble's weights to the backtest's absolute errors, by pairwise coordinate descent on the simplex.

use super::{BacktestFold, EnsembleWeights, MethodSet, WeightsByGapLength, weights::compute_long_gap_fraction};
use crate::{
    data::{ByScope, GapClass, GapScope, Sensor, SeriesScale, sensors_by_channel},
    models::registry::Method,
};

/// The prior has the strength of this many gaps.
const PRIOR_GAP_COUNT: f32 = 4.0;
/// A method becomes the prior of forecasts if its error is below this fraction of the usual prior's.
const MAX_PRIOR_ERROR_RATIO: f32 = 0.7;
/// The largest transfer of weight in each sweep.
const STEP_SIZES: [f32; 8] = [1.0, 0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.0625];
/// An iterative method makes a fill several times slower, so it must lower the error by this fraction.
const MIN_ITERATIVE_GAIN: f32 = 0.03;
/// Below this row count the backtest cannot rank methods, so interior gaps get linear interpolation.
const MIN_ENSEMBLE_ROW_COUNT: usize = 12;

pub struct StackingOptions {
    /// The number of rows that the methods were fitted on.
    pub row_count: usize,
    /// For each channel, the weight that is moved to linear interpolation in interior gaps, whatever the folds show.
    pub min_interpolation_weights: Vec<f32>,
    /// Whether the folds include forecasts. If they do not, forecasts use the VAR model alone.
    pub has_forecast_folds: bool,
    /// Whether iterative methods must gain [`MIN_ITERATIVE_GAIN`] to have a weight in interior gaps.
    pub prefers_low_latency: bool,
}

/// An ensemble's weights, and two fits on half of the blocks, with which the other half is tested out of sample.
pub struct CrossFittedWeights {
    pub all_blocks: EnsembleWeights,
    pub without_even_blocks: EnsembleWeights,
    pub without_odd_blocks: EnsembleWeights,
}

impl CrossFittedWeights {
    pub fn fit(folds: &[BacktestFold], sensors: &[Sensor], set: &MethodSet, options: &StackingOptions) -> Self {
        let mut fits = gapweave_compute::parallel::map([None, Some(0), Some(1)], |parity| {
            fit_weights(folds, parity, sensors, set, options)
        })
        .into_iter();
        let mut take_fit = || fits.next().expect("there are three fits");
        Self { all_blocks: take_fit(), without_even_blocks: take_fit(), without_odd_blocks: take_fit() }
    }
}

/// Fits one set of weights for all channels, and then each channel's own weights with those as the prior.
fn fit_weights(
    folds: &[BacktestFold],
    excluded_parity: Option<u32>,
    sensors: &[Sensor],
    set: &MethodSet,
    options: &StackingOptions,
) -> EnsembleWeights {
    let methods: Vec<_> = set.imputers.keys().copied().collect();
    let errors = collect_errors(folds, excluded_parity, sensors, &methods);
    let is_eligible = |method: Method, scope: GapScope| {
        let capabilities = set.imputers[&method].capabilities();
        match scope {
            GapScope::Interior if options.row_count < MIN_ENSEMBLE_ROW_COUNT => method == Method::Interpolation,
            GapScope::Interior => capabilities.ensemble_scopes.interior,
            GapScope::Forecast if !options.has_forecast_folds => method == Method::Var,
            GapScope::Forecast => capabilities.can_forecast && capabilities.ensemble_scopes.forecast,
        }
    };
    let fit_scope = |scope: GapScope, allows_iterative: bool| {
        let is_candidate =
            |&index: &usize| is_eligible(methods[index], scope) && (allows_iterative || !methods[index].is_iterative());
        let candidates: Vec<_> = (0..methods.len()).filter(is_candidate).collect();
        let channels: Vec<_> = errors.iter().map(|channel| &channel[scope]).collect();
        let mut prior_index =
            candidates.iter().copied().max_by_key(|&index| set.imputers[&methods[index]].capabilities().prior_rank);
        if scope == GapScope::Forecast {
            prior_index = prior_index.map(|index| select_forecast_prior(&channels, &candidates, index));
        }
        let one_hot: Vec<_> = (0..methods.len()).map(|index| f32::from(Some(index) == prior_index)).collect();
        let prior = WeightsByGapLength { short_gap: one_hot.clone(), long_gap: one_hot };
        let pooled = fit_by_coordinate_descent(&channels, &prior, &candidates);
        channels.iter().map(|&channel| fit_by_coordinate_descent(&[channel], &pooled, &candidates)).collect::<Vec<_>>()
    };
    let compute_interior_error = |weights: &[WeightsByGapLength]| {
        let residuals =
            errors.iter().zip(weights).flat_map(|(errors, weights)| errors.interior.compute_residuals(weights));
        residuals.map(|residual| f64::from(residual.abs())).sum::<f64>() as f32
    };

    let mut interior = fit_scope(GapScope::Interior, true);
    if options.prefers_low_latency && methods.iter().any(|method| method.is_iterative()) {
        let without_iterative = fit_scope(GapScope::Interior, false);
        if (1.0 - MIN_ITERATIVE_GAIN) * compute_interior_error(&without_iterative) <= compute_interior_error(&interior)
        {
            interior = without_iterative;
        }
    }
    for (weights, &reserved) in interior.iter_mut().zip(&options.min_interpolation_weights) {
        for (weight, &method) in
            weights.short_gap.iter_mut().zip(&methods).chain(weights.long_gap.iter_mut().zip(&methods))
        {
            *weight += reserved * (f32::from(method == Method::Interpolation) - *weight);
        }
    }
    let channels = interior.into_iter().zip(fit_scope(GapScope::Forecast, true));
    EnsembleWeights { channels: channels.map(|(interior, forecast)| ByScope { interior, forecast }).collect(), methods }
}

/// Returns `default_index`, unless another of the `candidates` has a far lower error. Forecasts count as few samples, so
/// their weights cannot move far from the prior.
fn select_forecast_prior(channels: &[&MethodErrors], candidates: &[usize], default_index: usize) -> usize {
    let compute_cost = |index: usize| {
        let sum_errors = |channel: &&MethodErrors| channel.errors[index].iter().map(|error| error.abs()).sum::<f32>();
        let error: f32 = channels.iter().map(sum_errors).sum();
        if index == default_index { MAX_PRIOR_ERROR_RATIO * error } else { error }
    };
    // The first of equal costs is selected.
    let indices = [default_index].into_iter().chain(candidates.iter().copied());
    indices.min_by(|&a, &b| compute_cost(a).total_cmp(&compute_cost(b))).unwrap_or(default_index)
}

/// Returns the errors of each channel.
fn collect_errors(
    folds: &[BacktestFold],
    excluded_parity: Option<u32>,
    sensors: &[Sensor],
    methods: &[Method],
) -> Vec<ByScope<MethodErrors>> {
    let channel_sensors = sensors_by_channel(sensors);
    let empty = MethodErrors { errors: vec![vec![]; methods.len()], ..MethodErrors::default() };
    let mut errors = vec![ByScope::from_fn(|_| empty.clone()); channel_sensors.len()];
    for fold in folds {
        let tables: Vec<_> = methods.iter().map(|&method| fold.outputs.get_values(method)).collect();
        let mut truth = fold.truth.standardize(sensors).values;
        fold.truth.convert_units(sensors, &mut truth, SeriesScale::to_pooled_value);
        // Series of all sizes count equally.
        let mut cell_weights = vec![1.0; truth.len()];
        fold.truth.convert_units(sensors, &mut cell_weights, |scale, weight| weight / scale.gain);
        for (cell, (&truth, &gap_class)) in truth.iter().zip(&fold.outputs.gap_classes).enumerate() {
            let (row, channel) = (cell / channel_sensors.len(), cell % channel_sensors.len());
            if gap_class.length > 0
                && !truth.is_nan()
                && fold.block_indices[row].is_some_and(|index| Some(index % 2) != excluded_parity)
            {
                let cell_errors = tables.iter().map(|table| {
                    cell_weights[cell] * channel_sensors[channel].compute_normalized_error(table[cell], truth)
                });
                errors[channel][gap_class.get_scope()].push(cell_errors, gap_class);
            }
        }
    }
    errors
}

/// The signed errors on the masked cells of one channel, in one scope.
#[derive(Clone, Default)]
struct MethodErrors {
    /// `[method][cell]`
    errors: Vec<Vec<f32>>,
    /// Each cell's [`compute_long_gap_fraction`].
    long_gap_fractions: Vec<f32>,
    /// The number of gaps that the cells come from, and the part of that number that informs the long-gap weights.
    gap_count: f32,
    long_gap_count: f32,
    /// The sum of the cells' forecast horizons.
    total_horizon: f32,
}

#[derive(Clone, Copy)]
enum GapLength {
    Short,
    Long,
}

/// A transfer of weight between two methods, in the weights of one gap length.
#[derive(Clone, Copy)]
struct Transfer {
    gap_length: GapLength,
    from: usize,
    to: usize,
    amount: f32,
}

impl MethodErrors {
    fn push(&mut self, errors: impl Iterator<Item = f32>, gap_class: GapClass) {
        self.errors.iter_mut().zip(errors).for_each(|(list, error)| list.push(error));
        let (fraction, length) = (compute_long_gap_fraction(gap_class), f32::from(gap_class.length));
        self.long_gap_fractions.push(fraction);
        self.gap_count += length.recip();
        self.long_gap_count += fraction.powi(4) / length;
        self.total_horizon += if gap_class.is_forecast() { length } else { 0.0 };
    }

    /// Estimates the number of independent gaps. The errors of long forecasts are correlated, as a log drifts slowly.
    fn estimate_sample_size(&self) -> f32 {
        let cell_count = self.long_gap_fractions.len() as f32;
        if self.total_horizon > 0.0 { cell_count * (cell_count / self.total_horizon).powi(2) } else { self.gap_count }
    }

    /// Computes each cell's error under `weights`.
    fn compute_residuals(&self, weights: &WeightsByGapLength) -> Vec<f32> {
        let mut residuals = vec![0.0; self.long_gap_fractions.len()];
        for (errors, (short, long)) in self.errors.iter().zip(weights.short_gap.iter().zip(&weights.long_gap)) {
            for ((residual, error), fraction) in residuals.iter_mut().zip(errors).zip(&self.long_gap_fractions) {
                *residual += error * (short + fraction * (long - short));
            }
        }
        residuals
    }

    /// Computes the summed absolute error that `residuals` would have after `transfer`.
    fn compute_error_after(&self, residuals: &[f32], Transfer { gap_length, from, to, amount }: Transfer) -> f32 {
        let (intercept, slope) = match gap_length {
            GapLength::Short => (amount, -amount),
            GapLength::Long => (0.0, amount),
        };
        let cells = residuals.iter().zip(&self.long_gap_fractions).zip(self.errors[from].iter().zip(&self.errors[to]));
        cells
            .map(|((residual, fraction), (from, to))| (residual + (intercept + slope * fraction) * (to - from)).abs())
            .fold(0.0, f32::algebraic_add)
    }
}

/// Minimises the sum of the channels' log errors plus a quadratic penalty towards `prior`, over the weights of the
/// methods at `candidates`. With the logarithm, a method that is many times better wins on little evidence.
fn fit_by_coordinate_descent(
    channels: &[&MethodErrors],
    prior: &WeightsByGapLength,
    candidates: &[usize],
) -> WeightsByGapLength {
    // Long gaps have much of the error but are few, so their weights need a stronger prior.
    let sum_counts = |get_count: fn(&&MethodErrors) -> f32| 1.0 + channels.iter().map(get_count).sum::<f32>();
    let long_gap_penalty = sum_counts(|errors| errors.gap_count) / sum_counts(|errors| errors.long_gap_count);
    let compute_residuals = |weights: &WeightsByGapLength| {
        channels.iter().map(|errors| errors.compute_residuals(weights)).collect::<Vec<_>>()
    };
    // `residuals` are those before `transfer`, and `weights` are those after it.
    let compute_cost = |weights: &WeightsByGapLength, residuals: &[Vec<f32>], transfer: Transfer| {
        let compute_term = |(errors, residuals): (&&MethodErrors, &Vec<f32>)| {
            f64::from(errors.estimate_sample_size())
                * f64::from(errors.compute_error_after(residuals, transfer) + 1e-9).ln()
        };
        let penalty = compute_squared_distance(&weights.short_gap, &prior.short_gap)
            + long_gap_penalty * compute_squared_distance(&weights.long_gap, &prior.long_gap);
        channels.iter().zip(residuals).map(compute_term).sum::<f64>() + f64::from(PRIOR_GAP_COUNT * penalty)
    };

    let pairs: Vec<_> = candidates.iter().flat_map(|&from| candidates.iter().map(move |&to| (from, to))).collect();
    let (mut weights, mut residuals) = (prior.clone(), compute_residuals(prior));
    let mut min_cost =
        compute_cost(&weights, &residuals, Transfer { gap_length: GapLength::Short, from: 0, to: 0, amount: 0.0 });
    for step_size in STEP_SIZES {
        for gap_length in [GapLength::Short, GapLength::Long] {
            for &(from, to) in pairs.iter().filter(|(from, to)| from != to) {
                let mut proposal = weights.clone();
                let list = match gap_length {
                    GapLength::Short => &mut proposal.short_gap,
                    GapLength::Long => &mut proposal.long_gap,
                };
                let amount = step_size.min(list[from]);
                list[from] -= amount;
                list[to] += amount;
                if amount > 0.0
                    && let cost = compute_cost(&proposal, &residuals, Transfer { gap_length, from, to, amount })
                    && cost < min_cost
                {
                    (residuals, weights, min_cost) = (compute_residuals(&proposal), proposal, cost);
                }
            }
        }
    }
    weights
}

fn compute_squared_distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}
