//! Damps a fitted model whose free response grows, so that no long forecast or sample diverges.

use crate::{math::dot, models::var::model::VarModel};

/// The free response is simulated for this many multiples of the maximum lag, within these limits.
const SIMULATED_LAG_MULTIPLE: usize = 4;
const MIN_SIMULATED_ROWS: usize = 1024;
/// The growth per row after damping.
const DAMPED_GROWTH: f64 = 0.999;
/// A response that has grown by less than this factor in the second half of the simulation may be a transient.
const MAX_TOLERATED_GROWTH: f64 = 1.05;
/// At most this many explosive modes are damped one at a time, each by a fit to this many rows of the free response.
const MAX_MODE_COUNT: usize = 16;
const MODE_ROW_COUNT: usize = 128;

impl VarModel {
    /// Returns a model with no root outside the unit circle.
    pub fn stabilize(self) -> Self {
        if self.lags.block_width.is_none() && !self.lags.full_lags.is_empty() {
            let mut model = self.clone();
            for _ in 0..MAX_MODE_COUNT {
                let (response, Some(growth)) = model.simulate_response() else { return model };
                model.damp_mode(&response, growth);
            }
        }
        self.damp_all_roots()
    }

    /// Damps only the mode that dominates the free `response`, so that the other dynamics keep their accuracy. Kaczmarz
    /// steps give the smallest change of the full lags under which the damped response satisfies the model.
    fn damp_mode(&mut self, response: &[f64], growth: f64) {
        let (max_lag, channel_count) = (self.lags.max_lag(), self.channel_count());
        let rows = response.rchunks(channel_count).take(max_lag + MODE_ROW_COUNT).rev().zip(0..);
        let damped: Vec<Vec<_>> = rows
            .map(|(row, index)| row.iter().map(|value| value * (DAMPED_GROWTH / growth).powi(index)).collect())
            .collect();
        for row in max_lag..damped.len() {
            let means = self.predict_mean(max_lag, |lag, channel| damped[row - lag][channel]);
            let inputs: Vec<_> = self.lags.full_lags.iter().flat_map(|lag| &damped[row - lag]).copied().collect();
            let squared_norm = dot(&inputs, &inputs).max(f64::MIN_POSITIVE);
            let full = &mut self.coefficients.last_mut().expect("there is an order").full;
            for (weights, input) in full.chunks_mut(channel_count).zip(&inputs) {
                for ((weight, target), mean) in weights.iter_mut().zip(&damped[row]).zip(&means) {
                    *weight += ((target - mean) * input / squared_norm) as f32;
                }
            }
        }
    }

    /// Scales the coefficients of the highest order by `factor^lag`, which scales every root by `factor`, if the
    /// dominant root is outside the unit circle. The lower orders apply only to the first rows of a sequence.
    fn damp_all_roots(mut self) -> Self {
        let blocks = self.split_into_blocks();
        let growths: Vec<_> = match &blocks {
            Some(blocks) => (blocks.iter())
                .flat_map(|block| std::iter::repeat_n(block.model.simulate_response().1, block.channel_range.len()))
                .collect(),
            None => vec![self.simulate_response().1; self.channel_count()],
        };
        let channel_count = growths.len();
        let coefficients = self.coefficients.last_mut().expect("there is an order");
        let damp = |weights: &mut [f32], lag: usize| {
            for (weight, growth) in weights.iter_mut().zip(growths.iter().cycle()) {
                *weight *= growth.map_or(1.0, |growth| (DAMPED_GROWTH / growth).powi(lag as i32)) as f32;
            }
        };
        coefficients
            .diagonal
            .chunks_mut(channel_count)
            .zip(&self.lags.diagonal_lags)
            .for_each(|(w, &lag)| damp(w, lag));
        coefficients.full.chunks_mut(channel_count.pow(2)).zip(&self.lags.full_lags).for_each(|(w, &lag)| damp(w, lag));
        self
    }

    /// Returns the rows of a free response and, if it grows, the modulus of the dominant root.
    fn simulate_response(&self) -> (Vec<f64>, Option<f64>) {
        let (max_lag, channel_count) = (self.lags.max_lag(), self.channel_count());
        let half_row_count = (SIMULATED_LAG_MULTIPLE * max_lag).max(MIN_SIMULATED_ROWS) / 2;
        let mut rng = fastrand::Rng::with_seed(0);
        let mut values: Vec<_> = (0..max_lag * channel_count).map(|_| rng.f64() - 0.5).collect();
        for row in max_lag..max_lag + 2 * half_row_count {
            let means = self.predict_mean(max_lag, |lag, channel| values[(row - lag) * channel_count + channel]);
            let norm = means.iter().map(|mean| mean.abs()).sum::<f64>();
            if norm > 1e100 || norm.is_nan() {
                return (values, Some(norm.powf(1.0 / (row + 1 - max_lag) as f64)));
            }
            values.extend(means);
        }
        // Each norm covers a quarter of the simulation, so that an oscillation does not affect it.
        let compute_norm = |end_row: usize| {
            let cells = (end_row - half_row_count / 2) * channel_count..end_row * channel_count;
            values[cells].iter().map(|value| value.abs()).sum::<f64>()
        };
        let growth = compute_norm(max_lag + 2 * half_row_count) / compute_norm(max_lag + half_row_count);
        (values, (growth > MAX_TOLERATED_GROWTH).then(|| growth.powf(1.0 / half_row_count as f64)))
    }
}

#[cfg(test)]
mod tests {
    use gapweave_compute::LinearWeights;

    use super::*;
    use crate::models::var::{VarCoefficients, VarLags};

    /// `x[t] = first x[t - 1] + second x[t - 2]`
    fn create_ar2(first: f32, second: f32) -> VarModel {
        let create_order = |diagonal| VarCoefficients { diagonal, full: vec![], whitening: vec![1.0] };
        VarModel {
            lags: VarLags { diagonal_lags: vec![1, 2], full_lags: vec![], orders: vec![0, 2], block_width: None },
            baseline: LinearWeights::without_bias(1, 1, |_, _| 0.0),
            coefficients: vec![create_order(vec![]), create_order(vec![first, second])],
        }
    }

    #[test]
    fn an_explosive_mode_is_damped_without_changing_the_others() {
        let create_order = |diagonal, full| VarCoefficients { diagonal, full, whitening: vec![1.0, 0.0, 0.0, 1.0] };
        let model = VarModel {
            lags: VarLags { diagonal_lags: vec![1], full_lags: vec![1], orders: vec![0, 1], block_width: None },
            baseline: LinearWeights::without_bias(1, 2, |_, _| 0.0),
            coefficients: vec![create_order(vec![], vec![]), create_order(vec![1.1, 0.9], vec![0.0; 4])],
        };
        let means = model.stabilize().predict_mean(1, |_, _| 1.0);
        assert!((means[0] - DAMPED_GROWTH).abs() < 1e-3 && (means[1] - 0.9).abs() < 1e-3, "{means:?}");
    }

    #[test]
    fn explosive_roots_move_inside_the_unit_circle_and_stable_ones_stay() {
        // The roots are complex, so their modulus is the square root of minus the second coefficient.
        let stabilized = create_ar2(1.5, -1.02).stabilize();
        let modulus = f64::from(-stabilized.coefficients[1].diagonal[1]).sqrt();
        assert!((modulus - DAMPED_GROWTH).abs() < 2e-4, "{modulus}");
        assert_eq!(create_ar2(1.5, -0.99).stabilize(), create_ar2(1.5, -0.99));
        assert_eq!(create_ar2(1.0, 0.0).stabilize(), create_ar2(1.0, 0.0));
    }
}
