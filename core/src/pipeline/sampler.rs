//! Samples the missing cells of some sequences from a model's posterior, one batch of samples at a time.

use crate::{
    data::{Imputation, RawSequences, Sensor, SequenceBatch, SeriesScale, with_channel_offsets},
    error::Result,
    model::{ImputeRequest, Model, check_finite},
    models::{
        density::{DensityModel, SampleMode},
        registry::Method,
        var::{Tolerance, VarModel},
    },
    runtime::TaskContext,
};
use gapweave_compute::create_span;

use super::calibration::{REFERENCE_COVERAGE, REFERENCE_Z_SCORE};

pub struct Sampler<'a> {
    density: Box<dyn DensityModel + 'a>,
    sensors: &'a [Sensor],
    /// What each sample is conditioned on.
    pub batch: SequenceBatch,
    is_unconditional: bool,
    recentering: Option<Recentering<'a>>,
}

/// Moves samples of the VAR model's exact posterior to the ensemble's fill, and scales them to its calibrated
/// intervals. Each list has one value for each cell.
struct Recentering<'a> {
    var: &'a VarModel,
    posterior_means: Vec<f32>,
    fills: Vec<f32>,
    scale_factors: Vec<f32>,
    posterior_std_devs: Vec<f32>,
}

impl<'a> Sampler<'a> {
    /// Does the work that all batches share.
    pub async fn new(
        model: &'a Model,
        sensors: &'a [Sensor],
        raw: &RawSequences,
        is_unconditional: bool,
        context: &mut TaskContext<'_>,
    ) -> Result<Self> {
        let (density, batch) = (model.get_density_model()?, raw.standardize(sensors));
        let mut sampler = Self { density, sensors, batch, is_unconditional, recentering: None };
        let Some((var, report)) =
            model.get_var_model().zip(model.get_report(Method::Auto)).filter(|_| !is_unconditional)
        else {
            return Ok(sampler);
        };
        let mut prediction = model.impute(raw, sensors, ImputeRequest::default(), context).await?;
        raw.convert_units(sensors, &mut prediction.imputation.values, SeriesScale::to_series_value);
        raw.convert_units(sensors, &mut prediction.imputation.scales, |scale, error| error / scale.gain);
        let posterior = var.compute_posterior(&sampler.batch, Tolerance::Fine);
        let multipliers = report.calibration.compute_multipliers(REFERENCE_COVERAGE);
        let mut scale_factors = Vec::with_capacity(posterior.means.len());
        for row in 0..raw.row_count() {
            for (index, (sensor, first_channel)) in with_channel_offsets(sensors).enumerate() {
                for cell in create_span(row * sampler.batch.channel_count + first_channel, sensor.channel_count()) {
                    let half_width =
                        multipliers.get(index, prediction.gap_classes[cell]) * prediction.imputation.scales[cell];
                    scale_factors.push(half_width / (REFERENCE_Z_SCORE as f32 * posterior.std_devs[cell]));
                }
            }
        }
        let fills = prediction.imputation.values;
        sampler.recentering = Some(Recentering {
            var,
            posterior_means: posterior.means,
            fills,
            scale_factors,
            posterior_std_devs: posterior.std_devs,
        });
        Ok(sampler)
    }

    /// Converts the sampled `value` of an interior `cell` to a standard normal score. Returns `None` if the samples do
    /// not come from the VAR model's posterior.
    pub fn compute_normal_score(&self, cell: usize, value: f32) -> Option<f64> {
        let Recentering { fills, scale_factors, posterior_std_devs, .. } = self.recentering.as_ref()?;
        let score = (value - fills[cell]) / (scale_factors[cell] * posterior_std_devs[cell]);
        Some(if score.is_finite() { score.into() } else { 0.0 })
    }

    /// Returns `sample_count` consecutive copies of the sequences, each with its own sample of the missing cells. They
    /// are in series units.
    pub async fn sample_batch(&self, sample_count: usize, context: &mut TaskContext<'_>) -> Result<Imputation> {
        let mode = match &self.recentering {
            Some(recentering) => {
                SampleMode::ContinueFrom(recentering.sample_gaps(&self.batch, sample_count, &mut context.rng))
            }
            None if self.is_unconditional => SampleMode::Unconditional,
            None => SampleMode::Conditional,
        };
        let values = self.density.sample(&self.batch, sample_count, mode, context).await?;
        check_finite(&values, self.sensors)?;
        Ok(Imputation { channel_count: self.batch.channel_count, values, scales: vec![] })
    }
}

impl Recentering<'_> {
    fn sample_gaps(&self, batch: &SequenceBatch, sample_count: usize, rng: &mut fastrand::Rng) -> Vec<f32> {
        let mut samples = self.posterior_means.repeat(sample_count);
        self.var.sample_posterior(&batch.select(&batch.sequences.repeat(sample_count)), &mut samples, rng);
        for sample in samples.chunks_exact_mut(batch.values.len()) {
            for cell in (0..sample.len()).filter(|&cell| batch.values[cell].is_nan()) {
                sample[cell] =
                    self.fills[cell] + self.scale_factors[cell] * (sample[cell] - self.posterior_means[cell]);
            }
        }
        samples
    }
}
