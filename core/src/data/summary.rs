//! The statistics that a task returns with its output. `docs/summary.md` is the reference for their JSON form.

use gapweave_compute::DeviceInfo;
use serde::{Deserialize, Serialize};

use super::{Aggregation, Column, Grid, SlotKind, find_gaps};

/// What a task did, and how accurate its backtest was.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The GPU if any part of the task ran on one, and otherwise the CPU.
    pub device: DeviceInfo,
    /// The table's time grid.
    pub sampling: SamplingSummary,
    /// The number of output rows that the input lacks.
    pub inserted_row_count: usize,
    /// One for each numeric column of the table.
    pub columns: Vec<ColumnSummary>,
    /// The model's columns that the table lacks.
    pub unobserved_columns: Vec<String>,
    /// The models that this task trained iteratively.
    pub networks: Vec<NetworkSummary>,
    /// False if the backtest masked readings that the networks were trained on, which understates their error.
    pub is_out_of_sample: bool,
    /// When scoring, the mean log-likelihood of the rows that have a reading, in nats.
    pub log_likelihood: Option<f64>,
    /// When scoring, the mean evidence lower bound of those rows, if the model has one.
    pub elbo: Option<f64>,
}

/// How a table's rows are spaced in time.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct SamplingSummary {
    /// The time step as text, such as `10 min`.
    pub step: String,
    /// Whether most time differences are multiples of the step.
    pub is_regular: bool,
    /// Whether some series is idle at recurring times, such as nights or weekends, at which it gains no rows.
    pub has_schedule: bool,
    /// The number of series.
    pub series_count: usize,
    /// The number of long breaks and changes of step. No row is inserted across one.
    pub discontinuity_count: usize,
    /// The number of rows that share their time step with an earlier row.
    pub duplicate_timestamp_count: usize,
}

/// The counts and the backtest of one column.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct ColumnSummary {
    /// The column's name.
    pub name: String,
    /// The column's kind and limits, as text.
    pub kind: String,
    /// The number of readings.
    pub reading_count: usize,
    /// The number of time steps with no reading, including those with no row.
    pub missing_count: usize,
    /// The length of the longest gap, in rows.
    pub max_gap_length: usize,
    /// The number of missing cells that were imputed.
    pub filled_count: usize,
    /// The number of readings that were replaced.
    pub repaired_count: usize,
    /// The number of readings that the model ignored, as gross outliers, false drops or by their quality code.
    pub rejected_count: usize,
    /// Whether the level and the scale of a saved model's sensor were adapted to this table.
    pub is_rescaled: bool,
    /// The methods of the fills, with their mean weights.
    pub methods: Vec<MethodWeight>,
    /// The total of the fills, if the medians' total is outside its 90% interval.
    pub filled_total: Option<FilledTotal>,
    /// The accuracy on masked readings, if it was measured.
    pub backtest: Option<BacktestMetrics>,
    /// Why the column was not filled, if it was not.
    pub skip_reason: Option<SkipReason>,
}

/// One sensor's accuracy on the readings that a backtest masked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct BacktestMetrics {
    /// The number of masked readings.
    pub cell_count: usize,
    /// The mean absolute error, in the column's units.
    pub mae: f64,
    /// The mean absolute error of linear interpolation on the same cells. It is NaN if no reading could be masked.
    pub interpolation_mae: f64,
    /// The fraction of those readings inside 90% prediction intervals that were calibrated on other rows, or NaN.
    pub coverage: f64,
    /// The data that these figures come from.
    pub source: BacktestSource,
}

/// The data that a sensor's [`BacktestMetrics`] come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "kebab-case")]
pub enum BacktestSource {
    /// Masked readings of the task's own table, in gaps like its own.
    Table,
    /// The table that a saved model was trained on.
    Training,
    /// Many of the sensor's gaps are unlike any that could be tested, so the error is inferred from widened intervals.
    Extrapolated,
}

