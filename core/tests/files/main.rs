//! Tests of the file reader and writer through the public API. The inputs are synthetic, and imitate real exports.

mod calendars;
mod columns;
mod derived_tables;
mod dialects;
mod errors;
mod exports;
mod headers;
mod json_lines;
mod long_tables;
mod properties;
mod repeated_runs;
mod schedules;
mod sentinels;
mod times;
mod words;

use gapweave_core::*;
use jiff::{
    ToSpan,
    civil::{DateTime, date},
};
use pollster::block_on;

fn parse_options(options_json: &str) -> ReadOptions {
    serde_json::from_str(options_json).unwrap()
}

/// Fills by linear interpolation, so that a test can state each expected value.
fn try_fill(bytes: &[u8], read_options: &ReadOptions, fill_options: FillOptions) -> Result<Vec<u8>> {
    let table = Table::read(bytes.to_vec(), read_options)?;
    let run_options = RunOptions { effort: Effort::Fast, ..RunOptions::default() };
    let fill_options = FillOptions { method: Method::Interpolation, ..fill_options };
    let (output, _) = block_on(fill(table.frame(), None, &fill_options, &run_options, &mut |_| {}))?;
    table.write(&output)
}

fn fill_text(text: &str, options_json: &str) -> String {
    let result = try_fill(text.as_bytes(), &parse_options(options_json), FillOptions::default());
    String::from_utf8(result.unwrap_or_else(|error| panic!("{error}\n{text}"))).unwrap()
}

fn forecast_text(text: &str, step_count: usize) -> Result<String> {
    let table = read_table(text);
    let options = ForecastOptions { steps: step_count, method: Method::Interpolation, ..ForecastOptions::default() };
    let run_options = RunOptions { effort: Effort::Fast, ..RunOptions::default() };
    let (output, _) = block_on(forecast(table.frame(), None, &options, &run_options, &mut |_| {}))?;
    Ok(String::from_utf8(table.write(&output)?).unwrap())
}

fn read_table(text: &str) -> Table {
    Table::read(text.into(), &ReadOptions::default()).unwrap()
}

/// A file before and after it is filled.
#[derive(Default)]
struct FillCase {
    input: String,
    expected: String,
}

/// In `annotated`, `«before¦after»` is text that the fill replaces, and `«after»` is text that it inserts.
fn parse_fill_case(annotated: &str) -> FillCase {
    let mut case = FillCase::default();
    for (index, segment) in annotated.split(['«', '»']).enumerate() {
        let is_change = index % 2 == 1;
        let (before, after) =
            if is_change { segment.split_once('¦').unwrap_or(("", segment)) } else { (segment, segment) };
        case.input += before;
        case.expected += after;
    }
    case
}

/// Asserts that the fill makes exactly the changes in `annotated`, which has the syntax of [`parse_fill_case`].
#[track_caller]
fn assert_fill(annotated: &str) {
    assert_fill_with_options(annotated, "{}");
}

#[track_caller]
fn assert_fill_with_options(annotated: &str, options_json: &str) {
    let FillCase { input, expected } = parse_fill_case(annotated);
    assert_eq!(fill_text(&input, options_json), expected);
}

/// Asserts that filling `text` fails with a message that contains `expected_substring`.
#[track_caller]
fn assert_rejected(text: &str, expected_substring: &str) {
    let result = try_fill(text.as_bytes(), &ReadOptions::default(), FillOptions::default());
    let message = result.map(String::from_utf8).unwrap_err().to_string();
    assert!(message.contains(expected_substring), "{message}");
}

/// Asserts that filling a file with the times `first`, `second` and `last` inserts a row with the time `absent`.
#[track_caller]
fn assert_inserted_time(header: &str, [first, second, absent, last]: [&str; 4]) {
    assert_fill(&format!("{header},a\n{first},7\n{second},1\n«{absent},2\n»{last},3\n"));
}

/// Returns `row_count` lines, each with a time in the `strftime` format `time_format` and one reading.
fn format_rows(start: DateTime, step: jiff::Span, row_count: usize, time_format: &str) -> Vec<String> {
    let format_row = |(row, time): (usize, DateTime)| format!("{},{}.5\n", time.strftime(time_format), 70 + row % 2);
    start.series(step).take(row_count).enumerate().map(format_row).collect()
}

/// Returns the lines of `filled` that are not in `input`.
fn list_changed_lines<'a>(input: &str, filled: &'a str) -> Vec<&'a str> {
    let input_lines: std::collections::HashSet<_> = input.lines().collect();
    filled.lines().filter(|line| !input_lines.contains(line)).collect()
}

fn list_sensor_names(table: &Table) -> Vec<&str> {
    table.frame().columns.iter().map(|column| &column.name[..]).collect()
}

/// Counts the rows that a fill would insert, without fitting a model.
fn count_absent_rows(text: &str) -> usize {
    inspect(read_table(text).frame()).unwrap().missing_row_count
}
