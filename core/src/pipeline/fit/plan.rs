//! Every decision about what to fit and how to test it, as pure functions of the options and of the data's size.

use crate::{
    data::{GapScope, is_narrow_table},
    models::{
        estimator::Requirements,
        registry::{Method, REGISTRY},
    },
    options::{Effort, TrainOptions},
    pipeline::options::FitTarget,
};

/// With fewer rows, a network only adds noise to the VAR model.
const MIN_NETWORK_ROW_COUNT: usize = 400;
/// With fewer sequences, none can be held out whole.
const MIN_WHOLE_SEQUENCE_COUNT: usize = 5;
/// The row budget of even the widest table.
const MIN_ROW_BUDGET: usize = 2000;
/// A neural state-space model's epochs shrink as its rows grow, so its budget limits only memory.
const STATE_SPACE_CELL_BUDGET: usize = 32_000_000;

/// A table with more channels has a network that all channels share, which gains from more cells.
const MAX_NARROW_CHANNEL_COUNT: usize = 64;
/// A fit on more cells has fewer iterations of expectation-maximisation, and no iterative method.
pub const LARGE_CELL_COUNT: usize = 1_500_000;
/// The backtest of a large fit needs no more cells than this.
const MAX_HOLDOUT_CELL_COUNT: f64 = 400_000.0;

/// What the user asks for.
#[derive(Clone, Copy)]
pub struct FitRequest<'a> {
    pub options: &'a TrainOptions,
    pub effort: Effort,
    pub target: FitTarget,
}

/// The size of the data, after subsampling to the row budget.
#[derive(Clone, Copy)]
pub struct DataShape {
    /// The number of rows, including those of a validation table.
    pub row_count: usize,
    pub channel_count: usize,
    /// The number of the input's rows that are in a block with a reading.
    pub observed_row_count: usize,
    /// The number of the input's rows before subsampling.
    pub full_row_count: usize,
    pub sequence_count: usize,
    pub are_many_and_short: bool,
    /// Whether some sequence ends in a row with no reading.
    pub has_forecast_rows: bool,
}

#[derive(Debug, PartialEq)]
pub struct FitPlan {
    pub structure: ModelStructure,
    /// Whether the holdout consists of whole sequences instead of blocks.
    pub keeps_sequences_whole: bool,
    pub holdout_fraction: f64,
    /// The maximum fraction of the masked cells that imitate the table's own gaps.
    pub observed_gap_fraction: f64,
    pub backtest: BacktestPlan,
}

#[derive(Debug, PartialEq)]
pub enum ModelStructure {
    /// With these methods.
    Ensemble(Vec<Method>),
    Autoregressive,
    StateSpace,
}

#[derive(Debug, PartialEq)]
pub struct BacktestPlan {
    /// The methods to calibrate; the snap tolerances are fitted for the first. With none, there is no backtest.
    pub reported_methods: Vec<Method>,
    pub scopes: &'static [GapScope],
    /// Whether the metrics are reweighted to the table's own gaps.
    pub matches_observed_gaps: bool,
    /// Whether the model will fill many more rows than it was fitted on, so that slow methods must justify their cost.
    pub prefers_low_latency: bool,
}

