// The gradients of the summed loss. With d_nll_dz = z for a Gaussian or (v + 1) z / (v + z^2) for Student's t, and
// g = weight * d_nll_dz / scale:
//   value: g    bias: -g    coefficient[p]: -g parent[p]    parent[p]: -g coefficient[p]
//   log scale: weight (1 - d_nll_dz z)
// The absolute error has d_nll_dz = sign(z) and g = weight * d_nll_dz. Its log scale gets the gradient of a Laplace
// distribution's, times ABSOLUTE_SCALE_GRADIENT_FACTOR.
// Each gradient has the layout of its tensor.
#include chunk
#include density

const ABSOLUTE_SCALE_GRADIENT_FACTOR: f32 = 0.1;

struct Params {
    has_value_gradient: Flag,
    accumulate_value_gradient: Flag,
    has_parent_gradient: Flag,
    learn_scale: Flag,
    density: Density, // A uniform buffer requires a nested struct to start at a multiple of 16 bytes.
}

@group(1) @binding(4) var<storage, read_write> head_gradients: array<f32>;
@group(1) @binding(5) var<storage, read_write> value_gradients: array<f32>;
@group(1) @binding(6) var<storage, read_write> parent_gradients: array<f32>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let density = params.density;
    let row = get_element_index(id, grid) / density.values.width;
    let channel = get_element_index(id, grid) % density.values.width;
    if row >= uniforms.chunk.row_count { return; }
    let residual = compute_residual(row, channel);
    let z = residual.z;
    let v = density.degrees_of_freedom;
    var d_nll_dz = 0.0;
    switch density.noise {
        case NOISE_STUDENT_T: { d_nll_dz = z * ((v + 1.0) / (v + z * z)); }
        case NOISE_ABSOLUTE: { d_nll_dz = select(1.0, -1.0, z < 0.0); }
        case NOISE_GAUSSIAN, default: { d_nll_dz = z; }
    }
    var g = residual.weight * d_nll_dz;
    var scale_weight = residual.weight;
    if density.noise == NOISE_ABSOLUTE {
        scale_weight *= ABSOLUTE_SCALE_GRADIENT_FACTOR;
    } else {
        g *= exp(-residual.log_scale);
    }

    head_gradients[get_head_index(row, BIAS_HEAD, channel)] = -g;
    let has_scale_gradient = is_set(params.learn_scale) && !residual.is_scale_clipped;
    let scale_gradient = select(0.0, scale_weight * (1.0 - d_nll_dz * z), has_scale_gradient);
    head_gradients[get_head_index(row, LOG_SCALE_HEAD, channel)] = scale_gradient;
    for (var parent = 0u; parent < density.parent_count; parent++) {
        let head_index = get_head_index(row, FIRST_COEFFICIENT_HEAD + parent, channel);
        let parent_index = get_parent_index(row, parent, channel);
        head_gradients[head_index] = -g * parents[parent_index];
        if is_set(params.has_parent_gradient) { parent_gradients[parent_index] = -g * heads[head_index]; }
    }
    if is_set(params.has_value_gradient) {
        let value_index = get_index(density.values, row, channel);
        if is_set(params.accumulate_value_gradient) { g += value_gradients[value_index]; }
        value_gradients[value_index] = g;
    }
}
