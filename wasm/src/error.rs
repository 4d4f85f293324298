//! Errors in the form that the wrapper converts to a `GapweaveError`.

use gapweave_core::{Error, ErrorKind};
use serde::Serialize;
use tsify::Tsify;
use wasm_bindgen::prelude::*;

use crate::convert::to_js;

/// The fields of the core's error. It is thrown as a plain object.
#[derive(Serialize, Tsify)]
pub struct CoreError {
    code: CoreErrorCode,
    message: String,
    row: Option<usize>,
    line: Option<u32>,
    column: Option<String>,
    /// The option's command-line flag without the leading dashes, such as `max-gap`.
    flag: Option<String>,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "kebab-case")]
pub enum CoreErrorCode {
    Table,
    Option,
    Model,
    Mismatch,
    Diverged,
    NoGpu,
    /// The task can still run on the CPU.
    Gpu,
}

impl From<Error> for CoreError {
    fn from(error: Error) -> Self {
        let code = match error.kind {
            ErrorKind::InvalidOption | ErrorKind::InvalidCheckpoint => CoreErrorCode::Option,
            ErrorKind::InvalidModel => CoreErrorCode::Model,
            ErrorKind::SchemaMismatch | ErrorKind::NotFinite => CoreErrorCode::Mismatch,
            ErrorKind::Diverged => CoreErrorCode::Diverged,
            ErrorKind::NoGpu => CoreErrorCode::NoGpu,
            ErrorKind::Gpu => CoreErrorCode::Gpu,
            _ => CoreErrorCode::Table,
        };
        let Error { message, row, line, column, option, .. } = error;
        Self { code, message, row, line, column, flag: option.map(String::from) }
    }
}

impl From<CoreError> for JsValue {
    fn from(error: CoreError) -> Self {
        to_js(&error).js_value()
    }
}
