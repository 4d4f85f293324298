//! Format 2. The records here and in each model's `record.rs` are frozen: a change to one needs a new format.

mod backtest;
mod schema;

use std::{collections::BTreeMap, sync::Arc};

use gapweave_compute::sort::collect_map;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::{
    backtest::{BacktestRecord, WeightsRecord, decode_weights, encode_weights},
    schema::SchemaRecord,
};
use crate::{
    data::Schema,
    ensemble::MethodSet,
    error::{Error, Result},
    model::{Model, ModelKind},
    models::{
        autoregressive::AutoregressiveNetwork,
        registry::{Method, REGISTRY},
        state_space::StateSpaceModel,
        var::VarModel,
    },
    storage::{TensorStore, check_field, decode_record, encode_record},
};

pub const FORMAT: u64 = 2;
const VAR_PREFIX: &str = "var";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelRecord {
    format: u64,
    schema: SchemaRecord,
    model: KindRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
enum KindRecord {
    Ensemble { var: Value, methods: BTreeMap<String, Value>, weights: WeightsRecord, backtest: BacktestRecord },
    Autoregressive { network: Value },
    StateSpace { dynamics: Value, backtest: BacktestRecord },
}

/// Adds the tensors of `model` to `tensors`, and returns its metadata.
pub fn encode_model(model: &Model, tensors: &mut TensorStore) -> Value {
    let kind = match &model.kind {
        ModelKind::Ensemble { methods, weights, backtest } => KindRecord::Ensemble {
            var: methods.var.save(VAR_PREFIX, tensors),
            methods: collect_map(
                methods.imputers.iter().map(|(method, imputer)| (method.id().into(), imputer.save(tensors))),
            ),
            weights: encode_weights(weights),
            backtest: BacktestRecord::encode(backtest),
        },
        ModelKind::Autoregressive(network) => KindRecord::Autoregressive { network: network.save_record(tensors) },
        ModelKind::StateSpace { model, backtest } => {
            KindRecord::StateSpace { dynamics: model.save(tensors), backtest: BacktestRecord::encode(backtest) }
        }
    };
    encode_record(&ModelRecord { format: FORMAT, schema: SchemaRecord::encode(&model.schema), model: kind })
}

/// Validates `metadata`, so that nothing built from it can index out of bounds, and takes the model's tensors.
pub fn decode_model(metadata: Value, tensors: &mut TensorStore) -> Result<Model> {
    let ModelRecord { schema, model, .. } = decode_record(metadata, "gapweave")?;
    let schema = schema.decode()?;
    let kind = match model {
        KindRecord::Ensemble { var, methods, weights, backtest } => {
            let methods = decode_methods(var, methods, &schema, tensors)?;
            let method_list: Vec<_> = methods.imputers.keys().copied().collect();
            let weights = decode_weights(weights, &method_list, schema.channel_count())?;
            ModelKind::Ensemble { methods, weights, backtest: backtest.decode(&schema, &method_list)? }
        }
        KindRecord::Autoregressive { network } => {
            ModelKind::Autoregressive(AutoregressiveNetwork::load(network, &schema, false, tensors)?)
        }
        KindRecord::StateSpace { dynamics, backtest } => ModelKind::StateSpace {
            model: StateSpaceModel::load(dynamics, &schema, tensors)?,
            backtest: backtest.decode(&schema, &[Method::Interpolation])?,
        },
    };
    Ok(Model { schema, kind })
}

fn decode_methods(
    var: Value,
    records: BTreeMap<String, Value>,
    schema: &Schema,
    tensors: &mut TensorStore,
) -> Result<MethodSet> {
    let (var, mut imputers) = (Arc::new(VarModel::load(VAR_PREFIX, var, schema, tensors)?), BTreeMap::new());
    for (id, record) in records {
        let unknown = || Error::invalid_model(format!("this version has no method {id:?}; upgrade Gapweave"));
        let (method, spec) = REGISTRY.iter().find(|(_, spec)| spec.id == id).ok_or_else(unknown)?;
        imputers.insert(*method, (spec.load)(record, schema, tensors)?);
    }
    let has_required = [Method::Interpolation, Method::Var].iter().all(|method| imputers.contains_key(method));
    check_field(has_required, "methods", &imputers.keys(), "interpolation and var_mean among them")?;
    Ok(MethodSet { var, imputers })
}
