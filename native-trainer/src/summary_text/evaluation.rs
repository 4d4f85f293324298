//! The result of `trainer evaluate`.

use gapweave_core::{Evaluation, Metrics, ModelResult};

use super::text::{format_number, format_table, join_with_commas, sanitize_name};

pub fn format_evaluation(Evaluation { series_count, columns, results }: &Evaluation) -> String {
    let column_names = join_with_commas(columns.iter().map(|name| sanitize_name(name)));
    let log_likelihood_rows =
        results.iter().filter_map(|result| Some([sanitize_name(&result.name), format_number(result.log_likelihood?)]));
    [
        format!("Tested on {series_count} series or windows of {column_names}, standardised."),
        "Higher is better for MREC and the log-likelihood.\n".into(),
        format_metrics_table("Trajectory", results, |result| &result.trajectory),
        format_metrics_table("Completion", results, |result| &result.completion),
        format_table(["Log-likelihood", "nats per row"], log_likelihood_rows),
    ]
    .join("\n")
}

fn format_metrics_table(title: &str, results: &[ModelResult], get_metrics: fn(&ModelResult) -> &Metrics) -> String {
    let format_row = |result: &ModelResult| {
        let &Metrics { mae, mape, mdae, mrec, .. } = get_metrics(result);
        [sanitize_name(&result.name), format_number(mae), format_number(mape), format_number(mdae), format_number(mrec)]
    };
    format_table([title, "MAE", "MAPE", "MdAE", "MREC"], results.iter().map(format_row))
}
