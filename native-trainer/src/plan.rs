//! Parses a `--plan` argument: either an inline plan or the path of a table of actions.

use std::path::Path;

use gapweave_core::{Plan, ReadOptions};

use crate::{error::CliError, input::InputTable};

/// A plan's table inherits only `date_order` and `zone` from `input_options`.
pub fn read_plan(argument: &str, input_options: &ReadOptions) -> Result<Plan, CliError> {
    let path = Path::new(argument);
    if argument.contains('=') && !path.exists() {
        return argument
            .parse()
            .map_err(|error| CliError::invalid_usage(format_args!("invalid --plan {argument:?}: {error}")));
    }
    let options = ReadOptions {
        date_order: input_options.date_order,
        zone: input_options.zone.clone(),
        ..ReadOptions::default()
    };
    let table = InputTable::read(path, &options)?.table;
    let has_time_column = !table.detected_format().time.is_empty();
    Plan::from_frame(table.frame(), has_time_column).map_err(|error| CliError::from_core(path, error))
}
