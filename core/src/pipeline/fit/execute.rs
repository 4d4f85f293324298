//! Executes a [`FitPlan`]: the VAR model, then the other models, then the backtest.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    data::{
        ByScope, GapScope, NetworkSummary, RawSequences, Sensor, SequenceBatch, TimeFeatureSpec, are_many_and_short,
    },
    ensemble::{
        Backtest, BacktestFold, ContextRows, CrossFittedWeights, EnsembleWeights, FoldSampler, GapHistogram, MethodSet,
        StackingOptions, evaluate_method, fit_snap_tolerances,
    },
    error::Result,
    model::{Model, ModelKind, run_state_space_methods},
    models::{
        autoregressive::train_network,
        estimator::TrainingData,
        imputer::{Capabilities, Imputer},
        registry::{Method, REGISTRY},
        state_space::train_state_space_model,
        var::{REFIT_COUNT, VarFit, VarModel},
    },
    options::TrainOptions,
    pipeline::{aligned::AlignedFrame, fit_rows::FitRows, options::FitTarget},
    runtime::{LocalBoxFuture, Stage, TaskContext},
    training::{Checkpoint, DataSplit, MaskSampler, sample_holdout, split_into_blocks},
};
use gapweave_compute::{
    Span, create_span, get_length,
    sort::{collect_map, sort_by_key},
    sum_lengths,
};

use super::{
    plan::{BacktestPlan, DataShape, FitPlan, FitRequest, LARGE_CELL_COUNT, ModelStructure},
    subsample::subsample_rows,
    transforms::select_transforms,
};

/// Without a network, a table of up to this many rows is backtested whole, by cross-validation with this many folds.
const MAX_CROSS_VALIDATED_ROW_COUNT: usize = 2000;
const CROSS_VALIDATION_FOLD_COUNT: usize = 5;
/// A longer one is backtested on this fraction of its blocks.
const BACKTEST_FRACTION: f64 = 0.25;
/// These replace [`REFIT_COUNT`]. A channel whose readings are rarely consecutive needs more, because it moves away from
/// its initial interpolation slowly.
const SPARSE_VAR_REFIT_COUNT: usize = 16;
const LARGE_VAR_REFIT_COUNT: usize = 1;
/// With fewer readings, such a channel can be neither fitted nor backtested reliably, so linear interpolation gets a
/// minimum weight. It rises to this maximum as the readings get fewer.
const SUFFICIENT_SPARSE_READING_COUNT: f32 = 100.0;
const MAX_SPARSE_INTERPOLATION_WEIGHT: f32 = 0.75;

pub struct Fit {
    pub model: Model,
    pub networks: Vec<NetworkSummary>,
    pub rows: FitRows,
}

/// Fits a model on `aligned`. The `validation` sequences, if there are any, replace the holdout.
pub fn fit_model<'a>(
    aligned: &'a AlignedFrame<'a>,
    validation: Option<&'a RawSequences>,
    target: FitTarget,
    options: &'a TrainOptions,
    checkpoint: &'a mut Checkpoint<'_>,
    context: &'a mut TaskContext<'_>,
) -> LocalBoxFuture<'a, Result<Fit>> {
    Box::pin(async move {
        let request = FitRequest { options, effort: context.effort, target };
        let (mut schema, season_length) = (aligned.schema.clone(), TimeFeatureSpec::get_season_length(&aligned.grid));
        let row_budget = request.resolve_row_budget(schema.sensors.len());
        let fitted = subsample_rows(&aligned.readings, &aligned.grid.sequences, row_budget);
        let mut raw = aligned.select(&fitted);
        context.begin_stage(Stage::VAR)?;
        select_transforms(&mut schema.sensors, &raw, season_length, &mut context.rng);
        context.check_cancellation()?;
        let input_sequences = raw.sequences.clone();
        validation.iter().for_each(|validation| raw.append(validation));
        let batch = raw.standardize(&schema.sensors);
        let plan = request.resolve_plan(measure_shape(aligned, &batch, &input_sequences));

        let mut imputed = batch.interpolate_linear();
        let var = matches!(plan.structure, ModelStructure::Ensemble(_))
            .then(|| Arc::new(fit_var(&batch, &input_sequences, season_length, &mut imputed, &mut context.rng)));
        let blocks = split_into_blocks(&batch, &input_sequences, plan.keeps_sequences_whole);
        let validation_blocks = match validation {
            Some(_) => split_into_blocks(&batch, &batch.sequences[input_sequences.len()..], plan.keeps_sequences_whole),
            None => sample_holdout(&blocks, plan.holdout_fraction, &mut context.rng),
        };
        let data = TrainingData {
            options,
            sensors: &schema.sensors.clone(),
            batch: &batch,
            input_sequences: &input_sequences,
            week_length: TimeFeatureSpec::get_week_length(&aligned.grid),
            imputed: &imputed,
            row_model: None,
            split: &DataSplit::new(&batch, &blocks, validation_blocks),
            mask_sampler: &MaskSampler::from_observed_gaps(&raw, plan.observed_gap_fraction),
            keeps_sequences_whole: plan.keeps_sequences_whole,
            is_reusable: target == FitTarget::SavedModel,
            needs_density: !matches!(target, FitTarget::Fill(_)),
        };

        let FitPlan { structure, backtest: plan, .. } = plan;
        let cycles = (0..aligned.readings.len()).map(|index| aligned.detect_counter_cycle(index)).collect();
        let backtester = Backtester { cycles, data: &data, raw: &raw, blocks: &blocks, plan };
        let (kind, summaries) = match (structure, var) {
            (ModelStructure::Ensemble(methods), Some(var)) => {
                let (methods, summaries) = fit_methods(&methods, var, &data, checkpoint, context).await?;
                (
                    backtester.test_ensemble(methods, !summaries.is_empty(), &mut schema.sensors, context).await?,
                    summaries,
                )
            }
            (ModelStructure::StateSpace, _) => {
                let (model, summary) = train_state_space_model(&data, checkpoint, context).await?;
                let mut folds = vec![];
                for blocks in backtester.select_holdouts(true, context)? {
                    let predict = async |masked: &RawSequences, _, context: &mut TaskContext| {
                        Ok(run_state_space_methods(&model, masked, data.sensors, false, context).await?.0)
                    };
                    folds.extend(
                        backtester
                            .fold_sampler()
                            .run_folds(&blocks, ContextRows::WITHOUT_LAGS, context, predict)
                            .await?,
                    );
                }
                let backtest = backtester.build_reports(&folds, None, true, &mut schema.sensors);
                (ModelKind::StateSpace { model, backtest }, vec![summary])
            }
            _ => {
                let (network, summary) = train_network(&data, None, checkpoint, context).await?;
                (ModelKind::Autoregressive(network), vec![summary])
            }
        };
        let to_slots = |rows: &Span| {
            let index = crate::data::find_span_index(&input_sequences, rows.start);
            create_span(fitted[index].start + rows.start - input_sequences[index].start, get_length(*rows))
        };
        let mut trained: Vec<_> = data.split.training.iter().filter(|_| !summaries.is_empty()).map(to_slots).collect();
        sort_by_key(&mut trained, |slots| slots.start);
        Ok(Fit { model: Model { schema, kind }, networks: summaries, rows: FitRows { fitted, trained } })
    })
}