impl FitRequest<'_> {
    /// Returns the maximum number of rows to fit on.
    pub fn resolve_row_budget(self, sensor_count: usize) -> usize {
        if self.options.is_standalone_autoregressive() || self.options.epochs.is_some() {
            return usize::MAX;
        }
        if self.options.family.is_neural_state_space() {
            return STATE_SPACE_CELL_BUDGET / sensor_count.max(32);
        }
        let (max_rows, max_cells) = match (self.effort, sensor_count > MAX_NARROW_CHANNEL_COUNT) {
            (Effort::Thorough, true) => (200_000, 16_000_000),
            (Effort::Thorough, false) => (200_000, 4_000_000),
            (Effort::Default, true) if self.target != FitTarget::Score => (60_000, 8_000_000),
            _ => (60_000, 1_000_000),
        };
        (max_cells / sensor_count).clamp(MIN_ROW_BUDGET, max_rows)
    }

    pub fn resolve_plan(self, shape: DataShape) -> FitPlan {
        let Self { options, effort, target } = self;
        let is_saved = target == FitTarget::SavedModel;
        let forecasts = is_saved || shape.has_forecast_rows;
        let structure = if options.family.is_state_space() {
            ModelStructure::StateSpace
        } else if options.is_standalone_autoregressive() {
            ModelStructure::Autoregressive
        } else {
            ModelStructure::Ensemble(self.select_methods(shape, forecasts))
        };
        // Dong et al. (2023) have only sets of sequences. A single log is split into blocks, so that it has a holdout.
        let prefers_whole_sequences = match structure {
            ModelStructure::Ensemble(_) => false,
            ModelStructure::Autoregressive => true,
            ModelStructure::StateSpace => shape.are_many_and_short,
        };
        let default_holdout = match shape.row_count {
            row_count if structure == ModelStructure::Autoregressive || row_count <= 1000 => 0.2,
            8000.. if effort == Effort::Thorough => 0.05,
            row_count => 0.1_f64.min(MAX_HOLDOUT_CELL_COUNT / (row_count * shape.channel_count) as f64),
        };
        let reported_methods = match (target, &structure) {
            (FitTarget::Score, _) | (_, ModelStructure::Autoregressive) => vec![],
            (FitTarget::Fill(method), _) => vec![method],
            (FitTarget::SavedModel, ModelStructure::Ensemble(methods)) => [&[Method::Auto], &methods[..]].concat(),
            (FitTarget::SavedModel, ModelStructure::StateSpace) => vec![Method::Auto, Method::Interpolation],
        };
        FitPlan {
            structure,
            keeps_sequences_whole: prefers_whole_sequences && shape.sequence_count >= MIN_WHOLE_SEQUENCE_COUNT,
            holdout_fraction: options.holdout.unwrap_or(default_holdout),
            observed_gap_fraction: if is_saved { 0.5 } else { 0.75 },
            backtest: BacktestPlan {
                reported_methods,
                scopes: if forecasts { &GapScope::ALL } else { &[GapScope::Interior] },
                matches_observed_gaps: !is_saved,
                prefers_low_latency: effort != Effort::Thorough
                    && (is_saved || shape.full_row_count > 2 * shape.row_count),
            },
        }
    }

    fn select_methods(self, shape: DataShape, forecasts: bool) -> Vec<Method> {
        let uses_ensemble = matches!(self.target, FitTarget::SavedModel | FitTarget::Fill(Method::Auto));
        let is_thorough = self.effort == Effort::Thorough;
        let is_narrow_table = is_narrow_table(shape.observed_row_count, shape.channel_count);
        let requirements = Requirements {
            forecasts,
            density: !matches!(self.target, FitTarget::Fill(_)),
            ensemble_networks: uses_ensemble
                && self.effort != Effort::Fast
                && shape.observed_row_count >= MIN_NETWORK_ROW_COUNT,
            is_reusable: self.target == FitTarget::SavedModel,
            is_thorough,
            is_narrow_table,
            allows_iterative: shape.row_count * shape.channel_count <= LARGE_CELL_COUNT
                || is_thorough && is_narrow_table,
        };
        let needed = REGISTRY
            .iter()
            .filter(|(method, spec)| self.target == FitTarget::Fill(*method) || spec.estimator.is_needed(requirements));
        needed.map(|&(method, _)| method).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: DataShape = DataShape {
        row_count: 5000,
        channel_count: 10,
        observed_row_count: 5000,
        full_row_count: 5000,
        sequence_count: 1,
        are_many_and_short: false,
        has_forecast_rows: false,
    };

    /// Lists which of the seasonal autoregression, the autoregressive network, the bidirectional GRU and the graph
    /// network are fitted.
    fn list_optional_methods(target: FitTarget, effort: Effort, shape: DataShape) -> [bool; 4] {
        let plan = FitRequest { options: &TrainOptions::default(), effort, target }.resolve_plan(shape);
        let ModelStructure::Ensemble(methods) = plan.structure else { panic!("the default model is an ensemble") };
        assert!(methods.contains(&Method::Interpolation) && methods.contains(&Method::Var));
        [Method::SeasonalAr, Method::Map, Method::BiGru, Method::GraphNetwork].map(|method| methods.contains(&method))
    }

    #[test]
    fn only_the_methods_that_a_task_needs_are_fitted() {
        let short_log = DataShape { observed_row_count: MIN_NETWORK_ROW_COUNT - 1, ..LOG };
        let with_forecast = DataShape { has_forecast_rows: true, ..LOG };
        let network = DataShape { row_count: 30_000, channel_count: 200, ..LOG };
        for (target, effort, shape, expected) in [
            (FitTarget::Fill(Method::Auto), Effort::Default, network, [false, false, false, true]),
            (FitTarget::Fill(Method::Auto), Effort::Thorough, network, [false, false, false, true]),
            (FitTarget::Fill(Method::Auto), Effort::Thorough, LOG, [false, true, true, true]),
            (FitTarget::SavedModel, Effort::Default, network, [true, true, true, true]),
            (FitTarget::SavedModel, Effort::Default, LOG, [true, true, true, false]),
            (FitTarget::SavedModel, Effort::Fast, LOG, [true, true, false, false]),
            (FitTarget::Score, Effort::Default, LOG, [false, true, false, false]),
            (FitTarget::Fill(Method::Auto), Effort::Default, LOG, [false, true, true, false]),
            (FitTarget::Fill(Method::Auto), Effort::Default, short_log, [false, false, false, false]),
            (FitTarget::Fill(Method::Auto), Effort::Fast, with_forecast, [true, false, false, false]),
            (FitTarget::Fill(Method::BiGru), Effort::Fast, short_log, [false, false, true, false]),
        ] {
            assert_eq!(list_optional_methods(target, effort, shape), expected, "{target:?}, {effort:?}");
        }
    }
}
