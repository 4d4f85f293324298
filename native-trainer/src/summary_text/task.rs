//! The summary of a training run, or of a task on a table.

use std::collections::BTreeMap;

use gapweave_core::{Aggregates, Fault, Summary};

use super::{
    columns::{format_column_notes, format_column_table},
    devices::format_device,
    networks::format_networks,
    sampling::format_sampling,
    text::{format_count, join_with_commas},
};

pub fn format_training_summary(summary: &Summary) -> String {
    [
        format_sampling(&summary.sampling),
        format!("Trained on the {}.\n", format_device(&summary.device)),
        format_networks(&summary.networks),
        format_column_table(summary),
        format_column_notes(summary),
    ]
    .concat()
}

/// `result_text` replaces the description of the output rows.
pub fn format_task_summary(summary: &Summary, result_text: Option<String>) -> String {
    let result = match (result_text, summary.log_likelihood) {
        (Some(text), _) => text,
        (None, Some(log_likelihood)) => format_score(summary, log_likelihood),
        (None, None) => format_fill_counts(summary) + &format_column_table(summary),
    };
    [format_sampling(&summary.sampling), format_networks(&summary.networks), result, format_column_notes(summary)]
        .concat()
}

pub fn format_aggregates(aggregates: &Aggregates, summary: &Summary) -> String {
    let periods = format_count(aggregates.periods.len(), "period");
    let partial = match aggregates.periods.iter().filter(|period| period.coverage < 1.0).count() {
        0 => String::new(),
        count => format!("The table covers {} only in part; see period_coverage.\n", format_count(count, "period")),
    };
    format!(
        "Aggregated {periods} on the {}.\n{partial}{}",
        format_device(&summary.device),
        format_column_table(summary)
    )
}

pub fn format_faults(faults: &[Fault]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    faults.iter().for_each(|fault| *counts.entry(fault.kind.as_str()).or_default() += 1);
    let kinds = join_with_commas(counts.into_iter().map(|(kind, count)| format!("{count} {kind}")));
    let separator = if faults.is_empty() { "" } else { ": " };
    format!("Found {}{separator}{kinds}.\n", format_count(faults.len(), "fault"))
}

fn format_score(summary: &Summary, log_likelihood: f64) -> String {
    let device = format_device(&summary.device);
    let elbo = summary.elbo.map_or_default(|elbo| format!(", ELBO {elbo:.3}"));
    format!("Scored on the {device}: log-likelihood {log_likelihood:.3} nats per row{elbo}.\n")
}

fn format_fill_counts(summary: &Summary) -> String {
    let filled = format_count(summary.columns.iter().map(|column| column.filled_count).sum(), "cell");
    let repaired = match summary.columns.iter().map(|column| column.repaired_count).sum() {
        0 => String::new(),
        repaired_count => format!(", repaired {}", format_count(repaired_count, "reading")),
    };
    let inserted = format_count(summary.inserted_row_count, "row");
    format!("Filled {filled}{repaired} and inserted {inserted} on the {}.\n", format_device(&summary.device))
}
