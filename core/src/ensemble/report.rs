//! The results of a backtest, which a model keeps.

use std::collections::BTreeMap;

use super::Calibration;
use crate::{
    data::{BacktestMetrics, ByScope},
    models::registry::Method,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Backtest {
    pub method_reports: BTreeMap<Method, MethodReport>,
    /// False if the networks were trained on the masked readings, which understates their error.
    pub is_out_of_sample: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MethodReport {
    pub calibration: Calibration,
    /// For each sensor. A scope in which no reading was masked has none.
    pub metrics: Vec<ByScope<Option<BacktestMetrics>>>,
}
