//! Compares row-by-row decoding with the engine, with dense linear algebra and with quadrature.

use crate::{data::SequenceBatch, math::sample_normal, models::var::VarModel, options::Family};
use faer::{Mat, Side, linalg::solvers::Solve};
use gapweave_compute::{CpuEngine, Graph, Mode, Noise, RecurrentCell, create_span, pack_spans};

use super::{
    AutoregressiveNetwork,
    decoder::Decoder,
    gbn::{AffineResiduals, Gbn},
    mixture::Mixture,
    model::AutoregressiveModel,
    network::{AutoregressiveConfig, RowTensors, compute_input_size},
    particle_filter::ParticleFilter,
    predictive::PredictiveDistribution,
    rollout::DecodingStrategy,
    train::objective::build_nll,
};

const CHANNEL_COUNT: usize = 4;
const STUDENT_T: Noise = Noise::StudentT { degrees_of_freedom: 5.0 };

fn create_network(family: Family, noise: Noise, cell: RecurrentCell, has_var_model: bool) -> AutoregressiveNetwork {
    let gbn = Gbn { parents: vec![vec![], vec![0], vec![1, 0], vec![0, 2]], noise, log_scale_range: [-0.4, 0.4] };
    let config = AutoregressiveConfig {
        family,
        input_size: compute_input_size(CHANNEL_COUNT, 1, has_var_model),
        cell: family.is_recurrent().then_some(cell),
        hidden_size: 6,
        layer_count: 2,
        head_hidden_size: 4,
        density: Mixture::for_family(family, gbn, 3),
    };
    AutoregressiveNetwork { members: vec![config.init_parameters(1.0, &mut fastrand::Rng::with_seed(0))], config }
}

/// Generates correlated autoregressive channels, of which `missing_fraction` of the cells are missing.
fn generate_batch(lengths: &[usize], missing_fraction: f32) -> SequenceBatch {
    let (mut rng, row_count) = (fastrand::Rng::with_seed(1), lengths.iter().sum::<usize>());
    let mut values = vec![0.0; CHANNEL_COUNT * row_count];
    for cell in CHANNEL_COUNT..values.len() {
        values[cell] =
            0.6 * values[cell - CHANNEL_COUNT] + 0.3 * values[cell - 1] + 0.5 * sample_normal(&mut rng) as f32;
    }
    values.iter_mut().filter(|_| rng.f32() < missing_fraction).for_each(|value| *value = f32::NAN);
    let sequences = pack_spans(lengths.iter().copied());
    SequenceBatch { channel_count: CHANNEL_COUNT, sequences, values, time_features: vec![1.0; row_count] }
}

fn fit_var() -> VarModel {
    VarModel::fit(&generate_batch(&[3000], 0.0), None, 0, &mut fastrand::Rng::with_seed(0)).model
}

/// Computes each row's negative log-likelihood of `values` with the engine.
fn compute_row_losses(
    AutoregressiveModel { network, var }: AutoregressiveModel,
    batch: &SequenceBatch,
    values: &[f32],
) -> Vec<f32> {
    let mut graph = Graph::default();
    let input = graph.input(CHANNEL_COUNT);
    let [loss_weights, time_features] = [CHANNEL_COUNT, 1].map(|width| graph.constant(width, 1.0));
    let rows = var.map_or(RowTensors::from_values(input.tensor), |var| {
        let residuals = var.build_residuals(&mut graph, input.tensor, time_features);
        RowTensors::from_residuals(&mut graph, input.tensor, residuals, time_features)
    });
    let loss = build_nll(&mut graph, &network.config, &network.members[0], rows, loss_weights, 0.0);
    let mut engine = CpuEngine::new(graph, Mode::Train { loss });
    engine.load(input, values);
    engine.run(&batch.sequences, &[]);
    engine.take_output()
}

#[test]
fn the_decoder_and_the_engine_give_the_same_density_in_every_family() {
    let (batch, var) = (generate_batch(&[30], 0.0), fit_var());
    for family in [Family::Gbn, Family::Mixture, Family::GbnMixture, Family::Markov, Family::Point] {
        for (var, noise, cell) in
            [(None, Noise::Gaussian, RecurrentCell::Gru), (Some(&var), STUDENT_T, RecurrentCell::Lstm)]
        {
            let model = AutoregressiveModel { network: &create_network(family, noise, cell, var.is_some()), var };
            let mut decoder = Decoder::new(model);
            let mut state = decoder.create_state();
            for (row, loss) in compute_row_losses(model, &batch, &batch.values).into_iter().enumerate() {
                decoder.run_forward([&mut state]);
                let pending = decoder.prepare_row(&state, &batch.values[batch.cell_range(create_span(row, 1))], &[1.0]);
                let actual = decoder.get_predictive(&state).compute_log_density(&pending.residuals.residuals, &[]);
                assert!((actual + f64::from(loss)).abs() < 1e-4, "{family:?}, row {row}: {actual} and {loss}");
                decoder.commit_observed_rows(&mut state, &batch, &batch.values, create_span(row, 1));
            }
        }
    }
}

