//! Imputes the masked readings of a [`MaskPlan`].

use std::borrow::Cow;

use super::masks::{MaskPlan, Pass};
use crate::{
    data::{CellEstimate, GapClass, Kind, spans_contain, with_channel_offsets},
    error::Result,
    model::{ImputeRequest, Model, Prediction},
    pipeline::{aligned::AlignedFrame, fit_rows::FitRows},
    runtime::TaskContext,
};
use gapweave_compute::{parallel, sum_lengths};

/// The correction for training on a masked reading is at most this factor.
const MAX_OPTIMISM: f64 = 2.0;
/// The masks of a pass over less than this fraction of the fitted rows barely change the fit.
const MIN_REFITTED_FRACTION: f64 = 0.25;

/// One masked reading and its predictions.
pub struct ReplayCell {
    pub estimate: CellEstimate,
    pub gap_class: GapClass,
    /// The same for the cells of one gap, and unique within the sensor.
    pub gap_index: u32,
    pub truth: f64,
    pub interpolated: f64,
    /// Whether a network was trained on this row.
    pub is_in_sample: bool,
}

pub struct Replay {
    /// For each sensor, by gap.
    pub cells: Vec<Vec<ReplayCell>>,
    /// The factor by which the errors of in-sample cells are too small.
    pub optimism: f64,
}

impl Replay {
    pub fn has_cells(&self) -> bool {
        self.cells.iter().any(|cells| !cells.is_empty())
    }
}

/// The summed absolute errors of the model, and of a control that gains nothing from the networks' training.
#[derive(Clone, Copy, Default)]
struct ErrorSums {
    model: f64,
    control: f64,
}

pub struct Replayer<'a> {
    pub model: &'a Model,
    pub fit_rows: Option<&'a FitRows>,
    pub impute: ImputeRequest,
}

impl Replayer<'_> {
    /// With `refits`, a model that was fitted on `aligned` gets its closed-form parts fitted again for each pass,
    /// without the masked readings.
    #[cfg_attr(not(feature = "train"), expect(unused_variables))]
    pub async fn run(
        &self,
        aligned: &AlignedFrame<'_>,
        plan: Option<&MaskPlan>,
        refits: bool,
        rng: &mut fastrand::Rng,
        context: &mut TaskContext<'_>,
    ) -> Result<Replay> {
        let sensors = &aligned.schema.sensors;
        let mut cells: Vec<Vec<_>> = sensors.iter().map(|_| vec![]).collect();
        let [mut held_out, mut in_sample] = [ErrorSums::default(); 2];
        let passes = plan.map_or(&[][..], |plan| &plan.passes);
        for (pass_index, pass) in passes.iter().enumerate() {
            context.select_batch(pass_index, passes.len());
            context.report_progress(0, 1)?;
            let model = match self.fit_rows.filter(|rows| refits && affects_fit(pass, rows)) {
                #[cfg(feature = "train")]
                Some(rows) => Cow::Owned(self.model.refit(&pass.select_masked(aligned, &rows.fitted), rng)),
                _ => Cow::Borrowed(self.model),
            };
            let masked = pass.select_masked(aligned, &pass.windows);
            let prediction = model.impute(&masked, sensors, self.impute, context).await?;
            let sums = parallel::map(cells.iter_mut().enumerate(), |(index, cells)| {
                self.collect_cells(aligned, pass, &masked, &prediction, index, cells)
            });
            for (total, sums) in sums.into_iter().flat_map(|sums| sums.into_iter().enumerate()) {
                let total = if total == 0 { &mut held_out } else { &mut in_sample };
                *total = ErrorSums { model: total.model + sums.model, control: total.control + sums.control };
            }
        }
        context.select_batch(0, 1);
        let optimism = (held_out.model / held_out.control) / (in_sample.model / in_sample.control);
        Ok(Replay { cells, optimism: if optimism.is_finite() { optimism.clamp(1.0, MAX_OPTIMISM) } else { 1.0 } })
    }

    /// Appends one sensor's masked readings to `cells`. Returns the error sums of the held-out and the in-sample ones.
    fn collect_cells(
        &self,
        aligned: &AlignedFrame,
        pass: &Pass,
        masked: &crate::data::RawSequences,
        Prediction { imputation, gap_classes, base_values, .. }: &Prediction,
        index: usize,
        cells: &mut Vec<ReplayCell>,
    ) -> [ErrorSums; 2] {
        let (sensor, first_channel) =
            with_channel_offsets(&aligned.schema.sensors).nth(index).expect("the sensor is in the schema");
        let (column, mut sums) = (&masked.columns[index], [ErrorSums::default(); 2]);
        let slots: Vec<_> = pass.windows.iter().flat_map(|&window| window).collect();
        let truths: Vec<_> = slots.iter().map(|&slot| aligned.readings[index][slot]).collect();
        let cycle = aligned.detect_counter_cycle(index).transfer(&truths, &masked.sequences);
        let mut estimates = sensor
            .estimate_gaps_with(column, &masked.sequences, &cycle, imputation.select_sensor(first_channel))
            .into_iter();
        for gap in masked.find_gaps(index) {
            let gap_index = cells.last().map_or(0, |cell| cell.gap_index + 1);
            for (row, estimate) in gap.rows.into_iter().zip(estimates.by_ref()) {
                let (truth, cell) = (truths[row], row * imputation.channel_count + first_channel);
                let Some(nearest_row) = gap.before.or(gap.after) else { continue };
                if !(truth + estimate.location).is_finite() || gap_classes[cell].is_forecast() {
                    continue;
                }
                // An angle is unwrapped around one end of the gap.
                let origin = column[nearest_row];
                let interpolated =
                    gap.interpolate_at(row, |row| origin + sensor.compute_difference(origin, column[row]));
                let is_in_sample = !sensor.skips_networks
                    && self.fit_rows.is_some_and(|rows| spans_contain(&rows.trained, slots[row]));
                if sensor.kind == Kind::Continuous && !sensor.skips_networks {
                    let target = sensor.scaler.standardize(truth);
                    let compute_error = |value| f64::from(sensor.compute_normalized_error(value, target).abs());
                    let sums = &mut sums[usize::from(is_in_sample)];
                    sums.model += compute_error(imputation.values[cell]);
                    sums.control += match self.model.get_var_model() {
                        Some(_) => compute_error(base_values[cell]),
                        None => estimate.scale,
                    };
                }
                cells.push(ReplayCell {
                    estimate,
                    gap_class: gap_classes[cell],
                    gap_index,
                    truth,
                    interpolated,
                    is_in_sample,
                });
            }
        }
        sums
    }
}

fn affects_fit(pass: &Pass, rows: &FitRows) -> bool {
    sum_lengths(&pass.windows) as f64 >= MIN_REFITTED_FRACTION * sum_lengths(&rows.fitted) as f64
}
