//! Migrates the JSON metadata. Every key of format 1 is listed here, and any other is an error.

use serde_json::{Map, Value, json};

use crate::{
    error::{Error, Result},
    storage::check_field,
};

/// Each method's name in format 1 and its key in format 2, in the order of the positional weights.
const METHODS: [(&str, &str); 5] = [
    ("line", "interpolation"),
    ("linear", "var_mean"),
    ("seasonal", "seasonal_ar"),
    ("ascent", "autoregressive"),
    ("two-way", "bigru"),
];

pub fn migrate_metadata(metadata: Value) -> Result<Value> {
    let keys = ["format", "schema", "linear", "seasonal", "network", "two_way", "latent", "backtest"];
    let [_, schema, linear, seasonal, network, two_way, latent, backtest] = take_fields(metadata, "gapweave", keys)?;
    let parts = [&linear, &seasonal, &network, &two_way, &latent, &backtest].map(|part| !part.is_null());
    let model = match parts {
        [true, _, true, _, false, true] => {
            let mut methods = json!({
                "interpolation": null,
                "var_mean": null,
                "seasonal_ar": migrate_optional(seasonal, |lags| migrate_lags(lags, "seasonal"))?,
                "autoregressive": migrate_network(network)?,
            });
            if !two_way.is_null() {
                methods["bigru"] = migrate_bigru(two_way)?;
            }
            let has_method = |id: &str| methods.get(id).is_some();
            let (blend, backtest) = migrate_backtest(backtest, has_method)?;
            let weights = migrate_blend(&blend, has_method)?;
            let var = migrate_lags(linear, "linear")?;
            json!({ "ensemble": { "var": var, "methods": methods, "weights": weights, "backtest": backtest } })
        }
        [false, false, true, false, false, false] => {
            json!({ "autoregressive": { "network": migrate_network(network)? } })
        }
        [false, false, false, false, true, true] => {
            let (blend, backtest) = migrate_backtest(backtest, |_| true)?;
            check_field(blend.is_null(), "backtest.blend", &blend, "null for a state-space model")?;
            json!({ "state_space": { "dynamics": migrate_state_space(latent)?, "backtest": backtest } })
        }
        _ => {
            let present: Vec<_> =
                keys[2..].iter().zip(parts).filter_map(|(key, is_present)| is_present.then_some(key)).collect();
            return Err(Error::invalid_model(format!("invalid metadata: no model consists of the parts {present:?}")));
        }
    };
    Ok(json!({ "format": 2, "schema": migrate_schema(schema)?, "model": model }))
}

fn migrate_schema(schema: Value) -> Result<Value> {
    let [sensors, clock, step, calendar] = take_fields(schema, "schema", ["sensors", "clock", "step", "calendar"])?;
    let [periods, elapsed] = take_fields(calendar, "schema.calendar", ["periods", "elapsed"])?;
    let sensors = migrate_list(sensors, "schema.sensors", migrate_sensor)?;
    Ok(json!({
        "sensors": sensors,
        "time_kind": clock,
        "step": step,
        "fourier_periods": periods,
        "has_time_delta": elapsed == true,
    }))
}

fn migrate_sensor(sensor: Value) -> Result<Value> {
    let keys = ["name", "place", "kind", "scale", "lowest", "highest", "decimals", "is_action", "tried", "is_switch"];
    let [name, column_index, mut kind, scale, lowest, highest, decimals, is_action, action_range, is_switch] =
        take_fields(sensor, "schema.sensors[]", keys)?;
    let is_valid = (is_action == true) != action_range.is_null();
    check_field(is_valid, "schema.sensors[].tried", &action_range, "a range for an action, and null otherwise")?;
    if let Some(angle) = kind.get_mut("angle") {
        *angle = rename_keys(angle.take(), "schema.sensors[].kind.angle", [("start", "min"), ("turn", "period")])?;
    }
    let keys = [("warp", "asinh"), ("mean", "mean"), ("spread", "transformed_std"), ("deviation", "raw_std")];
    let mut scaler = rename_keys(scale, "schema.sensors[].scale", keys)?;
    scaler["asinh"] = migrate_optional(scaler["asinh"].take(), |warp| {
        rename_keys(warp, "schema.sensors[].scale.warp", [("origin", "offset"), ("width", "scale")])
    })?;
    let migrate_limit = |limit| {
        let keys = [("value", "value"), ("pull", "snap_tolerance"), ("given", "is_user_set")];
        rename_keys(limit, "schema.sensors[].lowest or highest", keys)
    };
    Ok(json!({
        "name": name,
        "column_index": column_index,
        "kind": kind,
        "scaler": scaler,
        "min": migrate_optional(lowest, migrate_limit)?,
        "max": migrate_optional(highest, migrate_limit)?,
        "decimals": decimals,
        "action_range": action_range,
        "is_binary": is_switch == true,
    }))
}

