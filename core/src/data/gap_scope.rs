//! The distinction between interpolation and extrapolation, which are weighted, calibrated and reported separately.

use std::ops::{Index, IndexMut};

use super::GapClass;

/// Whether a missing cell lies before or after its sequence's last observed row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapScope {
    Interior,
    Forecast,
}

impl GapScope {
    pub const ALL: [Self; 2] = [Self::Interior, Self::Forecast];
}

impl GapClass {
    pub fn get_scope(self) -> GapScope {
        if self.is_forecast() { GapScope::Forecast } else { GapScope::Interior }
    }
}

/// One value for each [`GapScope`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ByScope<T> {
    pub interior: T,
    pub forecast: T,
}

impl<T> ByScope<T> {
    pub fn from_fn(mut create_value: impl FnMut(GapScope) -> T) -> Self {
        Self { interior: create_value(GapScope::Interior), forecast: create_value(GapScope::Forecast) }
    }
}

impl ByScope<bool> {
    pub const BOTH: Self = Self { interior: true, forecast: true };
}

impl<T> Index<GapScope> for ByScope<T> {
    type Output = T;

    fn index(&self, scope: GapScope) -> &T {
        match scope {
            GapScope::Interior => &self.interior,
            GapScope::Forecast => &self.forecast,
        }
    }
}

impl<T> IndexMut<GapScope> for ByScope<T> {
    fn index_mut(&mut self, scope: GapScope) -> &mut T {
        match scope {
            GapScope::Interior => &mut self.interior,
            GapScope::Forecast => &mut self.forecast,
        }
    }
}
