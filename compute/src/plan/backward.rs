//! The backward rule of each op.

use super::{Scan, builder::PlanBuilder};
use crate::{
    ElementwiseOp, RecurrentCell, Tensor,
    graph::{
        node::{AffineTerm, AggregationOp, DensityOp, Op, RecurrenceOp},
        tap::create_delay_taps,
    },
    kernel::{
        AggregationGradient, DensityGradient, DensityInputs, Direction, Elementwise, Kernel, LagFilter, LayerNorm,
        MatMul, Mixture, RecurrenceGradient, Target, View, WeightGradient,
    },
};

/// Replaces the output's gradient with the first operand's, in the same buffer.
const BACKWARD_IN_PLACE: Direction = Direction::Backward { operand_index: 0, output_gradient: None };

impl PlanBuilder<'_> {
    /// Adds the kernels that backpropagate the sum of the elements of `loss`.
    pub fn lower_backward_pass(&mut self, loss: Tensor) {
        self.lower_loss_gradient(loss);
        let mut open_scan = None;
        for tensor in (0..=loss.index).rev().map(|index| Tensor { index }) {
            if let Some(carry) = self.find_scan_ending_at(tensor).filter(|carry| self.requires_grad[carry.index]) {
                self.get_or_zero_gradient(tensor);
                open_scan = Some((self.plan.kernels.len(), carry));
            }
            let Some(gradient) = self.gradients[tensor.index] else {
                // If this node is a carry that nothing reads, the scan's kernels can run on all rows at once.
                open_scan.take_if(|(_, carry)| *carry == tensor);
                continue;
            };
            self.lower_backward(tensor, gradient, open_scan.is_some());
            if let Some((first_kernel, _)) = open_scan.take_if(|(_, carry)| *carry == tensor) {
                self.plan.scans.push(Scan { kernel_range: first_kernel..self.plan.kernels.len(), is_backward: true });
            }
        }
    }

    /// Starts backpropagation. The mixture and density kernels assume that their output's gradient is 1.
    fn lower_loss_gradient(&mut self, loss: Tensor) {
        match self.nodes[loss.index].op {
            Op::Mixture { losses, raw_weights, learn_weights } => {
                let loss_target = self.get_gradient_target(losses);
                let weight_target = if learn_weights { self.get_gradient_target(raw_weights) } else { None };
                self.push_kernel(Kernel::Mixture(Mixture {
                    losses: self.get_values(losses),
                    raw_weights: self.get_values(raw_weights),
                    result: None,
                    loss_gradients: loss_target.map(|target| target.view),
                    weight_gradients: weight_target.map(|target| target.view),
                }));
            }
            Op::Density(ref op) => self.push_density_gradient(op, self.create_density_inputs(op)),
            _ => {
                if let Some(target) = self.get_gradient_target(loss) {
                    self.push_fill(target.view, 1.0);
                }
            }
        }
    }

    /// Propagates the complete `gradient` of `tensor` to its operands. A rule may overwrite `gradient`.
    fn lower_backward(&mut self, tensor: Tensor, gradient: View, is_in_scan: bool) {
        match self.nodes[tensor.index].op {
            Op::Input { .. } => {}
            Op::Affine { ref terms, apply_relu } => {
                if apply_relu {
                    // The output of ReLU is positive exactly where its input is, so it can replace the input here.
                    let output = self.get_values(tensor).flatten();
                    let target = Target::overwrite(gradient.flatten());
                    let kernel = Elementwise::new(ElementwiseOp::Relu, &[output], BACKWARD_IN_PLACE, target);
                    self.push_kernel(Kernel::Elementwise(kernel));
                }
                terms.iter().for_each(|&term| self.lower_matmul_backward(term, gradient));
            }
            Op::Embedding(term) => self.push_weight_gradient(term, true, gradient),
            Op::LayerNorm(source) => {
                let target = self.get_gradient_target(source).expect("the result has a gradient");
                let source = self.get_values(source);
                self.push_kernel(Kernel::LayerNorm(LayerNorm { source, output_gradient: Some(gradient), target }));
            }
            Op::Aggregation(op) => self.lower_aggregation_backward(op, gradient),
            Op::Recurrence(ref op) => self.lower_recurrence_backward(tensor, op, gradient),
            Op::LagFilter { source, filter_index, is_adjoint } => {
                if let Some(target) = self.get_gradient_target(source) {
                    let filter = LagFilter { source: gradient, target, filter_index, is_adjoint: !is_adjoint };
                    self.push_kernel(Kernel::LagFilter(filter));
                }
            }
            Op::Concat(ref operands) => self.lower_concat_backward(operands, gradient),
            Op::Split(source) => {
                let Target { view, accumulate } = self.get_gradient_target(source).expect("the result has a gradient");
                for (view, group) in self.list_split_segments(tensor, view, gradient) {
                    self.push_copy(group, Target { view, accumulate });
                }
            }
            Op::Columns { source, first_column } => {
                let view = self.get_or_zero_gradient(source).expect("the source of a slice with a gradient has one");
                self.push_copy(gradient, Target::add_to(view.slice_columns(first_column, gradient.width)));
            }
            Op::Elementwise { op, ref operands } => match operands[..] {
                // The operand reuses the gradient's buffer. In a scan, that could alias the carry's source and target.
                [operand] if !is_in_scan && self.gradients[operand.index].is_none() => {
                    self.push_elementwise(tensor, BACKWARD_IN_PLACE, Target::overwrite(gradient));
                    self.gradients[operand.index] = Some(gradient);
                }
                _ => self.lower_elementwise_backward(tensor, op, operands, gradient),
            },
            Op::ScanCarry { next_carry } => {
                let view = self.gradients[next_carry.index].expect("the scan's last node has a gradient");
                self.push_copy(gradient, Target::add_to(view.shift_to_previous_row()));
            }
            Op::Add(a, b) => {
                for operand in [a, b] {
                    if let Some(target) = self.get_gradient_target(operand) {
                        self.push_copy(gradient, target);
                    }
                }
            }
            Op::Density(ref op) => {
                // The gradients are linear in the element weights, so `gradient * weights` can replace the weights.
                let inputs = self.create_density_inputs(op);
                let mut kernel =
                    Elementwise::new(ElementwiseOp::Mul, &[], BACKWARD_IN_PLACE, Target::overwrite(gradient));
                kernel.operands[1] = Some(inputs.weights);
                self.push_kernel(Kernel::Elementwise(kernel));
                self.push_density_gradient(op, DensityInputs { weights: gradient, ..inputs });
            }
            Op::LstmMemory { .. } => panic!("`recurrent_state` is not differentiable"),
            Op::Mixture { .. } => panic!("`mixture` is differentiable only as the loss"),
        }
    }

    fn lower_matmul_backward(&mut self, term @ AffineTerm { source, matrix_index }: AffineTerm, output_gradient: View) {
        if let Some(target) = self.get_gradient_target(source) {
            let matmul =
                MatMul { source: output_gradient, target, matrix_index, is_transposed: true, apply_relu: false };
            self.push_kernel(Kernel::MatMul(matmul));
        }
        self.push_weight_gradient(term, false, output_gradient);
    }

    fn push_weight_gradient(&mut self, term: AffineTerm, is_one_hot: bool, output_gradient: View) {
        let (source, matrix_index) = (self.get_values(term.source), term.matrix_index);
        if self.is_trained(matrix_index) {
            self.plan.weight_gradients.push(WeightGradient { source, is_one_hot, output_gradient, matrix_index });
        }
    }

    fn lower_aggregation_backward(&mut self, op: AggregationOp, output_gradient: View) {
        if let Some(target) = self.get_gradient_target(op.source) {
            self.push_aggregation(op, output_gradient, target, true);
        }
        if let Some(target) = self.get_gradient_target(op.weights) {
            let (source, nodes) = (self.get_values(op.source), self.get_values(op.nodes));
            self.push_kernel(Kernel::AggregationGradient(AggregationGradient {
                source,
                output_gradient,
                nodes,
                target,
            }));
        }
    }

    fn lower_recurrence_backward(&mut self, tensor: Tensor, op: &RecurrenceOp, output_gradient: View) {
        let layer = self.create_recurrence(tensor, op);
        self.push_kernel(Kernel::RecurrenceGradient(RecurrenceGradient { layer, output_gradient }));
        self.lower_matmul_backward(op.input, layer.gates);
        if !self.is_trained(layer.matrix_index) {
            return;
        }
        assert!(layer.initial_state.is_none(), "a recurrent layer with an `initial_state` cannot be trained");
        // The output gradient has been consumed, so its buffer can hold the outputs of each previous step.
        let previous_outputs = output_gradient;
        let filter_index = self.plan.filters.len();
        self.plan.filters.push(create_delay_taps(layer.outputs.width));
        self.push_kernel(Kernel::LagFilter(LagFilter {
            source: layer.outputs,
            target: Target::overwrite(previous_outputs),
            filter_index,
            is_adjoint: layer.is_reversed,
        }));
        self.plan.weight_gradients.push(WeightGradient {
            source: previous_outputs,
            is_one_hot: false,
            output_gradient: layer.gates.skip_groups(usize::from(layer.cell == RecurrentCell::Gru)),
            matrix_index: layer.matrix_index,
        });
    }

    fn lower_concat_backward(&mut self, operands: &[Tensor], gradient: View) {
        let mut operand_target = None;
        for segment in self.list_concat_segments(operands) {
            if segment.group_index == 0 {
                operand_target = self.get_gradient_target(segment.operand);
            }
            if let Some(Target { view, accumulate }) = operand_target {
                let target = Target { view: view.skip_groups(segment.group_index), accumulate };
                self.push_copy(gradient.slice_columns(segment.first_column, segment.width), target);
            }
        }
    }

    fn lower_elementwise_backward(&mut self, tensor: Tensor, op: ElementwiseOp, operands: &[Tensor], gradient: View) {
        for (operand_index, &operand) in operands.iter().enumerate() {
            if op.is_differentiable(operand_index)
                && let Some(target) = self.get_gradient_target(operand)
            {
                let direction = Direction::Backward { operand_index, output_gradient: Some(gradient) };
                self.push_elementwise(tensor, direction, target);
            }
        }
    }

    fn push_density_gradient(&mut self, op: &DensityOp, inputs: DensityInputs) {
        let head_gradients = match self.get_gradient_target(op.heads) {
            Some(target) => target.view,
            None => self.allocate_buffer_like(inputs.heads),
        };
        let parent_target = op.parents.and_then(|parents| self.get_gradient_target(parents));
        let parent_gradients = parent_target.map(|target| target.view);
        let value_gradients = self.get_gradient_target(op.values);
        let kernel = DensityGradient { inputs, head_gradients, value_gradients, parent_gradients };
        self.push_kernel(Kernel::DensityGradient(kernel));
    }

    /// Returns the carry of the scan whose last node is `tensor`.
    fn find_scan_ending_at(&self, tensor: Tensor) -> Option<Tensor> {
        let is_carry = |op: &Op| matches!(*op, Op::ScanCarry { next_carry } if next_carry == tensor);
        self.nodes.iter().position(|node| is_carry(&node.op)).map(|index| Tensor { index })
    }

    /// Returns the target for one term of a node's gradient, or `None` if the node requires no gradient.
    ///
    /// The first term overwrites the buffer, and later terms are added to it.
    fn get_gradient_target(&mut self, tensor: Tensor) -> Option<Target> {
        if !self.requires_grad[tensor.index] {
            return None;
        }
        if let Some(view) = self.gradients[tensor.index] {
            return Some(Target::add_to(view));
        }
        let view = self.allocate_buffer_like(self.get_values(tensor));
        self.gradients[tensor.index] = Some(view);
        Some(Target::overwrite(view))
    }

    /// Returns a node's gradient for a kernel that adds to only some elements, and zeroes it first if it is new.
    fn get_or_zero_gradient(&mut self, tensor: Tensor) -> Option<View> {
        let Target { view, accumulate } = self.get_gradient_target(tensor)?;
        if !accumulate {
            self.push_fill(view, 0.0);
        }
        Some(view)
    }
}
