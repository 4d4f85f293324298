// One 64 x 64 tile of a matrix product. Each of 256 invocations accumulates 4 x 4 sums in registers.
// The kernel declares two functions:
// - `load_operands(thread, origin, k, end)` returns this invocation's vec4f of each operand within the 16 inner indices
//   from `k`, with zeros beyond the matrix edges.
// - `get_left_slot(thread)` returns the index in `left_tile` for the first of those two vectors.

const TILE_SIZE = 64u;
const TILE_PITCH = 17u; // 16 vectors and one of padding, so that writes down a column go to different memory banks.

var<workgroup> left_tile: array<vec4f, 16u * TILE_PITCH>;  // [k][row / 4]
var<workgroup> right_tile: array<vec4f, 16u * TILE_PITCH>; // [k][column / 4]

fn accumulate_one(sums: mat4x4f, thread: u32, k: u32) -> mat4x4f {
    let a = left_tile[k * TILE_PITCH + thread / 16u];
    let b = right_tile[k * TILE_PITCH + thread % 16u];
    return mat4x4f(sums[0] + a.x * b, sums[1] + a.y * b, sums[2] + a.z * b, sums[3] + a.w * b);
}

// This is unrolled manually, because the guard that WebGPU inserts in each loop prevents drivers from unrolling it.
fn accumulate_four(sums: mat4x4f, thread: u32, k: u32) -> mat4x4f {
    let partial_sums = accumulate_one(accumulate_one(sums, thread, k), thread, k + 1u);
    return accumulate_one(accumulate_one(partial_sums, thread, k + 2u), thread, k + 3u);
}

// Sums over the inner indices `begin..end`. Vector i of the result holds the four columns from
// origin.y + 4 (thread % 16) of row origin.x + 4 (thread / 16) + i.
fn multiply_tile(thread: u32, origin: vec2u, begin: u32, end: u32) -> mat4x4f {
    var sums = mat4x4f();
    var operands = load_operands(thread, origin, begin, end);
    for (var k = begin; k < end; k += 16u) {
        left_tile[get_left_slot(thread)] = operands[0];
        right_tile[thread / 16u * TILE_PITCH + thread % 16u] = operands[1];
        workgroupBarrier();
        // The next operands are loaded first, so that the arithmetic hides their latency.
        operands = load_operands(thread, origin, k + 16u, end);
        sums = accumulate_four(accumulate_four(sums, thread, 0u), thread, 4u);
        sums = accumulate_four(accumulate_four(sums, thread, 8u), thread, 12u);
        workgroupBarrier();
    }
    return sums;
}
