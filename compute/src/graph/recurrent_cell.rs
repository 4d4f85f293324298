//! The cell types of a recurrent layer.

/// The cell of a recurrent layer. The equations are PyTorch's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum RecurrentCell {
    /// A gated recurrent unit. The input matrix has the groups `[n, r, z]` and the hidden matrix has `[r, z, n]`, so
    /// that their gradients overlap in one buffer.
    #[cfg_attr(feature = "clap", value(help = None))]
    Gru,
    /// A long short-term memory cell. Both matrices have the groups `[i, f, g, o]`.
    #[cfg_attr(feature = "clap", value(help = None))]
    Lstm,
}

impl RecurrentCell {
    /// Returns the number of groups in each of the cell's two matrices.
    pub fn gate_count(self) -> usize {
        if self == Self::Gru { 3 } else { 4 }
    }

    /// Returns the number of state values per unit: the output and, in an LSTM, the memory.
    pub fn state_count(self) -> usize {
        if self == Self::Gru { 1 } else { 2 }
    }
}
