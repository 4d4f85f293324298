// The backward pass of a GRU layer. With dh = output_gradient[t] + (dh z + [dr | dz | dhn] U^T of step t + 1):
//   dn = dh (1 - z) (1 - n^2)    dz = dh (h[t-1] - n) z (1 - z)    dr = dn hn r (1 - r)    dhn = dn r
// `gates` changes from [n | r | z | hn] to [dn | dr | dz | dhn]. The carried gradient is dh z.
#include recurrence_backward

const MAX_WORKGROUP_SIZE = 256u;
alias GateSums = mat3x4f;

// Selects the gradients of h U.
fn get_hidden_gradients(gate_gradients: mat4x4f) -> GateSums {
    return GateSums(gate_gradients[1], gate_gradients[2], gate_gradients[3]);
}

// Adds each gate's gradient times its row of U^T at `weight_index`.
fn accumulate_one(sum: vec4f, gradients: GateSums, weight_index: u32) -> vec4f {
    let gate_stride = PITCH * PITCH;
    return sum
        + gradients[0] * weights[weight_index]
        + gradients[1] * weights[weight_index + gate_stride]
        + gradients[2] * weights[weight_index + 2u * gate_stride];
}

// Loads h[t-1]. The gradient does not depend on h[t].
fn load_saved_states(sequences: SequenceGroup, t: u32, unit: u32) -> SavedStates {
    if t == 0u { return SavedStates(load_initial_state(sequences, unit), vec4f()); }
    return SavedStates(load_output(sequences, t - 1u, unit), vec4f());
}

fn backward_step(saved_gates: mat4x4f, states: SavedStates, partial_dh: vec4f, carried_gradient: vec4f) -> StepGradients {
    let n = saved_gates[0];
    let r = saved_gates[1];
    let z = saved_gates[2];
    let hn = saved_gates[3];
    let dh = partial_dh + carried_gradient;
    let dn = dh * (1.0 - z) * (1.0 - n * n);
    let dr = dn * hn * r * (1.0 - r);
    let dz = dh * (states.previous - n) * z * (1.0 - z);
    return StepGradients(mat4x4f(dn, dr, dz, dn * r), dh * z);
}
