//! The records of the ensemble's weights and of the backtest. Both are keyed by method, so that a new method does not
//! change the meaning of an existing file.

use std::collections::BTreeMap;

use gapweave_compute::sort::collect_map;
use serde::{Deserialize, Serialize};

use crate::{
    data::{BacktestMetrics, ByScope, Schema},
    ensemble::{Backtest, Calibration, EnsembleWeights, GapFactors, MethodReport, Quantiles, WeightsByGapLength},
    error::Result,
    models::registry::Method,
    storage::check_field,
};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScopeRecord<T> {
    interior: T,
    forecast: T,
}

impl<T> ScopeRecord<T> {
    fn encode<U>(values: &ByScope<U>, convert: impl Fn(&U) -> T) -> Self {
        Self { interior: convert(&values.interior), forecast: convert(&values.forecast) }
    }

    fn decode<U>(self, convert: impl Fn(T) -> U) -> ByScope<U> {
        ByScope { interior: convert(self.interior), forecast: convert(self.forecast) }
    }
}

/// By method and channel, the weights for a short gap and for a long gap.
pub type WeightsRecord = BTreeMap<String, Vec<ScopeRecord<[f32; 2]>>>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BacktestRecord {
    is_out_of_sample: bool,
    method_reports: BTreeMap<String, ReportRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportRecord {
    sensor_quantiles: Vec<ScopeRecord<Quantiles>>,
    gap_factors: GapFactors,
    metrics: Vec<ScopeRecord<Option<MetricsRecord>>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct MetricsRecord {
    cell_count: usize,
    mae: f64,
    interpolation_mae: f64,
    coverage: f64,
}

pub fn encode_weights(weights: &EnsembleWeights) -> WeightsRecord {
    let encode_method = |(index, method): (usize, &Method)| {
        let get_pair = |weights: &WeightsByGapLength| [weights.short_gap[index], weights.long_gap[index]];
        (method.id().into(), weights.channels.iter().map(|channel| ScopeRecord::encode(channel, get_pair)).collect())
    };
    collect_map(weights.methods.iter().enumerate().map(encode_method))
}

/// `record` must have exactly the model's `methods`.
pub fn decode_weights(record: WeightsRecord, methods: &[Method], channel_count: usize) -> Result<EnsembleWeights> {
    let columns: Vec<_> = methods.iter().filter_map(|method| record.get(method.id())).collect();
    check_field(
        columns.len() == methods.len() && record.len() == methods.len(),
        "weights",
        &record.keys(),
        "the model's methods",
    )?;
    for (id, column) in &record {
        check_field(
            column.len() == channel_count,
            &format!("weights.{id}.length"),
            &column.len(),
            &channel_count.to_string(),
        )?;
    }
    let decode_channel = |channel: usize| {
        ByScope::from_fn(|scope| {
            let pairs = columns.iter().map(|column| column[channel].decode(<(f32, f32)>::from)[scope]);
            let (short_gap, long_gap) = pairs.unzip();
            WeightsByGapLength { short_gap, long_gap }
        })
    };
    let channels: Vec<_> = (0..channel_count).map(decode_channel).collect();
    for list in channels
        .iter()
        .flat_map(|weights| [&weights.interior, &weights.forecast])
        .flat_map(|weights| [&weights.short_gap, &weights.long_gap])
    {
        let is_simplex = list.iter().all(|&weight| weight >= 0.0) && (list.iter().sum::<f32>() - 1.0).abs() < 1e-3;
        check_field(is_simplex, "weights", list, "non-negative weights that sum to 1")?;
    }
    Ok(EnsembleWeights { methods: methods.to_vec(), channels })
}

impl BacktestRecord {
    pub fn encode(backtest: &Backtest) -> Self {
        let encode_metrics = |metrics: &Option<BacktestMetrics>| {
            metrics.map(|BacktestMetrics { cell_count, mae, interpolation_mae, coverage, .. }| MetricsRecord {
                cell_count,
                mae,
                interpolation_mae,
                coverage,
            })
        };
        let encode_report = |MethodReport { calibration, metrics }: &MethodReport| ReportRecord {
            sensor_quantiles: calibration
                .sensor_quantiles
                .iter()
                .map(|quantiles| ScopeRecord::encode(quantiles, Clone::clone))
                .collect(),
            gap_factors: calibration.gap_factors,
            metrics: metrics.iter().map(|metrics| ScopeRecord::encode(metrics, encode_metrics)).collect(),
        };
        let reports =
            backtest.method_reports.iter().map(|(method, report)| (method.id().into(), encode_report(report)));
        Self { is_out_of_sample: backtest.is_out_of_sample, method_reports: collect_map(reports) }
    }

    /// There must be exactly one report for [`Method::Auto`] and for each of the model's `methods`. Without one, a
    /// method's intervals would have no width.
    pub fn decode(mut self, schema: &Schema, methods: &[Method]) -> Result<Backtest> {
        let methods: Vec<_> = methods.iter().chain([&Method::Auto]).collect();
        let is_complete = self.method_reports.len() == methods.len()
            && methods.iter().all(|method| self.method_reports.contains_key(method.id()));
        check_field(
            is_complete,
            "backtest.method_reports",
            &self.method_reports.keys(),
            "auto and the model's methods",
        )?;
        let decode_metrics = |record: Option<MetricsRecord>| {
            record.map(|MetricsRecord { cell_count, mae, interpolation_mae, coverage }| BacktestMetrics {
                cell_count,
                mae,
                interpolation_mae,
                coverage,
                source: crate::data::BacktestSource::Training,
            })
        };
        let mut method_reports = BTreeMap::new();
        for &method in methods {
            let ReportRecord { sensor_quantiles, gap_factors, metrics } =
                self.method_reports.remove(method.id()).expect("the key was checked");
            for (key, length) in [("sensor_quantiles", sensor_quantiles.len()), ("metrics", metrics.len())] {
                let path = format!("backtest.method_reports.{}.{key}.length", method.id());
                check_field(length == schema.sensors.len(), &path, &length, &schema.sensors.len().to_string())?;
            }
            let sensor_quantiles =
                sensor_quantiles.into_iter().map(|record| record.decode(|quantiles| quantiles)).collect();
            let metrics = metrics.into_iter().map(|record| record.decode(decode_metrics)).collect();
            method_reports
                .insert(method, MethodReport { calibration: Calibration { sensor_quantiles, gap_factors }, metrics });
        }
        Ok(Backtest { method_reports, is_out_of_sample: self.is_out_of_sample })
    }
}
