//! Predicts every cell from its row, and adds the smoothed residuals.

use crate::{
    data::{SequenceBatch, split_spans},
    error::Result,
    models::imputer::{Capabilities, ImputeInput, Imputer, MethodOutput, RowEstimates, RowModel},
    nn::NamedParameters,
    runtime::{LocalBoxFuture, TaskContext},
    storage::TensorStore,
};
use gapweave_compute::{CpuEngine, Graph, Mode, create_span, parallel};
use serde_json::Value;

use super::{
    config::{INFERENCE_BATCH_CELLS, SPAN_ROWS},
    network::{LinearRegression, Regression, RegressionConfig},
    smoother::smooth_residuals,
};

impl Imputer for Regression {
    fn capabilities(&self) -> Capabilities {
        Capabilities { can_forecast: false, ..Capabilities::with_prior_rank(15) }
    }

    fn impute<'a>(
        &'a self,
        input: &'a ImputeInput,
        _: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<MethodOutput>> {
        Box::pin(async { Ok(MethodOutput::from_values(input.get_row_estimates()?.fills.clone())) })
    }

    fn save(&self, tensors: &mut TensorStore) -> Value {
        self.save_record(tensors)
    }

    fn describe(&self) -> Option<String> {
        let (predictor_count, parameter_count) =
            (self.config.channels[0].predictors.len(), self.parameters.parameter_count());
        Some(format!("Row regression: {predictor_count} predictors for each channel, {parameter_count} parameters."))
    }

    fn as_row_model(&self) -> Option<&dyn RowModel> {
        Some(self)
    }
}

impl RowModel for Regression {
    fn estimate_cells(&self, batch: &SequenceBatch, imputed: &[f32]) -> RowEstimates {
        let (channel_count, predictions) =
            (batch.channel_count, self.config.predict_cells(&self.parameters, batch, imputed));
        let smoothed = parallel::map(self.residual_variances.iter().enumerate(), |(channel, variances)| {
            let cells = (channel..predictions.len()).step_by(channel_count);
            let residuals: Vec<_> = cells.map(|cell| batch.values[cell] - predictions[cell]).collect();
            batch.sequences.iter().flat_map(|&rows| smooth_residuals(&residuals[rows], variances)).collect::<Vec<_>>()
        });
        let (mut fills, mut missing_fractions) = (predictions.clone(), Vec::with_capacity(predictions.len()));
        for (row, (fills, values)) in
            fills.chunks_mut(channel_count).zip(batch.values.chunks(channel_count)).enumerate()
        {
            fills.iter_mut().zip(&smoothed).for_each(|(fill, residuals)| *fill += residuals[row]);
            missing_fractions
                .extend(self.config.channels.iter().map(|channel| channel.compute_missing_fraction(values)));
        }
        RowEstimates { predictions, fills, missing_fractions }
    }
}

impl LinearRegression {
    /// Returns the fraction of the squared coefficients whose predictors are missing from the row `values`.
    fn compute_missing_fraction(&self, values: &[f32]) -> f32 {
        let (mut missing_sum, mut sum) = (0.0, 1e-12);
        for (&predictor, coefficient) in self.predictors.iter().zip(&self.coefficients) {
            missing_sum += f32::from(values[predictor].is_nan()) * coefficient * coefficient;
            sum += coefficient * coefficient;
        }
        missing_sum / sum
    }
}

impl RegressionConfig {
    /// Returns the prediction of every cell of `batch`, whose missing cells `imputed` fills. Like the VAR posterior, it
    /// is an input of other methods' training, so it is computed on the CPU.
    pub fn predict_cells(&self, parameters: &NamedParameters, batch: &SequenceBatch, imputed: &[f32]) -> Vec<f32> {
        let rows: Vec<_> = (0..batch.row_count()).collect();
        let batch_rows = (INFERENCE_BATCH_CELLS / batch.channel_count).max(SPAN_ROWS);
        let rows_per_thread = rows.len().div_ceil(parallel::get_thread_count()).max(batch_rows);
        let parts = parallel::map(rows.chunks(rows_per_thread), |rows| {
            let mut graph = Graph::default();
            let (inputs, corrections) = self.build_corrections(&mut graph, parameters);
            let mut engine = CpuEngine::new(graph, Mode::Evaluate(corrections));
            engine.set_single_threaded(true);
            let mut predictions = Vec::with_capacity(rows.len() * batch.channel_count);
            for rows in rows.chunks(batch_rows) {
                let values = self.gather_inputs(batch, imputed, rows);
                engine.load(inputs.features, &values.features);
                engine.load(inputs.time_features, &values.time_features);
                engine.run(&split_spans(&[create_span(0, rows.len())], SPAN_ROWS), &[]);
                let cells =
                    values.linear_predictions.iter().zip(engine.take_output()).zip(self.channels.iter().cycle());
                predictions
                    .extend(cells.map(|((linear, correction), channel)| linear + channel.residual_scale * correction));
            }
            predictions
        });
        parts.concat()
    }
}
