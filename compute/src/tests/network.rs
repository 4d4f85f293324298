//! A test network with its data. `compute/fixtures/make_fixtures.py` defines the same network in PyTorch.
//!
//! It uses every op except those that `scan.rs` covers.

use pollster::block_on;

use crate::*;

/// The index in [`TestNetwork::weights`] of the heads' hidden layer. The two recurrent layers' matrices precede it.
const HEAD_HIDDEN_MATRIX: usize = 4;

/// A step that updates nothing, but applies dropout if the network has a dropout rate.
pub const DROPOUT_STEP: StepParams = StepParams { dropout_seed: Some(7), ..StepParams::NO_UPDATE };

#[derive(Clone)]
pub struct TestNetwork {
    pub channel_count: usize,
    pub lengths: Vec<usize>,
    pub x: Vec<f32>,
    /// Each element's weight in the loss.
    pub loss_weights: Vec<f32>,
    /// The weights of the lag filter's two diagonal taps.
    pub diagonal_taps: Vec<f32>,
    /// The weights of its two full taps.
    pub full_taps: Vec<f32>,
    /// The input and hidden matrices of two recurrent layers, then the heads' hidden layer and output layer.
    pub weights: Vec<LinearWeights>,
    pub likelihood: Likelihood,
    pub dropout_rate: f32,
    /// Whether the second layer runs in reverse on the GELU of the first. The heads' hidden layer then reads both
    /// recurrent layers, and has a second matrix.
    pub is_bidirectional: bool,
}

/// The tensors of a network's graph that a [`Mode`] refers to.
pub struct Handles {
    pub x: Input,
    pub update_mask: Input,
    pub loss: Tensor,
}

pub struct LossesAndGradients {
    /// The loss of each row.
    pub losses: Vec<f32>,
    /// The gradient of each matrix.
    pub gradients: Vec<LinearWeights>,
}

