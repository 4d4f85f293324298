//! The subcommands. Each reads its files, calls `gapweave-core`, and writes its output and its summary.

mod devices;
mod evaluate;
mod inspect;
mod manual;
mod table_tasks;
mod train;

use std::process::ExitCode;

use crate::{
    args::{Cli, Command},
    error::CliError,
    output,
    summary::SummaryFormat,
};

pub fn run_command(Cli { command, thread_count, prints_json }: Cli) -> Result<ExitCode, CliError> {
    start_thread_pool(thread_count)?;
    let summary_format = if prints_json { SummaryFormat::Json } else { SummaryFormat::Text };
    match command {
        Command::Fill(args) => return table_tasks::run_fill(args, summary_format),
        Command::Forecast(args) => return table_tasks::run_forecast(args, summary_format),
        Command::Score(args) => return table_tasks::run_score(args, summary_format),
        Command::Sample(args) => return table_tasks::run_sample(args, summary_format),
        Command::Aggregate(args) => return table_tasks::run_aggregate(args, summary_format),
        Command::Detect(args) => return table_tasks::run_detect(args, summary_format),
        Command::Train(args) => train::run_train(&args, summary_format)?,
        Command::Tune(args) => train::run_tune(args, summary_format)?,
        Command::Evaluate(args) => evaluate::run_evaluate(&args, summary_format)?,
        Command::Inspect(args) => inspect::run_inspect(&args, summary_format)?,
        Command::Devices(args) => devices::run_devices(&args, summary_format)?,
        Command::Completions { shell } => output::write_stdout(manual::generate_completions(shell))?,
        Command::Manual => output::write_stdout(manual::render_man_page())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The main thread joins the pool, so that a parallel step does not wait for a worker to wake up.
fn start_thread_pool(thread_count: Option<u16>) -> Result<(), CliError> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(thread_count.map_or(0, usize::from))
        .use_current_thread()
        .build_global()
        .map_err(|error| CliError::new(format_args!("cannot start the thread pool: {error}")))
}
