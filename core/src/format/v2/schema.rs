//! The schema's records.

use serde::{Deserialize, Serialize};

use crate::{
    data::{AsinhTransform, Kind, Limit, Scaler, Schema, Sensor, SeriesPrior, TimeFeatureSpec, TimeKind},
    error::Result,
    limits::MAX_SENSOR_COUNT,
    storage::check_field,
};

const MAX_PERIOD_COUNT: usize = 64;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SchemaRecord {
    sensors: Vec<SensorRecord>,
    time_kind: TimeKind,
    step: u64,
    fourier_periods: Vec<u32>,
    has_time_delta: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SensorRecord {
    name: String,
    column_index: usize,
    kind: KindRecord,
    scaler: ScalerRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    series_prior: Option<SeriesPriorRecord>,
    min: Option<LimitRecord>,
    max: Option<LimitRecord>,
    decimals: Option<u8>,
    /// Present for an action, and only for one.
    action_range: Option<[f64; 2]>,
    is_binary: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
enum KindRecord {
    Continuous,
    Constant,
    Levels(Vec<f64>),
    Angle { min: f64, period: f64 },
    Counter,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScalerRecord {
    asinh: Option<AsinhRecord>,
    mean: f64,
    transformed_std: f64,
    raw_std: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SeriesPriorRecord {
    relative_std: f64,
    min_std: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AsinhRecord {
    offset: f64,
    scale: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitRecord {
    value: f64,
    snap_tolerance: f64,
    is_user_set: bool,
}

impl SchemaRecord {
    pub fn encode(schema: &Schema) -> Self {
        Self {
            sensors: schema.sensors.iter().map(SensorRecord::encode).collect(),
            time_kind: schema.time_kind,
            step: schema.step,
            fourier_periods: schema.time_features.periods.clone(),
            has_time_delta: schema.time_features.has_time_delta,
        }
    }

    pub fn decode(self) -> Result<Schema> {
        let Self { sensors, time_kind, step, fourier_periods: periods, has_time_delta } = self;
        let is_valid = (1..=MAX_SENSOR_COUNT).contains(&sensors.len());
        check_field(is_valid, "schema.sensors.length", &sensors.len(), &format!("1..={MAX_SENSOR_COUNT}"))?;
        check_field(step > 0, "schema.step", &step, "a positive step")?;
        let is_valid = periods.len() <= MAX_PERIOD_COUNT && !periods.contains(&0);
        check_field(
            is_valid,
            "schema.fourier_periods",
            &periods,
            &format!("at most {MAX_PERIOD_COUNT} positive periods"),
        )?;
        let sensors =
            sensors.into_iter().enumerate().map(|(index, sensor)| sensor.decode(index)).collect::<Result<_>>()?;
        Ok(Schema { sensors, time_kind, step, time_features: TimeFeatureSpec { periods, has_time_delta } })
    }
}

impl SensorRecord {
    fn encode(sensor: &Sensor) -> Self {
        let kind = match sensor.kind.clone() {
            Kind::Continuous => KindRecord::Continuous,
            Kind::Constant => KindRecord::Constant,
            Kind::Levels(levels) => KindRecord::Levels(levels),
            Kind::Angle { min, period } => KindRecord::Angle { min, period },
            Kind::Counter => KindRecord::Counter,
        };
        let Scaler { transform, mean, transformed_std, raw_std } = sensor.scaler;
        let asinh = transform.map(|AsinhTransform { offset, scale }| AsinhRecord { offset, scale });
        let encode_limit =
            |Limit { value, snap_tolerance, is_user_set }| LimitRecord { value, snap_tolerance, is_user_set };
        Self {
            name: sensor.name.clone(),
            column_index: sensor.column_index,
            kind,
            scaler: ScalerRecord { asinh, mean, transformed_std, raw_std },
            series_prior: sensor
                .series_prior
                .map(|SeriesPrior { relative_std, min_std }| SeriesPriorRecord { relative_std, min_std }),
            min: sensor.min.map(encode_limit),
            max: sensor.max.map(encode_limit),
            decimals: sensor.decimals,
            action_range: sensor.training_range,
            is_binary: sensor.is_binary,
        }
    }

    fn decode(self, index: usize) -> Result<Sensor> {
        let check = |is_valid, key, value: &dyn std::fmt::Debug, expected| {
            check_field(is_valid, &format!("schema.sensors[{index}].{key}"), value, expected)
        };
        let kind = match self.kind {
            KindRecord::Continuous => Kind::Continuous,
            KindRecord::Constant => Kind::Constant,
            KindRecord::Levels(levels) => {
                check(!levels.is_empty() && levels.is_sorted(), "kind.levels", &levels, "ascending levels")?;
                Kind::Levels(levels)
            }
            KindRecord::Angle { min, period } => {
                check(period > 0.0, "kind.angle.period", &period, "a positive period")?;
                Kind::Angle { min, period }
            }
            KindRecord::Counter => Kind::Counter,
        };
        check(
            self.action_range.is_none_or(|[min, max]| min <= max),
            "action_range",
            &self.action_range,
            "an ascending range",
        )?;
        let ScalerRecord { asinh, mean, transformed_std, raw_std } = self.scaler;
        let transform = asinh.map(|AsinhRecord { offset, scale }| AsinhTransform { offset, scale });
        let series_prior =
            self.series_prior.map(|SeriesPriorRecord { relative_std, min_std }| SeriesPrior { relative_std, min_std });
        let is_scalable =
            matches!(kind, Kind::Continuous | Kind::Counter) && transform.is_none() && transformed_std > 0.0;
        check(
            series_prior.is_none_or(|prior| is_scalable && prior.relative_std >= 0.0 && prior.min_std > 0.0),
            "series_prior",
            &series_prior,
            "a positive `min_std`, for a continuous sensor or a counter without a transform",
        )?;
        let decode_limit =
            |LimitRecord { value, snap_tolerance, is_user_set }| Limit { value, snap_tolerance, is_user_set };
        Ok(Sensor {
            name: self.name,
            column_index: self.column_index,
            kind,
            scaler: Scaler { transform, mean, transformed_std, raw_std },
            series_prior,
            min: self.min.map(decode_limit),
            max: self.max.map(decode_limit),
            decimals: self.decimals,
            is_action: self.action_range.is_some(),
            training_range: self.action_range,
            is_binary: self.is_binary,
            skips_networks: false,
        })
    }
}