fn migrate_lags(lags: Value, path: &str) -> Result<Value> {
    rename_keys(
        lags,
        path,
        [("own", "diagonal_lags"), ("cross", "full_lags"), ("stages", "orders"), ("block", "block_width")],
    )
}

/// `inputs` is dropped, because format 2 derives it from the schema and checks it against the tensors.
fn migrate_network(network: Value) -> Result<Value> {
    let keys = ["family", "inputs", "cell", "hidden", "layers", "inner", "density", "members"];
    let [family, _, cell, hidden, layers, inner, density, members] = take_fields(network, "network", keys)?;
    let [components, component] = take_fields(density, "network.density", ["components", "of"])?;
    let [parents, noise, log_scale] = take_fields(component, "network.density.of", ["parents", "noise", "log_scale"])?;
    let degrees_of_freedom = noise["student-t"]["freedom"].clone();
    let is_valid = noise == "gaussian"
        || degrees_of_freedom.is_number() && noise == json!({ "student-t": { "freedom": degrees_of_freedom } });
    check_field(is_valid, "network.density.of.noise", &noise, "gaussian or student-t")?;
    Ok(json!({
        "family": family,
        "cell": cell,
        "hidden_size": hidden,
        "layer_count": layers,
        "head_hidden_size": inner,
        "member_count": members,
        "component_count": components,
        "parents": parents,
        "degrees_of_freedom": degrees_of_freedom,
        "log_scale_range": log_scale,
    }))
}

/// Every release wrote one layer and one member. `phases` is derived from the schema.
fn migrate_bigru(two_way: Value) -> Result<Value> {
    let keys = ["together", "phases", "hidden", "layers", "members", "changes"];
    let [together, _, hidden, layers, members, changes] = take_fields(two_way, "two_way", keys)?;
    check_field(layers == 1, "two_way.layers", &layers, "1")?;
    check_field(members == 1, "two_way.members", &members, "1")?;
    Ok(
        json!({ "channels_per_pass": together, "hidden_size": hidden, "reads_row_model": false, "mean_abs_diffs": changes }),
    )
}

/// The family `kalman` had placeholders for the networks' sizes, which are dropped.
fn migrate_state_space(latent: Value) -> Result<Value> {
    let keys = [
        "family",
        "inference",
        "guided",
        "cell",
        "reals",
        "switches",
        "actions",
        "phases",
        "states",
        "hidden",
        "inner",
    ];
    let [family, inference, guided, cell, reals, switches, actions, _, states, hidden, inner] =
        take_fields(latent, "latent", keys)?;
    let networks = (family != "kalman").then(|| {
        json!({
            "inference": inference,
            "has_prior_gate": guided,
            "cell": cell,
            "hidden_size": hidden,
            "transition_hidden_size": inner[0],
            "emission_hidden_size": inner[1],
        })
    });
    Ok(json!({
        "family": family,
        "state_size": states,
        "gaussian_channels": reals,
        "bernoulli_channels": switches,
        "action_channels": actions,
        "networks": networks,
    }))
}

