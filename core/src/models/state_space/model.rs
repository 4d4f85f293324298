//! A fitted state-space model.

use super::{inputs::ChannelLayout, linear_gaussian::LinearGaussianSsm, neural::NeuralSsm};
use crate::options::{Family, format_value};

#[derive(Clone, Debug, PartialEq)]
pub struct StateSpaceModel {
    pub(super) layout: ChannelLayout,
    pub(super) dynamics: Dynamics,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dynamics {
    Neural(NeuralSsm),
    LinearGaussian(Box<LinearGaussianSsm>),
}

impl StateSpaceModel {
    pub fn family(&self) -> Family {
        match &self.dynamics {
            Dynamics::Neural(model) => model.config.family,
            Dynamics::LinearGaussian(_) => Family::Kalman,
        }
    }

    pub fn state_size(&self) -> usize {
        match &self.dynamics {
            Dynamics::Neural(model) => model.config.state_size,
            Dynamics::LinearGaussian(model) => model.state_size(),
        }
    }

    pub fn action_channels(&self) -> &[usize] {
        &self.layout.action_channels
    }

    pub fn describe(&self) -> String {
        let inference = match &self.dynamics {
            Dynamics::Neural(model) => model.config.inference,
            Dynamics::LinearGaussian(_) => None,
        };
        let inference =
            inference.map_or_default(|inference| format!("; inference network {}", format_value(inference)));
        format!("State-space model: {}; state size {}{inference}.", format_value(self.family()), self.state_size())
    }
}
