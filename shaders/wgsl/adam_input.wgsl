// One Adam step on an input. `update_mask` multiplies each element's step, so a zero keeps an observed value fixed.
#include chunk
#include adam

struct Params {
    adam: AdamCoefficients,
    stride: u32, // All five buffers have this row stride.
}

@group(1) @binding(4) var<storage, read> update_mask: array<f32>;

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let index = get_element_index(id, grid);
    if index >= uniforms.chunk.row_count * uniforms.params.stride { return; }
    apply_adam_step(index, gradients[index], update_mask[index]);
}
