//! The rules of the `invalid` option.

use std::borrow::Cow;

use crate::{
    data::Frame,
    error::{Error, Result},
};

type Comparison = fn(std::cmp::Ordering) -> bool;

/// Two-character operators come first, so that `<=` is not read as `<`.
const OPERATORS: [(&str, Comparison); 7] = [
    ("<=", |order| order.is_le()),
    (">=", |order| order.is_ge()),
    ("==", |order| order.is_eq()),
    ("!=", |order| order.is_ne()),
    ("<", |order| order.is_lt()),
    (">", |order| order.is_gt()),
    ("=", |order| order.is_eq()),
];

/// Returns `frame` with NaN wherever one of the `rules` holds. Every condition is evaluated on the original readings.
pub fn apply_invalid_rules<'a>(frame: &'a Frame, rules: &[String]) -> Result<Cow<'a, Frame>> {
    let mut masked = Cow::Borrowed(frame);
    for rule in rules {
        frame.validate()?;
        let (index, is_invalid) = evaluate_rule(frame, rule).map_err(|error| Error {
            message: format!("--invalid {rule:?}: {}", error.message),
            ..error.with_option("invalid")
        })?;
        let cells = masked.to_mut().columns[index].values.iter_mut().zip(is_invalid);
        cells.filter(|(_, is_invalid)| *is_invalid).for_each(|(value, _)| *value = f64::NAN);
    }
    Ok(masked)
}

/// Returns the index of the rule's column, and whether its condition holds in each row.
fn evaluate_rule(frame: &Frame, rule: &str) -> Result<(usize, Vec<bool>)> {
    let create_usage_error =
        || Error::invalid_option("expected COLUMN:CONDITION, as in 'NEE:Ustar<0.3', 'level:>100' or 'b:b_qc=BAD'");
    // Names may contain colons and operators, so the last operator and the first colon after a known name are used.
    let operator_end = rule.rfind(['<', '>', '=']).ok_or_else(create_usage_error)? + 1;
    let (head, operand) = (&rule[..operator_end], rule[operator_end..].trim());
    let (names, operator, holds) = (OPERATORS.into_iter())
        .find_map(|(operator, holds)| Some((head.strip_suffix(operator)?, operator, holds)))
        .ok_or_else(create_usage_error)?;
    let mut splits = names.match_indices(':').map(|(index, _)| (&names[..index], names[index + 1..].trim()));
    let first_split = splits.clone().next().ok_or_else(create_usage_error)?;
    let (target, subject) = splits.find(|(target, _)| frame.find_column(target).is_ok()).unwrap_or(first_split);
    let index = frame.find_column(target)?;

    let threshold = fast_float2::parse::<f64, _>(operand).ok().filter(|number| number.is_finite());
    let compare_number = |value: f64| threshold.and_then(|threshold| value.partial_cmp(&threshold)).is_some_and(holds);
    let mut all_quality =
        frame.columns[index].quality.iter().chain(frame.columns.iter().flat_map(|other| &other.quality));
    if let Some(quality) = all_quality.find(|quality| quality.name.eq_ignore_ascii_case(subject)) {
        if threshold.is_none() && operator.contains(['<', '>']) {
            return Err(Error::invalid_option(format!("`{operator}` requires a number, got {operand:?}")));
        }
        let evaluate_label = |label: &String| match fast_float2::parse(label) {
            Ok(value) if threshold.is_some() => compare_number(value),
            _ => !operator.contains(['<', '>']) && holds(label.to_lowercase().cmp(&operand.to_lowercase())),
        };
        let by_code: Vec<_> = quality.labels.iter().map(evaluate_label).collect();
        return Ok((index, quality.codes.iter().map(|&code| by_code[usize::from(code)]).collect()));
    }
    let subject_index = if subject.is_empty() { index } else { frame.find_column(subject)? };
    if threshold.is_none() {
        return Err(Error::invalid_option(format!("`{operator}` requires a number, got {operand:?}")));
    }
    Ok((index, frame.columns[subject_index].values.iter().copied().map(compare_number).collect()))
}
