//! Samples of the missing cells.

use super::{map::MapProblem, model::AutoregressiveModel, rollout::DecodingStrategy};
use crate::{
    data::SequenceBatch, error::Result, math::sample_normal, models::density::SampleMode, runtime::TaskContext,
};

impl AutoregressiveModel<'_> {
    pub(super) async fn sample_copies(
        self,
        batch: &SequenceBatch,
        sample_count: usize,
        mode: SampleMode,
        context: &mut TaskContext<'_>,
    ) -> Result<Vec<f32>> {
        let mut copies = batch.select(&batch.sequences.repeat(sample_count));
        let mut values = match mode {
            SampleMode::Unconditional => {
                copies.values.fill(f32::NAN);
                vec![0.0; copies.values.len()]
            }
            SampleMode::ContinueFrom(values) => values,
            SampleMode::Conditional => self.perturb_and_map(&copies, context).await?,
        };
        self.forecast_trailing_rows(&copies, &mut values, DecodingStrategy::Sample { seed: context.rng.u64(..) });
        Ok(values)
    }

    /// Samples the gaps given the readings on both sides, by maximising a likelihood with perturbed noise.
    async fn perturb_and_map(self, batch: &SequenceBatch, context: &mut TaskContext<'_>) -> Result<Vec<f32>> {
        let initial_values = &self.roll_out(batch, DecodingStrategy::Sample { seed: context.rng.u64(..) });
        let (mut perturbations, mut rng) = (vec![], context.rng.fork());
        self.for_each_predictive(batch, initial_values, context, |_, predictive, targets| {
            perturbations.extend(predictive.iter_scales(targets).map(|scale| (scale * sample_normal(&mut rng)) as f32));
        })
        .await?;
        let problem =
            MapProblem { model: self, batch, initial_values, iterations: None, perturbations: Some(&perturbations) };
        problem.solve(|_| true, context).await
    }
}
