// Copies each sequence's rows from a resident input, which has no padding, to the padded rows of `result`.
#include chunk

struct Params {
    result: View,
}

@group(1) @binding(0) var<storage, read> resident_input: array<f32>;
@group(1) @binding(1) var<storage, read_write> result: array<f32>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let view = uniforms.params.result;
    let row = get_element_index(id, grid) / view.width;
    let column = get_element_index(id, grid) % view.width;
    if row >= uniforms.chunk.row_count { return; }
    let sequence = find_sequence(row);
    let source_row = sequence.source_start + row - sequence.start;
    result[get_index(view, row, column)] = resident_input[source_row * view.width + column];
}