/// One method's share of a sensor's fills.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
pub struct MethodWeight {
    /// The value of the `method` option that selects it.
    pub method: String,
    /// Its mean stacking weight over the filled cells. A sensor's weights sum to 1.
    pub weight: f64,
}

/// The sum of a sensor's filled cells. In a skewed column, medians do not add up to the expected total.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct FilledTotal {
    /// The sum of the medians, which are the default fills.
    pub median_total: f64,
    /// The expected total.
    pub mean_total: f64,
    /// The lower end of the total's 90% interval.
    pub lower: f64,
    /// The upper end of that interval.
    pub upper: f64,
}

/// Why a task skipped a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "kebab-case")]
pub enum SkipReason {
    /// The column has no reading.
    NoReading,
    /// The model was not trained on the column.
    NotInModel,
    /// The `columns` option does not list the column.
    NotSelected,
    /// Preprocessing dropped the column, because its correlation with another exceeds `max_correlation`.
    Correlated,
}

/// The training statistics of one iteratively trained model.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct NetworkSummary {
    /// `autoregressive`, `bidirectional GRU`, `state-space` or `linear-Gaussian`.
    pub name: String,
    /// The number of parameters, over all ensemble members.
    pub parameter_count: usize,
    /// The number of epochs that ran.
    pub epoch_count: usize,
    /// The epoch whose weights were kept.
    pub best_epoch: usize,
    /// The number of epochs that diverged and were rolled back, each of which lowered the learning rate.
    pub rollback_count: usize,
    /// The last epoch's training loss per standardised cell: the negative log-likelihood or, for the bidirectional
    /// GRU, the absolute error.
    pub loss: f64,
    /// The loss on the validation rows at the best epoch.
    pub validation_loss: Option<f64>,
    /// The trials of the hyperparameter search, in order.
    pub trials: Vec<Trial>,
}

/// One trial of a hyperparameter search.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    /// The hidden size; 0 for a family with no hidden layer.
    pub hidden: usize,
    /// The dropout rate; 0 for a family with no hidden layer.
    pub dropout: f32,
    /// The peak learning rate.
    pub learning_rate: f32,
    /// The weight decay.
    pub weight_decay: f32,
    /// The number of epochs that ran before the trial ended or was pruned.
    pub epoch_count: usize,
    /// The best validation loss at each pruning point that it reached, and at its end. It is empty after divergence.
    pub losses: Vec<f64>,
}

impl Trial {
    /// The final validation loss, which is infinite if the trial diverged.
    pub fn get_final_loss(&self) -> f64 {
        self.losses.last().copied().unwrap_or(f64::INFINITY)
    }
}

impl SamplingSummary {
    pub(crate) fn from_grid(grid: &Grid) -> Self {
        Self {
            step: grid.time_kind.format_step(grid.step),
            is_regular: grid.is_regular,
            has_schedule: grid.has_schedule,
            series_count: grid.last_sequence_indices.len(),
            discontinuity_count: grid.sequences.len() - grid.last_sequence_indices.len(),
            duplicate_timestamp_count: grid.slot_indices.len() - grid.count_slots(SlotKind::Observed),
        }
    }
}

impl ColumnSummary {
    /// Counts the readings and the gaps of `column`.
    pub(crate) fn from_column(column: &Column, grid: &Grid) -> Self {
        let readings = grid.aggregate(&column.values, Aggregation::Last);
        let is_row = |&slot: &usize| grid.slots[slot].kind != SlotKind::Padding;
        let mut summary = Self { name: column.name.clone(), ..Self::default() };
        summary.reading_count = column.values.iter().filter(|value| !value.is_nan()).count();
        for gap in find_gaps(&grid.sequences, |slot| readings[slot].is_nan()) {
            let gap_length = gap.rows.into_iter().filter(is_row).count();
            summary.missing_count += gap_length;
            summary.max_gap_length = summary.max_gap_length.max(gap_length);
        }
        summary
    }
}
