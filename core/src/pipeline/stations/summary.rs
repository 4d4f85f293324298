//! Combines the stations' summaries of one column.

use crate::data::{BacktestMetrics, BacktestSource, ColumnSummary, MethodWeight};

/// Sets the fields of `summary` that describe the model to their means over the filled cells of `stations`.
pub fn merge_summaries(stations: &[&ColumnSummary], summary: &mut ColumnSummary) {
    summary.rejected_count = stations.iter().map(|station| station.rejected_count).sum();
    summary.skip_reason = stations[0].skip_reason;
    if stations.iter().all(|station| station.kind == stations[0].kind) {
        summary.kind.clone_from(&stations[0].kind);
    }
    let filled_count: usize = stations.iter().map(|station| station.filled_count).sum();
    let only_station = stations.iter().find(|station| station.filled_count == filled_count);
    summary.filled_total = only_station.and_then(|station| station.filled_total);
    for station in stations.iter().filter(|station| station.filled_count > 0) {
        for MethodWeight { method, weight } in &station.methods {
            let weight = weight * station.filled_count as f64 / filled_count as f64;
            match summary.methods.iter_mut().find(|entry| entry.method == *method) {
                Some(entry) => entry.weight += weight,
                None => summary.methods.push(MethodWeight { method: method.clone(), weight }),
            }
        }
    }
    summary.methods.iter_mut().for_each(|entry| entry.weight = (1e3 * entry.weight).round() / 1e3);

    let tested = stations.iter().filter(|station| filled_count == 0 || station.filled_count > 0);
    let tested: Vec<_> =
        tested.filter_map(|station| Some((station.backtest?, station.filled_count.max(1) as f64))).collect();
    let compute_mean = |select: fn(&BacktestMetrics) -> f64| {
        tested.iter().map(|(metrics, weight)| select(metrics) * weight).sum::<f64>()
            / tested.iter().map(|(_, weight)| weight).sum::<f64>()
    };
    let is_extrapolated = tested.iter().any(|(metrics, _)| metrics.source == BacktestSource::Extrapolated);
    summary.backtest = tested.first().map(|(first, _)| BacktestMetrics {
        cell_count: tested.iter().map(|(metrics, _)| metrics.cell_count).sum(),
        mae: compute_mean(|metrics| metrics.mae),
        interpolation_mae: compute_mean(|metrics| metrics.interpolation_mae),
        coverage: compute_mean(|metrics| metrics.coverage),
        source: if is_extrapolated { BacktestSource::Extrapolated } else { first.source },
    });
}
