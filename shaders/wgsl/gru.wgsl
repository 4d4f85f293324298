// A GRU layer. On entry, `gates` holds the input projection [n | r | z | -]:
//   [hr | hz | hn] = h U + bias
//   r = sigmoid(r + hr)    z = sigmoid(z + hz)    n = tanh(n + r hn)    h' = n + z (h - n)
// On exit, it holds [n | r | z | hn], which the gradient kernel needs.
#include recurrence_forward

const GATE_COUNT = 3u;
const MAX_WORKGROUP_SIZE = 256u;
alias GateSums = mat3x4f;

fn load_weights(index: u32) -> vec3f {
    return vec3f(weights[index], weights[index + PITCH], weights[index + 2u * PITCH]);
}

// Adds `h` times the row of U at `weight_index`.
fn accumulate_one(sums: GateSums, h: vec4f, weight_index: u32) -> GateSums {
    let w = load_weights(weight_index);
    return GateSums(sums[0] + h * w.x, sums[1] + h * w.y, sums[2] + h * w.z);
}

fn load_input_projections(gate_indices: vec4u) -> GateSums {
    return GateSums(load_gate(gate_indices), load_gate(gate_indices + PITCH), load_gate(gate_indices + 2u * PITCH));
}

// A GRU has no memory cell.
fn load_previous_memory(sequences: SequenceGroup, unit: u32) -> vec4f {
    return vec4f();
}

fn forward_step(
    state: State,
    input_projections: GateSums,
    hidden_projections: GateSums,
    bias: vec3f,
    gate_indices: vec4u,
    is_active: vec4<bool>,
) -> State {
    let r = sigmoid(input_projections[1] + hidden_projections[0] + bias.x);
    let z = sigmoid(input_projections[2] + hidden_projections[1] + bias.y);
    let hn = hidden_projections[2] + bias.z;
    let n = clamped_tanh(input_projections[0] + r * hn);
    store_four_gates(gate_indices, is_active, mat4x4f(n, r, z, hn));
    return State(n + z * (state.output - n), vec4f());
}
