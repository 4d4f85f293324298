//! Decides whether stations gain more from each other's readings than from sharing one model's weights.

use super::StationPivot;
use crate::{
    error::Result,
    model::ImputeRequest,
    models::registry::Method,
    pipeline::{aligned::AlignedFrame, estimates::GapEstimates, model_source::PreparedModel, options::FitTarget},
    runtime::TaskContext,
};

/// The pivot must lower the VAR model's error to this fraction, because networks gain more from shared weights.
const MAX_ERROR_RATIO: f64 = 0.95;
/// Each gap is copied until about this many cells are masked, or this fraction of a station's column.
const TARGET_CELL_COUNT: usize = 2000;
const MAX_MASKED_FRACTION: f64 = 0.3;

/// A sensor and a slot of one layout.
type Cell = (usize, usize);

impl StationPivot {
    /// Fills copies of the gaps of `long` in both layouts, and returns whether `wide` has the lower error. `wide` is
    /// [`Self::frame`], aligned.
    pub async fn lowers_error(
        &self,
        long: &AlignedFrame<'_>,
        wide: &AlignedFrame<'_>,
        context: &mut TaskContext<'_>,
    ) -> Result<bool> {
        let (long_cells, wide_cells) = self.copy_gaps(long, wide);
        if long_cells.is_empty() {
            return Ok(false);
        }
        let mut error_sums = vec![];
        for (aligned, cells) in [(long, &long_cells), (wide, &wide_cells)] {
            let errors = compute_errors(aligned, cells, context).await?.into_iter().zip(&wide_cells);
            let scaled = errors.map(|(error, &(sensor, _))| error / wide.schema.sensors[sensor].std_dev());
            error_sums.push(scaled.filter(|error| error.is_finite()).sum::<f64>());
        }
        Ok(error_sums[1] < MAX_ERROR_RATIO * error_sums[0])
    }

    /// Lists the same readings in both layouts. All stations' gaps move equally far, so they stay simultaneous.
    fn copy_gaps(&self, long: &AlignedFrame, wide: &AlignedFrame) -> (Vec<Cell>, Vec<Cell>) {
        let (row_count, column_count) = (self.frame.times.len(), long.frame.columns.len());
        let count_missing = |readings: &[f64]| readings.iter().filter(|value| value.is_nan()).count();
        let missing_count: usize = long.readings.iter().map(|readings| count_missing(readings)).sum();
        let (mut cells, mut first_slot) = ((vec![], vec![]), 0);
        for positions in self.positions.chunk_by(|a, b| a.series == b.series) {
            for (sensor, (readings, column)) in long.readings.iter().zip(&long.column_indices).enumerate() {
                let readings = &readings[first_slot..][..positions.len()];
                let wide_column = column.map(|column| positions[0].series * column_count + column);
                let wide_sensor = wide.column_indices.iter().position(|&other| other == wide_column);
                let (Some(wide_sensor), gap_cell_count @ 1..) = (wide_sensor, count_missing(readings)) else {
                    continue;
                };
                let max_copy_count = (MAX_MASKED_FRACTION * readings.len() as f64) as usize / gap_cell_count;
                let copy_count = TARGET_CELL_COUNT.div_ceil(missing_count).min(max_copy_count).max(1);
                let mut is_masked = vec![false; readings.len()];
                for index in (0..readings.len()).filter(|&index| readings[index].is_nan()) {
                    for copy in 1..=copy_count {
                        is_masked[(index + copy * (row_count / (copy_count + 1))) % readings.len()] = true;
                    }
                }
                for index in (0..readings.len()).filter(|&index| is_masked[index]) {
                    let wide_slot = wide.grid.slot_indices[positions[index].row] as usize;
                    if (readings[index] + wide.readings[wide_sensor][wide_slot]).is_finite() {
                        cells.0.push((sensor, first_slot + index));
                        cells.1.push((wide_sensor, wide_slot));
                    }
                }
            }
            first_slot += positions.len();
        }
        cells
    }
}

/// Masks `cells`, fits a VAR model on the rest, and returns its absolute error in each of them.
async fn compute_errors(truth: &AlignedFrame<'_>, cells: &[Cell], context: &mut TaskContext<'_>) -> Result<Vec<f64>> {
    let (mut masked, mut is_requested) = (truth.clone(), vec![false; truth.grid.slots.len()]);
    for &(sensor, slot) in cells {
        (masked.readings[sensor][slot], is_requested[slot]) = (f64::NAN, true);
    }
    let prepared = PreparedModel::get_or_fit(None, &mut masked, FitTarget::Fill(Method::Var), context).await?;
    let request = ImputeRequest { method: Method::Var, ..ImputeRequest::default() };
    let estimates = GapEstimates::compute(&prepared, &masked, &is_requested, request, context).await?;
    for (index, (sensor, readings)) in estimates.sensors.iter().zip(&mut masked.readings).enumerate() {
        for cell in estimates.estimate_sensor(index, readings) {
            readings[cell.estimate.row] = sensor.decode_value(&cell.estimate);
        }
    }
    let compute_error = |&(sensor, slot): &Cell| {
        estimates.sensors[sensor].compute_difference(masked.readings[sensor][slot], truth.readings[sensor][slot]).abs()
    };
    Ok(cells.iter().map(compute_error).collect())
}
