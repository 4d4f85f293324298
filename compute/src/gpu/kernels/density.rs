//! The host side of `density.wgsl` and `density_gradient.wgsl`.

use gapweave_shaders::{density, density_gradient, shared::density as shared};

use super::{DispatchContext, GpuKernel};
use crate::{
    Likelihood, Noise, Result,
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid, to_optional_uniform},
    },
    graph::likelihood::{ABSOLUTE_SCALE_GRADIENT_FACTOR, BIAS_HEAD, FIRST_COEFFICIENT_HEAD, LOG_SCALE_HEAD},
    kernel::{Density, DensityGradient, DensityInputs},
};

const _: () = {
    assert!(BIAS_HEAD == shared::BIAS_HEAD as usize);
    assert!(LOG_SCALE_HEAD == shared::LOG_SCALE_HEAD as usize);
    assert!(FIRST_COEFFICIENT_HEAD == shared::FIRST_COEFFICIENT_HEAD as usize);
    assert!(ABSOLUTE_SCALE_GRADIENT_FACTOR == density_gradient::ABSOLUTE_SCALE_GRADIENT_FACTOR);
};

impl GpuKernel for Density {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        Ok(binder.bind(density::Bindings {
            values: self.inputs.values.into(),
            heads: self.inputs.heads.into(),
            parents: self.inputs.parents.into(),
            weights: self.inputs.weights.into(),
            losses: self.losses.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, .. }: &DispatchContext) {
        let params = density::Params { density: convert_inputs(&self.inputs) };
        queue.push(pipeline, Grid::for_elements(chunk.row_count * self.inputs.values.width), chunk, params);
    }
}

impl GpuKernel for DensityGradient {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        Ok(binder.bind(density_gradient::Bindings {
            values: self.inputs.values.into(),
            heads: self.inputs.heads.into(),
            parents: self.inputs.parents.into(),
            weights: self.inputs.weights.into(),
            head_gradients: self.head_gradients.into(),
            value_gradients: self.value_gradients.map(|target| target.view).into(),
            parent_gradients: self.parent_gradients.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, .. }: &DispatchContext) {
        let params = density_gradient::Params {
            has_value_gradient: self.value_gradients.is_some().into(),
            accumulate_value_gradient: self.value_gradients.is_some_and(|target| target.accumulate).into(),
            has_parent_gradient: self.parent_gradients.is_some().into(),
            learn_scale: self.inputs.likelihood.learn_scale.into(),
            density: convert_inputs(&self.inputs),
        };
        queue.push(pipeline, Grid::for_elements(chunk.row_count * self.inputs.values.width), chunk, params);
    }
}

fn convert_inputs(inputs: &DensityInputs) -> shared::Density {
    let Likelihood { noise, log_scale_range: [min_log_scale, max_log_scale], .. } = inputs.likelihood;
    let (noise_code, degrees_of_freedom) = match noise {
        Noise::Gaussian => (shared::NOISE_GAUSSIAN, None),
        Noise::StudentT { degrees_of_freedom } => (shared::NOISE_STUDENT_T, Some(degrees_of_freedom)),
        Noise::Absolute => (shared::NOISE_ABSOLUTE, None),
    };
    shared::Density {
        values: inputs.values.to_uniform(),
        heads: inputs.heads.to_uniform(),
        parents: to_optional_uniform(inputs.parents),
        weights: inputs.weights.to_uniform(),
        parent_count: inputs.parent_count as u32,
        noise: noise_code,
        degrees_of_freedom: degrees_of_freedom.unwrap_or_default(),
        min_log_scale,
        max_log_scale,
        log_normalizer: noise.log_normalizer(),
    }
}
