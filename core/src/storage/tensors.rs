//! The named tensors of a file.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use gapweave_compute::LinearWeights;
use serde::Deserialize;

/// The precision of the networks' weights in a model file. Linear models are always `f32`, because their terms nearly
/// cancel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Single precision
    #[default]
    F32,
    /// Half precision
    F16,
}

pub struct StoredTensor {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
    /// The precision to write it in.
    pub precision: Precision,
}

/// Tensors by name. A reader removes each tensor that it uses, so that the unused ones can be reported.
#[derive(Default)]
pub struct TensorStore {
    tensors: BTreeMap<String, StoredTensor>,
    network_precision: Precision,
}

impl TensorStore {
    /// Creates an empty store in which [`Self::insert_network_weights`] uses `network_precision`.
    pub fn new(network_precision: Precision) -> Self {
        Self { tensors: BTreeMap::new(), network_precision }
    }

    /// Yields the tensors in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &StoredTensor)> {
        self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    pub fn into_tensors(self) -> impl Iterator<Item = (String, StoredTensor)> {
        self.tensors.into_iter()
    }

    /// Adds a tensor in single precision.
    pub fn insert(&mut self, name: String, shape: Vec<usize>, values: Vec<f32>) {
        self.tensors.insert(name, StoredTensor { shape, values, precision: Precision::F32 });
    }

    /// Adds a layer's weights with the shape `[group, input, output]`, where the last input row is the bias.
    pub fn insert_network_weights(&mut self, name: String, weights: &LinearWeights) {
        let shape = vec![weights.group_count, weights.input_size + 1, weights.output_size];
        let tensor = StoredTensor { shape, values: weights.values.clone(), precision: self.network_precision };
        self.tensors.insert(name, tensor);
    }

    /// Removes a tensor without validating it.
    pub fn remove(&mut self, name: &str) -> Option<StoredTensor> {
        self.tensors.remove(name)
    }

    /// Removes a model's tensor. Fails unless it has `shape` and all its values are finite.
    pub fn take(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let fail = |problem: String| Err(Error::invalid_model(format!("tensor {name:?} {problem}")));
        let Some(tensor) = self.remove(name) else { return fail("is missing".into()) };
        if tensor.shape != shape {
            return fail(format!("has the shape {:?}, expected {shape:?}", tensor.shape));
        }
        match tensor.values.iter().find(|value| !value.is_finite()) {
            Some(value) => fail(format!("contains {value}, expected finite values")),
            None => Ok(tensor.values),
        }
    }

    /// Fails if any tensor has not been taken.
    pub fn check_all_used(&self) -> Result<()> {
        let Some(name) = self.tensors.keys().next() else { return Ok(()) };
        Err(Error::invalid_model(format!("tensor {name:?} does not belong to the model")))
    }
}
