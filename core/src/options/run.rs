//! The options that every task takes.

use std::{
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{
    data::KindName,
    error::{Error, Result},
};
use gapweave_compute::DeviceChoice;
use serde::Deserialize;

use super::reject_options_if;

/// The options that every task takes.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(default, deny_unknown_fields)]
pub struct RunOptions {
    /// The device to compute on
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub device: DeviceChoice,
    /// The random seed; the same seed on the same device gives the same bytes
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t))]
    pub seed: u64,
    /// The time to spend on training
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub effort: Effort,
    /// The minimum and maximum of a column's fills, instead of the detected ones; either may be omitted
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN=LO:HI"))]
    pub bounds: Vec<Bounds>,
    /// A column's kind, instead of the detected one: continuous, levels, angle or counter
    #[cfg_attr(feature = "clap", arg(long = "kind", value_name = "COLUMN=KIND"))]
    pub kinds: Vec<KindOverride>,
    /// Control inputs: columns that a state-space family conditions on and does not predict
    #[cfg_attr(feature = "clap", arg(long, value_name = "A,B", value_delimiter = ','))]
    pub actions: Vec<String>,
    /// Treat a column's readings as missing where a condition holds, such as 'NEE:Ustar<0.3'; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN:CONDITION"))]
    pub invalid: Vec<String>,
    /// Cancels the task, from another thread or from its progress callback.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub cancellation: CancellationToken,
}

impl RunOptions {
    /// Rejects the options that only affect training.
    pub(crate) fn check_for_trained_model(&self) -> Result<()> {
        let options = [
            ("kind", !self.kinds.is_empty()),
            ("actions", !self.actions.is_empty()),
            ("effort", self.effort != Effort::Default),
        ];
        reject_options_if(true, &options, "a model that is already trained; give it when you train one")
    }
}

/// A flag that stops a task at its next progress report, with [`crate::ErrorKind::Cancelled`]. Clones share the flag.
#[derive(Clone, Debug, Default)]
pub struct CancellationToken(Arc<AtomicBool>);

impl CancellationToken {
    /// Cancels every task that has this token or a clone of it, including tasks that start later.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The time to spend on training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// Fills and forecasts train no network; a task that needs one trains it for a few epochs
    Fast,
    /// Seconds on a typical table
    #[default]
    Default,
    /// About ten times as long, for a few percent less error
    Thorough,
}

/// The limits that a column's fills are clamped to.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    /// The column's name.
    pub column: String,
    /// The minimum, or `None` for no minimum.
    #[serde(default)]
    pub lowest: Option<f64>,
    /// The maximum, or `None` for no maximum.
    #[serde(default)]
    pub highest: Option<f64>,
}

impl Bounds {
    pub(crate) fn validate(&self) -> Result<()> {
        let (min, max) = (self.lowest.unwrap_or(f64::MIN), self.highest.unwrap_or(f64::MAX));
        if min.is_finite() && max.is_finite() && min <= max {
            return Ok(());
        }
        let [min, max] = [self.lowest, self.highest].map(|limit| limit.map_or_default(|value| value.to_string()));
        let message = format!("--bounds of {:?} must be finite and ascending, got {min}:{max}", self.column);
        Err(Error::invalid_option(message).with_option("bounds").with_column(&self.column))
    }
}

impl FromStr for Bounds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const USAGE: &str = "expected COLUMN=LO:HI, as in humidity=0:100, level=0: or offset=:";
        let parse_limit = |text: &str| match text.trim() {
            "" => Ok(None),
            number => fast_float2::parse(number).map(Some).or(Err(USAGE)),
        };
        let (column, range) = text.rsplit_once('=').ok_or(USAGE)?;
        let (min, max) = range.split_once(':').ok_or(USAGE)?;
        Ok(Self { column: column.into(), lowest: parse_limit(min)?, highest: parse_limit(max)? })
    }
}

/// A column's kind, which replaces the detected one.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(deny_unknown_fields)]
pub struct KindOverride {
    /// The column's name.
    pub column: String,
    /// The kind to model it as.
    pub kind: KindName,
}

impl FromStr for KindOverride {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (column, kind) = text.rsplit_once('=').ok_or("expected COLUMN=KIND, as in heading=angle")?;
        let kind = serde_json::from_value(kind.trim().to_lowercase().into()).map_err(|error| error.to_string())?;
        Ok(Self { column: column.into(), kind })
    }
}
