// partial_gradients[slice][k][n] (+)= sum over the slice's rows of source[row][k] * output_gradient[row][n]
// A column of ones at k = input_size gives the bias gradient. The rows are split into slices so that a small matrix
// still occupies the whole GPU. The optimiser sums the slices in order, which needs no atomics and is deterministic.
// Grid: input tiles x column tiles x (slices x blocks).
#include chunk
#include tile

struct Params {
    source: View,
    output_gradient: View,
    weights: View,
    input_size: u32,
    column_count: u32,
    slice_count: u32,
    slice_stride: u32, // The number of floats from one slice of `partial_gradients` to the next.
    is_one_hot: Flag,  // `source` has the index of the 1 in each row.
    accumulate: Flag,
}

@group(1) @binding(0) var<storage, read> source: array<vec4f>;
@group(1) @binding(1) var<storage, read> output_gradient: array<vec4f>;
@group(1) @binding(2) var<storage, read_write> partial_gradients: array<vec4f>;

var<private> block: u32;

fn get_left_slot(thread: u32) -> u32 {
    return thread / 16u * TILE_PITCH + thread % 16u;
}

// Returns the index of the vector at `column` of the current block.
fn get_vector_index(view: View, row: u32, column: u32) -> u32 {
    return get_index(view, row, block * view.pitch + column) / VECTOR_WIDTH;
}

fn load_operands(thread: u32, origin: vec2u, first_row: u32, end_row: u32) -> mat2x4f {
    let params = uniforms.params;
    let row = first_row + thread / 16u;
    let k = origin.x + 4u * (thread % 16u);
    let column = origin.y + 4u * (thread % 16u);
    var a = vec4f();
    var b = vec4f();
    if row < end_row {
        let inputs = k + vec4u(0u, 1u, 2u, 3u);
        if is_set(params.is_one_hot) {
            a = vec4f(inputs == vec4u(u32(source[get_vector_index(params.source, row, 0u)].x)));
        } else if k < params.input_size {
            a = source[get_vector_index(params.source, row, k)];
        }
        a = select(a, vec4f(1.0), inputs == vec4u(params.input_size));
        if column < params.column_count { b = output_gradient[get_vector_index(params.output_gradient, row, column)]; }
    }
    return mat2x4f(a, b);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let params = uniforms.params;
    let row_count = uniforms.chunk.row_count;
    block = workgroup_id.z / params.slice_count;
    let slice = workgroup_id.z % params.slice_count;
    let rows_per_slice = (row_count + params.slice_count - 1u) / params.slice_count;
    let origin = workgroup_id.xy * TILE_SIZE;
    var sums = multiply_tile(thread, origin, slice * rows_per_slice, min((slice + 1u) * rows_per_slice, row_count));

    let column = origin.y + 4u * (thread % 16u);
    if column >= params.column_count { return; }
    for (var i = 0u; i < 4u; i++) {
        let k = origin.x + 4u * (thread / 16u) + i;
        if k > params.input_size { break; }
        let index = slice * params.slice_stride / VECTOR_WIDTH + get_vector_index(params.weights, k, column);
        var value = sums[i];
        if is_set(params.accumulate) { value += partial_gradients[index]; }
        partial_gradients[index] = value;
    }
}
