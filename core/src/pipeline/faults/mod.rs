//! Detects sensor faults. `docs/faults.md` has the rules.
//!
//! Candidates are masked before a model is fitted, so that it does not learn them. The model then confirms them.

mod candidates;
mod confirm;
mod level_changes;

pub use candidates::mask_candidates;
pub use confirm::{SlotFault, confirm_candidates};

use super::{
    calibration::{CalibrationGoal, CalibrationRequest},
    estimates::GapEstimates,
    model_source::{PreparedModel, align_frame, build_grid},
    options::FitTarget,
    summary::create_summary,
};
use crate::{
    data::{Fault, Frame, Summary},
    error::Result,
    model::{ImputeRequest, Model},
    options::{RunOptions, apply_invalid_rules, reject_option},
    runtime::{Progress, TaskContext},
};
use gapweave_compute::sort;

/// Lists the faults of `frame`, by series and then by time. Without a `model`, it fits one on `frame` first.
pub async fn detect(
    frame: &Frame,
    model: Option<&Model>,
    run: &RunOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Vec<Fault>, Summary)> {
    if model.is_some_and(|model| !model.has_intervals()) {
        return Err(reject_option("model", "detection if it has the paper preset, which has no backtest"));
    }
    let frame = &*apply_invalid_rules(frame, &run.invalid)?;
    TaskContext::run(run, on_progress, async |context| {
        let mut aligned = align_frame(frame, build_grid(frame, model, run)?, model, run)?;
        let mut summary = create_summary(&aligned, context.devices.get_used_device());
        let candidates = mask_candidates(&mut aligned, &|_| true);
        let mut faults = vec![];
        if !candidates.is_empty() {
            let is_requested = &mut vec![false; aligned.grid.slots.len()];
            candidates.iter().for_each(|candidate| is_requested[candidate.slots].fill(true));
            let impute = ImputeRequest::default();
            let request = CalibrationRequest { goal: CalibrationGoal::Stored, impute, is_requested };
            let prepared =
                PreparedModel::new(model, &mut aligned, FitTarget::Fill(impute.method), request, context).await?;
            let estimates = GapEstimates::compute(&prepared, &aligned, is_requested, impute, context).await?;
            faults = confirm_candidates(&candidates, &mut aligned, &estimates);
            prepared.describe(&mut summary);
        }
        faults.extend(level_changes::find_level_changes(&aligned));
        sort::sort_by_key(&mut faults, |fault| (fault.slots.start, aligned.column_indices[fault.sensor]));

        let grid = &aligned.grid;
        let get_row = |slot| grid.resolve_row(frame, grid.get_row_ref(slot));
        let convert = |SlotFault { sensor, slots, kind, z_score }| {
            let (first, last) = (get_row(slots.start), get_row(slots.end - 1));
            let z_score = (100.0 * z_score).round() / 100.0;
            Some(Fault {
                column: aligned.column_indices[sensor]?,
                source_row: first.source,
                start: first.time,
                end: last.time,
                kind,
                z_score,
            })
        };
        summary.device = context.devices.get_used_device();
        Ok((faults.into_iter().filter_map(convert).collect(), summary))
    })
    .await
}