fn measure_shape(aligned: &AlignedFrame, batch: &SequenceBatch, input_sequences: &[Span]) -> DataShape {
    let ends_in_blank_row = |rows: &Span| aligned.readings.iter().all(|readings| readings[rows.end - 1].is_nan());
    DataShape {
        row_count: batch.row_count(),
        channel_count: batch.channel_count,
        observed_row_count: sum_lengths(&split_into_blocks(batch, input_sequences, false)),
        full_row_count: aligned.grid.slots.len(),
        sequence_count: input_sequences.len(),
        are_many_and_short: are_many_and_short(input_sequences),
        has_forecast_rows: aligned.grid.sequences.iter().any(ends_in_blank_row),
    }
}

fn compute_min_interpolation_weight(batch: &SequenceBatch, channel: usize) -> f32 {
    batch.count_sparse_readings(channel).map_or(0.0, |count| {
        MAX_SPARSE_INTERPOLATION_WEIGHT * (1.0 - count as f32 / SUFFICIENT_SPARSE_READING_COUNT).max(0.0)
    })
}

/// Fits the VAR model on `input_sequences`, and replaces the gaps of `imputed` with a sample of its posterior.
fn fit_var(
    batch: &SequenceBatch,
    input_sequences: &[Span],
    season_length: Option<usize>,
    imputed: &mut [f32],
    rng: &mut fastrand::Rng,
) -> VarModel {
    let input = batch.select(input_sequences);
    let is_sparse = |channel| input.count_sparse_readings(channel).is_some();
    let is_large = input.values.len() > LARGE_CELL_COUNT;
    let refit_count = if (0..input.channel_count).any(is_sparse) {
        SPARSE_VAR_REFIT_COUNT
    } else if is_large {
        LARGE_VAR_REFIT_COUNT
    } else {
        REFIT_COUNT
    };
    let VarFit { model, imputed: input_imputed } = VarModel::fit(&input, season_length, refit_count, rng);
    let has_validation_table = batch.sequences.len() > input_sequences.len();
    if has_validation_table {
        model.sample_posterior(batch, imputed, rng);
    }
    imputed[..input_imputed.len()].copy_from_slice(&input_imputed);
    model
}

async fn fit_methods(
    methods: &[Method],
    var: Arc<VarModel>,
    data: &TrainingData<'_>,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<(MethodSet, Vec<NetworkSummary>)> {
    let (mut imputers, mut summaries) = (BTreeMap::<_, Arc<dyn Imputer>>::new(), vec![]);
    for (method, spec) in REGISTRY.iter().filter(|(method, _)| methods.contains(method)) {
        context.check_cancellation()?;
        let row_model = imputers.values().find_map(|imputer| imputer.as_row_model());
        let fitted = spec.estimator.fit(&TrainingData { row_model, ..*data }, &var, checkpoint, context).await?;
        imputers.insert(*method, fitted.imputer);
        summaries.extend(fitted.summary);
    }
    Ok((MethodSet { var, imputers }, summaries))
}

