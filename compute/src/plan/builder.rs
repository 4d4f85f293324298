//! The state of a plan under construction, and the helpers that the forward and backward rules share.

use super::{Mode, Plan};
use crate::{
    ElementwiseOp, Tensor,
    graph::{
        likelihood::FIRST_COEFFICIENT_HEAD,
        node::{AggregationOp, DensityOp, Node, Op, RecurrenceOp},
    },
    kernel::{AdamInput, Aggregation, DensityInputs, Direction, Elementwise, Kernel, Recurrence, Target, View},
};

/// A plan under construction. Its vectors are indexed by node.
pub struct PlanBuilder<'a> {
    pub plan: Plan,
    pub nodes: &'a [Node],
    mode: Mode,
    lane_count: usize,
    values: Vec<View>,
    /// The gate buffer of each recurrent node.
    pub gates: Vec<Option<View>>,
    /// The gradient of the loss with respect to each node, once a kernel has written to it.
    pub gradients: Vec<Option<View>>,
    /// Whether each node depends on the variables that are optimised. No other node gets a gradient.
    pub requires_grad: Vec<bool>,
}

/// One group of one operand of a concatenation.
pub struct ConcatSegment {
    pub operand: Tensor,
    pub group_index: usize,
    /// The segment's first column in the result.
    pub first_column: usize,
    pub width: usize,
}

impl<'a> PlanBuilder<'a> {
    /// Allocates each node's buffer, and finds the nodes that require gradients.
    pub fn new(plan: Plan, nodes: &'a [Node], lane_count: usize, mode: Mode) -> Self {
        let mut builder = Self {
            plan,
            nodes,
            mode,
            lane_count,
            values: vec![],
            gates: vec![None; nodes.len()],
            gradients: vec![None; nodes.len()],
            requires_grad: vec![false; nodes.len()],
        };
        for &Node { ref op, group_count, width } in nodes {
            let view = builder.allocate_buffer(group_count * width.next_multiple_of(lane_count), width);
            builder.values.push(view);
            if let Op::Input { input_index } = *op {
                builder.plan.inputs[input_index] = view;
            }
        }
        // Two passes are necessary, because a scan's carry depends on a later node.
        for index in (0..nodes.len()).chain(0..nodes.len()) {
            let operands = nodes[index].op.list_differentiable_operands();
            builder.requires_grad[index] = builder.has_variables(Tensor { index })
                || operands.iter().any(|operand| builder.requires_grad[operand.index]);
        }
        builder
    }

    /// Sets the plan's output, and adds the optimiser step of [`Mode::OptimizeInput`].
    pub fn finish(mut self, output: Tensor) -> Plan {
        let (values, gradients) = (self.get_values(output), self.gradients[output.index]);
        let get_gradients = || gradients.expect("`loss` must depend on `input`");
        self.plan.output = values;
        match self.mode {
            Mode::Evaluate(_) | Mode::Train { .. } => {}
            Mode::OptimizeInput { update_mask, .. } => {
                let adam = AdamInput {
                    values,
                    gradients: get_gradients(),
                    update_mask: self.get_values(update_mask.tensor),
                    first_moments: self.allocate_buffer_like(values),
                    second_moments: self.allocate_buffer_like(values),
                };
                self.push_kernel(Kernel::AdamInput(adam));
            }
            Mode::Differentiate { .. } => self.plan.output = get_gradients(),
        }
        self.plan
    }

    /// Returns whether the node is the optimised input, or has a matrix that is trained.
    fn has_variables(&self, tensor: Tensor) -> bool {
        match (&self.nodes[tensor.index].op, self.mode) {
            (Op::Affine { terms, .. }, _) => self.is_trained(terms[0].matrix_index),
            (Op::Embedding(term), _) => self.is_trained(term.matrix_index),
            (Op::Recurrence(layer), _) => self.is_trained(layer.input.matrix_index),
            (_, Mode::OptimizeInput { input, .. } | Mode::Differentiate { input, .. }) => input.tensor == tensor,
            _ => false,
        }
    }

    pub fn is_trained(&self, matrix_index: usize) -> bool {
        matches!(self.mode, Mode::Train { .. }) && self.plan.parameters[matrix_index].is_trainable
    }