/// With Gaussian noise a row's loss is quadratic in its own cells, so a central difference is its exact derivative.
#[test]
fn each_decoded_mode_is_a_stationary_point_given_the_past() {
    let (batch, var) = (generate_batch(&[13, 1, 6], 0.3), fit_var());
    for var in [None, Some(&var)] {
        let network = create_network(Family::Gbn, Noise::Gaussian, RecurrentCell::Gru, var.is_some());
        let model = AutoregressiveModel { network: &network, var };
        let filled = model.roll_out(&batch, DecodingStrategy::Mode);
        for (cell, &reading) in batch.values.iter().enumerate() {
            let [lower_loss, upper_loss] = [-0.5, 0.5].map(|offset| {
                let mut values = filled.clone();
                values[cell] += offset;
                compute_row_losses(model, &batch, &values)[cell / CHANNEL_COUNT]
            });
            let is_stationary = (upper_loss - lower_loss).abs() < 1e-4;
            assert!(if reading.is_nan() { is_stationary } else { filled[cell] == reading }, "cell {cell}");
        }
    }
}

#[test]
fn importance_samples_of_a_missing_cell_agree_with_quadrature() {
    /// The zeroth, first and second moments of weighted points.
    fn sum_moments(points: impl Iterator<Item = (f64, f64)>) -> [f64; 3] {
        points.fold([0.0; 3], |[a, b, c], (x, weight)| [a + weight, b + weight * x, c + weight * x * x])
    }
    let mut rng = fastrand::Rng::with_seed(0);
    for noise in [Noise::Gaussian, STUDENT_T] {
        let network = create_network(Family::GbnMixture, noise, RecurrentCell::Gru, false);
        let heads: Vec<_> = (0..network.output_size()).map(|_| sample_normal(&mut rng) as f32).collect();
        let row = AffineResiduals { residuals: vec![0.3, 0.0, -1.0, 2.0], jacobian: vec![vec![0.0, 1.0, 0.4, 0.0]] };
        let predictive = PredictiveDistribution::new(&network, &heads);
        let grid = (-4000..4000).map(|index| f64::from(index) / 100.0);
        let expected =
            sum_moments(grid.map(|x| (x, predictive.compute_log_density(&row.evaluate_at(&[x]), &[]).exp() / 100.0)));
        let samples = std::iter::repeat_with(|| predictive.sample(&row, &[], &mut rng)).take(100_000);
        let actual = sum_moments(samples.map(|(offsets, log_weight)| (offsets[0], log_weight.exp() / 1e5)));
        let is_close = |power: usize| (actual[power] - expected[power]).abs() < 0.02 * expected[0];
        assert!((0..3).all(is_close), "expected {expected:?}, got {actual:?}");
    }
}

/// The whitened residuals are an affine map of the cells and have unit variance, so the readings are jointly Gaussian.
#[test]
fn the_particle_filter_gives_the_exact_likelihood_of_a_var_model() {
    const CELL_COUNT: usize = 40 * CHANNEL_COUNT;
    let (batch, var) = (generate_batch(&[40], 0.4), fit_var());
    let compute_impulse_response = |cell: Option<usize>| {
        let impulse: Vec<_> = (0..CELL_COUNT).map(|other| f32::from(Some(other) == cell)).collect();
        var.compute_residuals(&batch, &impulse)
    };
    let offset = compute_impulse_response(None);
    let responses: Vec<_> = (0..CELL_COUNT).map(|cell| compute_impulse_response(Some(cell))).collect();
    let unwhitening = Mat::from_fn(CELL_COUNT, CELL_COUNT, |i, j| f64::from(responses[j][i] - offset[i]))
        .partial_piv_lu()
        .solve(Mat::<f64>::identity(CELL_COUNT, CELL_COUNT));
    let mean = -&unwhitening * Mat::from_fn(CELL_COUNT, 1, |i, _| f64::from(offset[i]));
    let covariance = &unwhitening * unwhitening.transpose();
    let observed: Vec<_> = (0..CELL_COUNT).filter(|&cell| !batch.values[cell].is_nan()).collect();
    let count = observed.len();
    let factor = Mat::from_fn(count, count, |i, j| covariance[(observed[i], observed[j])]).llt(Side::Lower).unwrap();
    let mut noise = Mat::from_fn(count, 1, |i, _| f64::from(batch.values[observed[i]]) - mean[(observed[i], 0)]);
    factor.L().solve_lower_triangular_in_place(&mut noise);
    let compute_term = |i: usize| -0.5 * (noise[(i, 0)].powi(2) + std::f64::consts::TAU.ln()) - factor.L()[(i, i)].ln();

    let model =
        AutoregressiveModel { network: &AutoregressiveNetwork::standard_normal(CHANNEL_COUNT, 1), var: Some(&var) };
    let channel_mask = &[true; CHANNEL_COUNT];
    let filter = ParticleFilter { model, batch: &batch, imputed: &[], channel_mask, particle_count: 5000 };
    let scores = filter.score_spans(&batch.sequences, &mut fastrand::Rng::with_seed(0));
    let mut total_error = 0.0;
    for (row, actual) in scores.log_densities.into_iter().enumerate() {
        let expected: f64 = (0..count).filter(|&i| observed[i] / CHANNEL_COUNT == row).map(compute_term).sum();
        assert!((actual - expected).abs() < 0.1, "row {row}: expected {expected}, got {actual}");
        total_error += actual - expected;
    }
    assert!(total_error.abs() < 0.2, "{total_error}");
}
