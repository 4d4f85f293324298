// result[t] (+)= sum over the taps that cover position t of source[t - lag] W, within each sequence.
// The adjoint is result[t] (+)= sum over the taps that cover position t + lag of source[t + lag] W^T.
// An invocation computes one vector of columns in one row.
#include chunk

struct Params {
    source: View,
    result: View,
    tap_count: u32,
    is_adjoint: Flag,
    accumulate: Flag,
}

struct Tap {
    lag: u32,
    begin_position: u32,
    end_position: u32,
    is_full: Flag, // W is a matrix, already transposed for the adjoint. Otherwise W is diagonal.
    weight_offset: u32,
}

@group(1) @binding(0) var<storage, read> taps: array<Tap>;
@group(1) @binding(1) var<storage, read> weights: array<vec4f>;
@group(1) @binding(2) var<storage, read> source: array<vec4f>;
@group(1) @binding(3) var<storage, read_write> result: array<vec4f>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let vector_count = params.result.pitch / VECTOR_WIDTH;
    let row = get_element_index(id, grid) / vector_count;
    let vector_index = get_element_index(id, grid) % vector_count;
    if row >= uniforms.chunk.row_count { return; }
    let sequence = find_sequence(row);
    let position = row - sequence.start;

    let result_index = get_index(params.result, row, 0u) / VECTOR_WIDTH + vector_index;
    var sum = vec4f();
    if is_set(params.accumulate) { sum = result[result_index]; }
    for (var tap_index = 0u; tap_index < params.tap_count; tap_index++) {
        let tap = taps[tap_index];
        let later_position = select(position, position + tap.lag, is_set(params.is_adjoint));
        if later_position < max(tap.begin_position, tap.lag) { continue; }
        if later_position >= min(tap.end_position, sequence.length) { continue; }
        let source_row = select(row - tap.lag, row + tap.lag, is_set(params.is_adjoint));
        let source_index = get_index(params.source, source_row, 0u) / VECTOR_WIDTH;
        let weight_index = tap.weight_offset / VECTOR_WIDTH + vector_index;
        if !is_set(tap.is_full) {
            sum += source[source_index + vector_index] * weights[weight_index];
            continue;
        }
        for (var k = 0u; k < vector_count; k++) {
            let i = weight_index + VECTOR_WIDTH * k * vector_count;
            let block = mat4x4f(
                weights[i],
                weights[i + vector_count],
                weights[i + 2u * vector_count],
                weights[i + 3u * vector_count],
            );
            sum += block * source[source_index + k];
        }
    }
    result[result_index] = sum;
}
