// The backward pass of an LSTM layer. With dh = output_gradient[t] + ([di | df | dg | do] U^T of step t + 1) and
// dc = dh o (1 - tanh(c)^2) + (dc f of step t + 1):
//   di = dc g i (1 - i)    df = dc c[t-1] f (1 - f)    dg = dc i (1 - g^2)    do = dh tanh(c) o (1 - o)
// `gates` changes from [i | f | g | o | c] to [di | df | dg | do | c]. The carried gradient is dc f.
#include recurrence_backward

const MAX_WORKGROUP_SIZE = 192u;
alias GateSums = mat4x4f;

// The gradients of h U are those of the gates.
fn get_hidden_gradients(gate_gradients: mat4x4f) -> GateSums {
    return gate_gradients;
}

// Adds each gate's gradient times its row of U^T at `weight_index`.
fn accumulate_one(sum: vec4f, gradients: GateSums, weight_index: u32) -> vec4f {
    let gate_stride = PITCH * PITCH;
    return sum
        + gradients[0] * weights[weight_index]
        + gradients[1] * weights[weight_index + gate_stride]
        + gradients[2] * weights[weight_index + 2u * gate_stride]
        + gradients[3] * weights[weight_index + 3u * gate_stride];
}

fn load_memory(sequences: SequenceGroup, t: u32, unit: u32) -> vec4f {
    return load_gate(get_step_indices(uniforms.params.gates, sequences, t, 4u * PITCH + unit));
}

// Loads c[t-1] and c[t].
fn load_saved_states(sequences: SequenceGroup, t: u32, unit: u32) -> SavedStates {
    let memory = load_memory(sequences, t, unit);
    if t == 0u { return SavedStates(load_initial_state(sequences, HIDDEN_SIZE + unit), memory); }
    return SavedStates(load_memory(sequences, t - 1u, unit), memory);
}

fn backward_step(saved_gates: mat4x4f, states: SavedStates, dh: vec4f, carried_gradient: vec4f) -> StepGradients {
    let i = saved_gates[0];
    let f = saved_gates[1];
    let g = saved_gates[2];
    let o = saved_gates[3];
    let tanh_c = clamped_tanh(states.current);
    let dc = dh * o * (1.0 - tanh_c * tanh_c) + carried_gradient;
    let di = dc * g * i * (1.0 - i);
    let df = dc * states.previous * f * (1.0 - f);
    return StepGradients(mat4x4f(di, df, dc * i * (1.0 - g * g), dh * tanh_c * o * (1.0 - o)), dc * f);
}
