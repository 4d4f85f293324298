//! Fitting a model: infer the schema, plan the fit, execute the plan.

mod execute;
mod plan;
mod preprocess;
mod schema;
mod subsample;
mod train;
mod transforms;

pub use execute::{Fit, fit_model};
pub use preprocess::preprocess;
pub use schema::infer_schema;
pub use train::train;
