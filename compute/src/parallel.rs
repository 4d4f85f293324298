//! Parallel iteration. WebAssembly has one thread, so its build omits rayon.

#[cfg(not(target_family = "wasm"))]
use rayon::prelude::*;

/// Returns the number of threads in the current pool.
pub fn get_thread_count() -> usize {
    cfg_select! {
        target_family = "wasm" => 1,
        _ => rayon::current_num_threads(),
    }
}

/// Applies `transform` to the `items` in parallel, and returns the results in the order of the items.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, transform: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    cfg_select! {
        target_family = "wasm" => items.into_iter().map(transform).collect(),
        _ => Vec::from_iter(items).into_par_iter().map(transform).collect(),
    }
}

/// Runs the `workers` in parallel. Each takes jobs from a shared queue and calls `run_job`, until the queue is empty.
pub fn for_each_with_worker<W: Send, J>(
    workers: &mut [W],
    jobs: impl Iterator<Item = J> + Send,
    run_job: impl Fn(&mut W, J) + Sync,
) {
    cfg_select! {
        target_family = "wasm" => jobs.for_each(|job| run_job(&mut workers[0], job)),
        _ => {
            if let [worker] = workers {
                return jobs.for_each(|job| run_job(worker, job));
            }
            let queue = std::sync::Mutex::new(jobs);
            let take_job = || queue.lock().expect("the job queue's mutex is not poisoned").next();
            workers.par_iter_mut().for_each(|worker| std::iter::from_fn(take_job).for_each(|job| run_job(worker, job)));
        }
    }
}
