//! The predictions of several methods for the same gaps, and their combination.

use std::collections::BTreeMap;

use super::EnsembleWeights;
use crate::{
    data::{GapClass, Imputation, RawSequences, Sensor, SeriesScale},
    models::{imputer::MethodOutput, registry::Method},
};

/// The mean absolute value of a moderately heavy-tailed error, in its standard deviations.
pub const MAE_PER_STD_DEV: f32 = 0.75;

/// All lists are `[row][channel]`.
pub struct MethodOutputs {
    pub channel_count: usize,
    pub gap_classes: Vec<GapClass>,
    /// The posterior of the base model: the VAR model of an ensemble, or a state-space model.
    pub base_means: Vec<f32>,
    /// Empty for a model that has no prediction intervals.
    pub base_std_devs: Vec<f32>,
    /// The methods that ran.
    pub by_method: BTreeMap<Method, MethodOutput>,
}

impl MethodOutputs {
    /// Returns the values of `method`, or the base model's if no cell was requested from that method.
    pub fn get_values(&self, method: Method) -> &[f32] {
        self.by_method.get(&method).map_or(&self.base_means, |output| &output.values)
    }

    /// Converts the outputs for `raw` from the units of each series.
    pub(super) fn convert_to_pooled_units(&mut self, raw: &RawSequences, sensors: &[Sensor]) {
        let methods = self.by_method.values_mut().map(|output| (&mut output.values, output.scales.as_mut()));
        for (values, errors) in methods.chain([(&mut self.base_means, Some(&mut self.base_std_devs))]) {
            raw.convert_units(sensors, values, SeriesScale::to_pooled_value);
            errors.into_iter().for_each(|errors| raw.convert_units(sensors, errors, SeriesScale::to_pooled_error));
        }
    }

    /// Returns the imputation of `method`. [`Method::Auto`] combines the methods by `weights`, or is the base model
    /// if there are none.
    pub fn combine(&self, method: Method, weights: Option<&EnsembleWeights>) -> Imputation {
        let values = match weights.filter(|_| method == Method::Auto) {
            Some(weights) => self.compute_weighted_values(weights),
            None => self.get_values(method).to_vec(),
        };
        let mut scale_sources = self.by_method.iter().filter(|&(&other, _)| method == other || method == Method::Auto);
        let predicted_scales =
            scale_sources.rfind(|(_, output)| output.scales.is_some()).and_then(|(_, output)| output.scales.as_ref());
        let select_scale = |(cell, std_dev): (usize, &f32)| match predicted_scales {
            Some(scales) if !self.gap_classes[cell].is_forecast() => scales[cell],
            _ => MAE_PER_STD_DEV * std_dev,
        };
        let scales = self.base_std_devs.iter().enumerate().map(select_scale).collect();
        Imputation { channel_count: self.channel_count, values, scales }
    }

    /// Replaces one channel of `imputation` with the base model's.
    pub fn copy_base_channel(&self, channel: usize, imputation: &mut Imputation) {
        for cell in (channel..self.base_std_devs.len()).step_by(self.channel_count) {
            imputation.values[cell] = self.base_means[cell];
            imputation.scales[cell] = MAE_PER_STD_DEV * self.base_std_devs[cell];
        }
    }

    fn compute_weighted_values(&self, weights: &EnsembleWeights) -> Vec<f32> {
        let tables: Vec<_> = weights.methods.iter().map(|&method| self.get_values(method)).collect();
        let compute_value = |(cell, &gap_class): (usize, &GapClass)| {
            if gap_class.length == 0 {
                return self.base_means[cell];
            }
            weights
                .iter_weights(cell % self.channel_count, gap_class)
                .zip(&tables)
                .map(|(weight, table)| weight * table[cell])
                .sum()
        };
        self.gap_classes.iter().enumerate().map(compute_value).collect()
    }
}
