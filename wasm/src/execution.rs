//! A task's future, which JavaScript polls directly.
//!
//! wasm-bindgen's executor polls in a microtask, where a trap reaches no caller and leaves the promise pending.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
};

use gapweave_core::Result;
use js_sys::Function;
use tsify::Ts;
use wasm_bindgen::prelude::*;

use crate::{convert::to_js, error::CoreError, response::TaskResponse};

#[wasm_bindgen]
pub struct Execution {
    future: Pin<Box<dyn Future<Output = Result<TaskResponse>>>>,
}

impl Execution {
    pub fn new(future: impl Future<Output = Result<TaskResponse>> + 'static) -> Self {
        Self { future: Box::pin(future) }
    }
}

#[wasm_bindgen]
impl Execution {
    /// Runs the task until it completes or waits for the GPU. If it waits, returns `undefined` and calls `wake` later.
    pub fn poll(&mut self, wake: Function) -> Result<Option<Ts<TaskResponse>>, CoreError> {
        let waker = Waker::from(Arc::new(CallbackWaker(wake)));
        match self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(response) => Ok(Some(to_js(&response?))),
            Poll::Pending => Ok(None),
        }
    }
}

struct CallbackWaker(Function);

impl Wake for CallbackWaker {
    fn wake(self: Arc<Self>) {
        _ = self.0.call0(&JsValue::NULL);
    }
}
