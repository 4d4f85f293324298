//! The buffers of a plan's tensors, and the creation of bind groups from them.

use gapweave_shaders::KernelBindings;

use super::{
    context::{Gpu, Override},
    weights::DeviceWeights,
};
use crate::{Result, kernel::View, plan::Plan};

/// A pipeline with its bind group 1.
#[derive(Clone)]
pub struct BoundPipeline {
    pub pipeline: wgpu::ComputePipeline,
    pub bind_group: wgpu::BindGroup,
}

/// The value of one field of a shader's `Bindings`.
pub enum Resource<'a> {
    Buffer(&'a wgpu::Buffer),
    /// The plan's buffer that this view refers to.
    Tensor(View),
    /// An optional tensor that the kernel will not access. It gets a placeholder buffer.
    Absent,
}

impl<'a> From<&'a wgpu::Buffer> for Resource<'a> {
    fn from(buffer: &'a wgpu::Buffer) -> Self {
        Self::Buffer(buffer)
    }
}

impl From<View> for Resource<'_> {
    fn from(view: View) -> Self {
        Self::Tensor(view)
    }
}

impl From<Option<View>> for Resource<'_> {
    fn from(view: Option<View>) -> Self {
        view.map_or(Self::Absent, Self::Tensor)
    }
}

/// The buffers that kernels can bind.
pub struct Binder<'a> {
    pub gpu: &'a Gpu,
    pub plan: &'a Plan,
    pub weights: &'a DeviceWeights,
    buffers: Vec<wgpu::Buffer>,
    /// The placeholder for every absent input.
    read_only_dummy: wgpu::Buffer,
    /// The placeholders for absent outputs. WebGPU forbids binding a writable buffer twice.
    writable_dummies: [wgpu::Buffer; 3],
}

impl<'a> Binder<'a> {
    /// Allocates the plan's buffers for chunks of up to `row_capacity` rows.
    pub fn new(gpu: &'a Gpu, plan: &'a Plan, weights: &'a DeviceWeights, row_capacity: usize) -> Result<Self> {
        let buffers = plan.buffer_strides.iter().map(|stride| gpu.create_storage(row_capacity * stride));
        let buffers = buffers.collect::<Result<_>>()?;
        let read_only_dummy = gpu.create_storage(0)?;
        let writable_dummies = [gpu.create_storage(0)?, gpu.create_storage(0)?, gpu.create_storage(0)?];
        Ok(Self { gpu, plan, weights, buffers, read_only_dummy, writable_dummies })
    }

    pub fn get_buffer(&self, view: View) -> &wgpu::Buffer {
        &self.buffers[view.buffer_index]
    }

    /// Binds `bindings` to their shader.
    pub fn bind<'b>(&self, bindings: impl KernelBindings<Resource<'b>>) -> BoundPipeline {
        self.bind_with_overrides(bindings, &[])
    }

    pub fn bind_with_overrides<'b, B: KernelBindings<Resource<'b>>>(
        &self,
        bindings: B,
        overrides: &[Override],
    ) -> BoundPipeline {
        let pipeline = self.gpu.get_pipeline(B::SHADER, overrides);
        let mut writable_dummies = self.writable_dummies.iter();
        let mut buffers = vec![];
        for (resource, &is_writable) in bindings.into_buffers().into_iter().zip(B::SHADER.is_writable) {
            buffers.push(match resource {
                Resource::Buffer(buffer) => buffer,
                Resource::Tensor(view) => self.get_buffer(view),
                Resource::Absent if is_writable => writable_dummies.next().expect("a kernel omits at most 3 outputs"),
                Resource::Absent => &self.read_only_dummy,
            });
        }
        let resources = buffers.into_iter().map(wgpu::Buffer::as_entire_binding);
        let bind_group = self.gpu.create_bind_group(&pipeline.get_bind_group_layout(1), resources);
        BoundPipeline { pipeline, bind_group }
    }
}