/// Returns the positional weights, and the backtest of format 2. Format 1 also had a report for a method that the model
/// lacks. It repeated the VAR model's and could not be used, so it is dropped.
fn migrate_backtest(backtest: Value, has_method: impl Fn(&str) -> bool) -> Result<(Value, Value)> {
    let [blend, verdicts, held_out] = take_fields(backtest, "backtest", ["blend", "verdicts", "held_out"])?;
    let mut reports = Map::new();
    for verdict in take_list(verdicts, "backtest.verdicts")? {
        let [method, calibration, scores] =
            take_fields(verdict, "backtest.verdicts[]", ["method", "calibration", "scores"])?;
        let [sensors, situations] =
            take_fields(calibration, "backtest.verdicts[].calibration", ["sensors", "situations"])?;
        let id = METHODS.iter().chain([&("auto", "auto")]).find(|(name, _)| method == *name).map(|(_, id)| *id);
        check_field(id.is_some(), "backtest.verdicts[].method", &method, "a method of format 1")?;
        let migrate_metrics = |metrics| {
            let keys = [
                ("cells", "cell_count"),
                ("error", "mae"),
                ("lineError", "interpolation_mae"),
                ("coverage", "coverage"),
            ];
            migrate_optional(metrics, |metrics| rename_keys(metrics, "backtest.verdicts[].scores[]", keys))
        };
        let metrics = migrate_list(scores, "backtest.verdicts[].scores", |pair| migrate_scopes(pair, migrate_metrics))?;
        let report = json!({
            "sensor_quantiles": migrate_list(sensors, "calibration.sensors", |pair| migrate_scopes(pair, Ok))?,
            "gap_factors": situations,
            "metrics": metrics,
        });
        reports.extend(id.filter(|&id| id == "auto" || has_method(id)).map(|id| (id.into(), report)));
    }
    Ok((blend, json!({ "is_out_of_sample": held_out, "method_reports": reports })))
}

/// Converts `[channel][scope][gap length][method]` to a list of channels for each method.
fn migrate_blend(blend: &Value, has_method: impl Fn(&str) -> bool) -> Result<Value> {
    let mut weights = Map::new();
    for (index, (_, id)) in METHODS.into_iter().enumerate().filter(|(_, (_, id))| has_method(id)) {
        let select_method = |lists: Value| Ok(json!([lists[0][index], lists[1][index]]));
        weights.insert(
            id.into(),
            migrate_list(blend.clone(), "backtest.blend", |pair| migrate_scopes(pair, select_method))?,
        );
    }
    Ok(weights.into())
}

/// Converts an `[interior, forecast]` pair to an object.
fn migrate_scopes(pair: Value, migrate: impl Fn(Value) -> Result<Value>) -> Result<Value> {
    let pair = <[Value; 2]>::try_from(take_list(pair, "backtest")?);
    let [interior, forecast] =
        pair.map_err(|_| Error::invalid_model("invalid metadata: a pair in `backtest` has another length"))?;
    Ok(json!({ "interior": migrate(interior)?, "forecast": migrate(forecast)? }))
}

fn migrate_optional(value: Value, migrate: impl Fn(Value) -> Result<Value>) -> Result<Value> {
    if value.is_null() { Ok(value) } else { migrate(value) }
}

fn migrate_list(list: Value, path: &str, migrate: impl Fn(Value) -> Result<Value>) -> Result<Value> {
    take_list(list, path)?.into_iter().map(migrate).collect()
}

fn take_list(list: Value, path: &str) -> Result<Vec<Value>> {
    let Value::Array(items) = list else {
        return Err(Error::invalid_model(format!("invalid metadata: `{path}` is not a list")));
    };
    Ok(items)
}

/// Returns the values of `keys`, with null for an absent one. Fails if `object` has another key.
fn take_fields<const N: usize>(object: Value, path: &str, keys: [&str; N]) -> Result<[Value; N]> {
    let fail = |problem: &str| Err(Error::invalid_model(format!("invalid metadata: `{path}` {problem}")));
    let Value::Object(mut fields) = object else { return fail("is not an object") };
    let values = keys.map(|key| fields.remove(key).unwrap_or_default());
    fields.keys().next().map_or(Ok(values), |key| fail(&format!("has the unknown key {key:?}")))
}

/// Each entry of `keys` is a key of format 1 and its replacement.
fn rename_keys<const N: usize>(object: Value, path: &str, keys: [(&str, &str); N]) -> Result<Value> {
    let values = take_fields(object, path, keys.map(|(old_key, _)| old_key))?;
    let mut fields = Map::new();
    fields.extend(keys.into_iter().zip(values).map(|((_, new_key), value)| (new_key.into(), value)));
    Ok(fields.into())
}
