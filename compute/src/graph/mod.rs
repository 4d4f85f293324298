//! The graph builder, whose methods are the ops that models are written in.

pub mod adjacency;
pub mod likelihood;
pub mod node;
mod recurrent_cell;
pub mod tap;

use std::ops::Range;

pub use self::{
    adjacency::{Adjacency, HEAD_COUNT},
    likelihood::{Likelihood, MIN_MIXTURE_WEIGHT, Noise},
    node::{Input, Tensor},
    recurrent_cell::RecurrentCell,
    tap::{Tap, TapWeights},
};
use self::{
    likelihood::FIRST_COEFFICIENT_HEAD,
    node::{AffineTerm, AggregationOp, DensityOp, Node, Op, Parameter, RecurrenceOp},
    tap::create_delay_taps,
};
use crate::{ElementwiseOp, LinearWeights};

/// A computation over sequences, which is built one op at a time.
///
/// Every tensor has one row per time step of the batch, and a row is one or more groups of `width` values. A shape
/// mismatch is a programming error, so the methods panic on one.
#[derive(Debug, Default)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) filters: Vec<Vec<Tap>>,
    pub(crate) adjacency: Option<Adjacency>,
    pub(crate) input_count: usize,
}

/// The variants of an affine node.
#[derive(Clone, Copy, PartialEq)]
enum AffineKind {
    Trainable,
    TrainableWithRelu,
    Fixed,
}

impl Graph {
    /// Creates a graph that can use [`Self::aggregate_neighbors`].
    ///
    /// Each span of a batch is then one cluster of `adjacency`: a sequence for each of its nodes, in order. The
    /// sequences have equal lengths.
    pub fn with_adjacency(adjacency: Adjacency) -> Self {
        Self { adjacency: Some(adjacency), ..Self::default() }
    }

    /// Adds an input with `width` columns.
    pub fn input(&mut self, width: usize) -> Input {
        let index = self.input_count;
        self.input_count += 1;
        Input { index, tensor: self.add_node(Op::Input { input_index: index }, 1, width) }
    }

    /// Computes `y[g] = x W[g] + b[g]` for each group `g`, or `x[g] W[g] + b[g]` if `x` has several groups.
    pub fn affine(&mut self, x: Tensor, matrix: &LinearWeights) -> Tensor {
        self.affine_sum(&[(x, matrix)])
    }

    /// Sums several [`Self::affine`] maps. This equals one map of the concatenated tensors, without copying them.
    pub fn affine_sum(&mut self, terms: &[(Tensor, &LinearWeights)]) -> Tensor {
        self.add_affine(terms, AffineKind::Trainable)
    }

    /// Computes [`Self::affine`], followed by ReLU.
    pub fn affine_relu(&mut self, x: Tensor, matrix: &LinearWeights) -> Tensor {
        self.affine_sum_relu(&[(x, matrix)])
    }

    /// Computes [`Self::affine_sum`], followed by ReLU.
    pub fn affine_sum_relu(&mut self, terms: &[(Tensor, &LinearWeights)]) -> Tensor {
        self.add_affine(terms, AffineKind::TrainableWithRelu)
    }

    /// Computes [`Self::affine`] with a matrix that training does not update.
    pub fn fixed_affine(&mut self, x: Tensor, matrix: &LinearWeights) -> Tensor {
        self.add_affine(&[(x, matrix)], AffineKind::Fixed)
    }

    /// Computes [`Self::affine`] of a one-hot vector. `indices` has one column, which is the index of the 1.
    pub fn embedding(&mut self, indices: Input, table: &LinearWeights) -> Tensor {
        assert_eq!(self.get_width(indices.tensor), 1, "`indices` must have one column");
        assert_eq!(table.group_count, 1, "`table` must have one group");
        let matrix_index =
            self.add_parameter(Parameter { matrix: table.clone(), is_grouped: false, is_trainable: true });
        self.add_node(Op::Embedding(AffineTerm { source: indices.tensor, matrix_index }), 1, table.output_size)
    }

    /// Shifts and scales each row to a mean of 0 and a variance of 1.
    pub fn layer_norm(&mut self, x: Tensor) -> Tensor {
        self.add_node(Op::LayerNorm(x), 1, self.get_width(x))
    }

