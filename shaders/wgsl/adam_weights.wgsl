// Sums the slices of each weight's gradient in order, applies one AdamW step, and updates the transposed copy.
#include chunk
#include adam

// The transpose index of a bias, which the transposed copy omits.
const NO_TRANSPOSE_INDEX = 0xffffffffu;

struct Params {
    adam: AdamCoefficients,
    weight_count: u32,
    slice_count: u32,
}

@group(1) @binding(4) var<storage, read> transpose_indices: array<u32>; // Each weight's index in `transposed`.
@group(1) @binding(5) var<storage, read_write> transposed: array<f32>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let index = get_element_index(id, grid);
    if index >= params.weight_count { return; }
    var gradient = 0.0;
    for (var slice = 0u; slice < params.slice_count; slice++) {
        gradient += gradients[slice * params.weight_count + index];
    }
    let value = apply_adam_step(index, gradient, 1.0);
    if transpose_indices[index] != NO_TRANSPOSE_INDEX { transposed[transpose_indices[index]] = value; }
}
