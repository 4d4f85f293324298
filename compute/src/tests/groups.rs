//! Compares a network of independent groups with its closed form.

use pollster::block_on;

use super::{assert_close, list_test_devices};
use crate::*;

const ROW_COUNT: usize = 37;
const GROUP_COUNT: usize = 3;

fn apply_affine(matrix: &LinearWeights, group: usize, inputs: &[f32], output: usize) -> f32 {
    inputs.iter().chain(&[1.0]).enumerate().map(|(input, value)| value * matrix.get_row(group, input)[output]).sum()
}

/// The loss is the sum of `relu(split(x P)[g] W[g] + x V[g])` over the groups `g`.
#[test]
fn split_and_a_rectified_sum_have_the_expected_values_and_gradients() {
    // Only the last width needs no padding on any device.
    for width in [1, 5, 16] {
        let mut rng = fastrand::Rng::with_seed(width as u64);
        let [projection, grouped, shared] = [[1, 2, GROUP_COUNT * width], [GROUP_COUNT, width, 4], [GROUP_COUNT, 2, 4]]
            .map(|shape| LinearWeights::sample_uniform(shape, 1.0, &mut rng));
        let values: Vec<_> = (0..2 * ROW_COUNT).map(|_| rng.f32() - 0.5).collect();

        let (mut losses, mut gradient) = (vec![0.0; ROW_COUNT], vec![0.0; projection.values.len()]);
        for (x, loss) in values.chunks(2).zip(&mut losses) {
            let projected: Vec<_> = (0..GROUP_COUNT * width).map(|i| apply_affine(&projection, 0, x, i)).collect();
            for (group, inputs) in projected.chunks(width).enumerate() {
                for output in 0..4 {
                    let sum = apply_affine(&grouped, group, inputs, output) + apply_affine(&shared, group, x, output);
                    *loss += sum.max(0.0);
                    for (row, value) in gradient.chunks_mut(GROUP_COUNT * width).zip([x[0], x[1], 1.0]) {
                        for (input, entry) in row[group * width..][..width].iter_mut().enumerate() {
                            *entry += f32::from(sum > 0.0) * value * grouped.get_row(group, input)[output];
                        }
                    }
                }
            }
        }

        for device in list_test_devices() {
            let mut graph = Graph::default();
            let x = graph.input(2);
            let projected = graph.affine(x.tensor, &projection);
            let groups = graph.split(projected, GROUP_COUNT);
            let hidden = graph.affine_sum_relu(&[(groups, &grouped), (x.tensor, &shared)]);
            let outputs = graph.concat(&[hidden]);
            let loss = graph.weighted_row_sums(&[(outputs, 1.0)]);
            let mut engine = Engine::new(&device, graph, Mode::Train { loss }).unwrap();
            engine.load(x, &values).unwrap();
            engine.run(&[create_span(0, ROW_COUNT)], &[StepParams::NO_UPDATE]).unwrap();
            let label = format!("{}, width {width}", device.get_info().name);
            assert_close(&block_on(engine.read_gradients()).unwrap()[0].values, &gradient, 1e-5, &label);
            assert_close(&block_on(engine.take_output()).unwrap(), &losses, 1e-5, &label);
        }
    }
}
