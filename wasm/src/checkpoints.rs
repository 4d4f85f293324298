//! A checkpoint store that passes each checkpoint to a JavaScript callback.

use std::cell::Cell;

use gapweave_core::{CheckpointStore, Result};
use js_sys::{Date, Function, Uint8Array};
use wasm_bindgen::JsValue;

const SAVE_INTERVAL_MS: f64 = 5000.0;

pub struct CallbackCheckpointStore<'a> {
    /// The checkpoint to resume from.
    initial_checkpoint: Option<Vec<u8>>,
    on_checkpoint: &'a Function,
    last_save_time_ms: Cell<f64>,
}

impl<'a> CallbackCheckpointStore<'a> {
    pub fn new(initial_checkpoint: Option<Vec<u8>>, on_checkpoint: &'a Function) -> Self {
        Self { initial_checkpoint, on_checkpoint, last_save_time_ms: Cell::new(Date::now()) }
    }
}

impl CheckpointStore for CallbackCheckpointStore<'_> {
    fn load(&self) -> Option<&[u8]> {
        self.initial_checkpoint.as_deref()
    }

    fn should_save(&self) -> bool {
        Date::now() - self.last_save_time_ms.get() >= SAVE_INTERVAL_MS
    }

    fn save(&self, bytes: &[u8]) -> Result<()> {
        _ = self.on_checkpoint.call1(&JsValue::NULL, &Uint8Array::from(bytes));
        self.last_save_time_ms.set(Date::now());
        Ok(())
    }
}
