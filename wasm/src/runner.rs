//! The entry point of the bindings: it owns a loaded model and starts tasks.

use std::rc::Rc;

use gapweave_core::{Model, Precision, StreamOptions, TimeKind, time_to_number};
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::{
    convert::{from_js, to_js},
    error::CoreError,
    execution::Execution,
    request::TaskRequest,
    stream::Stream,
    task::{EventCallback, run_task},
};

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct ModelSchema {
    columns: Vec<String>,
    time_kind: TimeKind,
    /// The time step, in milliseconds or step numbers.
    step: f64,
}

/// Runs tasks with a model. Without a model, each task first trains on its own table.
#[wasm_bindgen]
pub struct Runner {
    model: Option<Rc<Model>>,
}

#[wasm_bindgen]
impl Runner {
    #[wasm_bindgen(constructor)]
    pub fn new(model_bytes: Option<Vec<u8>>) -> Result<Self, CoreError> {
        Ok(Self { model: model_bytes.as_deref().map(Model::from_bytes).transpose()?.map(Rc::new) })
    }

    #[wasm_bindgen(js_name = startTask)]
    pub fn start_task(&self, request: Ts<TaskRequest>, on_event: EventCallback) -> Execution {
        let model = self.model.clone();
        Execution::new(async move { run_task(from_js(request)?, model.as_deref(), on_event).await })
    }

    #[wasm_bindgen(js_name = getSchema)]
    pub fn get_schema(&self) -> Ts<ModelSchema> {
        let schema = self.expect_model().schema();
        to_js(&ModelSchema {
            columns: schema.sensors.iter().map(|sensor| sensor.name.clone()).collect(),
            time_kind: schema.time_kind,
            step: time_to_number(schema.step.into(), schema.time_kind),
        })
    }

    #[wasm_bindgen(js_name = serializeModel)]
    pub fn serialize_model(&self, precision: Ts<Precision>) -> Result<Vec<u8>, CoreError> {
        Ok(self.expect_model().to_bytes(from_js(precision)?))
    }

    #[wasm_bindgen(js_name = createStream)]
    pub fn create_stream(&self, options: Ts<StreamOptions>) -> Result<Stream, CoreError> {
        Ok(Stream::new(self.expect_model(), &from_js(options)?)?)
    }

    fn expect_model(&self) -> &Model {
        self.model.as_ref().expect("the wrapper calls this method only on a runner with a model")
    }
}
