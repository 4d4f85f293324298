//! Dispatches a request to the core.

use gapweave_core::{self as core, CheckpointStore, FillOptions, Model, Progress, Result};
use js_sys::Function;
use wasm_bindgen::prelude::*;

use crate::{
    checkpoints::CallbackCheckpointStore,
    convert::to_js,
    input::Input,
    request::{Task, TaskRequest},
    response::TaskResponse,
};

#[wasm_bindgen]
extern "C" {
    /// Receives a task's progress events, and its checkpoints as bytes.
    #[wasm_bindgen(extends = Function, typescript_type = "(event: Progress | Uint8Array) => void")]
    pub type EventCallback;
}

pub async fn run_task(request: TaskRequest, model: Option<&Model>, on_event: EventCallback) -> Result<TaskResponse> {
    let input = Input::read(request.source, model)?;
    let secondary_input = request.secondary_source.map(|source| Input::read(source, model)).transpose()?;
    let frame = input.frame();
    let secondary_frame = secondary_input.as_ref().map(Input::frame);
    let run_options = &request.run_options;
    let on_progress = &mut |progress: Progress| _ = on_event.call1(&JsValue::NULL, &to_js(&progress).js_value());
    let is_search = matches!(request.task, Task::Tune(_));
    let (output, summary) = match request.task {
        Task::Fill(options) => {
            let history = secondary_input.as_ref().map(|history| input.align_history(history)).transpose()?;
            core::fill(frame, model, &FillOptions { history, ..options }, run_options, on_progress).await?
        }
        Task::Aggregate(options) => {
            let (aggregates, summary) = core::aggregate(frame, model, &options, run_options, on_progress).await?;
            return Ok(TaskResponse::from_aggregates(&input, aggregates, summary));
        }
        Task::Detect {} => {
            let (faults, summary) = core::detect(frame, model, run_options, on_progress).await?;
            return Ok(TaskResponse::from_faults(&input, &faults, summary));
        }
        Task::Forecast(options) => core::forecast(frame, model, &options, run_options, on_progress).await?,
        Task::Score(options) => core::score(frame, model, &options, run_options, on_progress).await?,
        Task::Sample(options) => core::sample(frame, model, &options, run_options, on_progress).await?,
        Task::Train(options) | Task::Tune(options) => {
            let options = if is_search { options.with_search() } else { options };
            let uses_checkpoints = request.has_checkpoint_listener || request.checkpoint.is_some();
            let store = CallbackCheckpointStore::new(request.checkpoint.map(|file| file.bytes.to_vec()), &on_event);
            let store = uses_checkpoints.then_some(&store as &dyn CheckpointStore);
            let (model, summary) =
                core::train(frame, secondary_frame, &options, run_options, store, on_progress).await?;
            return Ok(TaskResponse::from_model(&input, &model, summary));
        }
        Task::Evaluate(options) => {
            let models: Vec<_> =
                request.models.iter().map(|file| Model::from_bytes(&file.bytes.to_vec())).collect::<Result<_>>()?;
            let named_models: Vec<_> = request.models.into_iter().map(|file| file.name).zip(&models).collect();
            let evaluation =
                core::evaluate(frame, secondary_frame, &named_models, &options, run_options, on_progress).await?;
            return Ok(TaskResponse::from_evaluation(evaluation));
        }
        Task::Inspect {} => return Ok(TaskResponse::from_table_summary(&input, core::inspect(frame)?)),
    };
    TaskResponse::from_output(&input, output, summary)
}