    /// Computes `y[n][c] = sum over k of weights[n][k * HEAD_COUNT + c % HEAD_COUNT] x[neighbor k of n][c]` at each
    /// position of the sequences. `nodes` has one column, which is the node `n` of the row's sequence.
    pub fn aggregate_neighbors(&mut self, x: Tensor, weights: Tensor, nodes: Input) -> Tensor {
        let adjacency = self.adjacency.as_ref().expect("the graph must be created by `with_adjacency`");
        assert_eq!(self.get_width(weights), adjacency.weight_count(), "`weights` has the wrong width");
        assert_eq!(self.get_width(nodes.tensor), 1, "`nodes` must have one column");
        self.add_node(Op::Aggregation(AggregationOp { source: x, weights, nodes: nodes.tensor }), 1, self.get_width(x))
    }

    /// Computes the sum of each row.
    pub fn row_sums(&mut self, x: Tensor) -> Tensor {
        self.weighted_row_sums(&[(x, 1.0)])
    }

    /// Multiplies the row sums of each tensor by its weight, and adds the results.
    pub fn weighted_row_sums(&mut self, terms: &[(Tensor, f32)]) -> Tensor {
        let matrices: Vec<_> =
            terms.iter().map(|&(x, weight)| LinearWeights::without_bias(self.get_width(x), 1, |_, _| weight)).collect();
        let affine_terms: Vec<_> = terms.iter().map(|&(x, _)| x).zip(&matrices).collect();
        self.add_affine(&affine_terms, AffineKind::Fixed)
    }

    /// Begins a scan, which is a recurrence whose step is a subgraph. Returns the carry from the previous row, which is
    /// zero in a sequence's first row.
    ///
    /// The ops from here to [`Self::end_scan`] run one row at a time. They may be affine maps, element-wise ops, sums
    /// and concatenations. They can read any earlier tensor, and any later op can read their results.
    pub fn begin_scan(&mut self, width: usize) -> Tensor {
        self.add_node(Op::ScanCarry { next_carry: Tensor { index: self.nodes.len() } }, 1, width)
    }

    /// Ends a scan. `next_carry`, which must be the most recent tensor, becomes the next row's `carry`.
    pub fn end_scan(&mut self, carry: Tensor, next_carry: Tensor) {
        assert_eq!(next_carry.index + 1, self.nodes.len(), "`next_carry` must be the most recent tensor");
        assert_eq!(self.get_width(next_carry), self.get_width(carry), "`next_carry` must have the width of `carry`");
        for Node { op, .. } in &self.nodes[carry.index + 1..] {
            assert!(op.is_allowed_in_scan(), "a scan may contain only affine, element-wise, add and concat ops");
        }
        self.nodes[carry.index].op = Op::ScanCarry { next_carry };
    }

    /// Applies `op` to each element of the `operands`, which must have equal widths.
    pub fn elementwise(&mut self, op: ElementwiseOp, operands: &[Tensor]) -> Tensor {
        let width = self.get_width(operands[0]);
        let (operand_count, max_count) = (operands.len(), op.operand_count());
        assert!(operand_count <= max_count, "the op takes at most {max_count} operands, got {operand_count}");
        for &operand in operands {
            assert_eq!(self.get_width(operand), width, "`operands` must have equal widths");
        }
        self.add_node(Op::Elementwise { op, operands: operands.to_vec() }, 1, width)
    }

    /// Adds a tensor with `width` columns, whose elements all equal `value`.
    pub fn constant(&mut self, width: usize, value: f32) -> Tensor {
        self.add_node(Op::Elementwise { op: ElementwiseOp::Constant(value), operands: vec![] }, 1, width)
    }

    /// Selects a non-empty range of the columns of `x`.
    pub fn columns(&mut self, x: Tensor, column_range: Range<usize>) -> Tensor {
        let width = self.get_width(x);
        let is_valid = !column_range.is_empty() && column_range.end <= width;
        assert!(is_valid, "`column_range` must be a non-empty part of 0..{width}, got {column_range:?}");
        if column_range.len() == width {
            return x;
        }
        self.add_node(Op::Columns { source: x, first_column: column_range.start }, 1, column_range.len())
    }

    /// Runs a recurrent layer over each sequence. `matrices` are the input matrix and the hidden matrix.
    ///
    /// The state starts at zero, or at the sequence's first row of `initial_state`, which has the layout of
    /// [`Self::recurrent_state`]. A layer with an `initial_state` propagates gradients to `x`, but cannot be trained.
    pub fn recurrent(
        &mut self,
        cell: RecurrentCell,
        x: Tensor,
        matrices: [&LinearWeights; 2],
        initial_state: Option<Tensor>,
    ) -> Tensor {
        self.add_recurrence(cell, x, matrices, initial_state, false)
    }

