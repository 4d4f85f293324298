//! The forward rule of each op.

use super::{Scan, builder::PlanBuilder};
use crate::{
    RecurrentCell, Tensor,
    graph::node::{AffineTerm, Op},
    kernel::{Density, Direction, Embedding, Kernel, LagFilter, LayerNorm, MatMul, Mixture, Target},
};

impl PlanBuilder<'_> {
    /// Adds the kernels of the `roots` and of every node that they depend on.
    pub fn lower_forward_pass(&mut self, roots: impl Iterator<Item = Tensor>) {
        let is_required = self.mark_dependencies(roots);
        let mut open_scan = None;
        for tensor in (0..self.nodes.len()).filter(|&index| is_required[index]).map(|index| Tensor { index }) {
            if let Op::ScanCarry { next_carry } = self.nodes[tensor.index].op {
                self.push_fill(self.get_values(tensor), 0.0);
                open_scan = Some((self.plan.kernels.len(), next_carry));
            }
            self.lower_forward(tensor);
            if let Some((first_kernel, _)) = open_scan.take_if(|(_, next_carry)| *next_carry == tensor) {
                self.plan.scans.push(Scan { kernel_range: first_kernel..self.plan.kernels.len(), is_backward: false });
            }
        }
        self.plan.forward_kernel_count = self.plan.kernels.len();
    }

    /// Returns, for each node, whether it is one of the `roots` or a dependency of one.
    fn mark_dependencies(&self, roots: impl Iterator<Item = Tensor>) -> Vec<bool> {
        let (mut is_visited, mut stack) = (vec![false; self.nodes.len()], Vec::from_iter(roots));
        while let Some(tensor) = stack.pop() {
            if !std::mem::replace(&mut is_visited[tensor.index], true) {
                stack.extend(self.nodes[tensor.index].op.list_operands());
            }
        }
        is_visited
    }

    fn lower_forward(&mut self, tensor: Tensor) {
        let result = self.get_values(tensor);
        let target = Target::overwrite(result);
        match self.nodes[tensor.index].op {
            Op::Input { .. } => {}
            Op::Affine { ref terms, apply_relu } => {
                for (index, &term) in terms.iter().enumerate() {
                    let is_last = index + 1 == terms.len();
                    self.push_matmul(term, Target { view: result, accumulate: index > 0 }, apply_relu && is_last);
                }
            }
            Op::Embedding(AffineTerm { source, matrix_index }) => {
                self.push_kernel(Kernel::Embedding(Embedding {
                    indices: self.get_values(source),
                    result,
                    matrix_index,
                }));
            }
            Op::LayerNorm(source) => {
                let source = self.get_values(source);
                self.push_kernel(Kernel::LayerNorm(LayerNorm { source, output_gradient: None, target }));
            }
            Op::Aggregation(op) => self.push_aggregation(op, self.get_values(op.source), target, false),
            Op::Recurrence(ref op) => {
                let gates = self.allocate_buffer((op.cell.gate_count() + 1) * result.pitch, result.width);
                self.gates[tensor.index] = Some(gates);
                self.push_matmul(op.input, Target::overwrite(gates), false);
                self.push_kernel(Kernel::Recurrence(self.create_recurrence(tensor, op)));
            }
            Op::LstmMemory { layer } => {
                self.push_copy(self.get_gates(layer).skip_groups(RecurrentCell::Lstm.gate_count()), target);
            }
            Op::LagFilter { source, filter_index, is_adjoint } => {
                let source = self.get_values(source);
                self.push_kernel(Kernel::LagFilter(LagFilter { source, target, filter_index, is_adjoint }));
            }
            Op::Concat(ref operands) => {
                for segment in self.list_concat_segments(operands) {
                    let source = self.get_values(segment.operand).skip_groups(segment.group_index);
                    let columns = result.slice_columns(segment.first_column, segment.width);
                    self.push_copy(source, Target::overwrite(columns));
                }
            }
            Op::Split(source) => {
                for (columns, group) in self.list_split_segments(tensor, self.get_values(source), result) {
                    self.push_copy(columns, Target::overwrite(group));
                }
            }
            Op::Columns { source, first_column } => {
                self.push_copy(self.get_values(source).slice_columns(first_column, result.width), target);
            }
            Op::Elementwise { .. } => self.push_elementwise(tensor, Direction::Forward, target),
            Op::ScanCarry { next_carry } => self.push_copy(self.get_values(next_carry).shift_to_previous_row(), target),
            Op::Add(a, b) => {
                self.push_copy(self.get_values(a), target);
                self.push_copy(self.get_values(b), Target::add_to(result));
            }
            Op::Density(ref op) => {
                self.push_kernel(Kernel::Density(Density { inputs: self.create_density_inputs(op), losses: result }));
            }
            Op::Mixture { losses, raw_weights, .. } => self.push_kernel(Kernel::Mixture(Mixture {
                losses: self.get_values(losses),
                raw_weights: self.get_values(raw_weights),
                result: Some(result),
                loss_gradients: None,
                weight_gradients: None,
            })),
        }
    }

    fn push_matmul(&mut self, AffineTerm { source, matrix_index }: AffineTerm, target: Target, apply_relu: bool) {
        let source = self.get_values(source);
        self.push_kernel(Kernel::MatMul(MatMul { source, target, matrix_index, is_transposed: false, apply_relu }));
    }
}
