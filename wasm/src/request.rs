//! The request that the wrapper sends for each task.

use gapweave_core::{
    AggregateOptions, EvaluateOptions, FillOptions, ForecastOptions, ReadOptions, RunOptions, SampleOptions,
    ScoreOptions, StructuredOptions, TimeKind, TrainOptions,
};
use js_sys::{Float64Array, Uint8Array, Uint32Array};
use serde::Deserialize;
use serde_wasm_bindgen::preserve;
use tsify::Tsify;

#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct TaskRequest {
    pub task: Task,
    pub source: TableSource,
    pub run_options: RunOptions,
    /// The validation table of `train`, the training table of `evaluate`, or the history of `fill`.
    #[serde(default)]
    pub secondary_source: Option<TableSource>,
    /// The models that `evaluate` compares.
    pub models: Vec<NamedModelFile>,
    /// The checkpoint that `train` resumes from.
    #[serde(default)]
    pub checkpoint: Option<CheckpointFile>,
    /// Whether the caller listens for the checkpoints of `train`.
    pub has_checkpoint_listener: bool,
}

#[derive(Deserialize, Tsify)]
pub struct NamedModelFile {
    pub name: String,
    #[serde(with = "preserve")]
    pub bytes: Uint8Array,
}

#[derive(Deserialize, Tsify)]
pub struct CheckpointFile {
    #[serde(with = "preserve")]
    pub bytes: Uint8Array,
}

#[derive(Deserialize, Tsify)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    Fill(FillOptions),
    Forecast(ForecastOptions),
    Score(ScoreOptions),
    Sample(SampleOptions),
    Aggregate(AggregateOptions),
    Detect {},
    Train(TrainOptions),
    Tune(TrainOptions),
    Evaluate(EvaluateOptions),
    Inspect {},
}

#[derive(Deserialize, Tsify)]
#[serde(rename_all = "lowercase")]
pub enum TableSource {
    File {
        #[serde(with = "preserve")]
        bytes: Uint8Array,
        options: Box<ReadOptions>,
    },
    /// Row objects, encoded as CSV.
    #[serde(rename_all = "camelCase")]
    Rows {
        #[serde(with = "preserve")]
        csv: Uint8Array,
        options: Box<ReadOptions>,
        structured_options: StructuredOptions,
    },
    /// An empty table with the model's columns, for unconditional sampling.
    #[serde(rename_all = "camelCase")]
    Template {
        row_count: usize,
    },
    Arrays(ArraySource),
}

/// A table as one typed array per column.
#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct ArraySource {
    pub time_kind: TimeKind,
    /// Milliseconds since 1970, or step numbers.
    #[serde(with = "preserve")]
    pub times: Float64Array,
    /// Each row's series. Empty if there is only one series.
    #[serde(with = "preserve")]
    pub series_indices: Uint32Array,
    pub columns: Vec<InputColumn>,
    /// The `step` option.
    #[serde(default)]
    pub step: Option<String>,
}

#[derive(Deserialize, Tsify)]
pub struct InputColumn {
    pub name: String,
    /// NaN is a missing value.
    #[serde(with = "preserve")]
    pub values: Float64Array,
}
