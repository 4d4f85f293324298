//! Serialization to and from JavaScript values.

use gapweave_core::{Error, Result};
use serde::{Serialize, Serializer, de::DeserializeOwned};
use tsify::{Ts, Tsify};
use wasm_bindgen::JsCast;

/// A JavaScript value that serde passes through unchanged.
#[derive(Tsify)]
pub struct Preserved<T>(T);

impl<T: JsCast> Serialize for Preserved<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_wasm_bindgen::preserve::serialize(&self.0, serializer)
    }
}

/// Copies `values` into a JavaScript typed array.
pub fn to_typed_array<T, Array: for<'a> From<&'a [T]>>(values: &[T]) -> Preserved<Array> {
    Preserved(values.into())
}

/// Deserializes `value`. The wrapper builds everything except the user's options, so a failure is an option error.
pub fn from_js<T: Tsify + DeserializeOwned>(value: Ts<T>) -> Result<T> {
    serde_path_to_error::deserialize(serde_wasm_bindgen::Deserializer::from(value.js_value())).map_err(|error| {
        let path = error.path().to_string();
        let option_name = path.rsplit('.').next().filter(|name| !name.is_empty()).unwrap_or("an option");
        let mut problem = error.inner().to_string();
        for rust_type in ["usize", "u64"] {
            problem = problem.replace(rust_type, "a non-negative integer");
        }
        Error::invalid_option(format!("{option_name}: {}", problem.trim_start_matches("Error: ")))
    })
}

pub fn to_js<T: Tsify + Serialize>(value: &T) -> Ts<T> {
    value.into_ts().expect("every exported type is serializable")
}
