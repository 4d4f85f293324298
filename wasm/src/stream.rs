//! The core's stream, with times as milliseconds since 1970 or step numbers.

use gapweave_core::{self as core, Model, PredictionInterval, Result, StreamOptions, TimeKind, time_to_number};
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::{convert::to_js, error::CoreError, input::convert_time};

#[wasm_bindgen]
pub struct Stream {
    inner: core::Stream,
    time_kind: TimeKind,
}

#[derive(Serialize, Tsify)]
pub struct StreamUpdate {
    time: f64,
    /// One estimate per sensor, for the row that was pushed.
    estimates: Vec<CellEstimate>,
    revisions: Vec<CellRevision>,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct CellEstimate {
    value: f64,
    lower: f64,
    upper: f64,
    z_score: f64,
}

/// An updated estimate of a missing cell in an earlier row.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct CellRevision {
    time: f64,
    sensor_index: usize,
    value: f64,
    lower: f64,
    upper: f64,
}

impl Stream {
    pub fn new(model: &Model, options: &StreamOptions) -> Result<Self> {
        Ok(Self { inner: core::Stream::new(model, options)?, time_kind: model.schema().time_kind })
    }

    fn convert_revision(&self, revision: core::Revision) -> CellRevision {
        let core::Revision { time, sensor_index, interval: PredictionInterval { lower, value, upper } } = revision;
        CellRevision { time: time_to_number(time, self.time_kind), sensor_index, value, lower, upper }
    }
}

#[wasm_bindgen]
impl Stream {
    pub fn push(&mut self, time: Option<f64>, readings: &[f64]) -> Result<Ts<StreamUpdate>, CoreError> {
        let time = time.map(|time| convert_time(time, self.time_kind)).transpose()?;
        let update = self.inner.push(time, readings)?;
        let estimates = update.intervals.into_iter().zip(update.z_scores);
        Ok(to_js(&StreamUpdate {
            time: time_to_number(update.time, self.time_kind),
            estimates: estimates
                .map(|(PredictionInterval { lower, value, upper }, z_score)| CellEstimate {
                    value,
                    lower,
                    upper,
                    z_score,
                })
                .collect(),
            revisions: update.revised.into_iter().map(|revision| self.convert_revision(revision)).collect(),
        }))
    }
}
