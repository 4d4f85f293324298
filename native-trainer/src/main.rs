//! `trainer`: Gapweave's command line. It handles arguments, files and the terminal; `gapweave-core` has the logic.

mod args;
mod batch;
mod checkpoint;
mod commands;
mod error;
mod input;
mod output;
mod parquet;
mod plan;
mod progress;
mod report;
mod summary;
mod summary_text;
mod table_encoder;
mod template;
mod transform;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    // Without a desktop session, Mesa's device-selection layer prints errors that are irrelevant to compute work.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        #[expect(unsafe_code, reason = "no other thread exists yet")]
        unsafe {
            std::env::set_var("NODEVICE_SELECT", "1");
        }
    }
    // Windows shells do not expand globs such as `*.csv`, so `wild` does.
    match commands::run_command(args::Cli::parse_from(wild::args_os())) {
        Ok(exit_code) => exit_code,
        Err(error) => {
            output::write_stderr(&format!("error: {}\n", error.message));
            error.exit_code
        }
    }
}
