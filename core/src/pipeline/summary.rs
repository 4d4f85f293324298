//! Builds a task's summary.

use crate::{
    data::{BacktestMetrics, BacktestSource, ColumnSummary, SamplingSummary, SkipReason, Summary},
    model::Model,
    models::registry::Method,
};
use gapweave_compute::DeviceInfo;

use super::aligned::AlignedFrame;

/// Summarises `aligned`, with nothing filled yet.
pub fn create_summary(aligned: &AlignedFrame, device: DeviceInfo) -> Summary {
    let summarize_column = |(index, column): (usize, _)| {
        let rejected_count = Vec::len(&aligned.rejections[index]);
        let summary = ColumnSummary { rejected_count, ..ColumnSummary::from_column(column, &aligned.grid) };
        match aligned.find_sensor(index) {
            Some(sensor) => ColumnSummary { kind: aligned.schema.sensors[sensor].describe(), ..summary },
            None if summary.reading_count == 0 => ColumnSummary { skip_reason: Some(SkipReason::NoReading), ..summary },
            None => ColumnSummary { skip_reason: Some(SkipReason::NotInModel), ..summary },
        }
    };
    let unobserved = aligned.schema.sensors.iter().zip(&aligned.column_indices).filter(|(_, index)| index.is_none());
    Summary {
        device,
        sampling: SamplingSummary::from_grid(&aligned.grid),
        inserted_row_count: 0,
        columns: aligned.frame.columns.iter().enumerate().map(summarize_column).collect(),
        unobserved_columns: unobserved.map(|(sensor, _)| sensor.name.clone()).collect(),
        networks: vec![],
        is_out_of_sample: true,
        log_likelihood: None,
        elbo: None,
    }
}

/// Adds each sensor's backtest metrics in interior gaps, for a `model` that was just trained on `aligned`.
#[cfg(feature = "train")]
pub fn add_training_metrics(summary: &mut Summary, aligned: &AlignedFrame, model: &Model) {
    summary.is_out_of_sample = model.backtest().is_none_or(|backtest| backtest.is_out_of_sample);
    let Some(report) = model.get_report(Method::Auto) else { return };
    for (column_index, metrics) in aligned.column_indices.iter().zip(&report.metrics) {
        if let Some(column_index) = *column_index {
            summary.columns[column_index].backtest =
                metrics.interior.map(|metrics| BacktestMetrics { source: BacktestSource::Table, ..metrics });
        }
    }
}
