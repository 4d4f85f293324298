//! The nodes of a graph, and the handles that refer to them.

use super::{likelihood::Likelihood, recurrent_cell::RecurrentCell};
use crate::{ElementwiseOp, LinearWeights};

/// A handle to a node of a [`Graph`](crate::Graph).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub(crate) index: usize,
}

/// A table of rows that stays on the device, and from which each batch takes its sequences.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub(crate) index: usize,
    /// The input's rows in the current batch.
    pub tensor: Tensor,
}

#[derive(Debug)]
pub struct Node {
    pub op: Op,
    pub group_count: usize,
    pub width: usize,
}

/// The operation of a node. The methods of [`Graph`](crate::Graph) define each one.
#[derive(Debug)]
pub enum Op {
    Input {
        input_index: usize,
    },
    Affine {
        terms: Vec<AffineTerm>,
        apply_relu: bool,
    },
    Embedding(AffineTerm),
    LayerNorm(Tensor),
    Aggregation(AggregationOp),
    Recurrence(RecurrenceOp),
    LstmMemory {
        layer: Tensor,
    },
    LagFilter {
        source: Tensor,
        filter_index: usize,
        is_adjoint: bool,
    },
    Concat(Vec<Tensor>),
    Split(Tensor),
    Columns {
        source: Tensor,
        first_column: usize,
    },
    Elementwise {
        op: ElementwiseOp,
        operands: Vec<Tensor>,
    },
    /// The first node of a scan. Its value is the previous row of `next_carry`, which is the scan's last node.
    ScanCarry {
        next_carry: Tensor,
    },
    Add(Tensor, Tensor),
    Density(DensityOp),
    Mixture {
        losses: Tensor,
        raw_weights: Tensor,
        learn_weights: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct AffineTerm {
    pub source: Tensor,
    pub matrix_index: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct AggregationOp {
    pub source: Tensor,
    pub weights: Tensor,
    pub nodes: Tensor,
}

#[derive(Clone, Copy, Debug)]
pub struct RecurrenceOp {
    pub cell: RecurrentCell,
    /// The layer's input and its input-to-hidden matrix.
    pub input: AffineTerm,
    pub hidden_matrix_index: usize,
    pub initial_state: Option<Tensor>,
    pub is_reversed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct DensityOp {
    pub values: Tensor,
    pub heads: Tensor,
    pub parents: Option<Tensor>,
    pub weights: Tensor,
    pub likelihood: Likelihood,
}

impl Op {
    pub fn list_operands(&self) -> Vec<Tensor> {
        match *self {
            Self::Input { .. } => vec![],
            Self::Affine { ref terms, .. } => terms.iter().map(|term| term.source).collect(),
            Self::Embedding(AffineTerm { source, .. }) | Self::LayerNorm(source) => vec![source],
            Self::Aggregation(AggregationOp { source, weights, nodes }) => vec![source, weights, nodes],
            Self::Recurrence(layer) => [layer.input.source].into_iter().chain(layer.initial_state).collect(),
            Self::LstmMemory { layer } => vec![layer],
            Self::LagFilter { source, .. } | Self::Columns { source, .. } | Self::Split(source) => vec![source],
            Self::Concat(ref operands) | Self::Elementwise { ref operands, .. } => operands.clone(),
            Self::ScanCarry { next_carry } => vec![next_carry],
            Self::Add(a, b) => vec![a, b],
            Self::Density(DensityOp { values, heads, parents, weights, .. }) => {
                [values, heads, weights].into_iter().chain(parents).collect()
            }
            Self::Mixture { losses, raw_weights, .. } => vec![losses, raw_weights],
        }
    }

    /// Lists the operands that a gradient can reach.
    pub fn list_differentiable_operands(&self) -> Vec<Tensor> {
        let is_differentiable = |index| !matches!(self, Self::Elementwise { op, .. } if !op.is_differentiable(index));
        let operands = self.list_operands().into_iter().enumerate();
        operands.filter_map(|(index, operand)| is_differentiable(index).then_some(operand)).collect()
    }

    /// Returns whether the op's kernels can run on one position of each sequence at a time.
    pub fn is_allowed_in_scan(&self) -> bool {
        matches!(self, Self::Affine { .. } | Self::Elementwise { .. } | Self::Add(..) | Self::Concat(_))
    }
}

/// A matrix, and how its op uses it.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub matrix: LinearWeights,
    /// Whether each group of the matrix reads its own group of the source. Otherwise all read the same columns.
    pub is_grouped: bool,
    pub is_trainable: bool,
}

impl Parameter {
    /// Returns the number of blocks when the matrix is viewed as block-diagonal.
    pub fn block_count(&self) -> usize {
        if self.is_grouped { self.matrix.group_count } else { 1 }
    }
}
