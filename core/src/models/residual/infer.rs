//! One forward pass over the chunks that have an interior gap.

use crate::{
    data::{group_by_size, split_into_chunks},
    error::Result,
    models::{
        imputer::{ImputeInput, MethodOutput},
        var::VarPosterior,
    },
    nn::NamedParameters,
    runtime::TaskContext,
};
use gapweave_compute::{Engine, Mode, Span, get_length, pack_spans, parallel};

use super::{
    config::{INFERENCE_BATCH_VALUES, LOG_SCALE_RANGE, MAX_SCALE},
    features::Features,
    network::{ClusterWindow, FIRST_GATE_HEAD, NetworkGraph, ResidualNetwork},
};

/// Sequences are split into cores of at most `core_rows`, with `context_rows` on both sides.
#[derive(Clone, Copy)]
pub struct ChunkSize {
    pub core_rows: usize,
    pub context_rows: usize,
}

/// A window to run, and its rows whose output is kept.
struct ClusterChunk {
    window: ClusterWindow,
    core: Span,
}

pub async fn correct_var_mean(
    network: &dyn ResidualNetwork,
    parameters: &NamedParameters,
    chunk_size: ChunkSize,
    input: &ImputeInput<'_>,
    context: &mut TaskContext<'_>,
) -> Result<MethodOutput> {
    let (spec, layout, channel_count) = (network.get_features(), network.get_layout(), input.batch.channel_count);
    let row_estimates = spec.reads_row_model.then(|| input.get_row_estimates()).transpose()?;
    let features = Features::new(input.batch, input.var, input.var_posterior, row_estimates, spec);
    let mut chunks = vec![];
    for chunk in split_into_chunks(&input.batch.sequences, chunk_size.core_rows, chunk_size.context_rows) {
        for core in layout.iter_clusters(chunk.core) {
            if layout.iter_cells(core, channel_count).any(|cell| input.is_requested(cell)) {
                chunks.push(ClusterChunk { window: ClusterWindow { rows: chunk.rows, ..core }, core: chunk.core });
            }
        }
    }
    let count_rows = |chunk: &ClusterChunk| get_length(chunk.window.rows) * layout.cluster_size;
    let row_count: usize = chunks.iter().map(count_rows).sum();
    let device = context.devices.select(row_count as f64 * network.estimate_row_cost() as f64, 1).await;
    let NetworkGraph { mut graph, features: feature_input, nodes, heads } = network.build_graph(parameters);
    let output = graph.concat(&[heads]);
    let mut engine = Engine::new(&device, graph, Mode::Evaluate(output))?;

    let VarPosterior { means, std_devs } = input.var_posterior;
    let (mut values, mut scales) = (means.clone(), vec![0.0; means.len()]);
    let (alternatives, width) = (features.list_alternatives(), layout.channels_per_node);
    let batches = group_by_size(&chunks, INFERENCE_BATCH_VALUES / network.input_size(), count_rows);
    for (batch_index, &batch) in batches.iter().enumerate() {
        let windows: Vec<_> = batch.iter().map(|chunk| chunk.window).collect();
        let feature_rows = parallel::map(&windows, |&window| features.compute_rows(layout.iter_nodes(window)));
        engine.load(feature_input, &feature_rows.concat())?;
        nodes.map_or(Ok(()), |nodes| engine.load(nodes, &layout.list_row_nodes(&windows)))?;
        engine.run(&pack_spans(batch.iter().map(count_rows)), &[])?;
        let output = engine.take_output().await?;
        let mut output_rows = output.chunks_exact(network.head_count() * width);
        for &ClusterChunk { window, core } in batch {
            for node in layout.iter_nodes(window) {
                for (row, heads) in node.rows.into_iter().zip(&mut output_rows).filter(|(row, _)| core.contains(row)) {
                    let cells = node.channels.into_iter().map(|channel| row * channel_count + channel).enumerate();
                    for (column, cell) in cells.filter(|&(_, cell)| input.is_requested(cell)) {
                        let get_head = |head: usize| heads[head * width + column];
                        let [bias, log_scale] = std::array::from_fn(get_head);
                        let offsets = (FIRST_GATE_HEAD..)
                            .zip(&alternatives)
                            .map(|(head, table)| get_head(head) * (table[cell] - means[cell]));
                        values[cell] = means[cell] + (std_devs[cell] * bias + offsets.sum::<f32>());
                        let scale = std_devs[cell] * log_scale.clamp(LOG_SCALE_RANGE[0], LOG_SCALE_RANGE[1]).exp();
                        scales[cell] = scale.min(MAX_SCALE.max(std_devs[cell]));
                    }
                }
            }
        }
        context.report_progress(batch_index + 1, batches.len())?;
    }
    Ok(MethodOutput { values, scales: Some(scales) })
}
