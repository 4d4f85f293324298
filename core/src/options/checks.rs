//! Validation of option values. Each error names the option.

use std::{fmt::Debug, ops::RangeInclusive};

use serde::Serialize;

use crate::error::{Error, Result};

/// Fails if `value` is set and is outside `range`.
pub fn check_range<T: PartialOrd + Debug>(
    option: &'static str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<()> {
    let Some(value) = value.filter(|value| !range.contains(value)) else { return Ok(()) };
    Err(Error::invalid_option(format!("--{option} must be in {range:?}, got {value:?}")).with_option(option))
}

/// Fails if the `intervals` option is set and is not strictly between 0 and 1.
pub fn check_probability(intervals: Option<f64>) -> Result<()> {
    let Some(value) = intervals.filter(|&value| !(value > 0.0 && value < 1.0)) else { return Ok(()) };
    let message = format!("--intervals must be a probability between 0 and 1, such as 0.9, got {value}");
    Err(Error::invalid_option(message).with_option("intervals"))
}

/// The error for an option that would be ignored. `context` completes the sentence "`option` does not apply to ...".
pub fn reject_option(option: &'static str, context: &str) -> Error {
    Error::invalid_option(format!("--{option} does not apply to {context}")).with_option(option)
}

/// If `condition` holds, rejects the first of `options` that is set. Each entry is a name and whether it is set.
pub fn reject_options_if(condition: bool, options: &[(&'static str, bool)], context: &str) -> Result<()> {
    let first_set = options.iter().find(|(_, is_set)| condition && *is_set);
    first_set.map_or(Ok(()), |(option, _)| Err(reject_option(option, context)))
}

/// Formats an enum's value as users write it.
pub fn format_value(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("an option's value is a string").replace('"', "")
}
