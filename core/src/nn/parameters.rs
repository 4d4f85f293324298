//! A network's weights by name.

use crate::{error::Result, storage::TensorStore};
use gapweave_compute::LinearWeights;

/// The name and the shape of one layer's weights.
pub struct ParameterSpec {
    pub name: String,
    pub group_count: usize,
    pub input_size: usize,
    pub output_size: usize,
}

impl ParameterSpec {
    pub fn new(name: impl Into<String>, group_count: usize, input_size: usize, output_size: usize) -> Self {
        Self { name: name.into(), group_count, input_size, output_size }
    }

    /// The number of weights and biases.
    pub fn parameter_count(&self) -> usize {
        self.group_count * (self.input_size + 1) * self.output_size
    }

    /// Samples weights uniformly from `-bound..bound`.
    pub fn sample_uniform(&self, bound: f32, rng: &mut fastrand::Rng) -> LinearWeights {
        LinearWeights::sample_uniform([self.group_count, self.input_size, self.output_size], bound, rng)
    }

    pub fn with_values(&self, values: Vec<f32>) -> LinearWeights {
        let Self { group_count, input_size, output_size, .. } = *self;
        LinearWeights { group_count, input_size, output_size, values }
    }
}

/// The weights of each layer, in the order in which the training graph uses them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedParameters(pub Vec<(String, LinearWeights)>);

impl NamedParameters {
    pub fn from_specs(specs: &[ParameterSpec], mut init_weights: impl FnMut(&ParameterSpec) -> LinearWeights) -> Self {
        Self(specs.iter().map(|spec| (spec.name.clone(), init_weights(spec))).collect())
    }

    pub fn list_specs(&self) -> Vec<ParameterSpec> {
        let to_spec = |(name, weights): &(String, LinearWeights)| {
            ParameterSpec::new(name, weights.group_count, weights.input_size, weights.output_size)
        };
        self.0.iter().map(to_spec).collect()
    }

    pub fn find(&self, name: &str) -> Option<&LinearWeights> {
        self.0.iter().find(|(other, _)| other == name).map(|(_, weights)| weights)
    }

    /// Returns the weights of a layer that the network is known to have.
    pub fn get(&self, name: &str) -> &LinearWeights {
        self.find(name).unwrap_or_else(|| panic!("the network has no parameter {name:?}"))
    }

    /// Returns the input and the hidden weights of the recurrent layer `name`.
    pub fn get_recurrent(&self, name: &str) -> [&LinearWeights; 2] {
        ["input", "hidden"].map(|suffix| self.get(&format!("{name}.{suffix}")))
    }

    pub fn parameter_count(&self) -> usize {
        self.0.iter().map(|(_, weights)| weights.values.len()).sum()
    }

    /// Stores each layer as the tensor `{prefix}.{name}`.
    pub fn save(&self, prefix: &str, tensors: &mut TensorStore) {
        self.0.iter().for_each(|(name, weights)| tensors.insert_network_weights(format!("{prefix}.{name}"), weights));
    }

    /// The inverse of [`Self::save`].
    pub fn load(prefix: &str, specs: &[ParameterSpec], tensors: &mut TensorStore) -> Result<Self> {
        let load_layer = |spec: &ParameterSpec| {
            let shape = [spec.group_count, spec.input_size + 1, spec.output_size];
            Ok((spec.name.clone(), spec.with_values(tensors.take(&format!("{prefix}.{}", spec.name), &shape)?)))
        };
        specs.iter().map(load_layer).collect::<Result<_>>().map(Self)
    }
}
