//! Concurrent training of several models, such as restarts, tuning trials or the members of an ensemble.
//!
//! A small model's step is too short to divide among threads, so on the CPU each thread runs whole engines. On a GPU,
//! the steps of every engine are submitted before any result is awaited.

use crate::{Engine, Result, Span, StepParams, parallel};

/// The sequences of a batch, and the optimiser step to run on them. Without a step, only the forward pass runs.
pub type Batch = (Vec<Span>, Option<StepParams>);

/// Runs each engine on its batches. The results are bit-identical to those of running each engine separately.
pub fn run_concurrently<'a>(jobs: impl IntoIterator<Item = (&'a mut Engine, Vec<Batch>)>) -> Result<()> {
    let mut cpu_jobs = vec![];
    for (engine, batches) in jobs {
        match engine {
            Engine::Cpu(engine) => cpu_jobs.push((engine, batches)),
            Engine::Gpu(engine) => batches.iter().try_for_each(|(spans, step)| engine.run(spans, step.as_slice()))?,
        }
    }
    let is_single_threaded = cpu_jobs.len() >= parallel::get_thread_count();
    parallel::map(cpu_jobs, |(engine, batches)| {
        engine.set_single_threaded(is_single_threaded);
        batches.iter().for_each(|(spans, step)| engine.run(spans, step.as_slice()));
    });
    Ok(())
}
