//! The per-column results of a task.

use gapweave_core::{BacktestSource, ColumnSummary, FilledTotal, SkipReason, Summary};

use super::text::{format_number, format_table, join_with_commas, quote_name, sanitize_name};

/// The totals of at most this many columns are spelled out.
const MAX_TOTAL_NOTE_COUNT: usize = 3;

type ColumnPredicate<'a> = dyn Fn(&ColumnSummary) -> bool + 'a;

pub fn format_column_table(summary: &Summary) -> String {
    let headings = ["column", "kind", "filled", "longest gap", "MAE", "interpolation MAE", "90% coverage"];
    let rows = summary.columns.iter().filter(|column| column.skip_reason.is_none()).map(format_column_row);
    let legend = if summary.columns.iter().all(|column| column.backtest.is_none()) {
        ""
    } else if summary.is_out_of_sample {
        "MAE is the mean absolute error on masked readings, in each column's units.\n"
    } else {
        "MAE is in-sample: the networks trained on the masked readings, so it is biased low.\n"
    };
    format_table(headings, rows) + legend
}

fn format_column_row(column: &ColumnSummary) -> [String; 7] {
    let tested = column.backtest.filter(|metrics| metrics.cell_count > 0);
    [
        sanitize_name(&column.name),
        column.kind.clone(),
        column.filled_count.to_string(),
        column.max_gap_length.to_string(),
        column.backtest.map_or_default(|metrics| format_number(metrics.mae)),
        tested.map_or_default(|metrics| format_number(metrics.interpolation_mae)),
        tested.map_or_default(|metrics| format!("{:.0}%", 100.0 * metrics.coverage)),
    ]
}

/// Lists what the table of figures does not show, such as skipped columns and rejected readings.
pub fn format_column_notes(summary: &Summary) -> String {
    let mut notes = String::new();
    for (reason, description) in [
        (SkipReason::NoReading, "no readings"),
        (SkipReason::NotInModel, "not in the model"),
        (SkipReason::Correlated, "highly correlated with another column"),
    ] {
        let skipped_columns = summary.columns.iter().filter(|column| column.skip_reason == Some(reason));
        let names = join_with_commas(skipped_columns.map(|column| quote_name(&column.name)));
        if !names.is_empty() {
            notes += &format!("Skipped ({description}): {names}.\n");
        }
    }
    let has_source = |column: &ColumnSummary, source| column.backtest.is_some_and(|metrics| metrics.source == source);
    let descriptions: [(&ColumnPredicate, _); 3] = [
        (
            &|column| has_source(column, BacktestSource::Extrapolated),
            "Extrapolated figures and wider intervals (no gap like theirs could be tested)",
        ),
        (
            &|column| has_source(column, BacktestSource::Training),
            "Figures from the model's training table, not from this one",
        ),
        (&|column| column.is_rescaled, "Rescaled (the level or the gain has changed since training)"),
    ];
    for (is_described, description) in descriptions {
        let names = join_with_commas(
            summary.columns.iter().filter(|column| is_described(column)).map(|column| quote_name(&column.name)),
        );
        if !names.is_empty() {
            notes += &format!("{description}: {names}.\n");
        }
    }
    let rejecting = summary.columns.iter().filter(|column| column.rejected_count > 0);
    let counts =
        join_with_commas(rejecting.map(|column| format!("{} in {}", column.rejected_count, quote_name(&column.name))));
    if !counts.is_empty() {
        notes +=
            &format!("Readings that the model ignored (gross outliers, false zeros or bad quality codes): {counts}.\n");
    }
    let mut totals = summary.columns.iter().filter_map(|column| Some((&column.name, column.filled_total?)));
    for (name, FilledTotal { median_total, mean_total, lower, upper }) in totals.by_ref().take(MAX_TOTAL_NOTE_COUNT) {
        let [median_total, mean_total, lower, upper] = [median_total, mean_total, lower, upper].map(format_number);
        notes += &format!(
            "The filled cells of {} total {median_total} as medians, but {mean_total} ({lower} to {upper}) as means; \
             use --estimate mean or `aggregate` for totals.\n",
            quote_name(name)
        );
    }
    if let column_count @ 1.. = totals.count() {
        notes += &format!("Further columns whose totals differ in this way: {column_count}; --json lists them.\n");
    }
    for name in &summary.unobserved_columns {
        notes += &format!("The table lacks the model's column {name:?}, which is treated as unobserved.\n");
    }
    notes
}
