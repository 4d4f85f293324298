//! The autoregressive network in a model file of format 2. The keys and the tensors' names are frozen.

use crate::{
    data::Schema,
    error::Result,
    nn::NamedParameters,
    options::Family,
    storage::{TensorStore, check_dimension, check_field, decode_record, encode_record},
};
use gapweave_compute::{Noise, RecurrentCell};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    gbn::Gbn,
    mixture::Mixture,
    network::{AutoregressiveConfig, AutoregressiveNetwork, compute_input_size},
};

pub const ID: &str = "autoregressive";
const MAX_LAYER_COUNT: usize = 64;
const MAX_COMPONENT_COUNT: usize = 1000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct NetworkRecord {
    family: Family,
    cell: Option<RecurrentCell>,
    hidden_size: usize,
    layer_count: usize,
    head_hidden_size: usize,
    member_count: usize,
    component_count: usize,
    parents: Vec<Vec<usize>>,
    /// Of Student's t noise. Without it, the noise is Gaussian.
    degrees_of_freedom: Option<f32>,
    log_scale_range: [f32; 2],
}

impl NetworkRecord {
    fn validate(&self, channel_count: usize) -> Result<()> {
        let check = |is_valid, key, value: &dyn std::fmt::Debug, expected: &str| {
            check_field(is_valid, &format!("{ID}.{key}"), value, expected)
        };
        check(!self.family.is_state_space(), "family", &self.family, "an autoregressive family")?;
        check_dimension("autoregressive.hidden_size", self.hidden_size)?;
        check_dimension("autoregressive.head_hidden_size", self.head_hidden_size)?;
        check_dimension("autoregressive.member_count", self.member_count)?;
        for (key, count, max_count) in [
            ("layer_count", self.layer_count, MAX_LAYER_COUNT),
            ("component_count", self.component_count, MAX_COMPONENT_COUNT),
        ] {
            check((1..=max_count).contains(&count), key, &count, &format!("1..={max_count}"))?;
        }
        let is_acyclic =
            self.parents.iter().enumerate().all(|(child, parents)| parents.iter().all(|&parent| parent < child));
        let expected = format!("{channel_count} lists of earlier channels");
        check(self.parents.len() == channel_count && is_acyclic, "parents", &self.parents, &expected)?;
        let is_valid = self.degrees_of_freedom.is_none_or(|value| (2.5..1e6).contains(&value));
        check(is_valid, "degrees_of_freedom", &self.degrees_of_freedom, "2.5..1e6")?;
        let [min, max] = self.log_scale_range;
        check(min <= max, "log_scale_range", &self.log_scale_range, "an ascending range")
    }
}

impl AutoregressiveNetwork {
    /// Adds the network's tensors, and returns its record.
    pub fn save_record(&self, tensors: &mut TensorStore) -> Value {
        for (index, member) in self.members.iter().enumerate() {
            member.save(&format!("{ID}.{index}"), tensors);
        }
        let AutoregressiveConfig { family, cell, hidden_size, layer_count, head_hidden_size, density, .. } =
            self.config.clone();
        let Mixture { component_count, component: Gbn { parents, noise, log_scale_range } } = density;
        let degrees_of_freedom = match noise {
            Noise::StudentT { degrees_of_freedom } => Some(degrees_of_freedom),
            Noise::Gaussian | Noise::Absolute => None,
        };
        encode_record(&NetworkRecord {
            family,
            cell,
            hidden_size,
            layer_count,
            head_hidden_size,
            member_count: self.members.len(),
            component_count,
            parents,
            degrees_of_freedom,
            log_scale_range,
        })
    }

    /// The inverse of [`Self::save_record`].
    pub fn load(record: Value, schema: &Schema, has_var_model: bool, tensors: &mut TensorStore) -> Result<Self> {
        let (record, channel_count) = (decode_record::<NetworkRecord>(record, ID)?, schema.channel_count());
        record.validate(channel_count)?;
        let noise = record
            .degrees_of_freedom
            .map_or(Noise::Gaussian, |degrees_of_freedom| Noise::StudentT { degrees_of_freedom });
        let component = Gbn { parents: record.parents, noise, log_scale_range: record.log_scale_range };
        let config = AutoregressiveConfig {
            family: record.family,
            input_size: compute_input_size(channel_count, schema.time_features.feature_count(), has_var_model),
            cell: record.cell,
            hidden_size: record.hidden_size,
            layer_count: record.layer_count,
            head_hidden_size: record.head_hidden_size,
            density: Mixture { component_count: record.component_count, component },
        };
        let specs = config.list_parameters();
        let members =
            (0..record.member_count).map(|index| NamedParameters::load(&format!("{ID}.{index}"), &specs, tensors));
        Ok(Self { members: members.collect::<Result<_>>()?, config })
    }
}
