//! Sizes, initialises and trains the graph network.

mod topology;

use crate::{
    error::Result,
    models::{
        estimator::{Estimator, FittedMethod, Requirements, TrainingData},
        residual::{FeatureSpec, train_residual_network},
        var::VarModel,
    },
    nn::ParameterSpec,
    runtime::{LocalBoxFuture, Stage, TaskContext},
    training::Checkpoint,
};
use gapweave_compute::{HEAD_COUNT, LinearWeights, sum_lengths};

use self::topology::Topology;
use super::{
    config::{EDGE_INIT_NORM, GraphNetworkPlan},
    network::{GraphNetwork, GraphNetworkConfig, is_node_table},
};

const STAGE: Stage = Stage { id: "graph", label: "Training the graph network" };

pub struct GraphNetworkEstimator;

impl Estimator for GraphNetworkEstimator {
    fn is_needed(&self, requirements: Requirements) -> bool {
        requirements.ensemble_networks && (!requirements.is_narrow_table || requirements.is_thorough)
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
            let Topology { node_channels, adjacency, correlations } = Topology::from_batch(data.batch);
            let cell_count = sum_lengths(&data.split.training).max(1) * data.batch.channel_count;
            let GraphNetworkPlan { sizes, training } =
                GraphNetworkPlan::new(cell_count, adjacency.cluster_size, data.options, context.effort);
            let config =
                GraphNetworkConfig::new(FeatureSpec::from_training_data(data, true), node_channels, adjacency, sizes);
            let init_layer = |spec: &ParameterSpec, rng: &mut fastrand::Rng| init_layer(spec, &correlations, rng);
            let mut trained =
                train_residual_network(&config, &init_layer, training, data, var, checkpoint, context).await?;
            Ok(FittedMethod::new(GraphNetwork { config, parameters: trained.members.remove(0) }, Some(trained.summary)))
        })
    }
}

/// All nodes start alike, except that their edge weights are proportional to the partial `correlations`.
fn init_layer(spec: &ParameterSpec, correlations: &[Vec<f32>], rng: &mut fastrand::Rng) -> LinearWeights {
    if !is_node_table(&spec.name) {
        return spec.sample_uniform((spec.input_size as f32).sqrt().recip(), rng);
    }
    LinearWeights::from_fn(1, spec.input_size, spec.output_size, |_, node, column| match correlations.get(node) {
        Some(correlations) if spec.name.ends_with(".edges") => {
            let norm = correlations.iter().map(|value| value * value).sum::<f32>().sqrt();
            correlations[column / HEAD_COUNT] / norm.max(f32::EPSILON) * EDGE_INIT_NORM
        }
        Some(_) => 0.0,
        None => f32::from(spec.name == "node.gain"),
    })
}
