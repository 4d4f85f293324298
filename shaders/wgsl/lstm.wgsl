// An LSTM layer. On entry, `gates` holds the input projection [i | f | g | o | -], to which h U + bias is added:
//   [i | f | o] = sigmoid(sum)    g = tanh(sum)    c' = f c + i g    h' = o tanh(c')
// On exit, it holds [i | f | g | o | c'], which the gradient kernel needs.
#include recurrence_forward

const GATE_COUNT = 4u;
const MAX_WORKGROUP_SIZE = 192u;
alias GateSums = mat4x4f;

fn load_weights(index: u32) -> vec4f {
    return vec4f(weights[index], weights[index + PITCH], weights[index + 2u * PITCH], weights[index + 3u * PITCH]);
}

// Adds `h` times the row of U at `weight_index`.
fn accumulate_one(sums: GateSums, h: vec4f, weight_index: u32) -> GateSums {
    let w = load_weights(weight_index);
    return GateSums(sums[0] + h * w.x, sums[1] + h * w.y, sums[2] + h * w.z, sums[3] + h * w.w);
}

fn load_input_projections(gate_indices: vec4u) -> GateSums {
    return load_four_gates(gate_indices);
}

// Loads the memory before `begin_step`, which comes from an earlier dispatch or from the initial state.
fn load_previous_memory(sequences: SequenceGroup, unit: u32) -> vec4f {
    let t = uniforms.params.begin_step;
    if t == 0u { return load_initial_state(sequences, HIDDEN_SIZE + unit); }
    return load_gate(get_step_indices(uniforms.params.gates, sequences, t - 1u, 4u * PITCH + unit));
}

fn forward_step(
    state: State,
    input_projections: GateSums,
    hidden_projections: GateSums,
    bias: vec4f,
    gate_indices: vec4u,
    is_active: vec4<bool>,
) -> State {
    let sums = input_projections + hidden_projections;
    let i = sigmoid(sums[0] + bias.x);
    let f = sigmoid(sums[1] + bias.y);
    let g = clamped_tanh(sums[2] + bias.z);
    let o = sigmoid(sums[3] + bias.w);
    let memory = f * state.memory + i * g;
    store_four_gates(gate_indices, is_active, mat4x4f(i, f, g, o));
    store_gate(gate_indices + 4u * PITCH, is_active, memory);
    return State(o * clamped_tanh(memory), memory);
}
