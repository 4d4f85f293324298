//! An open GPU, with its buffers, pipelines and error state.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use futures_channel::oneshot::{self, Receiver};
use gapweave_shaders::Shader;
use wgpu::{BufferBindingType, BufferUsages};

use super::limits::{FLOAT_BYTES, MAX_BINDING_FLOATS, check_limit};
use crate::{DeviceInfo, DeviceKind, Error, Result};

const IS_BROWSER: bool = cfg!(target_family = "wasm");
/// A binding must hold at least one array element, and the largest element is a `Tap`.
const MIN_BINDING_FLOATS: usize = 8;

/// The key and the value of a WGSL `override` constant.
pub type Override = (&'static str, u32);

#[derive(PartialEq, Eq, Hash)]
struct PipelineKey {
    shader_name: &'static str,
    overrides: Vec<Override>,
}

/// A device with WebGPU's default limits and no optional features. Clones share the device.
#[derive(Clone)]
pub struct Gpu {
    info: DeviceInfo,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    /// The layout of bind group 0, which all shaders share.
    pub(super) shared_layout: wgpu::BindGroupLayout,
    pipelines: Arc<Mutex<HashMap<PipelineKey, wgpu::ComputePipeline>>>,
    /// In a browser, the buffers of the latest job, which would otherwise be freed only by garbage collection.
    job_buffers: Arc<Mutex<Vec<wgpu::Buffer>>>,
    /// wgpu reports errors through callbacks. The first error is stored here, and the next read returns it.
    first_error: Arc<OnceLock<String>>,
}

impl Gpu {
    pub(crate) async fn list_adapters() -> Vec<DeviceInfo> {
        let adapters = create_instance().enumerate_adapters(wgpu::Backends::PRIMARY).await;
        adapters.iter().map(|adapter| describe_adapter(&adapter.get_info())).collect()
    }

    /// Opens the preferred adapter. A web page runs many small jobs in sequence, so in a browser they share one device
    /// and its pipelines until that device fails.
    pub(crate) async fn open() -> Result<Self> {
        thread_local!(static CACHED_GPU: RefCell<Option<Gpu>> = const { RefCell::new(None) });
        let gpu = match CACHED_GPU.take().filter(|gpu| gpu.first_error.get().is_none()) {
            Some(cached_gpu) => cached_gpu,
            None => Self::request_device().await?,
        };
        gpu.job_buffers.lock().expect("the mutex is not poisoned").drain(..).for_each(|buffer| buffer.destroy());
        CACHED_GPU.set(IS_BROWSER.then(|| gpu.clone()));
        Ok(gpu)
    }

    pub(crate) fn get_info(&self) -> &DeviceInfo {
        &self.info
    }

    async fn request_device() -> Result<Self> {
        // Creating an instance panics in an environment without WebGPU, such as Node.js.
        if IS_BROWSER && !wgpu::util::is_browser_webgpu_supported().await {
            return Err(Error::NoGpu);
        }
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = create_instance().request_adapter(&options).await.map_err(|_| Error::NoGpu)?;
        let (device, queue) = adapter.request_device(&wgpu::DeviceDescriptor::default()).await.map_err(to_gpu_error)?;

        let first_error = Arc::new(OnceLock::new());
        let (uncaptured_error, lost_error) = (first_error.clone(), first_error.clone());
        device.on_uncaptured_error(Arc::new(move |error| _ = uncaptured_error.set(error.to_string())));
        device.set_device_lost_callback(move |_, reason| _ = lost_error.set(format!("the device was lost: {reason}")));

        let entries = [
            create_layout_entry(0, BufferBindingType::Uniform),
            create_layout_entry(1, BufferBindingType::Storage { read_only: true }),
        ];
        let shared_layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        Ok(Self {
            info: describe_adapter(&adapter.get_info()),
            device,
            queue,
            shared_layout,
            pipelines: Arc::default(),
            job_buffers: Arc::default(),
            first_error,
        })
    }

    /// Creates a zeroed storage buffer.
    pub(super) fn create_storage(&self, float_count: usize) -> Result<wgpu::Buffer> {
        check_limit("buffer element count", float_count, MAX_BINDING_FLOATS)?;
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Ok(self.create_buffer(float_count.max(MIN_BINDING_FLOATS) * FLOAT_BYTES, usage))
    }

    pub(super) fn create_storage_with<T: bytemuck::Pod>(&self, contents: &[T]) -> Result<wgpu::Buffer> {
        let buffer = self.create_storage(size_of_val(contents) / FLOAT_BYTES)?;
        self.write_buffer(&buffer, contents);
        Ok(buffer)
    }

    /// Creates a buffer for [`Self::read_staging`].
    pub(super) fn create_staging(&self, byte_count: usize) -> wgpu::Buffer {
        self.create_buffer(byte_count, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
    }

    pub(super) fn create_buffer(&self, byte_count: usize, usage: BufferUsages) -> wgpu::Buffer {
        let size = byte_count as u64;
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let buffer = self.device.create_buffer(&descriptor);
        self.job_buffers.lock().expect("the mutex is not poisoned").extend(IS_BROWSER.then(|| buffer.clone()));
        buffer
    }

    /// Queues a write to the start of `buffer`. It takes effect before the next submission.
    pub(super) fn write_buffer<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer, contents: &[T]) {
        self.queue.write_buffer(buffer, 0, bytemuck::cast_slice(contents));
    }

    /// Waits for all queued work, and then reads the start of a staging buffer.
    pub(super) async fn read_staging(&self, staging: &wgpu::Buffer, byte_count: usize) -> Result<Vec<f32>> {
        let (sender, receiver) = oneshot::channel();
        staging.map_async(wgpu::MapMode::Read, ..byte_count as u64, |result| _ = sender.send(result));
        let mapping_result = self.wait_for_mapping(receiver).await;
        // The first error is the cause of any later one.
        if let Some(error) = self.first_error.get() {
            return Err(to_gpu_error(error));
        }
        mapping_result?.map_err(to_gpu_error)?;
        let floats =
            bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..byte_count as u64).map_err(to_gpu_error)?);
        staging.unmap();
        Ok(floats)
    }

    /// A browser polls the device itself, and does not allow blocking.
    #[cfg(target_family = "wasm")]
    async fn wait_for_mapping<T>(&self, receiver: Receiver<T>) -> Result<T> {
        receiver.await.map_err(to_gpu_error)
    }

    /// `wgpu::Device::poll` panics if the device is lost or out of memory, whereas wgpu-core returns the error.
    #[cfg(not(target_family = "wasm"))]
    async fn wait_for_mapping<T>(&self, receiver: Receiver<T>) -> Result<T> {
        let device = self.device.as_core().expect("a native device uses wgpu-core");
        device.poll(wgpu::wgt::PollType::wait_indefinitely()).map_err(to_gpu_error)?;
        receiver.await.map_err(to_gpu_error)
    }

    /// Reads the start of a storage buffer.
    pub(super) async fn read_storage(&self, buffer: &wgpu::Buffer, float_count: usize) -> Result<Vec<f32>> {
        let byte_count = float_count * FLOAT_BYTES;
        let staging = self.create_staging(byte_count);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, byte_count as u64);
        self.queue.submit([encoder.finish()]);
        self.read_staging(&staging, byte_count).await
    }

    /// Returns the pipeline for `shader` with these `overrides`, and compiles it on first use.
    pub(super) fn get_pipeline(&self, shader: &Shader, overrides: &[Override]) -> wgpu::ComputePipeline {
        let key = PipelineKey { shader_name: shader.name, overrides: overrides.to_vec() };
        let mut pipelines = self.pipelines.lock().expect("the mutex is not poisoned");
        pipelines.entry(key).or_insert_with(|| self.compile_pipeline(shader, overrides)).clone()
    }

    fn compile_pipeline(&self, shader: &Shader, overrides: &[Override]) -> wgpu::ComputePipeline {
        let label = Some(shader.name);
        let entries: Vec<_> = (0..)
            .zip(shader.is_writable)
            .map(|(binding, is_writable)| {
                create_layout_entry(binding, BufferBindingType::Storage { read_only: !is_writable })
            })
            .collect();
        let kernel_layout =
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
        let layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&self.shared_layout), Some(&kernel_layout)],
            immediate_size: 0,
        });
        let constants: Vec<_> = overrides.iter().map(|&(key, value)| (key, f64::from(value))).collect();
        let source = wgpu::ShaderSource::Wgsl(shader.source.into());
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                // Every kernel writes its workgroup memory before reading it.
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        })
    }

    /// Binds `resources` to consecutive bindings from 0.
    pub(super) fn create_bind_group<'a>(
        &self,
        layout: &wgpu::BindGroupLayout,
        resources: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
    ) -> wgpu::BindGroup {
        let entries: Vec<_> =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }
}

#[cfg(not(target_family = "wasm"))]
impl Drop for Gpu {
    /// Leaks the queue of a failed device. Dropping a queue waits for it, and wgpu aborts if that runs out of memory.
    fn drop(&mut self) {
        if self.first_error.get().is_some() {
            std::mem::forget(self.queue.clone());
        }
    }
}

fn create_instance() -> wgpu::Instance {
    let descriptor = wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    wgpu::Instance::new(descriptor.with_env())
}

fn describe_adapter(info: &wgpu::AdapterInfo) -> DeviceInfo {
    let kind = if info.device_type == wgpu::DeviceType::Cpu { DeviceKind::SoftwareGpu } else { DeviceKind::Gpu };
    DeviceInfo { kind, name: format!("{} ({})", info.name, info.backend).trim().into() }
}

fn create_layout_entry(binding: u32, binding_type: BufferBindingType) -> wgpu::BindGroupLayoutEntry {
    let has_dynamic_offset = binding_type == BufferBindingType::Uniform;
    wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty: binding_type, has_dynamic_offset, min_binding_size: None },
        count: None,
    }
}

/// Converts a driver's error to a message of one line.
fn to_gpu_error(cause: impl ToString) -> Error {
    Error::Gpu(cause.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
}