struct Backtester<'a> {
    data: &'a TrainingData<'a>,
    raw: &'a RawSequences,
    /// The blocks of the input table that can be held out.
    blocks: &'a [Span],
    cycles: Vec<crate::data::CounterCycle>,
    plan: BacktestPlan,
}

impl Backtester<'_> {
    /// Fits the ensemble's weights, the calibration, and the snap tolerances of `sensors`.
    async fn test_ensemble(
        &self,
        methods: MethodSet,
        has_networks: bool,
        sensors: &mut [Sensor],
        context: &mut TaskContext<'_>,
    ) -> Result<ModelKind> {
        let TrainingData { batch, imputed, .. } = *self.data;
        let mut folds = vec![];
        for blocks in self.select_holdouts(has_networks, context)? {
            let mut without_holdout = batch.clone();
            blocks.iter().for_each(|&rows| without_holdout.values[batch.cell_range(rows)].fill(f32::NAN));
            let refitted = methods.refit(&without_holdout, imputed);
            let predict = async |masked: &RawSequences, fold_scope: GapScope, context: &mut TaskContext| {
                let select_scopes = |method: Method, capabilities: Capabilities| {
                    let is_used =
                        capabilities.ensemble_scopes[fold_scope] || self.plan.reported_methods.contains(&method);
                    ByScope::from_fn(|scope| scope == fold_scope && is_used)
                };
                refitted.run(masked, self.data.sensors, select_scopes, None, context).await
            };
            folds.extend(
                self.fold_sampler().run_folds(&blocks, ContextRows::for_methods(&methods), context, predict).await?,
            );
        }
        let weights = self.plan.reported_methods.contains(&Method::Auto).then(|| {
            let options = StackingOptions {
                row_count: batch.row_count(),
                min_interpolation_weights: (0..batch.channel_count)
                    .map(|channel| compute_min_interpolation_weight(batch, channel))
                    .collect(),
                has_forecast_folds: self.plan.scopes.contains(&GapScope::Forecast),
                prefers_low_latency: self.plan.prefers_low_latency,
            };
            CrossFittedWeights::fit(&folds, sensors, &methods, &options)
        });
        let backtest = self.build_reports(&folds, weights.as_ref(), has_networks, sensors);
        let weights = weights.map_or_else(
            || EnsembleWeights::from_single_method(Method::Var, batch.channel_count),
            |weights| weights.all_blocks,
        );
        Ok(ModelKind::Ensemble { methods, weights, backtest })
    }

    /// Starts the backtest, and returns the blocks that each fold holds out. There are none without reported methods.
    fn select_holdouts(&self, has_networks: bool, context: &mut TaskContext) -> Result<Vec<Vec<Span>>> {
        if self.plan.reported_methods.is_empty() {
            return Ok(vec![]);
        }
        context.begin_stage(Stage::BACKTEST)?;
        Ok(if has_networks && !self.data.split.validation.is_empty() {
            vec![self.data.split.validation.clone()]
        } else if self.data.batch.row_count() <= MAX_CROSS_VALIDATED_ROW_COUNT {
            let select_fold =
                |index| self.blocks.iter().copied().skip(index).step_by(CROSS_VALIDATION_FOLD_COUNT).collect();
            (0..CROSS_VALIDATION_FOLD_COUNT).map(select_fold).collect()
        } else {
            vec![sample_holdout(self.blocks, BACKTEST_FRACTION, &mut context.rng)]
        })
    }

    fn fold_sampler(&self) -> FoldSampler<'_> {
        let TrainingData { sensors, batch, mask_sampler, .. } = *self.data;
        FoldSampler { sensors, raw: self.raw, cycles: &self.cycles, batch, mask_sampler, scopes: self.plan.scopes }
    }

    /// Fits the snap tolerances of `sensors`, and then calibrates each reported method.
    fn build_reports(
        &self,
        folds: &[BacktestFold],
        weights: Option<&CrossFittedWeights>,
        has_networks: bool,
        sensors: &mut [Sensor],
    ) -> Backtest {
        let is_out_of_sample = !has_networks || !self.data.split.validation.is_empty();
        let methods = &self.plan.reported_methods;
        let Some(&main_method) = methods.first() else {
            return Backtest { method_reports: BTreeMap::new(), is_out_of_sample };
        };
        fit_snap_tolerances(folds, sensors, main_method, weights);
        let target_gaps = if self.plan.matches_observed_gaps {
            GapHistogram::from_batch(self.data.batch, sensors)
        } else {
            vec![GapHistogram::default(); sensors.len()]
        };
        let reports =
            methods.iter().map(|&method| (method, evaluate_method(folds, sensors, method, weights, &target_gaps)));
        Backtest { method_reports: collect_map(reports), is_out_of_sample }
    }
}
