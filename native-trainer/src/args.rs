//! The command-line arguments. Each task's own options come from `gapweave-core`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;
use gapweave_core::{
    AggregateOptions, EvaluateOptions, FillOptions, ForecastOptions, Precision, ReadOptions, RunOptions, SampleOptions,
    ScoreOptions, TrainOptions,
};

/// The path that denotes standard input or standard output.
pub const STDIO_PATH: &str = "-";

/// Learns a joint model of a set of sensors, then fills the gaps in their log, forecasts it or scores it.
#[derive(Parser)]
#[command(name = "trainer", version)]
#[command(after_help = "Examples:\n  trainer fill log.csv -o filled.csv\n  trainer fill --help")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The number of CPU threads [default: one per core]
    #[arg(long = "threads", global = true, value_name = "N", display_order = 100)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub thread_count: Option<u16>,
    /// Print the summary as JSON
    #[arg(long = "json", global = true, display_order = 100)]
    pub prints_json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fill a table's gaps and insert its missing rows
    #[command(after_help = "Examples:
  trainer fill log.csv -o filled.csv
  trainer fill log.csv -o filled.csv --intervals 0.9 --report report.html
  trainer fill logs/*.csv -o filled/
  trainer fill today.csv --model site.safetensors > filled.csv")]
    Fill(FillArgs),
    /// Forecast the rows after the end of a table
    #[command(after_help = "Examples:
  trainer forecast log.csv --steps 24 --intervals 0.9
  trainer forecast room.csv --steps 12 --plan heater=0 --plan heater=1 --report what-if.html")]
    Forecast(ForecastArgs),
    /// Add each row's log-likelihood and each reading's absolute z-score
    #[command(after_help = "Example:\n  trainer score today.csv --model site.safetensors -o scored.csv")]
    Score(ScoreArgs),
    /// Sample imputations of a table's gaps, continuations of it, or new series
    #[command(after_help = "Examples:
  trainer sample log.csv --count 10 -o imputations.csv
  trainer sample log.csv --count 100 --steps 24
  trainer sample --model site.safetensors --steps 500")]
    #[command(mut_arg("inputs", |inputs| inputs.required(false).required_unless_present("model")))]
    Sample(SampleArgs),
    /// Sum or average each period, with intervals that account for the filled gaps
    #[command(after_help = "Examples:
  trainer aggregate meter.csv --every 1mo --statistic sum -o monthly.csv
  trainer aggregate flux.csv --every 1y --statistic sum --invalid 'NEE:Ustar<0.3'")]
    Aggregate(AggregateArgs),
    /// List the spikes, stuck readings, dropouts, drifts and shifts of a table's sensors
    #[command(after_help = "Example:\n  trainer detect log.csv -o faults.csv --report faults.html")]
    Detect(DetectArgs),
    /// Train a model on a table, and save it
    #[command(after_help = "Example:\n  trainer train history.csv -o site.safetensors")]
    Train(TrainArgs),
    /// Tune the generative model's hyperparameters, then train and save as `train` does
    #[command(
        after_help = "The default for --trials is 50. After an interruption, the same command resumes from its checkpoint.

Example:\n  trainer tune series.ts -o best.safetensors --preset paper --family mixture"
    )]
    Tune(TrainArgs),
    /// Compare models on masked readings, with linear interpolation and the VAR model as baselines
    #[command(after_help = "Examples:
  trainer evaluate log.csv --report evaluation.html
  trainer evaluate Set_TEST.ts --train Set_TRAIN.ts --trials 50 --restarts 5
  trainer evaluate test.csv --model a.safetensors --model b.safetensors")]
    Evaluate(EvaluateArgs),
    /// Describe a table and its gaps, or a model
    #[command(after_help = "Examples:\n  trainer inspect log.csv\n  trainer inspect site.safetensors --json")]
    Inspect(InspectArgs),
    /// List the CPU and the GPUs
    #[command(after_help = "Examples:\n  trainer devices --json\n  trainer devices --bench")]
    Devices(DevicesArgs),
    /// Print the completion script for a shell
    #[command(after_help = "Examples:
  trainer completions bash > ~/.local/share/bash-completion/completions/trainer
  trainer completions fish > ~/.config/fish/completions/trainer.fish")]
    Completions {
        /// The shell to generate the script for
        shell: Shell,
    },
    /// Print the man page, as roff
    #[command(after_help = "Example:\n  trainer manual > ~/.local/share/man/man1/trainer.1")]
    Manual,
}

// The arguments of the commands that write a table for each input. A doc comment would become help text.
#[derive(Args)]
pub struct TransformArgs {
    /// The input tables, each processed independently: delimited text or Parquet; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The output file, or a directory in which each output has its input's file name [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// A model from `trainer train` [default: train on the input]
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    #[command(flatten)]
    pub run_options: RunOptions,
    #[command(flatten)]
    pub read_options: ReadOptions,
}

#[derive(Args)]
pub struct FillArgs {
    #[command(flatten)]
    pub options: FillOptions,
    /// A table of earlier rows, which inform the fills and are not written
    #[arg(long = "history", value_name = "FILE")]
    pub history_path: Option<PathBuf>,
    /// Also write an HTML report with charts of the readings, the fills and the backtest
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub transform_args: TransformArgs,
}

#[derive(Args)]
pub struct ForecastArgs {
    #[command(flatten)]
    pub options: ForecastOptions,
    /// The future values of the actions: heater=1, 'heater=1x6,0;fan=2' or a table's path; repeat it to compare plans
    #[arg(long = "plan", value_name = "PLAN")]
    pub plans: Vec<String>,
    /// Also write an HTML report with charts of the forecast and the rows before it
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub transform_args: TransformArgs,
}

#[derive(Args)]
pub struct ScoreArgs {
    #[command(flatten)]
    pub options: ScoreOptions,
    #[command(flatten)]
    pub transform_args: TransformArgs,
}

#[derive(Args)]
pub struct SampleArgs {
    #[command(flatten)]
    pub options: SampleOptions,
    #[command(flatten)]
    pub transform_args: TransformArgs,
}

#[derive(Args)]
pub struct AggregateArgs {
    #[command(flatten)]
    pub options: AggregateOptions,
    #[command(flatten)]
    pub transform_args: TransformArgs,
}

#[derive(Args)]
pub struct DetectArgs {
    /// Also write an HTML report with charts in which the faults are marked
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub transform_args: TransformArgs,
}

#[derive(Args)]
pub struct EvaluateArgs {
    /// The test table
    pub input: PathBuf,
    /// A model to evaluate; may be repeated [default: train the default model and the paper's four families]
    #[arg(long = "model", value_name = "FILE")]
    pub models: Vec<PathBuf>,
    /// The training table, which also standardises the errors [default: 70% of the input]
    #[arg(long, value_name = "FILE")]
    pub train: Option<PathBuf>,
    /// Also write an HTML report with the REC curves and the relative performance
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub options: EvaluateOptions,
    #[command(flatten)]
    pub run_options: RunOptions,
    #[command(flatten)]
    pub read_options: ReadOptions,
}

#[derive(Args)]
pub struct TrainArgs {
    /// The training table; it may have gaps
    pub input: PathBuf,
    /// The model file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// A validation table that selects the best epoch, instead of a holdout
    #[arg(long, value_name = "FILE", conflicts_with = "holdout")]
    pub validation: Option<PathBuf>,
    /// A checkpoint file to save every few seconds and to resume from; deleted on success [tune: <output>.checkpoint]
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// The floating-point format of the saved network weights
    #[arg(long, value_enum, default_value_t)]
    pub precision: Precision,
    #[command(flatten)]
    pub options: TrainOptions,
    #[command(flatten)]
    pub run_options: RunOptions,
    #[command(flatten)]
    pub read_options: ReadOptions,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A table or a model file
    pub input: PathBuf,
    #[command(flatten)]
    pub read_options: ReadOptions,
}

#[derive(Args)]
pub struct DevicesArgs {
    /// Also benchmark a training step on the CPU and on the best hardware GPU
    #[arg(long)]
    pub bench: bool,
}
