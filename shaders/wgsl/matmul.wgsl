// result[row][n] (+)= bias[n] + sum over k of source[row][k] * weights[k][n], followed by an optional ReLU.
// Grid: row tiles x column tiles x blocks. A grouped matrix has one block per group, and any other has one block.
#include chunk
#include tile

struct Params {
    source: View,
    result: View,
    weights: View,     // `pitch` is the distance between blocks.
    inner_dim: u32,
    column_count: u32, // The padded width of one block.
    has_bias: Flag,    // The bias is row `inner_dim` of the weights.
    apply_relu: Flag,
    accumulate: Flag,
}

@group(1) @binding(0) var<storage, read> source: array<f32>;
@group(1) @binding(1) var<storage, read> weights: array<vec4f>;
@group(1) @binding(2) var<storage, read_write> result: array<vec4f>;

var<private> block: u32;
var<private> rows: vec4u; // The rows that this invocation loads and sums.

fn load_weights(k: u32, column: u32) -> vec4f {
    let view = uniforms.params.weights;
    return weights[get_index(view, k, block * view.pitch + column) / VECTOR_WIDTH];
}

fn get_left_slot(thread: u32) -> u32 {
    return thread % 16u * TILE_PITCH + thread / 16u;
}

fn load_operands(thread: u32, origin: vec2u, k: u32, end: u32) -> mat2x4f {
    let thread_x = thread % 16u;
    let thread_y = thread / 16u;
    var a = vec4f();
    if k + thread_x < end {
        let view = uniforms.params.source;
        let i = rows * view.stride + get_index(view, 0u, block * view.pitch + k + thread_x);
        a = vec4f(source[i.x], source[i.y], source[i.z], source[i.w]);
    }

    var b = vec4f();
    let column = origin.y + 4u * thread_x;
    if k + thread_y < end && column < uniforms.params.column_count { b = load_weights(k + thread_y, column); }
    return mat2x4f(a, b);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let params = uniforms.params;
    block = workgroup_id.z;
    let origin = workgroup_id.xy * TILE_SIZE;
    let first_index = origin.x + 4u * (thread / 16u);
    rows = vec4u(
        get_active_row(first_index),
        get_active_row(first_index + 1u),
        get_active_row(first_index + 2u),
        get_active_row(first_index + 3u),
    );
    var sums = multiply_tile(thread, origin, 0u, params.inner_dim);

    let column = origin.y + 4u * (thread % 16u);
    if column >= params.column_count { return; }
    var bias = vec4f();
    if is_set(params.has_bias) { bias = load_weights(params.inner_dim, column); }
    for (var i = 0u; i < 4u; i++) {
        if !has_active_row(first_index + i) { continue; }
        let index = get_index(params.result, rows[i], block * params.result.pitch + column) / VECTOR_WIDTH;
        var value = sums[i] + bias;
        if is_set(params.accumulate) { value += result[index]; }
        if is_set(params.apply_relu) { value = max(value, vec4f()); }
        result[index] = value;
    }
}
