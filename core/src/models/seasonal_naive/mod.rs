//! The seasonal naive forecast with a season of one week: each cell repeats the value at the same time a week earlier.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[cfg(feature = "train")]
mod train;

use crate::{
    data::{ByScope, Schema},
    error::Result,
    models::{
        imputer::{Capabilities, ImputeInput, Imputer, MethodOutput},
        method::MethodSpec,
    },
    runtime::{LocalBoxFuture, TaskContext},
    storage::{TensorStore, check_dimension, decode_record, encode_record},
};

const ID: &str = "seasonal_naive";

pub const METHOD: MethodSpec = MethodSpec {
    id: ID,
    is_iterative: false,
    load,
    #[cfg(feature = "train")]
    estimator: &train::SeasonalNaiveEstimator,
};

/// It is also the record in a model file, so its keys are frozen.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SeasonalNaive {
    /// The number of rows in a week. Without one, and in a sequence's first week, the VAR model's mean is returned.
    season_length: Option<usize>,
}

fn load(record: Value, _: &Schema, _: &mut TensorStore) -> Result<Arc<dyn Imputer>> {
    let model: SeasonalNaive = decode_record(record, ID)?;
    model.season_length.map_or(Ok(()), |length| check_dimension("seasonal_naive.season_length", length))?;
    Ok(Arc::new(model))
}

impl Imputer for SeasonalNaive {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            ensemble_scopes: ByScope { interior: false, forecast: self.season_length.is_some() },
            forecast_context_rows: self.season_length.unwrap_or(0),
            ..Capabilities::with_prior_rank(0)
        }
    }

    fn impute<'a>(
        &'a self,
        input: &'a ImputeInput,
        _: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<MethodOutput>> {
        let mut values = input.var_posterior.means.clone();
        if let Some(season_length) = self.season_length {
            let lag = season_length * input.batch.channel_count;
            for cells in input.batch.sequences.iter().map(|&rows| input.batch.cell_range(rows)) {
                for cell in cells.skip(lag).filter(|&cell| input.is_requested(cell)) {
                    values[cell] = values[cell - lag];
                }
            }
        }
        Box::pin(async { Ok(MethodOutput::from_values(values)) })
    }

    fn save(&self, _: &mut TensorStore) -> Value {
        encode_record(self)
    }
}
