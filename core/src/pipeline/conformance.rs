//! The contract of [`Imputer`], checked for every method in the registry. A new method needs no change here.

use std::sync::{Arc, LazyLock};

use gapweave_compute::create_span;
use pollster::block_on;

use super::aligned::AlignedFrame;
use crate::{
    data::{ByScope, Column, Frame, GapScope, NANOS_PER_UNIT, RawSequences, TimeKind, TimeValue},
    ensemble::{MethodOutputs, MethodSet},
    math::sample_normal,
    model::{Model, ModelKind},
    models::{
        imputer::Imputer,
        registry::{Method, REGISTRY},
    },
    options::{Effort, RunOptions, TrainOptions},
    runtime::TaskContext,
    storage::TensorStore,
};

const ROW_COUNT: usize = 720;
const FORECAST_ROW_COUNT: usize = 3;

/// Three hourly sensors that share an AR(1) process and a daily cycle.
static FRAME: LazyLock<Frame> = LazyLock::new(|| {
    let (mut rng, mut state) = (fastrand::Rng::with_seed(0), 0.0);
    let mut columns = vec![vec![]; 3];
    for row in 0..ROW_COUNT {
        state = 0.9 * state + sample_normal(&mut rng);
        for (index, column) in columns.iter_mut().enumerate() {
            let cycle = 3.0 * (std::f64::consts::TAU * row as f64 / 24.0 + index as f64).sin();
            column.push(state + cycle + 0.3 * sample_normal(&mut rng));
        }
    }
    Frame {
        local_time: Default::default(),
        time_kind: TimeKind::Timestamps,
        times: (0..ROW_COUNT as TimeValue).map(|row| row * 3600 * NANOS_PER_UNIT).collect(),
        series: vec![],
        columns: columns
            .into_iter()
            .enumerate()
            .map(|(index, values)| Column::new(format!("c{index}"), values))
            .collect(),
        step: None,
    }
});

static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let options = TrainOptions { epochs: Some(4), ..TrainOptions::default() };
    Model::fit(&FRAME, &options, &RunOptions { effort: Effort::Thorough, ..RunOptions::default() }).unwrap().0
});

fn get_methods() -> &'static MethodSet {
    let ModelKind::Ensemble { methods, .. } = &MODEL.kind else { panic!("the default model is an ensemble") };
    methods
}

/// Yields each registered method with its fitted imputer. A saved thorough model must have them all.
fn iter_imputers() -> impl Iterator<Item = (Method, &'static Arc<dyn Imputer>)> {
    REGISTRY.iter().map(|(method, _)| (*method, &get_methods().imputers[method]))
}

/// Returns two sequences of the frame, complete and with interior gaps and forecast rows.
fn create_sequences() -> (RawSequences, RawSequences) {
    let aligned =
        AlignedFrame::align_to_schema(&FRAME, MODEL.schema.build_grid(&FRAME).unwrap(), &MODEL.schema, &[], true);
    let truth = aligned.unwrap().select(&[create_span(0, 300), create_span(400, 300)]);
    let (mut masked, mut rng) = (truth.clone(), fastrand::Rng::with_seed(1));
    for column in &mut masked.columns {
        column.iter_mut().filter(|_| rng.f32() < 0.1).for_each(|value| *value = f64::NAN);
        truth.sequences.iter().for_each(|rows| column[rows.end - FORECAST_ROW_COUNT..rows.end].fill(f64::NAN));
    }
    (truth, masked)
}

fn run_method(method: Method, raw: &RawSequences, seed: u64) -> MethodOutputs {
    let select_scopes = |other, _| ByScope::from_fn(|_| other == method);
    let run = RunOptions { seed, ..RunOptions::default() };
    block_on(TaskContext::run(&run, &mut |_| {}, async |context| {
        get_methods().run(raw, &MODEL.schema.sensors, select_scopes, None, context).await
    }))
    .unwrap()
}

#[test]
fn ids_are_unique() {
    let ids: std::collections::BTreeSet<_> = REGISTRY.iter().map(|(method, _)| method.id()).collect();
    assert!(ids.len() == REGISTRY.len() && !ids.contains(Method::Auto.id()));
}

