//! The lowering of a graph to buffers and kernels, and the order in which the kernels run.

mod backward;
mod builder;
mod forward;
mod segments;

use std::ops::Range;

use self::builder::PlanBuilder;
pub use self::segments::Segment;
use crate::{
    Adjacency, Graph, Input, Span, Tap, Tensor, create_span, get_length,
    graph::node::Parameter,
    kernel::{Kernel, View, WeightGradient},
};

/// What an engine computes from a graph. The objective is the sum of the elements of `loss`.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// Outputs this tensor.
    Evaluate(Tensor),
    /// Minimises the loss over the trainable matrices, and outputs each row's loss.
    Train {
        /// The loss to minimise.
        loss: Tensor,
    },
    /// Minimises the loss over the elements of an input, and outputs the result.
    OptimizeInput {
        /// The loss to minimise.
        loss: Tensor,
        /// The input to optimise. Its resident rows are the initial values.
        input: Input,
        /// The factor that multiplies each element's step. A zero keeps the element fixed.
        update_mask: Input,
    },
    /// Outputs the gradient of the loss with respect to an input, so that a model's gradients can be checked.
    Differentiate {
        /// The loss to differentiate.
        loss: Tensor,
        /// The input whose gradient is the output.
        input: Input,
    },
}

/// A graph's buffers and kernels. They are planned once, and run for every batch.
#[derive(Debug, Default)]
pub struct Plan {
    /// The number of floats in a row of each buffer.
    pub buffer_strides: Vec<usize>,
    pub parameters: Vec<Parameter>,
    pub filters: Vec<Vec<Tap>>,
    pub adjacency: Option<Adjacency>,
    /// The views into which each input's rows are gathered.
    pub inputs: Vec<View>,
    /// The forward pass, followed by the backward pass.
    pub kernels: Vec<Kernel>,
    pub forward_kernel_count: usize,
    scans: Vec<Scan>,
    pub weight_gradients: Vec<WeightGradient>,
    pub output: View,
}

/// Consecutive kernels that run on one position of each sequence at a time.
///
/// One kernel copies the carry between that position and the previous one. It is the first kernel in the forward pass,
/// and the last in the backward pass.
#[derive(Debug)]
struct Scan {
    kernel_range: Range<usize>,
    is_backward: bool,
}

impl Plan {
    /// `lane_count` is the vector width to which each group of columns is padded.
    pub fn new(mut graph: Graph, mode: Mode, lane_count: usize) -> Self {
        let (output, loss) = match mode {
            Mode::Evaluate(output) => (output, None),
            Mode::Train { loss } => (graph.row_sums(loss), Some(loss)),
            Mode::OptimizeInput { loss, input, .. } | Mode::Differentiate { loss, input } => (input.tensor, Some(loss)),
        };
        let Graph { nodes, parameters, filters, adjacency, input_count } = graph;
        assert_eq!(nodes[output.index].group_count, 1, "the output must have one group");
        let plan =
            Self { parameters, filters, adjacency, inputs: vec![View::default(); input_count], ..Self::default() };
        let mut builder = PlanBuilder::new(plan, &nodes, lane_count, mode);
        // The loss's own value is computed only if the output depends on it.
        let loss_operands = loss.iter().flat_map(|loss| nodes[loss.index].op.list_operands());
        builder.lower_forward_pass(loss_operands.chain([output]));
        if let Some(loss) = loss {
            builder.lower_backward_pass(loss);
        }
        builder.finish(output)
    }

    /// Calls `run_kernel(kernel_index, scan_position)` in execution order. `scan_position` is `None` outside a scan.
    ///
    /// `max_length` is the length of the longest sequence.
    pub fn for_each_kernel(
        &self,
        is_forward_only: bool,
        max_length: usize,
        mut run_kernel: impl FnMut(usize, Option<usize>),
    ) {
        let kernel_count = if is_forward_only { self.forward_kernel_count } else { self.kernels.len() };
        let mut next_index = 0;
        for scan in self.scans.iter().filter(|scan| scan.kernel_range.end <= kernel_count) {
            let Range { start, end } = scan.kernel_range;
            (next_index..start).for_each(|index| run_kernel(index, None));
            let carry_index = if scan.is_backward { end - 1 } else { start };
            for step in 0..max_length {
                let position = if scan.is_backward { max_length - 1 - step } else { step };
                (start..end)
                    .filter(|&index| position > 0 || index != carry_index)
                    .for_each(|index| run_kernel(index, Some(position)));
            }
            next_index = end;
        }
        (next_index..kernel_count).for_each(|index| run_kernel(index, None));
    }

    /// Returns the number of sequences in each span of a batch.
    pub fn sequences_per_span(&self) -> usize {
        self.adjacency.as_ref().map_or(1, |adjacency| adjacency.cluster_size)
    }

    /// Yields the sequences of `span`.
    pub fn split_span(&self, span: Span) -> impl Iterator<Item = Span> + use<> {
        let (count, row_count) = (self.sequences_per_span(), get_length(span));
        assert!(row_count.is_multiple_of(count), "the span's length must be a multiple of {count}, got {row_count}");
        (0..count).map(move |index| create_span(span.start + index * (row_count / count), row_count / count))
    }

    /// Returns whether any kernel multiplies by the transpose of this matrix.
    pub fn uses_transpose(&self, matrix_index: usize) -> bool {
        self.kernels[self.forward_kernel_count..].iter().any(|kernel| match kernel {
            Kernel::MatMul(matmul) => matmul.is_transposed && matmul.matrix_index == matrix_index,
            Kernel::RecurrenceGradient(gradient) => gradient.layer.matrix_index == matrix_index,
            _ => false,
        })
    }

    /// Returns the number of floats in one row of all buffers together.
    pub fn total_stride(&self) -> usize {
        self.buffer_strides.iter().sum()
    }
}
