//! Tests of the engine against independent references, and of its back ends against each other.

mod backend_parity;
#[cfg(feature = "gpu")]
mod gpu;
mod graph_network;
mod groups;
mod network;
mod properties;
mod pytorch;
mod scan;

use fearless_simd::Level;

use pollster::block_on;

use crate::{Device, Engine, StepParams, pack_spans};

/// Lists every SIMD instruction set that this machine supports, from the best to the baseline.
pub fn list_cpu_levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2), best.as_sse2().map(Level::Sse2)]
            .into_iter()
            .flatten(),
    );
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

/// Panics if there is no adapter, so that a GPU test cannot pass without running.
#[cfg(feature = "gpu")]
fn get_gpu() -> Device {
    use std::sync::LazyLock;

    use crate::gpu::Gpu;

    static GPU: LazyLock<Gpu> = LazyLock::new(|| block_on(Gpu::open()).expect("the GPU tests need an adapter"));
    Device::Gpu(GPU.clone())
}

/// Limits the chunks of a GPU `engine` to `max_row_count` rows.
#[cfg(feature = "gpu")]
fn limit_chunk_rows(mut engine: Engine, max_row_count: usize) -> Engine {
    let Engine::Gpu(gpu_engine) = &mut engine else { panic!("`engine` must be on a GPU") };
    gpu_engine.max_chunk_row_count = max_row_count;
    engine
}

/// Lists the CPU with each of its instruction sets, and then the GPU if this build has that back end.
fn list_test_devices() -> Vec<Device> {
    let devices = list_cpu_levels().into_iter().map(Device::Cpu);
    #[cfg(feature = "gpu")]
    let devices = devices.chain([get_gpu()]);
    devices.collect()
}

/// Runs one step, and returns the losses followed by each matrix's gradient.
fn run_step(mut engine: Engine, lengths: &[usize], step: StepParams) -> Vec<Vec<f32>> {
    engine.run(&pack_spans(lengths.iter().copied()), &[step]).unwrap();
    let gradients = block_on(engine.read_gradients()).unwrap().into_iter().map(|matrix| matrix.values);
    [block_on(engine.take_output()).unwrap()].into_iter().chain(gradients).collect()
}

fn run_with_threads<R: Send>(thread_count: usize, run: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(run)
}

/// `tolerance` is relative to the largest magnitude in `expected`.
#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32, label: &str) {
    assert_eq!(actual.len(), expected.len(), "{label}");
    let max_error = tolerance * expected.iter().fold(1e-6, |max, value| value.abs().max(max));
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= max_error, "{label}[{index}] is {actual}, expected {expected}");
    }
}

#[cfg(not(feature = "gpu"))]
#[test]
fn a_build_without_the_gpu_feature_has_only_the_cpu() {
    use crate::{DeviceChoice, DeviceSelector, Error, list_devices};

    assert_eq!(block_on(list_devices()), [Device::cpu().get_info()]);
    assert!(matches!(block_on(DeviceSelector::new(DeviceChoice::Gpu)), Err(Error::NoGpu)));
    let mut selector = block_on(DeviceSelector::new(DeviceChoice::Auto)).unwrap();
    assert!(matches!(block_on(selector.select(1e12, 1000)), Device::Cpu(_)));
}