#[test]
fn outputs_are_finite_and_beat_the_mean() {
    let (truth, masked) = create_sequences();
    let truth = truth.standardize(&MODEL.schema.sensors).values;
    for (method, imputer) in iter_imputers() {
        let (outputs, capabilities) = (run_method(method, &masked, 0), imputer.capabilities());
        let output = &outputs.by_method[&method];
        assert!(
            output.values.len() == truth.len() && output.values.iter().all(|value| value.is_finite()),
            "{method:?}"
        );
        assert_eq!(output.scales.is_some(), capabilities.predicts_scales, "{method:?}");
        for scope in GapScope::ALL.into_iter().filter(|&scope| scope == GapScope::Interior || capabilities.can_forecast)
        {
            let is_in_scope =
                |&cell: &usize| outputs.gap_classes[cell].length > 0 && outputs.gap_classes[cell].get_scope() == scope;
            let cells = (0..truth.len()).filter(is_in_scope);
            let error: f32 = cells.clone().map(|cell| (output.values[cell] - truth[cell]).abs()).sum();
            let error_of_mean: f32 = cells.clone().map(|cell| truth[cell].abs()).sum();
            let max_ratio = if scope == GapScope::Interior { 0.5 } else { 1.0 };
            assert!(error < max_ratio * error_of_mean, "{method:?}, {scope:?}: {error} and {error_of_mean}");
            if let Some(scales) = output.scales.as_ref().filter(|_| scope == GapScope::Interior) {
                assert!(cells.map(|cell| scales[cell]).all(|scale| scale > 0.0 && scale.is_finite()), "{method:?}");
            }
        }
    }
}

#[test]
fn outputs_depend_on_neither_the_seed_nor_other_sequences() {
    let (_, masked) = create_sequences();
    for (method, _) in iter_imputers() {
        let together = run_method(method, &masked, 0);
        assert_eq!(together.get_values(method), run_method(method, &masked, 1).get_values(method), "{method:?}");
        let alone = run_method(method, &masked.select(&masked.sequences[..1]), 0);
        for (cell, (actual, expected)) in alone.get_values(method).iter().zip(together.get_values(method)).enumerate() {
            // The VAR solver's stopping rule is shared by the sequences of a batch.
            assert!((actual - expected).abs() < 5e-3, "{method:?}, cell {cell}: expected {expected}, got {actual}");
        }
    }
}

#[test]
fn sequences_of_one_row_or_with_no_reading_give_finite_values() {
    let (truth, _) = create_sequences();
    let mut raw = truth.select(&[create_span(0, 1), create_span(1, 1), create_span(10, 30), create_span(50, 30)]);
    raw.columns[0][0] = f64::NAN;
    raw.columns.iter_mut().for_each(|column| column[1..32].fill(f64::NAN));
    raw.columns[1][32..].fill(f64::NAN);
    for (method, _) in iter_imputers() {
        assert!(
            run_method(method, &raw, 0).by_method[&method].values.iter().all(|value| value.is_finite()),
            "{method:?}"
        );
    }
}

#[test]
fn a_saved_method_loads_as_an_equal_one_and_uses_all_its_tensors() {
    for ((method, imputer), (_, spec)) in iter_imputers().zip(REGISTRY) {
        let mut tensors = TensorStore::default();
        let record = imputer.save(&mut tensors);
        assert!(tensors.iter().all(|(name, _)| name.starts_with(&format!("{}.", spec.id))), "{method:?}");
        let loaded = (spec.load)(record.clone(), &MODEL.schema, &mut tensors).unwrap();
        assert!(*loaded == **imputer && tensors.check_all_used().is_ok(), "{method:?}");

        let mut with_unknown_key = imputer.save(&mut tensors);
        with_unknown_key["unknown"] = 1.into();
        assert!((spec.load)(with_unknown_key, &MODEL.schema, &mut tensors).is_err(), "{method:?}");
    }
}