    /// Runs [`Self::recurrent`] from each sequence's last row to its first.
    pub fn recurrent_reversed(&mut self, cell: RecurrentCell, x: Tensor, matrices: [&LinearWeights; 2]) -> Tensor {
        self.add_recurrence(cell, x, matrices, None, true)
    }

    /// Returns the full state of a recurrent `layer` after each row: its outputs, and then an LSTM's memory.
    ///
    /// The result is not differentiable.
    pub fn recurrent_state(&mut self, layer: Tensor) -> Tensor {
        let Op::Recurrence(RecurrenceOp { cell: RecurrentCell::Lstm, .. }) = self.nodes[layer.index].op else {
            return layer;
        };
        let memory = self.add_node(Op::LstmMemory { layer }, 1, self.get_width(layer));
        self.concat(&[layer, memory])
    }

    /// Computes `y[t] = sum of x[t - lag] W` over the taps that cover position `t`. Rows before a sequence are zero.
    pub fn lag_filter(&mut self, x: Tensor, taps: &[Tap]) -> Tensor {
        self.add_lag_filter(x, taps, false)
    }

    /// Applies the transpose of the linear map [`Self::lag_filter`].
    pub fn adjoint_lag_filter(&mut self, x: Tensor, taps: &[Tap]) -> Tensor {
        self.add_lag_filter(x, taps, true)
    }

    /// Computes `y[t] = x[t - 1]`, with zeros in each sequence's first row.
    pub fn delay(&mut self, x: Tensor) -> Tensor {
        self.lag_filter(x, &create_delay_taps(self.get_width(x)))
    }

    /// Concatenates all groups of all `operands` into one group.
    pub fn concat(&mut self, operands: &[Tensor]) -> Tensor {
        let nodes = operands.iter().map(|operand| &self.nodes[operand.index]);
        let width = nodes.map(|node| node.group_count * node.width).sum();
        self.add_node(Op::Concat(operands.to_vec()), 1, width)
    }

    /// Splits `x` into `group_count` groups of consecutive columns. It is the inverse of [`Self::concat`].
    pub fn split(&mut self, x: Tensor, group_count: usize) -> Tensor {
        let width = self.get_width(x);
        assert!(width.is_multiple_of(group_count), "`group_count` must divide the width {width}, got {group_count}");
        self.add_node(Op::Split(x), group_count, width / group_count)
    }

    /// Computes `a + b`.
    pub fn add(&mut self, a: Tensor, b: Tensor) -> Tensor {
        assert_eq!(self.get_width(a), self.get_width(b), "`a` and `b` must have equal widths");
        self.add_node(Op::Add(a, b), 1, self.get_width(a))
    }

    /// Applies [`ElementwiseOp::Asinh`].
    pub fn asinh(&mut self, x: Tensor) -> Tensor {
        self.elementwise(ElementwiseOp::Asinh, &[x])
    }

    /// Applies [`ElementwiseOp::Gelu`].
    pub fn gelu(&mut self, x: Tensor) -> Tensor {
        self.elementwise(ElementwiseOp::Gelu, &[x])
    }

    /// Applies [`ElementwiseOp::Dropout`], unless `rate` is zero.
    pub fn dropout(&mut self, x: Tensor, rate: f32) -> Tensor {
        if rate == 0.0 { x } else { self.elementwise(ElementwiseOp::Dropout { rate }, &[x]) }
    }

    /// Computes the negative log-density of each element of `values`, times its element of `weights`.
    ///
    /// `heads` has the groups `[bias, log scale]`, and then one group of coefficients for each group of `parents`. With
    /// parents the density is a Gaussian Bayesian network, and without them the channels are independent.
    pub fn density(
        &mut self,
        values: Tensor,
        heads: Tensor,
        parents: Option<Tensor>,
        weights: Tensor,
        likelihood: Likelihood,
    ) -> Tensor {
        let width = self.get_width(values);
        let head_count = FIRST_COEFFICIENT_HEAD + parents.map_or(0, |parents| self.nodes[parents.index].group_count);
        assert_eq!(self.nodes[heads.index].group_count, head_count, "`heads` has the wrong group count");
        for operand in [heads].into_iter().chain(parents) {
            assert_eq!(self.nodes[operand.index].width, width, "`heads` and `parents` must have the width of `values`");
        }
        assert_eq!(self.get_width(weights), width, "`weights` must have the width of `values`");
        self.add_node(Op::Density(DensityOp { values, heads, parents, weights, likelihood }), 1, width)
    }

