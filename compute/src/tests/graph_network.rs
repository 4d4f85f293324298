//! Tests of embeddings, layer normalisation, gating and neighbour aggregation.
//!
//! `compute/fixtures/make_graph_fixture.py` defines the same graph in PyTorch.

use super::{assert_close, list_test_devices, pytorch::Fixture, run_step, run_with_threads};
use crate::*;

const CLUSTER_SIZE: usize = 5;
const NEIGHBOR_COUNT: usize = 3;

fn load_fixture() -> Fixture {
    Fixture::parse(include_bytes!("../../fixtures/graph.safetensors"))
}

fn create_trainer(device: &Device, fixture: &Fixture) -> Engine {
    let to_positions = |values: &[f32]| values.iter().map(|&value| value as usize).collect();
    let neighbors = fixture.read_floats("neighbors").chunks(NEIGHBOR_COUNT).map(to_positions).collect();
    let mut graph = Graph::with_adjacency(Adjacency { cluster_size: CLUSTER_SIZE, neighbors });
    let weights = fixture.read_weights();
    let (x, nodes) = (graph.input(weights[0].input_size), graph.input(1));

    let projected = graph.affine(x.tensor, &weights[0]);
    let [embeddings, edge_weights] = [1, 2].map(|index| graph.embedding(nodes, &weights[index]));
    let mut hidden = graph.add(projected, embeddings);
    for _ in 0..2 {
        let normalized = graph.layer_norm(hidden);
        let sums = graph.aggregate_neighbors(normalized, edge_weights, nodes);
        let product = graph.elementwise(ElementwiseOp::Glu, &[sums, normalized]);
        hidden = graph.add(hidden, product);
    }
    let output = graph.affine(hidden, &weights[3]);
    let loss = graph.elementwise(ElementwiseOp::Mul, &[output, output]);

    let mut engine = Engine::new(device, graph, Mode::Train { loss }).unwrap();
    engine.load(x, &fixture.read_floats("x")).unwrap();
    engine.load(nodes, &fixture.read_floats("nodes")).unwrap();
    engine
}

#[test]
fn values_and_gradients_match_pytorch() {
    let fixture = load_fixture();
    for device in list_test_devices() {
        let actual = run_step(create_trainer(&device, &fixture), &fixture.read_lengths(), StepParams::NO_UPDATE);
        fixture.assert_step_matches(&actual, &device);
    }
}

#[test]
fn threads_and_chunks_keep_each_cluster_whole() {
    let fixture = load_fixture();
    let run_engine = |engine| run_step(engine, &fixture.read_lengths(), StepParams::NO_UPDATE);
    let expected = run_with_threads(1, || run_engine(create_trainer(&Device::cpu(), &fixture)));
    assert!(run_with_threads(3, || run_engine(create_trainer(&Device::cpu(), &fixture))) == expected);

    // The limit falls inside the third cluster.
    #[cfg(feature = "gpu")]
    for (actual, expected) in
        run_engine(super::limit_chunk_rows(create_trainer(&super::get_gpu(), &fixture), 80)).iter().zip(&expected)
    {
        assert_close(actual, expected, 3e-5, "a result in chunks");
    }
}
