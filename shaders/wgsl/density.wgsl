// loss = weight * (log scale + log normaliser + nll_kernel), where nll_kernel is z^2 / 2 for a Gaussian and
// (v + 1) / 2 * log(1 + z^2 / v) for Student's t with v degrees of freedom. The absolute error is weight |z| scale.
#include chunk
#include density

struct Params {
    density: Density,
}

@group(1) @binding(4) var<storage, read_write> losses: array<f32>; // The row stride is the pitch of `values`.

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let density = uniforms.params.density;
    let row = get_element_index(id, grid) / density.values.width;
    let channel = get_element_index(id, grid) % density.values.width;
    if row >= uniforms.chunk.row_count { return; }
    let residual = compute_residual(row, channel);
    let z = residual.z;
    let v = density.degrees_of_freedom;
    var nll_kernel = 0.0;
    switch density.noise {
        case NOISE_STUDENT_T: { nll_kernel = 0.5 * (v + 1.0) * log(1.0 + z * z / v); }
        case NOISE_ABSOLUTE: { nll_kernel = abs(z) * exp(residual.log_scale) - residual.log_scale; }
        case NOISE_GAUSSIAN, default: { nll_kernel = 0.5 * z * z; }
    }
    let nll = residual.log_scale + density.log_normalizer + nll_kernel;
    losses[row * density.values.pitch + channel] = residual.weight * nll;
}
