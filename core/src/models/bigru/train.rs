//! Sizes, initialises and trains the bidirectional GRU.

use crate::{
    error::Result,
    models::{
        estimator::{Estimator, FittedMethod, Requirements, TrainingData},
        residual::{FeatureSpec, ResidualNetwork, train_residual_network},
        var::VarModel,
    },
    nn::ParameterSpec,
    runtime::{LocalBoxFuture, Stage, TaskContext},
    training::Checkpoint,
};

use super::{
    config::BiGruPlan,
    network::{BiGru, BiGruConfig},
};

const STAGE: Stage = Stage { id: "two-way", label: "Training the bidirectional GRU" };

pub struct BiGruEstimator;

impl Estimator for BiGruEstimator {
    fn is_needed(&self, requirements: Requirements) -> bool {
        // The graph network replaces it in other tables, but a saved model can be asked for any method.
        requirements.ensemble_networks && (requirements.is_narrow_table || requirements.is_reusable)
    }

    fn fit<'a>(
        &'a self,
        data: &'a TrainingData,
        var: &'a VarModel,
        checkpoint: &'a mut Checkpoint,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<FittedMethod>> {
        Box::pin(async {
            context.begin_stage(STAGE)?;
            let BiGruPlan { channels_per_pass, training } =
                BiGruPlan::new(data.batch.row_count(), data.batch.channel_count, data.options, context.effort);
            let features = FeatureSpec::from_training_data(data, false);
            let config = BiGruConfig::new(features, channels_per_pass, training.hyperparameters.hidden_size);
            let init_layer = |spec: &ParameterSpec, rng: &mut fastrand::Rng| {
                // The three `mlp` matrices form one layer.
                let fan_in = if spec.name.starts_with("mlp") {
                    2 * config.hidden_size + config.input_size()
                } else {
                    spec.input_size
                };
                spec.sample_uniform((fan_in as f32).sqrt().recip(), rng)
            };
            let mut trained =
                train_residual_network(&config, &init_layer, training, data, var, checkpoint, context).await?;
            Ok(FittedMethod::new(BiGru { config, parameters: trained.members.remove(0) }, Some(trained.summary)))
        })
    }
}
