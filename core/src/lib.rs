//! Gapweave learns how a set of sensors behaves together. It imputes their gaps, forecasts, scores and samples, with
//! calibrated prediction intervals.
//!
//! Data flows one way: bytes, [`Table`], [`Frame`], a task, [`Output`], bytes. This crate touches no file, terminal or
//! JavaScript. `docs/rust.md` is the guide.
//!
//! ```
//! use gapweave_core::{FillOptions, Model, ReadOptions, RunOptions, Table, TrainOptions};
//!
//! let table = Table::read(b"step,level\n1,2.50\n2,\n4,2.50\n".to_vec(), &ReadOptions::default())?;
//! let run = RunOptions::default();
//! let (model, _summary) = Model::fit(table.frame(), &TrainOptions::default(), &run)?;
//! let (filled, _summary) = model.fill(table.frame(), &FillOptions::default(), &run)?;
//! assert_eq!(table.write(&filled)?, b"step,level\n1,2.50\n2,2.50\n3,2.50\n4,2.50\n");
//! # Ok::<(), gapweave_core::Error>(())
//! ```
//!
//! The methods of [`Model`] block. The functions, such as [`fill`] and [`train`], are `async`, because a browser cannot
//! block on its GPU. They also report progress, and fit a model for the one task if they are given none.
//!
//! ```
//! use gapweave_core::{FillOptions, ReadOptions, RunOptions, Table, fill};
//!
//! let table = Table::read(b"step,level\n1,2.50\n2,\n4,2.50\n".to_vec(), &ReadOptions::default())?;
//! let (options, run) = (FillOptions::default(), RunOptions::default());
//! let (filled, _summary) = pollster::block_on(fill(table.frame(), None, &options, &run, &mut |_progress| {}))?;
//! assert_eq!(table.write(&filled)?, b"step,level\n1,2.50\n2,2.50\n3,2.50\n4,2.50\n");
//! # Ok::<(), gapweave_core::Error>(())
//! ```

#![deny(missing_docs)]
// The shared modules have items that only training or the text reader uses. The default build checks for dead code.
#![cfg_attr(not(all(feature = "train", feature = "csv")), allow(dead_code, unused_imports))]

mod banded;
mod data;
mod ensemble;
mod error;
mod format;
pub mod limits;
mod math;
mod model;
mod models;
mod nn;
mod options;
mod pipeline;
mod runtime;
mod screening;
mod storage;
mod stream;
#[cfg(feature = "csv")]
mod table;
#[cfg(feature = "train")]
mod training;

/// Runs the examples of the guide as tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct GuideExamples;

pub use data::{
    AggregateColumn, Aggregates, BacktestMetrics, BacktestSource, CellStatus, Column, ColumnSummary, Fault, FaultKind,
    FilledTotal, Frame, Kind, KindName, LocalTime, MethodWeight, NANOS_PER_UNIT, NetworkSummary, Output, OutputColumn,
    PeriodRow, QualityCodes, Row, SamplingSummary, Schema, Sensor, SkipReason, Summary, TimeKind, TimeValue, Trial,
    time_from_number, time_to_number,
};
pub use error::{Error, ErrorKind, Result};
pub use gapweave_compute::{DeviceChoice, DeviceInfo, DeviceKind, GpuCounters, RecurrentCell, list_devices};
pub use model::{Model, ModelDescription};
pub use models::registry::Method;
pub use options::{
    Bounds, CancellationToken, Effort, Family, Inference, KindOverride, Preprocessing, Preset, RunOptions, TrainOptions,
};
pub use pipeline::{
    AggregateOptions, FillEstimate, FillOptions, ForecastOptions, Plan, PlannedAction, SampleOptions, ScoreOptions,
    Statistic, TableSummary, aggregate, detect, fill, forecast, inspect, sample, score,
};
#[cfg(feature = "train")]
pub use pipeline::{BenchmarkResult, EvaluateOptions, Evaluation, Metrics, ModelResult, benchmark, evaluate, train};
pub use runtime::{Progress, Stage};
pub use storage::Precision;
pub use stream::{PredictionInterval, Revision, Stream, StreamOptions, Update};
#[cfg(feature = "csv")]
pub use table::{
    DateOrder, DerivedCells, DerivedColumn, DerivedTable, DetectedFormat, Edit, EditedCell, Encoding, MissingSentinel,
    OutputLine, PassthroughColumn, PassthroughReason, ReadOptions, StructuredOptions, Table,
};
#[cfg(feature = "train")]
pub use training::CheckpointStore;
