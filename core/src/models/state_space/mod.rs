//! State-space models: the Deep Markov Model of Krishnan, Shalit and Sontag (2017), the neural models that they compare
//! it with, and the linear-Gaussian model. `docs/state-space.md` has the equations.

mod config;
mod infer;
mod inputs;
mod linear_gaussian;
mod model;
mod neural;
mod record;
mod solver;
#[cfg(all(test, feature = "train"))]
mod tests;
#[cfg(feature = "train")]
mod train;

pub use model::StateSpaceModel;
#[cfg(feature = "train")]
pub use train::train_state_space_model;
