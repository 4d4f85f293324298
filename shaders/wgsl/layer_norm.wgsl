// Layer normalisation or its gradient. With means over a row, s = sqrt(variance + EPSILON) and the output's gradient g:
//   y = (x - mean(x)) / s    gradient of x = (g - mean(g) - y mean(g y)) / s
// Grid: rows.
#include chunk

const EPSILON: f32 = 1e-5;

struct Params {
    source: View,
    output_gradient: View, // It is absent in the forward pass.
    result: View,
    accumulate: Flag,
}

@group(1) @binding(0) var<storage, read> source: array<vec4f>;
@group(1) @binding(1) var<storage, read> output_gradient: array<vec4f>;
@group(1) @binding(2) var<storage, read_write> result: array<vec4f>;

fn zero_padding(values: vec4f, column: u32) -> vec4f {
    return select(vec4f(), values, column + vec4u(0u, 1u, 2u, 3u) < vec4u(uniforms.params.source.width));
}

fn load_centered(row: u32, column: u32, mean: f32) -> vec4f {
    return zero_padding(source[get_index(uniforms.params.source, row, column) / VECTOR_WIDTH] - mean, column);
}

fn load_gradient(row: u32, column: u32) -> vec4f {
    if !is_present(uniforms.params.output_gradient) { return vec4f(); }
    return output_gradient[get_index(uniforms.params.output_gradient, row, column) / VECTOR_WIDTH];
}

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let row = get_element_index(id, grid);
    if row >= uniforms.chunk.row_count { return; }
    let width = params.source.width;
    let averaging_weights = vec4f(1.0 / f32(width));

    var mean = 0.0;
    for (var column = 0u; column < width; column += VECTOR_WIDTH) {
        mean += dot(load_centered(row, column, 0.0), averaging_weights);
    }
    var variance = EPSILON;
    var gradient_mean = 0.0;
    var covariance = 0.0;
    for (var column = 0u; column < width; column += VECTOR_WIDTH) {
        let centered = load_centered(row, column, mean);
        let gradient = load_gradient(row, column);
        variance += dot(centered * centered, averaging_weights);
        gradient_mean += dot(gradient, averaging_weights);
        covariance += dot(gradient * centered, averaging_weights);
    }
    for (var column = 0u; column < width; column += VECTOR_WIDTH) {
        var value = load_centered(row, column, mean);
        if is_present(params.output_gradient) {
            value = zero_padding(load_gradient(row, column) - gradient_mean - value * (covariance / variance), column);
        }
        value *= inverseSqrt(variance);
        let index = get_index(params.result, row, column) / VECTOR_WIDTH;
        if is_set(params.accumulate) { value += result[index]; }
        result[index] = value;
    }
}
