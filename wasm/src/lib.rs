//! The wasm-bindgen bindings. They only convert between JavaScript values and those of `gapweave-core`.
//!
//! The public API is the TypeScript wrapper, `web/src/index.ts`.

mod checkpoints;
mod convert;
mod derived;
mod error;
mod execution;
mod input;
mod request;
mod response;
mod rows;
mod runner;
mod stream;
mod task;
