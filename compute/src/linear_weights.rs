//! The weights of an affine layer, in a layout that is independent of the back end.

/// One affine map per group.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearWeights {
    /// The number of affine maps.
    pub group_count: usize,
    /// The number of inputs of each map, excluding the bias.
    pub input_size: usize,
    /// The number of outputs of each map.
    pub output_size: usize,
    /// The weights as `[group][input][output]`. Each group's last input row is its bias.
    pub values: Vec<f32>,
}

impl LinearWeights {
    /// Calls `get_weight(group, input, output)` for every weight. `input == input_size` denotes the bias.
    pub fn from_fn(
        group_count: usize,
        input_size: usize,
        output_size: usize,
        mut get_weight: impl FnMut(usize, usize, usize) -> f32,
    ) -> Self {
        let row_count = input_size + 1;
        let values = (0..group_count * row_count * output_size)
            .map(|i| get_weight(i / (row_count * output_size), i / output_size % row_count, i % output_size))
            .collect();
        Self { group_count, input_size, output_size, values }
    }

    /// Samples every weight and bias uniformly from `-bound..bound`.
    pub fn sample_uniform(
        [group_count, input_size, output_size]: [usize; 3],
        bound: f32,
        rng: &mut fastrand::Rng,
    ) -> Self {
        Self::from_fn(group_count, input_size, output_size, |_, _, _| bound * (2.0 * rng.f32() - 1.0))
    }

    /// Creates one linear map with a zero bias, calling `get_weight(input, output)` for every weight.
    pub fn without_bias(input_size: usize, output_size: usize, get_weight: impl Fn(usize, usize) -> f32) -> Self {
        let get_value = |_, input, output| if input < input_size { get_weight(input, output) } else { 0.0 };
        Self::from_fn(1, input_size, output_size, get_value)
    }

    /// Returns the weights from `input` to every output of `group`. `input == input_size` gives the bias.
    pub fn get_row(&self, group: usize, input: usize) -> &[f32] {
        &self.values[(group * (self.input_size + 1) + input) * self.output_size..][..self.output_size]
    }

    /// Returns the transpose of a map that has one group and no bias.
    pub(crate) fn transpose(&self) -> Self {
        Self::without_bias(self.output_size, self.input_size, |output, input| self.get_row(0, input)[output])
    }

    /// Converts to the kernels' layout, `[input][group][output]`, with each group zero-padded to whole vectors.
    pub(crate) fn to_padded(&self, lane_count: usize) -> Vec<f32> {
        let pitch = self.output_size.next_multiple_of(lane_count);
        let mut padded = vec![0.0; (self.input_size + 1) * self.group_count * pitch];
        for (index, row) in padded.chunks_exact_mut(pitch).enumerate() {
            row[..self.output_size].copy_from_slice(self.get_row(index % self.group_count, index / self.group_count));
        }
        padded
    }

    /// Returns a matrix of this shape whose values come from `padded`, which has the layout of [`Self::to_padded`].
    pub(crate) fn with_padded_values(&self, padded: &[f32], lane_count: usize) -> Self {
        let pitch = self.output_size.next_multiple_of(lane_count);
        Self::from_fn(self.group_count, self.input_size, self.output_size, |group, input, output| {
            padded[(input * self.group_count + group) * pitch + output]
        })
    }
}
