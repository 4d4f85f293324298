//! A progress bar on standard error, drawn only on a terminal.

use gapweave_core::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Returns the callback that updates the bar. Dropping the callback clears the bar.
pub fn create_progress_bar() -> impl FnMut(Progress) {
    let style = ProgressStyle::with_template("{prefix:>30} {wide_bar} {percent:>3}%").expect("the template is valid");
    let bar = ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear);
    move |Progress { stage, done, total }| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_prefix(stage.label);
    }
}
