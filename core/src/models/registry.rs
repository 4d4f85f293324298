//! The list of imputation methods. `CONTRIBUTING.md` explains how to add one.

use serde::{Deserialize, Serialize};

use super::method::MethodSpec;

/// Defines [`Method`]. Each entry is the variant, the value of the `method` option, and the method's module.
macro_rules! register_methods {
    ($($(#[$doc:meta])* $variant:ident = $name:literal in $module:ident,)*) => {
        /// An imputation method.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
        #[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
        #[non_exhaustive]
        pub enum Method {
            $(
                $(#[$doc])*
                #[serde(rename = $name)]
                #[cfg_attr(feature = "clap", value(name = $name))]
                $variant,
            )*
            /// An ensemble of the other methods, weighted by a backtest
            #[default]
            #[serde(rename = "auto")]
            Auto,
        }

        /// Every method but [`Method::Auto`], in the order in which they are fitted.
        pub const REGISTRY: &[(Method, &MethodSpec)] = &[$((Method::$variant, &super::$module::METHOD)),*];
    };
}

register_methods! {
    /// Linear interpolation between the readings on either side
    Interpolation = "line" in interpolation,
    /// The posterior mean of a vector autoregression (VAR)
    Var = "linear" in var_mean,
    /// The posterior mean of a seasonal autoregression on each channel's own past
    SeasonalAr = "seasonal" in seasonal_ar,
    /// MAP imputation: gradient ascent on the autoregressive network's likelihood
    Map = "ascent" in autoregressive,
    /// A nonlinear regression on the other channels of the row, plus its smoothed residual
    Regression = "regression" in regression,
    /// A bidirectional GRU that corrects the VAR model's posterior mean
    BiGru = "two-way" in bigru,
    /// A graph network over the channels that corrects the VAR model's posterior mean
    GraphNetwork = "graph" in graph_network,
    /// The value at the same time a week earlier
    SeasonalNaive = "last-week" in seasonal_naive,
}

impl Method {
    /// The method's key in model files.
    pub(crate) fn id(self) -> &'static str {
        REGISTRY.iter().find(|(method, _)| *method == self).map_or("auto", |(_, spec)| spec.id)
    }

    pub(crate) fn is_iterative(self) -> bool {
        REGISTRY.iter().any(|(method, spec)| *method == self && spec.is_iterative)
    }
}
