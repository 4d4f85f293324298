//! Assertions that several test modules share.

use gapweave_core::*;

use crate::fixtures::MISSING;

/// The fields of an expected [`Error`]. Its message must contain `message_fragment`.
#[derive(Clone, Copy)]
pub struct ExpectedError<'a> {
    pub kind: ErrorKind,
    pub option: Option<&'a str>,
    pub column: Option<&'a str>,
    pub message_fragment: &'a str,
}

impl<'a> ExpectedError<'a> {
    /// Expects an error with no option and no column.
    pub fn new(kind: ErrorKind, message_fragment: &'a str) -> Self {
        Self { kind, option: None, column: None, message_fragment }
    }

    pub fn invalid_option(option: &'a str, message_fragment: &'a str) -> Self {
        Self { option: Some(option), ..Self::new(ErrorKind::InvalidOption, message_fragment) }
    }

    pub fn with_column(self, column: &'a str) -> Self {
        Self { column: Some(column), ..self }
    }
}

/// Asserts that `result` is the `expected` error, and returns the error.
#[track_caller]
pub fn assert_rejected<T>(result: Result<T>, expected: ExpectedError) -> Error {
    let Err(error) = result else { panic!("expected an error that contains {:?}, got Ok", expected.message_fragment) };
    assert_eq!(error.kind, expected.kind, "{error}");
    assert_eq!(error.option, expected.option, "{error}");
    assert_eq!(error.column.as_deref(), expected.column, "{error}");
    assert!(error.to_string().contains(expected.message_fragment), "{error} lacks {:?}", expected.message_fragment);
    error
}

/// Asserts that `output` preserves the readings of `frame`, that its fills are finite, and that each value is inside
/// its prediction interval.
pub fn assert_fill_invariants(frame: &Frame, options: &FillOptions, output: &Output) {
    for (input_column, column) in frame.columns.iter().zip(&output.columns) {
        for (index, row) in output.rows.iter().enumerate() {
            let reading = if row.is_inserted { MISSING } else { input_column.values[row.source] };
            let value = column.values[index];
            match column.statuses[index] {
                CellStatus::Unchanged => assert_eq!(value.to_bits(), reading.to_bits()),
                CellStatus::Filled => assert!(reading.is_nan() && value.is_finite()),
                CellStatus::Repaired => assert!(options.repair),
            }
            if let Some([lower, upper]) = &column.intervals {
                assert!(value.is_nan() || (lower[index]..=upper[index]).contains(&value));
            }
        }
    }
}

/// Asserts that serialising `model` in single precision and parsing the bytes gives an equal model.
#[track_caller]
pub fn assert_round_trips(model: &Model) {
    assert_eq!(&Model::from_bytes(&model.to_bytes(Precision::F32)).unwrap(), model);
}
