//! The options that models and training read. One definition serves clap, serde and the TypeScript declarations, so
//! a field's name is also its flag, and its doc comment is its help text.

mod checks;
mod family;
mod invalid_rule;
mod run;
mod train;

pub use checks::{check_probability, check_range, format_value, reject_option, reject_options_if};
pub use family::{Family, Inference};
pub use invalid_rule::apply_invalid_rules;
pub use run::{Bounds, CancellationToken, Effort, KindOverride, RunOptions};
pub use train::{MAX_STATE_SIZE, Preprocessing, Preset, TrainOptions};
