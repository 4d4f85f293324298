//! The data layer: from a [`Frame`] to [`RawSequences`] on a regular [`Grid`], to the standardised [`SequenceBatch`]
//! that models read, and back to an [`Output`] in the user's units.

mod aggregates;
mod aggregation;
mod angle;
mod batch;
mod cell_estimate;
mod chunking;
mod counter;
mod counter_cycle;
mod decode;
mod duration;
mod fault;
mod frame;
mod gap_scope;
mod gaps;
mod grid;
mod kind;
mod local_time;
mod output;
mod raw_sequences;
mod scaler;
mod schema;
mod sensor;
mod series_scaling;
mod spans;
mod step_detection;
mod summary;
mod time;
mod time_features;

pub use aggregates::{AggregateColumn, Aggregates, PeriodRow};
pub use aggregation::Aggregation;
#[cfg(feature = "train")]
pub use batch::is_narrow_table;
pub use batch::{MAX_STANDARDIZED_VALUE, SequenceBatch, is_short_table};
pub use cell_estimate::CellEstimate;
pub use chunking::{
    Chunk, ChunkBatch, batch_chunks, batch_chunks_by_core, group_by_size, split_into_chunks, split_spans,
};
pub use counter_cycle::CounterCycle;
pub use decode::Imputation;
pub use duration::CalendarDuration;
pub use fault::{Fault, FaultKind};
pub use frame::{Column, Frame, QualityCodes, find_name};
pub use gap_scope::{ByScope, GapScope};
pub use gaps::{GapClass, GapKind, find_gaps};
pub use grid::{Grid, Row, RowRef, SlotKind};
pub use kind::{Kind, KindName, find_angle_codes};
pub use local_time::{CalendarPeriod, LocalTime, OffsetPeriod};
pub use output::{CellStatus, Output, OutputColumn};
pub use raw_sequences::{RawSequences, SeriesScales, sensors_by_channel, with_channel_offsets};
pub use scaler::{AsinhTransform, RunningMoments, Scaler};
pub use schema::Schema;
pub use sensor::{Limit, Sensor};
pub use series_scaling::{SeriesPrior, SeriesScale};
pub use spans::{are_many_and_short, find_span_index, gather_rows, spans_contain};
pub use step_detection::is_step_multiple;
pub use summary::{
    BacktestMetrics, BacktestSource, ColumnSummary, FilledTotal, MethodWeight, NetworkSummary, SamplingSummary,
    SkipReason, Summary, Trial,
};
pub use time::{
    MEAN_MONTH, NANOS_PER_UNIT, TimeKind, TimeValue, add_steps, count_steps, time_from_number, time_to_number,
};
pub use time_features::TimeFeatureSpec;
