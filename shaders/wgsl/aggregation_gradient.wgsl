// The gradient of the weights of `aggregation.wgsl`: for each edge, the sum over the vectors of a row of
// output_gradient * source. An invocation computes the four weights of one edge in one row.
#include chunk
#include adjacency

struct Params {
    nodes: View,
    source: View,
    output_gradient: View,
    result: View,
    accumulate: Flag,
}

@group(1) @binding(3) var<storage, read> source: array<vec4f>;
@group(1) @binding(4) var<storage, read> output_gradient: array<vec4f>;
@group(1) @binding(5) var<storage, read_write> result: array<vec4f>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let edge_count = params.result.width / VECTOR_WIDTH;
    let row = get_element_index(id, grid) / edge_count;
    if row >= uniforms.chunk.row_count { return; }
    let edge = edges[edge_offsets[get_node(row)] + get_element_index(id, grid) % edge_count];
    let source_row = row + edge.source_offset * find_sequence(row).length;

    let result_index = get_index(params.result, row, edge.weight_column) / VECTOR_WIDTH;
    var sum = vec4f();
    if is_set(params.accumulate) { sum = result[result_index]; }
    for (var column = 0u; column < params.source.width; column += VECTOR_WIDTH) {
        let gradient = output_gradient[get_index(params.output_gradient, row, column) / VECTOR_WIDTH];
        sum += gradient * source[get_index(params.source, source_row, column) / VECTOR_WIDTH];
    }
    result[result_index] = sum;
}
