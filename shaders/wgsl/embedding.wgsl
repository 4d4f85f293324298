// result[row] = weights[indices[row]] + bias. An invocation computes one vector of columns in one row.
#include chunk

struct Params {
    indices: View,
    weights: View,
    result: View,
    bias_row: u32,
}

@group(1) @binding(0) var<storage, read> indices: array<f32>;
@group(1) @binding(1) var<storage, read> weights: array<vec4f>;
@group(1) @binding(2) var<storage, read_write> result: array<vec4f>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let row = get_element_index(id, grid) / (params.result.pitch / VECTOR_WIDTH);
    let column = get_element_index(id, grid) * VECTOR_WIDTH - row * params.result.pitch;
    if row >= uniforms.chunk.row_count { return; }
    let index = u32(indices[get_index(params.indices, row, 0u)]);
    let bias = weights[get_index(params.weights, params.bias_row, column) / VECTOR_WIDTH];
    let value = weights[get_index(params.weights, index, column) / VECTOR_WIDTH];
    result[get_index(params.result, row, column) / VECTOR_WIDTH] = value + bias;
}