    /// Computes each row's negative log-density under a mixture: `-ln(sum of w[k] exp(-losses[k]))`.
    ///
    /// `w[k]` is `|raw_weights[k]|` plus [`MIN_MIXTURE_WEIGHT`], normalised to sum to 1. `raw_weights` gets a gradient
    /// only if `learn_weights` is true.
    pub fn mixture(&mut self, losses: Tensor, raw_weights: Tensor, learn_weights: bool) -> Tensor {
        assert_eq!(
            self.get_width(losses),
            self.get_width(raw_weights),
            "`losses` and `raw_weights` must have equal widths"
        );
        self.add_node(Op::Mixture { losses, raw_weights, learn_weights }, 1, 1)
    }

    /// Returns the width of `x`, which must have one group.
    pub fn get_width(&self, x: Tensor) -> usize {
        assert_eq!(self.nodes[x.index].group_count, 1, "the tensor must have one group");
        self.nodes[x.index].width
    }

    fn add_affine(&mut self, terms: &[(Tensor, &LinearWeights)], kind: AffineKind) -> Tensor {
        let LinearWeights { group_count, output_size, .. } = *terms[0].1;
        let mut affine_terms = vec![];
        for &(source, matrix) in terms {
            let Node { group_count: source_group_count, width, .. } = self.nodes[source.index];
            assert_matrix_shape(matrix, group_count, width, output_size);
            let is_grouped = source_group_count > 1;
            assert!(
                !is_grouped || source_group_count == group_count,
                "the source must have 1 or {group_count} groups, got {source_group_count}"
            );
            let is_trainable = kind != AffineKind::Fixed;
            let matrix_index = self.add_parameter(Parameter { matrix: matrix.clone(), is_grouped, is_trainable });
            affine_terms.push(AffineTerm { source, matrix_index });
        }
        let apply_relu = kind == AffineKind::TrainableWithRelu;
        self.add_node(Op::Affine { terms: affine_terms, apply_relu }, group_count, output_size)
    }

    fn add_recurrence(
        &mut self,
        cell: RecurrentCell,
        source: Tensor,
        [input_matrix, hidden_matrix]: [&LinearWeights; 2],
        initial_state: Option<Tensor>,
        is_reversed: bool,
    ) -> Tensor {
        let hidden_size = hidden_matrix.output_size;
        assert_matrix_shape(input_matrix, cell.gate_count(), self.get_width(source), hidden_size);
        assert_matrix_shape(hidden_matrix, cell.gate_count(), hidden_size, hidden_size);
        if let Some(state) = initial_state {
            assert_eq!(self.get_width(state), cell.state_count() * hidden_size, "`initial_state` has the wrong width");
        }
        let [matrix_index, hidden_matrix_index] = [input_matrix, hidden_matrix].map(|matrix| {
            self.add_parameter(Parameter { matrix: matrix.clone(), is_grouped: false, is_trainable: true })
        });
        let input = AffineTerm { source, matrix_index };
        let layer = RecurrenceOp { cell, input, hidden_matrix_index, initial_state, is_reversed };
        self.add_node(Op::Recurrence(layer), 1, hidden_size)
    }

    fn add_lag_filter(&mut self, source: Tensor, taps: &[Tap], is_adjoint: bool) -> Tensor {
        let filter_index = self.filters.len();
        self.filters.push(taps.to_vec());
        self.add_node(Op::LagFilter { source, filter_index, is_adjoint }, 1, self.get_width(source))
    }

    /// Returns the parameter's matrix index.
    fn add_parameter(&mut self, parameter: Parameter) -> usize {
        self.parameters.push(parameter);
        self.parameters.len() - 1
    }

    fn add_node(&mut self, op: Op, group_count: usize, width: usize) -> Tensor {
        self.nodes.push(Node { op, group_count, width });
        Tensor { index: self.nodes.len() - 1 }
    }
}

fn assert_matrix_shape(matrix: &LinearWeights, group_count: usize, input_size: usize, output_size: usize) {
    assert_eq!(
        [matrix.group_count, matrix.input_size, matrix.output_size],
        [group_count, input_size, output_size],
        "the matrix has the wrong [group_count, input_size, output_size]"
    );
}
