// result[row] (+)= sum over the edges of the row's node of weights * source, at the same position of other sequences.
// The four weights of an edge multiply the four columns of each vector. The adjoint is the same sum over the reversed
// edges. An invocation computes one vector of columns in one row.
#include chunk
#include adjacency

struct Params {
    nodes: View,
    source: View,
    weights: View,
    result: View,
    accumulate: Flag,
}

@group(1) @binding(3) var<storage, read> source: array<vec4f>;
@group(1) @binding(4) var<storage, read> weights: array<vec4f>;
@group(1) @binding(5) var<storage, read_write> result: array<vec4f>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let row = get_element_index(id, grid) / (params.result.pitch / VECTOR_WIDTH);
    let column = get_element_index(id, grid) * VECTOR_WIDTH - row * params.result.pitch;
    if row >= uniforms.chunk.row_count { return; }
    let sequence_length = find_sequence(row).length;
    let node = get_node(row);

    let result_index = get_index(params.result, row, column) / VECTOR_WIDTH;
    var sum = vec4f();
    if is_set(params.accumulate) { sum = result[result_index]; }
    for (var edge_index = edge_offsets[node]; edge_index < edge_offsets[node + 1u]; edge_index++) {
        let edge = edges[edge_index];
        let source_index = get_index(params.source, row + edge.source_offset * sequence_length, column);
        let weight_index = get_index(params.weights, row + edge.weight_offset * sequence_length, edge.weight_column);
        sum += source[source_index / VECTOR_WIDTH] * weights[weight_index / VECTOR_WIDTH];
    }
    result[result_index] = sum;
}
