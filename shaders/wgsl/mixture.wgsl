// A mixture's loss or its gradients. With w = |raw weight| + MIN_MIXTURE_WEIGHT and the responsibilities
// r = w exp(-loss) / sum of (w exp(-loss)):
//   result = -ln(sum of (w exp(-loss)) / sum of w)
//   loss gradient = r    raw weight gradient = sign(raw weight) (1 / sum of w - r / w)
// Each gradient has the layout of its tensor. Grid: rows.
#include chunk

const MIN_MIXTURE_WEIGHT: f32 = 1e-3;

struct Params {
    losses: View,
    raw_weights: View,
    result: View, // It is absent in the backward pass.
    has_loss_gradient: Flag,
    has_weight_gradient: Flag,
}

@group(1) @binding(0) var<storage, read> losses: array<f32>;
@group(1) @binding(1) var<storage, read> raw_weights: array<f32>;
@group(1) @binding(2) var<storage, read_write> result: array<f32>;
@group(1) @binding(3) var<storage, read_write> loss_gradients: array<f32>;
@group(1) @binding(4) var<storage, read_write> weight_gradients: array<f32>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let row = get_element_index(id, grid);
    if row >= uniforms.chunk.row_count { return; }
    let loss_offset = get_index(params.losses, row, 0u);
    let weight_offset = get_index(params.raw_weights, row, 0u);
    let component_count = params.losses.width;

    var min_loss = losses[loss_offset];
    for (var k = 1u; k < component_count; k++) { min_loss = min(min_loss, losses[loss_offset + k]); }
    var weight_sum = 0.0;
    var evidence = 0.0;
    for (var k = 0u; k < component_count; k++) {
        let weight = abs(raw_weights[weight_offset + k]) + MIN_MIXTURE_WEIGHT;
        weight_sum += weight;
        evidence += weight * exp(min_loss - losses[loss_offset + k]);
    }
    if is_present(params.result) { result[get_index(params.result, row, 0u)] = min_loss - log(evidence / weight_sum); }
    for (var k = 0u; k < component_count; k++) {
        let raw_weight = raw_weights[weight_offset + k];
        let likelihood_ratio = exp(min_loss - losses[loss_offset + k]) / evidence;
        if is_set(params.has_loss_gradient) {
            loss_gradients[loss_offset + k] = (abs(raw_weight) + MIN_MIXTURE_WEIGHT) * likelihood_ratio;
        }
        if is_set(params.has_weight_gradient) {
            let weight_sign = select(1.0, -1.0, raw_weight < 0.0);
            weight_gradients[weight_offset + k] = weight_sign * (1.0 / weight_sum - likelihood_ratio);
        }
    }
}
