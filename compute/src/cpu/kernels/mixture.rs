//! A mixture's loss and its gradients. A row has few components, so this kernel is scalar.

use crate::{MIN_MIXTURE_WEIGHT, cpu::aligned::AlignedBuffer, kernel::Mixture};

/// Smaller responsibilities are set to zero, because subnormal numbers would slow down the following products.
const MIN_RESPONSIBILITY: f32 = 1e-12;

/// The target buffers of a [`Mixture`]. A buffer is empty if the kernel has no view for it.
pub struct Outputs<'a> {
    pub result: &'a mut [f32],
    pub loss_gradients: &'a mut [f32],
    pub weight_gradients: &'a mut [f32],
}

/// With `w = |raw weight| + MIN_MIXTURE_WEIGHT` and the responsibilities `r = w exp(-loss) / sum of (w exp(-loss))`:
///
/// ```text
/// result = -ln(sum of (w exp(-loss)) / sum of w)
/// loss gradient = r    raw weight gradient = sign(raw weight) (1 / sum of w - r / w)
/// ```
pub fn run(kernel: &Mixture, row_count: usize, buffers: &[AlignedBuffer], outputs: Outputs) {
    let component_count = kernel.losses.width;
    for row in 0..row_count {
        let [losses, raw_weights] = [kernel.losses, kernel.raw_weights]
            .map(|view| &buffers[view.buffer_index][view.row_start(row)..][..component_count]);
        let min_loss = losses.iter().copied().fold(f32::MAX, f32::min);
        let get_weight = |k: usize| raw_weights[k].abs() + MIN_MIXTURE_WEIGHT;
        let compute_joint = |k: usize| get_weight(k) * (min_loss - losses[k]).exp();
        let weight_sum: f32 = (0..component_count).map(get_weight).sum();
        let evidence: f32 = (0..component_count).map(compute_joint).sum();
        if let Some(view) = kernel.result {
            outputs.result[view.row_start(row)] = min_loss - (evidence / weight_sum).ln();
        }
        for (k, raw_weight) in raw_weights.iter().enumerate() {
            let responsibility = compute_joint(k) / evidence;
            if let Some(view) = kernel.loss_gradients {
                let gradient = if responsibility < MIN_RESPONSIBILITY { 0.0 } else { responsibility };
                outputs.loss_gradients[view.row_start(row) + k] = gradient;
            }
            if let Some(view) = kernel.weight_gradients {
                let gradient = raw_weight.signum() * (1.0 / weight_sum - responsibility / get_weight(k));
                outputs.weight_gradients[view.row_start(row) + k] = gradient;
            }
        }
    }
}
