// An element's density given its parents in the same row. `heads` is [bias | log scale | one coefficient per parent]:
//   z = (value - bias - sum over p of coefficient[p] * parent[p]) / scale

// The distribution of z. With NOISE_ABSOLUTE the loss is the absolute error.
alias Noise = u32;
const NOISE_GAUSSIAN: Noise = 0u;
const NOISE_STUDENT_T: Noise = 1u;
const NOISE_ABSOLUTE: Noise = 2u;

// The groups of `heads`.
const BIAS_HEAD = 0u;
const LOG_SCALE_HEAD = 1u;
const FIRST_COEFFICIENT_HEAD = 2u;

// The inputs that the forward and gradient kernels have in common.
struct Density {
    values: View,
    heads: View,
    parents: View,
    weights: View, // Each element's weight in the loss.
    parent_count: u32,
    noise: Noise,
    degrees_of_freedom: f32, // Only NOISE_STUDENT_T reads it.
    min_log_scale: f32,
    max_log_scale: f32,
    log_normalizer: f32,
}

@group(1) @binding(0) var<storage, read> values: array<f32>;
@group(1) @binding(1) var<storage, read> heads: array<f32>;
@group(1) @binding(2) var<storage, read> parents: array<f32>;
@group(1) @binding(3) var<storage, read> weights: array<f32>;

struct Residual {
    z: f32,
    log_scale: f32,
    is_scale_clipped: bool,
    weight: f32,
}

fn get_head_index(row: u32, head: u32, channel: u32) -> u32 {
    let view = uniforms.params.density.heads;
    return get_index(view, row, head * view.pitch + channel);
}

fn get_parent_index(row: u32, parent: u32, channel: u32) -> u32 {
    let view = uniforms.params.density.parents;
    return get_index(view, row, parent * view.pitch + channel);
}

fn compute_residual(row: u32, channel: u32) -> Residual {
    let density = uniforms.params.density;
    var mean = heads[get_head_index(row, BIAS_HEAD, channel)];
    for (var parent = 0u; parent < density.parent_count; parent++) {
        let coefficient = heads[get_head_index(row, FIRST_COEFFICIENT_HEAD + parent, channel)];
        mean += coefficient * parents[get_parent_index(row, parent, channel)];
    }
    let raw_log_scale = heads[get_head_index(row, LOG_SCALE_HEAD, channel)];
    let log_scale = clamp(raw_log_scale, density.min_log_scale, density.max_log_scale);
    let z = (values[get_index(density.values, row, channel)] - mean) * exp(-log_scale);
    return Residual(z, log_scale, log_scale != raw_log_scale, weights[get_index(density.weights, row, channel)]);
}
