//! The distribution of a weighted sum of a sensor's missing cells, by simulating their correlated errors.

use super::calibration::{CellDistribution, MissingCell, TableCalibration};
use crate::{
    data::Sensor,
    math::{sample_normal, select_quantile},
};

/// Each tail of an interval has about this many of the simulations, whose number is within this range.
const TAIL_SIMULATION_COUNT: f64 = 12.0;
const SIMULATION_COUNT_RANGE: [usize; 2] = [200, 2000];

/// A new gap is less like its donors than they are like each other, so errors grow by this over the donor count.
const DONOR_UNCERTAINTY: f64 = 5.0;

/// One simulation's state.
#[derive(Clone, Copy)]
struct Simulation {
    /// The error that all cells share: the bias of the residual pool, or the whole error of an extrapolated cell.
    shared_z_score: f64,
    /// The error of the current gap, if there is no residual pool.
    gap_z_score: f64,
    donor_index: usize,
    /// The fraction of the donor's length by which its ranks are rotated, so that few donors give many trajectories.
    donor_phase: f64,
}

/// Visits a sensor's missing cells in order. The errors of a gap continue from one sum to the next.
pub struct TotalSimulator<'a> {
    sensor: &'a Sensor,
    sensor_index: usize,
    calibration: &'a TableCalibration,
    cells: &'a [MissingCell],
    /// The indices in `cells` of the current gap.
    gap: std::ops::Range<usize>,
    donors: &'a [Vec<f32>],
    simulations: Vec<Simulation>,
    sums: Vec<f64>,
    coverage: f64,
    rng: fastrand::Rng,
}

impl<'a> TotalSimulator<'a> {
    /// `cells` are in slot order. The intervals have the given `coverage`.
    pub fn new(
        sensor: &'a Sensor,
        sensor_index: usize,
        calibration: &'a TableCalibration,
        cells: &'a [MissingCell],
        coverage: f64,
        seed: u64,
    ) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed.wrapping_add(sensor_index as u64));
        let [min_count, max_count] = SIMULATION_COUNT_RANGE;
        let count = ((2.0 * TAIL_SIMULATION_COUNT / (1.0 - coverage)) as usize).clamp(min_count, max_count);
        let simulations = (0..count)
            .map(|_| Simulation {
                shared_z_score: sample_normal(&mut rng),
                gap_z_score: 0.0,
                donor_index: 0,
                donor_phase: 0.0,
            })
            .collect();
        Self {
            sensor,
            sensor_index,
            calibration,
            cells,
            gap: 0..0,
            donors: &[],
            simulations,
            sums: vec![0.0; count],
            coverage,
            rng,
        }
    }

    pub fn get_distribution(&self, cell_index: usize) -> CellDistribution<'a> {
        self.calibration.get_distribution(self.sensor, self.sensor_index, &self.cells[cell_index])
    }

    /// Adds `weight` times the error of `point_value`, the estimate of the cell at `cell_index`, to the current sum.
    /// Indices must ascend.
    pub fn add_cell(&mut self, cell_index: usize, point_value: f64, weight: f64) {
        let distribution = self.get_distribution(cell_index);
        let pool = self.calibration.sensors[self.sensor_index].residuals.as_ref();
        if cell_index >= self.gap.end {
            let is_adjacent = |&index: &usize| self.cells[index].estimate.row == self.cells[index - 1].estimate.row + 1;
            self.gap = cell_index..cell_index + 1 + (cell_index + 1..self.cells.len()).take_while(is_adjacent).count();
            self.donors = pool.map_or(&[], |pool| pool.find_donors(self.gap.len()));
            let rotates_donors = self.donors.len() < self.simulations.len();
            for simulation in &mut self.simulations {
                match self.donors.len() as u32 {
                    0 => simulation.gap_z_score = sample_normal(&mut self.rng),
                    donor_count => {
                        simulation.donor_index = self.rng.u32(..donor_count) as usize;
                        simulation.donor_phase = if rotates_donors { self.rng.f64() } else { 0.0 };
                    }
                }
            }
        }
        let position = (cell_index - self.gap.start) as f64 / self.gap.len() as f64;
        let bias_std_dev = pool.map_or(0.0, |pool| pool.bias_std_dev) * distribution.get_mean_absolute_error();
        let inflation = if self.donors.is_empty() { 1.0 } else { 1.0 + DONOR_UNCERTAINTY / self.donors.len() as f64 };
        let is_shared = pool.is_some() || self.cells[cell_index].is_extrapolated;
        for (sum, simulation) in self.sums.iter_mut().zip(&self.simulations) {
            let rank = self.donors.get(simulation.donor_index).map_or(0.5, |ranks| {
                ranks[((position + simulation.donor_phase) * ranks.len() as f64) as usize % ranks.len()]
            });
            let value = match distribution.get_quantile(rank) {
                Some(value) => self.sensor.clamp_value(value) + bias_std_dev * simulation.shared_z_score,
                None => {
                    let z_score = if is_shared { simulation.shared_z_score } else { simulation.gap_z_score };
                    self.sensor.clamp_value(distribution.get_normal_quantile(z_score))
                }
            };
            *sum += weight * inflation * (value - point_value);
        }
    }

    /// Returns the ends of the current sum's interval, relative to its estimate, and starts a new sum.
    pub fn take_interval(&mut self) -> [f64; 2] {
        let [lower, upper] = [-0.5, 0.5].map(|side| select_quantile(&mut self.sums, 0.5 + side * self.coverage));
        // Clamping and the choice of donors shift the simulations. In a long sum that shift exceeds their spread, so
        // the interval covers both the shifted and the centred sums.
        let shift = self.sums.iter().sum::<f64>() / self.sums.len() as f64;
        self.sums.fill(0.0);
        [lower.min(lower - shift).min(0.0), upper.max(upper - shift).max(0.0)]
    }
}