    pub fn get_values(&self, tensor: Tensor) -> View {
        self.values[tensor.index]
    }

    pub fn allocate_buffer(&mut self, stride: usize, width: usize) -> View {
        let buffer_index = self.plan.buffer_strides.len();
        self.plan.buffer_strides.push(stride);
        View { buffer_index, offset: 0, stride, width, pitch: width.next_multiple_of(self.lane_count) }
    }

    pub fn allocate_buffer_like(&mut self, view: View) -> View {
        self.allocate_buffer(view.stride, view.width)
    }

    pub fn push_kernel(&mut self, kernel: Kernel) {
        self.plan.kernels.push(kernel);
    }

    pub fn push_copy(&mut self, source: View, target: Target) {
        let copy = Elementwise::new(ElementwiseOp::Identity, &[source], Direction::Forward, target);
        self.push_kernel(Kernel::Elementwise(copy));
    }

    pub fn push_fill(&mut self, view: View, value: f32) {
        let fill = Elementwise::new(ElementwiseOp::Constant(value), &[], Direction::Forward, Target::overwrite(view));
        self.push_kernel(Kernel::Elementwise(fill));
    }

    /// Adds a kernel for the element-wise node `tensor`. The node's index is its random stream in both passes.
    pub fn push_elementwise(&mut self, tensor: Tensor, direction: Direction, target: Target) {
        let Op::Elementwise { op, ref operands } = self.nodes[tensor.index].op else {
            unreachable!("node {} is not element-wise", tensor.index)
        };
        let operands: Vec<_> = operands.iter().map(|&operand| self.get_values(operand)).collect();
        let kernel = Elementwise::new(op, &operands, direction, target);
        self.push_kernel(Kernel::Elementwise(Elementwise { random_stream: tensor.index as u32, ..kernel }));
    }

    /// Adds the aggregation of `source` with the weights of `op`, or its adjoint.
    pub fn push_aggregation(&mut self, op: AggregationOp, source: View, target: Target, is_adjoint: bool) {
        let (weights, nodes) = (self.get_values(op.weights), self.get_values(op.nodes));
        self.push_kernel(Kernel::Aggregation(Aggregation { source, weights, nodes, target, is_adjoint }));
    }

    pub fn list_concat_segments(&self, operands: &[Tensor]) -> Vec<ConcatSegment> {
        let (mut segments, mut first_column) = (vec![], 0);
        for &operand in operands {
            let Node { group_count, width, .. } = self.nodes[operand.index];
            for group_index in 0..group_count {
                segments.push(ConcatSegment { operand, group_index, first_column, width });
                first_column += width;
            }
        }
        segments
    }

    /// Pairs the columns of `flat` with the groups of `grouped`, which has the shape of the split `tensor`. Groups
    /// without padding are one pair.
    pub fn list_split_segments(&self, tensor: Tensor, flat: View, grouped: View) -> Vec<(View, View)> {
        if grouped.width == grouped.pitch {
            return vec![(flat, grouped.flatten())];
        }
        let create_pair =
            |index| (flat.slice_columns(index * grouped.width, grouped.width), grouped.skip_groups(index));
        (0..self.nodes[tensor.index].group_count).map(create_pair).collect()
    }

    pub fn get_gates(&self, layer: Tensor) -> View {
        self.gates[layer.index].expect("the forward rule has allocated the layer's gates")
    }

    pub fn create_recurrence(&self, tensor: Tensor, op: &RecurrenceOp) -> Recurrence {
        Recurrence {
            cell: op.cell,
            gates: self.get_gates(tensor),
            outputs: self.get_values(tensor),
            initial_state: op.initial_state.map(|state| self.get_values(state)),
            matrix_index: op.hidden_matrix_index,
            is_reversed: op.is_reversed,
        }
    }

    pub fn create_density_inputs(&self, op: &DensityOp) -> DensityInputs {
        DensityInputs {
            values: self.get_values(op.values),
            heads: self.get_values(op.heads),
            parents: op.parents.map(|parents| self.get_values(parents)),
            parent_count: self.nodes[op.heads.index].group_count - FIRST_COEFFICIENT_HEAD,
            weights: self.get_values(op.weights),
            likelihood: op.likelihood,
        }
    }
}
