//! The state-space families whose transition, emission or inference is a neural network.

mod distribution;
mod elbo;
mod layers;
mod networks;
mod particle_filter;
mod ssm;

pub use elbo::{ElboGraph, ElboInputs};
pub use particle_filter::{EncoderGraph, ParticleFilter};
pub use ssm::{NeuralConfig, NeuralSsm};
