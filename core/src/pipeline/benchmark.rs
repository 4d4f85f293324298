//! Times a training step on a device, for users to compare and report.

use crate::{error::Result, models::autoregressive::BenchmarkNetwork, training::TrainingGraph};
use gapweave_compute::{DeviceChoice, DeviceInfo, DeviceSelector, Engine, GpuCounters, Mode, StepParams, pack_spans};
use serde::Serialize;

/// The number of steps is doubled until they take this long.
const MIN_DURATION_SECONDS: f64 = 0.5;

struct BenchmarkCase {
    network: BenchmarkNetwork,
    sequence_count: usize,
    row_count: usize,
}

const CASES: [BenchmarkCase; 3] = [
    BenchmarkCase {
        network: BenchmarkNetwork { channel_count: 12, hidden_size: 96, layer_count: 2 },
        sequence_count: 10,
        row_count: 16,
    },
    BenchmarkCase {
        network: BenchmarkNetwork { channel_count: 28, hidden_size: 168, layer_count: 2 },
        sequence_count: 10,
        row_count: 50,
    },
    BenchmarkCase {
        network: BenchmarkNetwork { channel_count: 32, hidden_size: 128, layer_count: 1 },
        sequence_count: 256,
        row_count: 128,
    },
];

/// The time of one training step of one network size.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BenchmarkResult {
    /// The device that ran the step.
    pub device: DeviceInfo,
    /// The number of the network's parameters.
    pub parameter_count: usize,
    /// The number of sequences in the batch.
    pub sequence_count: usize,
    /// The number of rows in each sequence.
    pub row_count: usize,
    /// The mean time of a step.
    pub milliseconds: f64,
    /// The dispatches, submissions and readback of one step on a GPU.
    pub gpu_counters: Option<GpuCounters>,
}

/// Times a training step of the GRU-GBN of Dong et al. (2023) at three sizes. `read_clock` returns the seconds of any
/// monotonic clock.
pub async fn benchmark(choice: DeviceChoice, read_clock: impl Fn() -> f64) -> Result<Vec<BenchmarkResult>> {
    let (device, mut results) = (DeviceSelector::new(choice).await?.select(f64::MAX, 1).await, vec![]);
    for BenchmarkCase { network, sequence_count, row_count } in CASES {
        let mut rng = fastrand::Rng::with_seed(0);
        let TrainingGraph { graph, loss, inputs: input, parameters } = network.build_graph(&mut rng);
        let mut engine = Engine::new(&device, graph, Mode::Train { loss })?;
        engine.load(
            input,
            &(0..sequence_count * row_count * network.channel_count).map(|_| rng.f32()).collect::<Vec<_>>(),
        )?;

        let sequences = pack_spans(vec![row_count; sequence_count]);
        let (mut repeat_count, mut milliseconds, mut gpu_counters) = (0, 0.0, None);
        // The first round has one step, which also compiles the shaders.
        while repeat_count < 2 || milliseconds * f64::from(repeat_count) < 1e3 * MIN_DURATION_SECONDS {
            repeat_count = (2 * repeat_count).max(1);
            let start_seconds = read_clock();
            for step_count in 1..=repeat_count {
                engine.run(&sequences, &[StepParams { step_count, learning_rate: 1e-4, ..StepParams::NO_UPDATE }])?;
            }
            engine.take_output().await?;
            milliseconds = 1e3 * (read_clock() - start_seconds) / f64::from(repeat_count);
            gpu_counters = gpu_counters.or(engine.get_gpu_counters());
        }
        let parameter_count = parameters.parameter_count();
        results.push(BenchmarkResult {
            device: device.get_info(),
            parameter_count,
            sequence_count,
            row_count,
            milliseconds,
            gpu_counters,
        });
    }
    Ok(results)
}
