//! Invalid input and options produce an error that identifies the cause.

use crate::*;

#[test]
fn error_messages_name_the_line_and_column() {
    assert_rejected("title\nstep,a\n1,1\n\n2,oops\n3,3\n", r#"line 5, column "a": "oops" is not a number"#);
    assert_rejected("step,a\n1,oops\n2,2\n3,3\n4,4\n", r#"line 2, column "a": "oops""#);
    assert_rejected("step,a,b\n1,oops,5\n2,2,5\n3,3,5\n4,4,5\n", r#"line 2, column "a": "oops""#);
    assert_rejected("step,a\n1,1\n2,<x\n3,3\n", "line 3");
    assert_rejected(
        "step,a\n1,1\n2,1e308\n3,3\n",
        r#"line 3, column "a": "1e308" exceeds the maximum magnitude of 1e100"#,
    );
    assert_rejected("step,a\n1,1\n2,1e999\n3,3\n", "exceeds the maximum magnitude");
    assert_rejected("step,a\n1,1\n2,2,2\n3,3\n4,4\n", "line 3: the row has 3 cells, expected 2");
    assert_rejected("step,a\n1,1\n2,\"2\n3,3\n", "line 3: a quoted cell has no closing quote");
    assert_rejected("step a b\n1 1 1\n2 2\n3 3 3\n4 4 4\n", "line 3: the row has 2 cells, expected 3");
    assert_rejected("time,a\n2024-01-30,1\n2024-02-30,2\n2024-03-01,3\n", r#"line 3, column "time": "2024-02-30""#);
    assert_rejected("time,a\n2024-01-30,1\n2024-01-31,2\n,3\n", r#"line 4, column "time""#);
    assert_rejected("date,hour,a\n2024-01-30,170,1\n2024-01-30,280,2\n2024-01-30,390,3\n", r#"line 2, column "hour""#);
    assert_rejected("step,a\n1,1 °C\n2,2 °C\n3,3 °C\n4,4 °C\n5,5 °C\n6,6 °F\n", "line 7");
}

#[test]
fn a_file_without_a_table_is_rejected() {
    assert_rejected(" \n", "empty");
    assert_rejected("time,a\n", "no rows");
    assert_rejected("a,b\nx,y\n", "no column is numeric");
    assert_rejected("PK\x03\x04\0\0", "not text");
    assert_rejected(&format!("{0}a\n{0}1\n", "1,".repeat(10_000)), "the column count");
}

#[test]
fn truncated_and_short_rows_lose_no_data() {
    assert_fill("step,a,b\n1,1,10\n2,«2»,20\n3,3,30\n4,4");
    assert_fill("time,a\n2024-01-13,1\n2024-01-14,«2»\n2024-01-15,3\n2024-01-1");
    assert_fill("step,a,b\n1,1,10\n2,2«,20»\n3,3,30\n4,4,40\n");
    assert_eq!(
        read_table("step,a,b\n1,1,10\n2,2,20\n3,3").detected_format().notes,
        ["Line 4 is truncated, and is copied unchanged."]
    );
}

/// The kind and the location fields of an [`Error`].
#[derive(Debug, PartialEq)]
struct ErrorFields<'a> {
    kind: ErrorKind,
    row: Option<usize>,
    line: Option<u32>,
    column: Option<&'a str>,
    option: Option<&'a str>,
}

const TABLE_ERROR: ErrorFields =
    ErrorFields { kind: ErrorKind::InvalidTable, row: None, line: None, column: None, option: None };
const OPTION_ERROR: ErrorFields = ErrorFields { kind: ErrorKind::InvalidOption, ..TABLE_ERROR };

#[track_caller]
fn assert_error_fields<T>(result: Result<T>, expected: ErrorFields) {
    let Err(error) = result else { panic!("expected an error with {expected:?}") };
    let Error { kind, row, line, option, .. } = error;
    assert_eq!(ErrorFields { kind, row, line, column: error.column.as_deref(), option }, expected, "{error}");
}

fn try_read(text: &str, options_json: &str) -> Result<Table> {
    Table::read(text.into(), &parse_options(options_json))
}

#[test]
fn cell_errors_have_a_row_a_line_a_column_and_the_option_that_resolves_them() {
    for (text, row, line, column, option) in [
        ("title\nstep,a\n1,1\n\n2,oops\n3,3\n", 1, 5, "a", Some("missing")),
        ("step,a\n1,1\n2,1e308\n3,3\n", 1, 3, "a", Some("missing")),
        ("step;a\n1;987\n2;\n3;1,013\n", 2, 4, "a", Some("decimal")),
        ("time,a\n2024-01-30,1\n2024-02-30,2\n2024-03-01,3\n", 1, 3, "time", Some("time")),
        ("date,a\n01/02/2024,7\n02/02/2024,1\n04/02/2024,3\n", 0, 2, "date", Some("date-order")),
        ("step,a\n1,1 °C\n2,2 °C\n3,3 °C\n4,4 °C\n5,5 °C\n6,6 °F\n", 5, 7, "a", None),
        ("step,a\n1,1\n2,\"2\n3,3\n", 1, 3, "a", None),
    ] {
        let expected = ErrorFields { row: Some(row), line: Some(line), column: Some(column), option, ..TABLE_ERROR };
        assert_error_fields(try_read(text, "{}"), expected);
    }
}

#[test]
fn cell_count_errors_have_a_row_and_a_line() {
    for text in ["step,a\n1,1\n2,2,2\n3,3\n4,4\n", "step a b\n1 1 1\n2 2\n3 3 3\n4 4 4\n"] {
        assert_error_fields(try_read(text, "{}"), ErrorFields { row: Some(1), line: Some(3), ..TABLE_ERROR });
    }
}

#[test]
fn uea_ts_errors_have_a_line() {
    for (text, line, column) in [
        ("@problemName A\n@timeStamps true\n@data\n", 2, None),
        ("@data\n1,2:3,4\n1,2\n", 3, None),
        ("@data\n1,2:3\n", 2, Some("dim_1")),
    ] {
        assert_error_fields(try_read(text, "{}"), ErrorFields { line: Some(line), column, ..TABLE_ERROR });
    }
}

#[test]
fn structured_errors_have_a_line_unless_the_source_is_an_array() {
    for (is_array, line) in [(false, Some(4)), (true, None)] {
        let structured = StructuredOptions { is_array, ..StructuredOptions::default() };
        let result =
            Table::read_structured(b"step,a\n1,1\n2,2\n3,\"x\"\n".into(), &ReadOptions::default(), &structured);
        let expected = ErrorFields { row: Some(2), line, column: Some("a"), option: Some("missing"), ..TABLE_ERROR };
        assert_error_fields(result, expected);
    }
}

#[test]
fn option_errors_name_the_option_and_any_column() {
    let text = "time,site,a,b\n2024-01-13,x,1,2\n2024-01-14,x,3,4\n";
    for (options_json, option, column) in [
        (r#"{"separator":"ab"}"#, "separator", None),
        (r#"{"decimal":"x"}"#, "decimal", None),
        (r#"{"zone":"Nowhere/Land"}"#, "zone", None),
        (r#"{"step":"often"}"#, "step", None),
        (r#"{"step":"1","time":"none"}"#, "step", None),
        (r#"{"time":"absent"}"#, "time", Some("absent")),
        (r#"{"include":["absent"]}"#, "include", Some("absent")),
        (r#"{"series":["absent"]}"#, "series", Some("absent")),
        (r#"{"ignore":["time"]}"#, "ignore", Some("time")),
        (r#"{"names":["time"]}"#, "names", Some("time")),
        (r#"{"names":["site"]}"#, "ignore", None),
    ] {
        assert_error_fields(try_read(text, options_json), ErrorFields { option: Some(option), column, ..OPTION_ERROR });
    }
}

#[test]
fn write_errors_have_a_column() {
    let with_flags = FillOptions { flags: true, ..FillOptions::default() };
    let result = try_fill(b"step,a,a_flag\n1,1,x\n2,,x\n3,3,x\n", &ReadOptions::default(), with_flags);
    assert_error_fields(result, ErrorFields { column: Some("a_flag"), ..TABLE_ERROR });

    let result = forecast_text("time,a\n01/02/2024 21:00,1\n01/02/2024 22:00,2\n", 2);
    let (column, option) = (Some("time"), Some("date-order"));
    assert_error_fields(result, ErrorFields { row: Some(0), line: Some(2), column, option, ..TABLE_ERROR });
}