impl TestNetwork {
    /// Generates a network in which no ReLU or clipped scale is near its threshold, so that rounding errors cannot
    /// switch a gradient on or off.
    pub fn generate(
        channel_count: usize,
        hidden_size: usize,
        parent_count: usize,
        lengths: &[usize],
        seed: u64,
    ) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (head_count, head_size) = (2 + parent_count, channel_count + 2);
        let shapes = [
            [3, 2 * channel_count, hidden_size],
            [3, hidden_size, hidden_size],
            [3, hidden_size, hidden_size],
            [3, hidden_size, hidden_size],
            [head_count, hidden_size, head_size],
            [head_count, head_size, channel_count],
        ];
        let mut weights = shapes.map(|shape @ [_, input_size, _]| {
            LinearWeights::sample_uniform(shape, (input_size as f32).sqrt().recip(), &mut rng)
        });
        weights[HEAD_HIDDEN_MATRIX] =
            LinearWeights::from_fn(head_count, hidden_size, head_size, |group, input, output| {
                match input < hidden_size {
                    true => 0.3 * weights[HEAD_HIDDEN_MATRIX].get_row(group, input)[output],
                    false => [1.0, -1.0, 1.0][output % 3],
                }
            });
        let element_count = lengths.iter().sum::<usize>() * channel_count;
        let mut sample_uniform =
            |count: usize, bound: f32| (0..count).map(|_| bound * (2.0 * rng.f32() - 1.0)).collect();
        Self {
            channel_count,
            lengths: lengths.to_vec(),
            x: sample_uniform(element_count, 1.5),
            loss_weights: Vec::into_iter(sample_uniform(element_count, 1.0))
                .map(|weight| (weight + 0.5).max(0.0))
                .collect(),
            diagonal_taps: sample_uniform(2 * channel_count, 1.0),
            full_taps: sample_uniform(2 * channel_count * channel_count, (channel_count as f32).sqrt().recip()),
            weights: weights.into(),
            likelihood: Likelihood {
                noise: Noise::StudentT { degrees_of_freedom: 5.0 },
                log_scale_range: [-9.0, 9.0],
                learn_scale: true,
            },
            dropout_rate: 0.0,
            is_bidirectional: false,
        }
    }

    pub fn into_bidirectional(mut self) -> Self {
        let mut second_matrix = self.weights[HEAD_HIDDEN_MATRIX].clone();
        second_matrix.values.reverse();
        self.weights.insert(HEAD_HIDDEN_MATRIX + 1, second_matrix);
        Self { is_bidirectional: true, ..self }
    }

    /// Replaces the GRU cells with LSTM cells.
    pub fn into_lstm(mut self) -> Self {
        for matrix in &mut self.weights[..HEAD_HIDDEN_MATRIX] {
            let LinearWeights { input_size, output_size, .. } = *matrix;
            let get_weight =
                |gate: usize, input, output: usize| matrix.get_row(gate % 3, input)[(output + gate / 3) % output_size];
            *matrix = LinearWeights::from_fn(4, input_size, output_size, get_weight);
        }
        self
    }

    /// Replaces the density with a mixture of such densities. An appended matrix gives the mixture weights.
    pub fn into_mixture(mut self, component_count: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(9);
        let output_index = self.get_head_output_index();
        let LinearWeights { group_count, input_size, output_size, .. } = self.weights[output_index];
        let shape = [group_count, input_size, component_count * output_size];
        self.weights[output_index] = LinearWeights::sample_uniform(shape, 0.5 / input_size as f32, &mut rng);
        let hidden_size = self.hidden_size();
        let sample_weight = |_, input, output: usize| {
            if input < hidden_size { 0.1 * rng.f32() / hidden_size as f32 } else { output as f32 - 0.5 }
        };
        self.weights.push(LinearWeights::from_fn(1, hidden_size, component_count, sample_weight));
        self
    }

    pub fn hidden_size(&self) -> usize {
        self.weights[0].output_size
    }

    pub fn get_cell(&self) -> RecurrentCell {
        if self.weights[0].group_count == 3 { RecurrentCell::Gru } else { RecurrentCell::Lstm }
    }

    /// Returns the input and hidden matrices of recurrent layer 0 or 1.
    pub fn get_layer_matrices(&self, layer_index: usize) -> [&LinearWeights; 2] {
        [&self.weights[2 * layer_index], &self.weights[2 * layer_index + 1]]
    }

    /// Returns the index in `weights` of the heads' output layer.
    pub fn get_head_output_index(&self) -> usize {
        HEAD_HIDDEN_MATRIX + 1 + usize::from(self.is_bidirectional)
    }

    pub fn create_batch(&self) -> Vec<Span> {
        pack_spans(self.lengths.iter().copied())
    }

    pub fn create_taps(&self) -> [Tap; 4] {
        let size = self.channel_count;
        let get_diagonal = |index: usize| TapWeights::Diagonal(self.diagonal_taps[index * size..][..size].to_vec());
        let get_full = |index: usize| {
            let get_weight = |input, output| self.full_taps[(index * size + input) * size + output];
            TapWeights::Full(LinearWeights::without_bias(size, size, get_weight))
        };
        [
            Tap { lag: 0, positions: 0..usize::MAX, weights: get_diagonal(0) },
            Tap { lag: 1, positions: 1..4, weights: get_full(0) },
            Tap { lag: 2, positions: 4..usize::MAX, weights: get_full(1) },
            Tap { lag: 3, positions: 4..usize::MAX, weights: get_diagonal(1) },
        ]
    }

    /// Returns the loss tensor.
    fn build_loss(&self, graph: &mut Graph, x: Tensor, loss_weights: Tensor) -> Tensor {
        let filtered = graph.lag_filter(x, &self.create_taps());
        let residuals = graph.add(filtered, x);
        let compressed = graph.asinh(residuals);
        let features = graph.concat(&[x, compressed]);
        let delayed_features = graph.delay(features);
        let first_layer = graph.recurrent(self.get_cell(), delayed_features, self.get_layer_matrices(0), None);
        let first_layer = graph.dropout(first_layer, self.dropout_rate);
        let heads = self.build_heads(graph, first_layer);

        // A mixture's heads hold the channels of each component in turn.
        let channel_count = self.channel_count;
        let LinearWeights { group_count: head_count, output_size: width, .. } =
            self.weights[self.get_head_output_index()];
        let parent_count = head_count - 2;
        let parents = (parent_count > 0).then(|| {
            let select_parent = |parent, input, output| f32::from(input + parent + 1 == output % channel_count);
            graph.fixed_affine(residuals, &LinearWeights::from_fn(parent_count, channel_count, width, select_parent))
        });
        if width == channel_count {
            return graph.density(residuals, heads, parents, loss_weights, self.likelihood);
        }
        let repeat_channels = LinearWeights::without_bias(channel_count, width, |input, output| {
            f32::from(input == output % channel_count)
        });
        let [values, loss_weights] = [residuals, loss_weights].map(|x| graph.fixed_affine(x, &repeat_channels));
        let element_losses = graph.density(values, heads, parents, loss_weights, self.likelihood);
        let sum_channels = LinearWeights::without_bias(width, width / channel_count, |input, output| {
            f32::from(input / channel_count == output)
        });
        let component_losses = graph.fixed_affine(element_losses, &sum_channels);
        let raw_weights = graph.affine(first_layer, self.weights.last().unwrap());
        graph.mixture(component_losses, raw_weights, self.likelihood.learn_scale)
    }

    /// Adds the second recurrent layer and the heads.
    fn build_heads(&self, graph: &mut Graph, first_layer: Tensor) -> Tensor {
        let (cell, matrices, head_weights) =
            (self.get_cell(), self.get_layer_matrices(1), &self.weights[HEAD_HIDDEN_MATRIX..]);
        let head_hidden = if self.is_bidirectional {
            let activated = graph.gelu(first_layer);
            let second_layer = graph.recurrent_reversed(cell, activated, matrices);
            graph.affine_sum(&[(second_layer, &head_weights[0]), (first_layer, &head_weights[1])])
        } else {
            let second_layer = graph.recurrent(cell, first_layer, matrices, None);
            let second_layer = graph.dropout(second_layer, self.dropout_rate);
            graph.affine_relu(second_layer, &head_weights[0])
        };
        graph.affine(head_hidden, &self.weights[self.get_head_output_index()])
    }

    /// Creates an engine and loads its inputs. The update mask selects the elements whose loss weight is zero.
    fn create_engine(&self, device: &Device, get_mode: impl FnOnce(Handles) -> Mode) -> Engine {
        let mut graph = Graph::default();
        let [x, loss_weights, update_mask] = [(); 3].map(|()| graph.input(self.channel_count));
        let loss = self.build_loss(&mut graph, x.tensor, loss_weights.tensor);
        let mut engine = Engine::new(device, graph, get_mode(Handles { x, update_mask, loss })).unwrap();
        let mask_values: Vec<_> = self.loss_weights.iter().map(|&weight| f32::from(weight == 0.0)).collect();
        for (input, values) in [(x, &self.x), (loss_weights, &self.loss_weights), (update_mask, &mask_values)] {
            engine.load(input, values).unwrap();
        }
        engine
    }

    pub fn create_trainer(&self, device: &Device) -> Engine {
        self.create_engine(device, |handles| Mode::Train { loss: handles.loss })
    }

    /// Returns the output of `steps` on the whole batch.
    fn run_steps(&self, engine: &mut Engine, steps: &[StepParams]) -> Vec<f32> {
        engine.run(&self.create_batch(), steps).unwrap();
        block_on(engine.take_output()).unwrap()
    }

    pub fn compute_losses_and_gradients(&self, device: &Device) -> LossesAndGradients {
        let mut engine = self.create_trainer(device);
        let losses = self.run_steps(&mut engine, &[DROPOUT_STEP]);
        LossesAndGradients { losses, gradients: block_on(engine.read_gradients()).unwrap() }
    }

    pub fn compute_input_gradient(&self, device: &Device) -> Vec<f32> {
        let get_mode = |Handles { x, loss, .. }| Mode::Differentiate { loss, input: x };
        self.run_steps(&mut self.create_engine(device, get_mode), &[DROPOUT_STEP])
    }

    /// Returns `x` after `step_count` Adam steps on the elements whose loss weight is zero.
    pub fn optimize_input(&self, device: &Device, step_count: u32) -> Vec<f32> {
        let create_step =
            |step_count| StepParams { step_count, learning_rate: 0.01, epsilon: 1e-3, ..StepParams::NO_UPDATE };
        let get_mode = |Handles { x, update_mask, loss }| Mode::OptimizeInput { loss, input: x, update_mask };
        self.run_steps(&mut self.create_engine(device, get_mode), &Vec::from_iter((1..=step_count).map(create_step)))
    }

    /// Trains for `step_count` steps, and returns the loss before each.
    pub fn compute_loss_curve(&self, engine: &mut Engine, step_count: u32) -> Vec<f32> {
        for step_count in 1..=step_count {
            let step = StepParams {
                step_count,
                learning_rate: 0.01,
                weight_decay: 0.1,
                l2_penalty: 0.03,
                loss_scale: 0.25,
                ..DROPOUT_STEP
            };
            engine.run(&self.create_batch(), &[step]).unwrap();
        }
        let losses = block_on(engine.take_output()).unwrap();
        losses.chunks(self.lengths.iter().sum()).map(|step_losses| step_losses.iter().sum()).collect()
    }
}
