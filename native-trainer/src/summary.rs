//! Renders a command's summary as text or as JSON.

use std::path::Path;

use gapweave_core::DetectedFormat;
use serde::Serialize;

use crate::{input::InputTable, summary_text};

#[derive(Clone, Copy)]
pub enum SummaryFormat {
    Text,
    Json,
}

impl SummaryFormat {
    pub fn render<T: Serialize + ?Sized>(self, summary: &T, format_text: impl FnOnce(&T) -> String) -> String {
        match self {
            Self::Text => format_text(summary),
            Self::Json => serde_json::to_string(summary).expect("a summary has only string keys") + "\n",
        }
    }

    /// Renders the detected format of `input`, and then `summary`. In a batch, `batch_path` identifies the input.
    pub fn render_with_input<T: Serialize>(
        self,
        input: &InputTable,
        batch_path: Option<&Path>,
        summary: &T,
        format_text: impl FnOnce(&T) -> String,
    ) -> String {
        let input_summary = InputSummary {
            path: batch_path.map(|path| path.display().to_string()),
            detected_format: input.table.detected_format(),
            is_parquet: input.parquet_batch.is_some(),
            summary,
        };
        self.render(&input_summary, |InputSummary { path, detected_format, .. }| {
            let text =
                summary_text::format_detected_format(detected_format, input.get_format_name()) + &format_text(summary);
            match path {
                Some(path) => format!("{path}:\n{text}\n"),
                None => text,
            }
        })
    }
}

#[derive(Serialize)]
struct InputSummary<'a, T> {
    #[serde(rename = "input", skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(rename = "file")]
    detected_format: &'a DetectedFormat,
    #[serde(rename = "parquet")]
    is_parquet: bool,
    #[serde(flatten)]
    summary: &'a T,
}
